"""What a second run asks for, stores and calls a change."""

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.engine.handlers import page_reader
from crawler.models import events
from tests.engine.contract.test_query_plans import plan_of
from tests.engine.freshness.recrawling import DAY, article, on_both, on_sqlite, sitemap, star, stored_records, tagged  # noqa: F401
from tests.support.site import Reply

LONG_AGO = "Mon, 01 Jan 2024 00:00:00 GMT"


def test_an_unchanged_site_is_asked_conditionally_and_not_stored_parsed_or_indexed_again(both, monkeypatch):
    def dated(hit):
        is_known = hit.headers.get("if-modified-since") == LONG_AGO
        return Reply("" if is_known else article("dated", "/bare"), 304 if is_known else 200, headers)

    headers = {"Last-Modified": LONG_AGO}
    site = both.first({"/": tagged(article("home", "/dated")), "/dated": dated, "/bare": article("bare")})
    before, logged = both.export, both.db.read(events.last, both.crawl_id)
    monkeypatch.setattr(page_reader, "parse_page", lambda *_: pytest.fail("a page was parsed"))

    assert both.again() == {}

    assert site.paths == ["/", "/dated", "/bare"]
    assert both.db.read(events.after, both.crawl_id, logged, 10)[0] == set()
    revisits, responses = stored_records(both, "revisit"), stored_records(both, "response")
    assert {path: fields["WARC-Profile"].rpartition("/")[2] for path, fields in revisits.items()} == {
        "/": "server-not-modified",
        "/dated": "server-not-modified",
        "/bare": "identical-payload-digest",
    }
    for path, record in both.export.items():
        assert revisits[path]["WARC-Refers-To-Date"] == responses[path]["WARC-Date"]
        assert revisits[path]["WARC-Payload-Digest"] == responses[path]["WARC-Payload-Digest"]
        assert record["fetched_at"] > before[path]["fetched_at"]
        assert record == before[path] | {"run": 2, "fetched_at": record["fetched_at"]}


def test_a_new_robots_header_alone_takes_a_page_out_of_search(crawl):
    site = crawl.first(star(2) | {"/1": tagged(article("one"))}, index=True)
    assert crawl.search() == ["/", "/0", "/1"]
    site.routes["/0"] = Reply(site.routes["/0"], headers={"X-Robots-Tag": "noindex"})
    site.routes["/1"] = tagged(article("one"), X_Robots_Tag="noindex")
    assert crawl.again() == {"/0": "changed", "/1": "changed"}
    assert [each["parts"] for each in crawl.changes] == [["noindex"]] * 2
    assert crawl.search() == ["/"]
    crawl.again()
    assert sorted(site.paths) == ["/", "/0", "/1"]


def test_new_footers_and_tokens_are_no_change_and_three_edits_are_three(both):
    def night(number):
        noise = f'<input type="hidden" value="{number}"><script>t={number}</script><p class="ad">Offer {number}</p>'
        return {path: f"{body}{noise}<footer>Built on day {number}</footer>" for path, body in star(20).items()}

    site = both.first(night(1), ignore_selector=[".ad"])
    site.routes |= night(2)
    for path in ("/3", "/7"):
        site.routes[path] += "<p>Now with tusks.</p>"
    site.routes["/9"] = site.routes["/9"].replace("<title>/9", "<title>Nine")

    assert both.again() == {"/3": "changed", "/7": "changed", "/9": "changed"}

    changes = {both.path(each): each for each in both.changes}
    assert changes["/3"]["diff"].splitlines()[1:] == ["+Now with tusks."]
    assert (changes["/9"]["diff"], changes["/9"]["fields"]) == (None, {"title": {"old": "/9", "new": "Nine"}})
    assert (both.run.counts.added, both.run.counts.changed, both.run.counts.removed) == (0, 3, 0)
    assert len(list(crawler.history(data=both.data))) == 21 + 3


def test_a_field_gives_its_old_and_new_value(crawl):
    def product(price):
        return article("kettle", more=f'<meta itemprop="price" content="{price}"><img src="a"><img src="b">')

    site = crawl.first({"/": product("9.99")}, field=["price=[itemprop=price]", "images=//img/@src", "none=.x"])
    site.routes["/"] = product("8.49")
    assert crawl.again() == {"/": "changed"}
    assert (crawl.changes[0]["fields"], crawl.changes[0]["diff"]) == ({"price": {"old": "9.99", "new": "8.49"}}, None)
    assert crawl.export["/"]["fields"] == {"price": "8.49", "images": ["a", "b"], "none": None}


@pytest.mark.parametrize(("kept_then", "kept_now"), [(True, True), (False, False), (False, True)])
def test_new_extraction_options_are_no_change_and_fill_the_fields(crawl, kept_then, kept_now):
    extra = '<p class="price">5</p><p class="ad">Buy</p>'
    routes = {"/": tagged(article("home", "/a", more=extra)), "/a": article("a", more=extra)}
    crawl.first(routes, keep_bodies=kept_then)
    assert crawl.again(field=["price=.price"], ignore_selector=[".ad"], keep_bodies=kept_now) == {}
    assert [(each["fields"], "Buy" in each["text"]) for each in crawl.export.values()] == [({"price": "5"}, False)] * 2


def test_the_statements_of_a_recrawl_use_indexes(both):
    site = both.first(star(30))
    site.routes |= {"/1": article("new"), "/2": None, "/": article("home", "/1", "/2", "/3")}
    steps = plan_of(lambda: (both.again(field=["a=a"]), both.again(), crawler.prune(data=both.data)))
    big = [step for step in steps if step.table in ("pages", "removals", "events", "originals", "attempts", "edits")]
    assert {step.table for step in big} >= {"pages", "removals", "events", "originals"}
    assert [step for step in big if not step.condition and step.table != "events"] == []


def test_a_seed_that_is_a_feed_still_leads_to_its_items_when_unchanged(crawl, serve):
    routes = {"/item": article("item")}
    routes["/"] = lambda hit: tagged(
        f"<rss><channel><item><link>http://{hit.headers['host']}/item</link></item></channel></rss>",
        Content_Type="application/rss+xml",
    )(hit)
    site = crawl.first(routes)
    assert "/item" in site.paths
    crawl.again()
    assert "/item" in site.paths


def test_a_seed_that_forwards_keeps_its_target_at_depth_0(crawl):
    site = crawl.first({"/": tagged('<meta http-equiv="refresh" content="0;url=/a">'), "/a": article("a")}, max_depth=0)
    assert crawl.again() == {}
    assert site.paths == ["/", "/a"]


def test_diff_compares_any_two_runs(both):
    site = both.first(star(3))
    with pytest.raises(UsageError, match="only one run"):
        crawler.diff(data=both.data)
    site.routes |= {"/0": article("/0", more="<p>For a day"), "/1": None, "/2": article("/2", "/new")}
    site.routes["/new"] = article("new")
    both.again()
    site.routes |= {"/0": article("/0"), "/1": article("/1")}
    both.again()

    def diff(**runs):
        return both.kinds(list(crawler.diff(data=both.data, **runs)))

    assert diff(old=1, new=2) == {"/0": "changed", "/1": "removed", "/2": "changed", "/new": "added"}
    assert diff() == {"/0": "changed", "/1": "added"}
    assert diff(old=1) == {"/2": "changed", "/new": "added"}
    with pytest.raises(UsageError, match="runs 1 to 3"):
        diff(new=4)


def test_a_rebuild_after_many_kinds_of_run_gives_the_same_export(both):
    routes = star(5) | {"/0": tagged(article("zero", "/deep")), "/deep": article("deep"), "/lone": article("lone")}
    routes["/sitemap.xml"] = lambda _: sitemap(both.site, "/lone")
    site = both.first(routes, every="7d", field=["head=title"])
    site.routes |= {"/1": article("edited"), "/2": None, "/3": Reply(status=500)}
    assert both.again(after=8 * DAY) == {"/1": "changed", "/2": "not_found"}
    site.routes |= {"/4": article("four", "/new"), "/new": article("new")}
    assert both.again("/4", single=True, force=True) == {"/4": "changed"}
    assert both.rebuilt() == both.export
    assert both.again() == {"/new": "added"}
    assert (sorted(site.paths), both.run.counts.not_due) == (["/2", "/3", "/new"], 6)
    assert both.rebuilt() == both.export


def test_a_parameter_that_is_ignored_later_leaves_one_spelling(crawl):
    site = crawl.first({"/": tagged(article("home", "/a?sort=1", "/a?sort=2")), "*": lambda hit: article(hit.path)})
    assert crawl.again(ignore_param="sort") == {"/a": "added", "/a?sort=1": "excluded", "/a?sort=2": "excluded"}
    assert site.paths == ["/", "/a"]
