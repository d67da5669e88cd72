"""Files and folders that appear under their names only when they are whole, and scratch space on disk."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler.core.errors import CrawlerError

Output = str | os.PathLike[str] | BinaryIO
_LIST = ".crawler-export"  # Names the files that the next export to the folder may replace.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")  # A shell may have opened a file as one.


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CrawlerError(f"Cannot write {path}: {cause}. Name another with -o.") from None


def path_of(output: Output) -> Path | None:
    """None for a stream, such as an open file, /dev/stdout or a named pipe."""
    if not isinstance(output, str | os.PathLike):
        return None
    path = Path(os.path.expanduser(output))  # noqa: PTH111  Path's raises if there is no such user.
    with writing(path):
        with suppress(FileNotFoundError):
            path.stat()  # Finds a loop of links.
        is_special = path.exists() and not path.is_file() and not path.is_dir()
        return None if is_special or _DESCRIPTOR.fullmatch(str(path)) else path


@contextmanager
def partial_of(path: Path, shown: Path | None = None) -> Iterator[Path]:
    """A hidden name beside it, which is cleared away afterwards, along with any that a killed process left."""
    with writing(shown or path):
        target = path.resolve()
        stem = f".{os.fsencode(target.name)[:100].decode(errors='ignore')}."
        for old in (
            each for each in target.parent.iterdir() if each.name.startswith(stem) and each.suffix == ".partial"
        ):
            if (pid := old.stem[len(stem) :].partition("-")[0]).isdigit() and not _is_alive(int(pid)):
                _remove(old)
        partial = target.with_name(f"{stem}{os.getpid()}-{os.urandom(3).hex()}.partial")
        try:
            yield partial
        finally:
            _remove(partial)


@contextmanager
def whole_file(output: Output) -> Iterator[BinaryIO]:
    if not isinstance(output, str | os.PathLike):
        yield output
    elif not (path := path_of(output)):
        with writing(Path(output)), Path(output).open("ab") as file:
            yield file
    else:
        if path.is_dir() or os.fspath(output).endswith(os.sep):
            raise CrawlerError(f"Cannot write {path}: Is a directory. Name a file with -o.")
        with partial_of(path) as partial:
            with partial.open("xb") as file:
                yield file
            publish(partial, path)


def publish(partial: Path, path: Path) -> None:
    """It is on the disk before it has the name, and no more readable than the file that it replaces."""
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    with suppress(OSError):
        shutil.copymode(path, partial)
    partial.replace(path.resolve())


@contextmanager
def scratch() -> Iterator[sqlite3.Connection]:
    """A private database that spills to a temporary file, for sorting and joining what may not fit in memory."""
    with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -40000; PRAGMA temp_store = FILE; BEGIN")
        try:
            yield db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_ERROR":
                raise
            raise CrawlerError(
                f"Cannot use {tempfile.gettempdir()} to sort in: {error}. Set TMPDIR to another."
            ) from None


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


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (PermissionError, OverflowError):
        return True
    except ProcessLookupError:
        return False
    return True
