"""A folder of exported files, which changes only once they have all been written."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from zipfile import ZipFile

from crawler.core.errors import CrawlerError
from crawler.output.files import partial_path, writing
from crawler.output.scratch import scratch

Destination = Path | ZipFile

# Each names the files that the next export of its format may replace.
MARKDOWN_MANIFEST = ".crawler-export"
FILES_MANIFEST = ".crawler-files"
_FORBIDDEN_NAMES = frozenset({"", ".", "..", MARKDOWN_MANIFEST, FILES_MANIFEST})

# The table `new` has the files of this export, and `old` those of the last one.
_NEW_FILES = "SELECT name FROM new"
_OLD_AND_NEW_FILES = "SELECT name FROM new UNION SELECT name FROM old"
_OBSOLETE_FILES = "SELECT name FROM old EXCEPT SELECT name FROM new"


class Folder:
    """Replaces what an earlier export put in a folder, and leaves anything else there alone.

    Files are created in the `staging` folder, and `finish` moves them to the `target`.
    """

    def __init__(self, target: Path, staging: Path, db: sqlite3.Connection, manifest: str) -> None:
        self._manifest = manifest
        self._target = target
        self._staging = staging
        self._db = db
        db.execute("CREATE TABLE new (folded TEXT PRIMARY KEY, name TEXT)")
        db.execute("CREATE TABLE old (name TEXT PRIMARY KEY)")
        self._read_manifest()
        self._is_new = not target.exists()
        self._keeps_old_files = False

    def create(self, names: Iterable[str], data: bytes) -> str:
        """Write a file under the first of these endless names that is free, and return that."""
        for name in names:
            if self._claim(name):
                self._write(name, data)
                break
        return name

    def reserve(self, name: str) -> Path:
        """Where to write a file that can have no other name."""
        if not self._claim(name):
            raise CrawlerError(f"Cannot write {self._target / name}: it is not an earlier export's. Move it away.")
        return self._staged(name)

    def keep_old_files(self) -> None:
        """Leave those files of the last export that this one does not replace. The next export may remove them."""
        self._keeps_old_files = True

    def finish(self) -> None:
        """Put the new files in place of the last export's."""
        if self._is_new:
            self._write_manifest(self._staging, _NEW_FILES)
            self._staging.rename(self._target)
            return
        # If this is cut short, the next export must know both the old and the new files for its own.
        self._write_manifest(self._target, _OLD_AND_NEW_FILES)
        if self._keeps_old_files:
            self._move_new_files()
            return
        self._remove_obsolete_files()
        self._move_new_files()
        self._write_manifest(self._target, _NEW_FILES)

    def _claim(self, name: str) -> bool:
        """Take a name. False if it is taken already, even if only on a file system that ignores case."""
        if not self._is_new and not self._is_free(name):
            return False
        top_folder = name.partition("/")[0]  # It is named after a host, which may be named like a file.
        if self._is_taken(name) or self._is_taken(top_folder):
            return False
        self._db.execute("INSERT INTO new VALUES (?, ?)", [name.casefold(), name])
        return True

    def _write(self, name: str, data: bytes) -> None:
        self._staged(name).write_bytes(data)

    def _staged(self, name: str) -> Path:
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _remove_obsolete_files(self) -> None:
        for (name,) in self._db.execute(_OBSOLETE_FILES):
            path = self._target / name
            with suppress(OSError, ValueError):
                if self._is_reachable(name) and not path.is_symlink():
                    path.unlink()
                    os.removedirs(path.parent)  # Only as far as they are empty.

    def _move_new_files(self) -> None:
        for (name,) in self._db.execute(_NEW_FILES):
            path = self._target / name
            if not self._is_reachable(name):
                raise CrawlerError(f"Cannot write {path}: a link or a file has been put in the way.")
            path.parent.mkdir(parents=True, exist_ok=True)
            (self._staging / name).replace(path)

    def _is_taken(self, name: str) -> bool:
        return self._db.execute("SELECT 1 FROM new WHERE folded = ?", [name.casefold()]).fetchone() is not None

    def _is_free(self, name: str) -> bool:
        """Whether the target has nothing under this name, or only a plain file of the last export."""
        if not self._is_reachable(name):
            return False
        path = self._target / name
        if not os.path.lexists(path):
            return True
        is_ours = self._db.execute("SELECT 1 FROM old WHERE name = ?", [name]).fetchone() is not None
        return is_ours and not path.is_symlink() and path.is_file()

    def _is_reachable(self, name: str) -> bool:
        """Whether only real folders lead to the name. A link could lead outside, or give two names one file."""
        if not _FORBIDDEN_NAMES.isdisjoint(name.split("/")):
            return False
        for parent in reversed(Path(name).parents):
            folder = self._target / parent
            if folder.is_symlink():
                return False
            if not folder.is_dir() and folder.exists():
                return False
        return True

    def _read_manifest(self) -> None:
        manifest = self._target / self._manifest
        with suppress(FileNotFoundError), manifest.open(encoding="utf-8", errors="replace") as file:
            rows = ([line.rstrip("\n")] for line in file)
            self._db.executemany("INSERT OR IGNORE INTO old VALUES (?)", rows)

    def _write_manifest(self, folder: Path, names_query: str) -> None:
        draft = self._staging / f"{self._manifest}.new"
        with draft.open("wb") as file:
            file.writelines(f"{name}\n".encode() for (name,) in self._db.execute(names_query))
        draft.replace(folder / self._manifest)  # Writing it in place would follow a link of that name.


class _ZippedFolder(Folder):
    """A new folder whose files go into an archive as they come. Only its lists of them wait on disk."""

    def __init__(self, archive: ZipFile, workdir: Path, db: sqlite3.Connection, manifest: str) -> None:
        super().__init__(workdir / "finished", workdir / "staging", db, manifest)
        self._archive = archive
        self._staging.mkdir()

    def finish(self) -> None:
        super().finish()
        for path in sorted(self._target.iterdir()):
            self._archive.write(path, path.name)

    def _write(self, name: str, data: bytes) -> None:
        self._archive.writestr(name, data)


def whole_folder(destination: Destination, manifest: str) -> AbstractContextManager[Folder]:
    """A folder to create files in. At a path, they appear only if the block ends without an error."""
    if isinstance(destination, ZipFile):
        return _zipped_folder(destination, manifest)
    return _folder_at(destination, manifest)


@contextmanager
def _zipped_folder(archive: ZipFile, manifest: str) -> Iterator[Folder]:
    with tempfile.TemporaryDirectory() as workdir, writing(Path(workdir)), scratch() as db:
        folder = _ZippedFolder(archive, Path(workdir), db, manifest)
        yield folder
        folder.finish()


@contextmanager
def _folder_at(path: Path, manifest: str) -> Iterator[Folder]:
    with writing(path):
        if path.exists() and not path.is_dir():
            raise CrawlerError(f"Cannot write {path}: it is a file. Name a folder with -o.")
        # Files for an existing folder are staged inside it, in case it is a volume of its own.
        stage_beside = path / "export" if path.exists() else path

    with partial_path(stage_beside, shown=path) as staging, scratch() as db:
        staging.mkdir()
        folder = Folder(path.resolve(), staging, db, manifest)
        yield folder
        folder.finish()
