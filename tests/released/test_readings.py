"""Reading pages in a new way, after an upgrade or with a new option, is no change of the site's."""

from contextlib import closing

import pytest

import crawler
from crawler.core.settings import Settings
from crawler.core.states import Job
from crawler.models import batches
from tests.engine.freshness.recrawling import on_both, on_sqlite, tagged  # noqa: F401
from tests.engine.rendering.app import scripted
from tests.features.watches.rig import Watcher
from tests.released.earlier_reading import HERO, MENU, earlier_release, edit_in, product, with_nonce
from tests.support.site import Reply, words

PRICE_EDIT = ["-It costs 20", "+It costs 21"]
LONG = words("long", 25)
WALL = "<title>One moment</title><p>Bitte warten Sie einen Augenblick"


def shop(**routes):
    routes = {f"/{name}": route for name, route in routes.items()}
    return {"/": product("home", *routes), **routes}


def edits(crawl, changes):
    return {crawl.path(change): edit_in(change) for change in changes}


def assert_read_anew(crawl, *paths):
    export = crawl.export
    for path in paths:
        assert HERO in export[path]["text"] and MENU not in export[path]["text"]


@pytest.mark.parametrize(("both", "keep_bodies"), [("sqlite", True), ("postgres", False)], indirect=["both"])
def test_a_run_after_an_upgrade_reports_only_edits(both, keep_bodies):
    routes = shop(
        tagged=tagged(product("tagged")),
        nonce=with_nonce(product("nonce")),
        price=product("price"),
        longer=product("longer"),
        shorter=product("shorter", more=f"<p>{LONG}</p>"),  # To lose so many words puts a page in doubt.
    )
    with earlier_release():
        site = both.first(routes, keep_bodies=keep_bodies, index=True, every="auto", extract=["markdown"])
        before = both.export
    assert HERO not in before["/tagged"]["text"] and MENU in before["/tagged"]["text"]
    site.routes["/price"] = product("price", price=21)
    site.routes["/longer"] = product("longer", more="<p>Now in red</p>")
    site.routes["/shorter"] = product("shorter")

    both.again(force=True)

    expected = {"/price": PRICE_EDIT, "/longer": ["+Now in red"], "/shorter": [f"-{LONG}"]}
    assert edits(both, both.changes) == edits(both, crawler.diff(data=both.data)) == expected
    assert_read_anew(both, *routes)
    after = both.export
    assert HERO in after["/tagged"]["markdown"]
    assert {path for path in routes if after[path]["changed_at"] != before[path]["changed_at"]} == expected.keys()
    assert set(both.search("heroic")) == routes.keys()
    assert ["if-none-match" in hit.headers for hit in site.hits if hit.path == "/tagged"] == [keep_bodies]
    assert both.again(force=True) == {}


def test_pages_that_the_run_does_not_reach_are_read_again_and_stay_duplicates(both):
    with earlier_release():
        site = both.first(shop(one=product("same"), other=product("same"), broken=product("broken")))
    site.routes["/broken"] = Reply("Oops", 500)

    assert both.again("/broken", single=True) == {}

    assert site.paths == ["/broken"]
    assert_read_anew(both, "/", "/one", "/other", "/broken")
    assert both.export["/other"]["duplicate_of"] == f"{site.origin}/one"


def test_a_resumed_run_reads_its_first_half_again_and_still_knows_the_catch_all(crawl):
    routes = {
        "/": product("home", "/a"),
        "/a": product("a", "/b"),
        "/b": product("b", "/missing"),
        "*": product("anything"),
        "/robots.txt": product("anything"),
    }
    with earlier_release():
        site = crawl.first(routes, max_pages=2)

    assert crawl.again(after=1, max_pages=10) == {"/b": "added"}

    assert (crawl.run.number, site.paths) == (1, ["/b", "/missing"])
    assert_read_anew(crawl, "/", "/a", "/b")


def test_a_page_that_came_before_its_catch_all_stays_a_soft_404_through_a_reparse(crawl):
    with earlier_release():
        crawl.first(shop(missing=product("anything")))
    fingerprint = bytes.fromhex(crawl.export["/missing"]["fingerprint"])
    crawl.db.write(lambda db: db.execute("UPDATE sites SET catch_all = :text", text=fingerprint))

    url_ids = [row.url_id for row in crawl.rows.values()]
    crawl.write(lambda transaction: batches.add(transaction, Job.REPARSE, url_ids))
    crawl.do_jobs()

    assert_read_anew(crawl, "/missing")
    assert crawl.export["/missing"]["soft_404"]


def test_diff_reads_old_versions_again(crawl):
    with earlier_release():
        site = crawl.first(shop(price=product("price")))
        site.routes["/price"] = product("price", price=21)
        crawl.again()

    assert crawl.again() == {}

    for new in (2, 3):
        assert edits(crawl, crawler.diff(old=1, new=new, data=crawl.data)) == {"/price": PRICE_EDIT}
    assert crawl.rebuilt()["/price"]["text"] == crawl.export["/price"]["text"]


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_pages_that_gave_way_to_the_home_page_do_not_come_back(crawl, keep_bodies):
    gone = {name: product(name, more=f"<p>{words(name * 2, 30)}</p>") for name in "xy"}
    with earlier_release():
        site = crawl.first(shop(**gone, **{name: product(name) for name in "abcd"}), keep_bodies=keep_bodies)
        site.routes["/x"] = site.routes["/y"] = with_nonce(site.routes["/"])
        assert crawl.again() | crawl.again() == {"/x": "absent", "/y": "absent"}

    assert crawl.again() == {}


def test_a_wall_at_the_upgrade_leaves_a_page_with_no_body_as_it_was(crawl):
    routes = shop(a=with_nonce(product("a")), b=with_nonce(product("b")))
    with earlier_release():
        site = crawl.first(dict(routes), keep_bodies=False)
    before = crawl.export["/a"]["text"]

    site.routes |= {"/a": WALL, "/b": WALL}
    assert crawl.again() == {}
    assert (crawl.export["/a"]["reason"], crawl.export["/a"]["text"]) == ("wall", before)

    site.routes = routes
    assert crawl.again(force=True) == {}


@pytest.mark.parametrize("option", [{"content": "main > p"}, {"ignore_selector": [".clock", "h1"]}])
def test_a_new_option_with_no_bodies_reports_only_edits_to_what_it_chooses(crawl, option):
    def pages(clock, price):
        more = f"<div class=clock>It is {clock} now</div>"
        return shop(same=product("same", more=more), price=product("price", more=more, price=price))

    site = crawl.first(pages("early", 20), keep_bodies=False)
    site.routes = pages("late", 21)

    crawl.again(**option)

    assert edits(crawl, crawl.changes) == {"/price": PRICE_EDIT}


def test_a_rendered_page_that_is_no_longer_thin_keeps_what_its_scripts_add(laptop, serve):
    script = f"say('{words('scripted', 60)}')"
    site = serve({"/": scripted(script)})
    laptop.crawl(site.url, "--render", "auto")
    site.routes["/"] = scripted(script) + f"<p>{words('found', 90)}"

    laptop.crawl(site.url)

    assert words("scripted", 60) in laptop.records(site)["/"]["text"]


def poll_all(watcher):
    watcher.let_pass(3600)
    return {change["watch"]: edit_in(change) for change in watcher.work()}


@pytest.mark.parametrize("has_outlines", [False, True])
def test_watches_report_only_edits_after_an_upgrade(settings, serve, has_outlines):
    routes = {"/tagged": tagged(product("tagged")), "/nonce": with_nonce(product("nonce")), "/price": product("price")}
    site = serve(routes)
    with closing(Watcher(settings)) as watcher:
        with earlier_release():
            for path in routes:
                watcher.add(site.origin + path, path)
            watcher.add(f"{site.origin}/price", "selector", selector=".price")
            watcher.add(f"{site.origin}/nonce", "links", compare="links")
            watcher.work()
        if not has_outlines:  # As 0.1.0 left them.
            watcher.db.write(lambda db: db.execute("UPDATE watches SET outline = NULL, reading = NULL"))
        before = watcher["/nonce"]
        routes["/price"] = product("price", price=21)

        assert poll_all(watcher) == {"/price": PRICE_EDIT, "selector": ["-20", "+21"]}

        after = watcher["/nonce"]
        assert after.fingerprint != before.fingerprint and after.seconds > before.seconds
        assert watcher.value("SELECT min(polls) = 2 AND max(failures) = 0 FROM watches")  # None had to wait.
        assert poll_all(watcher) == {}
        assert ["if-none-match" in hit.headers for hit in site.hits if hit.path == "/tagged"] == [False, False, True]


def test_a_wall_at_the_upgrade_sets_off_no_watch(tmp_path, serve):
    routes = {"/a": with_nonce(product("a")), "/b": with_nonce(product("b"))}
    site = serve(routes)
    with closing(Watcher(Settings(tmp_path))) as watcher:
        with earlier_release():
            for path in routes:
                watcher.add(site.origin + path, path)
            watcher.work()

        site.routes = {"*": WALL}
        assert watcher.poll("/a") == []
        assert "behind a wall" in watcher["/a"].note

        site.routes = routes
        assert poll_all(watcher) == {}
        assert not watcher["/a"].failures
