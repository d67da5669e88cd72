"""What a result shows, in a file of our own beside each segment.

The file holds a record for each of the segment's documents, then the offset at which each begins, then the offset at
which the last one ends.

tantivy's document store is not used for this. It reads bytes one by one, and maps its file, which would count as the
server's memory.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from msgspec import Struct, msgpack

from crawler.features.search.index.outline import Outline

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
    outline: Outline = Outline()  # The first format has neither this nor what follows.
    title_stems: str = ""
    passage_starts: list[int] = []  # In the page's text.


decode_stored_text = msgpack.Decoder(StoredText).decode


class TextStore(Struct, frozen=True):
    """Reads the records of one file by their numbers.

    The file is open only during a read, so that indexes take none of the process's file descriptors.
    """

    path: Path
    table_start: int  # Where the offsets begin.

    @classmethod
    def checked(cls, path: Path, record_count: int) -> Self:
        """Raises ValueError unless the last record ends just where the table of offsets begins."""
        with path.open("rb", buffering=0) as file:
            file_size = file.seek(0, os.SEEK_END)
            table_start = file_size - (record_count + 1) * _OFFSET.size
            file.seek(max(file_size - _OFFSET.size, 0))
            if table_start < 0 or file.read() != _OFFSET.pack(table_start):
                raise ValueError(f"{path.name} is damaged")
        return cls(path, table_start)

    def read(self, numbers: Iterable[int]) -> list[bytes]:
        """Opening the file costs more than reading a record does, so it is done once for them all."""
        file = os.open(self.path, os.O_RDONLY)
        try:
            records = []
            for number in numbers:
                offsets = os.pread(file, _TWO_OFFSETS.size, self.table_start + number * _OFFSET.size)
                start, end = _TWO_OFFSETS.unpack(offsets)
                records.append(os.pread(file, end - start, start))
            return records
        finally:
            os.close(file)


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
