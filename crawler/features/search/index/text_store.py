"""What a result shows, in a file of our own beside each segment: the records of its documents, then their offsets.

tantivy's document store reads bytes one by one, and maps its file, which would count as the server's memory.
"""

import os
import struct
import weakref
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, msgpack

_SPAN, _OFFSET = struct.Struct("<QQ"), struct.Struct("<Q")


class Text(Struct, frozen=True, array_like=True, gc=False):
    url: str
    title: str | None
    description: str | None
    type: str
    language: str
    passages: list[memoryview]  # Packed apart, so that a snippet unpacks only as many as it reads.


read_text = msgpack.Decoder(Text).decode


class Texts:
    """A file of records, which stays readable when it has been removed."""

    def __init__(self, path: Path, count: int) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._table = os.fstat(self._file).st_size - (count + 1) * _OFFSET.size
        if self._table < 0 or os.pread(self._file, 8, self._table + count * _OFFSET.size) != _OFFSET.pack(self._table):
            raise ValueError(f"{path.name} is damaged")

    def __getitem__(self, number: int) -> bytes:
        start, end = _SPAN.unpack(os.pread(self._file, _SPAN.size, self._table + number * _OFFSET.size))
        return os.pread(self._file, end - start, start)


def write_texts(path: Path, records: Iterable[bytes]) -> None:
    offsets = [0]
    with path.open("wb") as file:
        for record in records:
            offsets.append(offsets[-1] + file.write(record))
        file.writelines(map(_OFFSET.pack, offsets))
        file.flush()
        os.fsync(file.fileno())
