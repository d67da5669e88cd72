"""zstd at its fastest level, for stored text.

The standard library's decompressor cannot be used twice, and making one costs twice as much as unpacking a passage.
"""

import threading

from zstandard import ZstdCompressor, ZstdDecompressor


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.packer, self.unpacker = ZstdCompressor(1), ZstdDecompressor()


_contexts = _Contexts()


def compress(data: bytes) -> bytes:
    return _contexts.packer.compress(data)


def decompress(data: bytes | memoryview) -> bytes:
    return _contexts.unpacker.decompress(data)
