"""Pause, resume, cancel, retry and release."""

from crawler.api.crawl import NO_DETACH, run
from crawler.api.lookup import Data, finding
from crawler.api.selection import Choice, Many
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.options import check
from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import LIVE, RunState, State
from crawler.engine.runs.submission import Submission
from crawler.models import endings, frontier, patterns, runs, scans
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import requeued


def pause(name: str | None = None, *, data: Data = None) -> Status:
    """Stop asking for pages until the crawl is resumed. Requests under way are finished and stored."""
    return _stop(name, data, RunState.PAUSED)


def cancel(name: str | None = None, *, data: Data = None) -> Status:
    """End the run, keeping its pages. The next start begins a new run."""
    return _stop(name, data, RunState.CANCELLED)


def resume(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Go on with an unfinished run, and wait for its end. A run that a budget ended goes on without budgets."""
    with finding(name, data, only_if_sole=True) as found:
        if found.run.state == RunState.CANCELLED or (found.run.state not in LIVE and not found.run.counts.queued):
            raise UsageError(f"The run is {found.run.state}, with nothing to resume. `crawler crawl` begins a new one.")
    return run(found.settings, Submission(found.crawl.name, detach=detach), reopen=True)


def retry(
    name: str | None = None, *, status: Many = None, match: str | None = None, detach: bool = False, data: Data = None
) -> Status:
    """Fetch some of the latest run's URLs again: the failed ones, or else those with a `status` or that `match`."""
    choice = Choice(status=status, match=match)

    def is_chosen(row: UrlRow) -> bool:
        states = (State.DONE, State.FAILED) if status or match else (State.FAILED,)
        return row.run == found.run.number and row.state in states and choice.takes(row.url, row.status)

    def requeue(db: Session, rows: list[UrlRow]) -> int:
        transaction = RunTransaction(db, found.run)
        moved = frontier.move(transaction, [(row, requeued(row, db.now)) for row in rows])
        transaction.close()
        return len(moved)

    with finding(name, data, only_if_sole=True) as found:
        if detach and not found.settings.redis_url:  # Refused before any URL is queued again.
            raise UsageError(NO_DETACH)
        chunks = (list(filter(is_chosen, chunk)) for chunk in scans.urls(found.database, found.crawl.id, 2000))
        if not sum(found.database.write(requeue, rows) for rows in chunks if rows):
            raise UsageError(f"No URL of {found.crawl.name!r} {'matches' if status or match else 'has failed'}.")
    return run(found.settings, Submission(found.crawl.name, detach=detach), reopen=True)


def release(pattern: str, name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Allow a pattern that was parked as a trap, in this run and later ones, and fetch its URLs."""
    with finding(name, data, only_if_sole=True) as found:
        if pattern not in (parked := found.database.read(patterns.named, found.run.id, 100_000)):
            known = f"These are: {' '.join(parked[:10])}" if parked else "None is."
            raise UsageError(f"The pattern {pattern!r} is not parked in {found.crawl.name!r}. {known}")
    options = check({"allow_trap": [*found.crawl.options.get("allow_trap", ()), pattern]})
    return run(found.settings, Submission(found.crawl.name, options=options, detach=detach), reopen=True)


def _stop(name: str | None, data: Data, state: RunState) -> Status:
    def write(db: Session) -> Run:
        now = runs.lock(db, found.run.id)  # So that an ending is not overwritten.
        # A blocked or limited run would be resumed by the next start, unless it is cancelled.
        allowed = (*LIVE, RunState.BLOCKED, RunState.LIMITED) if state == RunState.CANCELLED else LIVE
        if now and now.is_rebuilding:
            raise UsageError(f"{found.crawl.name!r} is not running. {now.note}")
        if now and now.state == RunState.SCHEDULED:
            raise UsageError(f"{found.crawl.name!r} has not begun. `crawler unschedule` keeps it from starting.")
        if not now or now.state not in allowed:
            raise UsageError(f"{found.crawl.name!r} is not running: its run is {now.state if now else 'deleted'}.")
        if state == RunState.CANCELLED:
            return endings.end(db, now, state, None)
        return runs.change(db, now.id, state=state.value, note=None)

    with finding(name, data, only_if_sole=True) as found:
        return found.database.read(status_of, found.settings, found.crawl, found.database.write(write))
