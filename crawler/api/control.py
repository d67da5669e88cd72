"""Pause, resume, cancel, retry and release."""

from crawler.api.crawl import NO_DETACH, run
from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.api.selection import Many, UrlFilter
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.options import check
from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import LIVE, RunState, State
from crawler.engine.pages.announcer import announce_now
from crawler.engine.runs.submission import Submission
from crawler.models import endings, frontier, patterns, runs, scans
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import requeued

# A blocked or limited run would be resumed by the next start, unless it is cancelled.
_CANCELLABLE = (*LIVE, RunState.BLOCKED, RunState.LIMITED)
_RETRY_CHUNK = 2000
_MOST_PATTERNS = 100_000
_PATTERNS_SHOWN = 10


def pause(name: str | None = None, *, data: Data = None) -> Status:
    """Stop asking for pages until the crawl is resumed. Requests under way are finished and stored."""
    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, latest_run):
        paused = database.write(_pause, crawl.name, latest_run.id)
        paused = announce_now(database, paused)
        return database.read(status_of, settings, crawl, paused)


def cancel(name: str | None = None, *, data: Data = None) -> Status:
    """End the run, keeping its pages. The next start begins a new run."""
    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, latest_run):
        announce_now(database, latest_run)  # First, so that the webhook's call has them.
        cancelled = database.write(_cancel, crawl.name, latest_run.id)
        return database.read(status_of, settings, crawl, cancelled)


def resume(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Go on with an unfinished run, and wait for its end. A run that a budget ended goes on without budgets."""
    with open_crawl(name, data, only_if_sole=True) as found:
        state = found.run.state
        is_finished = state not in LIVE and not found.run.counts.queued
        if is_finished or state == RunState.CANCELLED:
            raise UsageError(f"The run is {state}, with nothing to resume. `crawler crawl` begins a new one.")

    return run(found.settings, Submission(found.crawl.name, detach=detach), reopen=True)


def retry(
    name: str | None = None, *, status: Many = None, match: str | None = None, detach: bool = False, data: Data = None
) -> Status:
    """Fetch some of the latest run's URLs again: the failed ones, or else those with a `status` or that `match`."""
    choice = UrlFilter(status=status, match=match)
    is_filtered = bool(status or match)
    states = {State.DONE, State.FAILED} if is_filtered else {State.FAILED}

    with open_crawl(name, data, only_if_sole=True) as found:
        if detach and not found.settings.redis_url:  # Refused before any URL is queued again.
            raise UsageError(NO_DETACH)
        if not _requeue_matching(found, states, choice):
            condition = "matches" if is_filtered else "has failed"
            raise UsageError(f"No URL of {found.crawl.name!r} {condition}.")

    return run(found.settings, Submission(found.crawl.name, detach=detach), reopen=True)


def release(pattern: str, name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Allow a pattern that was parked as a trap, in this run and later ones, and fetch its URLs."""
    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, latest_run):
        parked = database.read(patterns.traps, latest_run.id, _MOST_PATTERNS)

    if pattern not in parked:
        shown = " ".join(parked[:_PATTERNS_SHOWN])
        hint = f"These are: {shown}" if parked else "None is."
        raise UsageError(f"The pattern {pattern!r} is not parked in {crawl.name!r}. {hint}")

    already_allowed = crawl.options.get("allow_trap", ())
    options = check({"allow_trap": [*already_allowed, pattern]})
    return run(settings, Submission(crawl.name, options=options, detach=detach), reopen=True)


def _pause(db: Session, name: str, run_id: int) -> Run:
    _lock_to_stop(db, name, run_id, allowed=LIVE)
    return runs.change(db, run_id, state=RunState.PAUSED.value, note=None)


def _cancel(db: Session, name: str, run_id: int) -> Run:
    locked = _lock_to_stop(db, name, run_id, allowed=_CANCELLABLE)
    return endings.end(db, locked, RunState.CANCELLED, note=None)


def _lock_to_stop(db: Session, name: str, run_id: int, *, allowed: tuple[RunState, ...]) -> Run:
    """Lock a run, so that an ending is not overwritten, and refuse unless it is in one of the `allowed` states."""
    locked = runs.lock(db, run_id)
    if not locked:
        raise UsageError(f"{name!r} is not running: its run is deleted.")
    if locked.is_rebuilding:
        raise UsageError(f"{name!r} is not running. {locked.note}")
    if locked.state == RunState.SCHEDULED:
        raise UsageError(f"{name!r} has not begun. `crawler unschedule` keeps it from starting.")
    if locked.state not in allowed:
        raise UsageError(f"{name!r} is not running: its run is {locked.state}.")
    return locked


def _requeue_matching(found: OpenCrawl, states: set[State], choice: UrlFilter) -> int:
    """Queue again the latest run's URLs that are in one of `states` and that `choice` takes. Returns their number."""

    def is_chosen(row: UrlRow) -> bool:
        return row.run == found.run.number and row.state in states and choice.takes(row.url, row.status)

    total = 0
    for chunk in scans.urls(found.database, found.crawl.id, _RETRY_CHUNK):
        rows = [row for row in chunk if is_chosen(row)]
        if rows:
            total += found.database.write(_requeue, found.run, rows)
    return total


def _requeue(db: Session, latest_run: Run, rows: list[UrlRow]) -> int:
    transaction = RunTransaction(db, latest_run)
    moved = frontier.move(transaction, [(row, requeued(row, db.now)) for row in rows])
    transaction.close()
    return len(moved)
