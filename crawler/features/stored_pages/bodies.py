"""A stored response, as text to show and as a file to save."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from crawler.api.lookup import OpenCrawl
from crawler.core.errors import NotFoundError
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import UrlRow
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.bodies import decode_response, is_pdf
from crawler.extract import html
from crawler.features.exports.file_extensions import extension_for, extension_in
from crawler.models.pages import PageVersion
from crawler.rules.urls import path_of
from crawler.store.warc import read_response

_SNIFFED_BYTES = 4096
_LONGEST_STEM = 100
_COOKIE_VALUE = re.compile(r"^(set-cookie2?[ \t]*:[^=\n]*=)[^;\r\n]*", re.IGNORECASE | re.MULTILINE)
_OPENED_BY_BROWSERS = re.compile(r"\.(\w*html?|xht|mht|svgz?|xml|xslt?)", re.IGNORECASE)


class Body(NamedTuple):
    """A response from the store, with its content codings undone."""

    url: str
    head: bytes
    data: bytes
    is_whole: bool

    @property
    def head_text(self) -> str:
        """Its status line and headers. Cookies may be the crawl's session, so their values are left out."""
        return _COOKIE_VALUE.sub(r"\1***", self.head.decode("latin-1")).strip()

    @property
    def filename(self) -> str:
        """Markup is saved as text: opened as a page, it would run, and load things from its site."""
        name = unquote(path_of(self.url).rstrip("/").rpartition("/")[2])
        stem = name.removesuffix(extension_in(name))[:_LONGEST_STEM].strip(".") or "index"
        extension = extension_for(self.url, Headers(self.head))
        if _OPENED_BY_BROWSERS.fullmatch(extension):
            extension += ".txt"
        return stem + extension

    def text(self) -> str | None:
        """None if it is not text."""
        headers = Headers(self.head)
        start = self.data[:_SNIFFED_BYTES]
        if html.is_html(headers.media_type, self.data):
            declared = html.parse(start, headers.charset).encoding if b"charset" in start.lower() else None
            return html.read_plain(self.data, declared or headers.charset)
        if b"\0" in start or is_pdf(headers.media_type, self.data):
            return None
        return html.read_plain(self.data, headers.charset)


def read_body(source: OpenCrawl, row: UrlRow, page: PageVersion) -> Body:
    """Raises NotFoundError, which says why, if the store does not have it."""
    store = find_store(source.settings, source.database)
    try:
        response = read_response(store.get(page.segment, page.start, page.length) or b"")
    except ValueError:
        losses = Losses(store, source.crawl)
        losses.add(row.url, page.segment)
        if losses.count:
            raise NotFoundError("The store has lost its body. Restore the store, or crawl again.") from None
        raise NotFoundError("Its body was not kept: the crawl was set to keep none when it was fetched.") from None

    options = Options.model_validate(source.crawl.options)
    is_download = page.read_meta().download
    decoded, _ = decode_response(options, row.kind, response, Headers(response.head), is_download=is_download)
    return Body(row.url, response.head, decoded.body, is_whole=not response.abandoned and not decoded.fault)
