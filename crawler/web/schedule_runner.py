"""On one machine the server does what a cluster's workers would: it starts scheduled runs, and polls the watches."""

import logging
import os
import socket
import threading
from contextlib import closing, suppress

from fastapi import HTTPException

from crawler.api.lookup import has_database
from crawler.api.runner_lock import RunnerLock
from crawler.core.errors import CrawlerError, NotFoundError
from crawler.core.options import WATCHES
from crawler.core.states import RunState
from crawler.engine.runs.start import NotDueError
from crawler.engine.runs.submission import Submission
from crawler.features.changes.webhooks import call_due
from crawler.features.search.publication import wait_for_index_by_name
from crawler.features.watches import sql as watches
from crawler.features.watches.api import serve_watches
from crawler.models import cluster, crawls, runs, schedules
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.ui.server.config import Config
from crawler.web import actions

log = logging.getLogger("crawler")

_TICK_SECONDS = 1.0
_STANDBY_SECONDS = 0.25  # Between looks for a database and a free lock.
_COOLDOWN_SECONDS = 60.0
_TICKS_PER_HEARTBEAT = 4
_STARTS_PER_TICK = 20


class ScheduleRunner:
    """Starts due runs, calls webhooks and polls watches, until `stop` is set.

    Of all servers on one data folder, only the process that holds the lock acts.
    """

    def __init__(self, config: Config, stop: threading.Event) -> None:
        self._config = config
        self._settings = config.settings
        self._stop = stop
        self._lock = RunnerLock(self._settings, "/scheduler")  # No crawl's name has a slash.
        self._name = f"server@{socket.gethostname()}/{os.getpid()}"
        self._polling_thread: threading.Thread | None = None
        self._wants_polling = False
        self._cooldown_ends: dict[str, float] = {}  # By the crawl's name.

    def run(self) -> None:
        if self._settings.redis_url:  # The cluster's workers do all this.
            return

        last_fault = None
        while not self._stop.is_set():
            try:
                self._lead_if_free()
            except Exception as error:
                if str(error) != last_fault:
                    log.warning("Schedules wait: %s", error, exc_info=not isinstance(error, CrawlerError))
                last_fault = str(error)
            finally:
                self._wants_polling = False
                self._lock.release()
            self._stop.wait(_TICK_SECONDS if last_fault else _STANDBY_SECONDS)

    def tick(self, database: Database) -> None:
        """Do whatever is due now."""
        call_due(database, CrawlFilter.all_local())
        self._keep_polling(database)

        now = database.now()
        self._cooldown_ends = {name: ends_at for name, ends_at in self._cooldown_ends.items() if ends_at > now}
        with suppress(HTTPException):  # There is no room for more crawls just now.
            for crawl in database.read(crawls.running_on_schedule):
                self._launch(database, crawl, now, reopen=True)
            # Those that are cooling down may be among the due ones, and must not crowd out the rest.
            for crawl in database.read(crawls.due, _STARTS_PER_TICK + len(self._cooldown_ends)):
                self._launch(database, crawl, now, reopen=False)

    def _lead_if_free(self) -> None:
        if has_database(self._settings) and self._lock.acquire():
            with closing(open_database(self._settings)) as database:
                self._lead(database)

    def _lead(self, database: Database) -> None:
        crawl_names = database.read(crawls.names)
        threading.Thread(target=self._finish_indexes, args=(crawl_names,), daemon=True).start()

        ticks = 0
        while not self._stop.is_set():
            if ticks % _TICKS_PER_HEARTBEAT == 0:
                database.write(cluster.beat, self._name, queues=[])
            self.tick(database)
            ticks += 1
            self._stop.wait(_TICK_SECONDS)
        database.write(cluster.leave, self._name)

    def _launch(self, database: Database, crawl: Crawl, now: float, *, reopen: bool) -> None:
        """Start or resume a scheduled run. A cooldown keeps one that goes on failing from being tried every second."""
        name = crawl.name
        if name in self._cooldown_ends or self._is_running(name):  # Its last runner may still be finishing.
            return

        try:
            actions.launch(self._config, Submission(name, scheduled=True), reopen=reopen)
        except NotDueError:
            return
        except CrawlerError as error:
            log.warning("%s: %s", name, error)
            database.write(schedules.note_fault, crawl.id, str(error))
            self._cooldown_ends[name] = now + _COOLDOWN_SECONDS
        if reopen:
            self._cooldown_ends[name] = now + _COOLDOWN_SECONDS

    def _finish_indexes(self, crawl_names: list[str]) -> None:
        """Bring each crawl's index up to date.

        An upgrade or a killed command may leave one behind its crawl, even in who may search it.
        """
        for name in crawl_names:
            if self._stop.is_set() or self._is_running(name):
                continue
            try:
                wait_for_index_by_name(name, data=self._config.data)
            except NotFoundError:  # It has been deleted meanwhile.
                continue
            except CrawlerError as error:
                log.warning("%s: %s", name, error)

    def _keep_polling(self, database: Database) -> None:
        """Have a thread poll the watches for as long as there are any, unless another process polls them."""
        self._wants_polling = _has_local_watches(database)
        is_polling = self._polling_thread is not None and self._polling_thread.is_alive()
        if self._wants_polling and not is_polling and not self._is_running(WATCHES):
            self._polling_thread = threading.Thread(target=self._poll, daemon=True)
            self._polling_thread.start()

    def _poll(self) -> None:
        try:
            serve_watches(self._settings, is_wanted=lambda: self._wants_polling)
        except CrawlerError as error:
            log.warning("Watches wait: %s", error)
            self._stop.wait(_COOLDOWN_SECONDS)

    def _is_running(self, name: str) -> bool:
        return bool(RunnerLock(self._settings, name).is_held())


def _has_local_watches(database: Database) -> bool:
    """Whether there are watches that belong to this machine and have not been stopped."""
    crawl = database.read(crawls.named, WATCHES)
    if not crawl:
        return False

    run = database.read(runs.latest, crawl.id)
    if not run or not run.is_local or run.state in (RunState.PAUSED, RunState.CANCELLED):
        return False
    return database.read(watches.exist)
