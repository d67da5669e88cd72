"""Allow one runner at a time for each crawl."""

import fcntl
import os
import socket
from hashlib import blake2b

from crawler.core.errors import UnavailableError
from crawler.core.settings import Settings


class RunnerLock:
    """A lock on a file in the data folder. The kernel frees it when the last of a runner's processes has ended."""

    def __init__(self, settings: Settings, name: str) -> None:
        file_name = blake2b(name.encode(), digest_size=12).hexdigest()
        self._data_folder = settings.data
        self._path = settings.data / "locks" / file_name
        self.descriptor: int | None = None
        # Leases are named after the lock, so that whoever holds it knows that their owners are dead.
        self.owner = f"{socket.gethostname()}/{file_name}/"

    def acquire(self) -> bool:
        """Take the lock if it is free, without waiting. Returns whether it was."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, mode=0o644)
        except OSError as error:
            message = f"Cannot write to {self._data_folder}: {error.strerror}. Name another folder with --data."
            raise UnavailableError(message) from None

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
        """Whether any process holds the lock. None if the crawl has never run from this folder."""
        try:
            with self._path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False
