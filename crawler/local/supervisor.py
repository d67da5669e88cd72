"""The processes of one machine's crawl: a supervisor that does the upkeep, and the workers that it forks.

Standard input is their lifeline. It brings the crawl's id, and its end, however the parent went, tells them to stop.
A fault that the user must hear of goes to standard output.
"""

import logging
import os
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from crawler.bus.pipes import PipeBus
from crawler.core.errors import CrawlerError, DiskFullError, UnavailableError
from crawler.core.processes import tune_memory
from crawler.core.settings import Settings
from crawler.core.states import Stage
from crawler.core.watchdog import watchdog
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.loop import fetch
from crawler.engine.frontier.leases import end_lease
from crawler.engine.maintenance import maintain
from crawler.engine.parser.loop import parse
from crawler.extensions import EXTENSIONS
from crawler.models import batches, leases
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.database import Database

_TICK = 0.2
_GRACE = 5.0
_OUTAGE = 30.0  # How long the database or the store may stay away before the command gives up.
_MOST_BROWSERS = 4
_MOST_DEATHS = 50  # In a minute.


def main(data: str, owner: str, processes: str) -> NoReturn:
    logging.basicConfig(format="crawler: %(message)s")
    if crawl_id := os.read(0, 100).strip():
        # One fetcher keeps about four parsers busy.
        stages = [Stage.FETCH] * max(int(processes) // 4, 1) + [Stage.PARSE] * int(processes)
        stages += [Stage.RENDER] * min(int(processes), _MOST_BROWSERS)
        tune_memory()
        _Supervisor(Settings.load(data), owner, int(crawl_id), stages).supervise()
    os._exit(0)


class _Supervisor:
    def __init__(self, settings: Settings, owner: str, crawl_id: int, stages: list[Stage]) -> None:
        self._stages, self._owner, self._bus = stages, owner, PipeBus(stages)
        self._stopping = threading.Event()
        self._context = WorkerContext(
            settings, Database(settings), self._bus, owner, CrawlFilter.one(crawl_id), stopping=self._stopping.is_set
        )
        self._workers: dict[int, int] = {}
        self._outage_since: float | None = None
        self._faults = 1

    def supervise(self) -> None:
        dead_owners, deaths = [self._owner], list[float]()
        while True:
            try:
                while dead_owners:
                    for lease in self._context.db.read(leases.owners, dead_owners[-1]):
                        end_lease(self._context.db, lease, lost=True)
                    dead_owners.pop()
                for number in set(range(len(self._stages))) - set(self._workers.values()):
                    if self._stages[number] != Stage.RENDER or self._has_pages_to_render():
                        self._fork(number)
                maintain(self._context, EXTENSIONS)
                self._outage_since = None
            except CrawlerError as error:
                self._endure(error)
            if select.select([0], [], [], _TICK)[0]:
                break
            for pid in [pid for pid in self._workers if os.waitpid(pid, os.WNOHANG)[0]]:
                del self._workers[pid]
                dead_owners.append(f"{self._owner}{pid}/")
                deaths = [at for at in deaths if at > time.monotonic() - 60] + [time.monotonic()]
            if len(deaths) > _MOST_DEATHS:
                self._report("The crawl's workers keep dying. Nothing is lost: run it again to resume.")
        self._reap()
        self._context.db.close()

    def _has_pages_to_render(self) -> bool:
        return self._context.db.read(batches.any_to_render, self._context.crawl_filter)

    def _reap(self) -> None:
        deadline = time.monotonic() + _GRACE
        for pid in self._workers:
            while not os.waitpid(pid, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                time.sleep(0.003)

    def _fork(self, number: int) -> None:
        self._context.db.close()  # A connection must not cross a fork.
        if pid := os.fork():
            self._workers[pid] = number
            return
        try:
            self._work(number)
        except MemoryError:  # Like any other death, this is blamed on the page only if it keeps happening.
            pass
        except Exception as error:
            traceback.print_exc()
            self._report(f"A worker met a bug ({error!r}). Nothing is lost.")
        finally:
            os._exit(0)

    def _work(self, number: int) -> None:
        context, stage = self._context, self._stages[number]
        context.owner, context.watchdog, self._bus.own = f"{self._owner}{os.getpid()}/", watchdog, number
        wakeup, self._faults = self._bus.listen(stage), os.dup(1)
        os.dup2(2, 1)  # What the user's hooks print is no fault, nor is it data.
        sys.stdout = sys.stderr

        def hold_lifeline() -> None:
            select.select([0], [], [])
            self._stopping.set()
            wakeup.notify()
            time.sleep(_GRACE)
            os._exit(1)

        threading.Thread(target=hold_lifeline, daemon=True).start()
        while not self._stopping.is_set():
            try:
                _loop_of(stage)(context)
                self._outage_since = None
            except CrawlerError as error:
                self._endure(error)
                self._stopping.wait(1)
            if not self._stopping.is_set():
                select.select([wakeup], [], [], 1)
        if stage == Stage.RENDER:
            from crawler.engine.parser.render import close_browser

            close_browser(context)

    def _endure(self, error: CrawlerError) -> None:
        self._outage_since = self._outage_since or time.monotonic()
        may_pass = isinstance(error, UnavailableError) and not isinstance(error, DiskFullError)
        if not may_pass or time.monotonic() - self._outage_since > _OUTAGE:
            self._report(str(error))

    def _report(self, fault: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._faults, f"{fault}\n".encode(errors="replace"))


def _loop_of(stage: Stage) -> Callable[[WorkerContext], object]:
    if stage == Stage.RENDER:
        from crawler.engine.parser.render import render  # Few crawls need it, and asyncio is slow to import.

        return render
    return partial(fetch if stage == Stage.FETCH else parse, extensions=EXTENSIONS)
