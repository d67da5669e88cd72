"""Following one link does not act on the site, nor change what its other pages say."""

from itertools import count

import pytest

import crawler
from tests.engine.freshness.recrawling import article, on_sqlite  # noqa: F401
from tests.support.site import Reply, page, redirect, words


def test_links_that_act_are_skipped_with_a_remedy_that_works(crawl):
    marked = '<a rel="nofollow" href="/photos/heron/like">Like</a><a rel="nofollow" href="/terms">Terms</a>'
    home = article("home", "/?add-to-cart=3", "/post?replytocom=9", "/docs/delete", more=marked)
    site = crawl.first({"/": home, "*": lambda hit: article(hit.path), "/sitemap.xml": None})

    assert sorted(site.paths) == ["/", "/docs/delete", "/terms"]
    skipped = {path for path, record in crawl.export.items() if record["reason"] == "action"}
    assert skipped == {"/?add-to-cart=3", "/post?replytocom=9", "/photos/heron/like"}
    (answer,) = crawler.why(site.origin + "/photos/heron/like", data=crawl.data)
    assert crawl.again(allow_action=answer["remedy"].split()[1]) == {"/photos/heron/like": "added"}


def chain(shown, switch):
    """The switch is followed before the last two pages are asked for."""
    return {
        "/": lambda hit: shown(hit, switch, "/a"),
        "/a": lambda hit: shown(hit, "/b"),
        "/b": lambda hit: shown(hit, "/c"),
        "/c": shown,
    }


@pytest.mark.parametrize(
    ("switch", "cookie", "status"),
    [
        ("/?lang=de", "site_prefs=ZGV1dHNjaA", 200),
        ("/de/", "pll_language=de", 200),
        ("/deutsch", "l=de-DE", 200),
        ("/currency/EUR", "x=3", 302),
        ("/pick?c=2", "cart_currency=EUR", 302),
    ],
)
@pytest.mark.parametrize("options", [{}, {"auth": "ann:secret"}], ids=["anonymous", "signed in"])
def test_a_switch_s_cookie_is_not_sent_on(crawl, switch, cookie, status, options):
    def shown(hit, *links):
        is_switched = cookie in hit.headers.get("cookie", "")
        return page(*links, text=f"{'Guten Tag' if is_switched else 'Good day'} {words(hit.path)}")

    headers = {"Set-Cookie": f"{cookie}; Path=/", "Location": "/" if status == 302 else None}
    site = crawl.first(chain(shown, switch) | {switch: Reply(article("switch"), status, headers)}, **options)

    assert switch in site.paths
    assert "Good day" in crawl.export["/c"]["text"]


def test_a_choice_that_the_server_keeps_in_the_session_does_not_reach_ours(crawl):
    ids, german = count(1000), set()

    def shown(hit, *links):
        session = hit.headers.get("cookie") or f"sid=s{next(ids)}"
        german.update([session] if "lang=de" in hit.path else [])
        text = f"{'Guten Tag' if session in german else 'Good day'} {words(hit.path)}"
        return Reply(page(*links, text=text), headers={"Set-Cookie": f"{session}; Path=/"})

    crawl.first(chain(shown, "/?lang=de") | {"/?lang=de": shown})

    assert "Guten Tag" in crawl.export["/?lang=de"]["text"]
    assert "Good day" in crawl.export["/c"]["text"]


def test_a_seed_s_own_choice_and_a_gate_s_cookie_hold(crawl):
    def inside(hit):
        cookies = hit.headers.get("cookie", "")
        if "region=US" not in cookies:
            return redirect(f"/gate?to={hit.path}")
        return article("inside" if "lang=fr" in cookies else "wrong language")

    routes = {"/in": inside, "/in?lang=fr": inside, "/sitemap.xml": None}
    routes["*"] = lambda hit: redirect(hit.path.partition("to=")[2], Set_Cookie="region=US; Path=/")
    routes["/"] = Reply(article("home", "/in", "/in?lang=fr"), headers={"Set-Cookie": "lang=fr; Path=/"})
    crawl.first(routes)

    assert [crawl.export[path]["title"] for path in ("/in", "/in?lang=fr")] == ["inside", "inside"]


def test_links_that_all_repeat_the_language_in_force_are_sent_the_session(crawl):
    paths = [f"/view?id={number}&lang=en" for number in range(4)]

    def inside(hit):
        return article("inside" if "sid=1" in hit.headers.get("cookie", "") else "expired")

    home = Reply(article("home", *paths), headers={"Set-Cookie": "sid=1; Path=/"})
    crawl.first({"/": home} | dict.fromkeys(paths, inside))

    assert {crawl.export[path]["title"] for path in paths} == {"inside"}
