"""A forked process that runs one stage of a crawl, until its standard input ends."""

import os
import select
import sys
import threading
import time
from typing import NoReturn

from crawler.bus.base import Wakeup
from crawler.bus.pipes import PipeWakeup
from crawler.core.errors import CrawlerError
from crawler.core.states import Stage
from crawler.core.watchdog import watchdog
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.loop import fetch
from crawler.engine.parser.loop import parse
from crawler.extensions import EXTENSIONS
from crawler.local.faults import FaultReporter

STDIN = 0
STDOUT = 1
_STDERR = 2

# In seconds.
SHUTDOWN_GRACE = 5.0
_RETRY_DELAY = 1.0
_LONGEST_IDLE = 1.0


def wait_until_readable(source: int | Wakeup, timeout: float | None) -> bool:
    """Returns False if the time ran out first. A pipe whose other end has closed counts as readable."""
    readable, _, _ = select.select([source], [], [], timeout)
    return bool(readable)


class Worker:
    """Runs a stage's loop whenever it is woken. It takes over the context that it inherited from the supervisor."""

    def __init__(self, context: WorkerContext, stage: Stage, wakeup: PipeWakeup, faults: FaultReporter) -> None:
        self._context = context
        self._stage = stage
        self._wakeup = wakeup
        self._faults = faults
        self._stopping = threading.Event()

    def run(self) -> None:
        self._context.stopping = self._stopping.is_set
        self._context.watchdog = watchdog
        self._redirect_output()
        threading.Thread(target=self._stop_when_input_ends, daemon=True).start()

        while not self._stopping.is_set():
            try:
                self._run_stage()
                self._faults.end_outage()
            except CrawlerError as error:
                self._faults.report_unless_brief(error)
                self._stopping.wait(_RETRY_DELAY)
            if not self._stopping.is_set():
                wait_until_readable(self._wakeup, _LONGEST_IDLE)

        if self._stage == Stage.RENDER:
            from crawler.engine.parser.render import close_browser

            close_browser(self._context)

    def _run_stage(self) -> None:
        if self._stage == Stage.FETCH:
            fetch(self._context, extensions=EXTENSIONS)
        elif self._stage == Stage.PARSE:
            parse(self._context, extensions=EXTENSIONS)
        else:
            from crawler.engine.parser.render import render  # Few crawls need it, and asyncio is slow to import.

            render(self._context)

    def _redirect_output(self) -> None:
        """Send what the user's hooks print to standard error: it is no fault, nor is it data."""
        self._faults.use_own_descriptor()
        os.dup2(_STDERR, STDOUT)
        sys.stdout = sys.stderr

    def _stop_when_input_ends(self) -> NoReturn:
        wait_until_readable(STDIN, timeout=None)
        self._stopping.set()
        self._wakeup.notify()
        time.sleep(SHUTDOWN_GRACE)
        os._exit(1)
