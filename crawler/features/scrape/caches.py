"""A scrape's two caches. Either may lose anything at any time, so neither ever raises."""

import hashlib
import os
import random
import tempfile
import threading
import time
import zlib
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import MsgspecError, msgpack
from zstandard import ZstdError

from crawler.core.compression import compress, decompress

T = TypeVar("T")
_MEMORY, _DISK = 100_000_000, 500_000_000
_TIDY_EVERY = 10_000_000  # Bytes written, on average.
_BLOCK = 4096


class MemoryCache:
    """The least lately used goes first. It holds bytes, so that no caller can change what the next one gets."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, tuple[float, bytes, str]] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()

    def get(self, key: object, max_age: float) -> bytes | None:
        with self._lock:
            at, data, _ = self._kept.get(key, (0, None, ""))
            if data is None or not 0 <= time.time() - at < max_age:
                return None
            self._kept.move_to_end(key)
            return data

    def put(self, key: object, url: str, at: float, data: bytes, entries: int) -> None:
        with self._lock:
            self._size += len(data) - len(self._kept.pop(key, (0, b"", ""))[1])
            self._kept[key] = at, data, url
            while len(self._kept) > entries or self._size > _MEMORY:
                self._size -= len(self._kept.popitem(last=False)[1][1])

    def forget(self, url: str) -> None:
        """Every answer about it, however it was asked for."""
        with self._lock:
            for key in [key for key, kept in self._kept.items() if kept[2] == url]:
                self._size -= len(self._kept.pop(key)[1])


class DiskCache:
    """A file for each key, named by its hash, which only its owner can read."""

    def __init__(self, folder: Path, most: int = _DISK) -> None:
        self._folder, self._most = folder, most

    def get(self, key: object, kind: type[T]) -> T | None:
        with suppress(OSError, ZstdError, MsgspecError, MemoryError):
            data = self._path(key).read_bytes()
            if data[:4] == _checksum(data[4:]):
                return msgpack.decode(decompress(data[4:]), type=kind)
        return None

    def put(self, key: object, value: object) -> None:
        data = compress(msgpack.encode(value))
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_checksum(data) + data)
                Path(partial).replace(self._path(key))
            except BaseException:
                Path(partial).unlink(missing_ok=True)
                raise
        if random.random() < (len(data) + _BLOCK) / _TIDY_EVERY:  # By chance, because most processes write only one.
            self.tidy()

    def remove(self, key: object) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def tidy(self) -> None:
        files = []
        for path in self._folder.glob("*"):
            with suppress(OSError):
                files.append(((found := path.stat()).st_mtime, found.st_size + _BLOCK, path))
        room = self._most
        for _, size, path in sorted(files, reverse=True):
            if (room := room - size) < 0:
                with suppress(OSError):
                    path.unlink()

    def _path(self, key: object) -> Path:
        return self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()


def _checksum(data: bytes) -> bytes:
    """zstd would unpack most damaged files without a word."""
    return zlib.crc32(data).to_bytes(4)
