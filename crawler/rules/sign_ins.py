"""Notice that a sign-in has lapsed, and decide when the login hook is called again.

The hook is called at the first refusal. After a call in vain, the site is known to forbid some pages. To spare the
account, refused pages then wait for the end of the queue, where one call tests them all. A streak does not wait.
"""

from crawler.core.notes import Cause, Note
from crawler.core.records import UrlRow
from crawler.core.states import HELD
from crawler.rules.site_health import Action, Decision, Refusals, RequestOutcome, RetryPolicy, SiteHealth
from crawler.rules.urls import is_web, without_query
from crawler.rules.walls import sign_in_page

STREAK = 10  # Refused pages in a row that show the credentials to have lapsed.
_MOST_FUTILE = 4  # Calls of the login hook in a row that open nothing.

# Due times that put the page which tests a new sign-in first, and the other refused pages right after it.
_DUE_FIRST = 0
_DUE_AFTER_TEST = 1


def gate_of(row: UrlRow, outcome: RequestOutcome) -> str | None:
    """How a page asked for a sign-in: "401", or the address of the page that it redirects to."""
    if outcome.response.status == 401:
        return "401"
    if outcome.redirect and is_web(outcome.redirect):
        return sign_in_page(row.url, outcome.redirect)
    return None


def may_explain_403(health: SiteHealth, policy: RetryPolicy) -> bool:
    """Whether a 403 is worth a new sign-in, rather than being the site's word on the page or on us."""
    if health.is_in_trouble:
        return False
    if health.is_signing_in:
        return True
    return _may_call_hook(health, policy) and not health.sign_in.is_desperate


def fails_its_test(row: UrlRow, outcome: RequestOutcome, health: SiteHealth) -> bool:
    """Whether this is the page that led to a new sign-in, and is refused all the same. The result is recorded."""
    state = health.sign_in
    is_test = row.url_id == state.test
    state.test = None
    if not is_test:
        return False
    if outcome.response.status == 403 or gate_of(row, outcome):
        state.futile += 1
        state.is_fresh = True
        return True
    state.futile = 0
    state.is_desperate = False
    return False


def judge_refusal(gate: str, row: UrlRow, now: float, health: SiteHealth, policy: RetryPolicy) -> Decision | None:
    """Decide what becomes of a page that has met a gate. None if that is to stand as its answer."""
    state = health.sign_in
    if health.is_signing_in:
        return Decision(Action.SPARE, due=_DUE_AFTER_TEST)
    if health.blocked:
        return Decision(Action.SPARE, due=now)
    if policy.can_sign_in and row.spared and state.is_fresh:
        return None

    may_call_hook = _may_call_hook(health, policy)
    if may_call_hook and (row.spared or not state.futile):
        _call_hook(row, health)
        return Decision(Action.SPARE, due=_DUE_FIRST)

    streak = health.refusals.add(gate, row.url_id, STREAK)
    if not streak:
        return Decision(Action.SPARE, due=HELD) if may_call_hook else None

    if policy.can_sign_in and not state.is_desperate:
        _call_hook(row, health)
        state.is_desperate = True
        return Decision(Action.SPARE, due=_DUE_FIRST, requeue=streak)
    health.blocked = _lapsed(gate, policy)
    return Decision(Action.SPARE, due=now, requeue=streak)


def note_admitted(row: UrlRow, health: SiteHealth) -> None:
    """Record that a page was let through.

    A site may have public pages too, so a few that work do not clear the suspicion of lapsed credentials.
    """
    refusals = health.refusals
    state = health.sign_in
    if without_query(row.url) == refusals.gate:  # The sign-in page itself.
        return
    if refusals.gate:
        refusals.admitted += 1
    state.is_fresh = False
    if state.futile < _MOST_FUTILE:
        state.is_desperate = False
    if refusals.gate == "403" or refusals.admitted >= STREAK:
        health.refusals = Refusals()
        state.is_desperate = False


def _may_call_hook(health: SiteHealth, policy: RetryPolicy) -> bool:
    return policy.can_sign_in and health.sign_in.futile < _MOST_FUTILE


def _call_hook(row: UrlRow, health: SiteHealth) -> None:
    """Ask for a call of the login hook, with this page as its test. The site is blocked until a parser has made it."""
    health.blocked = Note(Cause.SIGNING_IN)
    health.sign_in.test = row.url_id
    health.sign_in.is_fresh = False


def _lapsed(gate: str, policy: RetryPolicy) -> Note:
    what = "answer 401" if gate == "401" else f"redirect to {gate}"
    why = "even after the login hook" if policy.can_sign_in else "so the credentials seem to have lapsed"
    return Note(Cause.SIGN_IN_LAPSED, f"{what}, {why}")
