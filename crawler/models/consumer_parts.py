"""The parts of its work that a consumer has handed out, for any parser to do. They are locked after their consumer.

A part is tried once. If that fails, it is finished with no result, and its consumer makes up for it. So only
consumers count failures.
"""

from collections.abc import Iterable
from typing import NamedTuple

from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session


class NewPart(NamedTuple):
    """A part, as its consumer hands it out."""

    token: str  # No other part ever has it, even in a restored database.
    plan: bytes
    size: int  # In pages, for the backlog.
    is_awaited: bool  # Its consumer has no turn while this is the oldest such part, and unfinished.


class PartState(NamedTuple):
    """How far a part is, as its consumer sees it."""

    token: str
    is_awaited: bool
    is_finished: bool = False
    lease_id: int | None = None


class Part(NamedTuple):
    """A part that a parser has leased."""

    crawl_id: int
    name: str  # Its consumer's.
    token: str
    plan: bytes


_SAME_CONSUMER = "crawl_id = :crawl_id AND name = :name"
_IS_WAITING = f"""
    NOT is_finished AND lease_id IS NULL AND (
        SELECT {SERVED}
        FROM runs
        WHERE runs.crawl_id = consumer_parts.crawl_id
        ORDER BY number DESC
        LIMIT 1
    )
"""


def add(db: Session, crawl_id: int, name: str, parts: Iterable[NewPart]) -> None:
    """Put parts at the end of a consumer's list."""
    sql = """
        INSERT INTO consumer_parts (crawl_id, name, token, plan, size, is_awaited)
        VALUES (:crawl_id, :name, :token, :plan, :size, :is_awaited)
    """
    for part in parts:
        db.execute(sql, crawl_id=crawl_id, name=str(name), **part._asdict())


def states(db: Session, crawl_id: int, name: str) -> list[PartState]:
    """A consumer's parts, in the order in which it handed them out."""
    sql = f"""
        SELECT token, is_awaited, is_finished, lease_id
        FROM consumer_parts
        WHERE {_SAME_CONSUMER}
        ORDER BY id
    """
    return [PartState(*row) for row in db.rows(sql, crawl_id=crawl_id, name=str(name))]


def contents(db: Session, token: str) -> tuple[bytes, bytes | None] | None:
    """A part's plan and its result, unless the part has been dropped."""
    row = db.row("SELECT plan, result FROM consumer_parts WHERE token = :token", token=token)
    return (row[0], row[1]) if row else None


def any_waiting(db: Session, crawl_filter: CrawlFilter) -> bool:
    """Whether a worker would find a part to take."""
    return db.exists(f"SELECT 1 FROM consumer_parts WHERE {_IS_WAITING} LIMIT 1", **crawl_filter.parameters)


def take(db: Session, lease: int, crawl_filter: CrawlFilter, name: str | None = None) -> Part | None:
    """Lease the oldest waiting part of the crawl that has fewest, so that a long backlog holds up no other crawl."""
    sql = f"""
        SELECT crawl_id, name, token
        FROM consumer_parts
        WHERE {_IS_WAITING} AND :name IN ('', name)
        ORDER BY (SELECT count(*) FROM consumer_parts others WHERE others.crawl_id = consumer_parts.crawl_id), id
        LIMIT 1
        FOR UPDATE SKIP LOCKED
    """
    chosen = db.row(sql, name=str(name or ""), **crawl_filter.parameters)
    if not chosen:
        return None
    crawl_id, chosen_name, token = chosen

    sql = """
        UPDATE consumer_parts
        SET lease_id = :lease
        WHERE token = :token
        RETURNING plan
    """
    return Part(crawl_id, chosen_name, token, plan=db.value(sql, lease=lease, token=token))


def finish(db: Session, lease: int, result: bytes | None) -> None:
    """Finish the part that a lease holds, if it holds one."""
    # `NOT is_finished` is there for the index `consumer_parts_unfinished`.
    sql = """
        UPDATE consumer_parts
        SET is_finished = true, result = :result, lease_id = NULL
        WHERE NOT is_finished AND lease_id = :lease
    """
    db.execute(sql, lease=lease, result=result)


def remove(db: Session, tokens: Iterable[str]) -> None:
    """Delete the parts that their consumer has taken in, or given up."""
    for token in tokens:
        db.execute("DELETE FROM consumer_parts WHERE token = :token", token=token)


def drop(db: Session, crawl_id: int, name: str) -> None:
    """Delete all of a consumer's parts. What comes of those that are under way is ignored."""
    db.execute(f"DELETE FROM consumer_parts WHERE {_SAME_CONSUMER}", crawl_id=crawl_id, name=str(name))
