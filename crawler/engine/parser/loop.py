"""The parse stage: take batches and do the job that each one names, and give the consumers their turns."""

import logging
import select
import uuid
from collections import Counter
from contextlib import nullcontext, suppress

from crawler.core import logs
from crawler.core.errors import HookError, UnavailableError
from crawler.core.states import Job, Stage
from crawler.engine.consumers import take_turn
from crawler.engine.context import WorkerContext
from crawler.engine.extensions import Extensions
from crawler.engine.frontier.leases import WATCHDOG, Lease, holding, set_aside
from crawler.engine.frontier.seen import FilterAheadError
from crawler.engine.jobs.context import InterruptedJobError, JobContext
from crawler.engine.parser.batch_parser import BatchParser
from crawler.engine.parser.job_table import blame_hooks, do_job
from crawler.engine.run_context import RunContext
from crawler.models import batches, consumers, hosts, runs
from crawler.models.batches import Batch
from crawler.models.consumers import Cursor
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.runs import RunOverError
from crawler.models.session import Session

_SIDE_TASKS_EVERY = 0.2  # Seconds.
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
    if batches.any_waiting(db, crawl_filter) or consumers.any_due(db, crawl_filter):
        return True
    return any(task.is_due(db, crawl_filter) for task in extensions.side_tasks)


class _Parser:
    """One turn of the parse loop, under one lease."""

    def __init__(self, context: WorkerContext, extensions: Extensions, lease: Lease, parsed: Counter[str]) -> None:
        self._context = context
        self._extensions = extensions
        self._lease = lease
        self._parsed = parsed
        self._side_tasks_at = 0.0

    def run(self) -> None:
        context = self._context
        wakeup = context.bus.listen(Stage.PARSE)
        deadline = context.db.now() + context.turn
        batches_first = False
        while not context.stopping() and context.db.now() < deadline:
            wakeup.clear()
            self._start_side_tasks()
            work = self._lease.write(self._take, batches_first=batches_first)
            batches_first = isinstance(work, Cursor)  # A slow consumer gets every other turn.
            context.watchdog(WATCHDOG)

            if isinstance(work, Cursor):
                take_turn(context, self._lease, self._extensions.consumers[work.name], work)
            elif work:
                self._work_on(work)
                self._wake_fetchers()
            else:
                woken, _, _ = select.select([wakeup], [], [], context.linger)
                if not woken:
                    return

    def _start_side_tasks(self) -> None:
        if self._context.db.now() < self._side_tasks_at:
            return
        for task in self._extensions.side_tasks:
            task.start(self._context)
        self._side_tasks_at = self._context.db.now() + _SIDE_TASKS_EVERY

    def _take(self, db: Session, *, batches_first: bool) -> Cursor | list[Batch] | None:
        """Lease a consumer's cursor or some batches, if any are waiting."""
        lease_id = self._lease.id
        crawl_filter = self._context.crawl_filter
        if batches_first:
            return batches.take(db, lease_id, crawl_filter) or consumers.take(db, lease_id, crawl_filter)
        return consumers.take(db, lease_id, crawl_filter) or batches.take(db, lease_id, crawl_filter)

    def _work_on(self, taken: list[Batch]) -> None:
        """Do some batches of one run, or put them back if that cannot be. Only segments come several at a time."""
        lease = self._lease
        run_id = taken[0].run_id
        try:
            run_context = self._context.db.read(self._run_context, run_id)
            self._do(JobContext(self._context, lease, run_context), taken)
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

    def _do(self, job: JobContext, taken: list[Batch]) -> None:
        options = job.run_context.options
        blame_hooks(options, taken[0])
        runs_user_code = options.page_hook or options.url_hook
        keep_alive = self._lease.kept_alive(WATCHDOG) if runs_user_code else nullcontext()
        with keep_alive:
            if taken[0].job == Job.SEGMENT:
                count = BatchParser(job, self._extensions.handlers, taken).run()
                self._parsed[job.run_context.crawl.name] += count
            else:
                do_job(job, taken[0], self._extensions)

    def _wake_fetchers(self) -> None:
        context = self._context
        has_free_hosts = False
        if context.crawl_filter.is_cluster:
            has_free_hosts = bool(context.db.read(hosts.crawls_with_work, context.crawl_filter))
        context.bus.notify(Stage.FETCH, recruit=has_free_hosts)


def _forget_seen(db: Session, lease_id: int, run_id: int) -> None:
    """A new epoch names a new shared filter, and makes every worker drop its own. The batch is then done again."""
    batches.take_back(db, lease_id, lost=False)
    with suppress(RunOverError):
        runs.change(db, run_id, epoch=uuid.uuid4().hex)
