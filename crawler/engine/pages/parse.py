"""Make a page of a response: its text, its classified links, and what it says about itself."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict
from urllib.parse import unquote

from msgspec import json, msgpack
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import Content, Meta, Response, UrlRow
from crawler.engine.pages import pdfs
from crawler.engine.pages.bodies import is_pdf
from crawler.engine.pages.compared import content_flags, structure_mark, with_answer
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.link_targets import alternate_links, unresolved_anchors, unresolved_embeds
from crawler.engine.pages.meta import PageBody, meta_of
from crawler.extract import html
from crawler.extract.codings import Decoded
from crawler.models import pages
from crawler.rules import redirects
from crawler.rules.urls import base_of, resolve, without_query

Tick = Callable[[], None]  # Called now and then during slow work, to show that the worker is alive.

_NO_REFRESH = (0, "")
_UNREAD = PageBody(html.Html(), "text")


class PageColumns(TypedDict):
    """The columns of a PageVersion that come from parsing it."""

    fingerprint: bytes | None
    title: str | None
    meta: bytes
    content: bytes | None


class ParsedPage(NamedTuple):
    """All that a response gives, before it is stored."""

    title: str | None
    content: Content
    meta: Meta
    fingerprint: bytes | None  # None if there is nothing on it.
    forwards_to: str | None  # The target of a meta refresh with no delay.
    base: str
    extracted: dict[str, Any]  # By the kind of extractor. The page hook's is under "data".
    has_scripts: bool

    def with_meta(self, **changes: Any) -> "ParsedPage":
        return self._replace(meta=replace(self.meta, **changes))

    @property
    def page_fingerprint(self) -> bytes | None:
        """Of the text by which the crawl judges it, whatever --content says."""
        return self.meta.default_fingerprint or self.fingerprint

    @property
    def columns(self) -> PageColumns:
        """The page in its stored form."""
        content = self.content
        if self.extracted:
            content = replace(content, extracted=json.encode(self.extracted))
        has_content = self.fingerprint or content.extracted or content.more or content.requests or content.embeds
        return PageColumns(
            fingerprint=self.fingerprint,
            title=self.title,
            meta=msgpack.encode(self.meta),
            content=pages.pack(content) if has_content or content.json_body else None,
        )


def fingerprint(text: str) -> bytes:
    """The hash by which a page's text is known again."""
    return hashlib.sha256(text.encode()).digest()


def parse_page(
    extraction: ExtractionConfig, row: UrlRow, response: Response, headers: Headers, decoded: Decoded, tick: Tick
) -> ParsedPage:
    """Read a response as HTML, a PDF or plain text, and resolve its links. Raises UnusableError."""
    url = row.url
    body = _read_body(extraction, row, response, headers, decoded.body, tick=tick)
    page = body.page
    base = base_of(url, page.base)

    refresh_delay, refresh_href = page.refresh or redirects.refresh_of(headers.first("refresh")) or _NO_REFRESH
    anchors = page.anchors
    forwards_to = None
    if refresh_href:
        anchors = [*anchors, (refresh_href, "", False)]
        if not refresh_delay:
            forwards_to = resolve(base, refresh_href, page.query_encoding)
    links = extraction.linker.links(url, base, page.query_encoding, anchors)
    embeds = extraction.embeds(url, base, page.embeds) if page.embeds else []
    unresolved = unresolved_anchors(base, anchors) if len(links) < len(anchors) else []
    if len(embeds) < len(page.embeds):
        unresolved += unresolved_embeds(base, page.embeds)
    alternates = alternate_links(extraction, url, base, page.alternates, headers)

    is_cut = decoded.fault is not None
    meta = meta_of(extraction, row, response, headers, body, base=base, links=links, is_cut=is_cut)
    if forwards_to and forwards_to.partition("#")[0] != url:
        meta = replace(meta, forwards=True)
    if forwards_to and row.depth == 0:  # Only its body says that this seed leads on, so that must come every time.
        meta = replace(meta, etag=None, last_modified=None, digest=None)
    if page.default_text is not None:
        meta = replace(meta, default_fingerprint=fingerprint(page.default_text))

    content = Content(
        text=page.text,
        links=links,
        embeds=embeds,
        spans=list(page.spans),
        default_text=page.default_text,
        in_content=content_flags(anchors, links, page.content_hrefs),
        unresolved=unresolved,
        alternates=alternates,
    )
    meta = replace(meta, structure_mark=structure_mark(content))
    if body.type == "text" and not page.text and not response.abandoned:
        content, meta = with_answer(content, meta, decoded.body, is_requested=row.request is not None)

    is_empty = not (page.text or page.page_text or links or page.title)
    return ParsedPage(
        title=page.title,
        content=content,
        meta=meta,
        fingerprint=None if is_empty else fingerprint(page.text),
        forwards_to=forwards_to,
        base=base,
        extracted=dict(page.extracted),
        has_scripts=page.has_scripts,
    )


def _read_body(
    extraction: ExtractionConfig, row: UrlRow, response: Response, headers: Headers, body: bytes, *, tick: Tick
) -> PageBody:
    try:
        return _read_by_type(extraction, row, response, headers, body, tick=tick)
    except UnusableError:
        if row.is_download:  # The file is wanted, whether or not it can be read.
            return _UNREAD
        raise


def _read_by_type(
    extraction: ExtractionConfig, row: UrlRow, response: Response, headers: Headers, body: bytes, *, tick: Tick
) -> PageBody:
    is_good = (response.status or 0) < 300 and not response.abandoned
    if extraction.options.pdf and is_good and is_pdf(headers.media_type, body):
        return _read_pdf(row.url, body, tick)
    if row.is_download and len(body) > extraction.options.max_page_size:
        return _UNREAD
    if body and html.is_html(headers.media_type, body):
        return _read_html(extraction, row, body, headers.charset, is_good=is_good)

    text = ""
    if body and headers.media_type in ("text/plain", None) and not body.startswith(b"%PDF"):
        text = html.read_plain(body, headers.charset)
    return PageBody(html.Html(text=text), "text")


def _read_pdf(url: str, body: bytes, tick: Tick) -> PageBody:
    pdf = pdfs.read_in_subprocess(body, tick)
    if pdf.fault:
        raise UnusableError(*pdf.fault)
    last_segment = without_query(url).rpartition("/")[2]
    file_name = unquote(last_segment).replace("\0", "")
    page = html.Html(title=pdf.title or file_name or None, text=pdf.text)
    return PageBody(page, "pdf", is_partial=pdf.partial)


def _read_html(
    extraction: ExtractionConfig, row: UrlRow, body: bytes, charset: str | None, *, is_good: bool
) -> PageBody:
    options = extraction.options
    is_extracted = is_good and extraction.keeps_row(row)
    try:
        page = html.read_html(
            body,
            charset,
            fields=options.field if is_extracted else (),
            ignore=options.ignore_selector,
            kinds=extraction.kinds if is_extracted else (),
            url=row.url,
            content=options.content,
            with_embeds=options.check_files or options.assets,
            agent=extraction.agent,
        )
    except html.TooComplexError as error:
        raise UnusableError("too_large", str(error)) from None
    return PageBody(page, "html")
