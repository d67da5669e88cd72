"""A host while one fetcher holds it (a seat), and each crawl's queue on that host (a lane)."""

from collections import deque

from crawler.core.notes import Cause, Note
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind, Seeded
from crawler.engine.kinds import RequestExtras
from crawler.engine.pages.parse import pdf_limit, size_limit
from crawler.engine.run_context import RunContext
from crawler.models.hosts import Host
from crawler.models.sites import Site
from crawler.net.client import Pool
from crawler.net.profile import Profile, profile_for
from crawler.net.transfer import Request
from crawler.rules.addresses import Guard
from crawler.rules.jars import jar_for
from crawler.rules.revisits import conditions
from crawler.rules.robots import Robots
from crawler.rules.throttle import HostLimits, Throttle, limits_of, strictest

_MOST_LEASED = 200


class SiteQueue:
    def __init__(self, slot: "HostSlot", site: Site, run_context: RunContext) -> None:
        self.slot, self.site, self.run_context = slot, site, run_context
        self.health = site.read_health()
        self.policy = run_context.policy
        self.rows: deque[UrlRow] = deque()  # Leased, and not yet requested.
        self.extras_by_id: dict[UrlId, RequestExtras] = {}  # For those of them that have one.
        self.active = 0
        self.open = False  # Whether this fetcher may make its requests. Any lane counts for the strictest setting.
        self.is_given_up = False  # Whether the database has been told so.
        self.has_more = False  # Whether the table probably has more that are due.
        self.quota, self.filled_at = 4, 0.0
        self.robots, self.robots_read_at = Robots(), 0.0
        self.cookies: dict[str, str] = {}
        self.trusted = site.seeded >= Seeded.UPGRADED
        self.is_signed_in = self.trusted and run_context.policy.signed_in
        self.jar = jar_for(site.origin, signed=self.is_signed_in)
        self._profile: Profile | None = None

    @property
    def limits(self) -> HostLimits:
        is_bearable = self.robots.delay <= self.policy.give_up_after  # A longer delay gives its site up.
        return limits_of(self.run_context.options, self.robots.delay if is_bearable else 0)

    @property
    def ready(self) -> bool:
        """A site that has not answered yet, or is in trouble, gets one request at a time."""
        health = self.health
        if not self.rows or not self.open or health.blocked:
            return False
        return not self.active or (health.answered and health.trouble_since is None)

    def resize(self, now: float) -> None:
        """Lease about as many as last half a second, so that a slow host keeps few URLs from the budget."""
        lasted, concurrency = now - self.filled_at, self.slot.limits.concurrency
        if lasted < 0.25:
            self.quota *= 2
        elif lasted > 1:
            self.quota //= 2
        most = 2 / self.slot.limits.interval if self.slot.limits.interval else float("inf")
        self.quota = max(int(min(max(self.quota, 2 * concurrency, 8), max(_MOST_LEASED, 2 * concurrency), most)), 2)
        self.filled_at = now

    def request(self, url: str, kind: Kind, extras: RequestExtras) -> Request:
        """Raises UsageError if an `env:` value is missing."""
        site, run_context = self.site, self.run_context
        if extras.sign_in:
            options = run_context.options.model_copy(update=extras.sign_in)
            profile = profile_for(site.origin, options, run_context.crawl.ca_pem, trusted=True)
        else:
            profile = self._profile or profile_for(
                site.origin, run_context.options, run_context.crawl.ca_pem, trusted=self.trusted
            )
            self._profile = profile
        may_be_private = site.seeded == Seeded.GIVEN and run_context.options.private_seeds
        guard = Guard(run_context.options.allow_private, may_be_private, self.health.address, site.address_grant)
        limit, cookies = (
            size_limit(run_context.options, kind),
            list(extras.cookies if extras.jar else self.cookies.values()),
        )
        return Request(
            url,
            kind,
            profile,
            guard,
            limit,
            cookies,
            pdf_limit(run_context.options, kind),
            conditions(extras.validators) if extras.validators else (),
            wants_json=bool(run_context.options.page_hook),
        )


class HostSlot:
    def __init__(self, host: Host, now: float) -> None:
        self.host_id = host.id
        self.throttle = Throttle(host.last_start, host.not_before, host.gap, note=host.waiting)
        self.queues: deque[SiteQueue] = deque()
        self.pool = Pool()
        self.active = 0
        self.claimed_at = self.busy_at = now
        self.leaving = False
        self.is_slow = False
        self.limits = HostLimits()

    def apply_strictest(self) -> None:
        self.limits = strictest([queue.limits for queue in self.queues])

    @property
    def next_start(self) -> float:
        return self.throttle.next_start(self.limits)

    def next_queue(self) -> SiteQueue | None:
        """The lane whose turn it is, if a slot is free."""
        if self.active < self.limits.concurrency and not self.leaving:
            for queue in self.queues:
                if queue.ready:
                    return queue
        return None

    def record(self, now: float, otherwise: Note | None, *, releasing: bool = False) -> Host:
        """The host's row. `otherwise` is what holds back the whole fetcher, if anything does."""
        waiting, has_rows = otherwise, any(queue.rows for queue in self.queues)
        if self.throttle.not_before > now:
            waiting = self.throttle.note
        elif has_rows and self.active >= self.limits.concurrency and self.next_start < now - self.limits.interval:
            waiting = Note(Cause.OPTION, f"--host-concurrency {self.limits.concurrency}")
        elif (releasing or (has_rows and not otherwise)) and (self.limits.interval or self.throttle.gap):
            waiting = self.limits.note if self.limits.interval >= self.throttle.gap else Note(Cause.GAP, "429 or 503")
        elif not has_rows and any(queue.health.failures for queue in self.queues):
            waiting = Note(Cause.RETRY)
        # Once released, the host is not worth lending before its next start.
        # That is said for a minute at most, because the crawl that sets the interval may be gone by then.
        not_before = max(self.throttle.not_before, min(self.next_start, now + 60) if releasing else 0)
        if releasing and not_before <= now + 1:
            not_before, waiting = self.throttle.not_before, None
        return Host(self.host_id, self.throttle.last_start, not_before, self.throttle.gap, waiting)
