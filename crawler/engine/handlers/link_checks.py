"""Links that are only tested, and the assets that pages need. Neither leads to another page."""

import re
from collections.abc import Collection, Sequence

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import Content, FetchResult, Meta, Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.handlers.base import CrawlReader, is_success
from crawler.engine.kinds import KindHandler, Reader, RequestExtras
from crawler.engine.pages.bodies import declared_size, decode_response
from crawler.engine.pages.link_targets import unresolved_embeds
from crawler.engine.pages.parse import parse_page
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.extract.codings import Decoded, decode_body
from crawler.extract.embeds import urls_in_css
from crawler.extract.html import is_page_not_file, read_plain
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import revisits
from crawler.rules.files import is_style_sheet

_DECODED_START = 250_000  # Bytes. So few cannot hold too many tags to parse.
_END_OF_HEAD = re.compile(rb"(?i)</head\s*>|<body[\s>]")


class CheckHandler(KindHandler):
    """A link that is only tested. Just the start of its body is read, unless it is a style sheet."""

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
        answer = PageVersion.of(result, status, headers.media_type, segment, is_live=False, size=declared_size(headers))
        if not is_success(response):
            return answer

        row = result.row
        start = decode_body(response.body, headers.codings, _DECODED_START, only_declared=True)
        meta = Meta(is_page_not_file=bool(response.body) and is_page_not_file(headers.media_type, start.body))
        is_whole = status == 200 and not response.abandoned
        if is_whole:
            answer = answer._replace(size=answer.size or len(response.body))
        if is_whole and row.kind == Kind.ASSET:
            etag, last_modified = revisits.validators(headers)
            meta = replace(meta, etag=etag, last_modified=last_modified, digest=revisits.digest(headers, response))

        if meta.is_page_not_file:
            return self._with_page(answer, meta, row, response, headers, start)
        if is_whole and is_style_sheet(row.url, headers.media_type):
            answer = answer._replace(content=pages.pack(self._style_sheet_content(row, response, headers)))
        return answer._replace(meta=msgpack.encode(meta))

    def _with_page(
        self, answer: PageVersion, meta: Meta, row: UrlRow, response: Response, headers: Headers, start: Decoded
    ) -> PageVersion:
        """Add what an audit asks of an HTML page: whether it offers a file, and whether it is a fit alternate."""
        unextracted = replace(response, abandoned=True)
        page = parse_page(self.run_context.extraction, row, unextracted, headers, start, self.batch.job.lease.step)
        has_whole_head = len(start.body) == answer.size or _END_OF_HEAD.search(start.body)
        content = Content(
            text="",
            links=[link for link in page.content.links if link.kind.endswith("_file")],
            alternates=page.content.alternates if has_whole_head else None,
        )
        meta = replace(meta, canonical=page.meta.canonical, noindex=page.meta.noindex, soft_404=page.meta.soft_404)
        return answer._replace(title=page.title, meta=msgpack.encode(meta), content=pages.pack(content))

    def _style_sheet_content(self, row: UrlRow, response: Response, headers: Headers) -> Content:
        """Only the files that it needs in turn."""
        decoded, _ = decode_response(self.run_context.options, row.kind, response, headers)
        css = read_plain(decoded.body, headers.charset or "utf-8")
        references = [(url, "url()") for url in urls_in_css(css)]
        embeds = self.run_context.extraction.embeds(row.url, base=row.url, written=references)
        return Content(text="", links=[], embeds=embeds, unresolved=unresolved_embeds(row.url, references))
