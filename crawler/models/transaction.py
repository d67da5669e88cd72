"""Collects what a transaction does to URLs, and at its end brings the sites and the run up to date."""

import re
from collections import Counter, defaultdict
from typing import Any

from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.states import NOT_DUE, SOFT_404, Kind, State
from crawler.models import endings, events, runs, samples, sites, webhook_calls
from crawler.models.runs import Run, RunOverError
from crawler.models.session import Session
from crawler.models.sites import Outcomes
from crawler.rules.walls import WALL

_WORDS = [state.word for state in State]
_PLACE = re.compile(r"\([^()]+, line \d+\)$")


class RunTransaction:
    def __init__(self, db: Session, run: Run) -> None:
        self.db, self.run = db, run
        self.counters: Counter[str] = Counter()
        self.changed_sites: set[int] = set()  # Their due times must be worked out again.
        self.events: list[Event] = []
        self.new_url: UrlId | None = None  # One that this transaction brings into the run.
        self.tallies: Counter[str] = Counter()
        self._spent: Counter[int] = Counter()
        self._outcomes: defaultdict[int, Outcomes] = defaultdict(Outcomes)
        self._examples: dict[str, str] = {}
        self._edits: defaultdict[str, dict[int, Any]] = defaultdict(dict)

    def moved(self, before: UrlRow | None, after: UrlRow) -> None:
        if before is not None and before.run == self.run.number:
            self._count(before, -1)
        elif after.kind == Kind.PAGE:
            self.new_url = after.url_id
        self._count(after, 1)

    def count_fault(self, message: str, change: int = 1) -> None:
        """Of a hook or an extractor. Faults are the same if their exception and their place are."""
        kind = message.partition(":")[0]
        place = _PLACE.search(message)
        label = f"fault:{kind} {place[0] if place else ''}"
        self.tallies[label] += change
        self._examples.setdefault(label, message)

    def edit_site(self, site_id: int, **columns: Any) -> None:
        self.changed_sites.add(site_id)
        for name, value in columns.items():
            self._edits[name][site_id] = value
        if "catch_all" in columns:
            self.events.append(Event(UrlId(site_id, b"")))  # With no key, it stands for the site.

    def close(self) -> Run:
        spent = {site: change for site, change in self._spent.items() if change}
        outcomes = {site: change for site, change in self._outcomes.items() if change != Outcomes()}
        sites.lock(self.db, self.changed_sites | spent.keys() | outcomes.keys())
        sites.count_outcomes(self.db, outcomes)
        for column, values in self._edits.items():
            sites.edit(self.db, column, values)
        sites.schedule(
            self.db, {site: spent.get(site, 0) for site in self.changed_sites | spent.keys()}, self.run.level
        )
        self.counters.update(event.kind for event in self.events if event.kind)
        run = runs.count(self.db, self.run.id, self.counters, self.tallies)
        if run is None or not run.latest:
            raise RunOverError
        runs.note_examples(self.db, run.id, self._examples)
        if self.events:
            events.append(self.db, run, self.events)
            if any(event.watch for event in self.events):
                webhook_calls.add_changes(self.db, run)
        samples.take(self.db, self.run, run)
        return endings.settle(self.db, run)

    def _count(self, row: UrlRow, sign: int) -> None:
        state = row.state
        if state == State.QUEUED:
            self.changed_sites.add(row.url_id.site)
        if row.kind != Kind.PAGE:
            self.counters["chores"] += sign * (state in (State.FETCHING, State.FETCHED))
            return
        self.counters[_WORDS[state]] += sign
        if row.reason == NOT_DUE:
            self.counters["not_due"] += sign
        elif State.QUEUED < state < State.SKIPPED:
            self._spent[row.url_id.site] += sign
        if state >= State.DONE:
            self.tallies[f"{_WORDS[state]}:{row.status if state == State.DONE else row.reason or row.status}"] += sign
        if row.reason == WALL:
            self._outcomes[row.url_id.site].walls += sign
        if row.depth == 0:
            self._count_seed(row, sign)

    def _count_seed(self, row: UrlRow, sign: int) -> None:
        """A seed that redirects counts where it ends up."""
        status = (row.status or 0) if row.state == State.DONE else 0
        if 300 <= status < 400:
            return
        self._outcomes[row.url_id.site].seeds += sign
        if 200 <= status < 300 and row.reason != SOFT_404:
            self._outcomes[row.url_id.site].good_seeds += sign
