"""A run's row: its counters, its budgets, and the transaction that ends it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from crawler.core.options import BUDGETS, flag
from crawler.core.states import HELD, RunState, Seeded
from crawler.models.session import Session

COUNTERS = ("queued", "fetching", "fetched", "done", "failed", "skipped", "chores", "bytes", "stored", "good_seeds")
NO_GOOD_SEED = "No seed gave a page."
REBUILDING = "It is being rebuilt. If that was interrupted, run `crawler rebuild` again."
RUNNER_GONE = 5.0  # Seconds without a touch, after which a local run is taken to have no runner.
_LONGEST_TICK = 5.0  # A longer silence was an outage, and does not count as running time.


class RunOverError(Exception):
    """The crawl has been deleted or has begun a newer run, so this transaction's work is not wanted."""


class Run(Struct, frozen=True):
    id: int
    crawl_id: int
    number: int
    latest: bool
    state: str
    note: str | None
    is_local: bool
    epoch: str
    revision: int
    level: int
    max_pages: int | None
    max_time: float | None
    max_bytes: int | None
    started_at: float
    touched_at: float
    active: float
    ended_at: float | None
    widened_at: float | None
    queued: int
    fetching: int
    fetched: int
    done: int
    failed: int
    skipped: int
    chores: int
    bytes: int
    stored: int
    good_seeds: int
    has_cookies: bool

    @property
    def under_way(self) -> int:
        return self.fetching + self.fetched + self.chores

    @property
    def budgets(self) -> dict[str, float]:
        """Those that are set."""
        return {name: value for name in BUDGETS if (value := getattr(self, name))}

    @property
    def room(self) -> float:
        """How many more pages the budget lets out."""
        return (self.max_pages or float("inf")) - (self.fetching + self.fetched + self.done + self.failed)

    @property
    def spent_budget(self) -> str | None:
        """The budget that allows no more requests, even for URLs that are already leased."""
        if self.max_pages and self.done + self.failed >= self.max_pages:
            return "max_pages"
        if self.max_time and self.active >= self.max_time:
            return "max_time"
        return "max_bytes" if self.max_bytes and self.bytes >= self.max_bytes else None

    @property
    def may_fetch(self) -> bool:
        return self.state == RunState.RUNNING and not self.spent_budget


_COLUMNS = ", ".join(Run.__struct_fields__)
# Celery workers leave local runs alone, and a local runner serves only its own crawl.
SERVED = "(runs.crawl_id = :only OR (:only = 0 AND NOT runs.is_local))"


def get(db: Session, run_id: int) -> Run | None:
    row = db.row(f"SELECT {_COLUMNS} FROM runs WHERE id = :id", id=run_id)
    return Run(*row) if row else None


def latest(db: Session, crawl_id: int) -> Run | None:
    sql = f"SELECT {_COLUMNS} FROM runs WHERE crawl_id = :id ORDER BY number DESC LIMIT 1"
    row = db.row(sql, id=crawl_id)
    return Run(*row) if row else None


def running(db: Session, crawl_ids: set[int]) -> list[Run]:
    sql = f"SELECT {_COLUMNS} FROM runs WHERE state = 'running' AND crawl_id = batch.id"
    return [Run(*row) for row in db.each(sql, "id int", [(each,) for each in crawl_ids])]


def quiet(db: Session, only: int) -> list[int]:
    """Running runs that no transaction has touched lately, so that none has looked at their time budget."""
    sql = (
        f"SELECT id FROM runs WHERE state = 'running' AND {SERVED} AND touched_at < :since ORDER BY touched_at LIMIT 50"
    )
    return [row[0] for row in db.rows(sql, only=only, since=db.now - 0.5)]


def on_cluster(db: Session, ended_since: float) -> list[Run]:
    """The cluster's live runs, and those that have just ended."""
    sql = f"""
        SELECT {_COLUMNS} FROM runs WHERE NOT is_local AND (state = 'running' OR touched_at > :since)
        ORDER BY id DESC LIMIT 200"""
    return [Run(*row) for row in db.rows(sql, since=ended_since)]


def create(db: Session, crawl_id: int, number: int) -> Run:
    db.rows("UPDATE runs SET latest = false WHERE crawl_id = :id AND latest", id=crawl_id)
    sql = f"""
        INSERT INTO runs (crawl_id, number, latest, state, is_local, epoch, started_at, touched_at)
        VALUES (:id, :number, true, 'running', false, '', :now, :now) RETURNING {_COLUMNS}"""
    return Run(*db.rows(sql, id=crawl_id, number=number, now=db.now)[0])


def change(db: Session, run_id: int, /, **columns: Any) -> Run:
    """Set columns, and tell workers to read the crawl again."""
    changes = "".join(f"{name} = :{name}, " for name in columns)
    sql = f"UPDATE runs SET {changes} revision = revision + 1 WHERE id = :id RETURNING {_COLUMNS}"
    if not (row := db.row(sql, id=run_id, **columns)):
        raise RunOverError
    return Run(*row)


def pause_all(db: Session, only: int, note: str) -> list[str]:
    """Gives the names of the crawls that were running."""
    sql = f"""
        UPDATE runs SET state = 'paused', note = :note, touched_at = :now WHERE state = 'running' AND {SERVED}
        RETURNING (SELECT name FROM crawls WHERE crawls.id = crawl_id)"""
    return [row[0] for row in db.rows(sql, only=only, note=note, now=db.now)]


def widened(db: Session, run: Run) -> None:
    """The links of its earlier pages have been offered again. The mark stays if the scope has grown once more."""
    db.rows("UPDATE runs SET widened_at = NULL WHERE id = :id AND widened_at = :at", id=run.id, at=run.widened_at)


def count(db: Session, run_id: int, counters: Mapping[str, int], tallies: Mapping[str, int]) -> Run | None:
    """Add to the counters. This takes the lock that puts a run's transactions in order, so it comes last."""
    sql = f"""
        UPDATE runs SET {", ".join(f"{name} = {name} + :{name}" for name in COUNTERS)},
            active = active + CASE WHEN state = 'running' AND :now - touched_at BETWEEN 0 AND {_LONGEST_TICK}
                THEN :now - touched_at ELSE 0 END,
            touched_at = CASE WHEN :now > touched_at THEN :now ELSE touched_at END
        WHERE id = :id RETURNING {_COLUMNS}"""
    if not (row := db.row(sql, id=run_id, now=db.now, **{name: counters.get(name, 0) for name in COUNTERS})):
        return None
    sql = """
        INSERT INTO tallies SELECT :id, label, count FROM batch WHERE true
        ON CONFLICT (run_id, label) DO UPDATE SET count = tallies.count + excluded.count"""
    db.bulk(sql, "label text, count int8", [item for item in tallies.items() if item[1]], id=run_id)
    return Run(*row)


def tallies(db: Session, run_id: int) -> dict[str, int]:
    return dict(db.rows("SELECT label, count FROM tallies WHERE run_id = :id AND count > 0", id=run_id))


def settle(db: Session, run: Run) -> Run:
    """With nothing under way, end the run or open its next depth level.

    The caller holds the run's lock. Whoever might still add URLs has work under way, so none can be missed here.
    """
    if run.state != RunState.RUNNING or run.under_way:
        return run
    due = db.value("SELECT min(due) FROM sites WHERE crawl_id = :id AND due IS NOT NULL", id=run.crawl_id)
    if due is None and run.widened_at and not run.spent_budget:  # Once, however many seeds have moved.
        sql = "INSERT INTO batches (crawl_id, run_id, job, entries, size) VALUES (:crawl, :id, 'widen', :none, 0)"
        db.rows(sql, crawl=run.crawl_id, id=run.id, none=b"")
        return count(db, run.id, {"chores": 1}, {}) or run
    if due is None or (run.spent_budget and not run.queued and run.done):
        return _end(db, run)
    if run.spent_budget:
        note = f"{flag(run.spent_budget)} was reached."
        return change(db, run.id, state=RunState.LIMITED.value, note=note, ended_at=db.now)
    if due < HELD:
        return run
    sql = "UPDATE sites SET due = :now WHERE crawl_id = :id AND due IS NOT NULL AND due <= :due"
    db.rows(sql, id=run.crawl_id, now=db.now, due=due)
    sql = f"UPDATE runs SET level = :level WHERE id = :id RETURNING {_COLUMNS}"
    return Run(*db.rows(sql, id=run.id, level=max(run.level, round(due - HELD)))[0])


def _end(db: Session, run: Run) -> Run:
    if run.queued:
        sql = """
            UPDATE sites SET blocked = 'its robots.txt redirects to a site that was given up' WHERE crawl_id = :id
            AND blocked IS NULL AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL AND EXISTS
                (SELECT 1 FROM urls WHERE state = 0 AND kind != 1 AND site_id = sites.id)"""
        db.rows(sql, id=run.crawl_id)
    sql = "SELECT origin, blocked FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL AND seeded > :no LIMIT 1"
    site = db.row(sql, id=run.crawl_id, no=Seeded.NO.value)
    note = f"{site[0]} was given up: {site[1]}." if site else None if run.good_seeds else NO_GOOD_SEED
    state = RunState.BLOCKED if note else RunState.COMPLETE
    return change(db, run.id, state=state.value, note=note, ended_at=db.now)
