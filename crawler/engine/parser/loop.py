"""The parse stage: take batches, and do the job that each one names.

Its workers also keep the search indexes up to date, feed the sinks, and make the webhook calls.
"""

import logging
import select
import uuid
from collections import Counter
from contextlib import nullcontext, suppress
from functools import partial

from crawler.core import logs
from crawler.core.errors import HookError, UnavailableError
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.enqueue import FilterAheadError
from crawler.engine.frontier.leases import WATCHDOG, Lease, holding, set_aside
from crawler.engine.maintenance import has_work
from crawler.engine.parser import rechecks, rescope
from crawler.engine.parser import seeds as seeding
from crawler.engine.parser.jobs import InterruptedJobError, JobContext
from crawler.engine.parser.segments import parse_segments
from crawler.engine.parser.sign_in import sign_in_again
from crawler.engine.parser.sweep import sweep
from crawler.engine.run_context import RunContext
from crawler.features.changes.webhooks import call_due
from crawler.features.recovery import jobs as restoring
from crawler.features.search.indexer import index
from crawler.features.sinks.consumer import sink
from crawler.models import batches, hosts, indexes, runs, sinks
from crawler.models.batches import Batch, Job
from crawler.models.indexes import Progress
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sinks import Sink

_CALL_EVERY = 0.2
_JUDGING_URLS = (Job.REJUDGE, Job.RESCOPE, Job.RELINK, Job.WIDEN)
_SIGNING_IN = (Job.SEED, Job.SINGLE, Job.SIGN_IN)


def parse(context: WorkerContext) -> dict[str, int]:
    """Work until there is nothing to parse or the turn is over. Gives the pages parsed for each crawl."""
    parsed: Counter[str] = Counter()
    wakeup, database = context.bus.listen(Stage.PARSE), context.db
    wakeup.clear()
    if not database.read(has_work, context.only):
        return {}
    deadline, call_at, may_sink = database.now() + context.turn, 0.0, True
    try:
        with holding(context, Stage.PARSE) as lease:
            while not context.stopping() and database.now() < deadline:
                wakeup.clear()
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
                elif not select.select([wakeup], [], [], context.linger)[0]:
                    break
    finally:
        context.watchdog(None)
    if database.read(has_work, context.only):
        context.bus.notify(Stage.PARSE)
    return dict(parsed)


def _take(db: Session, lease: int, only: int, may_sink: bool) -> Progress | Sink | list[Batch] | None:
    first = indexes.take(db, lease, only) or (sinks.take(db, lease, only) if may_sink else None)
    return first or batches.take(db, lease, only) or (None if may_sink else sinks.take(db, lease, only))


def _work(context: WorkerContext, lease: Lease, taken: list[Batch], parsed: Counter[str]) -> None:
    def look(db: Session) -> RunContext:
        if not (run := runs.get(db, taken[0].run_id)) or not run.latest:
            raise RunOverError
        return context.run_context(db, run)

    try:
        run_context = context.db.read(look)
        jobs = JobContext(context, lease, run_context)
        _blame_hooks(run_context, taken[0])
        with (
            lease.kept_alive(WATCHDOG)
            if run_context.options.page_hook or run_context.options.url_hook
            else nullcontext()
        ):
            if taken[0].job == Job.SEGMENT:
                parsed[run_context.crawl.name] += parse_segments(jobs, taken)
            elif taken[0].job == Job.RESTORE:
                restoring.restore(jobs, taken[0])
            else:
                _do(jobs, taken[0])
                jobs.commit(lambda transaction: batches.finish(transaction, taken))
    except RunOverError:
        lease.write(lambda db: batches.drop(db, taken[0].run_id))
    except UnavailableError:
        if not context.only:  # One unreadable segment must not keep other crawls' batches from their turn.
            lease.write(lambda db: batches.put_off(db, lease.id, 3))
        raise
    except HookError as error:
        set_aside(context, lease, taken[0].run_id, str(error))
    except FilterAheadError:
        logs.about(
            run_context.crawl.name, logging.WARNING, "the database has gone back in time, so seen URLs are forgotten"
        )
        lease.write(partial(_forget_seen, lease=lease.id, run_id=run_context.run.id))
    except InterruptedJobError:
        lease.write(lambda db: batches.take_back(db, lease.id, lost=False))
    context.bus.notify(Stage.FETCH, recruit=not context.only and bool(context.db.read(hosts.crawls_with_work, 0)))


def _forget_seen(db: Session, lease: int, run_id: int) -> None:
    """A new epoch names a new shared filter, and makes every worker drop its own. The batch is then done again."""
    batches.take_back(db, lease, lost=False)
    with suppress(RunOverError):
        runs.change(db, run_id, epoch=uuid.uuid4().hex)


def _do(jobs: JobContext, batch: Batch) -> None:
    match Job(batch.job):
        case Job.SEED:
            seeding.load_seeds(jobs)
        case Job.SINGLE:
            seeding.load_singles(jobs, batch.singles())
        case Job.REFRESH:
            seeding.refresh(jobs)
        case Job.RECHECK:
            rechecks.recheck_unreached(jobs)
        case Job.SWEEP:
            sweep(jobs)
        case Job.SIGN_IN:
            sign_in_again(jobs, batch.sites())
        case Job.WIDEN:
            rescope.widen(jobs)
        case Job.RELINK:
            rescope.relink(jobs, batch.url_ids())
        case Job.REJUDGE | Job.RESCOPE:
            rescope.rejudge(jobs, with_links=batch.job == Job.RESCOPE)
        case Job.REPARSE | Job.REREAD if batch.losses >= batches.LOSSES:
            logs.about(
                jobs.run_context.crawl.name, logging.WARNING, "some pages kill their parser, and stay as they were"
            )
        case Job.REREAD:
            restoring.reread(jobs)
        case Job.REPARSE:
            restoring.reparse(jobs, batch.url_ids())


def _blame_hooks(run_context: RunContext, batch: Batch) -> None:
    """A job cannot be split as a segment can, so a hook that kills its worker would be called for ever."""
    if batch.losses >= batches.LOSSES - 1:
        if run_context.options.login_hook and batch.job in _SIGNING_IN:
            raise HookError("The login hook keeps killing its worker, or hangs.")
        if run_context.options.url_hook and batch.job in _JUDGING_URLS:
            raise HookError("The URL hook keeps killing its worker, or hangs.")
