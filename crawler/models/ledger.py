"""Collects what a transaction does to URLs, and at its end brings the sites and the run up to date."""

from collections import Counter, defaultdict
from typing import Any

from crawler.core.records import Ref, Row
from crawler.core.states import Kind, State
from crawler.models import events, runs, samples, sites
from crawler.models.runs import Run, RunOverError
from crawler.models.session import Session
from crawler.rules.listing import WITHDRAWING

_WORDS = [state.word for state in State]


class Ledger:
    def __init__(self, db: Session, run: Run) -> None:
        self.db, self.run = db, run
        self.counters: Counter[str] = Counter()
        self.changed_sites: set[int] = set()  # Their due times must be worked out again.
        self.news: set[Ref] = set()  # Pages for the event log. One with no key stands for its site.
        self._tallies: Counter[str] = Counter()
        self._spent: Counter[int] = Counter()
        self._edits: defaultdict[str, dict[int, Any]] = defaultdict(dict)

    def moved(self, before: Row | None, after: Row) -> None:
        is_this_run = before is not None and before.run == self.run.number
        if before and is_this_run:
            self._count(before, -1)
        self._count(after, 1)
        if before and after.kind == Kind.PAGE:
            is_withdrawn = after.reason in WITHDRAWING and (after.run > 1 or after.attempts)
            if is_withdrawn or (after.state == State.DONE) != (is_this_run and before.state == State.DONE):
                self.news.add(after.ref)

    def edit_site(self, site_id: int, **columns: Any) -> None:
        self.changed_sites.add(site_id)
        for name, value in columns.items():
            self._edits[name][site_id] = value
        if "catch_all" in columns:
            self.news.add(Ref(site_id, b""))

    def close(self) -> Run:
        spent = {site: change for site, change in self._spent.items() if change}
        sites.lock(self.db, self.changed_sites | spent.keys())
        for column, values in self._edits.items():
            sites.edit(self.db, column, values)
        sites.schedule(
            self.db, {site: spent.get(site, 0) for site in self.changed_sites | spent.keys()}, self.run.level
        )
        run = runs.count(self.db, self.run.id, self.counters, self._tallies)
        if run is None or not run.latest:
            raise RunOverError
        if self.news:
            events.append(self.db, run.crawl_id, self.news)
        samples.take(self.db, self.run, run)
        return runs.settle(self.db, run)

    def _count(self, row: Row, sign: int) -> None:
        state = row.state
        if state == State.QUEUED:
            self.changed_sites.add(row.ref.site)
        if row.kind != Kind.PAGE:
            self.counters["chores"] += sign * (state in (State.FETCHING, State.FETCHED))
            return
        self.counters[_WORDS[state]] += sign
        if State.QUEUED < state < State.SKIPPED:
            self._spent[row.ref.site] += sign
        if state >= State.DONE:
            self._tallies[f"{_WORDS[state]}:{row.reason or row.status}"] += sign
            if state == State.DONE and row.depth == 0 and (row.status or 0) // 100 == 2:
                self.counters["good_seeds"] += sign
