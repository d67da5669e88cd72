"""What one transaction adds to its run's counters and tallies."""

import re
from collections import Counter
from collections.abc import Iterable

from crawler.core.priorities import PRIORITISED
from crawler.core.records import Event, UrlRow
from crawler.core.request_records import HookRequest
from crawler.core.runs import Run
from crawler.core.states import NOT_DUE, Kind, State
from crawler.models import runs
from crawler.models.runs import RunOverError
from crawler.models.session import Session

_STATE_WORDS = [state.word for state in State]  # A list, because they are looked up twice for every URL.
_NOT_THE_USERS_CHOICE = ("robots", "scope", "private", "too_long")  # Of the reasons to skip a request.
_PLACE = re.compile(r"\([^()]+, line \d+\)$")  # Ends a fault's message, as in "(hooks.py, line 12)".


class RunChanges:
    """Gathers a transaction's counts in memory, so that the run's row is locked last and briefly."""

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()  # By the fields of RunCounts.
        self.tallies: Counter[str] = Counter()  # By labels such as done:200 or skipped:robots.
        self._examples: dict[str, str] = {}  # The first message of each fault, by its label.

    def count(self, row: UrlRow, sign: int) -> None:
        """Add a URL in its state, or with a `sign` of -1 take it away."""
        state = row.state
        if row.kind != Kind.PAGE:
            if state in (State.FETCHING, State.FETCHED):
                self.counters["chores"] += sign
            return

        self.counters[_STATE_WORDS[state]] += sign
        if row.priority:
            self.tallies[PRIORITISED] += sign
        if row.reason == NOT_DUE:
            self.counters["not_due"] += sign
        if state == State.DONE:
            self.tallies[f"done:{row.status}"] += sign
        elif state > State.DONE:  # Failed or skipped.
            self.tallies[f"{_STATE_WORDS[state]}:{row.reason or row.status}"] += sign
        if row.via and row.via.request:
            self._count_request(row, row.via.request, sign)

    def _count_request(self, row: UrlRow, request: HookRequest, sign: int) -> None:
        """Tally what became of a hook's request, by what it was for. A redirect counts where it ends up."""
        status = row.status or 0
        if row.state == State.DONE and status < 300:
            outcome = "good"
        elif row.state == State.DONE and status >= 400:
            outcome = str(status)
        elif row.state == State.FAILED or row.reason in _NOT_THE_USERS_CHOICE:
            outcome = str(row.reason)
        else:
            return
        purpose = request.callback or ("files" if request.download else "the page hook")
        self.tallies[f"request:{outcome}:{purpose}"] += sign

    def count_fault(self, message: str, change: int = 1) -> None:
        """Tally a fault of a hook or an extractor. Faults are the same if their exception and their place are."""
        exception = message.partition(":")[0]
        match = _PLACE.search(message)
        place = match[0] if match else ""
        label = f"fault:{exception} {place}"
        self.tallies[label] += change
        self._examples.setdefault(label, message)

    def write(self, db: Session, run: Run, events: Iterable[Event]) -> Run:
        """Lock the run, add the counts and the changes among `events`, and give the run. Raises RunOverError."""
        self.counters.update(event.kind for event in events if event.kind and not event.is_shared)
        counted = runs.count(db, run.id, counters=self.counters, tallies=self.tallies)
        if counted is None or not counted.latest:
            raise RunOverError
        runs.note_examples(db, run.id, self._examples)
        return counted
