from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.sitemaps import SitemapEntry, read_sitemap

SITE = "https://site.test"
NEW_YEAR = 1704067200.0  # 2024-01-01T00:00:00Z
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def read(document):
    return list(read_sitemap(document if isinstance(document, bytes) else document.encode(), f"{SITE}/maps/map.xml"))


def paths(document):
    return [entry.url.removeprefix(SITE) for entry in read(document)]


def urlset(*locs):
    entries = "".join(f"<url><loc>{loc}</loc></url>" for loc in locs)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


def test_an_index_lists_sitemaps():
    index = "<sitemapindex><sitemap><lastmod>2024</lastmod><loc>b.xml</loc></sitemap></sitemapindex>"
    assert read(index) == [SitemapEntry(f"{SITE}/maps/b.xml", True, NEW_YEAR)]


@pytest.mark.parametrize(
    ("text", "modified"),
    [
        *[(text, NEW_YEAR) for text in ("2024", "2024-01", " 2024-01-01\n", "2024-01-01 00:00:00")],
        *[(text, NEW_YEAR) for text in ("2024-01-01t00:00z", "2024-01-01T02:00:00.000+02:00")],
        ("Sun, 31 Dec 2023 19:00:00 EST", NEW_YEAR),
        *[(text, None) for text in ("", "today", "0000-00-00", "2024-13-01", "1 Jan 99999999999999999999 0:00")],
    ],
)
def test_dates(text, modified):
    document = f"<urlset><url><loc>/a</loc><lastmod>{text}</lastmod></url></urlset>"
    assert read(document) == [SitemapEntry(f"{SITE}/a", False, modified)]


@pytest.mark.parametrize(
    "document",
    [
        '<m:urlset xmlns:m="urn:any"><m:url><m:loc>/a</m:loc></m:url></m:urlset>',
        "<m:urlset><m:url><m:loc>/a</m:loc></m:url></m:urlset>",
        "<URLSet><URL><Loc>\n /a\t</LOC></URL></URLSet>",
        "<urlset><url/><url><priority>1</priority></url><url><loc>/\x00a<!-- x -->\x0b</loc></url></urlset>",
        "<urlset><!-- <url><loc>/old</loc></url> --><url><loc>/a</loc></url></urlset>trailing <junk",
        '\ufeff\n\n<br />\n<b>Warning</b>: oops in <b>x.php</b><?xml version="1.0"?>' + urlset("/a"),
        "<!-- not <html> nor <rss> -->" + urlset("/a"),
        urlset("", " ", "mailto:a@site.test", "ftp://site.test/", "http://[", "/" + "x" * 9000, "/b<i>c</i>", "/a"),
        '<urlset xmlns:image="urn:i"><url><image:image><image:loc>/i</image:loc></image:image><loc>/a</loc>'
        '<image:loc>/j</image:loc><video:loc>/v</video:loc><xhtml:link rel="alternate" href="/de"/></url></urlset>',
    ],
    ids=lambda document: repr(document[:30]),
)
def test_sloppy_documents(document):
    assert paths(document) == ["/a"]


@pytest.mark.parametrize(
    ("loc", "path"),
    [
        ("/?a=1&b=2&copy=3&amp;d=4&", "/?a=1&b=2&copy=3&d=4&"),
        ("/?a&#38;b&#x26;c&amp;amp;d&notes;e", "/?a&b&c&amp;d&notes;e"),
        ("/caf&eacute;&nbsp;", "/caf%C3%A9"),
        (" <![CDATA[/?a&b&amp;c]]>&amp;d ", "/?a&b&amp;c&d"),
    ],
)
def test_ampersands_and_entities(loc, path):
    # The same before and after an error that the parser has to recover from.
    assert paths(urlset(loc, "<i></b>", loc)) == [path, path]


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        *[(name, name) for name in ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "iso-8859-1", "mac-roman")],
        *[(name, "utf-8") for name in ("utf-16", "us-ascii", "made-up", "zlib", "idna", "unicode_escape", "utf-7")],
        ("iso-8859-1", "utf-8-sig"),
        ("utf-8", "cp1252"),
    ],
)
def test_encodings(declared, actual):
    assert paths((f'<?xml version="1.0" encoding="{declared}"?>' + urlset("/é")).encode(actual)) == ["/%C3%A9"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_text(encoding):
    text = f"{SITE}/a\r\n\r\n# note\n/relative\n  {SITE}/b?c&amp;d \r{SITE}/last"
    assert paths(text.encode(encoding)) == ["/a", "/b?c&amp;d", "/last"]


def test_rss():
    feed = f"""<rss><channel><link>/channel</link><image><url>/logo</url><link>/home</link></image>
      <item><description>a<br>b<p>c</description><link>/a</link><guid>{SITE}/same</guid>
        <atom:link href="/self"/><pubDate>Mon, 01 Jan 2024 00:00:00 GMT</pubDate></item>
      <item><guid>{SITE}/b</guid></item>
      <item><guid isPermaLink="false">{SITE}/no</guid></item><item><guid>1234</guid></item></channel></rss>"""
    assert read(feed) == [SitemapEntry(f"{SITE}/a", False, NEW_YEAR), SitemapEntry(f"{SITE}/b", False, None)]


def test_rdf():
    feed = """<rdf:RDF xmlns:rdf="urn:r" xmlns="urn:rss" xmlns:dc="urn:dc"><channel><link>/channel</link></channel>
      <item><link>/a</link><dc:date>2024-01-01</dc:date></item></rdf:RDF>"""
    assert read(feed) == [SitemapEntry(f"{SITE}/a", False, NEW_YEAR)]


def test_atom():
    feed = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/news/"><link href="/feed"/>
      <entry xml:base="2024/"><link href="a?b&c"/><link rel="edit" href="no"/><source><link href="no"/></source>
        <updated>2024-01-01T00:00:00Z</updated><published>2020-01-01T00:00:00Z</published></entry>
      <entry><link rel="alternate" xml:base="de/" href="d"/></entry></feed>"""
    assert read(feed) == [
        SitemapEntry(f"{SITE}/news/2024/a?b&c", False, NEW_YEAR),
        SitemapEntry(f"{SITE}/news/de/d", False, None),
    ]


def test_documents_that_follow_each_other():
    assert paths(urlset("/a") + '<?xml version="1.0"?>' + urlset("/b")) == ["/a", "/b"]


@pytest.mark.parametrize(
    "document",
    ["", f"<!DOCTYPE html><pre>{urlset('/a')}", f"Oops<html>\n{SITE}/a\n", f"<p>\n{SITE}/a\n", f"\1\2\3\0\n{SITE}/a\n"],
)
def test_other_things_yield_nothing(document):
    assert read(document) == []


def test_declared_entities_are_never_expanded(tmp_path):
    (file := tmp_path / "private").write_text("private")
    bomb = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = f'<!DOCTYPE urlset [<!ENTITY e0 "x">{bomb}<!ENTITY file SYSTEM "{file.as_uri()}">]>'
    assert paths(doctype + urlset("/&e9;", "/&file;", "/a")) == ["/a"]


@pytest.mark.parametrize("filler", ["<x>" * 200_000, "<x " + "".join(f'a{n}="" ' for n in range(99_999))], ids=len)
def test_reading_stops_at_absurd_markup(filler):
    assert paths(urlset("/a", filler, "/b")) == ["/a"]


def test_an_entry_with_many_children():
    document = f"<urlset><url><loc>/a</loc>{'<x/>' * 50_000}</url><url><loc>/b</loc></url></urlset>"
    assert paths(document) == ["/a", "/b"]


def test_long_documents():
    wanted = [f"/{n}?a&b" for n in range(10_000)]
    assert paths(urlset(*(f"<![CDATA[{path}]]>" for path in wanted)).encode("utf-16")) == wanted
    assert paths(urlset(*map(escape, wanted))) == wanted
    assert paths("\r\n".join(SITE + path for path in wanted)) == wanted


@seeded
@given(st.lists(st.text("ab1&=;#", max_size=12).map("/p?{}".format), max_size=6), st.integers(0, 400))
def test_a_cut_keeps_exactly_the_whole_entries(wanted, cut):
    document = urlset(*map(escape, wanted))
    assert paths(document) == wanted
    assert paths(document[:cut]) == wanted[: document[:cut].count("</url>")]


PIECES = b"""<urlset> <url> </url> <loc> </loc> <feed> <entry> </entry> <link href=" xml:base=" " /> <lastmod>
    </lastmod> <![CDATA[ ]]> <!-- --> <? & &# ; < > </ : { } /a http:// 2024 \xff\xfe <a:b:c> <:>""".split()


@seeded
@given(st.sampled_from([b"", b"<urlset><url>"]), st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40))
def test_arbitrary_bytes_never_raise(start, pieces):
    assert all(entry.url.startswith(("http://", "https://")) for entry in read(start + b"".join(pieces)))
