"""How one site has treated one run, and the terms in which its answers are judged."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from crawler.core.notes import Cause, Note, has_cause
from crawler.core.records import Response, UrlId


class RetryPolicy(NamedTuple):
    """How patient a run is with a site."""

    retries: int
    cooldown: float
    give_up_after: float
    longest_wait: float  # A longer Retry-After gives the site up.
    signed_in: bool
    can_sign_in: bool = False  # By a login hook.


class RequestOutcome(NamedTuple):
    """One request's answer, with the times and the random number that judging it needs."""

    response: Response
    started: float
    now: float
    jitter: float  # From 0 to 1.
    retry_after: str | None = None
    redirect: str | None = None


class Action(Enum):
    """What becomes of a URL that has been asked for."""

    KEEP = auto()  # Store the answer.
    FAIL = auto()
    RETRY = auto()
    SPARE = auto()  # Queue it again without using a retry: the site is at fault, not the page.


class Decision(NamedTuple):
    """An action, with when the URL is next due."""

    action: Action
    due: float = 0
    requeue: tuple[UrlId, ...] = ()  # Earlier answers that turn out to have been the site shutting us out.


class Refusals(Struct, omit_defaults=True):
    """A streak of pages that were turned away in the same manner."""

    gate: str = ""  # "401", "403", or the sign-in page that they redirect to.
    url_ids: list[UrlId] = []
    admitted: int = 0  # Pages that were let through since the last of them.

    def add(self, gate: str, url_id: UrlId, length: int) -> tuple[UrlId, ...]:
        """Add a refused page. If that makes the streak `length` long, end it and return its earlier pages."""
        self.admitted = 0
        if self.gate != gate:
            self.gate = gate
            self.url_ids = []
        if len(self.url_ids) + 1 < length:
            self.url_ids.append(url_id)
            return ()
        streak = tuple(self.url_ids)
        self.url_ids = []
        return streak


class SignInState(Struct, omit_defaults=True):
    """What has come of calling the login hook again."""

    test: UrlId | None = None  # The page that led to the last call, until it has been asked for again.
    futile: int = 0  # Calls in a row that did not open their test.
    is_fresh: bool = False  # No page has been opened since the last of those.
    is_desperate: bool = False  # It was a whole streak that led to the last call.


class SiteHealth(Struct, omit_defaults=True):
    """A site's failures in one run, and how far backing off has gone. It is stored under these names."""

    answered: bool = False
    address: str | None = None
    good_url: str | None = None  # The last that worked: asking for it tells bad pages from a bad site.
    good_page: bool = False  # Some page has given a 2xx.
    failures: int = 0  # In a row, of any attempt.
    strikes: int = 0  # In a row, of first attempts.
    fault: str | None = None  # The reason of its last failed request.
    trouble_since: float | None = None
    trouble: str = ""
    cooldowns: int = 0
    cooled_at: float = 0
    probe: bool = False  # Ask for `good_url` next.
    patience: int = 1  # Multiplies the streak of 403s that counts as trouble, after each false alarm.
    blocked: Note | None = None
    is_down: bool = False  # It was given up for failing, rather than for turning us away.
    refusals: Refusals = field(default_factory=Refusals)
    sign_in: SignInState = field(default_factory=SignInState)

    @property
    def is_in_trouble(self) -> bool:
        return self.trouble_since is not None

    @property
    def is_signing_in(self) -> bool:
        return has_cause(self.blocked, Cause.SIGNING_IN)

    def recover(self) -> None:
        """Forget the current run of failures."""
        self.failures = 0
        self.strikes = 0
        self.fault = None
        self.trouble_since = None
        self.trouble = ""
        self.cooldowns = 0
        self.probe = False

    def pack(self) -> bytes:
        """The stored form. It leaves out `blocked`, which has a column of its own."""
        return msgpack.encode(replace(self, blocked=None))
