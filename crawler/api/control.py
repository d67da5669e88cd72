"""Pause, resume, cancel, retry, release and edit."""

import dataclasses

from msgspec.structs import replace

from crawler.api.crawl import NO_DETACH, run
from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.api.selection import Many, UrlFilter
from crawler.api.status import Status, status_of
from crawler.core.credentials import with_kept_headers
from crawler.core.errors import UsageError
from crawler.core.options import check, flag
from crawler.core.quantities import show_duration, show_size
from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import LIVE, URGENT, RunState, State
from crawler.engine.context import find_store
from crawler.engine.pages.announcer import announce_now
from crawler.engine.runs import edits
from crawler.engine.runs.choice import kept_budgets
from crawler.engine.runs.configuration import reconfigured
from crawler.engine.runs.manifest import record_start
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
    """Go on with an unfinished run, and wait for its end. A run whose budget is spent goes on without budgets."""
    with open_crawl(name, data, only_if_sole=True) as found:
        _check_can_resume(found.run)

    return run(found.settings, Submission(found.crawl.name, detach=detach), reopen=True)


def retry(
    name: str | None = None, *, status: Many = None, match: str | None = None, detach: bool = False, data: Data = None
) -> Status:
    """Fetch some of the latest run's URLs again: the failed ones, or else those with a `status` or that `match`.

    They make room for themselves under `max_pages`. A run that another budget ended goes on without budgets.
    """
    choice = UrlFilter(status=status, match=match)
    with open_crawl(name, data, only_if_sole=True) as found:
        if detach and not found.settings.redis_url:  # Refused before any URL is queued again.
            raise UsageError(NO_DETACH)
        _requeue_matching(found, choice)

    keeps_budgets = found.run.spent_budget == "max_pages"
    return run(found.settings, Submission(found.crawl.name, detach=detach, keeps_budgets=keeps_budgets), reopen=True)


def go_on(submission: Submission, *, retrying: UrlFilter | None, data: Data = None) -> Status:
    """Resume, or retry some URLs, with a submission that `keeps_budgets`. Refuses if those leave no room."""
    with open_crawl(submission.name, data) as found:
        if not retrying or found.run.state == RunState.CANCELLED:  # A retry would bring a cancelled run back.
            _check_can_resume(found.run)
        budgets = kept_budgets(reconfigured(found.crawl, found.run, submission), found.run)
        _check_has_room(replace(found.run, budgets=budgets), retrying=retrying)
        if retrying:
            _requeue_matching(found, retrying)

    return run(found.settings, submission, reopen=True)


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


def edit(submission: Submission, *, data: Data = None) -> None:
    """Change a crawl's options and seeds, and start nothing. A header that is given masked keeps its secret."""
    with open_crawl(submission.name, data) as (settings, database, crawl, _):
        if "header" in submission.options:
            headers = with_kept_headers(submission.options["header"], crawl.options.get("header", ()))
            submission = dataclasses.replace(submission, options=submission.options | {"header": headers})

        crawl, latest_run = edits.edit(database, crawl.id, submission)
        if latest_run.state != RunState.SCHEDULED:  # Or a rebuild would undo the change.
            record_start(find_store(settings, database), crawl, latest_run, database.now())


def _check_can_resume(latest_run: Run) -> None:
    if not latest_run.may_go_on:
        raise UsageError(f"The run is {latest_run.state}, with nothing to resume. `crawler crawl` begins a new one.")


def _check_has_room(latest_run: Run, *, retrying: UrlFilter | None) -> None:
    """Refuse to go on with a run whose budget would end it again at once."""
    if latest_run.state in LIVE and not retrying:  # It has yet to come to its end.
        return

    # Failed URLs give back their share of the pages. But if others are queued, those might take it.
    counts = latest_run.counts
    if retrying and not retrying.takes_all:  # A URL that is chosen goes first, on its own share.
        latest_run = replace(latest_run, budgets=replace(latest_run.budgets, max_pages=None))
    elif retrying and not counts.queued:
        latest_run = replace(latest_run, counts=replace(counts, failed=0))

    budget = latest_run.spent_budget
    if budget:
        used = {
            "max_pages": f"{counts.finished:,}",
            "max_time": show_duration(latest_run.times.active),
            "max_bytes": show_size(counts.bytes),
        }
        raise UsageError(f"Bad {flag(budget)}: the run has used {used[budget]}, so it needs more to fetch anything.")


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


def _requeue_matching(found: OpenCrawl, choice: UrlFilter) -> None:
    """Queue again the latest run's finished URLs that `choice` takes, or if it takes all then the failed ones."""
    states = {State.FAILED} if choice.takes_all else {State.DONE, State.FAILED}

    def is_chosen(row: UrlRow) -> bool:
        return row.run == found.run.number and row.state in states and choice.takes(row.url, row.status)

    total = 0
    for chunk in scans.urls(found.database, found.crawl.id, _RETRY_CHUNK):
        rows = [row for row in chunk if is_chosen(row)]
        if rows:
            total += found.database.write(_requeue, found.run, rows)
    if not total:
        condition = "has failed" if choice.takes_all else "matches"
        raise UsageError(f"No URL of {found.crawl.name!r} {condition}.")


def _requeue(db: Session, latest_run: Run, rows: list[UrlRow]) -> int:
    transaction = RunTransaction(db, latest_run)
    due = URGENT if latest_run.budgets else db.now  # Or the URLs that are queued already would use the budget up.
    moved = frontier.move(transaction, [(row, requeued(row, due)) for row in rows])
    transaction.close()
    return len(moved)
