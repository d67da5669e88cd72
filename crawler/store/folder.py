"""A store in a folder."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawler.core.errors import DiskFullError, UnavailableError


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def put(self, name: str, data: bytes) -> None:
        """When this returns, the whole file would survive a power cut. Before that, no reader can see any of it."""
        path = self.root / name
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        with self._translated("write to"):
            _make_folder(path.parent)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            except OSError:
                partial.unlink(missing_ok=True)
                raise
            _sync(path.parent)

    def get(self, name: str) -> bytes | None:
        with self._translated("read from"), suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        return None

    def delete(self, folder: str) -> None:
        with self._translated("delete from"), suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)

    @contextmanager
    def _translated(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(f"The disk that holds {self.root} is full.") from error
            fix = "Check the folder, or name another with --data or CRAWLER_STORE_URL."
            raise UnavailableError(f"Cannot {action} the store {self.root}: {error.strerror}. {fix}") from error


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
