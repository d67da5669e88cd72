"""Exports over HTTP: the same bytes as the command's, and never a part that passes for the whole."""

import asyncio
import gzip
import io
import re
import shutil
import tempfile
import threading
import zipfile

import pytest
from starlette.requests import Request

import crawler
from crawler.features.exports import download, sitemap, tables
from crawler.features.exports.formats import FOLDER_FORMATS, FORMATS
from crawler.ui.server import streamed_files
from crawler.ui.server.config import Config
from crawler.ui.server.streamed_files import stream_file
from crawler.web.application import create_app
from tests.support.deployment import wait_until
from tests.web.support import BEARER, KEY, client_of


@pytest.fixture(scope="module")
def name(crawled):
    return crawler.status(data=crawled.data)["name"]


@pytest.fixture(scope="module")
def client(crawled):
    with client_of(crawled.data, BEARER) as client:
        yield client


@pytest.fixture
def copy(crawled, tmp_path):
    """A data folder that a test may damage."""
    return shutil.copytree(crawled.data, tmp_path / "copy")


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without_warcinfo(archive):
    """That record says when the export was made."""
    return gzip.decompress(archive).split(b"WARC/1.1\r\n", 2)[2]


def messages_of(data, name, query, *, leaves=None):
    """What the application sends. The client goes away when the event `leaves` is set."""
    path = f"/api/crawls/{name}/export"
    headers = [(b"x-api-key", KEY.encode())]
    scope = {"type": "http", "method": "GET", "path": path, "raw_path": path.encode(), "headers": headers}
    sent = []

    async def receive():
        while not (leaves and leaves.is_set()):
            await asyncio.sleep(0.005)
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    app = create_app(Config(str(data), key=KEY))
    asyncio.run(app(scope | {"query_string": query.encode()}, receive, send))
    return sent


def body_of(messages):
    return b"".join(message["body"] for message in messages[1:])


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_what_the_command_writes(crawled, client, name, format, tmp_path, monkeypatch):
    (spool := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spool))
    written = tmp_path / "export"
    options = {"format": format, "match": "/(odd|twin)"} if format == "chunks" else {"format": format}  # It is slow.
    crawler.export(name, output=written, data=crawled.data, **options)

    answer = client.get(f"/api/crawls/{name}/export", params=options)

    if format in FOLDER_FORMATS:
        assert unzipped(answer.content) == files_in(written)
    elif format == "warc":
        assert without_warcinfo(answer.content) == without_warcinfo(written.read_bytes())
    else:
        assert answer.content == written.read_bytes()
    assert answer.headers["content-disposition"].startswith(f'attachment; filename="{name.replace(":", "-")}')
    assert f'name="format" value="{format}"' in client.get(f"/dashboard/{name}/export").text
    assert list(spool.iterdir()) == []


def test_filters_and_items(client, name, site):
    path = f"/api/crawls/{name}/export?format=csv"
    chosen = client.get(f"{path}&status=404&status=3xx&fields=url,status&match=/(old|gone)$")
    assert sorted(chosen.text.split()) == [f"{site.origin}/gone,404", f"{site.origin}/old,301", "url,status"]
    assert client.get(f"{path}&items=true&fields=price&key=price").text.split() == ["price", "-5.5"]
    nothing = client.get(f"/api/crawls/{name}/export?match=nothing")
    assert (nothing.status_code, nothing.content) == (200, b"")


def test_a_sitemap_with_parts_comes_as_one_archive(client, name, monkeypatch):
    monkeypatch.setattr(sitemap, "MAX_URLS", 20)
    answer = client.get(f"/api/crawls/{name}/export?format=sitemap&base_url=https://a.test/maps")
    files = unzipped(answer.content)
    assert sorted(files) == ["sitemap-1.xml", "sitemap-2.xml", "sitemap.xml"]
    assert b"https://a.test/maps/sitemap-2.xml" in files["sitemap.xml"]
    assert answer.headers["content-disposition"].endswith('-sitemap.zip"')


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("format=xlsx", "format"),
        ("format=csv&match=(--state", "match"),
        ("format=csv&state=lost", "state"),
        ("format=csv&fields=titel", "fields"),
        ("format=warc&fields=url", "fields"),
        ("format=files&live=false", "live"),
        ("format=csv&key=sku", "key"),
        ("format=csv&items=true&key=sku", "key"),
        ("format=chunks&chunk_size=1", "chunk_size"),
        ("format=chunks&chunk_size=big", "chunk_size"),
        ("format=sitemap&base_url=file:///x", "base_url"),
    ],
)
def test_a_bad_argument_is_refused_before_the_first_byte_and_beside_its_field(client, name, query, field):
    refusal = client.get(f"/api/crawls/{name}/export?{query}")
    assert (refusal.status_code, list(refusal.json())) == (400, ["error"])

    form = client.get(f"/dashboard/{name}/export?{query}")
    [(shown_at, words)] = re.findall(r'id="(\w+)-fault"[^>]*>(.*?)<', form.text)
    assert (form.status_code, shown_at) == (400, field)
    assert "--" not in words.replace("(--state", "")


def test_a_request_cannot_name_a_path(client, name, tmp_path):
    for parameter in ("output", "data"):
        assert client.get(f"/api/crawls/{name}/export", params={parameter: tmp_path / "out"}).status_code == 400
    assert list(tmp_path.iterdir()) == []


def test_lost_bodies_never_give_a_whole_download(copy, name):
    segments = sorted(copy.glob("store/crawls/*/runs/*/segments/*/*"), key=lambda path: path.stat().st_size)
    for segment in segments[:-1]:
        segment.unlink()
    with pytest.raises(EOFError):
        gzip.decompress(body_of(messages_of(copy, name, "format=warc")))
    segments[-1].unlink()

    start, *pieces = messages = messages_of(copy, name, "format=markdown")
    assert (start["status"], pieces[-1]["more_body"]) == (200, True)
    assert not zipfile.is_zipfile(io.BytesIO(body_of(messages)))

    with client_of(copy, BEARER) as client:
        early = client.get(f"/api/crawls/{name}/export?format=warc")
        assert early.status_code == 503
        assert early.json()["error"].startswith("The export would not be whole. The store has lost")
        assert "has lost some of this crawl" in client.get(f"/dashboard/{name}/export").text


def test_a_crawl_that_is_deleted_meanwhile_gives_no_whole_download(copy, name, monkeypatch):
    write_records = tables.write_records

    def delete_first(*arguments):
        crawler.delete(name, data=copy)
        return write_records(*arguments)

    monkeypatch.setattr(tables, "write_records", delete_first)
    messages = messages_of(copy, name, "format=csv")
    assert (messages[0]["status"], b"deleted meanwhile" in body_of(messages)) == (503, True)


def test_a_client_that_leaves_stops_an_export_that_has_written_nothing_yet(crawled, name, monkeypatch):
    leaves = threading.Event()
    finished = []
    write_file = download.write_file

    def leave_first(source, plan, file, data):
        leaves.set()
        wait_until(lambda: not file._is_wanted, "the client's leaving to be seen")
        finished.append(write_file(source, plan, io.BytesIO(), data))

    monkeypatch.setattr(download, "write_file", leave_first)
    messages = messages_of(crawled.data, name, "format=sqlite", leaves=leaves)
    assert (finished, b"The client has left" in body_of(messages)) == ([], True)


def test_clients_that_read_nothing_get_little_and_are_given_up(monkeypatch):
    monkeypatch.setattr(streamed_files, "STALL_SECONDS", 0.2)
    chunks = []
    may_begin = threading.Event()

    def write_much(file):
        may_begin.wait()
        for _ in range(1000):
            chunks.append(file.write(bytes(100_000)))

    async def scenario():
        request = Request({"type": "http"}, receive=asyncio.Event().wait)
        stalled = [asyncio.create_task(stream_file(request, write_much)) for _ in range(streamed_files.MOST_AT_ONCE)]
        await asyncio.sleep(0)
        with pytest.raises(Exception, match="429: This server is sending 8 exports already"):
            await stream_file(request, write_much)

        may_begin.set()
        await asyncio.gather(*stalled)
        for thread in threading.enumerate():
            if thread.name == "download":
                await asyncio.to_thread(thread.join)
        return await stream_file(request, lambda file: file.write(b"There is room again"))

    assert asyncio.run(scenario()).status_code == 200
    assert len(chunks) < 10 * streamed_files.MOST_AT_ONCE
