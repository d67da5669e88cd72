"""How far each consumer has read its crawl's event log, and who is working for it. Its row is locked after the run."""

import uuid
from enum import StrEnum

from msgspec import Struct

from crawler.core.states import RunState, Stage
from crawler.models import consumer_parts
from crawler.models.conditions import IS_RUNNING
from crawler.models.consumer_parts import NewPart
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

# After so many failures in a row, nobody waits for a consumer. It is still tried again, every so many seconds.
_STUCK_FAILURES = 3
_STUCK_WAIT = 15
_HOPELESS_FAILURES = 20
_HOPELESS_WAIT = 300

_FEW_EVENTS = 2000  # A consumer that is no further behind is nearly through.


class ConsumerName(StrEnum):
    """The consumers that a crawl can have. The values are stored."""

    INDEX = "index"
    SINK = "sink"


class Cursor(Struct, frozen=True):
    """One consumer's place in one crawl's event log."""

    crawl_id: int
    name: str
    generation: str  # Renewed when it must read the log from its beginning.
    logged: int  # The last event of the crawl.
    position: int  # The last that it has dealt with.
    pages: int  # Those that it holds, if it counts them.
    failures: int  # In a row.
    fault: str | None  # The message of the last one.
    lease_id: int | None

    @property
    def is_current(self) -> bool:
        return self.position >= self.logged

    @property
    def is_stuck(self) -> bool:
        return self.failures >= _STUCK_FAILURES


class Advance(Struct, frozen=True):
    """How far a consumer has come in one turn.

    While it has parts out it must stay behind, so that it is waited for: by just one event, if it awaits none of them.
    """

    position: int
    has_more: bool  # The log went on beyond that, so it is due again at once.
    pages: int = 0
    new_parts: list[NewPart] = []
    ended_parts: list[str] = []  # The tokens of those that it has taken in, or given up.


_COLUMNS = ", ".join(Cursor.__struct_fields__)
_SAME_CONSUMER = "crawl_id = :crawl_id AND name = :name"

_ITS_PARTS = "FROM consumer_parts parts WHERE parts.crawl_id = consumers.crawl_id AND parts.name = consumers.name"
# With awaited parts, it can if the oldest is finished. With only others, it can if any is, or the log has grown.
_CAN_GO_ON = f"""
    coalesce(
        (SELECT is_finished {_ITS_PARTS} AND is_awaited ORDER BY id LIMIT 1),
        (SELECT is_finished OR logged > position + 1 {_ITS_PARTS} ORDER BY is_finished DESC LIMIT 1),
        true
    )
"""
# A consumer that is behind is due at its time, or at once if it is sound and no more pages are on their way.
_IS_DUE = f"""
    logged > position AND lease_id IS NULL AND {_CAN_GO_ON} AND (
        SELECT {SERVED} AND (
            consumers.due <= :now
            OR (
                failures = 0
                AND state != '{RunState.RUNNING.value}'
                AND NOT EXISTS (SELECT 1 FROM batches WHERE run_id = runs.id)
            )
        )
        FROM runs
        WHERE runs.crawl_id = consumers.crawl_id
        ORDER BY number DESC
        LIMIT 1
    )
"""
_IS_FINISHING = f"""
    logged - position <= {_FEW_EVENTS}
    AND NOT EXISTS (SELECT 1 FROM runs WHERE {IS_RUNNING} AND runs.crawl_id = consumers.crawl_id)
"""


def get(db: Session, crawl_id: int, name: str) -> Cursor | None:
    """A consumer's cursor, if the crawl has that consumer."""
    row = db.row(f"SELECT {_COLUMNS} FROM consumers WHERE {_SAME_CONSUMER}", crawl_id=crawl_id, name=str(name))
    return Cursor(*row) if row else None


def of_crawl(db: Session, crawl_id: int) -> list[Cursor]:
    """The cursors of all a crawl's consumers."""
    rows = db.rows(f"SELECT {_COLUMNS} FROM consumers WHERE crawl_id = :crawl_id", crawl_id=crawl_id)
    return [Cursor(*row) for row in rows]


def lease_ids(db: Session, crawl_id: int, name: str) -> set[int]:
    """The leases of the workers that have a consumer's turn, or one of its parts."""
    cursor = get(db, crawl_id, name)
    holders = [part.lease_id for part in consumer_parts.states(db, crawl_id, name)]
    if cursor:
        holders.append(cursor.lease_id)
    return {lease for lease in holders if lease}


def crawl_uids(db: Session, name: str) -> set[str]:
    """The uids of the crawls that have this consumer."""
    sql = """
        SELECT (SELECT uid FROM crawls WHERE id = crawl_id)
        FROM consumers
        WHERE name = :name
    """
    return set(db.column(sql, name=str(name)))


def add(db: Session, crawl_id: int, name: str, due: float) -> None:
    """Give a crawl a consumer. If it has that one already, it becomes due no later than `due`."""
    sql = """
        INSERT INTO consumers (crawl_id, name, generation, due)
        VALUES (:crawl_id, :name, :generation, :due)
        ON CONFLICT (crawl_id, name) DO UPDATE
        SET due = CASE WHEN consumers.due > excluded.due THEN excluded.due ELSE consumers.due END
    """
    db.execute(sql, crawl_id=crawl_id, name=str(name), generation=uuid.uuid4().hex, due=due)


def start_again(db: Session, crawl_id: int, name: str) -> None:
    """Send a consumer back to the beginning of the log. A turn that is under way cannot undo that."""
    sql = f"""
        UPDATE consumers
        SET generation = :generation, position = 0, due = 0
        WHERE {_SAME_CONSUMER}
    """
    db.execute(sql, crawl_id=crawl_id, name=str(name), generation=uuid.uuid4().hex)
    consumer_parts.drop(db, crawl_id, name)


def try_again(db: Session, crawl_id: int) -> None:
    """Make a crawl's failing consumers due now. Whoever starts a crawl may have mended what made them fail."""
    sql = """
        UPDATE consumers
        SET failures = 0, due = 0
        WHERE crawl_id = :crawl_id AND failures > 0
    """
    db.execute(sql, crawl_id=crawl_id)


def any_due(db: Session, crawl_filter: CrawlFilter) -> bool:
    """Whether a worker would find a consumer to take."""
    return db.exists(f"SELECT 1 FROM consumers WHERE {_IS_DUE} LIMIT 1", now=db.now, **crawl_filter.parameters)


def behind_per_parser(db: Session) -> float:
    """How many consumers have events to read, for each parser that is at work."""
    sql = f"""
        SELECT (SELECT count(*) FROM consumers WHERE logged > position),
            (SELECT count(*) FROM leases WHERE stage = '{Stage.PARSE.value}')
    """
    ((behind, parsers),) = db.rows(sql)
    return float(behind / max(parsers, 1))


def take(db: Session, lease: int, crawl_filter: CrawlFilter, name: str | None = None) -> Cursor | None:
    """Lease the due consumer that has waited longest, of any name if none is given.

    Those that are nearly through a run that is over go first, because a user may be waiting for them.
    """
    sql = f"""
        SELECT crawl_id, name
        FROM consumers
        WHERE {_IS_DUE} AND :name IN ('', name)
        ORDER BY ({_IS_FINISHING}) DESC, due
        LIMIT 1
        FOR UPDATE SKIP LOCKED
    """
    chosen = db.row(sql, name=str(name or ""), now=db.now, **crawl_filter.parameters)
    if not chosen:
        return None
    crawl_id, chosen_name = chosen

    sql = f"""
        UPDATE consumers
        SET lease_id = :lease
        WHERE {_SAME_CONSUMER}
        RETURNING {_COLUMNS}
    """
    (row,) = db.rows(sql, crawl_id=crawl_id, name=chosen_name, lease=lease)
    return Cursor(*row)


def advance(db: Session, taken: Cursor, to: Advance, due: float) -> None:
    """Move a consumer on and let go of it. If it was asked to start again meanwhile, the turn does not count."""
    sql = f"""
        UPDATE consumers
        SET lease_id = NULL, failures = 0, fault = NULL, pages = :pages,
            position = CASE WHEN generation = :generation THEN :position ELSE position END,
            due = CASE WHEN generation = :generation THEN :due ELSE due END
        WHERE {_SAME_CONSUMER}
        RETURNING generation
    """
    generation = db.value(
        sql,
        crawl_id=taken.crawl_id,
        name=taken.name,
        generation=taken.generation,
        position=to.position,
        pages=to.pages,
        due=due,
    )
    if generation == taken.generation:
        consumer_parts.remove(db, to.ended_parts)
        consumer_parts.add(db, taken.crawl_id, taken.name, to.new_parts)


def take_back(db: Session, lease: int, fault: str | None) -> None:
    """Free the consumer that a lease holds, and count a failure if there is a `fault`.

    The more failures it has had in a row, the longer it waits for its next turn. A part goes back with no result.
    """
    # `logged > position` is there for the index `consumers_behind`.
    sql = f"""
        UPDATE consumers
        SET lease_id = NULL, failures = failures + :new_failures, fault = coalesce(:fault, fault),
            due = :now + CASE
                WHEN failures < {_STUCK_FAILURES} THEN failures + 0.5
                WHEN failures < {_HOPELESS_FAILURES} THEN {_STUCK_WAIT}
                ELSE {_HOPELESS_WAIT}
            END
        WHERE logged > position AND lease_id = :lease
    """
    db.execute(sql, lease=lease, fault=fault, new_failures=int(fault is not None), now=db.now)
    consumer_parts.finish(db, lease, result=None)


def drop(db: Session, taken: Cursor) -> None:
    """Delete a consumer that has been withdrawn.

    It is only let go of if the log has grown since it was taken, as it does when the consumer is asked for again.
    """
    sql = f"""
        DELETE FROM consumers
        WHERE {_SAME_CONSUMER} AND logged = :logged
    """
    db.execute(sql, crawl_id=taken.crawl_id, name=taken.name, logged=taken.logged)

    sql = f"""
        UPDATE consumers
        SET lease_id = NULL, pages = 0
        WHERE {_SAME_CONSUMER}
    """
    db.execute(sql, crawl_id=taken.crawl_id, name=taken.name)
    consumer_parts.drop(db, taken.crawl_id, taken.name)


def forget(db: Session, crawl_id: int) -> None:
    """Delete all of a crawl's consumers."""
    for name in db.column("DELETE FROM consumers WHERE crawl_id = :crawl_id RETURNING name", crawl_id=crawl_id):
        consumer_parts.drop(db, crawl_id, name)
