"""What one transaction does to its run's sites: their counters, their columns and when each is next due."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from crawler.core.records import UrlRow
from crawler.core.states import NOT_DUE, SOFT_404, Kind, State
from crawler.models import sites
from crawler.models.session import Session
from crawler.models.sites import Outcomes
from crawler.rules.walls import WALL


class SiteChanges:
    """Gathered in memory, so that each site's row is locked and written once."""

    def __init__(self) -> None:
        self._to_schedule: set[int] = set()
        self._spent: Counter[int] = Counter()
        self._outcomes: defaultdict[int, Outcomes] = defaultdict(Outcomes)
        self._edits: defaultdict[str, dict[int, Any]] = defaultdict(dict)  # By column, then by site.

    def reschedule(self, site_ids: Iterable[int]) -> None:
        """Have their due times worked out again."""
        self._to_schedule.update(site_ids)

    def edit(self, site_id: int, columns: Mapping[str, Any]) -> None:
        self._to_schedule.add(site_id)
        for name, value in columns.items():
            self._edits[name][site_id] = value

    def count(self, row: UrlRow, sign: int) -> None:
        """Add a URL in its state, or with a `sign` of -1 take it away."""
        site_id = row.url_id.site
        if row.state == State.QUEUED:
            self._to_schedule.add(site_id)
        if row.kind != Kind.PAGE:
            return
        if row.reason != NOT_DUE and State.QUEUED < row.state < State.SKIPPED:
            self._spent[site_id] += sign
        if row.reason == WALL:
            self._outcomes[site_id].walls += sign
        if row.depth == 0:
            self._count_seed(row, sign)

    def write(self, db: Session, level: int) -> None:
        """`level` is the greatest depth that the run may fetch so far."""
        spent = dict.fromkeys(self._to_schedule, 0)
        for site_id, change in self._spent.items():
            if change:
                spent[site_id] = change
        outcomes = {site_id: change for site_id, change in self._outcomes.items() if change != Outcomes()}

        sites.lock(db, spent.keys() | outcomes.keys())
        sites.count_outcomes(db, outcomes)
        for column, values in self._edits.items():
            sites.edit(db, column, values)
        sites.schedule(db, spent, level)

    def _count_seed(self, row: UrlRow, sign: int) -> None:
        """A seed that redirects counts where it ends up."""
        status = row.status if row.state == State.DONE and row.status else 0
        if 300 <= status < 400:
            return
        outcomes = self._outcomes[row.url_id.site]
        outcomes.seeds += sign
        if 200 <= status < 300 and row.reason != SOFT_404:
            outcomes.good_seeds += sign
