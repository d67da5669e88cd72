"""How the supervisor and its workers tell the command that started them of a fault."""

import os
import time
from contextlib import suppress

from crawler.core.errors import CrawlerError, DiskFullError, UnavailableError

_LONGEST_OUTAGE = 30.0  # Seconds that the database or the store may stay away before the command gives up.


class FaultReporter:
    """Writes faults, one a line, to a pipe. The command stops the crawl when it reads the first."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._outage_since: float | None = None

    def use_own_descriptor(self) -> None:
        """Go on through a duplicate of the descriptor, so that the original can be redirected."""
        self._descriptor = os.dup(self._descriptor)

    def report(self, fault: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._descriptor, f"{fault}\n".encode(errors="replace"))

    def report_unless_brief(self, error: CrawlerError) -> None:
        """Report an error, unless it is an outage that may yet pass."""
        if self._outage_since is None:
            self._outage_since = time.monotonic()
        may_pass = isinstance(error, UnavailableError) and not isinstance(error, DiskFullError)
        if not may_pass or time.monotonic() - self._outage_since > _LONGEST_OUTAGE:
            self.report(str(error))

    def end_outage(self) -> None:
        self._outage_since = None
