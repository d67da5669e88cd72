"""The transaction that ends a run."""

from crawler.core.options import flag
from crawler.core.states import HELD, RunState, Seeded
from crawler.models import calls, removals, runs
from crawler.models.runs import NO_GOOD_SEED, Run
from crawler.models.session import Session


def settle(db: Session, run: Run) -> Run:
    """With nothing under way, end the run or open its next depth level.

    The caller holds the run's lock. Whoever might still add URLs has work under way, so none can be missed here.
    """
    if run.state != RunState.RUNNING or run.under_way or run.endless:
        return run
    due = next_due(db, run)
    if due is None and run.widened_at and not run.spent_budget:  # Once, however many seeds have moved.
        return _chore(db, run, "widen")
    if due is None or run.spent_budget:
        if (run.number > 1 and not run.swept) or removals.any_new(db, run.crawl_id):
            return _chore(db, run, "sweep")
        return end(db, run, *outcome(db, run))
    if due < HELD:
        return run
    sql = "UPDATE sites SET due = :now WHERE crawl_id = :id AND due IS NOT NULL AND due <= :due"
    db.rows(sql, id=run.crawl_id, now=db.now, due=due)
    return runs.change(db, run.id, level=max(run.level, round(due - HELD)))


def next_due(db: Session, run: Run) -> float | None:
    return db.value("SELECT min(due) FROM sites WHERE crawl_id = :id AND due IS NOT NULL", id=run.crawl_id)  # type: ignore[no-any-return]


def outcome(db: Session, run: Run) -> tuple[RunState, str | None]:
    """How a run that can do no more ends, and a note about it."""
    if run.spent_budget and next_due(db, run) is not None and (run.queued or not run.done):
        return RunState.LIMITED, f"{flag(run.spent_budget)} was reached."
    if run.queued:
        sql = """
            UPDATE sites SET blocked = 'its robots.txt redirects to a site that was given up' WHERE crawl_id = :id
            AND blocked IS NULL AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL AND EXISTS
                (SELECT 1 FROM urls WHERE state = 0 AND kind != 1 AND site_id = sites.id)"""
        db.rows(sql, id=run.crawl_id)
    sql = "SELECT origin, blocked FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL AND seeded > :no LIMIT 1"
    if site := db.row(sql, id=run.crawl_id, no=Seeded.NO.value):
        return RunState.BLOCKED, f"{site[0]} was given up: {site[1]}."
    return (RunState.COMPLETE, None) if run.good_seeds or run.single else (RunState.BLOCKED, NO_GOOD_SEED)


def end(db: Session, run: Run, state: RunState, note: str | None) -> Run:
    run = runs.change(db, run.id, state=state.value, note=note, ended_at=db.now)
    calls.add_ending(db, run)
    return run


def _chore(db: Session, run: Run, job: str) -> Run:
    sql = "INSERT INTO batches (crawl_id, run_id, job, entries, size) VALUES (:crawl, :id, :job, :none, 0)"
    db.rows(sql, crawl=run.crawl_id, id=run.id, job=job, none=b"")
    return runs.count(db, run.id, {"chores": 1}, {}) or run
