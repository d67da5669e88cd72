"""Every change to a run's URLs goes through a RunTransaction, so that all that follows from it commits with it."""

from typing import Any

from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Kind
from crawler.models import edits, endings, events, runs, samples, webhook_calls
from crawler.models.run_changes import RunChanges
from crawler.models.session import Session
from crawler.models.site_changes import SiteChanges


class RunTransaction:
    """Collects what one database transaction does to a run. Call `close` last, before it commits."""

    def __init__(self, db: Session, run: Run) -> None:
        self.db = db
        self.run = run
        self.sites = SiteChanges()
        self.totals = RunChanges()
        self.events: list[Event] = []
        self.new_url: UrlId | None = None  # One that this transaction brings into the run.
        self.unsettles_requests = False  # The run must go over its requests before it ends.
        self.leaves_edits = False  # Some wait to be announced.

    def moved(self, before: UrlRow | None, after: UrlRow) -> None:
        """Count a URL's change of state. `before` is None if the URL is new."""
        if before is not None and before.run == self.run.number:
            self.sites.count(before, sign=-1)
            self.totals.count(before, sign=-1)
        elif after.kind == Kind.PAGE:
            self.new_url = after.url_id
        self.sites.count(after, sign=1)
        self.totals.count(after, sign=1)

    def edit_site(self, site_id: int, **columns: Any) -> None:
        """Have some of a site's columns set when the transaction closes."""
        self.sites.edit(site_id, columns)
        if "catch_all" in columns:
            self.events.append(Event(UrlId(site_id, key=b"")))  # With no key, it stands for the whole site.

    def close(self) -> Run:
        """Write all that has been collected, and give the run, which may have ended. Raises RunOverError."""
        return endings.settle(self.db, self.flush())

    def flush(self) -> Run:
        """Close it without moving the run on, for a caller that is stopping that.

        The order is that of the locks: sites, then the run, then its consumers.
        """
        self.sites.write(self.db, self.run.plan.level)
        run = self.totals.write(self.db, self.run, self.events)
        if self.unsettles_requests and not run.plan.unsettled:
            run = runs.change(self.db, run.id, unsettled=True)
        if self.leaves_edits and run.plan.announce_at is None:
            run = runs.change(self.db, run.id, announce_at=self.db.now + edits.LONGEST_WAIT)
        self._log_events(run)
        samples.take(self.db, before=self.run, run=run)
        return run

    def _log_events(self, run: Run) -> None:
        if not self.events:
            return
        events.append(self.db, run, self.events)
        has_changes = any(event.kind for event in self.events)
        if has_changes:
            webhook_calls.add_changes(self.db, run)
