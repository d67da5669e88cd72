"""Run a crawl, on this machine or on the cluster, and follow it to its end."""

import logging
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

from crawler.api.local_runner import Runner
from crawler.api.runner_lock import RunnerLock
from crawler.core import logs
from crawler.core.errors import UsageError
from crawler.core.settings import LOCAL_REDIS, Settings
from crawler.engine.runs.submission import Submission, submit

if TYPE_CHECKING:
    from crawler.api.lookup import Data
    from crawler.api.status import Status
    from crawler.engine.runs.start import Started

NO_DETACH = f"--detach needs workers. Set CRAWLER_REDIS_URL to their Redis, such as {LOCAL_REDIS}, or leave it out."
_observer: ContextVar["Observer | None"] = ContextVar("observer", default=None)


class Observer:
    """Told how the runs that are started within its `with` block go. This one says nothing."""

    def __enter__(self) -> Self:
        self._token = _observer.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _observer.reset(self._token)

    def started(self, submission: Submission, started: "Started", *, is_following: bool) -> None:
        """`is_following`: the work is done by the cluster, or by another command on this machine."""

    def took_over(self) -> None:
        """The command that was doing the work has gone, and this one does it now."""

    def progress(self, status: "Status") -> None:
        pass


def crawl(url: str | Iterable[str] | None = None, *, data: "Data" = None, **options: Any) -> "Status":
    """Crawl from one URL or many, wait for the run to end, and give its status.

    Takes the options of `crawler crawl`, such as `name`, `max_pages` or `rate`. The work is done on this machine,
    or by the cluster if CRAWLER_REDIS_URL is set. Calling it again resumes an unfinished run.
    """
    return run(Settings.load(data), submit(url, options))


def run(settings: Settings, submission: Submission, *, reopen: bool = False) -> "Status":
    runner = None if settings.redis_url else Runner(settings, submission.name, submission.processes)
    try:
        if runner and not submission.detach:
            runner.prepare()
        elif runner and not RunnerLock(settings, submission.name).is_held():
            raise UsageError(NO_DETACH)
        if not submission.options.get("keep_bodies", True):
            logs.about(
                submission.name,
                logging.WARNING,
                "without bodies, `crawler rebuild` and `crawler reparse` cannot restore its pages",
            )
        from crawler.api.follow import start_and_follow  # Loaded while the runner's processes load too.

        return start_and_follow(settings, submission, runner, _observer.get() or Observer(), reopen=reopen)
    finally:
        if runner:
            runner.stop()
