"""Streaming decompressors for the HTTP content codings. Each yields its output in pieces of bounded size.

They raise EOFError for input that is cut off, OverflowError for input that is too much work, and one of
`CORRUPTION_ERRORS` for input that is damaged.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import brotli
from isal import isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# isal's stub does not say that its error is an exception.
CORRUPTION_ERRORS = cast("tuple[type[Exception], ...]", (isal_zlib.IsalError, brotli.error, zstd.ZstdError))

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # A frame, or a skippable one.
OUTPUT_CHUNK = 128 * 1024

_INPUT_CHUNK = 16 * 1024
_MAX_MEMBERS = 100_000  # Empty members cost time but never reach the limit on size.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 24}  # Twice the 8 MB of RFC 9659.
_ZSTD_MAGIC_SIZE = 4
_ZLIB_HEADER_SIZE = 2

# RFC 1952 section 2.3.
_GZIP_HEADER_SIZE = 10
_GZIP_TRAILER_SIZE = 8
_FHCRC = 2
_FEXTRA = 4
_FNAME = 8
_FCOMMENT = 16


class Source:
    """A decompressor's input, as a stream that can be peeked at.

    From the offset `bytewise_from` on, it is fed to the decompressor one byte at a time.
    """

    def __init__(self, chunks: Iterable[bytes], *, bytewise_from: int = sys.maxsize) -> None:
        self.last_read_offset = 0
        self._chunks = iter(chunks)
        self._bytewise_from = bytewise_from
        self._buffer = b""
        self._buffer_offset = 0  # Where the buffer starts in the stream.
        self._position = 0  # In the buffer.

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or as many as there are, without consuming them."""
        while len(self._buffer) - self._position < size:
            chunk = next(self._chunks, None)
            if chunk is None:
                break
            self._buffer = self._buffer[self._position :] + chunk
            self._buffer_offset += self._position
            self._position = 0
        return self._buffer[self._position : self._position + size]

    def read(self, size: int = 0) -> bytes:
        """Consume up to `size` bytes, or by default the next piece for a decompressor. Raises EOFError at the end."""
        self.last_read_offset = self._buffer_offset + self._position
        if not size:
            before_bytewise = self._bytewise_from - self.last_read_offset
            size = max(1, min(_INPUT_CHUNK, before_bytewise))
        data = self.peek(size)
        if not data:
            raise EOFError
        self._position += len(data)
        return data

    def unread(self, size: int) -> None:
        """Give back the end of the last read."""
        self._position -= size


Decompressor = Callable[[Source], Iterator[bytes]]


def raw_deflate(source: Source) -> Iterator[bytes]:
    decoder = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)  # A negative size means that there is no header.
    while not decoder.eof:
        output = decoder.decompress(source.read(), OUTPUT_CHUNK)
        yield output
        while not decoder.eof and (len(output) == OUTPUT_CHUNK or decoder.unconsumed_tail):
            output = decoder.decompress(decoder.unconsumed_tail, OUTPUT_CHUNK)
            yield output
    source.unread(len(decoder.unused_data))


def zlib_stream(source: Source) -> Iterator[bytes]:
    source.read(_ZLIB_HEADER_SIZE)
    yield from raw_deflate(source)


def gzip_members(source: Source) -> Iterator[bytes]:
    """The framing is read here because the library fails on a bad trailer, which browsers accept."""
    for _ in range(_MAX_MEMBERS):
        _skip_gzip_header(source)
        yield from raw_deflate(source)

        after_trailer = source.peek(_GZIP_TRAILER_SIZE + len(GZIP_MAGIC))[_GZIP_TRAILER_SIZE:]
        if after_trailer != GZIP_MAGIC:
            return
        source.read(_GZIP_TRAILER_SIZE)
    raise OverflowError


def _skip_gzip_header(source: Source) -> None:
    header = source.read(_GZIP_HEADER_SIZE)
    flags = int.from_bytes(header[3:4])  # A slice, because the header may be cut off.
    if flags & _FEXTRA:
        length = int.from_bytes(source.peek(2), "little")
        source.read(2 + length)
    for text_field in (_FNAME, _FCOMMENT):
        if flags & text_field:
            source.read(source.peek(_INPUT_CHUNK).find(b"\0") + 1)
    if flags & _FHCRC:
        source.read(2)


def zstd_frames(source: Source) -> Iterator[bytes]:
    for _ in range(_MAX_MEMBERS):
        decoder = zstd.ZstdDecompressor(options=_ZSTD_OPTIONS)
        while not decoder.eof:
            data = source.read() if decoder.needs_input else b""
            yield decoder.decompress(data, OUTPUT_CHUNK)
        source.unread(len(decoder.unused_data))

        if not ZSTD_MAGIC.match(source.peek(_ZSTD_MAGIC_SIZE)):
            return
    raise OverflowError


def brotli_stream(source: Source) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    output = b""
    while not decoder.is_finished():
        needs_input = not output and decoder.can_accept_more_data()
        data = source.read() if needs_input else b""
        output = decoder.process(data, output_buffer_limit=OUTPUT_CHUNK)
        yield output
