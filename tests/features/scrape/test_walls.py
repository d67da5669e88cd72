"""A wall is no page, and never takes a good copy's place."""

import json

import pytest

from crawler.features.scrape.scraper import Scraper
from tests.features.scrape.support import picked
from tests.features.watches.walls import BY_HEADER, CHALLENGE, MARKED, SIGN_IN, article, unmarked
from tests.support.site import Reply, plain, redirect

NO_PAGE = (None, "wall", False)
OLD_COPY = ("http", "wall", True)
PAGE = ("http", None, False)
FORWARD = '<meta http-equiv=refresh content="0; url=/login">'
REFUSED = Reply(CHALLENGE, 403, {"cf-mitigated": "challenge"})
WALLS = MARKED | {"redirect": redirect("/login?next=/"), "forward": FORWARD, "refused": REFUSED}


def outcome(answer):
    return picked(answer, "source", "reason", "stale")


def articles(hit):
    return article(hit.path)


@pytest.fixture(autouse=True)
def renders(monkeypatch):
    """The URLs that were handed to the browser."""
    found = []
    monkeypatch.setattr(Scraper, "_render", lambda _, copy: found.append(copy.url))
    return found


@pytest.mark.parametrize("wall", WALLS.values(), ids=WALLS)
def test_a_marked_wall_gives_no_page_or_the_good_copy(serve, scrape, restart, renders, wall):
    site = serve({"*": articles})
    good = scrape(site.url + "kettle")["text"]
    site.routes = {"*": wall, "/login": SIGN_IN, "/login?next=/": SIGN_IN}

    new = scrape(site.url + "toaster", "auto")
    assert (outcome(new), "behind a wall" in new["error"]) == (NO_PAGE, True)
    assert outcome(scrape(site.url + "kettle", force_refresh=True)) == NO_PAGE
    old = scrape(site.url + "kettle", max_age=0)
    assert (outcome(old), old["text"]) == (OLD_COPY, good)
    assert scrape(site.url + "kettle")["text"] == good
    restart()
    assert scrape(site.url + "kettle")["text"] == good
    assert renders == []

    site.routes = {"*": articles}
    assert outcome(scrape(site.url + "toaster", max_age=0)) == PAGE


def test_the_command_exits_with_1(serve, laptop):
    result = laptop.cli("scrape", serve({"/": CHALLENGE}).url, status=1)
    assert outcome(json.loads(result.stdout)) == NO_PAGE
    assert "a bot check stands in its place" in result.stderr


def test_a_sign_in_page_is_a_page_at_its_own_address(serve, scrape):
    site = serve({"/login": SIGN_IN, "/signin": redirect("/login"), "/account/orders": redirect("/login")})
    found = scrape([site.origin + path for path in site.routes])
    assert [outcome(each) for each in found] == [PAGE, PAGE, NO_PAGE]


@pytest.mark.parametrize("force", [False, True])
def test_pages_of_one_call_that_collapse_are_all_walls(serve, scrape, restart, force):
    site = serve({"*": articles})
    urls = [site.url + name for name in ("kettle", "mixer", "toaster")]
    good = [each["text"] for each in scrape(urls)]
    site.routes = {"*": unmarked}

    found = scrape([site.url + "new", *urls], max_age=0, host_concurrency=1, force_refresh=force)
    assert [outcome(each) for each in found] == [NO_PAGE] + [NO_PAGE if force else OLD_COPY] * 3
    assert len(site.paths) == 7
    restart()
    assert [each["text"] for each in scrape(urls)] == good


def test_a_collapse_is_seen_across_calls_and_the_first_page_gets_its_copy_back(serve, scrape):
    site = serve({"*": articles})
    kettle, toaster = site.url + "kettle", site.url + "toaster"
    good = [scrape(url)["text"] for url in (kettle, toaster)]
    site.routes = {"*": unmarked}
    for _ in range(2):
        scrape(kettle, max_age=0)

    assert picked(scrape(toaster, max_age=0), "text", "reason") == (good[1], "wall")
    assert picked(scrape(kettle), "text", "reason") == (good[0], "wall")
    site.routes = {"*": articles}
    assert [outcome(scrape(url, max_age=0)) for url in (toaster, kettle)] == [PAGE, PAGE]


def test_a_page_that_was_first_seen_behind_the_wall_is_a_witness(serve, scrape):
    site = serve({"*": articles})
    scrape(site.url + "kettle")
    site.routes = {"*": unmarked}
    scrape(site.url + "toaster")
    assert outcome(scrape(site.url + "kettle", max_age=0)) == OLD_COPY


@pytest.mark.parametrize(
    "after", [lambda hit: article(hit.path, 2), lambda hit: f"<title>{hit.path}</title><h1>{hit.path}</h1>Sold out"]
)
def test_a_real_change_to_every_page_goes_through_and_is_cached(serve, scrape, after):
    site = serve({"*": articles})
    urls = [site.url + name for name in ("kettle", "mixer", "toaster")]
    old = scrape(urls)
    site.routes = {"*": after}
    new = scrape(urls, max_age=0)
    assert [outcome(each) for each in new] == [PAGE] * 3
    assert all(one["text"] != other["text"] for one, other in zip(old, new, strict=True))
    assert [each["text"] for each in scrape(urls)] == [each["text"] for each in new]
    assert len(site.paths) == 6


@pytest.mark.parametrize("is_forced", [False, True])
def test_robots_rules_stand_until_the_site_says_that_there_are_none(serve, scrape, monkeypatch, is_forced):
    site = serve({"/robots.txt": plain("User-agent: *\nDisallow: /staff"), "/login": SIGN_IN, "*": articles})
    scrape(site.url)
    if not is_forced:
        monkeypatch.setattr("crawler.features.scrape.robots_cache.LIFETIME", 0)
    for reply in (CHALLENGE, BY_HEADER, unmarked, redirect("/login"), Reply(status=401), Reply(status=403)):
        site.routes["/robots.txt"] = reply
        assert scrape(site.url + "staff", force_refresh=is_forced)["reason"] == "robots"
    assert "/staff" not in site.paths
    site.routes["/robots.txt"] = Reply(status=410)
    assert outcome(scrape(site.url + "staff", force_refresh=is_forced)) == PAGE


def test_a_bot_check_is_not_kept_as_robots_txt(serve, scrape):
    site = serve({"/robots.txt": CHALLENGE, "*": CHALLENGE})
    scrape(site.url)
    site.routes = {"/robots.txt": plain("User-agent: *\nDisallow: /staff"), "*": articles}
    assert scrape(site.url + "staff")["reason"] == "robots"
