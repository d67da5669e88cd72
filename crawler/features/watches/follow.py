"""Have the watches polled, and give their changes as they come."""

import time
from collections.abc import Iterator
from typing import Any

from crawler.core.errors import CrawlerError, UnavailableError
from crawler.core.results import Change
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState, State
from crawler.engine.workers import missing_workers, worker_hint
from crawler.features.changes.feed import Feed
from crawler.features.watches import poll_queue, sql
from crawler.features.watches.blocked_sites import fail_blocked
from crawler.features.watches.sql import Watch
from crawler.features.watches.standing_run import local_runner, open_watches, start_run
from crawler.models import endings, frontier, runs, sites, webhook_calls
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

# In seconds.
_READ_EVERY = 0.1
_LONGEST_HOST_WAIT = 15.0  # For a host that is paused, when each watch is polled once.
_LONGEST_ROUND = 900.0  # For another process to poll them all.


def follow(settings: Settings, shared: dict[str, Any], *, once: bool, only_due: bool) -> Iterator[Change]:
    """Give each change from now on. With `once`, end when one round of polls is over."""
    with open_watches(settings) as (database, crawl), local_runner(settings) as runner:
        feed = Feed(database, crawl)
        began = database.now()
        cursor = _FeedCursor(feed)
        is_polling_here = bool(runner and runner.prepare())
        if settings.redis_url:
            _check_workers(database)

        # Whoever else is polling goes on afterwards, so its run must not become one that ends.
        is_single = once and is_polling_here
        run = start_run(settings, database, shared, once=is_single, force=not only_due, unattended=is_polling_here)
        one_round = None
        if once:
            one_round = _Round(database, run, began, only_due=only_due, is_polling_here=is_polling_here)

        while True:
            if runner:  # This takes over if the other process goes.
                runner.serve(crawl.id)
            try:
                is_over = one_round is not None and one_round.finish_if_over()
                yield from cursor.read_new()
                if is_over and not _has_unanswered_webhooks(database, crawl.id):
                    return
            except UnavailableError:
                if once:
                    raise
            time.sleep(_READ_EVERY)


class _FeedCursor:
    """A place in the feed of changes, which begins at its end."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._cursor = feed.end()

    def read_new(self) -> Iterator[Change]:
        end = self._feed.end()  # The cursor moves on even if the log's new entries hold no change.
        for change in self._feed.read(self._cursor):
            yield change
            self._cursor = change["cursor"] or self._cursor
            end = self._cursor
        self._cursor = end


class _Round:
    """One poll of each watch, or of each that is due."""

    def __init__(self, database: Database, run: Run, began: float, *, only_due: bool, is_polling_here: bool) -> None:
        self._database = database
        self._run = run
        self._began = began
        self._is_polling_here = is_polling_here
        # The watches that have not been polled yet, each with its count of polls at the start.
        # They are noted even for a run that is to end, because another process may make it endless.
        self._awaited = database.write(self._begin, only_due=only_due)

    def finish_if_over(self) -> bool:
        """Whether the round is over. If so, the watches of sites that were given up get their failures."""
        if not self._database.read(self._is_over):
            return False
        while self._is_polling_here and self._database.read(sites.given_up, self._run.crawl_id):
            self._database.write(self._fail_blocked)
        return True

    def _begin(self, db: Session, *, only_due: bool) -> dict[int, int]:
        """An endless run is made to poll the chosen watches now."""
        watches = sql.after(db, "", sql.NO_LIMIT)
        if only_due:
            watches = [watch for watch in watches if watch.next_at <= self._began]
        if self._run.plan.endless:
            transaction = RunTransaction(db, self._run)
            poll_queue.enqueue(transaction, watches, due=0)
            transaction.close()
        return {watch.id: watch.polls for watch in watches}

    def _is_over(self, db: Session) -> bool:
        """Whether each watch has been polled, or its host is paused for longer than is worth waiting."""
        run = runs.get(db, self._run.id)
        if not run:
            raise CrawlerError("The watches have been deleted.")
        if run.state != RunState.RUNNING:
            return True
        if run.plan.single:
            return not run.counts.under_way and _is_far_off(endings.next_due(db, run), db.now)

        watches = sql.get(db, self._awaited).values()
        unpolled = [watch for watch in watches if watch.polls == self._awaited[watch.id]]
        self._awaited = {watch.id: watch.polls for watch in unpolled}
        if not unpolled or db.now > self._began + _LONGEST_ROUND:
            return True
        return db.now > self._began + _LONGEST_HOST_WAIT and _are_held_by_their_hosts(db, unpolled)

    def _fail_blocked(self, db: Session) -> None:
        fail_blocked(db, runs.get(db, self._run.id) or self._run)


def _are_held_by_their_hosts(db: Session, watches: list[Watch]) -> bool:
    """Whether all of these watches are due, and none of their sites may be asked soon."""
    rows = frontier.read(db, [watch.url_id for watch in watches])
    if not all(row.state == State.QUEUED and not row.due for row in rows):
        return False
    their_sites = sites.get(db, {watch.site_id for watch in watches}).values()
    return all(_is_far_off(site.due, db.now) for site in their_sites)


def _is_far_off(due: float | None, now: float) -> bool:
    return due is not None and due > now + _LONGEST_HOST_WAIT


def _check_workers(database: Database) -> None:
    unserved_queues = database.read(missing_workers)
    if unserved_queues:
        raise CrawlerError(worker_hint(unserved_queues[0]))


def _has_unanswered_webhooks(database: Database, crawl_id: int) -> bool:
    unanswered, *_ = database.read(webhook_calls.summary, crawl_id)
    return unanswered > 0
