"""A site under two names, with and without www. Names under .localhost are loopback (RFC 6761)."""

import pytest

import crawler
from tests.engine.freshness.recrawling import USUAL, article, on_both, on_sqlite  # noqa: F401
from tests.support.site import Reply, plain, redirect, words


def start(crawl, routes, seed="choir"):
    """`routes` is given the two origins. Gives them."""
    crawl.site = crawl._serve({})
    port = crawl.site.origin.rpartition(":")[2]
    bare, www = f"http://choir.localhost:{port}", f"http://www.choir.localhost:{port}"
    crawl.site.routes = routes(bare, www)
    crawl.site.origin = bare if seed == "choir" else www
    return bare, www


def live(crawl):
    return sorted(record["url"] for record in crawler.pages(data=crawl.data) if record["live"])


def on_www(hit):
    return hit.headers["host"].startswith("www.")


def mirrored(bare, www):
    head = f'<link rel=canonical href="{www}/join">'
    return {
        "/": article("home", f"{www}/join", f"{bare}/join", f"{www}/dates", f"{www}/gone"),
        "/join": head + article("join", f"{www}/deep", f"{bare}/other"),
        "/sitemap.xml": plain(f"{www}/listed\n{bare}/dates"),
        **{path: article(path) for path in ("/dates", "/deep", "/other", "/listed")},
    }


@pytest.mark.parametrize("scope", ["site", "prefix", "domain"])
@pytest.mark.parametrize("seed", ["choir", "www"])
def test_each_page_is_fetched_and_recorded_once_under_the_seed_s_name(crawl, seed, scope):
    start(crawl, mirrored, seed)
    paths = ["/", "/dates", "/deep", "/join", "/listed", "/other"]

    for changes in (dict.fromkeys(paths, "added"), {}):
        assert crawl.again(**USUAL, scope=scope) == changes
        assert sorted(crawl.site.paths) == sorted(["/", "/gone", *paths])
        assert live(crawl) == [crawl.site.origin + path for path in paths]


def test_reports_exports_and_a_rebuild_know_the_twin(both, tmp_path):
    bare, www = start(both, mirrored)
    both.again(**USUAL)

    (broken,) = crawler.report("broken", data=both.data)
    assert broken["url"] == f"{bare}/gone"
    (inlink,) = crawler.report("inlinks", url=f"{bare}/deep", data=both.data)
    assert inlink["url"] == f"{bare}/join"
    (answer,) = crawler.why(f"{www}/deep", data=both.data)
    assert (answer["url"], answer["status"]) == (f"{bare}/deep", 200)
    crawler.export(output=tmp_path / "map.xml", format="sitemap", data=both.data)
    assert f"<loc>{bare}/join</loc>" in (tmp_path / "map.xml").read_text()
    assert both.rebuilt().keys() == both.export.keys()


def test_a_twin_that_redirects_to_the_site_is_the_site(crawl):
    def routes(bare, www):
        pages = {"/": article("home", f"{www}/a"), "/a": article("a")}
        return {"*": lambda hit: redirect(bare + hit.path, 301) if on_www(hit) else pages.get(hit.path)}

    bare, _ = start(crawl, routes)
    crawl.again(**USUAL)
    assert live(crawl) == [f"{bare}/", f"{bare}/a"]


def test_a_page_that_the_site_sends_to_its_twin_is_fetched_there(crawl):
    def routes(bare, www):
        moved = lambda hit: article("a", "/b") if on_www(hit) else redirect(f"{www}/a", 301)  # noqa: E731
        return {"/": article("home", f"{www}/a"), "/a": moved, "/b": article("b")}

    bare, www = start(crawl, routes)
    crawl.again(**USUAL)
    assert live(crawl) == [f"{bare}/", f"{bare}/b", f"{www}/a"]


@pytest.mark.parametrize("other", [article("another site", "/more"), Reply(status=500)], ids=["differs", "fails"])
@pytest.mark.parametrize("scope", ["site", "domain"])
def test_another_site_under_the_twin_s_name_stays_another(crawl, other, scope):
    def routes(bare, www):
        home = lambda hit: other if on_www(hit) else article("home", f"{www}/a")  # noqa: E731
        return {"/": home, "/a": lambda hit: article("a") if on_www(hit) else None}

    bare, www = start(crawl, routes)
    crawl.again(**USUAL, scope=scope)

    assert crawl.run.state == "complete"
    assert list(crawl.export) == ["/", *([f"{www}/a"] * (scope == "domain"))]
    assert live(crawl)[0] == f"{bare}/"


def test_a_twin_stays_one_through_changing_teasers_and_a_bad_night(crawl):
    def routes(bare, www):
        def home(hit):
            if on_www(hit) and is_down:
                return None
            return article("home", f"{www}/a", more=f"<p>{words(on_www(hit), 15)}")

        return {"/": home, "/a": article("a")}

    bare, _ = start(crawl, routes)
    for is_down in (False, True, False):  # noqa: B007
        crawl.again(**USUAL)
        assert live(crawl) == [f"{bare}/", f"{bare}/a"]
