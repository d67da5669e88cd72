"""Links that are only tested, and the assets that pages need. Neither leads to another page."""

from collections.abc import Collection, Sequence

from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.frontier.link_checks import answer_of
from crawler.engine.handlers.base import CrawlReader
from crawler.engine.kinds import KindHandler, Reader, RequestExtras
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


class CheckHandler(KindHandler):
    """A link whose status is all that is wanted."""

    kind = Kind.CHECK

    def refusal(self, run_context: RunContext, row: UrlRow) -> str | None:
        return None if run_context.admission.may_test(row.url) else "excluded"

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return CheckReader(batch, stored={})


class AssetHandler(CheckHandler):
    """A file that a page needs for replay. Its body is stored, so it is asked for conditionally next time."""

    kind = Kind.ASSET

    def request_extras(
        self, db: Session, run_context: RunContext, rows: Sequence[UrlRow]
    ) -> dict[UrlId, RequestExtras]:
        known = [row.url_id for row in rows if row.run > 1 and not row.attempts]
        return {
            url_id: RequestExtras(validators=asset.validators(), stored=asset)
            for url_id, asset in pages.latest(db, known, with_content=False).items()
            if asset.read_meta().digest
        }

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return CheckReader(batch, stored=pages.latest(db, [row.url_id for row in rows if row.run > 1]))


class CheckReader(CrawlReader):
    """Records how each URL answered. `stored` has the answers of earlier runs."""

    def __init__(self, batch: ParseBatch, stored: dict[UrlId, PageVersion]) -> None:
        super().__init__(batch)
        self._stored = stored
        self._answers: list[PageVersion] = []

    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        stored = self._stored.get(result.row.url_id)
        if not response.is_revisit:
            super().read(result, response, segment)
        elif stored:
            self._record(result, stored._replace(checked_at=result.at))
        else:
            self.requeue(result)

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        self._record(result, answer_of(self.run_context.extraction, result, response, headers, segment))

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        target = self.follow(result, response, headers, target)
        answer = answer_of(self.run_context.extraction, result, response, headers, segment)
        self._answers.append(answer._replace(redirect_to=target))

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        pages.record(transaction.db, [answer for answer in self._answers if answer.url_id in moved])

    def _record(self, result: FetchResult, answer: PageVersion) -> None:
        self._answers.append(answer)
        self.finish(result, State.DONE, answer.status)
        self.batch.outlinks.of_asset(result, answer)
