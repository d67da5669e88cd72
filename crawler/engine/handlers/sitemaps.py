"""Sitemaps and feeds: queue what they list."""

from collections.abc import Sequence

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response, UrlRow
from crawler.core.states import HELD_BACK, Kind, State
from crawler.engine.handlers.base import CrawlReader
from crawler.engine.handlers.catch_all import note_catch_all, page_in
from crawler.engine.handlers.sitemap_entries import load_sitemap
from crawler.engine.kinds import KindHandler, Reader
from crawler.engine.parse_batch import ParseBatch
from crawler.models.session import Session


class SitemapHandler(KindHandler):
    """A site's sitemaps are queued once one of its seeds has given a page."""

    kind = Kind.SITEMAP

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return SitemapReader(batch)


class SitemapReader(CrawlReader):
    """A sitemap is too big for one transaction, so its entries are committed ahead of the batch."""

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        decoded = self.unpack(result, response, headers)
        if decoded is None:
            return
        if (response.status or 0) < 300 and decoded.body:
            page = page_in(decoded.body, headers)
            if page:
                note_catch_all(self.batch, result.row, headers, page)
            else:
                has_held_back = load_sitemap(self.batch.job, result, decoded.body)
                if has_held_back:  # It must be read again.
                    result = replace(result, reason=HELD_BACK)
        self.finish(result, State.DONE, response.status)
