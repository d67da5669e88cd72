"""The changes that stored records need before a replay tool can show them."""

import base64
import hashlib
import re
import sqlite3

from crawler.core.headers import Headers
from crawler.extract.codings import decode_body

_LARGEST = 50_000_000
_UNREADABLE = re.compile(r"(?i)\b(br|zstd)\b")  # pywb has no zstd, and Brotli only with some versions of a library.
_OF_CODING = re.compile(rb"(?i)\n(?=content-(?:encoding|length):)")


class Replayable:
    """Takes a crawl's records in order, so that a response comes before its revisits."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("CREATE TABLE decoded (url TEXT, sent TEXT, plain TEXT, PRIMARY KEY (url, sent))")

    def __call__(self, head: bytes, block: bytes) -> tuple[bytes, bytes]:
        fields = Headers(head)
        kind, digest = fields.first("warc-type"), fields.first("warc-payload-digest") or ""
        key = [fields.first("warc-target-uri"), digest]
        if kind == "revisit":
            found = self._db.execute("SELECT plain FROM decoded WHERE url = ? AND sent = ?", key).fetchone()
            if not found and block[9:12] != b"304":
                return head, block
            # With no headers of its own it is replayed under the original's, and not as a 304 (WARC 1.1 section 6.7).
            head = _with(head, "WARC-Payload-Digest", found[0]) if found else head
            return _with(head, "Content-Length", 0) + b"\r\nWARC-Truncated: length", b""
        if kind == "response" and not fields.first("warc-truncated") and (decoded := _decoded(block)):
            block, digest = b"".join(decoded), digest_of(decoded[1])
            self._db.execute("INSERT OR IGNORE INTO decoded VALUES (?, ?, ?)", [*key, digest])
            head = _with(_with(head, "WARC-Payload-Digest", digest), "Content-Length", len(block))
        return head, block


def digest_of(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _decoded(block: bytes) -> tuple[bytes, bytes] | None:
    """The HTTP head and body, or None if they are to stay as they were sent."""
    head = block[: block.find(b"\n\r\n") + 1]
    if not _UNREADABLE.search(codings := Headers(head).codings):
        return None
    body, fault = decode_body(block[len(head) + 2 :], codings, _LARGEST)
    if fault:
        return None
    return b"%sContent-Length: %d\r\n\r\n" % (_OF_CODING.sub(b"\nX-Crawler-", head), len(body)), body


def _with(head: bytes, name: str, value: object) -> bytes:
    return re.sub(rb"(?<=\n%s: )[^\r]*" % name.encode(), str(value).encode(), head)
