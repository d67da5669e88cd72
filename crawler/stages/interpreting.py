"""Make a page of a response: its text, its classified links, and what it says about itself."""

import hashlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import Content, Meta, Response, Row
from crawler.core.states import Kind
from crawler.extract import html
from crawler.extract.codings import Decoded, decode_body
from crawler.models import pages
from crawler.models.pages import Page
from crawler.rules import revisits, robots
from crawler.rules.urls import is_web, resolve
from crawler.stages import pdfs
from crawler.stages.view import View
from crawler.store.base import Store
from crawler.store.warc import read_response

MAX_SITEMAP = 52_428_800  # The sitemap protocol's own limit.
Tick = Callable[[], None]


class UnusableError(Exception):
    """The response cannot be used. The arguments are the URL's reason and a sentence about it."""


class Interpreted(NamedTuple):
    title: str | None
    content: Content
    meta: Meta
    fingerprint: bytes | None  # None if there is nothing on it.
    forwards_to: str | None  # The target of a meta refresh with no delay.

    @property
    def columns(self) -> dict[str, Any]:
        content = pages.pack(self.content) if self.fingerprint else None
        return {
            "fingerprint": self.fingerprint,
            "title": self.title,
            "meta": msgpack.encode(self.meta),
            "content": content,
        }


def size_limit(view: View, kind: Kind) -> int:
    return {Kind.ROBOTS: robots.MAX_BYTES, Kind.SITEMAP: MAX_SITEMAP}.get(kind, view.options.max_page_size)


def pdf_limit(view: View, kind: Kind) -> int:
    """0 if PDFs are not wanted."""
    return view.options.max_pdf_size if view.options.pdf and kind == Kind.PAGE else 0


def decode(view: View, kind: Kind, response: Response, headers: Headers) -> tuple[Decoded, int]:
    """With the limit that applied."""
    limit, codings = size_limit(view, kind), ",".join(headers.all("content-encoding"))
    if pdf_limit(view, kind) and is_pdf(headers.media_type, decode_body(response.body, codings, 2048).body):
        limit = pdf_limit(view, kind)
    return decode_body(response.body, codings, limit), limit


def fingerprint(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def is_pdf(media_type: str | None, body: bytes) -> bool:
    """Believe the header, unless the bytes plainly disagree."""
    if media_type == "application/pdf":
        return b"%PDF-" in body[:1024] or not html.is_html(media_type, body)
    return body.startswith(b"%PDF-")


def interpret(view: View, row: Row, response: Response, headers: Headers, decoded: Decoded, tick: Tick) -> Interpreted:
    url, status = row.url, response.status or 0
    page, kind, is_partial = _read(view, url, response, headers, decoded.body, tick)
    base = resolve(url, page.base) if page.base else None
    base = base if base and is_web(base) else url
    delay, refresh = page.refresh or (0, "")
    anchors = [*page.anchors, (refresh, "", False)] if refresh else page.anchors
    links = view.linker.links(url, base, page.query_encoding, anchors)
    told = robots.directives(page.robots, headers.all("x-robots-tag"))
    etag, last_modified = revisits.validators(headers) if status == 200 and not decoded.fault else (None, None)
    meta = Meta(
        description=page.description,
        canonical=resolve(base, page.canonical[:8000]) if page.canonical else None,
        language=page.language or (headers.first("content-language") or "")[:100] or None,
        noindex="noindex" in told,
        nofollow="nofollow" in told,
        soft_404=status < 300 and page.says_not_found,
        partial=is_partial or decoded.fault is not None,
        etag=etag,
        last_modified=last_modified,
        type=kind,
        digest=None if response.abandoned else revisits.digest(headers, response.body),
        feeds=[feed for each in page.feeds if row.depth == 0 and (feed := resolve(base, each)) and is_web(feed)],
        recipe=view.recipe,
        fields=dict(page.fields),
    )
    forwards_to = resolve(base, refresh, page.query_encoding) if refresh and not delay else None
    if forwards_to and row.depth == 0:  # Only its body says that this seed leads on, so that must come every time.
        meta = replace(meta, etag=None, last_modified=None, digest=None)
    mark = fingerprint(page.text) if page.text or links or page.title else None
    return Interpreted(page.title, Content(page.text, links, list(page.headings)), meta, mark, forwards_to)


def read_again(store: Store, view: View, row: Row, page: Page, tick: Tick) -> Page | None:
    """What a page's stored body gives today. None if that is gone or gives nothing."""
    if page.redirect_to or not (record := store.get(page.segment, page.start, page.length)):
        return None
    try:
        headers, before = Headers((response := read_response(record)).head), page.read_meta()
        found = interpret(view, row, response, headers, decode(view, Kind.PAGE, response, headers)[0], tick)
    except (UnusableError, ValueError):
        return None
    if before.type == "pdf" and found.meta.type != "pdf":  # --pdf has been turned off.
        return None
    # These were learnt from later answers, or from the site as a whole.
    kept = {name: getattr(before, name) for name in ("etag", "last_modified", "soft_404", "digest")}
    return page._replace(**found._replace(meta=replace(found.meta, **kept)).columns)


def _read(
    view: View, url: str, response: Response, headers: Headers, body: bytes, tick: Tick
) -> tuple[html.Html, Literal["html", "pdf", "text"], bool]:
    """What it holds, its type, and whether some of it could not be read."""
    options, is_good = view.options, (response.status or 0) < 300 and not response.abandoned
    if options.pdf and is_good and is_pdf(headers.media_type, body):
        if (pdf := pdfs.read_apart(body, tick)).fault:
            raise UnusableError(*pdf.fault or ())
        file_name = unquote(url.partition("?")[0].rpartition("/")[2]).replace("\0", "")
        return html.Html(pdf.title or file_name or None, pdf.text), "pdf", pdf.partial
    if body and html.is_html(headers.media_type, body):
        try:
            return html.read_html(body, headers.charset, options.field, options.ignore_selector), "html", False
        except html.TooComplexError as error:
            raise UnusableError("too_large", str(error)) from None
    is_text = body and headers.media_type in ("text/plain", None) and not body.startswith(b"%PDF")
    return html.Html(text=html.read_plain(body, headers.charset) if is_text else ""), "text", False


def declared_size(headers: Headers) -> int | None:
    """Of a body that was not read."""
    length = headers.first("content-length") or ""
    is_plain = length.isascii() and length.isdigit() and len(length) < 19 and not headers.all("content-encoding")
    return int(length) if is_plain else None
