"""The end of a run: the steps that it owes first, and how it is judged."""

from typing import NamedTuple

from crawler.core.notes import Cause, Note, read_note, stored
from crawler.core.options import flag
from crawler.core.readings import READING_VERSION
from crawler.core.runs import Run
from crawler.core.states import HELD, Job, RunState, Seeded
from crawler.models import crawls, doubts, edits, events, removals, runs, sites, webhook_calls
from crawler.models.conditions import IS_PLAIN_PAGE, IS_PRIORITISED_PAGE
from crawler.models.session import Session
from crawler.rules import run_verdicts
from crawler.rules.walls import WALL


class Ending(NamedTuple):
    """The state in which a run ends, and why."""

    state: RunState
    note: Note | None = None


def settle(db: Session, run: Run) -> Run:
    """If a run has nothing under way, end it, queue a job that it owes first, or open its next depth level.

    The caller holds the run's lock. Whoever might still add URLs has work under way, so none can be missed here.
    """
    if _have_edits_waited_enough(db, run):
        runs.change(db, run.id, announce_at=db.now + edits.LONGEST_WAIT)
        return _queue_job(db, run, Job.ANNOUNCE)
    if run.state != RunState.RUNNING or run.counts.under_way or run.plan.endless:
        return run

    due = next_due(db, run)
    if due is None or run.spent_budget:
        if run.plan.reading != READING_VERSION:  # The pages that it has not parsed have an earlier release's text.
            return _queue_job(db, runs.change(db, run.id, reading=READING_VERSION), Job.REREAD)
        job = _job_owed(db, run)
        if job:
            return _queue_job(db, run, job)
        ending = outcome(db, run)
        return end(db, run, ending.state, ending.note)
    if due >= HELD:
        return _open_level(db, run, level=int(due - HELD))
    return run


def next_due(db: Session, run: Run) -> float | None:
    """The earliest due time among the run's sites. None if none has anything to fetch."""
    sql = """
        SELECT min(due)
        FROM sites
        WHERE crawl_id = :crawl_id AND due IS NOT NULL
    """
    due: float | None = db.value(sql, crawl_id=run.crawl_id)
    return due


def outcome(db: Session, run: Run) -> Ending:
    """Judge a run that can do no more. This writes too: it gives up the sites that still wait for robots.txt."""
    budget = _budget_that_cut_it_short(db, run)
    if not budget:
        _give_up_on_robots(db, run)
        note = _lost_sites(db, run)
        if note:
            return Ending(RunState.BLOCKED, note)

    tallies = runs.tallies(db, run.id)
    note = run_verdicts.faults_of_code(run.counts, tallies)
    if note:
        return Ending(RunState.FAILED, note)

    has_held_removals = removals.count_held(db, run.crawl_id) > 0
    note = run_verdicts.poor_yield(run.counts, tallies, has_held_removals=has_held_removals)
    if note:
        return Ending(RunState.BLOCKED, note)

    if budget:
        return Ending(RunState.LIMITED, Note(Cause.BUDGET, flag(budget)))
    note = None if run.plan.single else run_verdicts.unmatched_selector(tallies)
    if note:
        return Ending(RunState.FAILED, note)
    return Ending(RunState.COMPLETE)


def end(db: Session, run: Run, state: RunState, note: Note | None) -> Run:
    """End a run in this state, and queue the webhook call that says so."""
    run = runs.change(db, run.id, state=state.value, note=note, ended_at=db.now)
    webhook_calls.add_ending(db, run)
    events.append(db, run, events=[])  # A turn for its consumers: the index settles its sites' templates now.
    return run


def _job_owed(db: Session, run: Run) -> Job | None:
    """The next of the jobs that come before the end."""
    if not run.spent_budget:
        if run.plan.widened_at:  # Once, however many seeds have moved.
            return Job.WIDEN
        if not run.plan.single and not run.plan.rechecked and _knows_earlier_pages(db, run):
            return Job.RECHECK
        if run.plan.owes_targets:
            return Job.TARGETS
    if run.plan.unsettled:
        return Job.SETTLE
    if _needs_sweep(db, run):
        return Job.SWEEP
    if run.plan.announce_at is not None:  # Last, because the sweep accepts edits that were in doubt.
        return Job.ANNOUNCE
    return None


def _knows_earlier_pages(db: Session, run: Run) -> bool:
    """Whether it has an earlier run, or replaces another crawl."""
    if run.number > 1:
        return True
    crawl = crawls.get(db, run.crawl_id)
    return crawl is not None and "replaces" in crawl.options


def _have_edits_waited_enough(db: Session, run: Run) -> bool:
    """Whether edits are to be announced before the end: the run is long, or it was stopped and has now come to rest."""
    if run.plan.announce_at is None or run.is_rebuilding:
        return False
    if run.state == RunState.RUNNING:
        return run.plan.announce_at <= db.now
    return not run.counts.under_way


def _needs_sweep(db: Session, run: Run) -> bool:
    """Whether any page may be gone, behind a wall, or left queued on a seed's site that was given up."""
    if removals.any_new(db, run.crawl_id) or doubts.exist(db, run.crawl_id):
        return True
    if run.plan.swept:
        return False
    if run.number > 1 or f"failed:{WALL}" in runs.tallies(db, run.id):
        return True
    return _describe_lost_site(db, run) is not None


def _queue_job(db: Session, run: Run, job: Job) -> Run:
    """The run's counters have been written already, so this counts the chore itself."""
    sql = """
        INSERT INTO batches (crawl_id, run_id, job, entries, size)
        VALUES (:crawl_id, :run_id, :job, :entries, 0)
    """
    db.execute(sql, crawl_id=run.crawl_id, run_id=run.id, job=job.value, entries=b"")
    return runs.count(db, run.id, counters={"chores": 1}, tallies={}) or run


def _open_level(db: Session, run: Run, level: int) -> Run:
    """Make due the sites whose URLs were held for this depth."""
    sql = """
        UPDATE sites
        SET due = :now
        WHERE crawl_id = :crawl_id AND due IS NOT NULL AND due < :next_level
    """
    db.execute(sql, crawl_id=run.crawl_id, now=db.now, next_level=HELD + level + 1)
    return runs.change(db, run.id, level=max(run.plan.level, level))


def _budget_that_cut_it_short(db: Session, run: Run) -> str | None:
    """The name of the budget that is spent, if the run had more to fetch."""
    if not run.spent_budget or next_due(db, run) is None:
        return None
    if run.counts.done and not run.counts.queued:  # Only chores were left.
        return None
    return run.spent_budget


def _give_up_on_robots(db: Session, run: Run) -> None:
    """Block the sites whose pages still wait for their robots.txt, which will never come now."""
    if not run.counts.queued:
        return
    sql = f"""
        UPDATE sites
        SET blocked = :note
        WHERE crawl_id = :crawl_id AND blocked IS NULL
            AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL
            AND EXISTS (
                SELECT 1 FROM urls WHERE {IS_PLAIN_PAGE} AND site_id = sites.id
                UNION ALL
                SELECT 1 FROM urls WHERE {IS_PRIORITISED_PAGE} AND site_id = sites.id
            )
    """
    db.execute(sql, crawl_id=run.crawl_id, note=stored(Note(Cause.ROBOTS_UNREACHABLE)))


def _lost_sites(db: Session, run: Run) -> Note | None:
    """The note, if half or more of the seeds' sites gave nothing or were given up."""
    example = _describe_lost_site(db, run)
    if run.plan.single:  # Its URLs are no seeds.
        return Note(Cause.SITES_LOST, example) if example else None
    seed_sites = sites.of_seeds(db, run.crawl_id)
    return run_verdicts.lost_sites(seed_sites.total, seed_sites.good, example)


def _describe_lost_site(db: Session, run: Run) -> str | None:
    """A sentence about one of the seeds' sites that was given up, if any was."""
    sql = """
        SELECT origin, blocked
        FROM sites
        WHERE crawl_id = :crawl_id AND blocked IS NOT NULL AND seeded > :not_seeded
        LIMIT 1
    """
    row = db.row(sql, crawl_id=run.crawl_id, not_seeded=Seeded.NO.value)
    if not row:
        return None
    origin, blocked = row
    return f"{origin} was given up: {read_note(blocked)}."
