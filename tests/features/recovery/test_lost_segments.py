"""Stored responses that have gone are named by whatever needs them, and the next crawl stores them again."""

import fcntl
import json
import re
import shlex
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

import crawler
from crawler.core.errors import UnavailableError
from crawler.models import pages, scans
from crawler.store.base import open_store
from crawler.store.folder import FolderStore
from tests.engine.freshness.recrawling import article, on_both, on_sqlite, star, tagged  # noqa: F401
from tests.store.test_s3 import aws  # noqa: F401
from tests.support.site import Reply, words

NO_BROWSER = {"CRAWLER_BROWSER": "no-such-browser"}


def routes(count=6):
    """Half of its pages answer 304. The others are known to be unchanged only by their bodies."""
    plain = star(count)
    return {path: tagged(body) if number % 2 == 0 else body for number, (path, body) in enumerate(plain.items())}


def stored(crawl, path):
    rows = [row for chunk in scans.urls(crawl.db, crawl.crawl_id, 200) for row in chunk]
    url_id = next(row.url_id for row in rows if row.url == crawl.site.origin + path)
    page = crawl.db.read(pages.latest, [url_id])[url_id]
    return crawl.data / "store" / page.segment, page


def remove(file, page):
    file.unlink()


def truncate(file, page):
    file.write_bytes(file.read_bytes()[: page.start])


def corrupt(file, page):
    data = bytearray(file.read_bytes())
    data[page.start + page.length // 2] ^= 0xFF
    file.write_bytes(data)


def archived(path):
    """The paths that have a response in a WARC."""
    pattern = rb"WARC-Type: response\r\n(?:[^\r]+\r\n)*?WARC-Target-URI: http://[^/]+(/[^\r]*)"
    return {each.decode() for each in re.findall(pattern, path.read_bytes())} - {"/robots.txt", "/sitemap.xml"}


def export(crawl, name="site.warc", **options):
    crawler.export(output=crawl.data / name, data=crawl.data, **options)
    return archived(crawl.data / name)


def segments_check(crawl):
    return next(each for each in crawler.doctor(data=crawl.data) if each["part"] == "segments")


@pytest.fixture(autouse=True)
def no_browser(monkeypatch):
    monkeypatch.setenv("CRAWLER_BROWSER", "no-such-browser")


@pytest.mark.parametrize("harm", [remove, truncate, corrupt])
def test_an_export_names_the_loss_and_the_next_crawl_mends_it(both, harm):
    site = both.first(routes())
    harm(*stored(both, "/3"))

    with pytest.raises(crawler.CrawlerError, match=r"not whole.*has lost.*\.warc\.gz"):
        export(both)
    assert "/" in archived(both.data / "site.warc")
    assert "/3" not in archived(both.data / "site.warc")
    assert segments_check(both)["state"] == "fault"

    assert both.again() == {}
    assert export(both) == site.routes.keys()
    assert segments_check(both)["state"] == "ok"
    assert {each["version"] for each in crawler.history(data=both.data)} == {1}


@pytest.mark.parametrize("harm", [remove, truncate])
def test_a_crawl_needs_no_telling_and_asks_in_full_only_for_what_is_lost(crawl, harm):
    site = crawl.first(routes())
    harm(*stored(crawl, "/3"))

    assert crawl.again() == {}

    conditional = {hit.path for hit in site.hits if "if-none-match" in hit.headers}
    assert "/" in conditional and "/3" not in conditional
    assert export(crawl) == site.routes.keys()
    crawl.again()  # This one moves out whatever still lay in the damaged segment.
    crawl.again()
    assert {hit.path for hit in site.hits if "if-none-match" in hit.headers} == {"/", "/1", "/3", "/5"}


def test_assets_come_back_too(crawl):
    style = tagged("p { color: red }", Content_Type="text/css")
    image = Reply(b"GIF89a", headers={"Content-Type": "image/gif"})
    home = article("home", more='<link rel="stylesheet" href="/a.css"><img src="/b.gif">')
    site = crawl.first({"/": home, "/a.css": style, "/b.gif": image}, assets=True)
    home_segment, _ = stored(crawl, "/")
    for segment in set(crawl.segments) - {home_segment}:
        segment.unlink()

    with pytest.raises(crawler.CrawlerError, match="lost 2 responses"):
        export(crawl)
    crawl.again()

    assert export(crawl) == site.routes.keys()


def test_records_behind_the_damage_are_saved_and_an_unchosen_loss_is_none(crawl):
    site = crawl.first(routes(30))
    places = {path: stored(crawl, path) for path in site.routes}
    fullest = Counter(file for file, _ in places.values()).most_common(1)[0][0]
    first = min((path for path in places if places[path][0] == fullest), key=lambda path: places[path][1].start)
    corrupt(*places[first])

    with pytest.raises(crawler.CrawlerError, match=f"lost 1 response of 'crawl': {site.origin}{first}\\."):
        export(crawl)

    assert archived(crawl.data / "site.warc") == site.routes.keys() - {first}
    assert export(crawl, "home.warc", match="/$") == {"/"}


def test_an_earlier_archive_is_not_replaced_by_one_with_holes(crawl):
    site = crawl.first(routes())
    export(crawl)
    index = (crawl.data / "site.cdxj").read_bytes()
    remove(*stored(crawl, "/3"))

    with pytest.raises(crawler.CrawlerError, match=r"Wrote .*site\.incomplete\.warc,"):
        export(crawl)

    assert archived(crawl.data / "site.warc") == site.routes.keys()
    assert (crawl.data / "site.cdxj").read_bytes() == index
    assert "/" in archived(crawl.data / "site.incomplete.warc")
    lines = (crawl.data / "site.incomplete.cdxj").read_text().splitlines()
    assert {json.loads(line.split(" ", 2)[2])["filename"] for line in lines} == {"site.incomplete.warc"}


def test_a_lost_old_version_fails_exports_until_the_next_crawl(crawl, caplog):
    site = crawl.first({"/": article("first")})
    old = stored(crawl, "/")
    site.routes["/"] = article("second")
    crawl.again()
    remove(*old)

    for _ in range(2):
        with pytest.raises(crawler.CrawlerError, match="gives up 1 response that the site no longer gives"):
            export(crawl)
    crawl.again()

    assert export(crawl) == {"/"}
    assert "old versions that the store has lost are left out: 1" in caplog.text


def test_a_page_that_changed_while_it_was_lost_is_the_only_change(crawl):
    site = crawl.first(routes())
    remove(*stored(crawl, "/3"))
    site.routes["/3"] = article("new")

    assert crawl.again() == {"/3": "changed"}
    assert export(crawl) == site.routes.keys()


def test_markdown_writes_every_page_and_names_those_without_bodies(crawl):
    crawl.first(routes())
    corrupt(*stored(crawl, "/3"))

    with pytest.raises(crawler.CrawlerError, match=r"only as plain text.*lost 1 response"):
        crawler.export(output=crawl.data / "corpus", format="markdown", data=crawl.data)

    assert len(list((crawl.data / "corpus").rglob("*.md"))) == 7
    crawl.again()
    assert crawler.export(output=crawl.data / "corpus", format="markdown", data=crawl.data) == 7


def test_pruned_segments_are_no_loss(crawl):
    site = crawl.first(routes() | {"/": article("home", *star(6), "/file.zip")}, check_files=True)
    site.routes["/3"] = article("new")
    crawl.again()
    crawl.again()

    assert crawler.prune(data=crawl.data)["bytes"]

    assert export(crawl) == site.routes.keys()
    assert segments_check(crawl)["state"] == "ok"


def test_bodies_that_were_never_kept_are_no_loss(crawl):
    site = crawl.first(routes(), keep_bodies=False)
    site.routes["/2"] = article("new")
    crawl.again()

    assert "if-none-match" in next(hit for hit in site.hits if hit.path == "/3").headers
    assert segments_check(crawl)["state"] == "ok"
    assert crawler.export(output=crawl.data / "corpus", format="markdown", data=crawl.data) == 7

    assert crawl.again(keep_bodies=True) == {}
    assert export(crawl) == site.routes.keys()


def test_the_store_is_asked_once_about_each_segment_and_outside_transactions(crawl, monkeypatch):
    crawl.first(routes(60))
    needed = {str(stored(crawl, path)[0].relative_to(crawl.data / "store")) for path in crawl.site.routes}
    asked = []
    sizes = FolderStore.sizes

    def counted(store, names):
        with (crawl.data / "crawler.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Raises if a transaction is open.
        asked.extend(names)
        return sizes(store, names)

    monkeypatch.setattr(FolderStore, "sizes", counted)
    crawl.again()

    assert sorted(asked) == sorted(needed)


def test_a_store_that_cannot_be_asked_costs_only_full_downloads(crawl, monkeypatch):
    site = crawl.first(routes())

    def refuse(store, names):
        raise UnavailableError("The store is away.")

    monkeypatch.setattr(FolderStore, "sizes", refuse)

    assert crawl.again() == {}
    assert sorted(site.paths) == sorted(site.routes)
    assert not any("if-none-match" in hit.headers for hit in site.hits)


def test_the_doctors_remedy_works_as_printed_when_no_page_is_due(laptop, serve):
    site = serve(routes())
    where = ["--data", laptop.folder / "my data"]
    laptop.crawl(site.url, "--name", "my site", "--every", "1mo", *where)
    for segment in laptop.folder.rglob("*.warc.gz"):
        segment.unlink()

    said = laptop.cli("doctor", *where, status=1, **NO_BROWSER).stdout
    assert "lost 7 responses of 'my site'" in said
    laptop.run(*shlex.split(re.search("`(crawler crawl .*)`", said)[1]))

    laptop.cli("doctor", *where, **NO_BROWSER)
    laptop.cli("export", "-o", "site.warc", *where)
    assert archived(laptop.folder / "site.warc") == site.routes.keys()


def test_reparse_does_the_rest_and_fails(laptop, serve):
    site = serve(routes())
    laptop.crawl(site.url)
    with closing(sqlite3.connect(next(laptop.data.glob("*.db")))) as database:
        name, end = database.execute("SELECT segment, start + length FROM pages").fetchone()
    segment = laptop.data / "store" / name
    backup = shutil.copy(segment, laptop.folder)
    with segment.open("r+b") as file:
        file.seek(end - 40)
        file.write(bytes(40))

    said = laptop.cli("reparse", "--field", "heading=title", status=1).stderr

    unread = [record["url"] for record in laptop.records().values() if not record["fields"]]
    assert len(unread) == 1
    assert "lost 1 response" in said and unread[0] in said and segment.name in said
    shutil.copy(backup, segment)
    assert "Parsed 7 pages" in laptop.cli("reparse").stderr


def test_a_cluster_on_s3_finds_and_mends_its_losses(aws, cluster, serve):  # noqa: F811
    site = serve(routes())
    cluster.environment |= aws | {"CRAWLER_STORE_URL": "s3://bucket/crawls"}
    cluster.worker("fetch,parse", "-c", 2)
    cluster.crawl(site.url)
    store = open_store("s3://bucket/crawls")
    names = [name for name in store.names("crawls") if name.endswith(".warc.gz")]
    names.sort(key=store.sizes(names).get)
    store.put(names.pop(), b"cut")
    for name in names:
        store.remove(name)

    assert "lost 7 responses" in cluster.cli("doctor", status=1, **NO_BROWSER).stdout
    assert "lost 7 responses" in cluster.cli("reparse", status=1).stderr
    assert "lost 7 responses" in cluster.cli("reparse", status=1, CRAWLER_STORE_URL="elsewhere").stderr
    assert "lost 7 responses" in cluster.cli("export", "-o", "holes.warc", status=1).stderr
    cluster.crawl(site.url)

    assert cluster.cli("diff", "--json").stdout == ""
    assert "Parsed 7 pages" in cluster.cli("reparse").stderr
    cluster.cli("export", "-o", "site.warc")
    assert archived(cluster.folder / "site.warc") == site.routes.keys()
    assert words("/3") in (cluster.folder / "site.warc").read_text()


def test_a_lost_page_is_fetched_though_it_is_not_due(both):
    site = both.first(routes(), every="1mo")
    remove(*stored(both, "/3"))

    assert both.again() == {}

    assert "/3" in site.paths and "/" not in site.paths
    assert export(both) == site.routes.keys()


def test_a_report_that_cannot_check_a_fragment_fails(laptop, serve):
    laptop.crawl(serve({"/": article("home", "/a#gone", "/dead"), "/a": article("a")}).url)
    for segment in laptop.data.rglob("*.warc.gz"):
        segment.unlink()

    assert "lost 1 response" in laptop.cli("report", "broken", "-o", "broken.csv", status=1).stderr
    assert "/dead" in (laptop.folder / "broken.csv").read_text()
    with pytest.raises(crawler.CrawlerError, match="fragments"):
        list(crawler.report("broken", data=laptop.data))
    laptop.cli("report", "redirects")
