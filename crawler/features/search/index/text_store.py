"""What a result shows, in a file of our own beside each segment.

The file holds a record for each of the segment's documents, then the offset at which each begins, then the offset at
which the last one ends.

tantivy's document store is not used for this. It reads bytes one by one, and maps its file, which would count as the
server's memory.
"""

import os
import struct
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, msgpack

_OFFSET = struct.Struct("<Q")
_TWO_OFFSETS = struct.Struct("<QQ")


class StoredText(Struct, frozen=True, array_like=True, gc=False):
    """All that is needed to show a page as a result."""

    url: str
    title: str | None
    description: str | None
    type: str
    language: str
    passages: list[memoryview]  # Compressed apart, so that a snippet decompresses only as many as it reads.


decode_stored_text = msgpack.Decoder(StoredText).decode


class TextStore:
    """Reads the records of one file by their numbers. The file stays readable when it has been removed."""

    def __init__(self, path: Path, record_count: int) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)

        file_size = os.fstat(self._file).st_size
        self._table_start = file_size - (record_count + 1) * _OFFSET.size
        if not self._is_whole(file_size):
            raise ValueError(f"{path.name} is damaged")

    def __getitem__(self, number: int) -> bytes:
        offsets = os.pread(self._file, _TWO_OFFSETS.size, self._table_start + number * _OFFSET.size)
        start, end = _TWO_OFFSETS.unpack(offsets)
        return os.pread(self._file, end - start, start)

    def _is_whole(self, file_size: int) -> bool:
        """Whether the last record ends just where the table of offsets begins."""
        if self._table_start < 0:
            return False
        last_offset = os.pread(self._file, _OFFSET.size, file_size - _OFFSET.size)
        return last_offset == _OFFSET.pack(self._table_start)


@contextmanager
def text_store_writer(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Give a function that appends a record to a new file. The file is whole, and on the disk, when the block ends."""
    offsets = [0]
    with path.open("wb") as file:

        def append(record: bytes) -> None:
            file.write(record)
            offsets.append(offsets[-1] + len(record))

        yield append
        file.writelines(map(_OFFSET.pack, offsets))
        file.flush()
        os.fsync(file.fileno())
