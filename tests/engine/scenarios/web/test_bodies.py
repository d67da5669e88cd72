"""HTTP as servers really speak it, and the limits on one answer."""

import gzip
import sys
import time
import zlib
from itertools import repeat

import brotli
import pytest

from tests.support.site import Reply, page, redirect, tree
from tests.support.web import hits_on, leaves, outcome, raw

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HTML = page("/next", text="hello").encode()
TYPE = "Content-Type: text/html"
CHUNKED = b"%x\r\n%s\r\n" % (len(HTML), HTML)


def coded(coding, body):
    return Reply(body, headers={"Content-Encoding": coding})


def typed(content_type, body=HTML):
    return Reply(body, headers={"Content-Type": content_type})


def endless(*lines, chunk=b"\0" * 65536, pause=0.0):
    def answer(_):
        yield raw(*lines)
        for each in repeat(chunk):
            yield each
            time.sleep(pause)

    return answer


READABLE = {
    "gzip": coded("gzip", gzip.compress(HTML)),
    "deflate": coded("deflate", zlib.compress(HTML)),
    "bare deflate": coded("deflate", zlib.compress(HTML, wbits=-15)),
    "brotli": coded("br", brotli.compress(HTML)),
    "zstd": coded("zstd", zstd.compress(HTML)),
    "two codings": coded("gzip, br", brotli.compress(gzip.compress(HTML))),
    "coding that is none": coded("UTF-8", HTML),
    "gzip that is none": coded("gzip", HTML),
    "no type": typed(None),
    "called text": typed("text/plain"),
    "called bytes": typed("application/octet-stream"),
    "packed and called bytes": Reply(
        brotli.compress(HTML), headers={"Content-Type": "application/octet-stream", "Content-Encoding": "br"}
    ),
    "last of two types": typed(["application/json", "text/html"]),
    "type on a folded line": raw("Content-Type:", " text/html", body=HTML),
    "no length": raw(TYPE, body=HTML),
    "bare line feeds": b"HTTP/1.0 200\nContent-Type: text/html\n\n" + HTML,
    "trailer": raw(TYPE, "Transfer-Encoding: chunked", body=CHUNKED + b"0\r\nX-Sum: 1\r\n\r\n"),
    "length beside chunks": raw(
        TYPE, "Content-Length: 999999999", "Transfer-Encoding: chunked", body=CHUNKED + b"0\r\n\r\n"
    ),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nContent-Type: image/png\r\n\r\n" + raw(TYPE, body=HTML),
    "cut off once": lambda hit: Reply(HTML) if hit.nth > 1 else raw(TYPE, "Content-Length: 999", body=HTML[:20]),
}
FAILING = {
    "cut off": (raw(TYPE, "Content-Length: 999", body=HTML), "truncated"),
    "cut off in chunks": (raw(TYPE, "Transfer-Encoding: chunked", body=CHUNKED), "truncated"),
    "hangs up": (b"", "connection"),
    "not HTTP": (b"220 mail ready\r\n", "protocol"),
    "declared too large": (raw(TYPE, "Content-Length: 1000000000"), "too_large"),
    "endless": (endless(TYPE, chunk=b"<p>" * 9999), "too_large"),
    "bomb": (coded("gzip", gzip.compress(b" " * 5_000_000)), "too_large"),
    "drips": (endless(TYPE, chunk=b" ", pause=0.1), "timeout"),
}
UNWANTED = {
    "video": endless("Content-Type: video/mp4"),
    "bytes": endless("Content-Type: application/octet-stream"),
    "untyped bytes": endless(),
    "slow image": endless("Content-Type: image/png", "Content-Length: 9000", chunk=b"x", pause=0.1),
    "event stream": endless("Content-Type: text/event-stream", chunk=b"data: 1\n\n", pause=0.1),
    "packed table": endless("Content-Type: text/csv", "Content-Encoding: gzip", chunk=gzip.compress(b"a,b\n" * 999)),
    "packed bytes": endless("Content-Type: application/octet-stream", "Content-Encoding: gzip"),
    "large drawing": endless("Content-Type: image/svg+xml", chunk=b"<g/>" * 9999),
}


@pytest.fixture(scope="module")
def web(module_web):
    web = module_web
    for name, answer in (READABLE | UNWANTED | {name: case[0] for name, case in FAILING.items()}).items():
        web.add(name, {"/": page("/it", "/other"), "/it": answer} | leaves("/next", "/other"))
    web.add("kept alive", tree(40))
    cookies = {"/": redirect("/a", Set_Cookie=["all=1", "inner=2; Path=/in"]), "/a": page("/in/b")}
    cookies["/in/b"] = redirect("/c", Set_Cookie="all=; Path=/; Max-Age=0")
    web.add("cookies", cookies, address="localhost")
    return web.crawl("--retries", 1, "--timeout", 2, "--max-page-size", "1MB")


@pytest.mark.parametrize("name", READABLE)
def test_the_page_is_read(web, name):
    record = web.records(name)["/it"]

    assert (record["state"], record["status"], record["size"]) == ("done", 200, len(HTML))
    assert "/next" in web[name].paths


@pytest.mark.parametrize("name", FAILING)
def test_the_url_fails_with_its_reason_and_the_crawl_goes_on(web, name):
    records, reason = web.records(name), FAILING[name][1]

    assert outcome(records["/it"]) == ("failed", reason)
    assert outcome(records["/other"]) == ("done", None)
    assert web.status["state"] == "complete"


@pytest.mark.parametrize("name", UNWANTED)
def test_an_unwanted_body_is_abandoned(web, name):
    record = web.records(name)["/it"]

    assert (record["state"], record["status"], record["text"]) == ("done", 200, None)
    assert len(hits_on(web[name], "/it")) == 1


def test_connections_are_kept_alive(web):
    assert len({hit.port for hit in web["kept alive"].hits}) < len(web["kept alive"].hits) / 4


def test_cookies_are_kept_scoped_and_dropped(web):
    sent = {hit.path: hit.headers.get("cookie") for hit in web["cookies"].hits}

    assert (sent["/a"], sent["/in/b"], sent["/c"]) == ("all=1", "inner=2; all=1", None)
