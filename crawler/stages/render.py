"""The render stage: run a fetched page's scripts, store the DOM, and hand the page back to the parsers.

The browser is given the stored answer, so the page is asked for once, by a fetcher, under robots.txt and the rate.
"""

import logging
import select
from collections import Counter

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import NoBrowserError, UsageError
from crawler.core.records import Entry, Response
from crawler.core.states import RunState, Seeded, Stage
from crawler.fetch.browser import Browser
from crawler.fetch.relay import Relay
from crawler.models import batches, cookies, frontier, pages, runs, sites
from crawler.models.batches import Batch, Job
from crawler.models.ledger import Ledger
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.rules import rendering
from crawler.rules.jars import jar_for
from crawler.rules.merging import requeued
from crawler.stages.context import Context
from crawler.stages.holding import WATCHDOG, Lease, holding, set_aside
from crawler.stages.interpreting import UnusableError, grant_of
from crawler.stages.rendering import Outcome, render_response
from crawler.stages.view import View
from crawler.store import warc
from crawler.store.base import segment_name

_browsers: dict[int, Browser] = {}  # One for each context, and so for each process.


def render(context: Context) -> dict[str, int]:
    """Work until there is nothing to render or the turn is over. Gives the pages rendered for each crawl."""
    bell, database, counts = context.bus.listen(Stage.RENDER), context.db, Counter[str]()
    bell.clear()
    if not database.read(batches.any_to_render, context.only):
        return {}
    browser = _browsers.get(id(context)) or _browsers.setdefault(id(context), Browser())
    deadline, has_more = database.now() + context.turn, False
    try:
        with holding(context, Stage.RENDER) as lease:
            while not context.stopping() and database.now() < deadline:
                bell.clear()
                context.watchdog(WATCHDOG)
                if batch := lease.write(lambda db: batches.take_to_render(db, lease.id, context.only)):
                    if database.read(batches.any_to_render, context.only):
                        context.bus.ring(Stage.RENDER)
                    _work(context, lease, browser, batch, counts)
                elif not select.select([bell], [], [], 2 * context.linger)[0]:
                    break
        has_more = not context.stopping() and database.read(batches.any_to_render, context.only)
    finally:
        context.watchdog(None)
        if not has_more:
            browser.close()
    if has_more:
        context.bus.ring(Stage.RENDER)
    return dict(counts)


def _work(context: Context, lease: Lease, browser: Browser, batch: Batch, counts: Counter[str]) -> None:
    try:
        if not (run := context.db.read(runs.get, batch.run_id)) or not run.latest:
            raise RunOverError
        view, (entry,) = context.db.read(context.view, run), batch.responses()
        is_over = run.state != RunState.RUNNING or run.spent_budget == "max_time"
        record = None if is_over else context.store.get(batch.segment or "", entry.offset, entry.length)
        outcome = _outcome(context, lease, browser, view, batch, entry, record) if record else None
        _commit(context, lease, view, batch, entry, outcome)
        counts[view.crawl.name] += bool(outcome and outcome.was_run)
    except RunOverError:
        lease.write(lambda db: batches.drop(db, batch.run_id))
    except (NoBrowserError, UsageError) as error:
        set_aside(context, lease, batch.run_id, str(error))
    context.bus.ring(Stage.PARSE)


def _outcome(
    context: Context, lease: Lease, browser: Browser, view: View, batch: Batch, entry: Entry, record: bytes
) -> Outcome:
    row, options, database = entry.row, view.options, context.db
    if batch.losses >= 2:
        return Outcome(fault="rendering it keeps killing its worker")
    site = database.read(sites.get, [row.ref.site])[row.ref.site]
    live = database.read(pages.live, [row.ref], with_content=False).get(row.ref)
    is_needed = bool(live and live.read_meta().rendered)
    if not (is_needed or options.render == "always" or rendering.is_promising(site.renders, site.helped, row.ref.key)):
        return Outcome()  # That has been learnt while it waited.
    trusted = site.seeded >= Seeded.UPGRADED
    jar = database.read(cookies.load, view.crawl.id, [jar_for(site.origin, signed=trusted and view.policy.signed_in)])
    relay = Relay(
        row.url, options, view.crawl.ca_pem, grant_of(entry), browser.scripts, view.run.epoch, trusted=trusted
    )
    try:
        response = warc.read_response(record)
        outcome = render_response(browser, relay, options, row, response, [line for _, line in jar], lease.step)
    except UsageError:
        raise
    except (UnusableError, ValueError) as error:
        return Outcome(fault=str(error.args[-1]))
    if is_needed and not outcome.fault and (relay.trouble or not outcome.has_helped) and not outcome.is_full:
        return outcome._replace(response=None, fault=relay.trouble or "its scripts gave nothing this time")
    if outcome.fault and not context.only:
        logs.about(view.crawl.name, logging.WARNING, f"{row.url} could not be rendered: {outcome.fault}")
    return outcome


def _commit(context: Context, lease: Lease, view: View, batch: Batch, entry: Entry, outcome: Outcome | None) -> None:
    """With no outcome, the page is fetched again if its run goes on."""
    row, segment, size = entry.row, batch.segment, 0
    passed = replace(
        entry, rendering="failed" if outcome and outcome.fault else "passed", detail=outcome and outcome.fault
    )
    if outcome and outcome.response:
        # A higher token, so that a rebuild takes the DOM and not the shell.
        passed = replace(entry, row=replace(row, attempts=row.attempts + 1, spared=row.spared + 1), rendering="done")
        passed, segment, size = _store(context, view, replace(passed, lease=lease.id), outcome.response)

    def write(db: Session) -> None:
        batches.finish(ledger := Ledger(db, view.run), [batch])
        if frontier.move(ledger, [(row, passed.row if outcome else requeued(row, db.now))]) and outcome:
            batches.add(ledger, Job.SEGMENT, [passed], segment)
        if outcome and outcome.was_run:
            sites.count_render(db, row.ref.site, has_helped=outcome.has_helped)
        ledger.counters.update(stored=size, bytes=outcome.downloaded if outcome else 0)
        ledger.close()

    lease.write(write)
    if not view.options.keep_bodies and batch.segment and not context.db.read(batches.needs, batch.segment):
        context.store.remove(batch.segment)


def _store(context: Context, view: View, entry: Entry, response: Response) -> tuple[Entry, str, int]:
    start, record = warc.info_record(entry.at, view.crawl.name), warc.conversion_record(entry, response)
    name = segment_name(view.crawl.uid, view.run.number, entry.at, is_rendered=True)
    context.store.put(name, start + record)
    return replace(entry, offset=len(start), length=len(record)), name, len(start) + len(record)
