"""A store in a folder."""

import errno
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawler.core.errors import DiskFullError, UnavailableError

ID_FILE = "store-id"  # The first file of any store.


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def put(self, name: str, data: bytes) -> None:
        self._write(name, data, Path.replace)

    def create(self, name: str, data: bytes) -> bool:
        return self._write(name, data, _name_if_free) is True

    def _write(self, name: str, data: bytes, finish: Callable[[Path, Path], object]) -> object:
        path = self.root / name
        partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
        with self._translated("write to"):
            if name != ID_FILE:
                (self.root / ID_FILE).stat()  # A share that has been unmounted leaves an empty folder behind.
            _make_folder(path.parent)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                outcome = finish(partial, path)
            except OSError:
                partial.unlink(missing_ok=True)
                raise
            _sync(path.parent)
            return outcome

    def get(self, name: str, start: int = 0, length: int | None = None) -> bytes | None:
        with self._translated("read from"), suppress(FileNotFoundError), (self.root / name).open("rb") as file:
            file.seek(start)
            return file.read(length)
        return None

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        found = dict.fromkeys(names, 0)
        for name in names:
            with self._translated("read from"), suppress(FileNotFoundError):
                found[name] = (self.root / name).stat().st_size
        return found

    def names(self, folder: str) -> Iterator[str]:
        for entry in self._entries(folder):
            yield from self.names(f"{folder}/{entry.name}") if entry.is_dir() else [f"{folder}/{entry.name}"]

    def folders(self, folder: str) -> list[str]:
        return [entry.name for entry in self._entries(folder) if entry.is_dir()]

    def remove(self, name: str) -> None:
        with self._translated("delete from"):
            (self.root / name).unlink(missing_ok=True)

    def delete(self, folder: str) -> None:
        with self._translated("delete from"), suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        with self._translated("list"), suppress(FileNotFoundError), os.scandir(self.root / folder) as entries:
            return sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
        return []

    @contextmanager
    def _translated(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(f"The disk that holds {self.root} is full. Make room, then resume.") from error
            fix = "Check the folder, or name another with --data or CRAWLER_STORE_URL."
            raise UnavailableError(f"Cannot {action} the store {self.root}: {error.strerror}. {fix}") from error


def _name_if_free(partial: Path, path: Path) -> bool:
    try:
        os.link(partial, path)
    except FileExistsError:
        return False
    except OSError:  # A file system without hard links. Leases keep writers apart there, all but a frozen one.
        if path.exists():
            return False
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    return True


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
