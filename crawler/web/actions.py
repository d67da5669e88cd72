"""What the API and the dashboard can do to a crawl. None waits for a run: on one machine, a thread stays with it."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from fastapi import HTTPException

import crawler
from crawler.api import control
from crawler.api.crawl import run
from crawler.api.observer import Observer
from crawler.api.selection import UrlFilter
from crawler.api.status import Status
from crawler.core import logs
from crawler.core.errors import CrawlerError
from crawler.core.results import Start
from crawler.core.states import RunState
from crawler.engine.runs.submission import Submission
from crawler.features.search.publication import wait_for_index_by_name
from crawler.ui.server.config import Config
from crawler.web.start_policy import admit

if TYPE_CHECKING:
    from crawler.engine.runs.start import Started

log = logging.getLogger("crawler")
Action = Literal["pause", "resume", "cancel", "retry", "reindex", "publish", "unpublish", "confirm", "unschedule"]

_MOST_LOCAL_CRAWLS = 8  # Each takes a few processes.
_HANDOVER_SECONDS = 60.0  # Longer than a runner takes to finish its requests and stop.


def start(config: Config, request: Mapping[str, Any]) -> Status:
    """Start the crawl that a request from outside asks for, if the server's settings allow it."""
    return launch(config, admit(config, request))


def start_again(config: Config, name: str, changes: Mapping[str, Any]) -> Status:
    """Go on with a crawl, or begin its next run, with some `changes` to the request that would start it.

    The latest run's budgets hold, unless `changes` has others.
    """
    return launch(config, _admit_change(config, name, changes))


def go_on(config: Config, name: str, changes: Mapping[str, Any], *, retrying: UrlFilter | None = None) -> Status:
    """Resume the latest run within its budgets, or retry some of its URLs. An empty filter takes the failed ones."""
    submission = _admit_change(config, name, changes)
    work = partial(control.go_on, submission, retrying=retrying, data=config.data)
    return _start_in_thread(config, name, work)


def edit(config: Config, name: str, changes: Mapping[str, Any]) -> None:
    """Change a crawl's options or seeds as a start would, but start nothing."""
    control.edit(_admit_change(config, name, changes), data=config.data)
    threading.Thread(target=_finish_index, args=(config, name), daemon=True).start()


def release(config: Config, name: str, pattern: str) -> None:
    """Allow a pattern that was parked as a trap. A complete run goes on with its URLs, within its budgets."""
    status = crawler.status(name, data=config.data)
    allowed = dict.fromkeys([*status["options"].get("allow_trap", ()), pattern])
    changes = {"allow_trap": list(allowed)}
    if status["state"] == RunState.COMPLETE:
        launch(config, _admit_change(config, name, changes), reopen=True)
    else:
        edit(config, name, changes)


def launch(config: Config, submission: Submission, *, reopen: bool = False) -> Status:
    """Start a submission that needs no checking."""
    return _start_in_thread(config, submission.name, partial(run, config.settings, submission, reopen=reopen))


def act(config: Config, name: str, action: Action) -> Status:
    """Call the public function that `action` names, without waiting for a run or a new index."""
    call: Callable[[], Status] = partial(getattr(crawler, action), name, data=config.data)
    match action:
        case "resume" | "retry":
            return _start_in_thread(config, name, call)
        case "reindex":
            status = crawler.reindex(name, detach=True, data=config.data)
            threading.Thread(target=_finish_index, args=(config, name), daemon=True).start()
            return status
        case "confirm":  # It gives a count.
            call()
            return crawler.status(name, data=config.data)
        case _:
            return call()


def _admit_change(config: Config, name: str, changes: Mapping[str, Any]) -> Submission:
    """The submission that changes a crawl and keeps its budgets."""
    crawler.status(name, data=config.data)  # Refuses a crawl that has been deleted, which a URL would make anew.
    submission = admit(config, {**changes, "name": name})
    submission.keeps_budgets = True
    return submission


class _CrawlSlot:
    """One of the few places for crawls whose work this process does."""

    # The limit guards the machine, so the API, the dashboard and the schedules of a process all share it.
    _free_slots = threading.BoundedSemaphore(_MOST_LOCAL_CRAWLS)

    def __init__(self) -> None:
        self._is_held = False

    def acquire(self) -> bool:
        self._is_held = self._free_slots.acquire(blocking=False)
        return self._is_held

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._free_slots.release()


class _NotNeededError(Exception):
    """The cluster, another command or another thread is doing the work, so this thread need not stay."""


class _BackgroundRun(Observer):
    """Stays with a run in a thread, and passes the outcome of its start to the thread that asked for it."""

    def __init__(self, name: str, *, is_local: bool) -> None:
        self.start_outcome: Future[Start] = Future()
        self._name = name
        self._is_local = is_local
        self._leave_at: float | None = None
        self._slot = _CrawlSlot()
        if is_local and not self._slot.acquire():
            message = f"This server is running {_MOST_LOCAL_CRAWLS} crawls already. Wait, or use a cluster."
            raise HTTPException(429, message)

    def follow(self, work: Callable[[], Status]) -> None:
        try:
            with self:
                _log_ending(work())
        except _NotNeededError:
            pass
        except Exception as error:
            if self.start_outcome.done():
                log.error("%s: %s", self._name, error, exc_info=not isinstance(error, CrawlerError))
            else:
                self.start_outcome.set_exception(error)
        finally:
            self._slot.release()

    def started(self, submission: Submission, started: "Started", *, is_following: bool) -> None:
        self.start_outcome.set_result(started.result)
        if not self._is_local:
            raise _NotNeededError
        if is_following:  # Whoever has the crawl may be stopping, after a pause say, and then it falls to this thread.
            self._leave_at = time.monotonic() + _HANDOVER_SECONDS
            self._slot.release()

    def took_over(self) -> None:
        self._leave_at = None
        self._slot.acquire()  # The run goes on even if none is free.

    def progress(self, status: Status) -> None:
        if self._leave_at and time.monotonic() > self._leave_at:
            raise _NotNeededError


def _start_in_thread(config: Config, name: str, work: Callable[[], Status]) -> Status:
    """Call `work`, which runs a crawl, in a new thread. Returns as soon as the run is in the database."""
    background = _BackgroundRun(name, is_local=not config.settings.redis_url)
    threading.Thread(target=background.follow, args=(work,), daemon=True).start()
    start_outcome = background.start_outcome.result()

    status = crawler.status(name, data=config.data)
    status["start"] = start_outcome
    return status


def _finish_index(config: Config, name: str) -> None:
    try:
        wait_for_index_by_name(name, data=config.data)
    except CrawlerError as error:
        log.warning("%s: %s", name, error)


def _log_ending(status: Status) -> None:
    """Log how a run ended. It is a warning because the server shows nothing less, and nobody else is watching."""
    figures = {
        "done": status["counts"]["done"],
        "failed": status["counts"]["failed"],
        **status["changes"],
        "held": status["held_removals"],
    }
    counts = ", ".join(f"{count:,} {word}" for word, count in figures.items())
    ending = f"run {status['run']} is {status['state']}: {counts}. {status['note'] or ''}"
    logs.about(status["name"], logging.WARNING, ending.rstrip())
