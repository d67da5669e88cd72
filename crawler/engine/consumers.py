"""Readers of a crawl's event log. The engine keeps their leases, cursors and retries; features say what they do.

A consumer has one turn at a time. To use more workers, it hands out parts in one turn and takes them in in a later one.
"""

import time
from contextlib import suppress
from typing import Protocol, runtime_checkable

from crawler.core.errors import CrawlerError, DiskFullError
from crawler.core.options import Options
from crawler.core.runs import Run
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease, end_lease, holding
from crawler.engine.runs.subscriptions import SUBSCRIPTIONS
from crawler.models import cluster, consumer_parts, consumers, crawls, leases
from crawler.models.consumer_parts import Part
from crawler.models.consumers import Advance, Cursor
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.session import Session

_POLL = 0.05  # Seconds between looks at a cursor that another worker moves.
_CONSUMERS_AT_EASE = 10  # For each parser. With more, their turns come further apart.
_MOST_STRETCH = 50


class ConsumerError(CrawlerError):
    """A consumer cannot go on just now. It is tried again later, and holds up no other work."""


class Consumer(Protocol):
    """Something that follows what happens to a crawl's pages. It may be given the same events twice."""

    name: str

    def consume(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> Advance:
        """Deal with the next few events after the cursor's position. Raises ConsumerError."""

    def withdraw(self, context: WorkerContext, crawl: Crawl) -> None:
        """Clear up, because the crawl no longer wants this consumer. Raises ConsumerError."""


@runtime_checkable
class SharingConsumer(Consumer, Protocol):
    """A consumer that hands out parts of its work."""

    def do_part(self, context: WorkerContext, lease: Lease, crawl: Crawl, part: Part) -> bytes | None:
        """Carry out a part's plan. If this gives no result or raises ConsumerError, the work is left to a turn."""


def has_work(db: Session, crawl_filter: CrawlFilter) -> bool:
    """Whether a consumer's turn or one of its parts is waiting for a parser."""
    return consumers.any_due(db, crawl_filter) or consumer_parts.any_waiting(db, crawl_filter)


def take_work(
    db: Session, lease_id: int, crawl_filter: CrawlFilter, name: str | None = None, *, parts_first: bool = False
) -> Cursor | Part | None:
    """Lease a cursor or a part, of any consumer if no name is given."""
    if parts_first:
        return consumer_parts.take(db, lease_id, crawl_filter, name) or consumers.take(db, lease_id, crawl_filter, name)
    return consumers.take(db, lease_id, crawl_filter, name) or consumer_parts.take(db, lease_id, crawl_filter, name)


def do_work(context: WorkerContext, lease: Lease, consumer: Consumer, work: Cursor | Part) -> None:
    """Do what `take_work` has given, and let go of it."""
    if isinstance(work, Cursor):
        take_turn(context, lease, consumer, work)
    else:
        _do_part(context, lease, consumer, work)


def take_turn(context: WorkerContext, lease: Lease, consumer: Consumer, cursor: Cursor) -> None:
    """Let a consumer read on from a cursor that `lease` holds, and then release the cursor."""
    crawl = context.db.read(crawls.get, cursor.crawl_id)
    if not crawl:
        return
    subscription = SUBSCRIPTIONS[consumer.name]
    began = context.db.now()
    try:
        if subscription.is_wanted(Options.model_validate(crawl.options)):
            advance = consumer.consume(context, lease, crawl, cursor)
            due = context.db.now() if advance.has_more else began + subscription.interval * _stretch(context)
            lease.write(consumers.advance, cursor, advance, due)
            if advance.new_parts:
                context.bus.notify(Stage.PARSE)
        else:
            consumer.withdraw(context, crawl)
            lease.write(consumers.drop, cursor)
    except ConsumerError as error:
        lease.write(consumers.take_back, lease.id, str(error))
    except DiskFullError as error:
        lease.write(consumers.take_back, lease.id, str(error))
        raise


def _do_part(context: WorkerContext, lease: Lease, consumer: Consumer, part: Part) -> None:
    assert isinstance(consumer, SharingConsumer)
    if context.db.read(consumer_parts.any_waiting, context.crawl_filter):  # Each worker that comes calls the next.
        context.bus.notify(Stage.PARSE)

    crawl = context.db.read(crawls.get, part.crawl_id)
    result = None
    if crawl:
        with suppress(ConsumerError):
            result = consumer.do_part(context, lease, crawl, part)
    lease.write(consumer_parts.finish, lease.id, result)


def _stretch(context: WorkerContext) -> float:
    """A turn costs much however few its pages, so under load each is made to cover more."""
    behind = context.db.read(consumers.behind_per_parser)
    return min(max(behind / _CONSUMERS_AT_EASE, 1), _MOST_STRETCH)


def catch_up(context: WorkerContext, consumer: Consumer, run: Run) -> None:
    """Wait until a consumer has had all that is logged now. Unless the cluster's workers see to that, do it here."""
    database = context.db
    cursor = database.read(consumers.get, run.crawl_id, consumer.name)
    goal = cursor.logged if cursor else 0
    while cursor and cursor.position < goal:
        if cursor.is_stuck:
            raise CrawlerError(f"The {consumer.name} is stuck: {cursor.fault}")

        has_no_worker = run.is_local or Stage.PARSE not in database.read(cluster.served_queues)
        has_worked = has_no_worker and _work_if_due(context, consumer, run)
        if not has_worked:
            holders = database.read(consumers.lease_ids, run.crawl_id, consumer.name)
            for lease_id in holders.intersection(database.read(leases.expired)):
                end_lease(database, lease_id, lost=True, if_expired=True)
            time.sleep(_POLL)
        cursor = database.read(consumers.get, run.crawl_id, consumer.name)


def _work_if_due(context: WorkerContext, consumer: Consumer, run: Run) -> bool:
    crawl_filter = CrawlFilter.one(run.crawl_id)
    if not context.db.read(has_work, crawl_filter):
        return False
    work = None
    with holding(context, Stage.PARSE) as lease:
        work = lease.write(take_work, lease.id, crawl_filter, consumer.name)
        if work:
            do_work(context, lease, consumer, work)
    return work is not None
