"""zstd at its fastest level, for stored text.

The standard library's decompressor cannot be used twice, and making one costs twice as much as unpacking a passage.
"""

import threading

from zstandard import ZstdCompressor, ZstdDecompressor


class _Contexts(threading.local):
    """One set for each thread, because a context can be used again but not shared."""

    def __init__(self) -> None:
        self.compressor = ZstdCompressor(level=1)
        self.light_compressor = ZstdCompressor(level=-1)
        self.decompressor = ZstdDecompressor()


_contexts = _Contexts()


def compress(data: bytes) -> bytes:
    return _contexts.compressor.compress(data)


def compress_lightly(data: bytes) -> bytes:
    """For what is often read. It takes a third more room, and half the time to unpack."""
    return _contexts.light_compressor.compress(data)


def decompress(data: bytes | memoryview) -> bytes:
    return _contexts.decompressor.decompress(data)
