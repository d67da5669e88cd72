"""When a page counts as gone, and what a site's bad night may not do."""

import pytest

import crawler
from tests.freshness.recrawling import article, on_both, on_sqlite, sitemap, star  # noqa: F401
from tests.support.site import Reply, plain, redirect

NOTICE = "<title>Acme</title><p>We are down for scheduled maintenance."
FOREIGN = "<title>Acme</title><p>Palaamme pian."


def numbered(count, value=None):
    return {f"/{number}": value for number in range(count)}


def live(crawl):
    return sorted(path for path, record in crawl.export.items() if record["live"] and "walrus" in record["text"])


def test_a_page_that_is_gone_is_removed_once_and_added_when_it_is_back(both):
    site = both.first(star(4), index=True)
    site.routes |= {"/0": None, "/1": Reply(status=410), "/2": redirect("/3", 301)}
    assert both.again() == {"/0": "not_found", "/1": "not_found", "/2": "moved"}
    assert (both.run.removed, both.search()) == (3, ["/", "/3"])
    assert both.again() == {}
    site.routes |= star(4)
    assert both.again() == numbered(3, "added")
    assert both.search() == ["/", "/0", "/1", "/2", "/3"]


def test_a_failing_hub_is_never_removed_and_neither_are_its_children(crawl):
    routes = {"/0": article("0", "/a"), "/1": article("1", "/b"), "/a": article("a"), "/b": article("b")}
    site = crawl.first(star(2) | routes)
    site.routes |= {"/0": Reply(status=500), "/1": b""}
    for _ in range(3):
        assert crawl.again() == {}
        assert {"/a", "/b"} <= set(site.paths)
    assert (crawl.run.failed, live(crawl)) == (2, ["/", "/0", "/1", "/a", "/b"])


def test_absence_takes_two_complete_whole_runs(both):
    site = both.first(star(4))
    site.routes |= {"/": article("home", "/1", "/2", "/3"), "/3": Reply(status=403)}
    assert both.again() == {"/": "changed"}
    assert both.again("/1", single=True) == {}
    assert (both.again(max_pages=1), both.run.state) == ({}, "limited")
    assert both.again(force=True) == {"/0": "absent", "/3": "absent"}
    assert both.again() == {}


def test_a_run_whose_sitemap_failed_is_not_one_of_the_two(crawl):
    routes = {"/": article("home"), "/lone": article("lone"), "/sitemap.xml": lambda _: sitemap(crawl.site, "/lone")}
    site = crawl.first(routes)
    site.routes["/sitemap.xml"] = Reply(status=500)
    assert [crawl.again(), crawl.again()] == [{}, {}]
    site.routes["/sitemap.xml"] = sitemap(site, "/")
    assert [crawl.again(), crawl.again()] == [{}, {"/lone": "absent"}]


@pytest.mark.parametrize(("pages", "gone", "is_held"), [(22, 20, False), (104, 21, True), (105, 21, False)])
def test_removals_are_held_above_a_fifth_and_above_20(crawl, pages, gone, is_held):
    crawl.first(star(pages - 1)).routes |= numbered(gone)
    assert (len(crawl.again()), crawl.held) == ((0, gone) if is_held else (gone, 0))


def test_held_pages_stay_until_they_recover_or_are_confirmed(both):
    site = both.first(star(24), index=True)
    site.routes |= numbered(24)
    assert (both.again(), both.held, len(both.search()), len(live(both))) == ({}, 24, 25, 25)
    site.routes["/23"] = article("/23")
    assert (both.again(), both.held) == ({}, 23)
    assert crawler.confirm(data=both.data) == 23
    assert (both.news(), both.held, both.search()) == (numbered(23, "not_found"), 0, ["/", "/23"])
    assert (crawler.confirm(data=both.data), both.again()) == (0, {})


def test_pages_that_are_back_after_an_outage_have_not_changed(crawl):
    site = crawl.first(star(4))
    before = {path: record["changed_at"] for path, record in crawl.export.items()}
    site.routes.clear()
    crawl.again()
    (found,) = crawler.why(site.origin + "/1", data=crawl.data)
    assert "last good text stands" in found["rule"]
    site.routes |= star(4)
    assert crawl.again() == {}
    assert {path: record["changed_at"] for path, record in crawl.export.items()} == before


def test_why_names_the_run_that_last_saw_a_page(crawl):
    site = crawl.first(star(2))
    crawl.again()
    crawl.again("/0", single=True)
    assert [each["run"] for each in crawler.why(site.origin + "/1", data=crawl.data)[0]["attempts"]] == [2]


def test_a_hold_ends_only_for_pages_that_were_asked_for_again(both):
    site = both.first(star(4))
    site.routes.clear()
    assert (both.again(), both.run.state, both.held) == ({}, "blocked", 5)
    site.routes |= star(4) | {"/0": None, "/1": Reply(status=500)}
    assert (both.again("/2", single=True), both.held) == ({}, 4)
    assert (both.again(), both.held) == ({"/0": "not_found"}, 1)


@pytest.mark.parametrize(
    "answer",
    [NOTICE, FOREIGN, "", Reply("No", 403), redirect("/down"), redirect("/down", 301)],
    ids=["notice", "foreign notice", "blank", "403", "302", "301"],
)
def test_a_site_that_answers_everything_alike_for_two_nights_keeps_its_pages(crawl, answer):
    pages = star(22)
    files = {"/robots.txt": plain(""), "/sitemap.xml": lambda _: sitemap(crawl.site, *pages)}
    site = crawl.first(pages | files, index=True)
    site.routes |= dict.fromkeys(pages, answer) | {"/down": NOTICE}
    # Nothing tells the first page to show unknown words from one that was edited.
    misread = {"/": "changed"} if answer == FOREIGN else {}

    assert [crawl.again(), crawl.again(force=True)] == [misread, {}]

    assert crawl.search() == sorted(pages.keys() - misread.keys())
    site.routes |= pages
    assert (crawl.again(force=True), crawl.held) == (misread, 0)


def test_real_edits_are_not_taken_for_an_outage(crawl):
    site = crawl.first(star(3) | {"/1": article("/0")})
    banner = "<p>We will be down for maintenance on Sunday." + "<p>A walrus has tusks." * 30
    site.routes |= {"/0": article("twins"), "/1": article("twins"), "/2": article("/2", more=banner)}
    assert crawl.again() == numbered(3, "changed")


def test_what_the_options_rule_out_is_not_held(crawl):
    crawl.first(star(22))
    assert (crawl.again(exclude=[r"/\d+$"]), crawl.held) == (numbered(22, "excluded"), 0)
