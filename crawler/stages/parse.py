"""The parse stage: take batches, and commit each one's pages, new links and `done` in one transaction.

Its workers also keep the search indexes up to date, feed the sinks, and make the webhook calls.
"""

import logging
import select
from collections import Counter
from contextlib import ExitStack
from functools import partial

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import HookError, UnavailableError
from crawler.core.states import Kind, Stage
from crawler.models import batches, frontier, hosts, indexes, pages, patterns, runs, sinks
from crawler.models.batches import Batch, Job
from crawler.models.indexes import Progress
from crawler.models.ledger import Ledger
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sinks import Sink
from crawler.rules import traps
from crawler.rules.merging import requeued
from crawler.stages.calling import call_due
from crawler.stages.context import Context
from crawler.stages.holding import WATCHDOG, Lease, holding, set_aside
from crawler.stages.index import index
from crawler.stages.jobs import InterruptedJobError, Jobs
from crawler.stages.offering import Offering
from crawler.stages.reading import Reading
from crawler.stages.restoring import reparse, reread, restore
from crawler.stages.sinking import sink
from crawler.stages.sweeping import sweep
from crawler.stages.upkeep import has_work
from crawler.stages.view import View
from crawler.store.base import ID_FILE

_CALL_EVERY = 0.2
_JUDGING_URLS = (Job.REJUDGE, Job.RESCOPE, Job.RELINK, Job.WIDEN)
_SIGNING_IN = (Job.SEED, Job.SINGLE, Job.SIGN_IN)
_MOST_OFFERS = 50_000  # Beyond this, links are committed ahead of their pages, to bound memory.


def parse(context: Context) -> dict[str, int]:
    """Work until there is nothing to parse or the turn is over. Gives the pages parsed for each crawl."""
    parsed: Counter[str] = Counter()
    bell, database = context.bus.listen(Stage.PARSE), context.db
    bell.clear()
    if not database.read(has_work, context.only):
        return {}
    deadline, call_at, may_sink = database.now() + context.turn, 0.0, True
    try:
        with holding(context, Stage.PARSE) as lease:
            while not context.stopping() and database.now() < deadline:
                bell.clear()
                if database.now() >= call_at:
                    call_due(database, context.only)
                    call_at = database.now() + _CALL_EVERY
                taken = lease.write(partial(_take, lease=lease.id, only=context.only, may_sink=may_sink))
                may_sink = not isinstance(taken, Sink)  # A slow sink gets every other turn.
                context.watchdog(WATCHDOG)
                if isinstance(taken, Progress):
                    index(context, lease, taken)
                elif isinstance(taken, Sink):
                    sink(context, lease, taken)
                elif taken:
                    _work(context, lease, taken, parsed)
                elif not select.select([bell], [], [], context.linger)[0]:
                    break
    finally:
        context.watchdog(None)
    if database.read(has_work, context.only):
        context.bus.ring(Stage.PARSE)
    return dict(parsed)


def _take(db: Session, lease: int, only: int, may_sink: bool) -> Progress | Sink | list[Batch] | None:
    first = indexes.take(db, lease, only) or (sinks.take(db, lease, only) if may_sink else None)
    return first or batches.take(db, lease, only) or (None if may_sink else sinks.take(db, lease, only))


def _work(context: Context, lease: Lease, taken: list[Batch], parsed: Counter[str]) -> None:
    def look(db: Session) -> View:
        if not (run := runs.get(db, taken[0].run_id)) or not run.latest:
            raise RunOverError
        return context.view(db, run)

    stack = ExitStack()
    try:
        view = context.db.read(look)
        jobs = Jobs(context, lease, view)
        _blame_hooks(view, taken[0])
        if view.options.page_hook or view.options.url_hook:
            stack.enter_context(lease.kept_alive(WATCHDOG))
        if taken[0].job == Job.SEGMENT:
            parsed[view.crawl.name] += _parse_segments(context, lease, jobs, view, taken)
        elif taken[0].job == Job.RESTORE:
            restore(context, jobs, view, taken[0])
        else:
            match Job(taken[0].job):
                case Job.SEED:
                    jobs.load_seeds()
                case Job.SINGLE:
                    jobs.load_singles(taken[0].singles())
                case Job.REFRESH:
                    jobs.refresh()
                case Job.SWEEP:
                    sweep(context.db, context.store, jobs, view)
                case Job.SIGN_IN:
                    jobs.sign_in_again(taken[0].sites())
                case Job.WIDEN:
                    jobs.widen()
                case Job.RELINK:
                    jobs.relink(taken[0].refs())
                case Job.REPARSE | Job.REREAD if taken[0].losses >= batches.LOSSES:
                    logs.about(view.crawl.name, logging.WARNING, "some pages kill their parser, and stay as they were")
                case Job.REREAD:
                    reread(context, jobs, view)
                case Job.REPARSE:
                    reparse(context, jobs, view, taken[0].refs())
                case job:
                    jobs.rejudge(relink=job == Job.RESCOPE)
            jobs.commit(lambda ledger: batches.finish(ledger, taken))
    except RunOverError:
        lease.write(lambda db: batches.drop(db, taken[0].run_id))
    except UnavailableError:
        if not context.only:  # One unreadable segment must not keep other crawls' batches from their turn.
            lease.write(lambda db: batches.put_off(db, lease.id, 3))
        raise
    except HookError as error:
        set_aside(context, lease, taken[0].run_id, str(error))
    except InterruptedJobError:
        lease.write(lambda db: batches.take_back(db, lease.id, lost=False))
    finally:
        stack.close()
    context.bus.ring(Stage.FETCH, recruit=not context.only and bool(context.db.read(hosts.crawls_with_work, 0)))


def _blame_hooks(view: View, batch: Batch) -> None:
    """A job cannot be split as a segment can, so a hook that kills its worker would be called for ever."""
    if batch.losses >= batches.LOSSES - 1:
        if view.options.login_hook and batch.job in _SIGNING_IN:
            raise HookError("The login hook keeps killing its worker, or hangs.")
        if view.options.url_hook and batch.job in _JUDGING_URLS:
            raise HookError("The URL hook keeps killing its worker, or hangs.")


def _parse_segments(context: Context, lease: Lease, jobs: Jobs, view: View, taken: list[Batch]) -> int:
    work = [(batch, batch.responses()) for batch in taken]
    rows = [entry.row for _, responses in work for entry in responses]
    depths = context.db.read(frontier.awaiting_parse, rows)
    reading = context.db.read(Reading, context, view, rows, lease.step)
    for batch, responses in work:
        data = _load(context, view, batch) if batch.segment else b""
        for entry in sorted(responses, key=lambda each: each.row.ref.site):  # A site's pages share their links.
            lease.step()
            row = entry.row
            if (row.ref, row.attempts) not in depths:  # It has been queued again since.
                continue
            if (depth := depths[row.ref, row.attempts]) != row.depth:  # A link has reached a sitemap's URL since.
                entry = replace(entry, row=replace(row, depth=depth))
            if data is None:
                reading.moves.append((row, requeued(row, entry.at)))
                continue
            if batch.losses >= batches.LOSSES:
                logs.about(view.crawl.name, logging.WARNING, f"{row.url} keeps killing its parser, and has failed")
                reading.fail(entry, None, "crashed", "parsing it keeps killing its worker")
                continue
            reading.read(entry, batch.segment or "", data[entry.offset : entry.offset + entry.length])
            if reading.sitemap:
                jobs.load_sitemap(entry, reading.sitemap)
            if len(reading.offering) > _MOST_OFFERS:
                jobs.offer(reading.offering)
                reading.offering = Offering(context, view)
    _score_traps(context, view, reading.trap_scores)
    reading.offering.prepare(lease.step)

    def write(ledger: Ledger) -> None:
        batches.finish(ledger, taken)
        moved = reading.offering.write(ledger, [*reading.moves, *reading.polls.moves])
        reading.revisions.write(ledger, moved)
        reading.polls.write(ledger, moved)
        pages.record(ledger.db, [page for page in reading.tested if page.ref in moved])
        pages.record_failures(ledger.db, reading.failures)
        pages.record_originals(ledger.db, view.run.id, reading.texts)
        for site, columns in reading.site_edits:
            ledger.edit_site(site, **columns)
        for entry, segment in reading.to_render:
            batches.add(ledger, Job.RENDER, [entry], segment)

    jobs.commit(write)
    reading.offering.committed()
    if reading.to_render:
        context.bus.ring(Stage.RENDER)
    for batch in taken if not view.options.keep_bodies else ():
        if batch.segment and not context.db.read(batches.needs, batch.segment):
            context.store.remove(batch.segment)
    return sum(row.kind in (Kind.PAGE, Kind.WATCH) for row in rows)


def _load(context: Context, view: View, batch: Batch) -> bytes | None:
    if (data := context.store.get(batch.segment or "")) is None and context.store.get(ID_FILE) is None:
        raise UnavailableError(f"The store {context.store} has gone. Mount or restore it.")
    if data is None and (data := context.store.get(batch.segment or "")) is None:  # It may have only just come back.
        logs.about(view.crawl.name, logging.WARNING, f"{batch.segment} is missing, so its pages will be fetched again")
    return data


def _score_traps(context: Context, view: View, changes: dict[str, float]) -> None:
    """Outside the batch's transaction: scores are estimates, and need not be exact after a crash."""
    if credited := [pattern for pattern, change in changes.items() if change <= 0]:
        for pattern in set(credited) - context.db.read(patterns.scored, view.run.id, credited):
            del changes[pattern]

    def write(db: Session) -> None:
        for pattern, score in patterns.add(db, view.run.id, changes):
            if score >= traps.limit_for(pattern):
                patterns.park(db, view.run.id, pattern)
                runs.change(db, view.run.id)

    if changes:
        context.db.write(write)
