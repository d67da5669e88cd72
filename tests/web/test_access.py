"""Who may do what: the key, sessions, other sites' pages and the Host header."""

import re
import time

import pytest
from msgspec.structs import replace
from starlette.testclient import TestClient

from crawler.core.errors import UsageError
from crawler.ui.server.config import Config
from crawler.ui.server.sessions import COOKIE
from crawler.web.application import create_app
from tests.web.support import BEARER, HERE, KEY, client_of

PUBLIC = {"/", "/search", "/search/{name}", "/search.js", "/api/search", "/api/sites", "/healthz"}
PUBLIC |= {"/sign-in", "/sign-out"}


def walk(routes):
    for route in routes:
        if included := getattr(route, "original_router", None):
            yield from walk(included.routes)
        elif route.path != "/static":
            yield from ((method, route.path) for method in sorted(route.methods))


ROUTES = list(walk(create_app(Config("unused")).routes))
GUARDED = [(method, path) for method, path in ROUTES if path not in PUBLIC]
UNSAFE = [(method, path) for method, path in ROUTES if method not in ("GET", "HEAD")]


def statuses(client, routes, headers=None):
    """No such crawl exists, so a request that got through would change nothing."""
    return {
        (method, path): client.request(
            method, path.format(name="none", action="pause", kind="broken"), headers=headers
        ).status_code
        for method, path in routes
    }


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"X-API-Key": KEY[:-1]}, {"Authorization": b"Bearer \xff"}]
)
def test_every_route_but_the_public_ones_needs_the_key(visitor, headers):
    assert {("GET", "/metrics"), ("GET", "/docs"), ("DELETE", "/api/crawls/{name}")} < set(GUARDED)
    expected = {route: 303 if re.match("/dashboard|/docs", route[1]) else 401 for route in GUARDED}
    assert statuses(visitor, GUARDED, headers) == expected
    assert visitor.get("/dashboard").headers["location"] == "/sign-in"


@pytest.mark.parametrize("headers", [BEARER, {"Authorization": f"bearer {KEY}"}, {"X-API-Key": KEY}])
def test_the_key_opens_every_route(visitor, headers):
    assert set(statuses(visitor, GUARDED, headers).values()) == {200, 400, 404}


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer "}, {"X-API-Key": ""}, {"X-Forwarded-For": "::1"}])
def test_with_no_key_given_even_this_machine_gets_public_search_alone(crawled, headers):
    app = create_app(Config.load(crawled.data, "127.0.0.1"))
    with TestClient(app, HERE, headers=headers, follow_redirects=False) as client:
        assert set(statuses(client, GUARDED).values()) == {303, 401}
        assert client.post("/sign-in", data={"key": ""}).status_code == 403
        assert client.get("/api/search?q=tomatoes").json()["total"] == 24
        assert client.get("/api/search?name=staff").status_code == 404


def test_only_the_server_s_own_names_are_answered(crawled):
    good = ["localhost:8000", "127.0.0.1", "[::1]:8000", "SEARCH.test:443", "search.test."]
    bad = ["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:8000", "search.test.rebound.test"]
    with client_of(crawled.data, server_name=("search.test",)) as client:
        answers = {host: client.get("/", headers={"Host": host}).status_code for host in good + bad}
    assert answers == dict.fromkeys(good, 200) | dict.fromkeys(bad, 421)


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_a_malformed_host_is_never_a_fault_of_the_server(crawled, host):
    with client_of(crawled.data, BEARER, host=host) as client:
        for name in ("", "[", "[::1", "[x]", "a:b:c", "127.0.0.1:x", "127.0.0.1:" + "9" * 5000, '"><b>', b"\xff\xb2"):
            for path in ("/search", "/api/crawls", "/search/"):
                assert client.get(path, headers={"Host": name}).status_code < 500, name


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.test"},
        {"Origin": "http://127.0.0.1:8001"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "same-site", "Origin": HERE},
    ],
)
def test_another_site_s_page_can_change_nothing(crawled, headers):
    with client_of(crawled.data, key=KEY) as client:
        client.post("/sign-in", data={"key": KEY})
        assert statuses(client, UNSAFE, headers) == dict.fromkeys(UNSAFE, 403)
        for own in ({"Origin": HERE}, {"Sec-Fetch-Site": "same-origin"}):
            assert client.post("/dashboard/none/pause", headers=own).status_code == 404


def test_another_site_may_link_to_the_dashboard_but_not_load_it(crawled):
    with client_of(crawled.data, {"Sec-Fetch-Site": "cross-site"}) as client:
        client.post("/sign-in", data={"key": KEY}, headers={"Sec-Fetch-Site": "same-origin"})
        assert client.get("/dashboard", headers={"Sec-Fetch-Mode": "navigate"}).status_code == 200
        assert client.get("/api/crawls", headers={"Sec-Fetch-Mode": "no-cors"}).status_code == 403


def test_signing_in_and_out(crawled):
    with client_of(crawled.data, key=KEY) as client:
        wrong = client.post("/sign-in", data={"key": "guess"})
        assert (wrong.status_code, "not the API key" in wrong.text, dict(client.cookies)) == (403, True, {})
        cookie = client.post("/sign-in", data={"key": KEY}).headers["set-cookie"]
        assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, KEY in cookie) == (True, True, False)
        assert client.get("/search/staff").status_code == 200
        client.post("/sign-out")
        assert (client.get("/search/staff").status_code, client.get("/dashboard").status_code) == (404, 303)


def test_a_session_cannot_be_forged_stretched_or_kept_too_long(crawled, visitor, monkeypatch):
    def status(cookie):
        return visitor.get("/api/crawls", headers={"Cookie": f"{COOKIE}={cookie}".encode()}).status_code

    def session(key):
        with client_of(crawled.data, key=key) as client:
            return client.post("/sign-in", data={"key": key}).cookies[COOKIE]

    good = session(KEY)
    until, _, rest = good.partition("-")
    unsigned = good.partition(".")[0]
    assert status(good) == 200
    forged = ["", ".", "é.é", KEY, unsigned, f"{int(until) + 1}-{rest}", "../store-id", session("an earlier key")]
    assert {status(cookie) for cookie in forged} == {401}
    monkeypatch.setattr(time, "time", lambda: int(until) + 1)
    assert status(good) == 401


def test_settings_come_from_flags_before_variables(tmp_path, monkeypatch):
    for name, value in {"API_KEY": KEY, "CRAWL_HOST": "A.test, *.b.test", "ALLOW_ENV": "1", "ALLOW_FILES": "1"}.items():
        monkeypatch.setenv(f"CRAWLER_{name}", value)
    expected = Config(str(tmp_path), "::1", KEY, crawl_host=("a.test", "*.b.test"), allow_env=True)
    loaded = Config.load(tmp_path, "[::1]", allow_files=False)
    assert loaded == replace(expected, has_given_key=True, link_token=loaded.link_token)
    with pytest.raises(UsageError, match="Bad --server-name 'https://a': write it like"):
        Config.load(tmp_path, "127.0.0.1", server_name=["https://a"])
