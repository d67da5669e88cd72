"""How far each consumer has read its crawl's event log, and who is working for it. Its row is locked after the run."""

import uuid
from enum import StrEnum
from typing import Any

from msgspec import Struct

from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

_STUCK = 3  # Failures in a row, after which nobody waits for it. It is still tried again.


class ConsumerName(StrEnum):
    """The values are stored."""

    INDEX = "index"
    SINK = "sink"


class Cursor(Struct, frozen=True):
    """One consumer's place in one crawl's event log."""

    crawl_id: int
    name: str
    generation: str  # Renewed when it must read the log from its beginning.
    logged: int  # The last event of the crawl.
    position: int  # The last that it has dealt with.
    pages: int
    failures: int
    fault: str | None
    lease_id: int | None

    @property
    def is_current(self) -> bool:
        return self.position >= self.logged

    @property
    def is_stuck(self) -> bool:
        return self.failures >= _STUCK


class Advance(Struct, frozen=True):
    """How far a consumer has come in one turn."""

    position: int
    has_more: bool  # The log went on beyond that, so it is due again at once.
    pages: int = 0


_COLUMNS = ", ".join(Cursor.__struct_fields__)
_ONE = "crawl_id = :crawl_id AND name = :name"
# With no more pages on their way, there is no reason to wait.
_DUE = f"""
    FROM consumers WHERE logged > position AND lease_id IS NULL AND (
        SELECT {SERVED} AND (consumers.due <= :now OR (failures = 0 AND state != 'running'
            AND NOT EXISTS (SELECT 1 FROM batches WHERE run_id = runs.id)))
        FROM runs WHERE runs.crawl_id = consumers.crawl_id ORDER BY number DESC LIMIT 1)"""


def get(db: Session, crawl_id: int, name: str) -> Cursor | None:
    row = db.row(f"SELECT {_COLUMNS} FROM consumers WHERE {_ONE}", crawl_id=crawl_id, name=str(name))
    return Cursor(*row) if row else None


def of_crawl(db: Session, crawl_id: int) -> list[Cursor]:
    rows = db.rows(f"SELECT {_COLUMNS} FROM consumers WHERE crawl_id = :id", id=crawl_id)
    return [Cursor(*row) for row in rows]


def crawl_uids(db: Session, name: str) -> set[str]:
    """Of the crawls that have this consumer."""
    sql = "SELECT (SELECT uid FROM crawls WHERE id = crawl_id) FROM consumers WHERE name = :name"
    return {uid for (uid,) in db.rows(sql, name=str(name))}


def add(db: Session, crawl_id: int, name: str, due: float) -> None:
    """If the crawl has it already, it is due no later than that."""
    sql = """
        INSERT INTO consumers (crawl_id, name, generation, due) VALUES (:crawl_id, :name, :generation, :due)
        ON CONFLICT (crawl_id, name) DO UPDATE
        SET due = CASE WHEN consumers.due > excluded.due THEN excluded.due ELSE consumers.due END"""
    db.rows(sql, crawl_id=crawl_id, name=str(name), generation=uuid.uuid4().hex, due=due)


def start_again(db: Session, crawl_id: int, name: str) -> None:
    sql = f"UPDATE consumers SET generation = :generation, position = 0, due = 0 WHERE {_ONE}"
    db.rows(sql, crawl_id=crawl_id, name=str(name), generation=uuid.uuid4().hex)


def try_again(db: Session, crawl_id: int) -> None:
    """Whoever starts a crawl may have mended what made its consumers fail."""
    sql = "UPDATE consumers SET failures = 0, due = 0 WHERE crawl_id = :id AND failures > 0"
    db.rows(sql, id=crawl_id)


def any_due(db: Session, crawl_filter: CrawlFilter) -> bool:
    return bool(db.rows(f"SELECT 1 {_DUE} LIMIT 1", now=db.now, **crawl_filter.parameters))


def take(db: Session, lease: int, crawl_filter: CrawlFilter, name: str | None = None) -> Cursor | None:
    """Lease the one that has waited longest, of any name if none is given."""
    sql = f"SELECT crawl_id, name {_DUE} AND :name IN ('', name) ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED"
    found = db.row(sql, name=str(name or ""), now=db.now, **crawl_filter.parameters)
    if not found:
        return None
    sql = f"UPDATE consumers SET lease_id = :lease WHERE {_ONE} RETURNING {_COLUMNS}"
    return Cursor(*db.rows(sql, crawl_id=found[0], name=found[1], lease=lease)[0])


def advance(db: Session, taken: Cursor, to: Advance, due: float) -> None:
    """And let go of it. If it was asked to start again meanwhile, the position no longer counts."""
    sql = f"""
        UPDATE consumers SET lease_id = NULL, failures = 0, fault = NULL, pages = :pages,
            position = CASE WHEN generation = :generation THEN :position ELSE position END,
            due = CASE WHEN generation = :generation THEN :due ELSE due END
        WHERE {_ONE}"""
    db.rows(sql, generation=taken.generation, position=to.position, pages=to.pages, due=due, **_key(taken))


def take_back(db: Session, lease: int, fault: str | None) -> None:
    """After the first few faults in a row, it is tried less and less often."""
    sql = f"""
        UPDATE consumers SET lease_id = NULL, failures = failures + :failed, fault = coalesce(:fault, fault),
            due = :now + CASE WHEN failures < {_STUCK} THEN failures + 0.5 WHEN failures < 20 THEN 15 ELSE 300 END
        WHERE logged > position AND lease_id = :lease"""
    db.rows(sql, lease=lease, fault=fault, failed=int(fault is not None), now=db.now)


def drop(db: Session, taken: Cursor) -> None:
    """Unless the log has grown since it was taken, as it does when a consumer is asked for again."""
    db.rows(f"DELETE FROM consumers WHERE {_ONE} AND logged = :logged", logged=taken.logged, **_key(taken))
    db.rows(f"UPDATE consumers SET lease_id = NULL, pages = 0 WHERE {_ONE}", **_key(taken))


def forget(db: Session, crawl_id: int) -> None:
    db.rows("DELETE FROM consumers WHERE crawl_id = :id", id=crawl_id)


def _key(cursor: Cursor) -> dict[str, Any]:
    return {"crawl_id": cursor.crawl_id, "name": cursor.name}
