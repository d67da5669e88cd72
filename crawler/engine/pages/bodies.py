"""Unpack a response's body, within the limits on its size."""

from typing import NamedTuple

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Response
from crawler.core.states import Kind
from crawler.extract import html
from crawler.extract.codings import Decoded, decode_body
from crawler.models.pages import PageVersion
from crawler.rules import robots
from crawler.store.base import Store
from crawler.store.warc import read_response

_MAX_SITEMAP = 52_428_800  # The sitemap protocol's own limit.
_SNIFFED_BYTES = 2048
_MAX_LENGTH_DIGITS = 18  # Any such number fits a 64-bit column.


class StoredBody(NamedTuple):
    """A page's body from the store, with its content codings undone."""

    body: bytes
    charset: str | None


class StoredAnswer(NamedTuple):
    """Likewise, with all its headers."""

    headers: Headers
    body: bytes


def size_limit(options: Options, kind: Kind) -> int:
    """The most bytes that a body of this kind may have, unless it is a PDF."""
    if kind == Kind.ROBOTS:
        return robots.MAX_BYTES
    if kind == Kind.SITEMAP:
        return _MAX_SITEMAP
    return options.max_page_size


def pdf_limit(options: Options, kind: Kind) -> int:
    """The most bytes that a PDF may have. 0 if PDFs are not wanted."""
    return options.max_pdf_size if options.pdf and kind == Kind.PAGE else 0


def download_limit(options: Options) -> int:
    """The most bytes that a file may have which a hook has asked to download."""
    return max(options.max_pdf_size, options.max_page_size)


def declared_size(headers: Headers) -> int | None:
    """The size of a body that was not read, by its Content-Length. None if that is absent or counts coded bytes."""
    length = headers.first("content-length") or ""
    is_number = length.isascii() and length.isdigit() and len(length) <= _MAX_LENGTH_DIGITS
    if not is_number or headers.all("content-encoding"):
        return None
    return int(length)


def decode_response(
    options: Options, kind: Kind, response: Response, headers: Headers, *, is_download: bool = False
) -> tuple[Decoded, int]:
    """Undo a body's content codings. Returns the result, and the limit on its size that applied."""
    codings = headers.codings
    limit = size_limit(options, kind)
    if is_download:
        limit = download_limit(options)
    elif pdf_limit(options, kind):
        start = decode_body(response.body, codings, _SNIFFED_BYTES).body
        if is_pdf(headers.media_type, start):
            limit = pdf_limit(options, kind)
    return decode_body(response.body, codings, limit, only_declared=is_download), limit


def stored_body(store: Store, options: Options, page: PageVersion) -> StoredBody | None:
    """A page's body from the store, or None if it is gone or damaged."""
    stored = stored_answer(store, options, page)
    return StoredBody(stored.body, stored.headers.charset) if stored else None


def stored_answer(store: Store, options: Options, page: PageVersion) -> StoredAnswer | None:
    """Likewise, with its headers."""
    try:
        response = read_response(store.get(page.segment, page.start, page.length) or b"")
    except ValueError:
        return None
    headers = Headers(response.head)
    decoded, _ = decode_response(options, Kind.PAGE, response, headers, is_download=page.read_meta().download)
    return StoredAnswer(headers, decoded.body)


_PDF_SIGNATURE_WITHIN = 1024  # Bytes. Readers of PDF allow this much junk before it.


def is_pdf(media_type: str | None, body: bytes) -> bool:
    """The header is believed, unless the bytes plainly disagree."""
    if media_type == "application/pdf":
        return b"%PDF-" in body[:_PDF_SIGNATURE_WITHIN] or not html.is_html(media_type, body)
    return body.startswith(b"%PDF-")
