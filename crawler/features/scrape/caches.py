"""A scrape's two caches. Either may lose anything at any time, so neither ever raises."""

import hashlib
import os
import random
import tempfile
import threading
import time
import zlib
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from cachetools import Cache, LRUCache
from msgspec import MsgspecError, msgpack
from zstandard import ZstdError

from crawler.core.compression import compress, decompress

T = TypeVar("T")
_MEMORY_BYTES = 100_000_000
_DISK_BYTES = 500_000_000
_EVICT_EVERY = 10_000_000  # Bytes written, on average.
_FILE_OVERHEAD = 4096  # A block of the disk.
_CHECKSUM_BYTES = 4


class CachedAnswer(NamedTuple):
    """A scrape's answer, held as JSON so that no caller can change what the next one gets."""

    url: str
    fetched_at: float
    json: bytes


class MemoryCache:
    """Whole answers, for any thread. The least recently used goes first."""

    def __init__(self) -> None:
        self._answers: LRUCache[Hashable, CachedAnswer] = LRUCache(_MEMORY_BYTES, lambda answer: len(answer.json))
        self._lock = threading.Lock()

    def get(self, key: Hashable, max_age: float) -> bytes | None:
        with self._lock:
            answer = self._answers.get(key)
        if answer and is_fresh(answer.fetched_at, max_age):
            return answer.json
        return None

    def put(self, key: Hashable, answer: CachedAnswer, max_entries: int) -> None:
        with self._lock:
            self._answers.pop(key, None)
            if len(answer.json) <= _MEMORY_BYTES:
                self._answers[key] = answer
            while len(self._answers) > max_entries:
                self._answers.popitem()

    def forget(self, url: str) -> None:
        """Drop every answer about a URL, however it was asked for."""
        with self._lock:
            for key in list(self._answers):
                answer = Cache.__getitem__(self._answers, key)  # The base class does not count this as a use.
                if answer.url == url:
                    del self._answers[key]


class _File(NamedTuple):
    written_at: float
    size: int
    path: Path


class DiskCache:
    """Values in a folder that processes share. What was written longest ago goes first.

    Each key has a file, named by its hash, which only its owner can read. There is no index that could be damaged, and
    nothing is unpickled.
    """

    def __init__(self, folder: Path, max_bytes: int = _DISK_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def get(self, key: object, value_type: type[T]) -> T | None:
        with suppress(OSError, ZstdError, MsgspecError, MemoryError):
            content = self._path(key).read_bytes()
            packed = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == _checksum(packed):
                return msgpack.decode(decompress(packed), type=value_type)
        return None

    def put(self, key: object, value: object) -> None:
        packed = compress(msgpack.encode(value))
        with suppress(OSError):
            self._write(self._path(key), _checksum(packed) + packed)
        # This goes by chance and not by a count, because most processes write only once.
        if random.random() < (len(packed) + _FILE_OVERHEAD) / _EVICT_EVERY:
            self.evict()

    def remove(self, key: object) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def evict(self) -> None:
        """Delete the oldest files, until the others fit."""
        files = []
        for path in self._folder.glob("*"):
            with suppress(OSError):
                status = path.stat()
                files.append(_File(status.st_mtime, status.st_size + _FILE_OVERHEAD, path))

        total = 0
        for file in sorted(files, reverse=True):
            total += file.size
            if total > self._max_bytes:
                with suppress(OSError):
                    file.path.unlink()

    def _write(self, path: Path, content: bytes) -> None:
        """A reader sees the whole file or none of it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            Path(temporary).replace(path)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise

    def _path(self, key: object) -> Path:
        return self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()


def is_fresh(fetched_at: float, max_age: float) -> bool:
    """Whether a copy is young enough. One from the future is not, since the clock has been set back."""
    return 0 <= time.time() - fetched_at < max_age


def _checksum(packed: bytes) -> bytes:
    """zstd would unpack most damaged files without a word."""
    return zlib.crc32(packed).to_bytes(_CHECKSUM_BYTES)
