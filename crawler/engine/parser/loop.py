"""The parse stage: take batches and do the job that each one names, and give the consumers their turns.

Crawls share a parser's time fairly. For one that has had far less, a segment is broken off between two pages, and a
long job does some of its work between two steps.
"""

import logging
import select
import uuid
from collections import Counter
from contextlib import nullcontext, suppress
from functools import partial

from crawler.core import logs
from crawler.core.errors import HookError, UnavailableError
from crawler.core.states import Job, Stage
from crawler.engine import consumers
from crawler.engine.context import WorkerContext
from crawler.engine.extensions import Extensions
from crawler.engine.frontier.leases import WATCHDOG, Lease, holding, set_aside
from crawler.engine.frontier.seen import FilterAheadError
from crawler.engine.jobs.context import InterruptedJobError, JobContext
from crawler.engine.parser.batch_parser import BatchParser
from crawler.engine.parser.job_table import blame_hooks, do_job
from crawler.engine.run_context import RunContext
from crawler.models import batches, hosts, runs
from crawler.models.batches import Batch
from crawler.models.consumer_parts import Part
from crawler.models.consumers import Cursor
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.runs import RunOverError
from crawler.models.session import Session

_SIDE_TASKS_EVERY = 0.2  # Seconds.
_LOOK_FOR_OTHERS_EVERY = 0.1  # Seconds.
_PUT_OFF = 3.0  # Seconds for which a batch waits after an outage has interrupted it.


def parse(context: WorkerContext, extensions: Extensions) -> dict[str, int]:
    """Work until there is nothing to parse or the turn is over. Returns the pages parsed for each crawl."""
    context.bus.listen(Stage.PARSE).clear()
    if not context.db.read(has_work, context.crawl_filter, extensions):
        return {}

    parsed: Counter[str] = Counter()
    try:
        with holding(context, Stage.PARSE) as lease:
            _Parser(context, extensions, lease, parsed).run()
    finally:
        context.watchdog(None)

    if context.db.read(has_work, context.crawl_filter, extensions):
        context.bus.notify(Stage.PARSE)
    return dict(parsed)


def has_work(db: Session, crawl_filter: CrawlFilter, extensions: Extensions) -> bool:
    """Whether a batch, a consumer or a side task is waiting for a parser."""
    if batches.any_waiting(db, crawl_filter) or consumers.has_work(db, crawl_filter):
        return True
    return any(task.is_due(db, crawl_filter) for task in extensions.side_tasks)


class _Parser:
    """One turn of the parse loop, under one lease."""

    def __init__(
        self,
        context: WorkerContext,
        extensions: Extensions,
        lease: Lease,
        parsed: Counter[str],
        *,
        within: int | None = None,
    ) -> None:
        self._context = context
        self._extensions = extensions
        self._lease = lease
        self._parsed = parsed
        self._side_tasks_at = 0.0
        self._consumers_at = 0.0
        self._charged_at = 0.0  # Up to when the present work's time has been counted.
        self._within = within  # The run inside whose job this one works.

    def run(self) -> None:
        context = self._context
        wakeup = context.bus.listen(Stage.PARSE)
        deadline = context.db.now() + context.turn
        while not context.stopping() and context.db.now() < deadline:
            wakeup.clear()
            self._start_side_tasks()
            if not self._do_next():
                woken, _, _ = select.select([wakeup], [], [], context.linger)
                if not woken:
                    return

    def _do_next(self) -> bool:
        """Do the work whose turn it is. Returns False if there is none."""
        context = self._context
        work = self._lease.write(self._take)
        context.watchdog(WATCHDOG)
        self._charged_at = context.db.now()

        if isinstance(work, Cursor | Part):
            consumers.do_work(context, self._lease, self._extensions.consumers[work.name], work)
            now = context.db.now()
            context.parse_time.charge_consumer(now - self._charged_at, now, is_part=isinstance(work, Part))
        elif work:
            self._work_on(work)
            self._charge(work[0].run_id)
            self._wake_fetchers(work[0].crawl_id)
        return bool(work)

    def _start_side_tasks(self) -> None:
        if self._context.db.now() < self._side_tasks_at:
            return
        for task in self._extensions.side_tasks:
            task.start(self._context)
        self._side_tasks_at = self._context.db.now() + _SIDE_TASKS_EVERY

    def _take(self, db: Session) -> Cursor | Part | list[Batch] | None:
        """Lease a consumer's cursor, one of its parts or some batches, if any are waiting."""
        waiting = batches.waiting_runs(db, self._context.crawl_filter)
        is_worth_a_look = db.now >= self._consumers_at or not waiting
        if is_worth_a_look and self._context.parse_time.are_consumers_next(db.now, waiting_runs=len(waiting)):
            return self._take_consumer(db) or self._take_batches(db, waiting)
        return self._take_batches(db, waiting) or self._take_consumer(db)

    def _take_consumer(self, db: Session) -> Cursor | Part | None:
        parts_first = self._context.parse_time.are_parts_next(db.now)
        work = consumers.take_work(db, self._lease.id, self._context.crawl_filter, parts_first=parts_first)
        if not work:  # With many crawls, looking costs more than a small batch.
            self._consumers_at = db.now + _LOOK_FOR_OTHERS_EVERY
        return work

    def _take_batches(self, db: Session, waiting: dict[int, float]) -> list[Batch]:
        for run_id in self._context.parse_time.in_order(waiting, db.now):
            taken = batches.take(db, self._lease.id, run_id) if run_id != self._within else []
            if taken:
                return taken
        return []

    def _charge(self, run_id: int) -> None:
        now = self._context.db.now()
        self._context.parse_time.charge_run(run_id, now - self._charged_at, now)
        self._charged_at = now

    def _is_others_turn(self, run_id: int) -> bool:
        """Whether the run's work should make way. It is cheap enough to ask after every page."""
        if self._context.db.now() - self._charged_at < _LOOK_FOR_OTHERS_EVERY:
            return False
        self._charge(run_id)
        return self._context.db.read(self._should_give_way, run_id)

    def _should_give_way(self, db: Session, run_id: int) -> bool:
        crawl_filter = self._context.crawl_filter
        return self._context.parse_time.should_give_way(
            run_id,
            waiting_runs=batches.waiting_runs(db, crawl_filter),
            is_consumer_due=consumers.has_work(db, crawl_filter),
            now=db.now,
        )

    def _serve_others(self, batch: Batch) -> None:
        """A job that is broken off must start again, so others are served from inside it, under a lease of their own.

        A job that has been lost does not do so, or it could be blamed again and again for their pages.
        """
        if self._within or batch.losses or not self._is_others_turn(batch.run_id):
            return
        context = self._context
        with self._lease.kept_alive(WATCHDOG), holding(context, Stage.PARSE) as lease:
            guest = _Parser(context, self._extensions, lease, self._parsed, within=batch.run_id)
            has_served = guest._do_next()
            while has_served and not context.stopping() and context.db.read(self._should_give_way, batch.run_id):
                has_served = guest._do_next()
        self._charged_at = context.db.now()

    def _work_on(self, taken: list[Batch]) -> None:
        """Do some batches of one run, or put them back if that cannot be. Only segments come several at a time."""
        lease = self._lease
        run_id = taken[0].run_id
        try:
            run_context = self._context.db.read(self._run_context, run_id)
            self._do(run_context, taken)
        except RunOverError:
            lease.write(batches.drop, run_id)
        except UnavailableError:
            if self._context.crawl_filter.is_cluster:  # One unreadable segment must not hold up other crawls.
                lease.write(batches.put_off, lease.id, _PUT_OFF)
            raise
        except HookError as error:
            set_aside(self._context, lease, run_id, str(error))
        except FilterAheadError:
            message = "the database has gone back in time, so seen URLs are forgotten"
            logs.about(run_context.crawl.name, logging.WARNING, message)
            lease.write(_forget_seen, lease.id, run_id)
        except InterruptedJobError:
            lease.write(batches.take_back, lease.id, lost=False)

    def _run_context(self, db: Session, run_id: int) -> RunContext:
        run = runs.get(db, run_id)
        if not run or not run.latest:
            raise RunOverError
        return self._context.run_context(db, run)

    def _do(self, run_context: RunContext, taken: list[Batch]) -> None:
        first = taken[0]
        options = run_context.options
        blame_hooks(options, first)
        runs_user_code = options.page_hook or options.url_hook
        keep_alive = self._lease.kept_alive(WATCHDOG) if runs_user_code else nullcontext()
        with keep_alive:
            if first.job == Job.SEGMENT:
                job = JobContext(self._context, self._lease, run_context)
                parser = BatchParser(job, self._extensions.handlers, taken)
                self._parsed[run_context.crawl.name] += parser.run(partial(self._is_others_turn, first.run_id))
            else:
                job = JobContext(self._context, self._lease, run_context, partial(self._serve_others, first))
                do_job(job, first, self._extensions)

    def _wake_fetchers(self, crawl_id: int) -> None:
        context = self._context
        has_free_hosts = False
        if context.crawl_filter.is_cluster:
            has_free_hosts = bool(context.db.read(hosts.crawls_with_work, CrawlFilter.one(crawl_id)))
        context.bus.notify(Stage.FETCH, recruit=has_free_hosts)


def _forget_seen(db: Session, lease_id: int, run_id: int) -> None:
    """A new epoch names a new shared filter, and makes every worker drop its own. The batch is then done again."""
    batches.take_back(db, lease_id, lost=False)
    with suppress(RunOverError):
        runs.change(db, run_id, epoch=uuid.uuid4().hex)
