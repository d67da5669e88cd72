"""The edges of the dashboard's pages for changes, stored pages and watches."""

import csv
import gzip
import io
import re
import shutil
from contextlib import closing
from html import escape, unescape
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

import crawler
from crawler.core.records import Event, UrlId
from crawler.core.settings import Settings
from crawler.features.changes import listing
from crawler.features.changes.diff_marks import marked_lines
from crawler.features.watches import dashboard as watch_pages
from crawler.features.watches.standing_run import latest_run
from crawler.models import events
from crawler.models.schema import open_database
from tests.support.pdfs import pdf, served
from tests.support.site import Reply, Site, page, redirect, words
from tests.web.support import BEARER, MARKUP, client_of, faults

PDF = pdf("A paper on beans")
IMAGE = "<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"


def routes(price):
    paths = ["/caf%C3%A9", "/old", "/gone", "/dropped", "/long", "/latin", "/odd", "/paper.pdf", "/sick"]
    odd = page("javascript:alert(1)", text=escape(f"{MARKUP} {price}"), head=f"<title>{escape(MARKUP)}</title>")
    return {
        "/": page(*paths, text="Welcome") + "<img src=/logo.svg>",
        "/caf%C3%A9": page(text=f"Coffee costs {price} coins here") + f"<b>{price}</b>",
        "/old": redirect("/odd", 301),
        "/dropped": page(text="Soon to go") if price == 1 else Reply("No more", 410),
        "/long": Reply(gzip.compress(page(text=words(1, 20_000)).encode()), headers={"Content-Encoding": "gzip"}),
        "/latin": Reply("<meta charset=koi8-r><p>Привет".encode("koi8-r"), headers={"Content-Type": "text/html"}),
        "/odd": Reply(f"{odd}<b>{escape(MARKUP)}{price}</b>", headers={"Set-Cookie": "session=hunter2; Path=/"}),
        "/paper.pdf": served(PDF),
        "/logo.svg": Reply(IMAGE, headers={"Content-Type": "image/svg+xml"}),
        "/sick": b"no answer at all\r\n\r\n",
    }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Three runs of one site, and an operator's client."""
    data = tmp_path_factory.mktemp("shop")
    options = {"rate": 0, "retries": 0, "processes": 1, "index": False, "pdf": True, "assets": True, "field": "price=b"}
    with closing(Site({})) as site:
        for price in (1, 2, 3):
            site.routes = routes(price)
            crawler.crawl(site.url, name="shop", data=data, force=True, **options)
    with client_of(data, BEARER) as client:
        yield SimpleNamespace(client=client, origin=site.origin, data=data)


def text_of(answer):
    """The words of a page, once it is known to hold nothing of a site's own markup, and no address of a site."""
    main = answer.text.partition("<main")[2]
    assert not re.search(r"<img|<script|<svg|(href|src|action)=\"[^/]", main)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", main)).split())


def stored(shop, url, **parameters):
    return text_of(shop.client.get("/dashboard/shop/page", params={"url": url, **parameters}))


def changes(shop, **parameters):
    return text_of(shop.client.get("/dashboard/shop/changes", params=parameters))


def test_a_site_s_markup_stays_text(shop):
    for view in ("text", "data", "links", "body"):
        assert MARKUP in stored(shop, "/odd", show=view)
    assert MARKUP in changes(shop)
    assert "Set-Cookie: session=***; Path=/" in stored(shop, "/odd", show="body")

    saved = shop.client.get("/dashboard/shop/page/body", params={"url": "/logo.svg"})
    assert (saved.text, saved.headers["content-type"]) == (IMAGE, "application/octet-stream")
    assert saved.headers["content-disposition"] == 'attachment; filename="logo.svg.txt"'


@pytest.mark.parametrize(
    ("url", "parameters", "expected"),
    [
        ("/café?utm_source=x#top", {}, "Coffee costs 3 coins"),
        ("/café", {"version": 1}, "Coffee costs 1 coins"),
        ("/café", {"version": 10**30}, "has no version"),
        ("/old", {}, "Redirects to"),
        ("/paper.pdf", {"show": "body"}, "It is not text"),
        ("/paper.pdf", {}, "A paper on beans"),
        ("/gone", {}, "HTTP 404"),
        ("/sick", {}, "stored no page for this URL: it is failed"),
        ("/dropped", {}, "This page has been removed. Its last answer was HTTP 410"),
        ("/dropped", {}, "Soon to go"),
        ("/latin", {"show": "body"}, "<p>Привет"),
        ("/long", {"show": "body"}, "<!doctype html>"),
        ("/long", {"page": 9}, "Page 2 of 2"),
        ("/never", {}, "Why the crawl does not have it"),
        ("mailto:a@b.test", {}, "cannot be crawled"),
    ],
)
def test_each_sort_of_url_has_a_page(shop, url, parameters, expected):
    assert expected in stored(shop, url, **parameters)


def test_a_body_that_is_lost_says_so(shop, tmp_path):
    copy = shutil.copytree(shop.data, tmp_path / "copy")
    for segment in copy.glob("store/crawls/*/runs/*/segments/*/*"):
        segment.unlink()
    with client_of(copy, BEARER) as client:
        damaged = SimpleNamespace(client=client)
        assert "The store has lost its body" in stored(damaged, "/café", show="body")
        assert "Coffee costs" in stored(damaged, "/café")
        assert client.get("/dashboard/shop/page/body?url=/odd").status_code == 404


def test_a_crawl_s_files_come_as_one_archive(shop):
    with ZipFile(io.BytesIO(shop.client.get("/api/crawls/shop/export?format=files").content)) as archive:
        listed = csv.DictReader(archive.read("files.csv").decode().splitlines())
        files = {row["url"].removeprefix(shop.origin): archive.read(row["path"]) for row in listed}
    assert files == {"/logo.svg": IMAGE.encode(), "/paper.pdf": PDF}


def test_any_two_runs_can_be_compared(shop):
    assert "−Removed: 2 +Added: 3" in changes(shop, url="CAFÉ")
    assert "−Removed: 1 +Added: 3" in changes(shop, old=1, url="caf%C3%A9")
    assert f"removed {shop.origin}/dropped" in changes(shop, new=2, kind="removed")
    assert "No change matches" in changes(shop, kind="removed")
    for query, field in [("new=4", "new"), ("new=x", "new"), ("old=3", "old"), ("old=-1", "old")]:
        assert list(faults(shop.client.get(f"/dashboard/shop/changes?{query}"))) == [field]


def test_pages_of_changes_hold_each_once_and_in_order(shop, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    added = sorted(change["url"] for change in crawler.diff("shop", old=0, new=1, data=shop.data))
    pages = [changes(shop, new=1, page=number) for number in range(1, (len(added) + 1) // 2 + 1)]
    assert re.findall(r"added (http\S+)", " ".join(pages)) == [url.replace("%C3%A9", "é") for url in added]


def test_only_the_words_that_differ_are_marked():
    lines = marked_lines(" Kept\n-It costs 5 coins\n+It costs 7 coins\n…\n-All new\n+Nothing alike, at all")
    assert [line.kind for line in lines] == ["same", "removed", "added", "gap", "removed", "added"]
    assert [piece.text for line in lines for piece in line.pieces if piece.is_marked] == ["5", "7"]


@pytest.fixture
def watcher(tmp_path, monkeypatch):
    """An operator's client of a server that polls nothing."""
    monkeypatch.setattr("crawler.web.application.ScheduleRunner.run", lambda _: None)
    with client_of(tmp_path, BEARER, crawl_host=("*.test",)) as client:
        yield client


def test_the_form_for_a_watch_has_the_server_s_policy_and_replaces_none_unasked(watcher, tmp_path):
    def add(**form):
        return watcher.post("/dashboard/watches", data={"url": "https://a.test/", **form})

    assert "private address" in faults(add(url="http://127.0.0.1:8000/"))["url"]
    assert "may fetch only" in faults(add(url="https://a.invalid/"))["url"]
    assert "--allow-env" in faults(add(header="X-Token: env:TOKEN"))["header"]
    refused = add(min_interval="1h", max_interval="1m", auth="ann:hunter2")
    assert faults(refused)["min_interval"].startswith("Shortest interval: “Shortest interval”, “First interval” and")
    assert ("hunter2" in refused.text, "auth" in faults(refused)) == (False, True)
    assert crawler.list_watches(data=tmp_path) == []

    assert add(name=MARKUP, auth="ann:hunter2").status_code == 303
    assert "hunter2" not in watcher.get("/dashboard/watches/changes", params={"name": MARKUP}).text
    assert list(faults(add(name=MARKUP, url="https://b.test/"))) == ["name"]
    assert MARKUP in text_of(watcher.get("/dashboard/watches/remove", params={"name": MARKUP}))
    assert [watch["url"] for watch in crawler.list_watches(data=tmp_path)] == ["https://a.test/"]
    add(name=MARKUP, url="https://b.test/", replace="true")
    assert [watch["url"] for watch in crawler.list_watches(data=tmp_path)] == ["https://b.test/"]


@pytest.mark.parametrize("most_read", [7, 1000])
def test_a_watch_s_changes_are_paged_from_the_newest(watcher, tmp_path, monkeypatch, most_read):
    monkeypatch.setattr(watch_pages, "_MOST_CHANGES_READ", most_read)
    crawler.add_watch("https://a.test/", name="a", data=tmp_path)
    with closing(open_database(Settings.load(tmp_path))) as database:
        run = latest_run(database)
        for number in range(60):
            logged = [Event(UrlId(1, b""), "changed", watch=name, diff=f"+{name}{number}") for name in "ab"]
            database.write(events.append, run, logged)

    seen = []
    older = ["/dashboard/watches/changes?name=a"]
    while older:
        answer = watcher.get(unescape(older[0]))
        seen += re.findall(r"Added: (\w+)", text_of(answer))
        older = re.findall(r'rel="next" href="(.*?)"', answer.text)
    assert seen == [f"a{number}" for number in reversed(range(60))]
