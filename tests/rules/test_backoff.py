from collections import deque
from itertools import count

import pytest
from msgspec.structs import replace

from crawler.core.records import Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.rules.backoff import Backoff
from crawler.rules.retries import retry_after, retry_delay
from crawler.rules.site_health import Action, RequestOutcome, RetryPolicy, SiteHealth
from crawler.rules.throttle import Throttle

SITE = "https://a.test"


class Host:
    """A host that is asked as soon as its throttle allows. A status of None is no answer."""

    def __init__(self, answered=True, signed_in=False):
        self.health, self.throttle, self.policy = SiteHealth(), Throttle(), RetryPolicy(3, 60, 1800, 1800, signed_in)
        self.now, self._numbers = 1000.0, count()
        if answered:
            self.ask(200)

    @property
    def wait(self):
        return max(self.throttle.not_before - self.now, 0)

    def page(self):
        number = next(self._numbers)
        return UrlRow(UrlId(1, b"%d" % number), f"{SITE}/{number}", Kind.PAGE, State.FETCHING, 1)

    def attempt(self, status, fault=None, **details):
        self.now += self.wait + 1
        return RequestOutcome(
            Response(status, fault=fault if status else "timeout"), self.now - 0.5, self.now, 0, **details
        )

    def ask(self, status, row=None, vital=False, **details):
        attempt = self.attempt(status, **details)
        return Backoff(self.health, self.throttle, self.policy).judge(row or self.page(), attempt, is_vital=vital)

    def probe(self, status):
        Backoff(self.health, self.throttle, self.policy).judge_probe(self.attempt(status))


@pytest.mark.parametrize("status", [500, None])
def test_one_bad_page_is_retried_after_1_2_and_4_seconds_and_stalls_nothing(status):
    host = Host()
    row = host.page()
    for attempts, delay in enumerate((1, 2, 4)):
        assert host.ask(status, replace(row, attempts=attempts))[:2] == (Action.RETRY, host.now + delay)
    assert host.ask(status, replace(row, attempts=3)).action == Action.FAIL
    assert (host.wait, host.health.blocked) == (0, None)


def test_retry_delays_have_jitter_and_a_ceiling():
    assert retry_delay(1, 0) < retry_delay(1, 1) < retry_delay(2, 0)
    assert retry_delay(10_000, 1) < 600


def test_404s_and_our_own_limits_never_stall_a_host():
    host = Host()
    assert {host.ask(404).action for _ in range(50)} == {Action.KEEP}
    assert {host.ask(200, fault="too_large").action for _ in range(50)} == {Action.FAIL}
    assert host.wait == 0


@pytest.mark.parametrize("status", [429, 503])
def test_throttling_opens_a_gap_that_each_success_halves(status):
    host = Host()
    host.ask(status)
    assert host.wait == host.throttle.gap == 1
    host.ask(status)
    assert host.throttle.gap == 2
    host.ask(200)
    assert host.throttle.gap == 1
    for _ in range(10):
        host.ask(200)
    assert host.throttle.gap == 0


def test_retry_after_is_honoured_and_an_endless_one_gives_the_host_up():
    host = Host()
    host.ask(429, retry_after="120")
    assert (host.wait, host.health.blocked) == (120, None)
    host.ask(503, retry_after="9" * 400)
    assert "--give-up-after" in str(host.health.blocked)


DATES = ["Thu, 01 Jan 1970 00:01:30 GMT", "Thursday, 01-Jan-70 00:01:30 GMT", "Thu Jan  1 00:01:30 1970"]


@pytest.mark.parametrize("value", ["30", "30.0", "30 seconds", "30, 30", *DATES])
def test_spellings_of_retry_after(value):
    assert retry_after(value, now=60) == 30


@pytest.mark.parametrize(
    "value", [None, "", "-5", "soon", "inf", "Thu, 01 Jan 1970 00:00:00 GMT", "1 Jan 9999999999 0:0"]
)
def test_a_useless_retry_after_is_no_wait(value):
    assert retry_after(value, now=60) == 0


def test_five_failing_urls_start_cooldowns_that_double_until_the_host_is_given_up():
    host = Host()
    assert [host.ask(500).action for _ in range(5)] == [Action.RETRY] * 4 + [Action.SPARE]
    waits = []
    while not host.health.blocked:
        waits.append(host.wait)
        assert host.ask(500).action == Action.SPARE
        host.probe(500)
    assert waits[:5] == [60, 120, 240, 480, 480]
    assert sum(waits) == pytest.approx(1800, abs=20)


def test_a_success_breaks_the_streak():
    host = Host()
    for status in [500, 500, 500, 500, 200] * 3:
        host.ask(status)
        assert host.wait == 0


def test_bad_pages_use_their_retries_again_once_a_good_one_still_works():
    host = Host()
    for _ in range(6):
        host.ask(500)
    assert host.health.probe
    host.probe(200)
    assert host.ask(500).action == Action.RETRY


def fail_in_turn(host, rows, *, probe):
    """Give every attempt at these rows a 500, until they have failed or the host is given up. Returns the failed."""
    waiting, failed = deque(rows), []
    while waiting and not host.health.blocked:
        if host.health.probe:
            host.probe(probe)
            continue
        row = waiting.popleft()
        action = host.ask(500, row).action
        if action == Action.FAIL:
            failed.append(row)
        else:
            waiting.append(replace(row, attempts=row.attempts + 1, spared=row.spared + (action == Action.SPARE)))
    return failed


@pytest.mark.parametrize(("kind", "status"), [(Kind.SITEMAP, 404), (Kind.CHECK, 200), (Kind.PAGE, 200)])
def test_one_stray_answer_in_an_outage_does_not_make_the_waiting_urls_fail(kind, status):
    host = Host()
    tried = [replace(host.page(), attempts=1, spared=1) for _ in range(12)]
    for _ in range(5):
        host.ask(500)
    host.ask(status, replace(host.page(), kind=kind))

    assert fail_in_turn(host, tried, probe=500) == []
    assert "kept failing" in str(host.health.blocked)


def test_a_missing_sitemap_does_not_end_a_sites_trouble():
    host = Host()
    for _ in range(5):
        host.ask(500)
    host.ask(404, replace(host.page(), kind=Kind.SITEMAP))
    assert host.ask(500).action == Action.SPARE


def test_the_retries_of_many_bad_pages_on_a_good_site_cause_no_cooldown():
    host = Host()
    tried = [replace(host.page(), attempts=1) for _ in range(12)]
    assert len(fail_in_turn(host, tried, probe=200)) == 12
    assert host.throttle.not_before == 0


def test_a_host_that_never_answered_is_given_up_after_its_retries_with_its_url_kept():
    host = Host(answered=False)
    for attempts in range(4):
        assert not host.health.blocked
        assert host.ask(None, replace(host.page(), attempts=attempts, spared=attempts)).action == Action.SPARE
    assert "could not be reached" in str(host.health.blocked)
    assert host.health.is_down


@pytest.mark.parametrize(("status", "is_down"), [(None, True), (500, True), (503, True), (403, False), (429, False)])
def test_a_host_that_is_given_up_counts_as_down_unless_it_turned_us_away(status, is_down):
    host = Host()
    for _ in range(200):
        if not host.health.blocked:
            host.probe(status) if host.health.probe else host.ask(status)
    assert "kept failing" in str(host.health.blocked)
    assert host.health.is_down == is_down


def test_a_failing_robots_txt_is_never_given_up_alone():
    host = Host(answered=False)
    row = replace(host.page(), kind=Kind.ROBOTS)
    actions = [host.ask(500, replace(row, attempts=attempts), vital=True).action for attempts in range(5)]
    assert actions == [Action.RETRY] * 3 + [Action.SPARE] * 2
    assert host.wait >= 60


def test_a_streak_of_403s_is_queued_again_only_if_the_host_was_answering():
    host, closed = Host(), Host(answered=False)
    *kept, last = [host.ask(403) for _ in range(20)]
    assert (last.action, len(last.requeue), host.wait) == (Action.SPARE, len(kept), 60)
    assert {closed.ask(403).action for _ in range(50)} == {Action.KEEP}


@pytest.mark.parametrize(
    "target", [f"{SITE}/users/sign_in", f"{SITE}/gate?next=/a", "https://sso.b.test/", f"{SITE}/oauth"]
)
def test_many_redirects_to_one_sign_in_page_block_a_signed_in_crawl(target):
    host, anonymous = Host(signed_in=True), Host()
    *kept, last = [host.ask(302, redirect=target) for _ in range(10)]
    assert (last.action, len(last.requeue)) == (Action.SPARE, len(kept))
    assert "credentials" in str(host.health.blocked)
    assert {anonymous.ask(302, redirect=target).action for _ in range(20)} == {Action.KEEP}


@pytest.mark.parametrize("path", ["/", "/lessons/", "/accessories", "/authors", "/authority", "/accounting"])
def test_many_redirects_to_an_ordinary_page_do_not(path):
    host = Host(signed_in=True)
    assert {host.ask(301, redirect=SITE + path).action for _ in range(20)} == {Action.KEEP}
