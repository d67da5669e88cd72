"""What every worker does on a timer, so that a crawl needs no process to look after it."""

from contextlib import suppress

from crawler.core.states import Stage
from crawler.models import batches, cluster, hosts, indexes, leases, runs
from crawler.models.ledger import Ledger
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.stages.context import Context
from crawler.stages.holding import end_lease


def upkeep(context: Context) -> None:
    """Take back dead workers' work, end runs whose time is up, and wake workers. When idle, it sends nothing."""
    database = context.db
    for lease in database.read(leases.expired):
        end_lease(database, lease, lost=True, if_expired=True)
    for run_id in database.read(runs.quiet, context.only):
        with suppress(RunOverError):
            database.write(_touch, run_id)
    if database.read(hosts.crawls_with_work, context.only):
        context.bus.ring(Stage.FETCH)
    if database.read(has_work, context.only):
        context.bus.ring(Stage.PARSE)


def has_work(db: Session, only: int) -> bool:
    """For the parse queue."""
    return batches.any_waiting(db, only) or indexes.any_due(db, only)


def missing_workers(db: Session) -> list[str]:
    served = cluster.served_queues(db)
    return [stage.value for stage in Stage if stage not in served]


def worker_hint(queue: str) -> str:
    return f"No worker is on the {queue} queue. Start one with: celery -A crawler worker -Q {queue}"


def _touch(db: Session, run_id: int) -> None:
    if run := runs.get(db, run_id):
        Ledger(db, run).close()
