"""Following redirects one hop at a time, and the cookie jars that go along."""

import pytest

from crawler.rules import jars
from crawler.rules.normaliser import Normaliser
from crawler.rules.redirects import next_hop, target_of

A, B = "https://a.test/a", "https://a.test/b"


def requests(redirects, *, cookie=False, depth=1, limit=10):
    """What is asked for, starting at A. It ends with None if the chain is given up."""
    asked, url, via = [A], A, None
    while target := redirects.get(asked[-1]):
        hop = next_hop(url, via, target, limit=limit, has_set_cookie=cookie, normalise=Normaliser(), is_seed=not depth)
        if not hop:
            return [*asked, None]
        url, via = hop.url, hop.via
        asked.append(hop.requested_url)
    return asked


@pytest.mark.parametrize(
    ("status", "location", "target"),
    [
        (301, "b", B),
        (308, "/caf\xc3\xa9 x", "https://a.test/caf%C3%A9%20x"),
        (302, "/caf\xe9", "https://a.test/caf%E9"),
        (303, "//b\xc3\xbccher.test", "https://xn--bcher-kva.test/"),
        (302, None, None),
        (302, "http://[", None),
        (201, "b", None),
        (304, "b", None),
    ],
)
def test_targets(status, location, target):
    assert target_of(A, status, location) == target


def test_the_limit_counts_redirects():
    chain = {A + "x" * number: A + "x" * (number + 1) for number in range(10)}
    assert requests(chain)[-1] == A + "x" * 10
    assert requests(chain, limit=9)[-1] is None
    assert requests(chain, limit=0) == [A, None]


def test_a_loop_ends_at_once_unless_a_cookie_was_set():
    assert requests({A: A}) == [A, None]
    assert requests({A: B, B: A}) == [A, B, None]
    assert requests({A: A}, cookie=True) == [A, A, None]
    assert requests({A: B, B: A}, cookie=True) == [A, B, A, B, None]


def test_a_site_that_insists_on_a_stripped_parameter_gets_it_once():
    with_id = f"{A}?PHPSESSID=1"
    assert requests({A: with_id}) == [A, with_id]
    assert requests({A: with_id, with_id: f"{A}?PHPSESSID=2"}) == [A, with_id, None]


def test_a_hop_down_to_http_is_taken_only_if_the_site_insists():
    plain = "http://a.test/b"
    assert requests({A: plain}) == [A, B]
    assert requests({A: plain, B: plain}) == [A, B, plain]
    assert requests({A: plain}, depth=0) == [A, plain]


def cookie(name, value="1", domain=".a.test", path="/"):
    return "\t".join((domain, "TRUE", path, "FALSE", "0", name, value))


def test_a_domain_shares_a_jar_but_credentials_have_their_own():
    plain = jars.jar_for("https://www.a.test", signed=False)
    signed = jars.jar_for("https://www.a.test", signed=True)
    assert plain == jars.jar_for("http://login.a.test:81", signed=False) != jars.jar_for("https://b.test", signed=False)
    assert plain != signed == jars.signed_jar_of(cookie("id", domain="#HttpOnly_.A.test"))
    assert jars.signed_jar_of(cookie("id", domain="::1")) == jars.jar_for("http://[::1]:81", signed=True)


def test_a_response_changes_only_the_cookies_that_it_touched():
    new = [cookie("renewed", "2"), cookie("same", path="/other")]
    changes = jars.changes([cookie("same"), cookie("renewed"), cookie("gone")], [cookie("same"), *new])
    assert changes == {jars.identity(cookie("gone")): None} | {jars.identity(line): line for line in new}
