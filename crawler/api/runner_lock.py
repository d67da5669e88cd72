"""One runner at a time for each crawl. The kernel frees the lock when the last of a runner's processes has ended."""

import fcntl
import os
import socket
from hashlib import blake2b

from crawler.core.errors import UnavailableError
from crawler.core.settings import Settings


class RunnerLock:
    def __init__(self, settings: Settings, name: str) -> None:
        self._path = settings.data / "locks" / blake2b(name.encode(), digest_size=12).hexdigest()
        self.descriptor: int | None = None
        # Leases are named after the lock, so that whoever holds it knows that their owners are dead.
        self.owner = f"{socket.gethostname()}/{self._path.name}/"

    def acquire(self) -> bool:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
        except OSError as error:
            folder = self._path.parent.parent
            raise UnavailableError(
                f"Cannot write to {folder}: {error.strerror}. Name another folder with --data."
            ) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self.descriptor = descriptor
        return True

    def release(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def is_held(self) -> bool | None:
        """None if the crawl has never run from this folder."""
        try:
            with self._path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False
