"""A folder of exported files, which changes only once they have all been written."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawler.core.errors import CrawlerError
from crawler.output.files import partial_of, writing
from crawler.output.scratch import scratch

_LIST = ".crawler-export"  # Names the files that the next export to the folder may replace.


class Folder:
    """Replaces what an earlier export put in a folder, and leaves anything else there alone."""

    def __init__(self, target: Path, partial: Path, db: sqlite3.Connection) -> None:
        self._target, self._partial, self._db = target, partial, db
        db.execute("CREATE TABLE new (folded TEXT PRIMARY KEY, name TEXT)")
        db.execute("CREATE TABLE old (name TEXT PRIMARY KEY)")
        with suppress(FileNotFoundError), (target / _LIST).open(encoding="utf-8", errors="replace") as file:
            db.executemany("INSERT OR IGNORE INTO old VALUES (?)", ((line.rstrip("\n"),) for line in file))
        self._is_new = not target.exists()

    def create(self, name: str, data: bytes) -> bool:
        """False if the name is taken, even if only on a file system that ignores case."""
        if not self._is_new and not self._is_free(name):
            return False
        if not self._db.execute("INSERT OR IGNORE INTO new VALUES (?, ?)", [name.casefold(), name]).rowcount:
            return False
        (path := self._partial / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return True

    def finish(self) -> None:
        if self._is_new:
            self._list(self._partial, "SELECT name FROM new")
            self._partial.rename(self._target)
            return
        self._list(self._target, "SELECT name FROM new UNION SELECT name FROM old")
        for (name,) in self._db.execute("SELECT name FROM old EXCEPT SELECT name FROM new"):
            with suppress(OSError, ValueError):
                if self._is_reachable(name) and not (path := self._target / name).is_symlink():
                    path.unlink()
                    os.removedirs(path.parent)
        for (name,) in self._db.execute("SELECT name FROM new"):
            path = self._target / name
            if not self._is_reachable(name):
                raise CrawlerError(f"Cannot write {path}: a link or a file has been put in the way.")
            path.parent.mkdir(parents=True, exist_ok=True)
            (self._partial / name).replace(path)
        self._list(self._target, "SELECT name FROM new")

    def _is_free(self, name: str) -> bool:
        if not self._is_reachable(name):
            return False
        if not os.path.lexists(path := self._target / name):
            return True
        is_listed = self._db.execute("SELECT 1 FROM old WHERE name = ?", [name]).fetchone()
        return bool(is_listed) and not path.is_symlink() and path.is_file()

    def _is_reachable(self, name: str) -> bool:
        """By real folders alone, because a link could lead outside or give two names one file."""
        if not {"", ".", "..", _LIST}.isdisjoint(name.split("/")):
            return False
        folders = (self._target / each for each in reversed(Path(name).parents))
        return all(not each.is_symlink() and (each.is_dir() or not each.exists()) for each in folders)

    def _list(self, folder: Path, sql: str) -> None:
        with (draft := self._partial / f"{_LIST}.new").open("wb") as file:
            file.writelines(f"{name}\n".encode() for (name,) in self._db.execute(sql))
        draft.replace(folder / _LIST)  # Not through a link of that name.


@contextmanager
def whole_folder(path: Path) -> Iterator[Folder]:
    with writing(path):
        if path.exists() and not path.is_dir():
            raise CrawlerError(f"Cannot write {path}: it is a file. Name a folder with -o.")
        beside = path / "export" if path.exists() else path  # Inside, in case the folder is a volume of its own.
    with partial_of(beside, path) as partial, scratch() as db:
        partial.mkdir()
        yield (folder := Folder(path.resolve(), partial, db))
        folder.finish()
