"""This machine's copies of index files, because tantivy reads only a local folder. All of it can be fetched again."""

import errno
import os
import shutil
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawler.core.errors import DiskFullError, UnavailableError
from crawler.features.search.index import versions
from crawler.features.search.index.segments import OpenIndex, link_or_copy, open_folder
from crawler.features.search.index.text_store import TextStore
from crawler.features.search.index.versions import DamagedError, FilePart, IndexFile, IndexSnapshot, IndexVersion
from crawler.store.base import Store

Heartbeat = Callable[[], object]  # Called often during long work, so that a writer keeps its lease.

_PIECE_SIZE = 8_000_000  # Bytes.
_WORKDIR_PREFIX = "."
_ABANDONED_AFTER = 86400.0  # Seconds. A workdir as old as this was left by a process that died.


class IndexCache:
    """Moves one crawl's index files between the store and this machine, and keeps a copy of each.

    Processes share the copies without locks: a file appears whole, and never changes.
    """

    def __init__(self, cache: Path, store: Store, uid: str, heartbeat: Heartbeat = lambda: None) -> None:
        self._folder = cache / uid
        self._store = store
        self._piece_folder = versions.piece_folder(uid)
        self._heartbeat = heartbeat

    @contextmanager
    def workdir(self) -> Iterator[Path]:
        """A temporary folder for one job, in which links to the cached files make an index."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(
                prefix=_WORKDIR_PREFIX, dir=self._folder, ignore_cleanup_errors=True
            ) as name:
                yield Path(name)
        except (OSError, ValueError) as error:  # tantivy raises ValueError for everything.
            if _is_disk_full(error):
                raise DiskFullError(f"The disk that holds {self._folder} is full. Make room, then resume.") from error
            cause = getattr(error, "strerror", None) or str(error)[:300]
            raise UnavailableError(f"Cannot use the index in {self._folder}: {cause}. See --data.") from error

    def check_out(self, snapshot: IndexSnapshot, workdir: Path) -> OpenIndex:
        """Put a snapshot's files in a workdir, downloading those that are not cached, and open it."""
        files = _by_path(snapshot, workdir)
        missing = {}
        for path, file in files.items():
            try:
                link_or_copy(self._folder / file.id, path)
            except FileNotFoundError:
                missing[path] = file
        self._download(missing)
        with suppress(DamagedError):
            return open_folder(workdir, snapshot.meta)

        # The fault may be in our own copies. Checking those every time would mean reading the whole index.
        damaged = {path: file for path, file in files.items() if self._checksum(path) != file.checksum}
        for path in damaged:
            path.unlink()
        self._download(damaged)
        return open_folder(workdir, snapshot.meta)

    def open(self, snapshot: IndexSnapshot) -> OpenIndex:
        """Open a snapshot for searching.

        It needs no workdir afterwards: tantivy's files stay readable once removed, and texts are read from the cache.
        """
        with self.workdir() as workdir:
            searcher, text_stores = self.check_out(snapshot, workdir)

        files = _by_path(snapshot, workdir)
        cached_stores = []
        for text_store in text_stores:
            file = files[text_store.path]
            cached_stores.append(TextStore(self._folder / file.id, text_store.table_start))
        return OpenIndex(searcher, cached_stores)

    def has_all(self, snapshot: IndexSnapshot) -> bool:
        """Whether each of a snapshot's files is cached."""
        cached = _names_in(self._folder)
        return all(file.id in cached for file in snapshot.files.values())

    def upload(self, paths: Iterable[Path], token: str) -> dict[str, IndexFile]:
        """Put files in the store for the turn or part with this token, and give where each is, by its name."""
        packer = _PiecePacker(token, self._put_piece)
        files = {}
        for path in paths:
            file = packer.add(path)
            self._cache(path, file)
            files[path.name] = file
        packer.flush()
        return files

    def discard(self, uploaded: IndexSnapshot) -> None:
        """Remove the pieces and the copies of files that were uploaded together, and that no version will have."""
        files = uploaded.files.values()
        for piece in versions.pieces_of(files):
            self._store.remove(f"{self._piece_folder}/{piece}")
        for file in files:
            (self._folder / file.id).unlink(missing_ok=True)

    def tidy(self, version: IndexVersion) -> None:
        """Remove the copies that neither this version nor a later one can need, and abandoned workdirs."""
        needed = {file.id for file in version.files}
        with suppress(OSError, ValueError):
            for path in list(self._folder.iterdir()):
                if path.name.startswith(_WORKDIR_PREFIX):
                    if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                        shutil.rmtree(path)
                elif path.name not in needed and versions.is_settled_by(path.name, version):
                    path.unlink(missing_ok=True)

    def _put_piece(self, piece: str, data: bytes) -> None:
        self._heartbeat()
        self._store.put(f"{self._piece_folder}/{piece}", data)

    def _get_piece(self, piece: str, start: int, length: int) -> bytes:
        self._heartbeat()
        return self._store.get(f"{self._piece_folder}/{piece}", start, length) or b""

    def _download(self, files: dict[Path, IndexFile]) -> None:
        reader = _PieceReader(files.values(), self._get_piece)
        for path, file in files.items():
            self._download_file(file, path, reader)

    def _download_file(self, file: IndexFile, path: Path, reader: "_PieceReader") -> None:
        checksum = 0
        with path.open("wb") as target:
            for part in file.parts:
                data = reader.read(part)
                checksum = zlib.crc32(data, checksum)
                target.write(data)
            target.flush()
            os.fsync(target.fileno())

        if checksum != file.checksum:
            raise DamagedError(f"{self._piece_folder}/{file.parts[0].piece} in {self._store} is missing or damaged")
        self._cache(path, file)

    def _checksum(self, path: Path) -> int:
        checksum = 0
        with path.open("rb") as source:
            while data := source.read(_PIECE_SIZE):
                self._heartbeat()
                checksum = zlib.crc32(data, checksum)
        return checksum

    def _cache(self, path: Path, file: IndexFile) -> None:
        """Keep a copy of a workdir's file. It is renamed into place, so that no other process sees half of it."""
        staged = path.with_name(f"{path.name}.kept")
        link_or_copy(path, staged)
        staged.replace(self._folder / file.id)


class _PiecePacker:
    """Packs the files of one upload into pieces. Small files share a piece, and a large one takes several."""

    def __init__(self, token: str, put_piece: Callable[[str, bytes], None]) -> None:
        self._token = token
        self._put_piece = put_piece
        self._begin_piece()

    def add(self, path: Path) -> IndexFile:
        parts = []
        checksum = 0
        with path.open("rb") as source:
            while data := source.read(_PIECE_SIZE - self._size):
                parts.append(FilePart(self._piece, start=self._size, length=len(data)))
                checksum = zlib.crc32(data, checksum)
                self._contents.append(data)
                self._size += len(data)
                if self._size == _PIECE_SIZE:
                    self.flush()
        return IndexFile(parts, checksum)

    def flush(self) -> None:
        """Store the piece that is being filled, and begin another."""
        if self._size:
            self._put_piece(self._piece, b"".join(self._contents))
            self._begin_piece()

    def _begin_piece(self) -> None:
        self._piece = versions.new_piece_name(self._token)
        self._contents: list[bytes] = []
        self._size = 0


class _PieceReader:
    """Reads the parts of some files. Those that share a piece take one request, if they are read together."""

    def __init__(self, files: Iterable[IndexFile], get_piece: Callable[[str, int, int], bytes]) -> None:
        self._get_piece = get_piece
        self._parts: dict[str, list[FilePart]] = defaultdict(list)  # By piece.
        for file in files:
            for part in file.parts:
                self._parts[part.piece].append(part)
        self._piece = ""  # The last that was read.
        self._start = 0  # Where in it `_data` begins.
        self._data = b""

    def read(self, part: FilePart) -> bytes:
        if part.piece != self._piece:
            wanted = self._parts[part.piece]
            end = max(each.start + each.length for each in wanted)
            self._piece = part.piece
            self._start = min(each.start for each in wanted)
            self._data = self._get_piece(part.piece, self._start, end - self._start)
        offset = part.start - self._start
        return self._data[offset : offset + part.length]


def cached_uids(cache: Path) -> set[str]:
    """The uids of the indexes that this machine has copies of."""
    return _names_in(cache)


def clear_unused(cache: Path, keep: Callable[[], Collection[str]]) -> None:
    """Remove the copies of every index but those whose uids `keep` gives."""
    uids = cached_uids(cache)
    if not uids:
        return
    kept_uids = set(keep())  # Asked after the listing, so that it knows of any new index in that.
    for uid in uids - kept_uids:
        shutil.rmtree(cache / uid, ignore_errors=True)


def _by_path(snapshot: IndexSnapshot, workdir: Path) -> dict[Path, IndexFile]:
    return {workdir / Path(name).name: file for name, file in snapshot.files.items()}


def _names_in(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208  A Path for each name would take most of a refresh's time.
    except OSError:
        return set()


def _is_disk_full(error: OSError | ValueError) -> bool:
    if f"error {errno.ENOSPC})" in str(error):  # tantivy's messages have "(os error 28)".
        return True
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
