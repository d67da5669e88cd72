"""Start and stop the processes that crawl on one machine.

They descend from a fresh interpreter, not from the caller, which may have threads or lack a `__main__` guard.
"""

import os
import select
import subprocess
from contextlib import suppress

from crawler.api.runner_lock import RunnerLock
from crawler.core.errors import CrawlerError
from crawler.core.processes import python_calling, signals_blocked
from crawler.core.settings import Settings

_MOST_RESTARTS = 5


class Runner:
    def __init__(self, settings: Settings, name: str, processes: int | None) -> None:
        self._settings, self._processes = settings, processes or _cores()
        self._lock = RunnerLock(settings, name)
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._is_serving, self._restarts = False, 0

    @property
    def is_ours(self) -> bool:
        return self._supervisor is not None

    def prepare(self) -> bool:
        """Unless another runner has the crawl, start loading the workers, which takes as long as starting the run."""
        if self._supervisor is None and self._lock.acquire():
            assert self._lock.descriptor is not None
            arguments = (self._settings.data, self._lock.owner, self._processes)
            with signals_blocked():  # This process then stops the rest in order.
                self._supervisor = subprocess.Popen(
                    python_calling("crawler.local.supervisor", "main", *arguments),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                    pass_fds=[self._lock.descriptor],
                )
        return self.is_ours

    def serve(self, crawl_id: int) -> None:
        """Call this often. It takes over from a runner that has gone, and raises any fault that stopped the workers."""
        if not self.prepare():
            return
        assert self._supervisor and self._supervisor.stdin and self._supervisor.stdout
        if not self._is_serving:
            with suppress(BrokenPipeError):
                self._supervisor.stdin.write(b"%d\n" % crawl_id)
            self._is_serving = True
        if self._supervisor.poll() is not None or select.select([self._supervisor.stdout], [], [], 0)[0]:
            self._restarts += 1
            if (fault := self.stop()) or self._restarts > _MOST_RESTARTS:
                raise CrawlerError(
                    fault or "The crawl's processes keep dying. Nothing is lost: run it again to resume."
                )

    def stop(self) -> str:
        """Returns when every process has ended, with the first fault that any reported."""
        output = self._supervisor.communicate()[0] if self._supervisor else b""
        self._supervisor, self._is_serving = None, False
        self._lock.release()
        return output.decode(errors="replace").partition("\n")[0]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
