"""The SQL for runs: find them, change them and add to their counters."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from crawler.core.notes import Note, read_note, stored
from crawler.core.runs import Budgets, Run, RunCounts, RunPlan, RunTimes
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

RUNNER_GONE = 5.0  # Seconds without a touch, after which a local run is taken to have no runner.
_NO_END = 2**31 - 1
_LONGEST_TICK = 5.0  # A longer silence was an outage, and does not count as running time.

_COUNTERS = RunCounts.__struct_fields__
_PARTS: dict[str, type[Struct]] = {"counts": RunCounts, "budgets": Budgets, "times": RunTimes, "plan": RunPlan}
_OWN_COLUMNS = [name for name in Run.__struct_fields__ if name not in _PARTS]
_PART_COLUMNS = [name for part in _PARTS.values() for name in part.__struct_fields__]
_COLUMNS = ", ".join(_OWN_COLUMNS + _PART_COLUMNS)


class RunOverError(Exception):
    """The crawl has been deleted or has begun a newer run, so this transaction's work is not wanted."""


def _run_from(row: tuple[Any, ...]) -> Run:
    values = iter(row)
    fields = dict(zip(_OWN_COLUMNS, values, strict=False))
    fields["note"] = read_note(fields["note"])
    for name, part in _PARTS.items():
        fields[name] = part(*islice(values, len(part.__struct_fields__)))
    return Run(**fields)


def get(db: Session, run_id: int) -> Run | None:
    row = db.row(f"SELECT {_COLUMNS} FROM runs WHERE id = :id", id=run_id)
    return _run_from(row) if row else None


def latest(db: Session, crawl_id: int) -> Run | None:
    sql = f"SELECT {_COLUMNS} FROM runs WHERE crawl_id = :id ORDER BY number DESC LIMIT 1"
    row = db.row(sql, id=crawl_id)
    return _run_from(row) if row else None


def running(db: Session, crawl_ids: set[int]) -> list[Run]:
    sql = f"SELECT {_COLUMNS} FROM runs WHERE state = 'running' AND crawl_id = batch.id"
    return [_run_from(row) for row in db.each(sql, "id int", [(each,) for each in crawl_ids])]


def quiet(db: Session, crawl_filter: CrawlFilter) -> list[int]:
    """Running runs that no transaction has touched lately, so that none has looked at their time budget."""
    sql = (
        f"SELECT id FROM runs WHERE state = 'running' AND {SERVED} AND touched_at < :since ORDER BY touched_at LIMIT 50"
    )
    return [row[0] for row in db.rows(sql, since=db.now - 0.5, **crawl_filter.parameters)]


def on_cluster(db: Session, ended_since: float) -> list[Run]:
    """The cluster's live runs, and those that have just ended."""
    sql = f"""
        SELECT {_COLUMNS} FROM runs WHERE NOT is_local AND NOT endless AND (state = 'running' OR touched_at > :since)
        ORDER BY id DESC LIMIT 200"""
    return [_run_from(row) for row in db.rows(sql, since=ended_since)]


def create(db: Session, crawl_id: int, number: int) -> Run:
    db.rows("UPDATE runs SET latest = false WHERE crawl_id = :id AND latest", id=crawl_id)
    sql = f"""
        INSERT INTO runs (crawl_id, number, latest, state, is_local, epoch, started_at, touched_at)
        VALUES (:id, :number, true, 'running', false, '', :now, :now) RETURNING {_COLUMNS}"""
    return _run_from(db.rows(sql, id=crawl_id, number=number, now=db.now)[0])


def change(db: Session, run_id: int, /, **columns: Any) -> Run:
    """Set columns, and tell workers to read the crawl again."""
    if "note" in columns:
        columns["note"] = stored(columns["note"])
    changes = "".join(f"{name} = :{name}, " for name in columns)
    sql = f"UPDATE runs SET {changes} revision = revision + 1 WHERE id = :id RETURNING {_COLUMNS}"
    if not (row := db.row(sql, id=run_id, **columns)):
        raise RunOverError
    return _run_from(row)


def pause_all(db: Session, crawl_filter: CrawlFilter, note: Note) -> list[str]:
    """Gives the names of the crawls that were running."""
    sql = f"""
        UPDATE runs SET state = 'paused', note = :note, touched_at = :now WHERE state = 'running' AND {SERVED}
        RETURNING (SELECT name FROM crawls WHERE crawls.id = crawl_id)"""
    return [row[0] for row in db.rows(sql, **crawl_filter.parameters, note=stored(note), now=db.now)]


def widened(db: Session, run: Run) -> None:
    """The links of its earlier pages have been offered again. The mark stays if the scope has grown once more."""
    db.rows("UPDATE runs SET widened_at = NULL WHERE id = :id AND widened_at = :at", id=run.id, at=run.plan.widened_at)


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
    return _run_from(row)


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


def endless(db: Session, crawl_filter: CrawlFilter) -> Run | None:
    """The run that polls the watches, if it is running."""
    row = db.row(
        f"SELECT {_COLUMNS} FROM runs WHERE state = 'running' AND endless AND {SERVED}", **crawl_filter.parameters
    )
    return _run_from(row) if row else None


def to_refresh(db: Session, crawl_filter: CrawlFilter) -> list[int]:
    """A run that has done nothing but its last refresh is left alone, or it might never end."""
    sql = f"""
        SELECT id FROM runs WHERE state = 'running' AND {SERVED} AND refresh_at <= :now
        AND queued > 0 AND done + failed > refreshed"""
    return [row[0] for row in db.rows(sql, now=db.now, **crawl_filter.parameters)]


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


def pause(db: Session, run_id: int, note: Note) -> str | None:
    """Gives its crawl's name, if it was running."""
    sql = """
        UPDATE runs SET state = 'paused', note = :note, revision = revision + 1 WHERE id = :id AND state = 'running'
        RETURNING (SELECT name FROM crawls WHERE crawls.id = crawl_id)"""
    return db.value(sql, id=run_id, note=stored(note))  # type: ignore[no-any-return]
