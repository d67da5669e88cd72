"""A stored page's text, spans and links as this release reads them, for a reader that changes nothing."""

from contextlib import suppress

from crawler.core.records import Content
from crawler.engine.pages.bodies import StoredBody, stored_body
from crawler.engine.pages.compared import content_flags
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract import html
from crawler.models.pages import PageVersion
from crawler.rules.urls import base_of
from crawler.store.base import Store


def current_content(store: Store, extraction: ExtractionConfig, url: str, page: PageVersion) -> Content:
    """A page's content. If an earlier release stored it, its body is read again if that is there. No hook is run."""
    meta = page.read_meta()
    is_outdated = meta.type == "html" and not meta.reading.is_of_this_release
    if is_outdated and extraction.options.keep_bodies:
        stored = stored_body(store, extraction.options, page)
        if stored:
            with suppress(html.TooComplexError):  # An earlier release may have had other limits.
                return _read(extraction, url, stored)
    return page.read_content() or Content(text="", links=[])


def _read(extraction: ExtractionConfig, url: str, stored: StoredBody) -> Content:
    options = extraction.options
    page = html.read_html(stored.body, stored.charset, ignore=options.ignore_selector, url=url, content=options.content)
    links = extraction.linker.links(url, base_of(url, page.base), page.query_encoding, page.anchors)
    in_content = content_flags(page.anchors, links, page.content_hrefs)
    return Content(text=page.text, links=links, spans=list(page.spans), in_content=in_content)
