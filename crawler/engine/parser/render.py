"""The render stage: run a fetched page's scripts, store the DOM, and hand the page back to the parsers.

The browser is given the stored answer, so the page is asked for once, by a fetcher, under robots.txt and the rate.
"""

import logging
import select
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import NoBrowserError, UsageError
from crawler.core.options import Options
from crawler.core.records import FetchResult, Response
from crawler.core.runs import Run
from crawler.core.states import Job, RunState, Seeded, Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import WATCHDOG, Lease, holding, set_aside
from crawler.engine.pages.dom import RenderOutcome, render_response
from crawler.engine.pages.parse import UnusableError
from crawler.engine.run_context import RunContext
from crawler.models import batches, cookies, frontier, pages, runs, sites
from crawler.models.batches import Batch
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.pages import PageVersion
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.net.browser import Browser
from crawler.net.relay import Relay
from crawler.rules import thin_pages
from crawler.rules.addresses import grant_of
from crawler.rules.admission import may_ask
from crawler.rules.jars import jar_for
from crawler.rules.url_rows import requeued
from crawler.store import warc
from crawler.store.base import segment_name

_RELEASED = 500  # At a time, because upkeep has more to do.
_Verdict = Literal["done", "passed", "failed"]
_browsers: dict[int, Browser] = {}  # One for each context, and so for each process.


class _UnfinishedError(Exception):
    """The page cannot be seen through here and now, so it goes back with the lease."""


def render(context: WorkerContext) -> dict[str, int]:
    """Work until there is nothing to render or the turn is over. Gives the pages rendered for each crawl."""
    wakeup, database, counts = context.bus.listen(Stage.RENDER), context.db, Counter[str]()
    wakeup.clear()
    if not database.read(batches.any_to_render, context.crawl_filter):
        return {}
    browser = _browsers.get(id(context)) or _browsers.setdefault(id(context), Browser())
    deadline = database.now() + context.turn
    try:
        with holding(context, Stage.RENDER) as lease, suppress(_UnfinishedError):
            while not context.stopping() and database.now() < deadline:
                wakeup.clear()
                context.watchdog(WATCHDOG)
                if batch := lease.write(lambda db: batches.take_to_render(db, lease.id, context.crawl_filter)):
                    if database.read(batches.any_to_render, context.crawl_filter):
                        context.bus.notify(Stage.RENDER)
                    _work(context, lease, browser, batch, counts)
                elif not select.select([wakeup], [], [], 2 * context.linger)[0]:
                    break
    finally:
        context.watchdog(None)
        if context.stopping():
            close_browser(context)
    if database.read(batches.any_to_render, context.crawl_filter):
        context.bus.notify(Stage.RENDER)
    return dict(counts)


def close_browser(context: WorkerContext) -> None:
    if browser := _browsers.get(id(context)):
        browser.close()


def release(context: WorkerContext, crawl_id: int) -> None:
    """Pass on a crawl's waiting pages that need no browser after all. Any worker can do that."""
    with holding(context, Stage.RENDER) as lease, suppress(_UnfinishedError):
        for _ in range(_RELEASED):
            if not (batch := lease.write(lambda db: batches.take_to_render(db, lease.id, CrawlFilter.one(crawl_id)))):
                break
            _work(context, lease, None, batch, Counter())


def _work(context: WorkerContext, lease: Lease, browser: Browser | None, batch: Batch, counts: Counter[str]) -> None:
    try:
        if not (run := context.db.read(runs.get, batch.run_id)) or not run.latest:
            raise RunOverError
        run_context, (entry,) = context.db.read(context.run_context, run), batch.responses()
        if run.state == RunState.PAUSED:
            raise _UnfinishedError
        record = None if _is_halted(run) else context.store.get(batch.segment or "", entry.offset, entry.length)
        outcome = _outcome(context, lease, browser, run_context, batch, entry, record) if record else None
        _commit(context, lease, run_context, batch, entry, record, outcome)
        counts[run_context.crawl.name] += bool(outcome and outcome.was_run)
    except RunOverError:
        lease.write(lambda db: batches.drop(db, batch.run_id))
    except (NoBrowserError, UsageError) as error:
        set_aside(context, lease, batch.run_id, str(error))
    context.bus.notify(Stage.PARSE)


def _is_halted(run: Run | None) -> bool:
    return not run or not run.may_render


def _outcome(
    context: WorkerContext,
    lease: Lease,
    browser: Browser | None,
    run_context: RunContext,
    batch: Batch,
    entry: FetchResult,
    record: bytes,
) -> RenderOutcome:
    row, options, database = entry.row, run_context.options, context.db
    site = database.read(sites.get, [row.url_id.site])[row.url_id.site]
    live = database.read(pages.live, [row.url_id]).get(row.url_id)
    live = live if live and live.read_meta().rendered else None
    is_promising = (
        live or options.render == "always" or thin_pages.is_promising(site.renders, site.helped, row.url_id.key)
    )
    if options.render == "never" or not is_promising:
        return RenderOutcome()  # That has been asked for or learnt while it waited.
    if batch.losses >= 2:
        return RenderOutcome(fault="rendering it keeps killing its worker")
    if not browser:
        raise _UnfinishedError

    def tick() -> None:
        if context.stopping() or _is_halted(database.read(runs.get, batch.run_id)):
            raise _UnfinishedError
        lease.step()

    trusted = site.seeded >= Seeded.UPGRADED
    jar = database.read(
        cookies.load, run_context.crawl.id, [jar_for(site.origin, signed=trusted and run_context.policy.signed_in)]
    )
    relay = Relay(
        row.url,
        options,
        run_context.crawl.ca_pem,
        grant_of(entry.address),
        browser.scripts,
        run_context.run.epoch,
        trusted=trusted,
    )
    if options.crawl_host:
        relay.may_ask = partial(may_ask, options.crawl_host)
    try:
        response = warc.read_response(record)
        outcome = render_response(browser, relay, options, row, response, [line for _, line in jar], tick)
    except UsageError:
        raise
    except (UnusableError, ValueError) as error:
        return RenderOutcome(fault=str(error))
    if live and (loss := _loss(live, outcome, options)):
        outcome = outcome._replace(response=None, fault=loss)
    if outcome.fault and context.crawl_filter.is_cluster:
        logs.about(run_context.crawl.name, logging.WARNING, f"{row.url} could not be rendered: {outcome.fault}")
    return outcome


def _loss(live: PageVersion, outcome: RenderOutcome, options: Options) -> str | None:
    """Why this rendering must not take the place of the last. A request that failed then too is how the page is."""
    kept = content.text if (content := live.read_content()) else ""
    if not outcome.shell or not outcome.shell.has_scripts or outcome.text == kept:
        return None
    known = live.read_meta().render_error or ""
    if outcome.trouble and not all(each in known for each in outcome.trouble.split("; ")):
        return outcome.trouble
    is_lost = not outcome.has_helped and thin_pages.is_emptied(kept, outcome.shell.content.text, options)
    return (outcome.trouble or "its scripts gave nothing this time") if is_lost else None


def _commit(
    context: WorkerContext,
    lease: Lease,
    run_context: RunContext,
    batch: Batch,
    entry: FetchResult,
    record: bytes | None,
    outcome: RenderOutcome | None,
) -> None:
    """With no outcome, the page is fetched again if its run goes on."""
    row, segment, size, passed = entry.row, batch.segment, 0, entry
    if outcome:
        verdict: _Verdict = "failed" if outcome.fault else "done" if outcome.response else "passed"
        passed = replace(entry, rendering=verdict, detail=outcome.fault or outcome.trouble)
        # A rebuild must come to the same end, so the verdict is stored, with a higher token than the shell's.
        higher = replace(passed, row=replace(row, attempts=row.attempts + 1, spared=row.spared + 1), lease=lease.id)
        with suppress(ValueError):  # The parser will say that the record is damaged.
            response = outcome.response or warc.read_response(record or b"")
            passed, segment, size = _store(context, run_context, higher, response)

    def write(db: Session) -> None:
        batches.finish(transaction := RunTransaction(db, run_context.run), [batch])
        if frontier.move(transaction, [(row, passed.row if outcome else requeued(row, db.now))]) and outcome:
            batches.add(transaction, Job.SEGMENT, [passed], segment)
        if outcome and outcome.was_run:
            sites.count_render(db, row.url_id.site, has_helped=outcome.has_helped)
        transaction.totals.counters.update(stored=size, bytes=outcome.downloaded if outcome else 0)
        transaction.close()

    lease.write(write)
    if not run_context.options.keep_bodies and batch.segment and not context.db.read(batches.needs, batch.segment):
        context.store.remove(batch.segment)


def _store(
    context: WorkerContext, run_context: RunContext, entry: FetchResult, response: Response
) -> tuple[FetchResult, str, int]:
    if response.is_rendered:
        record = warc.conversion_record(entry, response)
    else:
        record = warc.outcome_record(entry, response, hide_cookies=False)  # They were hidden the first time.
    start = warc.info_record(entry.at, run_context.crawl.name)
    name = segment_name(run_context.crawl.uid, run_context.run.number, entry.at, is_rendered=True)
    context.store.put(name, start + record)
    return replace(entry, offset=len(start), length=len(record)), name, len(start) + len(record)
