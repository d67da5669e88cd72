"""A host while one fetcher holds it (a seat), and each crawl's queue on that host (a lane)."""

from collections import deque
from typing import Any, NamedTuple

from crawler.core.records import Prior, Ref, Row
from crawler.core.states import Kind, Seeded
from crawler.engine.pages.parse import pdf_limit, size_limit
from crawler.engine.run_context import View
from crawler.models.hosts import Host
from crawler.models.sites import Site
from crawler.net.client import Pool
from crawler.net.profile import Profile, profile_for
from crawler.net.transfer import Request
from crawler.rules.addresses import Guard
from crawler.rules.backoff import Pace
from crawler.rules.jars import jar_for
from crawler.rules.revisits import conditions
from crawler.rules.robots import Robots

_MOST_LEASED = 200


class Brief(NamedTuple):
    """What one request needs beyond its row."""

    prior: Prior | None = None
    sign_in: dict[str, Any] | None = None  # A watch's own credentials.
    jar: str | None = None  # With those, its own jar and the cookies in it.
    cookies: tuple[str, ...] = ()


class Lane:
    def __init__(self, seat: "Seat", site: Site, view: View) -> None:
        self.seat, self.site, self.view = seat, site, view
        self.health = site.read_health()
        self.policy = view.policy
        self.rows: deque[Row] = deque()  # Leased, and not yet requested.
        self.briefs: dict[Ref, Brief] = {}  # For those of them that have one.
        self.active = 0
        self.open = False  # Whether this fetcher may make its requests. Any lane counts for the strictest setting.
        self.is_given_up = False  # Whether the database has been told so.
        self.has_more = False  # Whether the table probably has more that are due.
        self.quota, self.filled_at = 4, 0.0
        self.robots, self.robots_read_at = Robots(), 0.0
        self.cookies: dict[str, str] = {}
        self.trusted = site.seeded >= Seeded.UPGRADED
        self.is_signed_in = self.trusted and view.policy.signed_in
        self.jar = jar_for(site.origin, signed=self.is_signed_in)
        self._profile: Profile | None = None

    @property
    def ready(self) -> bool:
        """A site that has not answered yet, or is in trouble, gets one request at a time."""
        health = self.health
        if not self.rows or not self.open or health.blocked:
            return False
        return not self.active or (health.answered and health.trouble_since is None)

    def resize(self, now: float) -> None:
        """Lease about as many as last half a second, so that a slow host keeps few URLs from the budget."""
        lasted, slots = now - self.filled_at, self.seat.slots
        if lasted < 0.25:
            self.quota *= 2
        elif lasted > 1:
            self.quota //= 2
        most = 2 / self.seat.interval if self.seat.interval else float("inf")
        self.quota = max(int(min(max(self.quota, 2 * slots, 8), max(_MOST_LEASED, 2 * slots), most)), 2)
        self.filled_at = now

    def request(self, url: str, kind: Kind, brief: Brief) -> Request:
        """Raises UsageError if an `env:` value is missing."""
        site, view = self.site, self.view
        if brief.sign_in:
            options = view.options.model_copy(update=brief.sign_in)
            profile = profile_for(site.origin, options, view.crawl.ca_pem, trusted=True)
        else:
            profile = self._profile or profile_for(site.origin, view.options, view.crawl.ca_pem, trusted=self.trusted)
            self._profile = profile
        may_be_private = site.seeded == Seeded.GIVEN and view.options.private_seeds
        guard = Guard(view.options.allow_private, may_be_private, self.health.address, site.address_grant)
        limit, cookies = size_limit(view.options, kind), list(brief.cookies if brief.jar else self.cookies.values())
        return Request(
            url,
            kind,
            profile,
            guard,
            limit,
            cookies,
            pdf_limit(view.options, kind),
            conditions(brief.prior) if brief.prior else (),
            wants_json=bool(view.options.page_hook),
        )


class Seat:
    def __init__(self, host: Host, now: float) -> None:
        self.host_id = host.id
        self.pace = Pace(host.last_start, host.not_before, host.gap, cause=host.waiting or "")
        self.lanes: deque[Lane] = deque()
        self.pool = Pool()
        self.active = 0
        self.claimed_at = self.busy_at = now
        self.leaving = False
        self.is_slow = False
        self.interval, self.slots, self._limit = 0.0, 1, ""

    def apply_strictest(self) -> None:
        self.interval, self.slots = 0.0, min((lane.view.options.host_concurrency for lane in self.lanes), default=1)
        for lane in self.lanes:
            options = lane.view.options
            if options.rate and 1 / options.rate > self.interval:
                self.interval, self._limit = 1 / options.rate, f"--rate {options.rate:g}"
            delay = lane.robots.delay
            if options.robots and 0 < delay <= lane.policy.give_up_after:  # A longer one gives its site up.
                self.slots = 1
                if delay > self.interval:
                    self.interval, self._limit = delay, f"its Crawl-delay of {delay:g} s"

    @property
    def next_start(self) -> float:
        """Counted from the last real start, so that a missed time is forfeited and never made up in a burst."""
        return max(self.pace.last_start + max(self.interval, self.pace.gap), self.pace.not_before)

    def next_lane(self) -> Lane | None:
        """The lane whose turn it is, if a slot is free."""
        if self.active < self.slots and not self.leaving:
            for lane in self.lanes:
                if lane.ready:
                    return lane
        return None

    def record(self, now: float, otherwise: str | None, *, releasing: bool = False) -> Host:
        """The host's row. `otherwise` is what holds back the whole fetcher, if anything does."""
        waiting, has_rows = otherwise, any(lane.rows for lane in self.lanes)
        if self.pace.not_before > now:
            waiting = self.pace.cause
        elif has_rows and self.active >= self.slots and self.next_start < now - self.interval:
            waiting = f"--host-concurrency {self.slots}"
        elif (releasing or (has_rows and not otherwise)) and (self.interval or self.pace.gap):
            waiting = self._limit if self.interval >= self.pace.gap else "a gap after HTTP 429 or 503"
        elif not has_rows and any(lane.health.failures for lane in self.lanes):
            waiting = "a wait to try a failed request again"
        # Once released, the host is not worth lending before its next start.
        # That is said for a minute at most, because the crawl that sets the interval may be gone by then.
        not_before = max(self.pace.not_before, min(self.next_start, now + 60) if releasing else 0)
        if releasing and not_before <= now + 1:
            not_before, waiting = self.pace.not_before, None
        return Host(self.host_id, self.pace.last_start, not_before, self.pace.gap, waiting)
