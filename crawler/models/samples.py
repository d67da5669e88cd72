"""A run's counts over time, for plots. They thin out as the run goes on, so that a year has under 2,000."""

import math

from crawler.core.runs import Run
from crawler.models.session import Session

_DENSE = 120  # Seconds of a run in which each has a sample.


def _slot(run: Run) -> int:
    return int(run.times.active if run.times.active < _DENSE else _DENSE * (1 + math.log(run.times.active / _DENSE)))


def take(db: Session, before: Run, run: Run) -> None:
    if _slot(run) != _slot(before):
        sql = "INSERT INTO samples VALUES (:id, :slot, :active, :finished, :queued) ON CONFLICT DO NOTHING"
        db.rows(
            sql,
            id=run.id,
            slot=_slot(run),
            active=run.times.active,
            finished=run.counts.done + run.counts.failed,
            queued=run.counts.queued,
        )


def of_run(db: Session, run: Run) -> list[tuple[float, int, int]]:
    """Seconds of running, URLs finished and URLs queued, from the start until now."""
    sql = "SELECT active, finished, queued FROM samples WHERE run_id = :id AND active < :before ORDER BY slot"
    return [
        (0, 0, 0),
        *db.rows(sql, id=run.id, before=run.times.active - 0.5),
        (run.times.active, run.counts.done + run.counts.failed, run.counts.queued),
    ]
