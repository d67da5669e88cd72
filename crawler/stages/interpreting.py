"""Make a page of a decoded response: its text, its classified links, and what it says about itself."""

import hashlib
from typing import NamedTuple
from urllib.parse import unquote

from crawler.core.headers import Headers
from crawler.core.records import Content, Meta, Pdf
from crawler.extract import html
from crawler.rules import robots
from crawler.rules.links import Linker
from crawler.rules.urls import is_web, resolve


class Interpreted(NamedTuple):
    title: str | None
    content: Content
    meta: Meta
    fingerprint: bytes | None  # None if there is nothing on it.
    forwards_to: str | None  # The target of a meta refresh with no delay.


def fingerprint(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def is_pdf(media_type: str | None, body: bytes) -> bool:
    """Believe the header, unless the bytes plainly disagree."""
    if media_type == "application/pdf":
        return b"%PDF-" in body[:1024] or not html.is_html(media_type, body)
    return body.startswith(b"%PDF-")


def interpret(
    linker: Linker, url: str, status: int, headers: Headers, body: bytes, pdf: Pdf | None, *, partial: bool
) -> Interpreted:
    is_html = not pdf and bool(body) and html.is_html(headers.media_type, body)
    if pdf:
        page = html.Html(
            pdf.title or unquote(url.partition("?")[0].rpartition("/")[2]).replace("\0", "") or None, pdf.text
        )
    elif is_html:
        page = html.read_html(body, headers.charset)
    else:
        is_text = body and headers.media_type in ("text/plain", None) and not body.startswith(b"%PDF")
        page = html.Html(text=html.read_plain(body, headers.charset) if is_text else "")
    base = resolve(url, page.base) if page.base else None
    base = base if base and is_web(base) else url
    delay, refresh = page.refresh or (0, "")
    anchors = [*page.anchors, (refresh, "", False)] if refresh else page.anchors
    links = linker.links(url, base, page.query_encoding, anchors)
    told = robots.directives(page.robots, headers.all("x-robots-tag"))
    meta = Meta(
        description=page.description,
        canonical=resolve(base, page.canonical[:8000]) if page.canonical else None,
        language=page.language or (headers.first("content-language") or "")[:100] or None,
        noindex="noindex" in told,
        nofollow="nofollow" in told,
        soft_404=status < 300 and page.says_not_found,
        partial=partial or bool(pdf and pdf.partial),
        etag=headers.first("etag"),
        last_modified=headers.first("last-modified"),
        type="pdf" if pdf else "html" if is_html else "text",
    )
    forwards_to = resolve(base, refresh, page.query_encoding) if refresh and not delay else None
    has_content = page.text or links or page.title
    content = Content(page.text, links, list(page.headings))
    return Interpreted(page.title, content, meta, fingerprint(page.text) if has_content else None, forwards_to)


def declared_size(headers: Headers) -> int | None:
    """Of a body that was not read."""
    length = headers.first("content-length") or ""
    is_plain = length.isascii() and length.isdigit() and len(length) < 19 and not headers.all("content-encoding")
    return int(length) if is_plain else None
