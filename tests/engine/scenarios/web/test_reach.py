"""Pages that a site leads to in less usual ways, and rules that must outlast a bad answer."""

import pytest

from tests.engine.freshness.recrawling import DAY, article, on_both, on_sqlite, star  # noqa: F401
from tests.support.site import Reply, page, plain, words
from tests.support.web import tls_for


@pytest.mark.parametrize("header", ["0; url=/start", "3;URL='/start'", "0, /start"])
def test_a_refresh_header_is_followed(crawl, header):
    crawl.first({"/": Reply("", headers={"Refresh": header}), "/start": article("start")})
    assert crawl.export["/start"]["live"]
    assert crawl.again() == {}
    assert crawl.export["/start"]["depth"] is not None


def test_a_408_is_retried(crawl):
    crawl.first(star(1) | {"/0": lambda hit: Reply(status=408) if hit.nth == 1 else article("0")}, retries=1)
    assert crawl.export["/0"]["live"]


def test_an_https_site_s_http_sitemap_and_entries_are_upgraded(web, authority, ca_file):
    site = web.add("forge", {"/": page(text="home"), "/gates": page(text="gates")}, tls=tls_for(authority))
    insecure = site.origin.replace("https:", "http:")
    site.routes |= {"/robots.txt": plain(f"Sitemap: {insecure}/map.txt"), "/map.txt": plain(f"{insecure}/gates")}

    assert sorted(web.crawl("--ca-file", ca_file).records("forge")) == ["/", "/gates"]


def test_an_address_that_looks_like_a_file_s_is_a_page_if_the_site_says_so(both):
    sources = {f"/_sources/{words(number, 1)}.txt": plain(words(number)) for number in range(200)}
    pages = {"/wiki/Kettle.js": article("kettle"), "/docs/robots.txt": article("robots")}
    routes = {"/": article("home", *sources, *pages, "/app.js", "/photo.png")} | sources | pages
    site = both.first(routes | {"/app.js": Reply("let a", headers={"Content-Type": "text/javascript"})})

    assert sorted(path for path, record in both.export.items() if record["live"]) == ["/", *sorted(pages)]
    assert {both.export[path]["reason"] for path in [*sources, "/app.js", "/photo.png"]} == {"file"}
    assert "/photo.png" not in site.paths and len(site.paths) == len(set(site.paths))
    assert both.rebuilt() == both.export


@pytest.mark.parametrize(
    "options",
    [
        {"user_agent": "HeronBot/1.0"},
        {"user_agent": "Mozilla/5.0 (compatible; HeronBot/2.1; +https://heron.example)"},
        {"header": "User-Agent: heronbot"},
    ],
)
def test_the_rules_for_a_crawl_s_own_name_count(crawl, options):
    rules = plain("User-agent: *\nDisallow: /0\n\nUser-agent: HeronBot\nDisallow: /1")
    nofollow = Reply(article("2", "/deep"), headers={"X-Robots-Tag": "heronbot: nofollow"})
    site = crawl.first(star(3) | {"/robots.txt": rules, "/2": nofollow}, **options)
    assert sorted(site.paths) == ["/", "/0", "/2"]


@pytest.mark.parametrize(
    ("answer", "is_fetched"),
    [(Reply(status=500), False), (b"", False), (Reply(status=403), False), ("<p>Who are you?", False), (None, True)],
    ids=["500", "no answer", "403", "a page", "404"],
)
def test_rules_outlast_a_re_read_that_fails(crawl, answer, is_fetched):
    def a_day_later(_):
        crawl.let_pass(DAY + 60)
        crawl.site.routes["/robots.txt"] = answer
        return article("slow", "/next")

    routes = {"/": article("home", "/slow"), "/slow": a_day_later, "/next": article("next", "/on")}
    routes |= {"/on": article("on", "/private"), "/robots.txt": plain("User-agent: *\nDisallow: /private")}
    site = crawl.first(routes)

    assert sum(hit.path == "/robots.txt" for hit in site.hits) >= 2
    assert (crawl.run.state, "/private" in site.paths) == ("complete", is_fetched)
