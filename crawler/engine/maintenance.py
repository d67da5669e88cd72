"""What every worker does on a timer, so that a crawl needs no process to look after it."""

from contextlib import suppress

from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import end_lease
from crawler.engine.runs.start import start_due
from crawler.features.watches.polls import fail_blocked
from crawler.models import batches, cluster, crawls, hosts, indexes, leases, runs, sinks, sites, webhook_calls
from crawler.models.batches import Job
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.backoff import asked_to_wait

_LATELY = 86_400.0


def maintain(context: WorkerContext) -> None:
    """Take back dead workers' work, end and start runs whose time has come, and wake workers if need be."""
    database = context.db
    if database.read(cluster.is_idle):
        return
    for lease in database.read(leases.expired):
        end_lease(database, lease, lost=True, if_expired=True)
    for run_id in database.read(runs.quiet, context.only):
        with suppress(RunOverError):
            database.write(_touch, context, run_id)
    for run_id in database.read(runs.to_refresh, context.only):
        with suppress(RunOverError):
            database.write(_refresh, run_id)
    if not context.only:
        start_due(database)
    if (polling := database.read(runs.endless, context.only)) and database.read(sites.given_up, polling.crawl_id):
        with suppress(RunOverError):
            database.write(fail_blocked, polling)
    if database.read(hosts.crawls_with_work, context.only):
        context.bus.notify(Stage.FETCH)
    if database.read(has_work, context.only):
        context.bus.notify(Stage.PARSE)
    if database.read(batches.any_to_render, context.only):
        context.bus.notify(Stage.RENDER)
        for crawl_id in () if context.only else database.read(_done_with_rendering):
            from crawler.engine.parser.render import release  # Few crawls need it, and asyncio is slow to import.

            release(context, crawl_id)


def has_work(db: Session, only: int) -> bool:
    """For the parse queue."""
    return batches.any_waiting(db, only) or any(each.any_due(db, only) for each in (indexes, webhook_calls, sinks))


def missing_workers(db: Session) -> list[str]:
    served = cluster.served_queues(db)
    missing = [stage.value for stage in Stage if stage not in served]
    return [queue for queue in missing if queue != Stage.RENDER or batches.any_to_render(db, 0)]


def worker_hint(queue: str) -> str:
    return f"No worker is on the {queue} queue. Start one with: celery -A crawler worker -Q {queue}"


def _done_with_rendering(db: Session) -> list[int]:
    """The crawls whose pages wait for a render worker that is not there, and that they no longer need."""
    found = []
    for run in runs.on_cluster(db, db.now - _LATELY) if Stage.RENDER not in cluster.served_queues(db) else ():
        if run.latest and batches.any_to_render(db, run.crawl_id) and (crawl := crawls.get(db, run.crawl_id)):
            is_over = not run.may_render
            is_stale = not batches.left(db, run.id, Job.RENDER, 1)  # They are an earlier run's.
            found += [run.crawl_id] * (is_over or is_stale or crawl.options.get("render", "never") == "never")
    return found


def _refresh(db: Session, run_id: int) -> None:
    run = runs.lock(db, run_id)
    if run and run.refresh_at and run.refresh_at <= db.now and (crawl := crawls.get(db, run.crawl_id)):
        every = crawl.options.get("refresh")
        run = runs.change(db, run_id, refresh_at=every and db.now + every, refreshed=run.done + run.failed)
        batches.add(transaction := RunTransaction(db, run), Job.REFRESH)
        transaction.close()


def _touch(db: Session, context: WorkerContext, run_id: int) -> None:
    """Also gives up the sites that an earlier Retry-After would keep a quiet run waiting for."""
    run = runs.get(db, run_id)
    if not run:
        return
    transaction = RunTransaction(db, run)
    if not run.under_way and not run.endless:
        for site, until in hosts.asked_to_wait(db, run.crawl_id):
            if until > db.now + context.run_context(db, run).policy.longest_wait:
                transaction.edit_site(site, blocked=asked_to_wait(until))
    transaction.close()
