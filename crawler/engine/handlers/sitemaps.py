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
    """A sitemap or a feed. A site's are queued once one of its seeds has given a page."""

    kind = Kind.SITEMAP

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return SitemapReader(batch)


class SitemapReader(CrawlReader):
    """Enqueues a sitemap's entries. They are too many for one transaction, so they commit ahead of the batch."""

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        decoded = self.unpack(result, response, headers)
        if decoded is None:
            return
        if (response.status or 0) < 300 and decoded.body:
            result = self._read_body(result, headers, decoded.body)
        self.finish(result, State.DONE, response.status)

    def _read_body(self, result: FetchResult, headers: Headers, body: bytes) -> FetchResult:
        """Returns the result as it is to be recorded."""
        page = page_in(body, headers, self.run_context.options)
        if page:
            note_catch_all(self.batch, result.row, headers, page)
            return result

        has_held_back = load_sitemap(self.batch.job, result, body)
        if has_held_back:  # It must be read again.
            return replace(result, reason=HELD_BACK)
        return result
