"""How a site's answers change the way it is treated: retries, gaps, cooldowns and giving up."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from crawler.core.quantities import show_duration
from crawler.core.records import Response, UrlId, UrlRow
from crawler.core.states import HELD, Kind
from crawler.core.times import iso_time
from crawler.rules import retries
from crawler.rules.retries import describe, failure_of, retry_delay
from crawler.rules.urls import is_web
from crawler.rules.walls import sign_in_page

FORBIDDEN_STREAK = 20
SIGN_IN_STREAK = 10
SIGNING_IN = "its sign-in has lapsed, and the login hook is being called"
_MOST_FUTILE = 4  # Calls of the login hook in a row that open nothing.
_MAX_GAP = 30.0
_END_OF_TIME = 253_402_300_799  # The year 9999.


class RetryPolicy(NamedTuple):
    retries: int
    cooldown: float
    give_up_after: float
    longest_wait: float  # A longer Retry-After gives the site up.
    signed_in: bool
    can_sign_in: bool = False  # By a login hook.


class Throttle(Struct):
    """When a host may next be asked. Every crawl and worker shares it."""

    last_start: float = 0
    not_before: float = 0
    gap: float = 0
    throttled_at: float = 0
    cause: str = ""  # Of `not_before`.

    def pause(self, until: float, cause: str) -> None:
        if until > self.not_before:
            self.not_before, self.cause = until, cause


class SiteHealth(Struct, omit_defaults=True):
    """How one site has treated one run. It is stored under these names."""

    answered: bool = False
    address: str | None = None
    good_url: str | None = None  # The last that worked: asking for it tells bad pages from a bad site.
    good_page: bool = False
    failures: int = 0  # In a row, of any attempt.
    strikes: int = 0  # In a row, of first attempts.
    trouble_since: float | None = None
    trouble: str = ""
    cooldowns: int = 0
    cooled_at: float = 0
    probe: bool = False  # Ask for `good_url` next.
    refused: list[UrlId] = []  # A streak of 403s, or of redirects to `refusal`.
    refusal: str = ""
    admitted: int = 0  # Pages since the last of `refused`.
    patience: int = 1  # Multiplies the streak of 403s that counts as trouble, after each false alarm.
    blocked: str | None = None
    is_down: bool = False  # It was given up for failing, rather than for turning us away.
    test: UrlId | None = None  # The page that led to the last new sign-in, until it has been asked for again.
    futile: int = 0  # New sign-ins in a row that did not open it.
    is_fresh: bool = False  # Nothing has been opened since the last of them.
    is_desperate: bool = False  # It was a whole streak that led to it.
    fault: str | None = None  # The reason of its last failed request.


class Action(Enum):
    KEEP = auto()  # Store the answer.
    FAIL = auto()
    RETRY = auto()
    SPARE = auto()  # Queue it again without using a retry: the site is at fault, not the page.


class Decision(NamedTuple):
    action: Action
    due: float = 0
    requeue: tuple[UrlId, ...] = ()  # Earlier answers that turn out to have been the site shutting us out.


class RequestOutcome(NamedTuple):
    response: Response
    started: float
    now: float
    jitter: float  # From 0 to 1.
    retry_after: str | None = None
    redirect: str | None = None


def judge(
    row: UrlRow,
    attempt: RequestOutcome,
    health: SiteHealth,
    pace: Throttle,
    policy: RetryPolicy,
    *,
    vital: bool = False,
) -> Decision:
    """Update `health` and `pace`, and say what becomes of the URL. A `vital` one (robots.txt) never fails alone."""
    response, failure = attempt.response, failure_of(attempt.response)
    if response.status:
        health.answered, health.address = True, health.address or response.address
    if failure in retries.OUR_LIMITS:
        return Decision(Action.FAIL)
    if not failure:
        return _answered(row, attempt, health, pace, policy)

    health.failures += 1
    health.fault = failure
    _slow_down(attempt, health, pace, policy, widen=not row.attempts)
    if not health.answered:
        if health.failures > policy.retries:
            health.blocked, health.is_down = f"it could not be reached ({describe(response)})", True
        return Decision(Action.SPARE, attempt.now + retry_delay(health.failures, attempt.jitter))
    used = row.attempts - row.spared
    if vital:  # That some other URL works, such as one that redirects here, is no reason to go on.
        health.good_url = None
    health.strikes += not row.attempts
    if row.kind == Kind.WATCH and _may_be_alone(row, attempt, health):
        return Decision(Action.FAIL)
    if health.trouble_since is not None or health.strikes >= retries.STRIKES or (vital and used >= policy.retries):
        _suffer(("robots.txt gave " if vital else "") + describe(response), attempt, health, pace, policy)
        return Decision(Action.SPARE, attempt.now)
    if used >= policy.retries:
        return Decision(Action.FAIL)
    return Decision(Action.RETRY, attempt.now + retry_delay(used + 1, attempt.jitter))


def asked_to_wait(until: float) -> str:
    """Why its site is given up."""
    return f"it asked us to wait until {iso_time(min(until, _END_OF_TIME))}, which is longer than --give-up-after"


def _may_be_alone(row: UrlRow, attempt: RequestOutcome, health: SiteHealth) -> bool:
    """One broken watch can make a whole streak, so another is asked before its host is made to rest."""
    if health.good_url == row.url:
        health.good_url = None
    has_witness = health.good_url is not None and not health.good_url.endswith("/robots.txt")
    if not has_witness or health.strikes < retries.STRIKES or health.trouble_since is not None:
        return False
    health.trouble_since, health.trouble, health.probe = attempt.now, describe(attempt.response), True
    return True


def judge_probe(attempt: RequestOutcome, health: SiteHealth, pace: Throttle, policy: RetryPolicy) -> None:
    """After asking for a URL that worked before. If it still does, the failures belonged to their pages."""
    health.probe = False
    if failure_of(attempt.response) or (attempt.response.status == 403 and health.good_page):
        _slow_down(attempt, health, pace, policy, widen=False)
        _cool(attempt, health, pace, policy)
    else:
        health.patience *= 4 if health.refusal == "403" else 1
        _recover(health)


def _answered(
    row: UrlRow, attempt: RequestOutcome, health: SiteHealth, pace: Throttle, policy: RetryPolicy
) -> Decision:
    status = attempt.response.status or 0
    if attempt.started > pace.throttled_at:
        pace.gap = pace.gap / 2 if pace.gap > 0.02 else 0
    may_try = policy.can_sign_in and health.futile < _MOST_FUTILE and not health.is_desperate
    may_lapse = may_try or health.blocked == SIGNING_IN
    is_suspect = status == 403 and may_lapse and row.kind == Kind.PAGE and health.trouble_since is None
    if row.kind == Kind.PAGE and not health.blocked:
        is_test, health.test = row.url_id == health.test, None
        if is_test and (status == 403 or _sign_in_gate(row.url, status, attempt.redirect)):
            health.futile, health.is_fresh = health.futile + 1, True
            return Decision(Action.KEEP)
        if is_test:
            health.futile, health.is_desperate = 0, False
    if status == 403 and health.good_page and not is_suspect:
        if row.kind != Kind.PAGE:  # Many sites forbid a sitemap, so it counts neither for nor against them.
            return Decision(Action.KEEP)
        if health.trouble_since is not None:
            _suffer("HTTP 403", attempt, health, pace, policy)
            return Decision(Action.SPARE, attempt.now)
        if not row.attempts and (streak := _streak("403", row, FORBIDDEN_STREAK * health.patience, health)):
            _suffer("HTTP 403", attempt, health, pace, policy)
            return Decision(Action.SPARE, attempt.now, streak)
        return Decision(Action.KEEP)
    _recover(health)
    gate = _sign_in_gate(row.url, status, attempt.redirect) if policy.signed_in and row.kind == Kind.PAGE else None
    if gate := "403" if is_suspect else gate:
        if health.blocked:  # With a new sign-in it comes right after the test.
            return Decision(Action.SPARE, 1 if health.blocked == SIGNING_IN else attempt.now)
        if verdict := _shut_out(gate, row, attempt.now, health, policy):
            return verdict
    elif row.kind == Kind.PAGE and row.url.partition("?")[0] != health.refusal:
        # A site may have public pages too, so a few that work do not clear the suspicion of lapsed credentials.
        health.admitted, health.is_fresh = health.admitted + bool(health.refusal), False
        health.is_desperate &= health.futile >= _MOST_FUTILE
        if health.refusal == "403" or health.admitted >= SIGN_IN_STREAK:
            health.refused, health.refusal, health.admitted, health.is_desperate = [], "", 0, False
    if row.kind == Kind.PAGE and 200 <= status < 300:
        health.good_url, health.good_page = row.url, True
    elif not health.good_page:
        health.good_url = row.url
    return Decision(Action.KEEP)


def _shut_out(gate: str, row: UrlRow, now: float, health: SiteHealth, policy: RetryPolicy) -> Decision | None:
    """A login hook is called at the first refusal.

    After a call in vain, the site is known to forbid some pages. To spare the account, refused pages then wait for the
    end of the queue, where one call tests them all. A streak does not wait.
    """
    may_try = policy.can_sign_in and health.futile < _MOST_FUTILE
    if policy.can_sign_in and row.spared and health.is_fresh:
        return None
    is_eager = may_try and bool(row.spared or not health.futile)
    streak = () if is_eager else _streak(gate, row, SIGN_IN_STREAK, health)
    if not streak and not is_eager:
        return Decision(Action.SPARE, HELD) if may_try else None
    if is_eager or (policy.can_sign_in and not health.is_desperate):
        health.blocked, health.test, health.is_fresh = SIGNING_IN, row.url_id, False
        health.is_desperate |= bool(streak)
        return Decision(Action.SPARE, 0, streak)
    what = "answer 401" if gate == "401" else f"redirect to {gate}"
    cause = "even after the login hook" if policy.can_sign_in else "so the credentials seem to have lapsed"
    health.blocked = f"its pages {what}, {cause}"
    return Decision(Action.SPARE, now, streak)


def _sign_in_gate(url: str, status: int, redirect: str | None) -> str | None:
    if status == 401:
        return "401"
    return sign_in_page(url, redirect) if redirect and is_web(redirect) else None


def _streak(refusal: str, row: UrlRow, length: int, health: SiteHealth) -> tuple[UrlId, ...]:
    """Add to the streak. When that makes it long enough, end it and give its earlier members."""
    health.admitted = 0
    if health.refusal != refusal:
        health.refused, health.refusal = [], refusal
    if len(health.refused) + 1 < length:
        health.refused.append(row.url_id)
        return ()
    streak, health.refused = tuple(health.refused), []
    return streak


def _slow_down(
    attempt: RequestOutcome, health: SiteHealth, pace: Throttle, policy: RetryPolicy, *, widen: bool
) -> None:
    if attempt.response.status not in retries.THROTTLING:
        return
    # Requests that were already on their way do not show that the last gap was too small.
    widen = widen and attempt.started > pace.throttled_at
    pace.gap, pace.throttled_at = min(max(pace.gap * (2 if widen else 1), retries.LEAST_GAP), _MAX_GAP), attempt.now
    wait = retries.retry_after(attempt.retry_after, attempt.now)
    if wait > policy.longest_wait:
        health.blocked = asked_to_wait(attempt.now + wait)
    rest, cause = retries.rest_after(attempt.response.status, wait, pace.gap)
    pace.pause(attempt.now + max(rest, pace.gap), cause)


def _suffer(cause: str, attempt: RequestOutcome, health: SiteHealth, pace: Throttle, policy: RetryPolicy) -> None:
    health.trouble = cause
    if health.trouble_since is None:
        health.trouble_since = attempt.now
    elif attempt.started <= health.cooled_at:
        return
    elif health.good_url:
        health.probe = True
        return
    _cool(attempt, health, pace, policy)


def _cool(attempt: RequestOutcome, health: SiteHealth, pace: Throttle, policy: RetryPolicy) -> None:
    now = attempt.now
    left = (health.trouble_since or now) + policy.give_up_after - now
    if left <= 0:
        health.blocked = f"it kept failing for {show_duration(policy.give_up_after)} ({health.trouble})"
        health.is_down = attempt.response.status not in retries.REFUSALS
        return
    pace.pause(now + min(policy.cooldown * 2 ** min(health.cooldowns, 3), left), f"a cooldown ({health.trouble})")
    health.cooldowns, health.cooled_at = health.cooldowns + 1, now


def _recover(health: SiteHealth) -> None:
    health.failures = health.strikes = health.cooldowns = 0
    health.trouble_since, health.trouble, health.probe = None, "", False
    health.fault = None
