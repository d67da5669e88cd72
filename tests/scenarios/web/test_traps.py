"""Endless URL spaces end by themselves, and big sites are not mistaken for them."""

import re
from datetime import date, timedelta

import pytest

from tests.support.site import page, words
from tests.support.web import hub, leaves


def calendar(hit):
    day = date.fromisoformat(hit.path.removeprefix("/day/"))
    near = [f"/day/{day + timedelta(days)}" for days in (-7, -1, 1, 7)]
    return page(*near, text=f"No events on {day:%A %d %B %Y}")


def facets(hit):
    chosen = re.findall(r"(\w+)=on", hit.path)
    more = [f"{hit.path}&{name}=on" for name in words("facets", 9).split() if name not in chosen]
    return page(*more, text=f"{len(hit.path) % 7} results for {' '.join(chosen)}")


def catch_all(hit):
    return page(*(f"/{word}" for word in words(hit.path, 3).split()), text="Welcome to our shop")


def empty_listing(hit):
    number = int(hit.path.partition("=")[2])
    return page(*(f"/list?page={number + step}" for step in range(1, 30)), text=f"No results on page {number}")


def archive(hit):
    number = int(hit.path.rpartition("/")[2])
    if hit.path.startswith("/post/"):
        return page(text=words(number))
    posts = [f"/post/{number * 2 + each}" for each in range(2)]
    return page(*posts, *(f"/list/{each}" for each in range(number + 1, min(number + 6, 350))), text="Older posts")


TRAPS = {
    "growing path": ("/", lambda _: page("more/", text="The same")),
    "calendar": ("/day/2020-01-01", calendar),
    "facets": ("/shop?all=1", facets),
    "empty listing": ("/list?page=1", empty_listing),
    "catch-all": ("/", catch_all),
}


@pytest.fixture(scope="module")
def crawled(module_web):
    web = module_web
    for name, (start, trap) in TRAPS.items():
        routes = {"/home": page(start, "/real", text="home"), "/sitemap.xml": None, "*": trap}
        web.add(name, routes | leaves("/real"), seed="/home")
    web.add("archive", {"/sitemap.xml": None, "*": archive}, seed="/list/0")
    missing = page(text="Sorry, we could not find that page.", head="<title>Page not found</title>")
    web.add("copies", hub({"/one": page(text="twice"), "/two": page(text="twice"), "/missing": missing}))
    return web.crawl("--max-pages", 15_000)


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_by_itself_and_is_named(crawled, name):
    records = crawled.records(name)

    assert crawled.status["state"] == "complete"
    assert {record["reason"] for record in records.values()} == {None, "trap"}
    assert records["/real"]["status"] == 200
    assert any(pattern.startswith(crawled[name].url) for pattern in crawled.status["traps"])


def test_an_archive_with_dull_listings_is_crawled_to_its_end(crawled):
    assert len(crawled["archive"].paths) == 350 * 3


def test_duplicates_and_soft_404s_are_marked(crawled):
    records = crawled.records("copies")
    one, two = records["/one"], records["/two"]

    assert (one["duplicate_of"], two["duplicate_of"]) in [(None, one["url"]), (two["url"], None)]
    assert [path for path, record in records.items() if record["soft_404"]] == ["/missing"]


def test_a_released_pattern_is_crawled_to_its_end(laptop, serve):
    paths = ["/" + "more/" * depth for depth in range(10)]
    site = serve(dict.fromkeys(paths[:-1], page("more/", text="The same")))
    (pattern,) = laptop.crawl(site.url)["traps"]
    assert len(site.paths) < len(paths)

    laptop.cli("release", pattern)

    assert site.paths == paths
    assert laptop.status()["traps"] == []
