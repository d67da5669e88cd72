"""What every worker does on a timer, so that a crawl needs no process to look after it."""

from contextlib import suppress

from crawler.core.states import Job, Stage
from crawler.engine.context import WorkerContext
from crawler.engine.extensions import Extensions
from crawler.engine.frontier.leases import end_lease
from crawler.engine.parser.loop import has_work
from crawler.engine.runs.start import start_due
from crawler.models import batches, cluster, crawls, hosts, leases, runs
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.backoff import asked_to_wait

_LATELY = 86_400.0


def maintain(context: WorkerContext, extensions: Extensions) -> None:
    """Take back dead workers' work, end and start runs whose time has come, and wake workers if need be."""
    database = context.db
    if database.read(cluster.is_idle):
        return
    for lease in database.read(leases.expired):
        end_lease(database, lease, lost=True, if_expired=True)
    for run_id in database.read(runs.quiet, context.crawl_filter):
        with suppress(RunOverError):
            database.write(_touch, context, run_id)
    for run_id in database.read(runs.to_refresh, context.crawl_filter):
        with suppress(RunOverError):
            database.write(_refresh, run_id)
    if context.crawl_filter.is_cluster:
        start_due(database)
    for handler in extensions.handlers.values():
        handler.maintain(context)
    if database.read(hosts.crawls_with_work, context.crawl_filter):
        context.bus.notify(Stage.FETCH)
    if database.read(has_work, context.crawl_filter, extensions):
        context.bus.notify(Stage.PARSE)
    if database.read(batches.any_to_render, context.crawl_filter):
        context.bus.notify(Stage.RENDER)
        for crawl_id in database.read(_done_with_rendering) if context.crawl_filter.is_cluster else ():
            from crawler.engine.parser.render import release  # Few crawls need it, and asyncio is slow to import.

            release(context, crawl_id)


def _done_with_rendering(db: Session) -> list[int]:
    """The crawls whose pages wait for a render worker that is not there, and that they no longer need."""
    found = []
    for run in runs.on_cluster(db, db.now - _LATELY) if Stage.RENDER not in cluster.served_queues(db) else ():
        if (
            run.latest
            and batches.any_to_render(db, CrawlFilter.one(run.crawl_id))
            and (crawl := crawls.get(db, run.crawl_id))
        ):
            is_over = not run.may_render
            is_stale = not batches.left(db, run.id, Job.RENDER, 1)  # They are an earlier run's.
            found += [run.crawl_id] * (is_over or is_stale or crawl.options.get("render", "never") == "never")
    return found


def _refresh(db: Session, run_id: int) -> None:
    run = runs.lock(db, run_id)
    if run and run.plan.refresh_at and run.plan.refresh_at <= db.now and (crawl := crawls.get(db, run.crawl_id)):
        every = crawl.options.get("refresh")
        run = runs.change(
            db, run_id, refresh_at=every and db.now + every, refreshed=run.counts.done + run.counts.failed
        )
        batches.add(transaction := RunTransaction(db, run), Job.REFRESH)
        transaction.close()


def _touch(db: Session, context: WorkerContext, run_id: int) -> None:
    """Also gives up the sites that an earlier Retry-After would keep a quiet run waiting for."""
    run = runs.get(db, run_id)
    if not run:
        return
    transaction = RunTransaction(db, run)
    if not run.counts.under_way and not run.plan.endless:
        for site, until in hosts.asked_to_wait(db, run.crawl_id):
            if until > db.now + context.run_context(db, run).policy.longest_wait:
                transaction.edit_site(site, blocked=asked_to_wait(until))
    transaction.close()
