"""Our records, as read by warcio and by ourselves."""

import gzip
import hashlib
import io
import random
import uuid

import msgspec
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler.core.records import FetchResult, Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.store.warc import info_record, outcome_record, read_response

ROW = UrlRow(UrlId(1, b"\r\n\xff"), "https://a.test/p?q", Kind.PAGE, State.FETCHED, 2, attempts=3)
ENTRY = FetchResult(ROW, 86400, 0.1, "192.0.2.1", None)
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


def record(response, hide_cookies=False):
    return outcome_record(ENTRY, response, hide_cookies=hide_cookies)


def with_warcio(data):
    return [(each, each.content_stream().read()) for each in ArchiveIterator(io.BytesIO(data), check_digests="raise")]


def test_a_segment_is_a_warc_file_that_holds_every_outcome():
    records = [info_record(0, "café"), record(Response(200, HEAD, b"hi")), record(Response(None, fault="dns"))]
    (info, about), (answer, body), (failure, cause) = with_warcio(b"".join(records))
    assert [each.rec_type for each in (info, answer, failure)] == ["warcinfo", "response", "metadata"]
    assert "café" in about.decode() and body == b"hi" and b"reason: dns" in cause
    assert answer.digest_checker.passed
    for each in (answer, failure):
        assert (each.rec_headers["WARC-Target-URI"], each.rec_headers["WARC-Date"]) == (ROW.url, "1970-01-02T00:00:00Z")
        assert msgspec.json.decode(each.rec_headers["Crawler-Entry"], type=FetchResult) == ENTRY
    assert read_response(records[2]).status is None


@pytest.mark.parametrize("head", [HEAD, b"HTTP/1.0 200\nA: \xe9\n", b"HTTP/1.1 200 OK\r\n"])
@pytest.mark.parametrize("body", [b"", b"\r\n\r\nWARC/1.1\nWARC-Truncated: x\r\n\r\n\0"])
def test_a_response_reads_back_as_it_came(head, body):
    stored = record(Response(200, head, body))
    assert read_response(stored) == Response(200, head, body, sha1=hashlib.sha1(body).digest())
    assert with_warcio(stored)[0][1] == body


def test_other_readers_can_decode_http2_and_unchunked_bodies():
    head = b"HTTP/2 404 \r\ntransfer-encoding: chunked\r\ncontent-encoding: gzip\r\n"
    [(found, body)] = with_warcio(record(Response(404, head, gzip.compress(b"gone"))))
    assert (found.http_headers.get_statuscode(), found.http_headers["Transfer-Encoding"], body) == (
        "404",
        None,
        b"gone",
    )


@pytest.mark.parametrize(
    ("why", "cause"),
    [({"fault": "too_large"}, "length"), ({"fault": "timeout"}, "time"), ({"abandoned": True}, "unspecified")],
)
def test_a_cut_body_is_marked(why, cause):
    stored = record(Response(200, HEAD, b"par", **why))
    assert with_warcio(stored)[0][0].rec_headers["WARC-Truncated"] == cause
    assert read_response(stored).abandoned


def test_a_signed_in_crawl_stores_no_cookie():
    head = HEAD + b"SET-COOKIE: a=hunter2;\r\n b=hunter2\r\nETag: 1\r\nset-cookie:c=hunter2\r\n"
    stored = record(Response(200, head, b"hi", cookies=["hunter2"]), hide_cookies=True)
    assert b"hunter2" not in gzip.decompress(stored)
    [(found, body)] = with_warcio(stored)
    assert (found.http_headers["ETag"], body) == ("1", b"hi")


def test_damage_is_noticed():
    stored = record(Response(200, HEAD, b"hi"))
    for damaged in (b"", stored[:-5], stored[1:], stored[:50] + bytes([stored[50] ^ 255]) + stored[51:]):
        with pytest.raises(ValueError):
            read_response(damaged)


def test_a_body_that_came_compressed_is_not_made_larger():
    page = random.Random(1).randbytes(50_000).hex().encode()
    sent = gzip.compress(page)
    stored = record(Response(200, HEAD + b"Content-Encoding: gzip\r\n", sent))
    assert len(stored) < len(sent) + 1000
    assert (read_response(stored).body, with_warcio(stored)[0][1]) == (sent, page)


def test_a_body_that_came_plain_is_compressed():
    page = b"<p>The same line again.</p>" * 2000
    assert len(record(Response(200, HEAD, page))) < len(page) / 10


def test_each_record_has_a_uuid_of_its_own():
    found = [
        each.rec_headers["WARC-Record-ID"][1:-1]
        for each, _ in with_warcio(b"".join(map(info_record, range(50), "a" * 50)))
    ]
    assert len(set(found)) == 50
    assert {(uuid.UUID(urn).urn == urn, uuid.UUID(urn).version) for urn in found} == {(True, 4)}
