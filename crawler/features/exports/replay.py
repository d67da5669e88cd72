"""The changes that stored records need before a replay tool can show them."""

import re
import sqlite3
from typing import NamedTuple

from crawler.core.headers import Headers
from crawler.extract.codings import decode_body
from crawler.features.exports.warc_records import WarcRecord, digest_of

_MAX_DECODED_BYTES = 50_000_000
# pywb has no zstd, and Brotli only with some versions of a library.
_UNSUPPORTED_CODING = re.compile(r"\b(br|zstd)\b", re.IGNORECASE)
_BEFORE_CODING_HEADER = re.compile(rb"\n(?=content-(?:encoding|length):)", re.IGNORECASE)


class _HttpMessage(NamedTuple):
    head: bytes  # With the blank line that ends it.
    body: bytes


class ReplayAdapter:
    """Decodes the bodies that replay tools cannot, and makes revisits replay as the responses that they confirm.

    It must be given a crawl's records in order, so that a response comes before its revisits.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        # Decoding a body changes its digest, by which a revisit refers to it.
        db.execute("CREATE TABLE decoded (url TEXT, old_digest TEXT, new_digest TEXT, PRIMARY KEY (url, old_digest))")

    def adapt(self, record: WarcRecord) -> WarcRecord:
        fields = record.read_fields()
        record_type = fields.first("warc-type")
        url = fields.first("warc-target-uri")
        digest = fields.first("warc-payload-digest") or ""
        if record_type == "revisit":
            return self._adapt_revisit(record, url, digest)
        if record_type == "response" and not fields.first("warc-truncated"):
            return self._adapt_response(record, url, digest)
        return record

    def _adapt_response(self, record: WarcRecord, url: str | None, digest: str) -> WarcRecord:
        message = _decode(record.block)
        if message is None:
            return record
        new_digest = digest_of(message.body)
        self._db.execute("INSERT OR IGNORE INTO decoded VALUES (?, ?, ?)", [url, digest, new_digest])
        return record.with_field("WARC-Payload-Digest", new_digest).with_block(message.head + message.body)

    def _adapt_revisit(self, record: WarcRecord, url: str | None, digest: str) -> WarcRecord:
        sql = "SELECT new_digest FROM decoded WHERE url = ? AND old_digest = ?"
        decoded = self._db.execute(sql, [url, digest]).fetchone()
        if decoded:
            (new_digest,) = decoded
            record = record.with_field("WARC-Payload-Digest", new_digest)
        elif record.http_status != 304:
            return record
        # With no headers of its own it is replayed under the original's, and not as a 304 (WARC 1.1 section 6.7).
        return record.with_block(b"").with_new_field("WARC-Truncated", "length")


def _decode(block: bytes) -> _HttpMessage | None:
    """An HTTP response with its body decoded, or None if it is to stay as it was sent."""
    head_length = block.find(b"\n\r\n") + 1
    head = block[:head_length]
    codings = Headers(head).codings
    if not _UNSUPPORTED_CODING.search(codings):
        return None

    encoded_body = block[head_length + len(b"\r\n") :]
    body, fault = decode_body(encoded_body, codings, _MAX_DECODED_BYTES)
    if fault:
        return None

    head = _BEFORE_CODING_HEADER.sub(b"\nX-Crawler-", head)
    head += b"Content-Length: %d\r\n\r\n" % len(body)
    return _HttpMessage(head, body)
