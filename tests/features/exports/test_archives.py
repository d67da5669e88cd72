"""What --assets stores, and what a replay tool needs of the WARC."""

import gzip

import brotli
import pytest
import turbohtml

import crawler
from crawler.extract.embeds import embeds_of, urls_in_css
from crawler.features.exports.surts import surt
from tests.engine.freshness.recrawling import article, tagged
from tests.features.exports.awkward import captures
from tests.support.site import Reply, redirect

ZSTD = b"\x28\xb5\x2f\xfd\x20\x04\x21\x00\x00zstd"


def packed(body, coding, media_type="text/css"):
    return Reply(body, headers={"Content-Type": media_type, "Content-Encoding": coding})


def replayed(crawl):
    """The newest answer for each URL, as a replay tool would put it together."""
    crawler.export(output=(path := crawl.data / "site.warc.gz"), data=crawl.data)
    indexed = captures(path)
    bodies = {(capture["url"], capture["digest"]): capture for capture in indexed if capture["mime"] != "warc/revisit"}
    answers = {}
    for capture in indexed:
        original = bodies[capture["url"], capture["digest"]]
        headers = capture["headers"] or original["headers"]
        answers[crawl.path(capture)] = int(headers.get_statuscode()), headers.get("Content-Encoding"), original["body"]
    return answers


def test_a_page_replays_after_recrawls_and_a_prune(both, serve):
    other = serve({"/far.png": tagged("far")})
    images = ["/moved.png", "/chunked.png", "/new.png", "/q.png?utm_source=a", other.url + "far.png"]
    home = article(
        "home", more="<link rel=stylesheet href=/a.css>" + "".join(f"<img src='{image}'>" for image in images)
    )
    routes = {
        "/": tagged(home),
        "/a.css": packed(gzip.compress(b"@import 'b/b.css';"), "gzip"),
        "/b/b.css": packed(brotli.compress(b"@font-face{src:url(f.woff)}"), "br"),
        "/b/f.woff": packed(ZSTD, "zstd", "font/woff"),
        "/moved.png": redirect("/there.png"),
        "/there.png": tagged("there"),
        "/chunked.png": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
        "/new.png": lambda hit: f"copy {min(hit.nth, 2)}",
        "/q.png?utm_source=a": "query",
    }
    both.first(routes, assets=True)
    wanted = {
        "/": (200, None, home.encode()),
        "/a.css": (200, "gzip", b"@import 'b/b.css';"),
        "/b/b.css": (200, None, b"@font-face{src:url(f.woff)}"),
        "/b/f.woff": (200, None, b"zstd"),
        "/moved.png": (302, None, b""),
        "/there.png": (200, None, b"there"),
        "/chunked.png": (200, None, b"abc"),
        "/q.png?utm_source=a": (200, None, b"query"),
        other.url + "far.png": (200, None, b"far"),
    }
    assert wanted.items() <= replayed(both).items()

    wanted["/new.png"] = 200, None, b"copy 2"
    for _ in range(2):
        both.again()
        assert "if-none-match" in other.hits[-1].headers
        assert wanted.items() <= replayed(both).items()
        assert crawler.prune(data=both.data)["bytes"] > 0
        assert wanted.items() <= replayed(both).items()
    assert list(both.export) == ["/"]
    assert both.rebuilt() == both.export


def test_what_a_page_embeds():
    markup = """<img srcset="1,a 1x, 2 2x" data-srcset=3 src="data:,"><table background=4></table>
        <svg><use href="5#i"/><use href="#own"/><image xlink:href=6 /></svg><video poster=7></video>
        <link rel=preload imagesrcset="8 9w"><p style="background: image-set('9' 1x)"><a href=no>"""

    assert [href for href, _ in embeds_of(turbohtml.parse(markup))] == ["1,a", "2", "3", "4", "5#i", "6", "7", "8", "9"]


@pytest.mark.timeout(20)
def test_a_srcset_that_ends_in_endless_commas_is_read_at_once():
    assert embeds_of(turbohtml.parse(f'<img srcset="a 1x{", " * 200_000}">')) == [("a", "<img>")]


def test_an_escaped_surrogate_does_not_reach_a_stored_link():
    assert urls_in_css(r"a { fill: url(b.svg#\d800) }") == ["b.svg#\ufffd"]


@pytest.mark.parametrize(
    ("css", "urls"),
    [
        ("""@import "a"; @import url( 'b' ); /* url(no) */ p{x:URL( c )}""", ["a", "b", "c"]),
        ("""p{content:"/*"; x:url(a); content:"url(no)"} .b\\'c{x:url(b)}""", ["a", "b"]),
        (r"""p{x:url(a\(1\).png) url("b\"c") url(\64 e)}""", ["a(1).png", 'b"c', "de"]),
        ("""p{x:-webkit-image-set("a" type("image/avif"), url(b) 2x, url("c") 3x)}""", ["a", "b", "c"]),
        ("""p{x:url("data:image/svg+xml,<a b='url(no)'/>") url(#own) url()}""", []),
    ],
)
def test_what_a_style_sheet_embeds(css, urls):
    assert urls_in_css(css) == urls


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www2.example.org/A//b/?z=1&a=%2541", "org,example)/a/b?a=a&z=1"),
        ("http://127.0.0.1:81/%C3%A9%20%23%7E?", "1,0,0,127:81)/%c3%a9%20%23~"),
        ("http://a..b./?cfid=1&cftoken=2", "b,a)/"),
        (f"http://a.b/(S({'a' * 24}))/x.aspx?ASPSESSIONIDABCDEFGH={'A' * 24}&b=1", "b,a)/x.aspx?b=1"),
    ],
)
def test_index_keys_are_those_of_pywb(url, key):
    assert surt(url) == key


def test_a_prune_keeps_the_response_that_a_page_was_rendered_from(laptop, serve):
    shell = "<body><script>document.write('made by a script')</script>"
    site = serve({"/": lambda hit: shell if hit.nth == 1 else Reply("down", 500)})
    laptop.crawl(site.url, "--render", "always", "--retries", 0, "--no-index")
    laptop.crawl(site.url, status=None)
    crawler.prune(data=laptop.data)
    crawler.export(output=(path := laptop.folder / "site.warc"), data=laptop.data)

    assert [capture["body"] for capture in captures(path) if capture["status"] == "200"] == [shell.encode()]
