"""Live progress on standard error: one line kept up to date on a terminal, and a plain line every 10 s elsewhere."""

import os
import sys
import textwrap
import time
from collections import deque
from typing import TYPE_CHECKING

from crawler.api.crawl import Observer
from crawler.engine.runs.submission import Submission
from crawler.rules.rates import recent_rate
from crawler.rules.scope import folder_of
from crawler.rules.urls import origin_of
from crawler.ui.terminal import summaries
from crawler.ui.terminal.output import safe, say

if TYPE_CHECKING:
    from crawler.api.status import Status
    from crawler.engine.runs.start import Started

_PLAIN_EVERY = 10.0


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        self.name: str | None = None
        self.is_following = False
        self._recent: deque[tuple[float, int]] = deque(maxlen=50)
        self._said_at, self._drawn_lines = time.monotonic(), 0
        self._missing: list[str] = []

    def started(self, submission: Submission, started: "Started", *, is_following: bool) -> None:
        self.name, self.is_following = started.crawl.name, is_following
        where = " on the cluster" if not started.run.is_local else ", which another command is running" * is_following
        say(f"{started.how.capitalize()} run {started.run.number} of {self.name}{where}.")
        if started.inherited:
            say(f"Kept from before: {summaries.as_flags(started.inherited)} (--reset OPTION clears one)")
        answer = started.answer
        for each in answer["not_due"][:10] if submission.single else ():
            say(f"{each['url']} is not due until {each['due_at']}. --force fetches it now.")
        if answer["pages_not_due"]:
            due, later = answer["pages_due"], answer["pages_not_due"]
            say(f"Of the pages known, {due:,} are due and {later:,} are not. --force fetches all.")
        seed = None if submission.single else submission.first_seed
        if seed and "scope" not in started.crawl.options and folder_of(seed) != origin_of(seed) + "/":
            say(f"This covers all of {origin_of(seed)}. To stay under {folder_of(seed)}, add --scope prefix.")

    def took_over(self) -> None:
        self.is_following = False

    def progress(self, status: "Status") -> None:
        from crawler.engine.workers import worker_hint

        now, finished = time.monotonic(), status["counts"]["done"] + status["counts"]["failed"]
        self._recent.append((now, finished))
        line = summaries.progress_line(
            status, recent_rate(self._recent) if len(self._recent) > 1 else status["pages_per_second"]
        )
        for queue in status["missing_workers"]:
            if queue not in self._missing:
                self.clear()
                say(worker_hint(queue))
        self._missing = status["missing_workers"]
        if sys.stderr.isatty():
            self.draw([line])
        elif now - self._said_at >= _PLAIN_EVERY:
            say(line)
            self._said_at = now

    def draw(self, lines: list[str]) -> None:
        """Replace what was last drawn. Lines are folded here, so that it is known how many there are."""
        width = max((os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1, 20)
        folded = [part for line in lines for part in textwrap.wrap(safe(line), width, break_on_hyphens=False)]
        self.clear()
        sys.stderr.write("\n".join(folded))
        sys.stderr.flush()
        self._drawn_lines = len(folded)

    def clear(self) -> None:
        if self._drawn_lines:
            sys.stderr.write("\r" + "\x1b[A" * (self._drawn_lines - 1) + "\x1b[J")
            self._drawn_lines = 0
