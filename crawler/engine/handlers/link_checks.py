"""Links that are only tested, and the assets that pages need. Neither leads to another page."""

from collections.abc import Collection, Sequence

from msgspec import msgpack

from crawler.core.headers import Headers
from crawler.core.records import Content, FetchResult, Meta, Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.handlers.base import CrawlReader
from crawler.engine.kinds import KindHandler, Reader, RequestExtras
from crawler.engine.pages.bodies import declared_size, decode_response
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.extract.embeds import urls_in_css
from crawler.extract.html import read_plain
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import revisits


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
        may_be_stored = [row.url_id for row in rows if row.run > 1 and not row.attempts]
        return {
            url_id: RequestExtras(validators=asset.validators(), stored=asset)
            for url_id, asset in pages.latest(db, may_be_stored, with_content=False).items()
            if asset.read_meta().digest
        }

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        may_be_stored = [row.url_id for row in rows if row.run > 1]
        return CheckReader(batch, stored=pages.latest(db, may_be_stored))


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
        self._record(result, self._answer_of(result, response, headers, segment))

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        target = self.follow(result, response, headers, target)
        answer = self._answer_of(result, response, headers, segment)
        self._answers.append(answer._replace(redirect_to=target))

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        pages.record(transaction.db, [answer for answer in self._answers if answer.url_id in moved])

    def _record(self, result: FetchResult, answer: PageVersion) -> None:
        self._answers.append(answer)
        self.finish(result, State.DONE, answer.status)
        self.batch.outlinks.add_asset(result, answer)

    def _answer_of(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> PageVersion:
        """It is kept as a page that is not live, so that nothing takes it for one of the site's."""
        status = response.status or 0
        size = declared_size(headers)
        meta = Meta()
        content = None

        is_whole_asset = result.row.kind == Kind.ASSET and status == 200 and not response.abandoned
        if is_whole_asset:
            size = size or len(response.body)
            etag, last_modified = revisits.validators(headers)
            meta = Meta(etag=etag, last_modified=last_modified, digest=revisits.digest(headers, response))
            if headers.media_type == "text/css":
                content = pages.pack(self._style_sheet_content(result.row, response, headers))

        packed_meta = msgpack.encode(meta)
        return PageVersion.of(
            result, status, headers.media_type, segment, is_live=False, size=size, meta=packed_meta, content=content
        )

    def _style_sheet_content(self, row: UrlRow, response: Response, headers: Headers) -> Content:
        """Only the assets that it needs in turn."""
        decoded, _ = decode_response(self.run_context.options, row.kind, response, headers)
        css = read_plain(decoded.body, headers.charset or "utf-8")
        references = [(url, "url()") for url in urls_in_css(css)]
        embeds = self.run_context.extraction.embeds(row.url, base=row.url, written=references)
        return Content(text="", links=[], embeds=embeds)
