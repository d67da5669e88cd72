import gzip

import pytest

from tests.engine.freshness.recrawling import article, star
from tests.engine.hooks.support import Members
from tests.support.site import Reply, redirect

LOGIN = """
def hook(origin):
    note(origin)
    return {"session": "good" + os.urandom(8).hex()}
"""
REFUSALS = {"401": Reply("No", 401), "403": Reply("No", 403), "redirect": redirect("/login?next=/")}


def opened(crawl):
    return {path for path, record in crawl.export.items() if record["status"] == 200}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_sign_in_that_lapses_sooner_than_the_requests_under_way_loses_no_page(crawl, code, refusal):
    crawl.first(Members(star(20), lasts=3, refusal=REFUSALS[refusal]).routes, login_hook=code(LOGIN))
    assert (crawl.run.state, opened(crawl)) == ("complete", set(star(20)))
    assert len(code.take_notes()) == 7


def test_a_lapse_right_before_the_last_page_and_a_new_sign_in_for_each_run(both, code):
    site = both.first(Members(star(5), lasts=5).routes, login_hook=code(LOGIN))
    assert (opened(both), code.take_notes()) == (set(star(5)), [site.origin] * 2)
    assert (both.again(), len(code.take_notes())) == ({}, 2)


@pytest.mark.parametrize("refusal", ["401", "403"])
@pytest.mark.parametrize("lasts", [1000, 25, 12])
def test_forbidden_pages_cost_few_sign_ins_and_hide_no_lapse(crawl, code, refusal, lasts):
    forbidden = [f"/{number}" for number in range(0, 30, 6)]
    members = Members(star(30), lasts=lasts, forbidden=forbidden, refusal=REFUSALS[refusal])
    crawl.first(members.routes, login_hook=code(LOGIN))
    assert (crawl.run.state, opened(crawl)) == ("complete", set(star(30)) - set(forbidden))
    assert {crawl.export[path]["status"] for path in forbidden} == {int(refusal)}
    assert len(code.take_notes()) <= 5 + 2 * (26 // lasts)


def test_403s_that_are_under_way_when_a_streak_calls_the_hook_are_asked_for_again(crawl, code):
    members = Members(star(60), lasts=20, forbidden=["/only"], refusal=REFUSALS["403"])
    members.routes |= {"/": article("home", "/only", "/more"), "/more": star(60)["/"]}
    crawl.first(members.routes, login_hook=code(LOGIN))
    assert opened(crawl) == {*star(60), "/more"}


@pytest.mark.parametrize("public", [(), ("/",)])
def test_a_wrong_password_blocks_the_run_after_a_few_tries(crawl, code, public):
    crawl.first(Members(star(100), public=public).routes, login_hook=code(LOGIN.replace("good", "bad")))
    assert crawl.run.state == "blocked"
    assert len(code.take_notes()) <= 3
    assert len(crawl.site.paths) < 60


def test_another_origin_gets_no_cookie_and_cannot_ask_for_a_sign_in(crawl, code, serve):
    other = serve({"/": Reply("Sign in here too", 401)})
    home = Reply(article("home", other.url), headers={"Set-Cookie": "session=good-renewed"})
    site = crawl.first(Members({"/": home}).routes, login_hook=code(LOGIN), scope="any", allow_private=True)
    assert code.take_notes() == [site.origin]
    assert other.paths == ["/"]
    assert not any("cookie" in hit.headers for hit in other.hits)
    stored = [gzip.decompress(each.read_bytes()) for each in crawl.segments]
    stored += [each.read_bytes() for each in crawl.data.glob("store/**/*.json")]
    assert not any(b"session=good" in each for each in stored)


@pytest.mark.parametrize(
    "body",
    [
        "return [{'name': 'session', 'value': user, 'domain': '127.0.0.1', 'path': '/', 'expires': -1}]",
        "import requests; made = requests.Session(); made.cookies['session'] = user; return made",
        "import httpx; return httpx.Cookies({'session': user})",
        "import http.cookies; return http.cookies.SimpleCookie({'session': user})",
    ],
)
def test_cookies_come_in_many_forms_and_a_default_argument_is_left_alone(crawl, code, body):
    crawl.first(Members(star(1)).routes, login_hook=code(f"def hook(user='good'): {body}"))
    assert opened(crawl) == {"/", "/0"}


@pytest.mark.parametrize(
    ("body", "said"),
    [("1 / 0", "ZeroDivisionError"), ("pass", "no cookies"), ("return {'a': 'b\\r\\nX: y'}", "a header cannot")],
)
def test_a_login_hook_that_fails_pauses_the_run_until_it_is_mended(crawl, code, body, said):
    site = crawl.first(Members(star(2)).routes, login_hook=code(f"def hook(): {body}"))
    assert (crawl.run.state, site.hits) == ("paused", [])
    assert said in str(crawl.run.note)
    code(LOGIN)
    crawl.again()
    assert (crawl.run.number, opened(crawl)) == (1, set(star(2)))


def test_one_that_fails_at_a_lapse_loses_no_page(crawl, code):
    once = "calls = iter([{'session': 'good'}])\ndef hook(): return next(calls)"
    crawl.first(Members(star(6), lasts=4).routes, login_hook=code(once))
    assert crawl.run.state == "paused"
    code(LOGIN)
    crawl.again()
    assert (crawl.run.number, opened(crawl)) == (1, set(star(6)))
