"""Undo HTTP content codings (RFC 9110 section 8.4), believing the bytes over the header."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import brotli
from isal import isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Fault = Literal["too_large", "truncated", "corrupt"]

_MAX_LAYERS = 5
_MAX_MEMBERS = 100_000  # Empty members cost time but never reach the limit.
_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 24}  # Twice the 8 MB of RFC 9659.
_IN, _OUT, _HEAD = 1 << 14, 1 << 17, 512
_GZIP = b"\x1f\x8b\x08"
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # A frame, or a skippable one.
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_FILES = (b"\xff\xfe", b"\xfe\xff", b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"PK\x03\x04")


class Decoded(NamedTuple):
    body: bytes  # At most `limit` bytes; after a fault, what could be had.
    fault: Fault | None


class _Source:
    """The input of one layer. Layers are streamed into each other, so only the last output is ever held whole."""

    def __init__(self, chunks: Iterable[bytes], slow_from: int = sys.maxsize) -> None:
        self.chunks, self.slow_from = iter(chunks), slow_from
        self.buffer, self.at, self.dropped, self.last_read = b"", 0, 0, 0

    def peek(self, size: int) -> bytes:
        while len(self.buffer) - self.at < size and (chunk := next(self.chunks, None)) is not None:
            self.buffer, self.dropped, self.at = self.buffer[self.at :] + chunk, self.dropped + self.at, 0
        return self.buffer[self.at : self.at + size]

    def read(self, size: int = 0) -> bytes:
        self.last_read = self.dropped + self.at
        if not (data := self.peek(size or max(1, min(_IN, self.slow_from - self.last_read)))):
            raise EOFError
        self.at += len(data)
        return data


_Codec = Callable[[_Source], Iterator[bytes]]


def _deflate(source: _Source) -> Iterator[bytes]:
    decoder = isal_zlib.decompressobj(-15)
    while not decoder.eof:
        yield (out := decoder.decompress(source.read(), _OUT))
        while not decoder.eof and (len(out) == _OUT or decoder.unconsumed_tail):
            yield (out := decoder.decompress(decoder.unconsumed_tail, _OUT))
    source.at -= len(decoder.unused_data)


def _zlib(source: _Source) -> Iterator[bytes]:
    source.read(2)
    yield from _deflate(source)


def _gzip(source: _Source) -> Iterator[bytes]:
    # RFC 1952. The header is read here because the library fails on a bad trailer, which browsers accept.
    for _ in range(_MAX_MEMBERS):
        flags = int.from_bytes(source.read(10)[3:4])
        if flags & 4:  # Extra field.
            source.read(2 + int.from_bytes(source.peek(2), "little"))
        for _ in range((flags & 24).bit_count()):  # File name and comment.
            source.read(source.peek(_IN).find(0) + 1)
        if flags & 2:  # Header checksum.
            source.read(2)
        yield from _deflate(source)
        if source.peek(11)[8:] != _GZIP:
            return
        source.read(8)
    raise OverflowError


def _zstd(source: _Source) -> Iterator[bytes]:
    for _ in range(_MAX_MEMBERS):
        decoder = zstd.ZstdDecompressor(options=_WINDOW)
        while not decoder.eof:
            yield decoder.decompress(source.read() if decoder.needs_input else b"", _OUT)
        source.at -= len(decoder.unused_data)
        if not _ZSTD.match(source.peek(4)):
            return
    raise OverflowError


def _brotli(source: _Source) -> Iterator[bytes]:
    decoder, out = brotli.Decompressor(), b""
    while not decoder.is_finished():
        data = source.read() if not out and decoder.can_accept_more_data() else b""
        yield (out := decoder.process(data, output_buffer_limit=_OUT))


_CODECS: dict[str, _Codec] = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}


def _layer(codec: _Codec, source: _Source, cap: int, faults: list[tuple[Fault, _Source]]) -> Iterator[bytes]:
    """A fault is noted, not raised, so that the layers inside still decode what came before it."""
    try:
        for chunk in codec(source):
            yield chunk
            if (cap := cap - len(chunk)) < 0:
                raise OverflowError
    except OverflowError:
        faults.append(("too_large", source))
    except EOFError:
        faults.append(("truncated", source))
    except (isal_zlib.IsalError, brotli.error, zstd.ZstdError):  # type: ignore[misc]  # isal's stub is wrong.
        faults.append(("corrupt", source))


def _trial(codec: _Codec, head: bytes) -> Fault | None:
    faults: list[tuple[Fault, _Source]] = []
    for _ in _layer(codec, _Source([head], slow_from=0), _OUT, faults):
        pass
    return faults[0][0] if faults else None


def _identify(head: bytes, declared: _Codec | None) -> _Codec | None:
    """The codec that these first bytes need, or None if they are to be used as they are."""
    if head.startswith(_GZIP):
        return _gzip
    if not declared or not head or head.startswith(_FILES):
        return None
    if _ZSTD.match(head):
        return _zstd
    if not _BINARY.search(head) and "\ufffd" not in head.decode(errors="replace")[:4]:
        # Raw deflate and brotli have no magic, and a tiny stream can look like text. Text does not end on cue.
        ends_on_cue = _trial(declared, head) is None and _trial(declared, head[:-1]) == "truncated"
        return declared if ends_on_cue and declared in (_deflate, _brotli) else None
    if head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0 and _trial(_zlib, head) != "corrupt":  # RFC 1950
        return _zlib
    if declared is _gzip and not _GZIP.startswith(head):
        return _deflate  # The commonest thing to be called gzip in error; anything else fails as corrupt.
    return declared


def _decode(raw: bytes, declared: list[_Codec], limit: int, slow_from: list[int]) -> Decoded:
    faults: list[tuple[Fault, _Source]] = []
    sources = [_Source([raw], *slow_from[:1])]
    for depth in range(_MAX_LAYERS + 1):
        codec = _identify(sources[-1].peek(_HEAD), declared[depth] if depth < len(declared) else None)
        if not codec:
            break
        if depth == _MAX_LAYERS:
            return Decoded(b"", "corrupt")
        # A coded layer can be somewhat larger than what it holds.
        sources.append(_Source(_layer(codec, sources[-1], 2 * limit + _OUT, faults), *slow_from[depth + 1 : depth + 2]))
    with io.BytesIO() as out:
        while chunk := sources[-1].peek(1) and sources[-1].read(_OUT):
            room = limit - out.tell()
            out.write(chunk[:room])
            if len(chunk) > room:
                return Decoded(out.getvalue(), "too_large")
        fault, failed = faults[0] if faults else (None, None)
        if fault != "corrupt" or slow_from:
            return Decoded(out.getvalue(), fault)
    # The libraries drop the output of a call that fails, and brotli fails on trailing junk. Go over that input
    # again a byte at a time, to keep all that came before the damage.
    return _decode(raw, declared, limit, [each.last_read if each is failed else sys.maxsize for each in sources])


def decode_body(raw: bytes, content_encoding: str, limit: int) -> Decoded:
    """Decode `raw`, given the Content-Encoding values joined by commas ("" for none)."""
    if not content_encoding and not raw.startswith(_GZIP):
        return Decoded(raw, None) if len(raw) <= limit else Decoded(raw[:limit], "too_large")
    names = reversed(re.findall(r"[\w-]+", content_encoding.lower()))
    return _decode(raw, [_CODECS[name] for name in names if name in _CODECS], limit, [])
