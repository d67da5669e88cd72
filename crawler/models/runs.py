"""A run's row: its counters, its budgets, and what it takes to change them."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from crawler.core.options import BUDGETS
from crawler.core.states import RunState
from crawler.models.session import Session

_COUNTERS = (
    *("queued", "fetching", "fetched", "done", "failed", "skipped"),
    *("chores", "bytes", "stored", "not_due", "added", "changed", "removed"),
)
NO_GOOD_SEED = "No seed gave a page."
REBUILDING = "It is being rebuilt. If that was interrupted, run `crawler rebuild` again."
RUNNER_GONE = 5.0  # Seconds without a touch, after which a local run is taken to have no runner.
_NO_END = 2**31 - 1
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
    not_due: int
    added: int
    changed: int
    removed: int
    has_cookies: bool
    single: bool
    endless: bool
    horizon: float | None
    swept: bool
    refresh_at: float | None
    refreshed: int
    told: int | None
    rechecked: bool

    @property
    def finished(self) -> int:
        """The URLs that it has asked for and had the last word on."""
        return max(self.done + self.failed - self.not_due, 0)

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
        return (self.max_pages or float("inf")) - (
            self.fetching + self.fetched + self.done + self.failed - self.not_due
        )

    @property
    def spent_budget(self) -> str | None:
        """The budget that allows no more requests, even for URLs that are already leased."""
        if self.max_pages and self.finished >= self.max_pages:
            return "max_pages"
        if self.max_time and self.active >= self.max_time:
            return "max_time"
        return "max_bytes" if self.max_bytes and self.bytes >= self.max_bytes else None

    @property
    def may_render(self) -> bool:
        """Other budgets allow the pages that have been fetched to be finished."""
        return self.state == RunState.RUNNING and self.spent_budget != "max_time"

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
        SELECT {_COLUMNS} FROM runs WHERE NOT is_local AND NOT endless AND (state = 'running' OR touched_at > :since)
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
        UPDATE runs SET {", ".join(f"{name} = {name} + :{name}" for name in _COUNTERS)},
            active = active + CASE WHEN state = 'running' AND :now - touched_at BETWEEN 0 AND {_LONGEST_TICK}
                THEN :now - touched_at ELSE 0 END,
            touched_at = CASE WHEN :now > touched_at THEN :now ELSE touched_at END
        WHERE id = :id RETURNING {_COLUMNS}"""
    if not (row := db.row(sql, id=run_id, now=db.now, **{name: counters.get(name, 0) for name in _COUNTERS})):
        return None
    sql = """
        INSERT INTO tallies (run_id, label, count) SELECT :id, label, count FROM batch WHERE true
        ON CONFLICT (run_id, label) DO UPDATE SET count = tallies.count + excluded.count"""
    db.bulk(sql, "label text, count int8", [item for item in tallies.items() if item[1]], id=run_id)
    return Run(*row)


def lock(db: Session, run_id: int) -> Run | None:
    """The run as it is now. It cannot end or change before this transaction does."""
    return count(db, run_id, {}, {})


def last_whole(db: Session, crawl_id: int, *, before: int = _NO_END) -> int:
    """The number of the last run that went over the whole site, or 0."""
    sql = "SELECT number FROM runs WHERE crawl_id = :id AND number < :before AND whole ORDER BY number DESC LIMIT 1"
    return db.value(sql, id=crawl_id, before=before) or 0


def finished_by(db: Session, crawl_id: int, number: int) -> int:
    """How many URLs one of a crawl's runs asked for."""
    sql = "SELECT done + failed - not_due FROM runs WHERE crawl_id = :id AND number = :number"
    return int(db.value(sql, id=crawl_id, number=number) or 0)


def number_at(db: Session, crawl_id: int, at: float) -> int:
    """Of the run that was the latest then."""
    sql = "SELECT max(number) FROM runs WHERE crawl_id = :id AND started_at <= :at"
    return int(db.value(sql, id=crawl_id, at=at) or 0)


def last_complete(db: Session, crawl_id: int) -> int:
    """The number of the last run that followed every link, or 0."""
    sql = "SELECT max(number) FROM runs WHERE crawl_id = :id AND state = 'complete' AND NOT single"
    return db.value(sql, id=crawl_id) or 0


def endless(db: Session, only: int) -> Run | None:
    """The run that polls the watches, if it is running."""
    row = db.row(f"SELECT {_COLUMNS} FROM runs WHERE state = 'running' AND endless AND {SERVED}", only=only)
    return Run(*row) if row else None


def to_refresh(db: Session, only: int) -> list[int]:
    """A run that has done nothing but its last refresh is left alone, or it might never end."""
    sql = f"""
        SELECT id FROM runs WHERE state = 'running' AND {SERVED} AND refresh_at <= :now
        AND queued > 0 AND done + failed > refreshed"""
    return [row[0] for row in db.rows(sql, only=only, now=db.now)]


def tallies(db: Session, run_id: int) -> dict[str, int]:
    return dict(db.rows("SELECT label, count FROM tallies WHERE run_id = :id AND count > 0", id=run_id))


def note_examples(db: Session, run_id: int, examples: Mapping[str, str]) -> None:
    """Keep the first message of each fault that has been tallied."""
    sql = """
        UPDATE tallies SET example = batch.example FROM batch
        WHERE run_id = :id AND tallies.label = batch.label AND tallies.example IS NULL"""
    db.bulk(sql, "label text, example text", list(examples.items()), id=run_id)


def commonest_fault(db: Session, run_id: int) -> str | None:
    """A message of the exception that a hook or an extractor raised most often."""
    sql = """
        SELECT example FROM tallies WHERE run_id = :id AND example IS NOT NULL AND count > 0
        ORDER BY count DESC, label LIMIT 1"""
    return db.value(sql, id=run_id)  # type: ignore[no-any-return]


def pause(db: Session, run_id: int, note: str) -> str | None:
    """Gives its crawl's name, if it was running."""
    sql = """
        UPDATE runs SET state = 'paused', note = :note, revision = revision + 1 WHERE id = :id AND state = 'running'
        RETURNING (SELECT name FROM crawls WHERE crawls.id = crawl_id)"""
    return db.value(sql, id=run_id, note=note)  # type: ignore[no-any-return]
