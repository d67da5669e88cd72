"""Decide which page each stored answer gives, and follow its links."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import Content, FetchResult, Response, UrlId, UrlRow
from crawler.core.request_records import Outgoing
from crawler.core.states import NOT_DUE, SOFT_404, Job, State
from crawler.engine.frontier.trap_scores import LazyDataMarks
from crawler.engine.handlers.base import CrawlReader, is_success
from crawler.engine.handlers.baselines import Baselines
from crawler.engine.jobs.rechecks import recheck_unlinked
from crawler.engine.lost_bodies import must_fetch_in_full
from crawler.engine.pages.bodies import StoredBody, declared_size
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.hook_output import apply_page_hook
from crawler.engine.pages.parse import ParsedPage, parse_page
from crawler.engine.pages.provenance import Provenance, look_up_provenance
from crawler.engine.pages.survey import Survey, surveyed
from crawler.engine.pages.versions import PageVersions
from crawler.engine.parse_batch import ParseBatch
from crawler.models import batches, originals, trials
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import browser_steps, revisits, thin_pages, walls
from crawler.rules.hook_requests import may_have_stale_token, without_repeats
from crawler.rules.links import followed
from crawler.rules.searchable import is_soft_404, reason_if_gone
from crawler.rules.urls import is_web


class _PageToRender(NamedTuple):
    result: FetchResult
    segment: str  # It holds the answer, which the browser is given.


class PageReader(CrawlReader):
    """Turns one batch's answers into versions of their pages, and gives their links to the batch's outlinks."""

    def __init__(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> None:
        super().__init__(batch)
        self._tick = batch.job.lease.step
        self._versions = PageVersions(db, self.run_context.run, self.run_context.extraction, rows)
        self._provenance: dict[UrlId, Provenance] = {}
        if self.run_context.options.page_hook:  # Nothing else needs it.
            self._provenance = look_up_provenance(db, self.run_context.crawl.id, rows)
        self._baselines = Baselines(batch, self._versions, self._provenance)
        self._to_render: list[_PageToRender] = []
        self._texts: list[tuple[bytes, str]] = []  # Each fingerprint with its URL, to find duplicates.
        self._has_stale_tokens = False
        self._unlinked: set[str] = set()  # Pages have lost their links to these. Only a run with a budget looks.

    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        self._baselines.bring_up_to_date(result.row)
        if result.reason == NOT_DUE or response.is_revisit:
            self._read_stored_copy(result, response)
        else:
            super().read(result, response, segment)

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        if self._is_file_after_all(result.row, response):
            self.finish(replace(result, reason="file"), State.SKIPPED, status=None)
            return
        decoded = self.unpack(result, response, headers)
        if decoded is None:
            return

        page = parse_page(self.run_context.extraction, result.row, response, headers, decoded, tick=self._tick)
        if page.meta.gate == "challenge":  # Before any browser, which might solve it.
            raise UnusableError(walls.WALL, walls.DESCRIPTIONS["challenge"])
        survey = None
        if browser_steps.has_steps(self.run_context.options):
            page, survey = surveyed(self.run_context.options, result.row, page, decoded.body, headers.charset)
        if response.status == 200 and self._needs_browser(result, page, survey):
            self._send_to_browser(result, segment)
            return

        status = response.status or 0
        self._has_stale_tokens |= may_have_stale_token(result.row.request, status)
        page = self._with_render_error(result, page)
        if status < 300:
            page = self._accept(result, page, status, headers, decoded.body)

        is_live = status < 300 and not page.meta.soft_404 and not page.meta.in_doubt
        size = declared_size(headers) if response.abandoned else len(decoded.body)
        self._record(result, status, headers, segment, is_live=is_live, size=size, **page.columns)
        if not is_live:
            self._follow_last_good(result, status, newer=page.content.requests)
        if result.row.depth == 0:
            self._finish_seed(result, page, response, headers)
        else:
            self.finish(result, State.DONE, status)

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        target = self.follow(result, response, headers, target)
        self._record(result, response.status or 0, headers, segment, is_live=False, redirect_to=target)
        self._follow_last_good(result, response.status)

    def after_failure(self, result: FetchResult) -> None:
        self._follow_last_good(result)

    def pass_over(self, result: FetchResult) -> None:
        self._versions.discard(result.row.url_id)
        super().pass_over(result)

    def prepare(self) -> None:
        self.batch.outlinks.trap_scores.save(self.batch.context.db)
        recheck_unlinked(self.batch.job, self._unlinked)

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        self._versions.write(transaction, moved)
        transaction.unsettles_requests |= self._has_stale_tokens
        originals.record_originals(transaction.db, self.run_context.run.id, self._texts)
        for result, segment in self._to_render:
            batches.add(transaction, Job.RENDER, [result], segment)

    def _read_stored_copy(self, result: FetchResult, response: Response) -> None:
        """The page is unchanged or not due, so its stored copy stands in for it."""
        page = self._versions.latest.get(result.row.url_id)
        if not page or not self._may_stand_in(page, response):
            self.requeue(result)
            return

        if response.is_revisit:
            etag, last_modified = revisits.validators(Headers(response.head))
            self._versions.unchanged(page, result.at, etag, last_modified)
        else:
            self._versions.not_due(page)
        self.finish(result, State.DONE, page.status)

        if page.redirect_to and is_web(page.redirect_to):
            self.batch.outlinks.add_redirect(result, page.redirect_to, Headers(b""), page.status)
        self._follow_last_good(result, page.status)

    def _may_stand_in(self, page: PageVersion, response: Response) -> bool:
        """Whether a stored copy will do.

        It will not if its body is lost, or if it has been removed, has old options or has new rules for robots.
        """
        if page.until is None and browser_steps.has_other_steps(self.run_context.options, page.read_meta()):
            return False
        if not response.is_revisit:
            return not must_fetch_in_full(self.batch.context, self.run_context, [page], self._tick)
        meta = page.read_meta()
        extraction = self.run_context.extraction
        if response.status == 304 and revisits.forbids_more(Headers(response.head), meta, extraction.agent):
            self._versions.distrust(page)
            return False
        return page.until is None and meta.config_mark == extraction.mark

    def _is_file_after_all(self, row: UrlRow, response: Response) -> bool:
        """Whether a URL that looks like a file's, and was tried in case it is a page, is to be skipped as a file.

        One that has been a page is not, so that it can be found to be gone like any other.
        """
        if row.request or not self.run_context.admission.is_tried_file(row.url, row.judged_depth):
            return False
        is_page = False
        if (response.status or 0) < 300:
            is_page = not response.abandoned
            self.batch.outlinks.trap_scores.note_file(row.url, is_page=is_page)
        return not is_page and row.url_id not in self._versions.live

    def _needs_browser(self, result: FetchResult, page: ParsedPage, survey: Survey | None) -> bool:
        options = self.run_context.options
        url_id = result.row.url_id
        is_wanted = survey is not None or thin_pages.is_wanted(options, page.meta) or self._stays_rendered(url_id, page)
        if result.rendering or not is_wanted or not result.row.is_site_page:  # A browser can only GET a page.
            return False
        if options.render == "always" or self._versions.was_rendered(url_id) or (survey and survey.has_match):
            return True
        if self.run_context.run.is_rebuilding:  # What was learnt of the site is not stored.
            return False
        if survey:
            return survey.is_wanted(self.batch.context.db.read(trials.get, self.run_context.run.id, survey.template))
        site = self.batch.sites[url_id.site]
        return thin_pages.is_promising(site.renders, site.helped, url_id.key)

    def _stays_rendered(self, url_id: UrlId, page: ParsedPage) -> bool:
        """A new reading may find so much text in a page that it is not thin. It must not lose what its scripts add."""
        has_text = page.meta.type == "html" and len(page.content.page_text) >= thin_pages.LITTLE_TEXT
        return self.run_context.options.render == "auto" and has_text and self._versions.was_rendered(url_id)

    def _send_to_browser(self, result: FetchResult, segment: str) -> None:
        if self.run_context.run.is_rebuilding:  # It never had its turn there, and a rebuild makes no requests.
            self.requeue(result)
            return
        self._to_render.append(_PageToRender(result, segment))
        self.batch.has_pages_to_render = True

    def _with_render_error(self, result: FetchResult, page: ParsedPage) -> ParsedPage:
        """The page, with a note of anything that went wrong in the browser."""
        if result.rendering == "failed":
            if self._versions.was_rendered(result.row.url_id):  # Its shell must not take the place of its text.
                raise UnusableError("render", result.detail or "")
            return page.with_meta(render_error=f"it could not be rendered: {result.detail}")
        if result.rendering and result.detail:
            is_shell = page.meta.shell or thin_pages.is_left_empty(page.content.page_text, page.meta)
            return page.with_meta(render_error=f"it may be incomplete: {result.detail}", shell=is_shell)
        return page

    def _accept(self, result: FetchResult, page: ParsedPage, status: int, headers: Headers, body: bytes) -> ParsedPage:
        """Judge a 2xx, give it to the page hook and follow its links. Returns it as it is to be stored."""
        row = result.row
        page = self._baselines.judge(row, page, StoredBody(body, headers.charset), self._judged)
        if not page.meta.soft_404:
            provenance = self._provenance.get(row.url_id, Provenance())
            extraction = self.run_context.extraction
            page = apply_page_hook(
                extraction, row, page, status=status, headers=headers, body=body, provenance=provenance
            )
            self._note_lost_links(row, page.content)
        self._note_text(row, page.fingerprint, page.content)

        data_marks = LazyDataMarks(row.url, page, body, headers.charset)
        self.batch.outlinks.add_page(
            result,
            content=page.content,
            meta=page.meta,
            fingerprint=page.fingerprint,
            media_type=headers.media_type,
            data_marks=data_marks,
        )
        if data_marks.marks:
            return page.with_meta(data_marks=data_marks.marks)
        return page

    def _judged(self, row: UrlRow, page: ParsedPage) -> ParsedPage:
        """A 2xx page, marked if it is a soft 404 or may be a wall. Raises UnusableError for an outage notice."""
        versions = self._versions
        if versions.is_outage(row, page):
            raise UnusableError("server_error", "it says that the site is down")
        if page.meta.soft_404 or versions.is_still_gone(row, page):
            return page.with_meta(soft_404=True)
        if versions.is_in_doubt(row, page):
            return page.with_meta(in_doubt=True, wall=versions.is_known_wall(row, page))
        catch_all = self.batch.sites[row.url_id.site].catch_all
        if is_soft_404(row, page.meta, page.fingerprint, catch_all):
            return page.with_meta(soft_404=True)
        return page

    def _follow_last_good(self, result: FetchResult, status: int | None = None, newer: Sequence[Outgoing] = ()) -> None:
        """Follow the links of the page's live version, so that one bad answer does not hide the pages behind it."""
        page = self._versions.live.get(result.row.url_id)
        if not page:
            return
        content = page.read_content() or Content(text="", links=[])
        if reason_if_gone(result.row, status):  # What it asked for goes with it.
            content = replace(content, requests=[])
        elif newer:  # The answer is in doubt, and what it asks for wins.
            content = replace(content, requests=without_repeats([*newer, *content.requests]))
        meta = page.read_meta()
        self._note_text(result.row, page.fingerprint, content)
        self.batch.outlinks.add_page(
            result,
            content=content,
            meta=meta,
            fingerprint=page.fingerprint,
            media_type=page.content_type,
            data_marks=lambda: meta.data_marks,
        )

    def _finish_seed(self, result: FetchResult, seed: ParsedPage, response: Response, headers: Headers) -> None:
        status = response.status or 0
        if status < 300:
            self._follow_forwarding(result, seed, headers)
        if is_success(response) and seed.meta.soft_404:  # The run must not count it as a seed that gave a page.
            result = replace(result, reason=SOFT_404)
        self.finish(result, State.DONE, status)

    def _follow_forwarding(self, result: FetchResult, seed: ParsedPage, headers: Headers) -> None:
        """A seed's refresh with no delay is a redirect by other means, and takes the scope with it."""
        target = seed.forwards_to
        if target and is_web(target) and self.run_context.normalise(target) != result.row.url:
            self.batch.outlinks.add_redirect(result, target, headers, status=303)

    def _note_text(self, row: UrlRow, fingerprint: bytes | None, content: Content) -> None:
        if fingerprint and content.text and row.is_site_page:
            self._texts.append((fingerprint, row.url))

    def _note_lost_links(self, row: UrlRow, content: Content) -> None:
        live = self._versions.live.get(row.url_id)
        if not live or not self.run_context.run.budgets:
            return
        before = live.read_content()
        if before:
            self._unlinked |= set(followed(before.links)) - set(followed(content.links))

    def _record(
        self, result: FetchResult, status: int, headers: Headers, segment: str, *, is_live: bool, **columns: Any
    ) -> None:
        page = PageVersion.of(result, status, headers.media_type, segment, is_live=is_live, **columns)
        self._versions.answered(result.row, page)
