import pytest

from crawler.core.headers import Headers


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
