"""Start a run and wait for its end, and for its search index to catch up."""

import time
from contextlib import closing
from typing import TYPE_CHECKING

from crawler.api.local_runner import Runner
from crawler.api.status import Status, status_of
from crawler.core.errors import CrawlerError, UnavailableError
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState, Stage
from crawler.engine.context import find_store
from crawler.engine.runs.start import Started, start
from crawler.engine.runs.submission import Submission
from crawler.engine.workers import missing_workers
from crawler.models import batches, consumers, crawls, runs, webhook_calls
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session

if TYPE_CHECKING:
    from crawler.api.crawl import Observer

_POLL = 0.05
_REPORT = 0.5
_DRAIN = 5.0  # For what was under way when a run was paused or cancelled.
_OUTAGE = 60.0


def start_and_follow(
    settings: Settings, submission: Submission, runner: Runner | None, observer: "Observer", *, reopen: bool
) -> Status:
    with closing(open_database(settings)) as database:
        if runner:
            _check_browser(database, submission)
            find_store(settings, database)
            started = start(database, submission, is_local=True, reopen=reopen, unattended=runner.is_ours)
        else:
            started = _start_on_cluster(settings, database, submission, reopen)
        observer.started(submission, started, is_following=not (runner and runner.is_ours))
        run = started.run if submission.detach else _follow(settings, database, started, runner, observer)
        crawl = database.read(crawls.get, started.crawl.id) or started.crawl
        status = database.read(status_of, settings, crawl, run)
        status["start"] = started.answer
        return status


def _check_browser(database: Database, submission: Submission) -> None:
    kept = (
        crawl.options
        if (crawl := database.read(crawls.named, submission.name)) and "render" not in submission.reset
        else {}
    )
    if (kept | submission.options).get("render", "never") != "never":
        from crawler.net.browser import find_browser

        find_browser()


def _start_on_cluster(settings: Settings, database: Database, submission: Submission, reopen: bool) -> Started:
    from crawler.bus import broker
    from crawler.bus.celery_app import check_peers, redis_bus

    broker.check(settings.redis_url or "")
    check_peers(bus := redis_bus(settings), database, is_worker=False)
    started = start(database, submission, is_local=False, reopen=reopen)
    bus.notify(Stage.PARSE)
    return started


def _has_drained(db: Session, run: Run) -> bool:
    """What has been set aside for a broken hook is not worth waiting for."""
    return not run.counts.under_way or (not run.counts.fetching and batches.any_aside(db, run.id))


def _has_more_to_do(db: Session, run: Run) -> bool:
    """Whether a consumer is behind, or its webhook has not been tried yet."""
    if not run.is_local and Stage.PARSE in missing_workers(db):
        return False
    cursors = consumers.of_crawl(db, run.crawl_id)
    if any(not cursor.is_current and not cursor.is_stuck for cursor in cursors):
        return True
    return bool(webhook_calls.summary(db, run.crawl_id)[0])


def _follow(
    settings: Settings, database: Database, started: Started, runner: Runner | None, observer: "Observer"
) -> Run:
    reported_at = running_at = answered_at = time.monotonic()
    while True:
        if runner:
            if not runner.is_ours and runner.prepare():
                observer.took_over()
            runner.serve(started.crawl.id)
        now = time.monotonic()
        try:
            if not (run := database.read(runs.get, started.run.id)):
                raise CrawlerError(f"The crawl {started.crawl.name!r} has been deleted.")
            if run.state == RunState.RUNNING:
                running_at = now
            elif (now - running_at > _DRAIN or database.read(_has_drained, run)) and not database.read(
                _has_more_to_do, run
            ):
                return run
            if now - reported_at >= _REPORT:
                observer.progress(database.read(status_of, settings, started.crawl, run))
                reported_at = now
            answered_at = now
        except UnavailableError:
            if now - answered_at > _OUTAGE:
                raise
        time.sleep(_POLL)
