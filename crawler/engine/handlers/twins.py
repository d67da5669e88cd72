"""A seed's page under the name that differs by `www.`, which is asked for only to compare the two."""

from collections.abc import Sequence

from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.handlers.base import CrawlReader, is_success
from crawler.engine.handlers.twin_checks import TwinComparison
from crawler.engine.kinds import KindHandler, Reader
from crawler.engine.parse_batch import ParseBatch
from crawler.extract import html
from crawler.models.session import Session


class TwinHandler(KindHandler):
    """A twin's copy of a seed's page. The first link to the twin queues it: see frontier/twins.py."""

    kind = Kind.TWIN

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return TwinReader(batch)


class TwinReader(CrawlReader):
    """Decides whether a twin is the seed's own site.

    After an error the last verdict stands. If there is none, the run takes the twin for another site.
    """

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        decoded = self.unpack(result, response, headers)
        if decoded is None:
            return
        if is_success(response):
            ignored = self.run_context.options.ignore_selector
            page = html.read_html(decoded.body[: html.MAX_TAGS], headers.charset, ignore=ignored)
            self._comparison(result).by_page(page.title, page.text)
        self.finish(result, State.DONE, response.status)

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        is_settled = self._comparison(result).by_redirect(target)
        if is_settled:
            self.finish(result, State.DONE, response.status)
        else:
            self.follow(result, response, headers, target)

    def _comparison(self, result: FetchResult) -> TwinComparison:
        return TwinComparison(self.batch.context.db, self.run_context, result.row)
