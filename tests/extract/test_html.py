import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract import anchors, html
from crawler.extract.html import TooComplexError, is_html, read_html, read_plain

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def read(markup):
    return read_html(markup.encode(), "utf-8")


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("<title>t</title><nav>n</nav><p>a<script>s</script><style>s</style><footer>f</footer>", "a"),
        ("<div class=navheader>Prev</div><p>a<div class=navfooter>Next</div>", "a"),
        ("<p>hero<main>a</main>", "hero a"),
        ("<main> </main><p>a", "a"),
        ("<main>a</main><main>b</main>", "a b"),
        ("<dialog><main>x</main></dialog><main>a</main>", "a"),
        ("<template><main>x</main></template><p>a", "a"),
        ("<p>un<b>broken</b>&nbsp;&amp;<br>so", "unbroken & so"),
        ("<table><tr><td>a<td>b<tr><td>c</table>", "a b c"),
        ("<ol><li>a<li>b</ol><ul><li>c</ul>", "a b c"),
        ("<div>a<nav>n</nav>b<select><option>o</select>c<button>d</button></div>", "a b o c d"),
        ("<p>a</p></body></html><p>b", "a b"),
    ],
)
def test_text_is_what_a_reader_came_for(markup, words):
    assert read(markup).text.split() == words.split()


def test_links_of_every_sort_are_found_and_lookalikes_are_not():
    page = read(
        """<link rel=next href=next><link rel=stylesheet href=no><nav><A HREF=nav>n</A></nav><a name=no></a>
        <map><area href=area></map><iframe src=iframe></iframe><!-- <a href=no> --><script>"<a href=no>"</script>
        <textarea><a href=no></textarea></html><a href="late?a=1&amp;b=2&copy=3">"""
    )
    assert [href for href, *_ in page.anchors] == ["nav", "late?a=1&b=2&copy=3", "next", "area", "iframe"]
    assert read("<frameset><frame src=frame></frameset>").anchors == [("frame", "", False)]


@pytest.mark.parametrize(
    "inside",
    [
        "a\n <b>b</b>",
        "<img alt='a b'>",
        "a<br>b",
        "<div><h3>a</h3><p>b</p></div>",
        "<style>p{}</style>a b",
        " " * 2000 + "a b",
    ],
    ids=range(6),
)
def test_anchor_text(inside):
    assert read(f"<a href=x>{inside}</a>").anchors == [("x", "a b", False)]


@pytest.mark.parametrize("tag", ["a", "area", "link"])
def test_nofollow(tag):
    assert read(f"<{tag} href=x rel='next NoFollow'>").anchors == [("x", "", True)]


def test_the_head():
    page = read(
        """<html lang=de><template><base href=no><title>no</title><meta name=robots content=none></template>
        <base target=_top><base href=/b/><base href=no><title> A\n &amp; B </title><link rel=Canonical href=/c>
        <meta name=Description content=d><meta name=ROBOTS content=noindex><meta name=otherbot content=nofollow>"""
    )
    assert (page.language, page.base, page.title, page.canonical) == ("de", "/b/", "A & B", "/c")
    assert (page.description, page.robots) == ("d", ["noindex"])
    assert read("<svg><title>icon</title></svg>").title is None


@pytest.mark.parametrize("content", ["0;url=/x", "0; URL='/x'", " 0 , url = /x", "0;/x"])
def test_meta_refresh(content):
    assert read(f'<meta http-equiv=Refresh content="{content}">').refresh == (0, "/x")


def test_xhtmls_empty_elements_do_not_swallow_the_page():
    page = read('<?xml version="1.0"?><html><head><title/><script src="s.js" /></head><body><a href="x">a</a></body>')
    assert (page.text, page.anchors) == ("a", [("x", "a", False)])


@pytest.mark.parametrize(
    ("head", "text", "codec", "header"),
    [
        ("", "café", "utf-8", None),
        ("", "café", "utf-8", "no-such-charset"),
        ("", "“café”", "cp1252", "ISO-8859-1"),
        ("", "café", "utf-16", None),
        ("", "café", "utf-8-sig", "iso-8859-1"),
        ("<meta charset=utf-8>", "цапля", "koi8-r", "koi8-r"),
        ("<meta charset=utf-16>", "café", "utf-8", None),
        ("<meta http-equiv=content-type content='text/html;charset=Shift_JIS'>", "日本①", "cp932", None),
        ("<?xml version='1.0' encoding='ISO-8859-2'?>", "żółć", "iso8859-2", None),
        ("<?xml version='1.0' encoding='UTF-16'?>", "café", "utf-8", None),
    ],
)
def test_charsets(head, text, codec, header):
    assert read_html(f"{head}<p>{text}".encode(codec), header).text == text


@pytest.mark.parametrize(("label", "codec"), [("latin1", "cp1252"), ("sjis", "cp932"), ("utf-16", "utf-8")])
def test_queries_take_the_pages_encoding(label, codec):
    assert read_html(b"", label).query_encoding == codec


@pytest.mark.parametrize(
    ("codec", "header"),
    [("utf-8", None), ("utf-8-sig", "latin1"), ("utf-16", None), ("utf-16-le", "utf-16le"), ("cp1252", "latin1")],
)
def test_plain_text_is_never_read_as_markup(codec, header):
    text = "<meta charset=koi8-r> &amp; café"
    assert read_plain(text.encode(codec), header) == text


@pytest.mark.parametrize(
    ("body", "header", "text"),
    [
        (b"a\r\nb\rc\0", None, "a\nb\nc\ufffd"),
        ("a\r\nb\0".encode("utf-16"), None, "a\r\nb"),
        ("Price: £5".encode("cp1252"), None, "Price: £5"),
        ("цапля".encode("koi8-r"), "koi8-r", "цапля"),
        ("café".encode(), "no-such-charset", "café"),
    ],
)
def test_plain_text_reads_as_stored_fingerprints_expect(body, header, text):
    assert read_plain(body, header) == text


@pytest.mark.parametrize(
    ("media_type", "body", "expected"),
    [
        ("text/html", b"just words", True),
        ("text/html", b"%PDF-1.7", False),
        (None, b"Warning: x<br><p>a", True),
        ("text/plain", b"\xef\xbb\xbf\n<!-- c --><!DOCTYPE HTML>", True),
        ("application/octet-stream", "<html>".encode("utf-16"), True),
        ("text/plain", b"Write <html> first", False),
        ("application/xml", b"<?xml version='1.0'?><rss><title>", False),
    ],
)
def test_wrong_content_types(media_type, body, expected):
    assert is_html(media_type, body) is expected


@pytest.mark.parametrize(
    "phrase",
    [
        "404 Not Found",
        "Page Not Found | Acme",
        "Acme - Error 404",
        "Acme » Not found",
        "Acme: Page not found",
        "404: This page could not be found.",
        "Oops! That page can’t be found.",
        "Sorry, we couldn't find that page",
        "The page you are looking for does not exist",
        "Fehler 404 – Seite nicht gefunden",
        "Página não encontrada",
        "ページが見つかりません",
    ],
)
def test_soft_404s(phrase):
    assert read(f"<title>{phrase}</title>").says_not_found
    assert read(f"<title>Acme</title><h1>{phrase}</h1><p>Try the search.").says_not_found
    assert not read(f"<title>{phrase}</title>" + "<p>A long article about it." * 100).says_not_found


@pytest.mark.parametrize(
    "title",
    [
        "How to fix 404",
        "bash: command not found",
        "Peugeot 404",
        "Room: 404",
        "#404 - Fix it",
        "$404",
        "Why a page does not exist",
        "",
    ],
)
def test_a_mention_is_no_soft_404(title):
    assert not read(f"<title>{title}</title><h1>{title}</h1>").says_not_found


def test_deep_nesting_loses_neither_words_nor_links():
    page = read("<div>" * 200_000 + "deep <a href=x>link</a>")
    assert "deep" in page.text
    assert [href for href, *_ in page.anchors] == ["x"]


def test_limits(monkeypatch):
    with pytest.raises(TooComplexError):
        read("<b>" * (html.MAX_TAGS + 1))
    for module in (html, anchors):
        monkeypatch.setattr(module, "MAX_LINKS", 3)
    page = read(f"<title>{'t' * 50_000}</title>" + f"<a href=x>{'a' * 50_000}</a><area href=y>" * 3)
    assert len(page.anchors) == 3
    assert max(len(page.title), len(page.anchors[0][1])) <= 2000


MARKUP = b"<title> <main> <ol> <nav> <a\thref= <svg> <table> <select>"
MARKUP += b" <template> <frameset> <?xml > &#0; &#xD800; \0 \xff\xfe"
LABELS = [None, "", "utf-8", "utf-16be", "gbk", "iso-2022-jp", "iso-2022-kr", "x-user-defined", "hex", "utf-7"]


@seeded
@given(st.lists(st.sampled_from(MARKUP.split(b" ")) | st.binary(max_size=6)).map(b"".join), st.sampled_from(LABELS))
def test_any_bytes_give_text_that_a_database_can_hold(body, label):
    page = read_html(body, label)
    texts = [page.title or "", page.text, read_plain(body, label), *(href + text for href, text, _ in page.anchors)]
    assert b"\0" not in "".join(texts).encode()
    assert "a".encode(page.query_encoding) == b"a"


@seeded
@given(st.text(st.characters(categories=["L", "N"]), min_size=1), st.sampled_from(["utf-8", "utf-16", "utf-8-sig"]))
def test_unicode_needs_no_label(word, codec):
    assert read_html(f"<p>{word}".encode(codec), None).text == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_huge_page_keeps_its_words_and_links_without_its_formatting(encoding):
    page = read_html(("<p>un<B class=x>believ</b>able é<br>" * 20_000 + "<i><a href=/end>end").encode(encoding), None)
    assert page.text.split() == ["unbelievable", "é"] * 20_000 + ["end"]
    assert page.anchors == [("/end", "end", False)]
