"""The transaction that ends a run, and how the run is judged."""

from crawler.core.options import flag
from crawler.core.states import HELD, INTERNAL_ERROR, RunState, Seeded
from crawler.models import doubts, removals, runs, sites, webhook_calls
from crawler.models.runs import NO_GOOD_SEED, Run
from crawler.models.session import Session
from crawler.rules.searchable import FEW
from crawler.rules.walls import LOCKED, WALL

Ending = tuple[RunState, str | None]  # With a note about it.
_NO_LOSS = (LOCKED, "pdf_locked", "too_large")  # Such pages are not for us, or not wanted.


def settle(db: Session, run: Run) -> Run:
    """With nothing under way, end the run or open its next depth level.

    The caller holds the run's lock. Whoever might still add URLs has work under way, so none can be missed here.
    """
    if run.state != RunState.RUNNING or run.under_way or run.endless:
        return run
    due = next_due(db, run)
    if due is None and not run.spent_budget:
        if run.widened_at:  # Once, however many seeds have moved.
            return _chore(db, run, "widen")
        if run.number > 1 and not run.single and not run.rechecked:
            return _chore(db, run, "recheck")
    if due is None or run.spent_budget:
        if _needs_sweep(db, run):
            return _chore(db, run, "sweep")
        return end(db, run, *outcome(db, run))
    if due < HELD:
        return run
    level = int(due - HELD)
    sql = "UPDATE sites SET due = :now WHERE crawl_id = :id AND due IS NOT NULL AND due < :next_level"
    db.rows(sql, id=run.crawl_id, now=db.now, next_level=HELD + level + 1)
    return runs.change(db, run.id, level=max(run.level, level))


def next_due(db: Session, run: Run) -> float | None:
    return db.value("SELECT min(due) FROM sites WHERE crawl_id = :id AND due IS NOT NULL", id=run.crawl_id)  # type: ignore[no-any-return]


def outcome(db: Session, run: Run) -> Ending:
    """How a run that can do no more ends."""
    is_limited = bool(run.spent_budget and next_due(db, run) is not None and (run.queued or not run.done))
    if not is_limited:
        _give_up_on_robots(db, run)
        if note := _blockage(db, run):
            return RunState.BLOCKED, note
    tallies = runs.tallies(db, run.id)
    if note := _failure(run, tallies):
        return RunState.FAILED, note
    if note := _poor_yield(db, run, tallies):
        return RunState.BLOCKED, note
    if is_limited:
        return RunState.LIMITED, f"{flag(run.spent_budget or '')} was reached."
    return RunState.COMPLETE, None


def end(db: Session, run: Run, state: RunState, note: str | None) -> Run:
    run = runs.change(db, run.id, state=state.value, note=note, ended_at=db.now)
    webhook_calls.add_ending(db, run)
    return run


def _needs_sweep(db: Session, run: Run) -> bool:
    if removals.any_new(db, run.crawl_id) or doubts.exist(db, run.crawl_id):
        return True
    if run.swept:
        return False
    return run.number > 1 or f"failed:{WALL}" in runs.tallies(db, run.id) or _one_given_up(db, run) is not None


def _give_up_on_robots(db: Session, run: Run) -> None:
    if not run.queued:
        return
    sql = """
        UPDATE sites SET blocked = 'its robots.txt redirects to a site that was given up' WHERE crawl_id = :id
        AND blocked IS NULL AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL AND EXISTS
            (SELECT 1 FROM urls WHERE state = 0 AND kind != 1 AND site_id = sites.id)"""
    db.rows(sql, id=run.crawl_id)


def _blockage(db: Session, run: Run) -> str | None:
    """The note, if half or more of the seeds' sites gave nothing or were given up."""
    given_up = _one_given_up(db, run)
    if run.single:  # Its URLs are no seeds.
        return given_up
    found = sites.of_seeds(db, run.crawl_id)
    if found.good * 2 > found.total:
        return None
    if found.total > 1 and (found.good or given_up):
        share = f"{found.total - found.good:,} of the seeds' {found.total:,} sites gave nothing or were given up."
        return f"{share} {given_up}" if given_up else share
    return given_up or NO_GOOD_SEED


def _one_given_up(db: Session, run: Run) -> str | None:
    sql = "SELECT origin, blocked FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL AND seeded > :no LIMIT 1"
    site = db.row(sql, id=run.crawl_id, no=Seeded.NO.value)
    return f"{site[0]} was given up: {site[1]}." if site else None


def _poor_yield(db: Session, run: Run, tallies: dict[str, int]) -> str | None:
    """The note, if its sites answered, but most pages failed or were suddenly refused, or all were empty."""
    lost = run.failed - sum(tallies.get(f"failed:{reason}", 0) for reason in _NO_LOSS)
    if lost > FEW and lost > run.done:
        return f"{lost:,} of its {run.done + run.failed:,} pages failed."
    refused = tallies.get("done:401", 0) + tallies.get("done:403", 0)
    if refused * 2 > run.done and removals.count_held(db, run.crawl_id):
        return f"{refused:,} of its {run.done:,} pages were refused."
    if 0 < tallies.get("page:kept", 0) <= tallies.get("page:shell", 0):
        return "Its pages are empty until their scripts have run. See --render."
    return None


def _failure(run: Run, tallies: dict[str, int]) -> str | None:
    """The note, if our code failed on any page, or the user's on most."""
    passed_over = tallies.get(f"skipped:{INTERNAL_ERROR}", 0)
    if passed_over:
        return f"A fault in the crawler itself kept it from reading {passed_over:,} of the pages. The log has more."
    faulty_pages = tallies.get("page:fault", 0)
    if faulty_pages * 2 > tallies.get("page:kept", 0):
        return f"A hook or an extractor failed on {faulty_pages:,} of {tallies.get('page:kept', 0):,} pages."
    faulty_urls = tallies.get("skipped:hook_error", 0)
    if faulty_urls and faulty_urls >= run.done + run.failed + run.queued + tallies.get("skipped:hook", 0):
        return f"The URL hook failed on {faulty_urls:,} URLs."
    return None


def _chore(db: Session, run: Run, job: str) -> Run:
    sql = "INSERT INTO batches (crawl_id, run_id, job, entries, size) VALUES (:crawl, :id, :job, :none, 0)"
    db.rows(sql, crawl=run.crawl_id, id=run.id, job=job, none=b"")
    return runs.count(db, run.id, {"chores": 1}, {}) or run
