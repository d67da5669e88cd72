"""Work out a page's metadata from its body and its headers."""

from typing import Literal, NamedTuple

from crawler.core.headers import Headers
from crawler.core.options import CONTENT_MODES
from crawler.core.records import Link, Meta, Response, UrlRow
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.html import Html
from crawler.extract.soft_404 import is_about_not_found
from crawler.rules import revisits, robots_directives, thin_pages, walls
from crawler.rules.urls import MAX_URL, is_web, resolve

_MAX_LANGUAGE_LENGTH = 100


class PageBody(NamedTuple):
    """What a body holds, and what it was read as."""

    page: Html  # Of a PDF or a text file, only the title and the text are filled in.
    type: Literal["html", "pdf", "text"]
    is_partial: bool = False  # Some of it could not be read.


def meta_of(
    extraction: ExtractionConfig,
    row: UrlRow,
    response: Response,
    headers: Headers,
    body: PageBody,
    *,
    base: str,
    links: list[Link],
    is_cut: bool,
) -> Meta:
    """The metadata to store with a page. It `is_cut` if its content coding could not be undone to the end."""
    page = body.page
    status = response.status or 0
    directives = robots_directives.directives(page.robots, headers.all("x-robots-tag"), extraction.agent)
    etag = last_modified = None
    if status == 200 and not is_cut and row.method == "GET":  # To other methods, a match is an error (412).
        etag, last_modified = revisits.validators(headers)

    return Meta(
        description=page.description,
        canonical=_canonical_of(page, base),
        language=page.language or _declared_language(headers),
        noindex="noindex" in directives,
        nofollow="nofollow" in directives,
        soft_404=status < 300 and _is_soft_404(row, page),
        partial=body.is_partial or is_cut,
        etag=etag,
        last_modified=last_modified,
        type=body.type,
        digest=None if response.abandoned else revisits.digest(headers, response),
        reading=extraction.reading,
        feeds=_feeds_of(page, base) if row.depth == 0 else [],
        config_mark=extraction.mark,
        fields=dict(page.fields),
        thin=status == 200 and thin_pages.is_thin(len(links), page.page_text, page.has_scripts, extraction.options),
        shell=not _has_data(page) and thin_pages.is_shell(links, row.url, page.page_text, page.has_scripts),
        rendered=response.is_rendered,
        error=page.fault,
        gate="challenge" if walls.is_challenge(headers) else page.gate,
        headers_mark=row.request.headers_mark if row.request else "",
        download=row.is_download,
        has_selected_text=bool(page.text) if _is_selected(extraction, row, body) else None,
    )


def _is_selected(extraction: ExtractionConfig, row: UrlRow, body: PageBody) -> bool:
    """Whether the user has said by a selector where this page's content is."""
    return extraction.options.content not in CONTENT_MODES and body.type == "html" and extraction.keeps_row(row)


def _canonical_of(page: Html, base: str) -> str | None:
    return resolve(base, page.canonical[:MAX_URL]) if page.canonical else None


def _declared_language(headers: Headers) -> str | None:
    language = headers.first("content-language")
    return language[:_MAX_LANGUAGE_LENGTH] if language else None


def _is_soft_404(row: UrlRow, page: Html) -> bool:
    if not page.says_not_found:
        return False
    was_redirected = bool(row.via and row.via.chain)  # Many sites send what is missing to /error/404.
    return was_redirected or not is_about_not_found(row.url, page.page_text)


def _feeds_of(page: Html, base: str) -> list[str]:
    urls = (resolve(base, href) for href in page.feeds)
    return [url for url in urls if url and is_web(url)]


def _has_data(page: Html) -> bool:
    """Whether any of its fields or its structured data has a value."""
    structured = page.extracted.get("structured") or {}
    return any(page.fields.values()) or any(structured.values())
