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
from crawler.features.search.publication import await_index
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
_TICK, _BEAT_TICKS, _REST = 1.0, 4, 60.0


class ScheduleRunner:
    """Of all servers on one data folder, only the process that holds the lock acts."""

    def __init__(self, config: Config, stop: threading.Event) -> None:
        self._config, self._settings, self._stop = config, config.settings, stop
        self._lock = RunnerLock(self._settings, "/scheduler")
        self._name = f"server@{socket.gethostname()}/{os.getpid()}"
        self._polling: threading.Thread | None = None
        self._wants_polling = False
        self._resting: dict[str, float] = {}

    def run(self) -> None:
        said = None
        while not self._settings.redis_url and not self._stop.is_set():
            try:
                if has_database(self._settings) and self._lock.acquire():
                    with closing(open_database(self._settings)) as database:
                        self._lead(database)
            except Exception as error:
                if said != (said := str(error)):
                    log.warning("Schedules wait: %s", error, exc_info=not isinstance(error, CrawlerError))
            finally:
                self._wants_polling = False
                self._lock.release()
            self._stop.wait(_TICK / 4 if not said else _TICK)

    def _lead(self, database: Database) -> None:
        threading.Thread(target=self._finish_indexes, args=(database.read(crawls.names),), daemon=True).start()
        ticks = 0
        while not self._stop.wait(_TICK * bool(ticks)):
            if ticks % _BEAT_TICKS == 0:
                database.write(cluster.beat, self._name, [])
            self.tick(database)
            ticks += 1
        database.write(cluster.leave, self._name)

    def tick(self, database: Database) -> None:
        call_due(database, CrawlFilter.all_local())
        self._keep_polling(database)
        now = database.now()
        self._resting = {name: until for name, until in self._resting.items() if until > now}
        with suppress(HTTPException):  # There is no room for more just now.
            for crawl in database.read(crawls.running_on_schedule):
                self._launch(database, crawl, now, reopen=True)
            for crawl in database.read(crawls.due, 20 + len(self._resting)):
                self._launch(database, crawl, now, reopen=False)

    def _launch(self, database: Database, crawl: Crawl, now: float, *, reopen: bool) -> None:
        """A crawl that keeps failing is not taken up again every second, and holds up no other."""
        name = crawl.name
        if name in self._resting or self._is_running(name):  # Its last runner may still be finishing.
            return
        try:
            actions.launch(self._config, Submission(name, scheduled=True), reopen=reopen)
        except NotDueError:
            return
        except CrawlerError as error:
            log.warning("%s: %s", name, error)
            database.write(schedules.note_fault, crawl.id, str(error))
            self._resting[name] = now + _REST
        if reopen:
            self._resting[name] = now + _REST

    def _finish_indexes(self, names: list[str]) -> None:
        """An upgrade or a killed command may leave an index behind its crawl, even in who may search it."""
        for name in names:
            if self._stop.is_set() or self._is_running(name):
                continue
            try:
                await_index(name, data=self._config.data)
            except NotFoundError:  # It has been deleted meanwhile.
                continue
            except CrawlerError as error:
                log.warning("%s: %s", name, error)

    def _keep_polling(self, database: Database) -> None:
        crawl = database.read(crawls.named, WATCHES)
        run = database.read(runs.latest, crawl.id) if crawl else None
        is_ours = run is not None and run.is_local and run.state not in (RunState.PAUSED, RunState.CANCELLED)
        self._wants_polling = is_ours and bool(database.read(watches.after, "", 1))
        is_idle = not (self._polling and self._polling.is_alive()) and not self._is_running(WATCHES)
        if self._wants_polling and is_idle:
            self._polling = threading.Thread(target=self._poll, daemon=True)
            self._polling.start()

    def _poll(self) -> None:
        try:
            serve_watches(self._settings, lambda: self._wants_polling)
        except CrawlerError as error:
            log.warning("Watches wait: %s", error)
            self._stop.wait(_REST)

    def _is_running(self, name: str) -> bool:
        return bool(RunnerLock(self._settings, name).is_held())
