"""zstd at its fastest level, for stored text."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

decompress = zstd.decompress
_packer = zstd.ZstdCompressor(1)


def compress(data: bytes) -> bytes:
    return _packer.compress(data, _packer.FLUSH_FRAME)
