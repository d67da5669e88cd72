"""Make a page of a response: its text, its classified links, and what it says about itself."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from msgspec import json, msgpack
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.quantities import show_size
from crawler.core.records import Content, Meta, Response, UrlRow
from crawler.core.states import Kind
from crawler.engine.pages import pdfs
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.user_hooks import run_page_hook
from crawler.extract import html
from crawler.extract.codings import Decoded, decode_body
from crawler.extract.page import Page
from crawler.extract.soft_404 import is_about_not_found
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.rules import redirects, revisits, robots, thin_pages, walls
from crawler.rules.urls import MAX_URL, base_of, is_web, resolve
from crawler.store.base import Store
from crawler.store.warc import read_response

MAX_SITEMAP = 52_428_800  # The sitemap protocol's own limit.
Tick = Callable[[], None]


class UnusableError(Exception):
    """There is no answer that can be used. `reason` is the URL's, and `detail` is a sentence about it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail

    @classmethod
    def too_large(cls, limit: int) -> "UnusableError":
        return cls("too_large", f"it unpacks to more than {show_size(limit)}")

    @classmethod
    def endless_redirects(cls) -> "UnusableError":
        return cls("redirects", "it redirects in a loop, or more often than --max-redirects")


class ParsedPage(NamedTuple):
    title: str | None
    content: Content
    meta: Meta
    fingerprint: bytes | None  # None if there is nothing on it.
    forwards_to: str | None  # The target of a meta refresh with no delay.
    base: str
    extracted: dict[str, Any]
    has_scripts: bool

    def with_meta(self, **changes: Any) -> "ParsedPage":
        return self._replace(meta=replace(self.meta, **changes))

    @property
    def columns(self) -> dict[str, Any]:
        whole = replace(self.content, extracted=json.encode(self.extracted)) if self.extracted else self.content
        content = pages.pack(whole) if self.fingerprint or whole.extracted or whole.more or whole.embeds else None
        return {
            "fingerprint": self.fingerprint,
            "title": self.title,
            "meta": msgpack.encode(self.meta),
            "content": content,
        }


def size_limit(options: Options, kind: Kind) -> int:
    return {Kind.ROBOTS: robots.MAX_BYTES, Kind.SITEMAP: MAX_SITEMAP}.get(kind, options.max_page_size)


def pdf_limit(options: Options, kind: Kind) -> int:
    """0 if PDFs are not wanted."""
    return options.max_pdf_size if options.pdf and kind == Kind.PAGE else 0


def decode(options: Options, kind: Kind, response: Response, headers: Headers) -> tuple[Decoded, int]:
    """With the limit that applied."""
    limit, codings = size_limit(options, kind), headers.codings
    if pdf_limit(options, kind) and is_pdf(headers.media_type, decode_body(response.body, codings, 2048).body):
        limit = pdf_limit(options, kind)
    return decode_body(response.body, codings, limit), limit


def fingerprint(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def is_pdf(media_type: str | None, body: bytes) -> bool:
    """Believe the header, unless the bytes plainly disagree."""
    if media_type == "application/pdf":
        return b"%PDF-" in body[:1024] or not html.is_html(media_type, body)
    return body.startswith(b"%PDF-")


def parse_page(
    extraction: ExtractionConfig, row: UrlRow, response: Response, headers: Headers, decoded: Decoded, tick: Tick
) -> ParsedPage:
    url, status = row.url, response.status or 0
    page, kind, is_partial = _read(extraction, url, response, headers, decoded.body, tick)
    base = base_of(url, page.base)
    delay, refresh = page.refresh or redirects.refresh_of(headers.first("refresh")) or (0, "")
    anchors = [*page.anchors, (refresh, "", False)] if refresh else page.anchors
    links = extraction.linker.links(url, base, page.query_encoding, anchors)
    told = robots.directives(page.robots, headers.all("x-robots-tag"), extraction.agent)
    etag, last_modified = revisits.validators(headers) if status == 200 and not decoded.fault else (None, None)
    is_redirected = bool(row.via and row.via.chain)  # Many sites send what is missing to /error/404.
    is_topic = page.says_not_found and not is_redirected and is_about_not_found(url, page.text)
    has_data = any(page.fields.values()) or any((page.extracted.get("structured") or {}).values())
    meta = Meta(
        description=page.description,
        canonical=resolve(base, page.canonical[:8000]) if page.canonical else None,
        language=page.language or (headers.first("content-language") or "")[:100] or None,
        noindex="noindex" in told,
        nofollow="nofollow" in told,
        soft_404=status < 300 and page.says_not_found and not is_topic,
        partial=is_partial or decoded.fault is not None,
        etag=etag,
        last_modified=last_modified,
        type=kind,
        digest=None if response.abandoned else revisits.digest(headers, response),
        feeds=[feed for each in page.feeds if row.depth == 0 and (feed := resolve(base, each)) and is_web(feed)],
        config_mark=extraction.mark,
        fields=dict(page.fields),
        thin=status == 200 and thin_pages.is_thin(len(links), page.text, page.has_scripts, extraction.options),
        shell=not has_data and thin_pages.is_shell(links, url, page.text, page.has_scripts),
        rendered=response.is_rendered,
        error=page.fault,
        gate="challenge" if walls.is_challenge(headers) else page.gate,
    )
    forwards_to = resolve(base, refresh, page.query_encoding) if refresh and not delay else None
    if forwards_to and row.depth == 0:  # Only its body says that this seed leads on, so that must come every time.
        meta = replace(meta, etag=None, last_modified=None, digest=None)
    mark = fingerprint(page.text) if page.text or links or page.title else None
    content = Content(
        page.text, links, list(page.headings), embeds=extraction.embeds(url, base, page.embeds) if page.embeds else []
    )
    return ParsedPage(page.title, content, meta, mark, forwards_to, base, dict(page.extracted), page.has_scripts)


def hooked(
    extraction: ExtractionConfig, row: UrlRow, page: ParsedPage, status: int, headers: Headers, body: bytes
) -> ParsedPage:
    """With what the user's page hook makes of a good page."""
    if not (hook := extraction.hook("page_hook")) or not extraction.keeps(row.url):
        return page
    said = {name: ", ".join(headers.all(name)) for name in headers.names}
    own = copy.deepcopy((page.meta.fields, page.extracted))  # The hook may change what it is given.
    about = (row.url, status, row.depth, said, page.title, own[0], page.content.text, list(page.content.links))
    data, urls, error = run_page_hook(hook, Page(*about, own[1], body, headers.charset), page.base)
    is_shell = page.meta.shell and data is None and not urls  # A hook may read what the scripts would.
    return page._replace(
        content=replace(page.content, more=[extraction.normalise(url)[: MAX_URL + 1] for url in urls]),
        meta=replace(page.meta, error=error or page.meta.error, hook_mark=extraction.hook_mark, shell=is_shell),
        extracted=page.extracted | ({} if data is None else {"data": data}),
    )


def read_again(
    store: Store, extraction: ExtractionConfig, row: UrlRow, page: PageVersion, tick: Tick
) -> PageVersion | None:
    """What a page's stored body gives today. None if that is gone or gives nothing."""
    if page.redirect_to or not (record := store.get(page.segment, page.start, page.length)):
        return None
    try:
        headers, before = Headers((response := read_response(record)).head), page.read_meta()
        decoded = decode(extraction.options, Kind.PAGE, response, headers)[0]
        found = parse_page(extraction, row, response, headers, decoded, tick)
    except (UnusableError, ValueError):
        return None
    if before.type == "pdf" and found.meta.type != "pdf":  # --pdf has been turned off.
        return None
    if page.is_good:
        found = hooked(extraction, row, found, page.status, headers, decoded.body)
    # These were learnt from later answers, or from the site as a whole.
    learnt = ("etag", "last_modified", "soft_404", "digest", "render_error", "in_doubt", "wall", "data_marks")
    kept = {name: getattr(before, name) for name in learnt}
    return page._replace(**found._replace(meta=replace(found.meta, **kept)).columns)


def stored_body(store: Store, options: Options, page: PageVersion) -> tuple[bytes, str | None] | None:
    """Decompressed, with its charset. None if it is gone or damaged."""
    try:
        response = read_response(store.get(page.segment, page.start, page.length) or b"")
    except ValueError:
        return None
    return decode(options, Kind.PAGE, response, headers := Headers(response.head))[0].body, headers.charset


def _read(
    extraction: ExtractionConfig, url: str, response: Response, headers: Headers, body: bytes, tick: Tick
) -> tuple[html.Html, Literal["html", "pdf", "text"], bool]:
    """What it holds, its type, and whether some of it could not be read."""
    options, is_good = extraction.options, (response.status or 0) < 300 and not response.abandoned
    if options.pdf and is_good and is_pdf(headers.media_type, body):
        pdf = pdfs.read_apart(body, tick)
        if pdf.fault:
            raise UnusableError(*pdf.fault)
        file_name = unquote(url.partition("?")[0].rpartition("/")[2]).replace("\0", "")
        return html.Html(pdf.title or file_name or None, pdf.text), "pdf", pdf.partial
    if body and html.is_html(headers.media_type, body):
        fields, kinds = (options.field, extraction.kinds) if is_good and extraction.keeps(url) else ((), ())
        how, with_embeds = (fields, options.ignore_selector, kinds, url), options.check_files or options.assets
        try:
            return (
                html.read_html(body, headers.charset, *how, with_embeds=with_embeds, agent=extraction.agent),
                "html",
                False,
            )
        except html.TooComplexError as error:
            raise UnusableError("too_large", str(error)) from None
    is_text = body and headers.media_type in ("text/plain", None) and not body.startswith(b"%PDF")
    return html.Html(text=html.read_plain(body, headers.charset) if is_text else ""), "text", False


def declared_size(headers: Headers) -> int | None:
    """Of a body that was not read."""
    length = headers.first("content-length") or ""
    is_plain = length.isascii() and length.isdigit() and len(length) < 19 and not headers.all("content-encoding")
    return int(length) if is_plain else None
