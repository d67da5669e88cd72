"""How far each crawl's search index has read the event log, and who is writing it. Its row is locked after the run."""

import uuid

from msgspec import Struct

from crawler.models import events, runs
from crawler.models.runs import SERVED
from crawler.models.session import Session

PACE = 3.0  # Seconds between the versions of a running crawl.
_FAILURES = 3  # In a row, after which nobody waits for it. It is still tried again.


class Progress(Struct, frozen=True):
    crawl_id: int
    generation: str
    logged: int
    published: int
    pages: int
    failures: int
    last_fault: str | None
    lease_id: int | None

    @property
    def is_current(self) -> bool:
        return self.published >= self.logged

    @property
    def fault(self) -> str | None:
        return self.last_fault if self.failures >= _FAILURES else None


_COLUMNS = ", ".join(Progress.__struct_fields__)
# With no more pages on their way, there is no reason to wait.
_DUE = f"""
    FROM indexes WHERE logged > published AND lease_id IS NULL AND (
        SELECT {SERVED} AND (indexes.due <= :now OR (failures = 0 AND state != 'running'
            AND NOT EXISTS (SELECT 1 FROM batches WHERE run_id = runs.id)))
        FROM runs WHERE runs.crawl_id = indexes.crawl_id ORDER BY number DESC LIMIT 1)"""


def get(db: Session, crawl_id: int) -> Progress | None:
    row = db.row(f"SELECT {_COLUMNS} FROM indexes WHERE crawl_id = :id", id=crawl_id)
    return Progress(*row) if row else None


def request(db: Session, run: runs.Run, *, wanted: bool, afresh: bool = False) -> None:
    """Have the index brought into line with its crawl's options, or with `afresh` built again."""
    runs.lock(db, run.id)
    values = {"id": run.crawl_id, "generation": uuid.uuid4().hex, "due": db.now + PACE}
    if wanted:
        sql = "INSERT INTO indexes (crawl_id, generation, due) VALUES (:id, :generation, :due) ON CONFLICT DO NOTHING"
        db.rows(sql, **values)
    if afresh:
        start_again(db, run.crawl_id)
    sql = "UPDATE indexes SET failures = 0, due = CASE WHEN due > :due THEN :due ELSE due END WHERE crawl_id = :id"
    db.rows(sql, **values)
    events.append(db, run, [])


def start_again(db: Session, crawl_id: int) -> None:
    sql = "UPDATE indexes SET generation = :generation, published = 0, due = 0 WHERE crawl_id = :id"
    db.rows(sql, id=crawl_id, generation=uuid.uuid4().hex)


def any_due(db: Session, only: int) -> bool:
    return bool(db.rows(f"SELECT 1 {_DUE} LIMIT 1", only=only, now=db.now))


def take(db: Session, lease: int, only: int) -> Progress | None:
    """The one that has waited longest."""
    crawl_id = db.value(f"SELECT crawl_id {_DUE} ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED", only=only, now=db.now)
    sql = f"UPDATE indexes SET lease_id = :lease, due = :due WHERE crawl_id = :id RETURNING {_COLUMNS}"
    return Progress(*db.rows(sql, id=crawl_id, lease=lease, due=db.now + PACE)[0]) if crawl_id else None


def advance(db: Session, taken: Progress, position: int, pages: int, *, has_more: bool) -> None:
    """And let go of it. If it was asked to start again meanwhile, the position no longer counts."""
    sql = """
        UPDATE indexes SET lease_id = NULL, failures = 0, last_fault = NULL, pages = :pages,
            published = CASE WHEN generation = :generation THEN :position ELSE published END,
            due = CASE WHEN :more THEN :now ELSE due END
        WHERE crawl_id = :id"""
    values = {"position": position, "pages": pages, "more": has_more, "now": db.now}
    db.rows(sql, id=taken.crawl_id, generation=taken.generation, **values)


def take_back(db: Session, lease: int, fault: str | None) -> None:
    """After the first few faults in a row, it is tried less and less often."""
    sql = f"""
        UPDATE indexes SET lease_id = NULL, failures = failures + :failed, last_fault = coalesce(:fault, last_fault),
            due = :now + CASE WHEN failures < {_FAILURES} THEN failures WHEN failures < 20 THEN 15 ELSE 300 END
        WHERE logged > published AND lease_id = :lease"""
    db.rows(sql, lease=lease, fault=fault, failed=int(fault is not None), now=db.now)


def drop(db: Session, taken: Progress) -> None:
    """Unless it has been asked for again since it was taken."""
    db.rows("DELETE FROM indexes WHERE crawl_id = :id AND logged = :logged", id=taken.crawl_id, logged=taken.logged)
    db.rows("UPDATE indexes SET lease_id = NULL, pages = 0 WHERE crawl_id = :id", id=taken.crawl_id)


def forget(db: Session, crawl_id: int) -> None:
    db.rows("DELETE FROM indexes WHERE crawl_id = :id", id=crawl_id)


def uids(db: Session) -> set[str]:
    return {uid for (uid,) in db.rows("SELECT (SELECT uid FROM crawls WHERE id = crawl_id) FROM indexes")}
