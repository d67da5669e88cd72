"""When a page counts as gone, and what a site's bad night may not do."""

import pytest

import crawler
from tests.engine.freshness.recrawling import USUAL, article, on_both, on_sqlite, sitemap, star  # noqa: F401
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
    assert (both.run.counts.removed, both.search()) == (3, ["/", "/3"])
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
    assert (crawl.run.counts.failed, live(crawl)) == (2, ["/", "/0", "/1", "/a", "/b"])


def test_a_doubtful_answer_takes_two_complete_whole_runs(both):
    site = both.first(star(4))
    site.routes |= {"/0": redirect("/1"), "/3": Reply(status=400)}
    assert both.again() == {}
    assert both.again("/1", single=True) == {}
    assert (both.again(max_pages=1), both.run.state) == ({}, "limited")
    assert both.again(force=True) == {"/0": "absent", "/3": "absent"}
    assert both.again() == {}


def test_a_page_that_only_a_failed_sitemap_names_is_asked_for_and_stays(crawl):
    routes = {"/": article("home"), "/lone": article("lone"), "/sitemap.xml": lambda _: sitemap(crawl.site, "/lone")}
    site = crawl.first(routes)
    site.routes["/sitemap.xml"] = Reply(status=500)
    assert [crawl.again(), crawl.again(), crawl.again()] == [{}, {}, {}]
    assert site.paths == ["/", "/lone"]


@pytest.mark.parametrize("options", [{}, {"max_depth": 3}, {"every": "7d"}], ids=["plain", "depth", "not due"])
def test_a_page_deleted_with_its_link_goes_in_that_run_and_one_that_is_only_unlinked_stays(both, options):
    site = both.first(star(4) | {"/0": article("0", "/deep"), "/deep": article("deep")}, index=True, **options)
    site.routes |= {"/": article("home", "/2", "/3"), "/0": None, "/deep": None}
    changes = both.again(single=True, force=True) | both.again()

    assert changes == {"/": "changed", "/0": "not_found", "/deep": "not_found"}
    assert [both.again(), both.again(), both.search()] == [{}, {}, ["/", "/1", "/2", "/3"]]
    (found,) = crawler.why(site.origin + "/1", data=both.data)
    assert "no link led to it" in found["rule"]


def test_a_run_with_a_budget_asks_for_a_page_whose_link_has_gone(both):
    site = both.first(star(30), max_pages=20)
    known = [path for path, record in both.export.items() if record["live"] and path != "/"]
    site.routes = star(30) | {known[0]: None}
    site.routes["/"] = article("home", *(path for path in site.routes if path not in ("/", known[0])))

    changes = both.again(max_pages=20)

    assert (changes[known[0]], both.run.state, len(site.paths)) == ("not_found", "limited", 20)


def test_runs_with_a_budget_get_round_to_every_known_page(crawl):
    chain = {f"/{number}": article(number, f"/{number + 1}") for number in range(14)}
    site = crawl.first({"/": article("home", "/0"), "/14": article("last")} | chain)
    site.routes |= {"/13": article(13), "/14": None}

    changes = {}
    for _ in range(9):
        changes |= crawl.again(max_pages=10, force=True)
        assert len(site.paths) <= 10

    assert changes["/14"] == "not_found"


@pytest.mark.parametrize(
    "answer",
    [Reply(status=401), Reply(status=403), redirect("/users/sign_in"), redirect("/ovi?next=/1")],
    ids=["401", "403", "named sign-in", "sign-in form"],
)
def test_a_page_that_is_locked_leaves_search_in_that_run(both, answer):
    form = "<title>Ovi</title><form method=post><input name=a><input type=password></form>"
    site = both.first(star(6) | {"/ovi?next=/1": form}, index=True)
    site.routes["/1"] = answer

    assert both.again()["/1"] == "locked"
    assert (both.run.state, "/1" in both.search()) == ("complete", False)


def test_a_removed_page_is_due_at_once_and_a_link_that_was_always_broken_is_not(crawl):
    site = crawl.first(star(8) | {"/7": None}, every="weekly")
    site.routes["/1"] = None
    assert crawl.again(force=True) == {"/1": "not_found"}
    site.routes["/1"] = article("/1")
    assert (crawl.again(after=60), site.paths) == ({"/1": "added"}, ["/1"])


@pytest.mark.parametrize("narrower", [{"max_depth": 0}, {"scope": "prefix"}], ids=["depth", "scope"])
def test_a_passing_limit_does_not_empty_the_crawl(crawl, narrower):
    crawl.site = crawl._serve(star(6) | {"/docs/": article("docs", "/")})
    crawl.again("/docs/", **USUAL | {"index": True})

    assert (crawl.again("/docs/", **narrower), crawl.held, len(crawl.search())) == ({}, 7, 8)
    assert (crawl.again("/docs/", reset=list(narrower)), crawl.held) == ({}, 0)


@pytest.mark.parametrize(
    ("pages", "gone", "is_held"), [(6, 4, False), (9, 5, True), (40, 20, False), (104, 21, True), (105, 21, False)]
)
def test_removals_are_held_when_they_are_many_or_most(crawl, pages, gone, is_held):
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

    assert [crawl.again(), crawl.again(force=True)] == [{}, {}]

    assert (crawl.run.state, crawl.search()) == ("blocked", sorted(pages))
    site.routes |= pages
    assert (crawl.again(force=True), crawl.held) == ({}, 0)


def test_real_edits_are_not_taken_for_an_outage(crawl):
    site = crawl.first(star(3) | {"/1": article("/0")})
    banner = "<p>We will be down for maintenance on Sunday." + "<p>A walrus has tusks." * 30
    site.routes |= {"/0": article("twins"), "/1": article("twins"), "/2": article("/2", more=banner)}
    assert crawl.again() == numbered(3, "changed")


def test_what_the_options_rule_out_is_not_held(crawl):
    crawl.first(star(22))
    assert (crawl.again(exclude=[r"/\d+$"]), crawl.held) == (numbered(22, "excluded"), 0)
