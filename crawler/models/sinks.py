"""How far each crawl's sink hook has been given the event log. Its row is locked after the run and the index."""

from msgspec import Struct

from crawler.models import events
from crawler.models.runs import SERVED
from crawler.models.session import Session

_FAILURES = 3  # In a row, after which nobody waits for it. It is still tried again.


class Sink(Struct, frozen=True):
    crawl_id: int
    hook: str
    logged: int
    sent: int
    failures: int
    fault: str | None

    @property
    def is_current(self) -> bool:
        return self.sent >= self.logged

    @property
    def is_stuck(self) -> bool:
        return self.failures >= _FAILURES


_COLUMNS = ", ".join(Sink.__struct_fields__)
_DUE = f"""
    FROM sinks WHERE logged > sent AND lease_id IS NULL AND due <= :now
    AND (SELECT {SERVED} FROM runs WHERE runs.crawl_id = sinks.crawl_id ORDER BY number DESC LIMIT 1)"""


def get(db: Session, crawl_id: int) -> Sink | None:
    row = db.row(f"SELECT {_COLUMNS} FROM sinks WHERE crawl_id = :id", id=crawl_id)
    return Sink(*row) if row else None


def request(db: Session, crawl_id: int, hook: str | None) -> None:
    """The caller holds the run's lock. A hook that is new to the crawl gets its pages from the beginning."""
    db.rows("DELETE FROM sinks WHERE crawl_id = :id AND hook != :hook", id=crawl_id, hook=hook or "")
    if hook:
        sql = """
            INSERT INTO sinks (crawl_id, hook, logged) VALUES (:id, :hook, :logged)
            ON CONFLICT (crawl_id) DO UPDATE SET failures = 0, due = 0"""
        db.rows(sql, id=crawl_id, hook=hook, logged=events.last(db, crawl_id))


def any_due(db: Session, only: int) -> bool:
    return bool(db.rows(f"SELECT 1 {_DUE} LIMIT 1", only=only, now=db.now))


def take(db: Session, lease: int, only: int) -> Sink | None:
    crawl_id = db.value(f"SELECT crawl_id {_DUE} ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED", only=only, now=db.now)
    sql = f"UPDATE sinks SET lease_id = :lease WHERE crawl_id = :id RETURNING {_COLUMNS}"
    return Sink(*db.rows(sql, id=crawl_id, lease=lease)[0]) if crawl_id else None


def advance(db: Session, lease: int, position: int) -> None:
    sql = """
        UPDATE sinks SET lease_id = NULL, sent = :position, failures = 0, fault = NULL, due = :now
        WHERE logged > sent AND lease_id = :lease"""
    db.rows(sql, lease=lease, position=position, now=db.now)


def take_back(db: Session, lease: int, fault: str | None) -> None:
    sql = f"""
        UPDATE sinks SET lease_id = NULL, failures = failures + :failed, fault = coalesce(:fault, fault),
            due = :now + CASE WHEN failures < {_FAILURES} THEN failures + 0.5 WHEN failures < 20 THEN 15 ELSE 300 END
        WHERE logged > sent AND lease_id = :lease"""
    db.rows(sql, lease=lease, fault=fault, failed=int(fault is not None), now=db.now)
