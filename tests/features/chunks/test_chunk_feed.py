"""The export of chunks and their feed, on whole crawls."""

import io
import json
import shlex

import pytest
from typer.testing import CliRunner

import crawler
from crawler.cli.main import app
from crawler.core.errors import LostResponsesError, UsageError
from crawler.engine.pages.parse import fingerprint
from crawler.extract import html
from crawler.features.chunks import corpus
from crawler.models import sites
from crawler.models.tables import metadata
from tests.engine.contract.rig import race
from tests.features.chunks.stores import ChunkStore, document, exported, run_in_steps
from tests.support import pdfs
from tests.support.site import plain, words
from tests.web.support import BEARER, client_of


def manual(edit=""):
    sections = "".join(f"<h2 id=s{n}>Part {n}</h2><p>{words(n)}{edit if n == 2 else ''}</p>" for n in range(4))
    return {"/": document("home", "/a", "/b"), "/a": document("a", more=sections), "/b": document("b")}


def recrawl(crawl, routes, **options):
    crawl.site.routes.update(routes)
    return crawl.again(**options)


def last_cursor(crawl):
    return list(crawler.changes(data=crawl.data))[-1]["cursor"]


@pytest.fixture
def pages_read(monkeypatch):
    """The URLs whose bodies are read."""
    urls = []
    real = corpus.stored_blocks

    def stored_blocks(store, options, url, *rest):
        urls.append(url)
        return real(store, options, url, *rest)

    monkeypatch.setattr(corpus, "stored_blocks", stored_blocks)
    return urls


def test_an_edit_gives_one_line_and_reads_one_page(crawl, pages_read):
    site = crawl.first(manual())
    store = ChunkStore(crawl)
    assert len(store.poll()) == 7
    assert store.poll() == []
    assert len(pages_read) == 3

    recrawl(crawl, manual(" edited"))
    assert store.poll() == [("upsert", "/a")]
    assert pages_read[3:] == [f"{site.origin}/a"]

    output = io.BytesIO()
    assert crawler.export(output=output, format="chunks", data=crawl.data) == 7
    assert {line["id"]: line for line in map(json.loads, output.getvalue().splitlines())} == store.chunks
    assert [chunk["text"] for chunk in exported(crawl, match="/b$").values()] == [f"# b\n\n{words('b')}"]

    recrawl(crawl, {"/b": None})
    assert {kind for kind, _ in ChunkStore(crawl).poll()} == {"upsert"}
    assert store.poll() == [("delete", "/b")]


def test_an_ordinary_cursor_leads_on_from_the_export_beside_it(crawl):
    crawl.first(manual())
    first_cursor = last_cursor(crawl)
    first_export = exported(crawl)
    assert ChunkStore(crawl, cursor=first_cursor).poll() == []

    recrawl(crawl, manual(" edited"))
    late_cursor = last_cursor(crawl)  # The edit came between the export and this.
    for _ in range(2):
        assert ChunkStore(crawl, cursor=late_cursor).poll() == [("upsert", "/a")]

    recrawl(crawl, {"/b": document("b", more="<p>more")})
    exported(crawl)
    second_cursor = last_cursor(crawl)
    recrawl(crawl, {"/b": None})
    assert ChunkStore(crawl, cursor=second_cursor).poll() == [("delete", "/b")]

    store = ChunkStore(crawl, first_export, first_cursor)
    assert store.poll() == [("upsert", "/a"), ("delete", "/b")]
    assert store.chunks == exported(crawl)


def test_a_clock_and_a_shared_edit_reach_the_store_and_are_cut_once(crawl, pages_read):
    def routes(time, notice):
        more = f"<h2>Now</h2><p>Generated at {time}</p><h2>Notice</h2><p>{notice}</p>"
        return {"/": document("home", *"abc", more=more)} | {f"/{name}": document(name, more=more) for name in "abc"}

    crawl.first(routes("10:00:01", "Open daily."))
    store = ChunkStore(crawl, exported(crawl), last_cursor(crawl))
    recrawl(crawl, routes("10:00:02", "Open daily."))
    exported(crawl)  # Another reader's.
    assert len(store.poll()) == 4

    crawl.site.routes.update(routes("10:00:02", "Closed on Sundays."))
    pages_read.clear()
    for _ in run_in_steps(crawl):
        store.poll()
    store.poll()
    assert len(pages_read) == 4
    assert store.chunks == exported(crawl)


def test_an_export_that_another_reader_overtakes_is_still_followed(crawl, monkeypatch):
    monkeypatch.setattr(corpus, "PAGES_PER_CUT", 1)
    crawl.first(manual())
    other = ChunkStore(crawl)
    other.poll(most=1)
    cursor = last_cursor(crawl)
    lines = crawler.chunks(data=crawl.data)
    first = next(lines)

    recrawl(crawl, {path: page + "<p>edited" for path, page in manual().items()})
    other.poll()
    store = ChunkStore(crawl, {chunk["id"]: chunk for chunk in (first, *lines)}, cursor)
    store.poll()
    assert store.chunks == other.chunks


def test_a_cut_that_another_reader_has_overtaken_is_done_again(crawl, monkeypatch):
    crawl.first(manual())
    store = ChunkStore(crawl)
    real = corpus.chunks_of

    def overtaken(*arguments):
        monkeypatch.setattr(corpus, "chunks_of", real)
        recrawl(crawl, {"/b": document("b", more="<h2>New</h2><p>edited")})
        store.poll()
        return real(*arguments)

    monkeypatch.setattr(corpus, "chunks_of", overtaken)
    ChunkStore(crawl).poll()
    store.poll()
    assert [chunk for chunk in store.chunks.values() if "edited" in chunk["text"]]


def test_copies_and_pages_that_search_leaves_out_have_no_chunks(crawl):
    paths = ("/copy", "/another-copy", "/hidden", "/notes", "/missing", "/namesake")
    routes = {"/": document("home", *paths), "/copy": document("same"), "/another-copy": document("same")}
    routes |= {"/hidden": document("hidden", head="<meta name=robots content=noindex>"), "/notes": plain("Notes")}
    routes["/namesake"] = document("same").replace("<title>same", "<title>other")
    crawl.first(routes)
    store = ChunkStore(crawl)
    store.poll()
    assert store.paths == {"/", "/copy", "/notes", "/namesake"}

    recrawl(crawl, {"/copy": None})
    assert sorted(store.poll()) == [("delete", "/copy"), ("upsert", "/another-copy")]
    recrawl(crawl, {"/copy": document("same")}, keep=["copy"])
    store.poll()
    assert store.paths == {"/copy"}


def test_a_new_template_changes_the_chunks_of_pages_that_are_as_they_were(crawl):
    def with_banner(paths):
        return {path: document(path, more=f"<p>{words('banner')}</p>") for path in paths}

    paths = [f"/{number}" for number in range(6)]
    routes = {"/": document("home", *paths, "/notes"), "/notes": plain(f"Notes\n\n{words('banner')}")}
    crawl.first(routes | {path: document(path) for path in paths} | with_banner(paths[:1]))
    store = ChunkStore(crawl)
    store.poll()
    recrawl(crawl, with_banner(paths))
    assert store.poll() == [("upsert", "/0")]
    assert [crawl.path(chunk) for chunk in store.chunks.values() if words("banner") in chunk["text"]] == ["/notes"]


def test_pdfs_and_pages_without_bodies_have_chunks(crawl):
    routes = {"/": document("home", "/a.pdf", more="<h2>Part</h2><p>Text")}
    crawl.first(routes | {"/a.pdf": pdfs.served(pdfs.pdf("One", "Two"))}, pdf=True, keep_bodies=False)
    assert sorted((crawl.path(chunk), chunk["text"]) for chunk in exported(crawl).values()) == [
        ("/", f"# home\n\n{words('home')}"),
        ("/", "## Part\n\nText"),
        ("/a.pdf#page=1", "One"),
        ("/a.pdf#page=2", "Two"),
    ]


def test_a_reparse_reaches_the_store(crawl):
    crawl.first(manual())
    store = ChunkStore(crawl)
    store.poll()
    crawler.reparse(ignore_selector="#s3, #s3 + p", data=crawl.data)
    assert store.poll() == [("delete", "/a")]


def test_lost_bodies_are_named_and_their_chunks_return_with_them(crawl):
    crawl.first(manual(" <b>bold</b>"))
    store = ChunkStore(crawl)
    store.poll()
    whole = dict(store.chunks)
    segments = {path: path.read_bytes() for path in crawl.segments}
    for path in segments:
        path.unlink()

    output = crawl.data.parent / "chunks.jsonl"
    with pytest.raises(LostResponsesError, match=r"only as plain text\. The store has lost 3 responses"):
        crawler.export(output=output, format="chunks", data=crawl.data)
    with pytest.raises(LostResponsesError, match="lost 3 responses"):
        store.poll()
    assert store.chunks == {line["id"]: line for line in map(json.loads, output.read_text().splitlines())} != whole
    assert store.chunks.keys() == whole.keys()

    for path, segment in segments.items():
        path.write_bytes(segment)
    store.poll()
    assert store.chunks == whole


def test_cursors_and_options_that_do_not_fit_are_refused_at_once(crawl):
    crawl.first(manual())
    store = ChunkStore(crawl, chunk_size=60)
    store.poll(most=1)
    store.options = {}  # The cursor brings its size.
    store.poll()
    assert store.chunks == exported(crawl, chunk_size=60)

    for options, message in [
        ({"since": store.cursor, "chunk_size": 500}, "for chunks of 60 characters"),
        ({"since": last_cursor(crawl)}, r"the export's --chunk-size \(60\)"),
        ({"since": f"{store.cursor}0"}, "rebuilt or restored"),
        ({"since": "00000000-s60-1"}, "another crawl"),
        ({"since": "yesterday"}, "not a cursor"),
        ({"chunk_size": 0}, "Bad --chunk-size"),
        ({"chunk_size": 500, "chunks": False}, "Add --chunks"),
    ]:
        with pytest.raises(UsageError, match=message):
            crawler.changes(data=crawl.data, **{"chunks": True} | options)
    for options in ({"chunk_size": 500, "format": "jsonl"}, {"live": False}, {"history": True}, {"fields": "id"}):
        with pytest.raises(UsageError, match="does not go with the format"):
            crawler.export(output=io.BytesIO(), data=crawl.data, **{"format": "chunks"} | options)


def test_readers_may_race_to_begin_a_ledger_and_a_delete_clears_it(both):
    def rows():
        return [both.db.query(f"SELECT 1 FROM {name}") for name in metadata.tables if name.startswith("chunk_")]

    both.first(manual())
    assert not any(rows())
    stores = [ChunkStore(both) for _ in range(4)]
    race(4, lambda number: stores[number].poll())
    assert [store.chunks for store in stores] == [exported(both)] * 4
    assert all(rows())

    crawler.delete("crawl", data=both.data)
    assert not any(rows())


def test_the_commands_and_the_route_follow_an_export(crawl):
    def run(*arguments):
        result = CliRunner().invoke(app, [*arguments])
        assert result.exit_code == 0, result.output
        return result

    crawl.first(manual())
    export = run("export", "--format", "chunks", "--chunk-size", "500", "--data", str(crawl.data))
    assert list(json.loads(export.stdout.splitlines()[0])) == ["id", "url", "title", "headings", "text", "hash"]
    recrawl(crawl, manual(" edited"))
    next_command = shlex.split(export.stderr.partition(": crawler ")[2])
    (line,) = map(json.loads, run(*next_command).stdout.splitlines())
    assert line["kind"] == "upsert"
    assert line["text"].endswith("edited")

    store = ChunkStore(crawl)
    with client_of(crawl.data, headers=BEARER) as client:
        answer = {"has_more": True, "cursor": ""}
        while answer["has_more"]:
            query = {"chunks": True, "chunk_size": 500, "limit": 3, "since": answer["cursor"]}
            answer = client.get("/api/crawls/crawl/changes", params=query).json()
            for item in answer["items"]:
                store.apply(item)
    assert store.chunks == exported(crawl, chunk_size=500)


@pytest.mark.parametrize("content", ["auto", "p"])
def test_pages_that_turn_out_to_be_the_catch_all_leave_chunks_and_search(crawl, content):
    def set_catch_all(catch_all):
        (site_id,) = crawl.db.read(sites.find, crawl.crawl_id, [crawl.site.origin]).values()
        crawl.write(lambda transaction: transaction.edit_site(site_id, catch_all=catch_all))

    crawl.first(manual(), content=content, index=True)
    store = ChunkStore(crawl)
    store.poll()
    assert crawl.search(words("b", 1)) == ["/b"]
    set_catch_all(fingerprint(html.read_html(document("b").encode(), None).text))
    assert store.poll() == [("delete", "/b")]
    assert crawl.search(words("b", 1)) == []
    set_catch_all(None)
    assert store.poll() == [("upsert", "/b")]
