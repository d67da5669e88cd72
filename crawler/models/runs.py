"""The SQL for runs: find them, change them and add to their counters."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from crawler.core.notes import Note, read_note, stored
from crawler.core.readings import READING_VERSION
from crawler.core.runs import Budgets, Run, RunCounts, RunPlan, RunTimes
from crawler.core.states import RunState
from crawler.models.batch_table import one_column
from crawler.models.conditions import IS_RUNNING
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Row, Session

RUNNER_GONE = 5.0  # Seconds without a touch, after which a local run is taken to have no runner.
_QUIET_AFTER = 0.5  # Seconds without a touch.
_LONGEST_TICK = 5.0  # A longer silence was an outage, and does not count as running time.
_MOST_QUIET = 50  # Runs that are listed at once.
_MOST_ON_CLUSTER = 200
_LAST_NUMBER = 2**31 - 1

# A Run's row is flat. Its own columns are selected first, and then those of each of its parts in turn.
_PARTS: dict[str, type[Struct]] = {"counts": RunCounts, "budgets": Budgets, "times": RunTimes, "plan": RunPlan}
_OWN_COLUMNS = [name for name in Run.__struct_fields__ if name not in _PARTS]
_PART_COLUMNS = [", ".join(part.__struct_fields__) for part in _PARTS.values()]
_COLUMNS = ", ".join(_OWN_COLUMNS + _PART_COLUMNS)

_COUNTERS = RunCounts.__struct_fields__
_ADD_TO_COUNTERS = ", ".join(f"{name} = {name} + :{name}" for name in _COUNTERS)
_TOUCH = f"""
    active = active + CASE
        WHEN {IS_RUNNING} AND :now - touched_at BETWEEN 0 AND {_LONGEST_TICK} THEN :now - touched_at
        ELSE 0
    END,
    touched_at = CASE WHEN :now > touched_at THEN :now ELSE touched_at END
"""
_CRAWL_NAME = "(SELECT name FROM crawls WHERE crawls.id = crawl_id)"


class RunOverError(Exception):
    """The crawl has been deleted or has begun a newer run, so this transaction's work is not wanted."""


def _run_from(row: Row) -> Run:
    values = iter(row)
    fields = {name: next(values) for name in _OWN_COLUMNS}
    fields["note"] = read_note(fields["note"])
    for name, part in _PARTS.items():
        fields[name] = part(*islice(values, len(part.__struct_fields__)))
    return Run(**fields)


def get(db: Session, run_id: int) -> Run | None:
    row = db.row(f"SELECT {_COLUMNS} FROM runs WHERE id = :id", id=run_id)
    return _run_from(row) if row else None


def latest(db: Session, crawl_id: int) -> Run | None:
    """A crawl's newest run, if it has one."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM runs
        WHERE crawl_id = :crawl_id
        ORDER BY number DESC
        LIMIT 1
    """
    row = db.row(sql, crawl_id=crawl_id)
    return _run_from(row) if row else None


def running(db: Session, crawl_ids: set[int]) -> list[Run]:
    """The runs of these crawls that are running."""
    # Without the LIMIT, Postgres may compare every crawl with every running run.
    sql = f"""
        SELECT {_COLUMNS}
        FROM runs
        WHERE {IS_RUNNING} AND crawl_id = batch.id
        LIMIT 1
    """
    return [_run_from(row) for row in db.each(sql, "id int", one_column(crawl_ids))]


def touch_busy(db: Session, crawl_filter: CrawlFilter) -> None:
    """Keep the clocks going of quiet runs that have pages under way and no time budget. They need nothing else."""
    sql = f"""
        UPDATE runs
        SET {_TOUCH}
        WHERE id IN (
            SELECT id
            FROM runs
            WHERE {IS_RUNNING} AND {SERVED} AND touched_at < :since AND fetching + fetched > 0 AND max_time IS NULL
            FOR UPDATE SKIP LOCKED
        )
    """
    db.execute(sql, now=db.now, since=db.now - _QUIET_AFTER, **crawl_filter.parameters)


def quiet(db: Session, crawl_filter: CrawlFilter) -> list[int]:
    """The ids of running runs that no transaction has touched lately, so that none has looked at their time budget."""
    sql = f"""
        SELECT id
        FROM runs
        WHERE {IS_RUNNING} AND {SERVED} AND touched_at < :since
        ORDER BY touched_at
        LIMIT {_MOST_QUIET}
    """
    return db.column(sql, since=db.now - _QUIET_AFTER, **crawl_filter.parameters)


def on_cluster(db: Session, ended_since: float) -> list[Run]:
    """The cluster's running runs, and those that have just ended, the newest first. Endless ones are left out."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM runs
        WHERE NOT is_local AND NOT endless AND ({IS_RUNNING} OR touched_at > :since)
        ORDER BY id DESC
        LIMIT {_MOST_ON_CLUSTER}
    """
    return [_run_from(row) for row in db.rows(sql, since=ended_since)]


def endless(db: Session, crawl_filter: CrawlFilter) -> Run | None:
    """The run that polls the watches, if it is running."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM runs
        WHERE {IS_RUNNING} AND endless AND {SERVED}
    """
    row = db.row(sql, **crawl_filter.parameters)
    return _run_from(row) if row else None


def to_refresh(db: Session, crawl_filter: CrawlFilter) -> list[int]:
    """The ids of the runs that are due to read their seeds and sitemaps again.

    A run that has done nothing but its last refresh is left alone, or it might never end.
    """
    sql = f"""
        SELECT id
        FROM runs
        WHERE {IS_RUNNING} AND {SERVED} AND refresh_at <= :now AND queued > 0 AND done + failed > refreshed
    """
    return db.column(sql, now=db.now, **crawl_filter.parameters)


def last_whole(db: Session, crawl_id: int, *, before: int = _LAST_NUMBER) -> int:
    """The number of the last run that went over the whole site, or 0."""
    sql = """
        SELECT number
        FROM runs
        WHERE crawl_id = :crawl_id AND number < :before AND whole
        ORDER BY number DESC
        LIMIT 1
    """
    return db.value(sql, crawl_id=crawl_id, before=before) or 0


def last_complete(db: Session, crawl_id: int) -> int:
    """The number of the last run that followed every link, or 0."""
    sql = f"""
        SELECT max(number)
        FROM runs
        WHERE crawl_id = :crawl_id AND state = '{RunState.COMPLETE.value}' AND NOT single
    """
    return db.value(sql, crawl_id=crawl_id) or 0


def number_at(db: Session, crawl_id: int, at: float) -> int:
    """The number of the run that was the latest at that time, or 0."""
    sql = """
        SELECT max(number)
        FROM runs
        WHERE crawl_id = :crawl_id AND started_at <= :at
    """
    return db.value(sql, crawl_id=crawl_id, at=at) or 0


def ids_by_number(db: Session, crawl_id: int, numbers: set[int]) -> dict[int, int]:
    sql = "SELECT number, id FROM runs WHERE crawl_id = :crawl_id AND number = batch.id"
    return dict(db.each(sql, "id int", one_column(numbers), crawl_id=crawl_id))


def count_finished(db: Session, crawl_id: int, number: int) -> int:
    """How many URLs one of a crawl's runs asked for."""
    sql = """
        SELECT done + failed - not_due
        FROM runs
        WHERE crawl_id = :crawl_id AND number = :number
    """
    return db.value(sql, crawl_id=crawl_id, number=number) or 0


def create(db: Session, crawl_id: int, number: int) -> Run:
    """Add a running run as the crawl's latest. From now on, work for the one before raises RunOverError."""
    db.execute("UPDATE runs SET latest = false WHERE crawl_id = :crawl_id AND latest", crawl_id=crawl_id)
    sql = f"""
        INSERT INTO runs (crawl_id, number, latest, state, is_local, epoch, started_at, touched_at, reading)
        VALUES (:crawl_id, :number, true, '{RunState.RUNNING.value}', false, '', :now, :now, coalesce(
            (SELECT reading FROM runs WHERE crawl_id = :crawl_id ORDER BY number DESC LIMIT 1), {READING_VERSION}
        ))
        RETURNING {_COLUMNS}
    """
    (row,) = db.rows(sql, crawl_id=crawl_id, number=number, now=db.now)
    return _run_from(row)


def change(db: Session, run_id: int, /, **columns: Any) -> Run:
    """Set columns, and tell workers to read the crawl again. Raises RunOverError if the run has been deleted."""
    if "note" in columns:
        columns["note"] = stored(columns["note"])
    assignments = [f"{name} = :{name}" for name in columns]
    assignments.append("revision = revision + 1")
    sql = f"""
        UPDATE runs
        SET {", ".join(assignments)}
        WHERE id = :id
        RETURNING {_COLUMNS}
    """
    row = db.row(sql, id=run_id, **columns)
    if not row:
        raise RunOverError
    return _run_from(row)


def pause(db: Session, run_id: int, note: Note) -> str | None:
    """Pause a run. Returns its crawl's name, or None if it was not running."""
    sql = f"""
        UPDATE runs
        SET state = '{RunState.PAUSED.value}', note = :note, revision = revision + 1
        WHERE id = :id AND {IS_RUNNING}
        RETURNING {_CRAWL_NAME}
    """
    name: str | None = db.value(sql, id=run_id, note=stored(note))
    return name


def pause_all(db: Session, crawl_filter: CrawlFilter, note: Note) -> list[str]:
    """Pause every running run that the filter serves, and give the names of their crawls."""
    sql = f"""
        UPDATE runs
        SET state = '{RunState.PAUSED.value}', note = :note, touched_at = :now
        WHERE {IS_RUNNING} AND {SERVED}
        RETURNING {_CRAWL_NAME}
    """
    return db.column(sql, note=stored(note), now=db.now, **crawl_filter.parameters)


def clear_widened(db: Session, run: Run) -> None:
    """Note that the links of a run's earlier pages have been enqueued again, unless its scope has grown once more."""
    sql = """
        UPDATE runs
        SET widened_at = NULL
        WHERE id = :id AND widened_at = :widened_at
    """
    db.execute(sql, id=run.id, widened_at=run.plan.widened_at)


def count(db: Session, run_id: int, *, counters: Mapping[str, int], tallies: Mapping[str, int]) -> Run | None:
    """Add to a run's counters, tallies and running time. Returns the run as it then is, unless it has been deleted.

    This takes the lock that puts a run's transactions in order, so it comes last.
    """
    sql = f"""
        UPDATE runs
        SET {_ADD_TO_COUNTERS}, {_TOUCH}
        WHERE id = :id
        RETURNING {_COLUMNS}
    """
    additions = {name: counters.get(name, 0) for name in _COUNTERS}
    row = db.row(sql, id=run_id, now=db.now, **additions)
    if not row:
        return None

    sql = """
        INSERT INTO tallies (run_id, label, count)
        SELECT :run_id, label, count FROM batch WHERE true
        ON CONFLICT (run_id, label) DO UPDATE
        SET count = tallies.count + excluded.count
    """
    changed_tallies = [(label, amount) for label, amount in tallies.items() if amount]
    db.bulk(sql, "label text, count int8", changed_tallies, run_id=run_id)
    return _run_from(row)


def lock(db: Session, run_id: int) -> Run | None:
    """Lock and touch a run, and give it as it is now. It cannot end or change before this transaction does."""
    return count(db, run_id, counters={}, tallies={})


def tallies(db: Session, run_id: int) -> dict[str, int]:
    """A run's counts by labels such as done:200 or skipped:robots."""
    sql = """
        SELECT label, count
        FROM tallies
        WHERE run_id = :run_id AND count > 0
    """
    return dict(db.rows(sql, run_id=run_id))


def note_examples(db: Session, run_id: int, examples: Mapping[str, str]) -> None:
    """Keep the first message of each fault that has been tallied. `examples` are by label."""
    sql = """
        UPDATE tallies
        SET example = batch.example
        FROM batch
        WHERE run_id = :run_id AND tallies.label = batch.label AND tallies.example IS NULL
    """
    db.bulk(sql, "label text, example text", list(examples.items()), run_id=run_id)


def commonest_fault(db: Session, run_id: int) -> str | None:
    """A message of the exception that a hook or an extractor raised most often."""
    sql = """
        SELECT example
        FROM tallies
        WHERE run_id = :run_id AND example IS NOT NULL AND count > 0
        ORDER BY count DESC, label
        LIMIT 1
    """
    message: str | None = db.value(sql, run_id=run_id)
    return message
