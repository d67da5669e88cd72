"""A run's counts over time, for plots. They thin out as the run goes on, so that a year has under 2,000."""

import math
from typing import NamedTuple

from crawler.core.runs import Run
from crawler.models.session import Session

_DENSE_SECONDS = 120  # At the start of a run, each of these has a sample.
_LEAST_FINAL_STEP = 0.5  # Seconds between the last stored sample and the present one.


class Sample(NamedTuple):
    """How far a run had come at one time."""

    seconds: float  # Of running.
    finished: int
    queued: int


def take(db: Session, before: Run, run: Run) -> None:
    """Store a sample, if the run has entered a new slot of time since it was as `before`."""
    slot = _slot(run)
    if slot == _slot(before):
        return
    sql = """
        INSERT INTO samples
        VALUES (:run_id, :slot, :seconds, :finished, :queued)
        ON CONFLICT DO NOTHING
    """
    db.execute(sql, run_id=run.id, slot=slot, **_sample_of(run)._asdict())


def of_run(db: Session, run: Run) -> list[Sample]:
    """A run's samples, beginning with its start and ending with the present."""
    sql = """
        SELECT active, finished, queued
        FROM samples
        WHERE run_id = :run_id AND active < :before
        ORDER BY slot
    """
    rows = db.rows(sql, run_id=run.id, before=run.times.active - _LEAST_FINAL_STEP)
    start = Sample(seconds=0, finished=0, queued=0)
    return [start, *map(Sample._make, rows), _sample_of(run)]


def _sample_of(run: Run) -> Sample:
    return Sample(seconds=run.times.active, finished=run.counts.done + run.counts.failed, queued=run.counts.queued)


def _slot(run: Run) -> int:
    """Slots last a second at first, and then grow in proportion to the time that has passed."""
    seconds = run.times.active
    if seconds < _DENSE_SECONDS:
        return int(seconds)
    return int(_DENSE_SECONDS * (1 + math.log(seconds / _DENSE_SECONDS)))
