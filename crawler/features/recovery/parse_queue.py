"""Wait for the parsers to do the jobs that a rebuild or a reparse has queued."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.api.local_runner import LocalRunner
from crawler.core import hooks
from crawler.core.errors import CrawlerError, HookError
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import Job
from crawler.models import batches, consumers, crawls
from crawler.models.consumers import ConsumerName
from crawler.models.database import Database

_POLL = 0.05


class ParseQueue:
    """Follows a run's work on the parse queue. `runner` does that work, or with None the cluster's workers do."""

    def __init__(self, database: Database, runner: LocalRunner | None) -> None:
        self._database = database
        self._runner = runner

    def drain(self, run: Run, job: Job | None = None, *, down_to: int = 0) -> None:
        """Wait until at most `down_to` of the run's batches are left, counting only those of `job` if it is given."""
        while self._database.read(batches.count_left, run.id, job, most=down_to + 1) > down_to:
            self._check_hooks(run)
            self._wait(run)

    def await_sink(self, run: Run) -> None:
        """Wait until the crawl's sink hook, if it has one, has had all that is logged now."""
        cursor = self._database.read(consumers.get, run.crawl_id, ConsumerName.SINK)
        goal = cursor.logged if cursor else 0
        while cursor and cursor.position < goal:
            if cursor.is_stuck:
                raise CrawlerError(f"The pages are parsed, but the sink hook keeps failing: {cursor.fault}.")
            self._wait(run)
            cursor = self._database.read(consumers.get, run.crawl_id, ConsumerName.SINK)

    def _wait(self, run: Run) -> None:
        if self._runner:
            self._runner.serve(run.crawl_id)
        time.sleep(_POLL)

    def _check_hooks(self, run: Run) -> None:
        """A worker that cannot load a hook sets its batch aside, and the wait would never end."""
        if not self._database.read(batches.any_aside, run.id):
            return
        crawl = self._database.read(crawls.get, run.crawl_id)
        if not crawl:
            return
        for option in hooks.HOOKS:
            if option in crawl.options:  # If it fails here too, the error gives the cause.
                hooks.load(crawl.options[option], crawl.options.get("hook_path", ()))
        raise HookError("A worker cannot load one of the crawl's hooks. Put its file where the workers find it.")


@contextmanager
def parse_queue(
    settings: Settings, database: Database, crawl_name: str, *, is_local: bool, processes: int | None = None
) -> Iterator[ParseQueue]:
    """If the run `is_local`, processes on this machine serve the queue, and are stopped afterwards."""
    if not is_local:
        yield ParseQueue(database, runner=None)
        return
    runner = LocalRunner(settings, crawl_name, processes)
    try:
        yield ParseQueue(database, runner)
    finally:
        runner.stop()
