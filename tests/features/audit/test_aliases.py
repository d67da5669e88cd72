"""A preview whose absolute URLs name the live site."""

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.engine.runs.stand_ins import complete_aliases
from crawler.rules.aliases import Aliases
from tests.engine.freshness.recrawling import article
from tests.engine.rendering.app import scripted
from tests.features.audit.conftest import short
from tests.support.site import Reply, plain, redirect, words


def reported(rig, kind, *columns):
    return sorted(short(crawler.report(kind, data=rig.data), {rig.site.origin: ""}, *columns))


def preview_of(live):
    head = f'<link rel="canonical" href="{live.url}"><link rel="stylesheet" href="{live.url}site.css">'
    hrefs = [live.url + path for path in ("a", "a#nowhere", "gone", "old", "itself", "gone.pdf")]
    return {
        "/robots.txt": plain(f"Sitemap: {live.url}map.txt"),
        "/map.txt": plain(f"{live.url}\n{live.url}a\n{live.url}orphan"),
        "/": article("home", *hrefs, more=f'{head}<img src="{live.url}gone.png">'),
        "/site.css": Reply(f"p {{background: url({live.url}back.png)}}", headers={"Content-Type": "text/css"}),
        "/a": article("a"),
        "/old": redirect(live.url + "new", 301),
        "/new": article("new"),
        "/itself": redirect(live.url + "itself", 301),
        "/orphan": article("orphan"),
    }


@pytest.mark.parametrize(
    "options", [{"check_files": True, "check_external": True}, {"assets": True, "check_files": True, "scope": "any"}]
)
def test_its_links_files_redirects_and_sitemap_are_its_own(crawl, serve, options):
    live = serve({"*": article("live")})
    crawl.first(preview_of(live), alias=live.origin, **options)

    assert live.hits == []
    assert reported(crawl, "broken", "url") == ["/a#nowhere", "/back.png", "/gone", "/gone.pdf", "/gone.png", "/itself"]
    assert reported(crawl, "orphans", "url") == ["/orphan"]
    assert ("/old", "/new") in reported(crawl, "redirects", "url", "final_url")
    assert not {"canonical", "bad_canonical"} & set(reported(crawl, "metadata", "problem"))


def test_it_can_be_added_to_a_crawl_and_moves_seeds_too(both, serve):
    live = serve({"*": article("live")})
    both.first(preview_of(live) | {"/listed": article("listed")})
    live.hits.clear()  # robots.txt has named its sitemap.
    both.again(alias=live.origin, url=live.url + "listed")

    assert live.hits == []
    assert {"/a", "/new", "/orphan", "/listed"} <= {hit.path for hit in both.site.hits}
    assert both.run.state == "complete"


@pytest.mark.parametrize(
    ("alias", "seed", "url", "expected"),
    [
        ("example.org", "http://localhost:81/a/b", "https://example.org/x?y", "http://localhost:81/x?y"),
        ("https://example.org/", "http://localhost:81/", "http://www.example.org/", "http://localhost:81/"),
        ("https://example.org", "http://localhost:81/", "https://example.org:8443/", None),
        ("https://example.org", "http://localhost:81/", "https://example.org.example/", None),
        ("https://example.org", "http://localhost:81/", "https://blog.example.org/", None),
        ("https://example.org/docs", "http://localhost:81/", "https://example.org/docs/x", "http://localhost:81/x"),
        ("https://example.org/docs", "http://localhost:81/", "https://example.org/docs?x", "http://localhost:81/?x"),
        ("https://example.org/docs", "http://localhost:81/", "https://example.org/docs2", None),
        (
            "https://example.org/docs",
            "http://localhost:81/docs/",
            "https://example.org/docs/x",
            "http://localhost:81/docs/x",
        ),
        (
            "example.org=http://localhost:81/pr-7",
            "http://localhost:81/",
            "https://example.org/x",
            "http://localhost:81/pr-7/x",
        ),
    ],
)
def test_which_urls_it_moves(alias, seed, url, expected):
    assert Aliases(complete_aliases([alias], [seed])).to_preview(url) == (expected or url)


@pytest.mark.parametrize(
    ("url", "alias", "cause"),
    [
        ("http://127.0.0.1:1/", "ftp://example.org", "write it as"),
        ("http://127.0.0.1:1/", "", "write it as"),
        ("http://127.0.0.1:1/", "http://127.0.0.1:1", "as a seed too"),
        ("http://127.0.0.1:1/", "http://127.0.0.1:1=http://127.0.0.1:1/copy", "own host"),
        ("http://127.0.0.1:1/", "http://127.0.0.1:1=http://127.0.0.1:2", "no seed is on http://127.0.0.1:2"),
    ],
)
def test_a_bad_one_is_refused(tmp_path, url, alias, cause):
    with pytest.raises(UsageError, match=f"Bad --alias: .*{cause}"):
        crawler.crawl(url, alias=alias, data=tmp_path)


def test_a_browser_asks_neither_the_live_site_nor_an_old_one(crawl, serve, laptop):
    live = serve({"*": article("live")})
    old = crawl.first({"*": article("old")})
    old.hits.clear()
    urls = [live.url + "data", "/to-live", old.url + "data", "/to-old"]
    code = f"for (const url of {urls}) await fetch(url).then(answer => answer.text()).then(say, () => say('refused'))"
    markup = "".join(f'<script src="{url}app.js"></script><iframe src="{url}"></iframe>' for url in (live.url, old.url))
    preview = serve(
        {
            "/": scripted(code, f'{markup}<a href="/leaves">{words("own", 100)}</a>'),
            "/leaves": scripted(f"location.replace('{live.url}')"),
            "/app.js": Reply("document.write('scripted')", headers={"Content-Type": "text/javascript"}),
            "/data": plain("fetched"),
            "/to-live": redirect(live.url + "target"),
            "/target": plain("redirected"),
            "/to-old": redirect(old.url + "target"),
        }
    )
    standing_in = ("--alias", live.origin, "--replaces", "crawl", "--data", crawl.data)
    laptop.crawl(preview.url, "--name", "new", "--render", "always", "--no-index", *standing_in)

    assert (live.hits, old.hits) == ([], [])
    (home,) = (page for page in crawler.pages("new", data=crawl.data) if page["url"] == preview.url)
    assert home["text"].split()[-4:] == ["fetched", "redirected", "refused", "refused"]
    assert "scripted" in home["text"]


def test_it_cannot_move_a_seed_and_its_credentials_to_where_that_redirects(crawl, serve):
    elsewhere = serve({"/": article("elsewhere")})
    site = crawl.first({"/": redirect(elsewhere.url)}, auth="ann:secret")
    with pytest.raises(UsageError, match=f"no seed is on {elsewhere.origin}"):
        crawl.again(alias=f"{site.origin}={elsewhere.origin}")
