"""Run one fetched page's scripts, store the DOM, and hand the page back to the parsers.

The browser is given the stored answer, so the page is asked for once, by a fetcher, under robots.txt and the rate.
"""

import logging
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import UsageError
from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response
from crawler.core.states import Job, Kind, RunState, Seeded
from crawler.engine.browser_requests import BrowserRequests
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease
from crawler.engine.pages.bodies import decode_response
from crawler.engine.pages.dom import RenderOutcome, render_response
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.survey import Survey, survey_of
from crawler.engine.parser.origin_robots import robots_of
from crawler.engine.parser.render_losses import loss_of
from crawler.engine.run_context import RunContext
from crawler.models import batches, cookies, frontier, pages, runs, sites, trials
from crawler.models.batches import Batch
from crawler.models.pages import PageVersion
from crawler.models.serial_database import SerialDatabase
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.net.browser import Browser
from crawler.net.relay import Relay
from crawler.rules import browser_steps, thin_pages
from crawler.rules.addresses import grant_of
from crawler.rules.browser_steps import Trial
from crawler.rules.jars import jar_for
from crawler.rules.url_rows import requeued
from crawler.store import warc
from crawler.store.base import segment_name

_MOST_LOSSES = 2  # A page that has been lost with its worker so often is not rendered.


class UnfinishedPageError(Exception):
    """The page cannot be seen through here and now, so it goes back with the lease."""


class _PageToParse(NamedTuple):
    result: FetchResult
    segment: str | None
    stored_bytes: int  # What it has added to the store.


class PageRenderer:
    """Sees one batch of the render queue through. Such a batch has one page."""

    def __init__(self, context: WorkerContext, lease: Lease, run_context: RunContext, batch: Batch) -> None:
        self._context = context
        self._lease = lease
        self._run_context = run_context
        self._options = run_context.options
        self._batch = batch
        (self._result,) = batch.responses()
        self._row = self._result.row
        self._survey: Survey | None = None  # Only with steps, once the page has been read.
        self._trial = Trial()

    def run(self, browser: Browser | None) -> bool:
        """Render the page if it still needs that, and commit it. Returns whether its scripts were run.

        Raises UnfinishedPageError if its run is paused, the worker is stopping, or it needs a browser and has none.
        """
        if self._run_context.run.state == RunState.PAUSED:
            raise UnfinishedPageError

        record = self._load_record()
        if not record:
            self._lease.write(self._write_requeued)
            self._remove_old_segment()
            return False

        outcome = self._render(browser, record)
        page = self._store(outcome, record)
        self._lease.write(self._write_rendered, outcome, page)
        self._remove_old_segment()
        return outcome.was_run

    def _load_record(self) -> bytes | None:
        """The page's stored answer. None if that is lost, or the run renders no more."""
        if not self._run_context.run.may_render:
            return None
        return self._context.store.get(self._batch.segment or "", self._result.offset, self._result.length)

    def _render(self, browser: Browser | None, record: bytes) -> RenderOutcome:
        try:
            return self._render_response(browser, warc.read_response(record))
        except UsageError:  # It is a ValueError too, but no fault of this page.
            raise
        except (UnusableError, ValueError) as error:
            return RenderOutcome(fault=str(error))

    def _render_response(self, browser: Browser | None, response: Response) -> RenderOutcome:
        site_id = self._row.url_id.site
        site = self._context.db.read(sites.get, [site_id])[site_id]
        last_rendering = self._last_rendering()
        if browser_steps.has_steps(self._options):
            self._take_survey(response)
        if not self._is_still_wanted(site, was_rendered=last_rendering is not None):
            return RenderOutcome()
        if self._batch.losses >= _MOST_LOSSES:
            return RenderOutcome(fault="rendering it keeps killing its worker")
        if not browser:
            raise UnfinishedPageError

        is_trusted = site.seeded >= Seeded.UPGRADED
        outcome = render_response(
            browser,
            self._relay(browser, is_trusted=is_trusted),
            self._options,
            self._row,
            response,
            cookies=self._cookie_lines(site, is_trusted=is_trusted),
            tick=self._tick,
            is_patient=self._trial.is_worth_a_wait,
        )
        return self._checked(outcome, last_rendering)

    def _take_survey(self, response: Response) -> None:
        headers = Headers(response.head)
        decoded, _ = decode_response(self._options, Kind.PAGE, response, headers)
        self._survey = survey_of(self._options, self._row, decoded.body, headers.charset)
        self._trial = self._context.db.read(trials.get, self._batch.run_id, self._survey.template)

    def _last_rendering(self) -> PageVersion | None:
        """The page's live version, if that came from a browser."""
        url_id = self._row.url_id
        live = self._context.db.read(pages.live, [url_id]).get(url_id)
        if live and live.read_meta().rendered:
            return live
        return None

    def _is_still_wanted(self, site: Site, *, was_rendered: bool) -> bool:
        """While the page waited, the options may have changed, or rendering may have proved useless on its site."""
        if self._options.render == "never" and not self._survey:
            return False
        if self._options.render == "always" or was_rendered:
            return True
        if self._survey:
            return self._survey.is_wanted(self._trial)
        return thin_pages.is_promising(site.renders, site.helped, self._row.url_id.key)

    def _cookie_lines(self, site: Site, *, is_trusted: bool) -> list[str]:
        jar = jar_for(site.origin, signed=is_trusted and self._run_context.policy.signed_in)
        return [line for _, line in self._context.db.read(cookies.load, self._run_context.crawl.id, [jar])]

    def _relay(self, browser: Browser, *, is_trusted: bool) -> Relay:
        db = SerialDatabase(lambda: self._context.db)
        requests = BrowserRequests(db, self._options, partial(robots_of, db, self._run_context), is_for_crawl=True)
        relay = Relay(
            self._row.url,
            self._options,
            ca_pem=self._run_context.crawl.ca_pem,
            grant=grant_of(self._result.address),
            scripts=browser.scripts,
            scope=self._run_context.run.epoch,
            trusted=is_trusted,
            send=requests.send,
        )
        relay.may_ask = self._run_context.admission.may_ask
        return relay

    def _tick(self) -> None:
        """Called often while the browser works."""
        if self._context.stopping():
            raise UnfinishedPageError
        run = self._context.db.read(runs.get, self._batch.run_id)
        if not run or not run.may_render:
            raise UnfinishedPageError
        self._lease.step()

    def _checked(self, outcome: RenderOutcome, last_rendering: PageVersion | None) -> RenderOutcome:
        """The outcome, turned into a fault if it would lose what the last rendering had. A fault is logged."""
        if last_rendering:
            loss = loss_of(last_rendering, outcome, self._options)
            if loss:
                outcome = outcome._replace(response=None, fault=loss)
        if outcome.fault and self._context.crawl_filter.is_cluster:
            message = f"{self._row.url} could not be rendered: {outcome.fault}"
            logs.about(self._run_context.crawl.name, logging.WARNING, message)
        return outcome

    def _store(self, outcome: RenderOutcome, record: bytes) -> _PageToParse:
        """Store the DOM, or else the first answer again, with the verdict. A rebuild must come to the same end."""
        row = self._row
        judged = replace(self._result, rendering=_verdict(outcome), detail=outcome.fault or outcome.failed_requests)

        # The new record gets a higher token than the first, so that a rebuild prefers it. That uses no retry.
        newer_row = replace(row, attempts=row.attempts + 1, spared=row.spared + 1)
        newer = replace(judged, row=newer_row, lease=self._lease.id)
        try:
            return self._put_segment(newer, outcome.response or warc.read_response(record))
        except ValueError:  # The parser will say that the record is damaged.
            return _PageToParse(judged, self._batch.segment, stored_bytes=0)

    def _put_segment(self, result: FetchResult, response: Response) -> _PageToParse:
        crawl = self._run_context.crawl
        if response.is_rendered:
            record = warc.conversion_record(result, response)
        else:
            record = warc.outcome_record(result, response, hide_cookies=False)  # They were hidden the first time.
        info_record = warc.info_record(result.at, crawl.name)
        data = info_record + record

        name = segment_name(crawl.uid, self._run_context.run.number, result.at, is_rendered=True)
        self._context.store.put(name, data)
        placed = replace(result, offset=len(info_record), length=len(record))
        return _PageToParse(placed, name, stored_bytes=len(data))

    def _write_rendered(self, db: Session, outcome: RenderOutcome, page: _PageToParse) -> None:
        transaction = RunTransaction(db, self._run_context.run)
        batches.finish(transaction, [self._batch])
        moved = frontier.move(transaction, [(self._row, page.result.row)])
        if moved:
            batches.add(transaction, Job.SEGMENT, [page.result], page.segment)
        if outcome.was_run:
            self._count_trial(db, outcome)
        transaction.totals.counters.update(stored=page.stored_bytes, bytes=outcome.downloaded)
        transaction.close()

    def _count_trial(self, db: Session, outcome: RenderOutcome) -> None:
        if not self._survey:
            if outcome.has_helped or not outcome.was_refused:
                sites.count_render(db, self._row.url_id.site, has_helped=outcome.has_helped)
            return

        # A failure may pass. A refusal stays until the options change, and that begins a new trial.
        has_failed = outcome.fault or (outcome.failed_requests and not outcome.was_refused)
        if outcome.has_helped or not has_failed:
            has_matched = browser_steps.awaited_option(self._options) in outcome.matched
            trial = Trial(1, helped=int(outcome.has_helped), matched=int(has_matched), most_links=self._survey.links)
            trials.add(db, self._batch.run_id, self._survey.template, trial)

    def _write_requeued(self, db: Session) -> None:
        """The page is fetched again if its run goes on."""
        transaction = RunTransaction(db, self._run_context.run)
        batches.finish(transaction, [self._batch])
        frontier.move(transaction, [(self._row, requeued(self._row, db.now))])
        transaction.close()

    def _remove_old_segment(self) -> None:
        segment = self._batch.segment
        if self._options.keep_bodies or not segment:
            return
        if not self._context.db.read(batches.needs_segment, segment):
            self._context.store.remove(segment)


def _verdict(outcome: RenderOutcome) -> Literal["done", "passed", "failed"]:
    if outcome.fault:
        return "failed"
    if outcome.response:
        return "done"
    return "passed"
