"""This machine's copies of index files, because tantivy reads only a local folder. All of it can be fetched again."""

import errno
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tantivy import Index, Searcher

from crawler.core.errors import DiskFullError, UnavailableError
from crawler.features.search.index.documents import SCHEMA
from crawler.features.search.index.text_store import Texts
from crawler.features.search.index.versions import (
    DamagedError,
    File,
    IndexPart,
    IndexSnapshot,
    IndexVersion,
    is_written_by,
    piece_folder,
)
from crawler.store.base import Store

_PIECE = 8_000_000
_ABANDONED = 86400.0


class Opened(NamedTuple):
    searcher: Searcher
    texts: list[Texts]  # For each segment.


class IndexCache:
    """For one crawl. Processes share it without locks: a file appears whole, and never changes."""

    def __init__(self, cache: Path, store: Store, uid: str, tick: Callable[[], object] = lambda: None) -> None:
        self._folder, self._store, self._uid, self._tick = cache / uid, store, uid, tick

    @contextmanager
    def desk(self) -> Iterator[Path]:
        """A folder for one job, in which links to the files make an index."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self._folder, ignore_cleanup_errors=True) as name:
                yield Path(name)
        except (OSError, ValueError) as error:  # tantivy raises ValueError for everything.
            if f"error {errno.ENOSPC})" in str(error) or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(f"The disk that holds {self._folder} is full. Make room, then resume.") from error
            cause = getattr(error, "strerror", None) or str(error)[:300]
            raise UnavailableError(f"Cannot use the index in {self._folder}: {cause}. See --data.") from error

    def lay_out(self, snapshot: IndexSnapshot, folder: Path) -> Opened:
        files = {folder / Path(name).name: file for name, file in snapshot.files.items()}
        for path, file in files.items():
            try:
                link(self._folder / file.id, path)
            except FileNotFoundError:
                self._download(file, path)
        with suppress(DamagedError):
            return open_folder(folder, snapshot.meta)
        # The fault may be in our own copies. Checking those every time would mean reading the whole index.
        for path, file in files.items():
            if self._checksum(path) != file.checksum:
                path.unlink()
                self._download(file, path)
        return open_folder(folder, snapshot.meta)

    def open(self, snapshot: IndexSnapshot) -> Opened:
        """The files stay readable when they have been removed."""
        with self.desk() as folder:
            return self.lay_out(snapshot, folder)

    def upload(self, paths: Iterable[Path], number: int) -> dict[str, File]:
        """Small files share a piece, and a large one takes several."""
        files, pending, piece = {}, bytearray(), _new_piece(number)
        for path in paths:
            parts, checksum = [], 0
            with path.open("rb") as source:
                while data := source.read(_PIECE - len(pending)):
                    parts.append(IndexPart(piece, len(pending), len(data)))
                    checksum = zlib.crc32(data, checksum)
                    pending += data
                    if len(pending) == _PIECE:
                        self._put(piece, pending)
                        pending, piece = bytearray(), _new_piece(number)
            files[path.name] = File(parts, checksum)
            self._keep(path, files[path.name])
        if pending:
            self._put(piece, pending)
        return files

    def tidy(self, version: IndexVersion) -> None:
        needed = {file.id for file in version.files}
        with suppress(OSError, ValueError):
            for path in list(self._folder.iterdir()):
                if path.name.startswith("."):
                    if path.stat().st_mtime < time.time() - _ABANDONED:
                        shutil.rmtree(path)
                elif path.name not in needed and is_written_by(path.name, version.number):
                    path.unlink(missing_ok=True)

    def _put(self, piece: str, data: bytearray) -> None:
        self._tick()
        self._store.put(f"{piece_folder(self._uid)}/{piece}", bytes(data))

    def _download(self, file: File, path: Path) -> None:
        checksum = 0
        with path.open("wb") as target:
            for part in file.parts:
                self._tick()
                data = self._store.get(f"{piece_folder(self._uid)}/{part.piece}", part.start, part.length) or b""
                checksum = zlib.crc32(data, checksum)
                target.write(data)
            target.flush()
            os.fsync(target.fileno())
        if checksum != file.checksum:
            raise DamagedError(
                f"{piece_folder(self._uid)}/{file.parts[0].piece} in {self._store} is missing or damaged"
            )
        self._keep(path, file)

    def _checksum(self, path: Path) -> int:
        checksum = 0
        with path.open("rb") as source:
            while data := source.read(_PIECE):
                self._tick()
                checksum = zlib.crc32(data, checksum)
        return checksum

    def _keep(self, path: Path, file: File) -> None:
        link(path, kept := path.with_name(path.name + ".kept"))
        kept.replace(self._folder / file.id)


def open_folder(folder: Path, meta: dict[str, Any] | None) -> Opened:
    try:
        index = Index.open(with_meta(folder, meta)) if meta else Index(SCHEMA)
        index.config_reader("manual")
        return Opened(index.searcher(), [texts_of(folder, each) for each in (meta["segments"] if meta else ())])
    except ValueError as error:
        raise DamagedError(f"its files cannot be read ({str(error)[:200]})") from None


def texts_of(folder: Path, segment: dict[str, Any]) -> Texts:
    return Texts(texts_path(folder, segment), segment["max_doc"])


def texts_path(folder: Path, segment: dict[str, Any]) -> Path:
    return folder / f"{segment['segment_id'].replace('-', '')}.texts"


def with_meta(folder: Path, meta: dict[str, Any]) -> str:
    (folder / "meta.json").write_text(json.dumps(meta))
    return str(folder)


def link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(source, target)


def clear_unused(cache: Path, keep: Callable[[], Collection[str]]) -> None:
    """Remove the copies of every index but those to `keep`, which is asked last so that it knows of a new one."""
    with suppress(OSError):
        present = {path.name for path in cache.iterdir()}
        for uid in present - set(keep()) if present else ():
            shutil.rmtree(cache / uid, ignore_errors=True)


def _new_piece(number: int) -> str:
    return f"{number:012}-{os.urandom(6).hex()}"
