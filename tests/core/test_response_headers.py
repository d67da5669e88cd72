import pytest

from crawler.core.headers import Headers
from crawler.rules.revisits import validators


def test_sloppy_blocks_are_read():
    headers = Headers(b"HTTP/1.1 200 OK\nLINK : a\r\nlink:b,\r\n\tc\r\nno colon\r\nLocation: /\xe9\x85\0x \r\n")
    assert headers.all("link") == ["a", "b, c"]
    assert headers.first("location") == "/\xe9\x85 x"
    assert (headers.first("etag"), headers.media_type, headers.charset) == (None, None, None)


@pytest.mark.parametrize(
    ("value", "media_type", "charset"),
    [
        ("Text/HTML;Charset=UTF-8", "text/html", "UTF-8"),
        ('text/html; charset = "koi8-r";', "text/html", "koi8-r"),
        ("text/html charset='utf-8'", "text/html", "utf-8"),
        ('"text/html"', "text/html", None),
        ("text/plain\r\nContent-Type: text/html; charset=gbk", "text/html", "gbk"),
        ("text/html, */*", "text/html", None),
        ('text/html; name="a, b/c"', "text/html", None),
        ("html; charset=", None, None),
    ],
)
def test_content_types(value, media_type, charset):
    headers = Headers(f"HTTP/1.1 200 OK\r\nContent-Type: {value}\r\n".encode())
    assert (headers.media_type, headers.charset) == (media_type, charset)


@pytest.mark.parametrize(
    ("modified", "sent", "etag", "kept"),
    [
        ("Thu, 01 Jan 2026 00:00:00 GMT", "Thu, 01 Jan 2026 00:00:05 GMT", "6955b900-10", (True, True)),
        ("Thu, 01 Jan 2026 00:00:00 GMT", "Thu, 01 Jan 2026 00:00:01 GMT", "6955b900-10", (False, False)),
        ("Thu, 01 Jan 2026 00:00:00 GMT", "Thu, 01 Jan 2026 00:00:01 GMT", "v10", (True, False)),
        ("just now", "just now", "v10", (True, False)),
    ],
)
def test_a_validator_is_dropped_only_if_it_may_hide_a_change(modified, sent, etag, kept):
    head = f"HTTP/1.1 200 OK\r\nDate: {sent}\r\nLast-Modified: {modified}\r\nETag: {etag}\r\n"
    assert tuple(map(bool, validators(Headers(head.encode())))) == kept
