"""WARC 1.1 records, one gzip member each, so that any record can be read alone."""

import hashlib
import os
import re
import zlib

import msgspec
from isal import isal_zlib
from msgspec.structs import replace

from crawler import __version__
from crawler.core.records import FetchResult, Response, Validators
from crawler.core.times import iso_time

GZIP = 31
_LEVEL = 0  # The lowest that isal has still packs HTML to a third, in a third of the time of the next.
# libcurl has removed the chunks, and a reader that saw this header would look for them.
_FRAMING = re.compile(rb"(?i)\n(transfer-encoding:)")
_COOKIE = re.compile(rb"(?i)(\nset-cookie:)[^\n]*(?:\n[ \t][^\n]*)*")
_PACKED = re.compile(rb"\n(?i:content-(?:encoding: *(?:gzip|br|zstd|deflate)|type: *image/(?:png|jpeg|webp|avif)))")
_WORTH_STORING = 1500  # Bytes of body. Below that, packing the headers gains more than packing the body loses.
_ENTRY = re.compile(rb"\r\nCrawler-Entry: ([^\r]*)")
_DIGEST = b"\nWARC-Payload-Digest: sha1:"
_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_PAIRS = [one + other for one in _BASE32 for other in _BASE32]
_AS_DIGITS = bytes.maketrans(_BASE32.encode(), b"0123456789abcdefghijklmnopqrstuv")
_STATUS_LINE = re.compile(rb"HTTP/([23])(?:\.0)? ")


def _record(kind: str, at: float, fields: str, *block: bytes, is_packed: bool = False) -> bytes:
    """A block that `is_packed` already would only grow by a fifth, so its gzip member stores it as it is."""
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <urn:uuid:{_uuid()}>\r\nWARC-Date: {iso_time(at)}\r\n"
        f"{fields}Content-Length: {sum(map(len, block))}\r\n\r\n"
    )
    whole = b"".join((head.encode(), *block, b"\r\n\r\n"))
    return zlib.compress(whole, zlib.Z_NO_COMPRESSION, GZIP) if is_packed else isal_zlib.compress(whole, _LEVEL, GZIP)


def _uuid() -> str:
    """Version 4 (RFC 9562 section 5.4), in a quarter of the standard library's time."""
    digits = (noise := os.urandom(16)).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{'89ab'[noise[8] >> 6]}{digits[17:20]}-{digits[20:]}"


def info_record(at: float, crawl: str) -> bytes:
    block = f"software: crawler-cluster/{__version__}\r\nformat: WARC File Format 1.1\r\nisPartOf: {crawl}\r\n"
    return _record("warcinfo", at, "Content-Type: application/warc-fields\r\n", block.encode())


def outcome_record(
    entry: FetchResult, response: Response, same_as: Validators | None = None, *, hide_cookies: bool
) -> bytes:
    """A response record, a revisit if it is the `same_as` before, or metadata if no answer came.

    Requests are not kept: they hold credentials.
    """
    fields = _entry_fields(entry)
    if entry.address:
        fields += f"WARC-IP-Address: {entry.address}\r\n"
    if not response.status:
        block = f"reason: {response.fault}\r\ndetail: {' '.join((response.detail or '').split())}\r\n".encode()
        return _record("metadata", entry.at, fields + "Content-Type: application/warc-fields\r\n", block)
    head = _FRAMING.sub(rb"\nX-Crawler-\1", response.head)
    if hide_cookies:
        head = _COOKIE.sub(rb"\1 ***\r", head)
    if version := _STATUS_LINE.match(head):  # WARC readers know only the form of HTTP/1.
        head, fields = b"HTTP/1.1 " + head[version.end() :], f"{fields}WARC-Protocol: h{version[1].decode()}\r\n"
    if same_as:  # WARC 1.1 section 6.7.
        profile = "server-not-modified" if response.status == 304 else "identical-payload-digest"
        fields += f"WARC-Profile: http://netpreserve.org/warc/1.1/revisit/{profile}\r\n"
        fields += (
            f"WARC-Refers-To-Target-URI: {entry.row.url}\r\nWARC-Refers-To-Date: {iso_time(same_as.fetched_at)}\r\n"
        )
        return _record("revisit", entry.at, fields + _payload_fields((same_as.digest or b"")[:20]), head, b"\r\n")
    if response.abandoned or response.fault:
        cause = {"too_large": "length", "timeout": "time", None: "unspecified"}.get(response.fault, "disconnect")
        fields += f"WARC-Truncated: {cause}\r\n"
    fields += _payload_fields(hashlib.sha1(response.body, usedforsecurity=False).digest())
    is_packed = len(response.body) > _WORTH_STORING and bool(_PACKED.search(head))
    return _record("response", entry.at, fields, head, b"\r\n", response.body, is_packed=is_packed)


def conversion_record(entry: FetchResult, response: Response) -> bytes:
    """What a browser made of a response, under headers that fit it."""
    fields = _entry_fields(entry) + _payload_fields(b"")
    return _record("conversion", entry.at, fields, response.head, b"\r\n", response.body)


def _entry_fields(entry: FetchResult) -> str:
    return f"WARC-Target-URI: {entry.row.url}\r\nCrawler-Entry: {msgspec.json.encode(entry).decode()}\r\n"


def _payload_fields(sha1: bytes) -> str:
    digest = f"WARC-Payload-Digest: sha1:{_base32(sha1)}\r\n" if sha1 else ""
    return f"{digest}Content-Type: application/http; msgtype=response\r\n"


def _base32(sha1: bytes) -> str:
    """The standard library's is several times slower."""
    number = int.from_bytes(sha1)
    return "".join([_PAIRS[number >> shift & 1023] for shift in range(150, -1, -10)])


def unpack(record: bytes) -> bytes:
    try:
        return isal_zlib.decompress(record, GZIP)
    except isal_zlib.IsalError as error:  # type: ignore[misc]
        raise ValueError(f"its stored record is damaged ({error})") from None


def read_response(record: bytes) -> Response:
    """The reverse of `outcome_record`. Raises ValueError if the record is damaged."""
    data = unpack(record)
    start = data.index(b"\r\n\r\n") + 4
    kind = data[len(b"WARC/1.1\r\nWARC-Type: ") : data.index(b"\r\n", 10)]
    if kind not in (b"response", b"revisit", b"conversion"):
        return Response(None)
    end = data.index(b"\n\r\n", start) + 1
    head = data[start:end]
    return Response(
        int(head.split(None, 2)[1][:3]),
        head,
        data[end + 2 : -4],
        b"\nWARC-Truncated:" in data[:start],
        is_revisit=kind == b"revisit",
        is_rendered=kind == b"conversion",
        sha1=_sha1_in(data, start) if kind == b"response" else None,
    )


def _sha1_in(data: bytes, end: int) -> bytes | None:
    """Reading it costs a tenth of working it out. Python reads base 32 as digits much faster than as letters."""
    if (at := data.find(_DIGEST, 0, end)) < 0:
        return None
    return int(data[at + len(_DIGEST) : at + len(_DIGEST) + 32].translate(_AS_DIGITS), 32).to_bytes(20)


def read_entries(segment: bytes) -> tuple[list[FetchResult], int]:
    """The entries of a segment's records, and how many of its bytes are sound."""
    entries, offset, view = [], 0, memoryview(segment)
    while offset < len(segment):
        decoder, start, end = isal_zlib.decompressobj(GZIP), b"", offset
        try:
            while not decoder.eof and end < len(segment):
                output = decoder.decompress(chunk := view[end : end + 16_384])
                start, end = start if b"\r\n\r\n" in start else start + output, end + len(chunk)
            end -= len(decoder.unused_data)
            if not decoder.eof:
                break
            if found := _ENTRY.search(start.partition(b"\r\n\r\n")[0]):
                entries.append(
                    replace(msgspec.json.decode(found[1], type=FetchResult), offset=offset, length=end - offset)
                )
        except (isal_zlib.IsalError, msgspec.DecodeError):  # type: ignore[misc]
            break
        offset = end
    return entries, offset
