"""A run is one pass over a crawl. These are the parts of its row."""

from msgspec import Struct
from msgspec.structs import asdict

from crawler.core.notes import Cause, Note, has_cause
from crawler.core.states import LIVE, RunState


class RunCounts(Struct, frozen=True):
    """What a run has done so far. The first six are its pages, by their states."""

    queued: int
    fetching: int
    fetched: int
    done: int
    failed: int
    skipped: int
    chores: int  # Work under way that is not a page, such as robots.txt, a sitemap or a job.
    bytes: int  # Downloaded.
    stored: int  # Bytes in the store.
    not_due: int  # Pages whose stored copies stood in for an answer.
    added: int
    changed: int
    removed: int

    @property
    def finished(self) -> int:
        """The number of pages that were requested and are now done or failed."""
        return max(self.done + self.failed - self.not_due, 0)

    @property
    def under_way(self) -> int:
        """The number of URLs and jobs that have been begun but not finished."""
        return self.fetching + self.fetched + self.chores


class Budgets(Struct, frozen=True):
    """The limits that end a run early."""

    max_pages: int | None = None
    max_time: float | None = None
    max_bytes: int | None = None

    def __bool__(self) -> bool:
        return bool(self.max_pages or self.max_time or self.max_bytes)

    def as_options(self) -> dict[str, float]:
        """The budgets that are set, by their options' names."""
        return {name: value for name, value in asdict(self).items() if value}


class RunTimes(Struct, frozen=True):
    """When a run began and ended, and how long it has worked."""

    started_at: float
    touched_at: float  # The time of its last transaction.
    active: float  # Seconds of running, up to `touched_at`.
    ended_at: float | None


class RunPlan(Struct, frozen=True):
    """What a run is to reach, and the steps that it still owes before it can end."""

    single: bool  # It fetches only the URLs that it was given.
    endless: bool  # It goes on when it has nothing to do.
    horizon: float | None  # A page with a later deadline is not due. None if all are.
    level: int  # The greatest depth that may be fetched so far.
    refresh_at: float | None  # When its seeds and sitemaps are next read again.
    widened_at: float | None  # The scope grew then, so earlier pages may link into it.
    rechecked: bool  # It has asked for the known pages that it did not reach.
    owes_targets: bool  # It has yet to test its pages' canonical and hreflang targets.
    unsettled: bool  # Some pages have changed hooks, so the requests that they made before may be void.
    swept: bool  # It has looked for the pages that are gone.
    reading: int  # The version of the reading that its crawl's stored pages were last given.
    announce_at: float | None  # Edits wait to be announced, at its end or else then. None if none does.


class Run(Struct, frozen=True):
    """A run as one transaction saw it."""

    id: int
    crawl_id: int
    number: int
    latest: bool
    state: str
    note: Note | None
    is_local: bool  # Served by one machine's runner, not by Celery workers.
    epoch: str  # Names the seen filters. Workers forget what they know of the run when it changes.
    revision: int  # Raised when workers must read the crawl again.
    has_cookies: bool
    webhook_cursor: int | None  # The last event that a webhook call covers. None if there is no webhook.
    counts: RunCounts
    budgets: Budgets
    times: RunTimes
    plan: RunPlan

    @property
    def is_rebuilding(self) -> bool:
        return has_cause(self.note, Cause.REBUILDING)

    @property
    def may_go_on(self) -> bool:
        """Whether it is live, or has ended with URLs that a resume would fetch."""
        return self.state in LIVE or (self.counts.queued > 0 and self.state != RunState.CANCELLED)

    @property
    def pages_left(self) -> float:
        """How many more pages may be leased before --max-pages is reached."""
        if not self.budgets.max_pages:
            return float("inf")
        counts = self.counts
        requested = counts.fetching + counts.fetched + counts.done + counts.failed - counts.not_due
        return self.budgets.max_pages - requested

    @property
    def spent_budget(self) -> str | None:
        """The name of a budget that allows no more requests, even for URLs that are already leased."""
        budgets = self.budgets
        if budgets.max_pages and self.counts.finished >= budgets.max_pages:
            return "max_pages"
        if budgets.max_time and self.times.active >= budgets.max_time:
            return "max_time"
        if budgets.max_bytes and self.counts.bytes >= budgets.max_bytes:
            return "max_bytes"
        return None

    @property
    def may_render(self) -> bool:
        """Whether fetched pages may still be rendered. Of the budgets, only --max-time stops that."""
        return self.state == RunState.RUNNING and self.spent_budget != "max_time"

    @property
    def may_fetch(self) -> bool:
        return self.state == RunState.RUNNING and not self.spent_budget
