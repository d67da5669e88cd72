"""What the API and the dashboard can do to a crawl. None waits for a run: on one machine, a thread stays with it."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Literal

from fastapi import HTTPException

import crawler
from crawler.api.crawl import Observer, run
from crawler.api.status import Status
from crawler.core import logs
from crawler.core.errors import CrawlerError
from crawler.core.results import Start
from crawler.engine.runs.submission import Submission
from crawler.features.search.publication import await_index
from crawler.ui.server.config import Config
from crawler.ui.server.policy import admit

if TYPE_CHECKING:
    from crawler.engine.runs.start import Started

log = logging.getLogger("crawler")
Action = Literal["pause", "resume", "cancel", "retry", "reindex", "publish", "unpublish", "confirm", "unschedule"]
_MOST_LOCAL = 8  # Each takes a few processes.
_room = threading.BoundedSemaphore(_MOST_LOCAL)
_HANDOVER = 60.0  # Longer than a runner takes to finish its requests and stop.


class _Starting(Observer):
    """Tells of the start, and keeps count of the crawls whose work this process does."""

    def __init__(self, *, is_local: bool) -> None:
        self.outcome: Future[Start] = Future()
        self._is_local, self._has_room = is_local, is_local and _room.acquire(blocking=False)
        self._leave_at: float | None = None
        if is_local and not self._has_room:
            raise HTTPException(429, f"This server is running {_MOST_LOCAL} crawls already. Wait, or use a cluster.")

    def started(self, submission: Submission, started: "Started", *, is_following: bool) -> None:
        self.outcome.set_result(started.answer)
        if not self._is_local:
            raise _JoinedError
        if is_following:  # Whoever has the crawl may be stopping, after a pause say, and then it falls to this thread.
            self._leave_at = time.monotonic() + _HANDOVER
            self.give_room()

    def took_over(self) -> None:
        self._leave_at, self._has_room = None, _room.acquire(blocking=False)

    def progress(self, status: Status) -> None:
        if self._leave_at and time.monotonic() > self._leave_at:
            raise _JoinedError

    def give_room(self) -> None:
        if self._has_room:
            self._has_room = False
            _room.release()


class _JoinedError(Exception):
    """Another command or thread is doing the work, so this one need not stay."""


def start(config: Config, request: Mapping[str, Any]) -> Status:
    return launch(config, admit(config, request))


def launch(config: Config, submission: Submission, *, reopen: bool = False) -> Status:
    return _launch(config, submission.name, lambda: run(config.settings, submission, reopen=reopen))


def act(config: Config, name: str, action: Action) -> Status:
    data = config.data
    if action in ("resume", "retry"):
        return _launch(config, name, lambda: getattr(crawler, action)(name, data=data))
    if action == "confirm":
        crawler.confirm(name, data=data)
        return crawler.status(name, data=data)
    if action != "reindex":
        return getattr(crawler, action)(name, data=data)  # type: ignore[no-any-return]
    status = crawler.reindex(name, detach=True, data=data)

    def finish() -> None:
        try:
            await_index(name, data=data)
        except CrawlerError as error:
            log.warning("%s: %s", name, error)

    threading.Thread(target=finish, daemon=True).start()
    return status


def _launch(config: Config, name: str, work: Callable[[], Status]) -> Status:
    """Returns once the run is in the database."""
    starting = _Starting(is_local=not config.settings.redis_url)

    def stay() -> None:
        try:
            with starting:
                _log_ending(work())
        except _JoinedError:
            pass
        except Exception as error:
            if starting.outcome.done():
                log.error("%s: %s", name, error, exc_info=not isinstance(error, CrawlerError))
            else:
                starting.outcome.set_exception(error)
        finally:
            starting.give_room()

    threading.Thread(target=stay, daemon=True).start()
    answer = starting.outcome.result()
    status = crawler.status(name, data=config.data)
    status["start"] = answer
    return status


def _log_ending(status: Status) -> None:
    """As a warning, because the server shows nothing less, and nobody else is watching these runs."""
    figures = {"done": status["counts"]["done"], "failed": status["counts"]["failed"], **status["changes"]}
    counts = ", ".join(f"{count:,} {word}" for word, count in (figures | {"held": status["held_removals"]}).items())
    ending = f"run {status['run']} is {status['state']}: {counts}. {status['note'] or ''}"
    logs.about(status["name"], logging.WARNING, ending.rstrip())
