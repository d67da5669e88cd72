"""What the index has of a page follows all that its document is made of."""

import pytest

import crawler
from tests.engine.freshness.recrawling import article, on_sqlite, tagged  # noqa: F401
from tests.released.earlier_reading import earlier_release
from tests.support.site import words

LONG = "".join(f"<p>{words(number)}</p>" for number in range(8))


def manual(anchor):
    sections = f"<h1>Manual</h1>{LONG}<h2 id={anchor}>Descaling</h2><p>Use vinegar.</p>"
    return f"<!doctype html><title>Manual</title><main>{sections}</main>"


def best(crawl, query):
    crawl.search()  # It lets the index catch up.
    return crawler.search(query, "crawl", data=crawl.data)["results"][0]


def test_a_new_heading_id_reaches_search_and_not_the_feed(crawl):
    site = crawl.first({"/": article("home", "/manual"), "/manual": manual("old")}, index=True)
    assert best(crawl, "vinegar")["section_url"] == f"{site.origin}/manual#old"
    site.routes["/manual"] = manual("new")

    assert crawl.again() == {}

    assert best(crawl, "vinegar")["section_url"] == f"{site.origin}/manual#new"


def test_words_that_become_a_link_count_for_its_target(crawl):
    def home(word):
        return article("home", "/a", "/b", more=f"<p>See {word} for that.</p>")

    targets = {"/a": article("a", more="<p>Limescale, limescale.</p>"), "/b": article("b", more="<p>Limescale.</p>")}
    site = crawl.first({"/": home("limescale"), **targets}, index=True)
    assert crawl.path(best(crawl, "limescale")) == "/a"
    site.routes["/"] = home('<a href="/b">limescale</a>')

    crawl.again()

    assert crawl.path(best(crawl, "limescale")) == "/b"


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_pages_of_an_earlier_release_get_their_sections(crawl, keep_bodies):
    with earlier_release():
        site = crawl.first({"/": tagged(manual("scale"))}, keep_bodies=keep_bodies)
    before = crawl.export
    site.hits.clear()

    crawler.reindex("crawl", data=crawl.data)

    assert best(crawl, "vinegar")["section"] == ("Descaling" if keep_bodies else None)
    assert (crawl.export, crawl.news(), site.hits) == (before, {}, [])

    assert crawl.again(index=True) == {}
    assert best(crawl, "vinegar")["section_url"] == f"{site.origin}/#scale"


def test_a_page_that_is_taken_for_a_copy_is_found_by_what_only_it_says(crawl):
    def teapot(more=""):
        return f'<title>Teapot</title><link rel=canonical href="/teapot"><main><p>Stoneware</p>{LONG}{more}</main>'

    others = {
        "/teapot?ref=v2": teapot("<p>The lid now has a hinge.</p>"),
        "/print/teapot": teapot("<p>Fold along the dots.</p>"),
        "/teapot?day=2": teapot("<p>April 9, 2026</p>"),
    }
    site = crawl.first({"/": article("home", "/teapot", *others), "/teapot": teapot(), **others}, index=True)

    assert crawl.search("teapot stoneware") == ["/teapot"]
    assert crawl.search("stoneware hinge") == ["/teapot?ref=v2"]
    assert crawl.search("fold") == ["/print/teapot"]
    assert crawl.search("teapot april") == ["/teapot?day=2"]
    assert crawler.status(data=crawl.data)["index"]["pages"] == 2

    site.routes["/teapot"] = teapot("<p>Fold along the dots.</p>")
    crawl.again()
    assert crawl.search("fold") == ["/teapot"]


def test_of_exact_copies_the_one_with_the_highest_boost_is_shown(crawl):
    copies = dict.fromkeys(["/v1/a", "/stable/a"], manual("scale"))
    crawl.first({"/": article("home", *copies), **copies}, index=True)
    assert crawl.search("vinegar") == ["/v1/a"]

    crawler.reindex("crawl", boost=["/v1/=0.2"], data=crawl.data)

    assert crawl.search("vinegar") == ["/stable/a"]
