"""Find a run in the event log. Take webhook calls from their queue, and record how each went."""

from msgspec import Struct

from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

CLAIM = 60.0  # Seconds after which a call whose sender has said nothing is made again.
_MOST_GIVEN_UP = 100  # Of one crawl's calls, that are kept. Watches could add one a second for ever.

_IS_DUE = f"""
    due IS NOT NULL AND due <= :now
    AND (SELECT {SERVED} FROM runs WHERE runs.crawl_id = calls.crawl_id ORDER BY number DESC LIMIT 1)
"""


class Call(Struct, frozen=True):
    """A webhook call that is to be made."""

    id: int
    crawl_id: int
    uid: str  # The id that the receiver sees, the same at each attempt.
    summary: str  # JSON that says what has happened.
    first: int  # It covers the events after this one.
    last: int  # The last event that it covers.
    attempts: int


def commits_of_run(db: Session, crawl_id: int, run: int) -> tuple[int | None, int | None]:
    """The numbers of the first and the last commit that a run has logged."""
    sql = "SELECT min(number), max(number) FROM events WHERE crawl_id = :crawl_id AND run = :run"
    [(first, last)] = db.rows(sql, crawl_id=crawl_id, run=run)
    return first, last


def any_due(db: Session, crawl_filter: CrawlFilter) -> bool:
    """Whether a sender would find a call to take."""
    return db.exists(f"SELECT 1 FROM calls WHERE {_IS_DUE} LIMIT 1", now=db.now, **crawl_filter.parameters)


def take(db: Session, crawl_filter: CrawlFilter, limit: int) -> list[Call]:
    """Claim the calls that have been due longest, and count an attempt. Nobody else gets them for CLAIM seconds."""
    sql = f"""
        SELECT id
        FROM calls
        WHERE {_IS_DUE}
        ORDER BY due
        LIMIT :limit
        FOR UPDATE SKIP LOCKED
    """
    chosen = db.rows(sql, now=db.now, limit=limit, **crawl_filter.parameters)

    columns = ", ".join(f"calls.{name}" for name in Call.__struct_fields__)
    sql = f"""
        UPDATE calls
        SET due = :due, attempts = attempts + 1
        FROM batch
        WHERE calls.id = batch.id
        RETURNING {columns}
    """
    return [Call(*row) for row in db.bulk(sql, "id int8", chosen, due=db.now + CLAIM)]


def accepted(db: Session, call: Call) -> None:
    """Delete a call that its receiver has accepted."""
    db.execute("DELETE FROM calls WHERE id = :id", id=call.id)


def failed(db: Session, call: Call, fault: str, wait: float | None) -> None:
    """Note why a call failed. It is made again after `wait` seconds, or given up if that is None."""
    due = None if wait is None else db.now + wait
    db.execute("UPDATE calls SET due = :due, fault = :fault WHERE id = :id", id=call.id, fault=fault, due=due)
    if wait is None:
        _prune_given_up(db, call.crawl_id)


def _prune_given_up(db: Session, crawl_id: int) -> None:
    """Delete all but the newest of the calls that have been given up."""
    sql = f"""
        DELETE FROM calls
        WHERE crawl_id = :crawl_id AND due IS NULL AND id <= (
            SELECT id
            FROM calls
            WHERE crawl_id = :crawl_id AND due IS NULL
            ORDER BY id DESC
            LIMIT 1 OFFSET {_MOST_GIVEN_UP}
        )
    """
    db.execute(sql, crawl_id=crawl_id)
