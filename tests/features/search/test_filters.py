import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.features.search.index.words import lowered
from tests.features.search.indexes import Page, indexed

LONG = "/" + "deep/" * 170
URLS = {
    "home": "https://example.com/",
    "guide": "https://example.com/docs/guide",
    "pdf": "https://example.com/docs/manual.pdf",
    "blog": "https://blog.example.com/docs/post",
    "port": "http://example.com:8080/notes.txt",
    "lookalike": "https://notexample.com/",
    "idn": "https://xn--bcher-kva.example/",
    "ipv6": "http://[2001:db8::1]:81/",
    "cpp": "https://odd.example/c++/(a)[1]?x=$",
    "cafe": "https://odd.example/caf%C3%A9/a%20b",
    "percent": "https://odd.example/100%25/%FF",
    "long1": f"https://odd.example{LONG}1",
    "long2": f"https://odd.example{LONG}2",
}
TEXT = "word Español Straße İstanbul ΟΔΟΣ ёж 東京タワー ภาษาไทย हिन्दी pg_dump C++ os.path.join <b> ﬁ ½ e\u0301\f"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    types, languages = {"pdf": "pdf", "port": "text"}, ["en", "es", "de", "tr", "el", "ru", "hi", "ar", "ta"]
    pages = {
        url: Page(f"{name} {TEXT}", name, language=languages[at % 9], type=types.get(name, "html"))
        for at, (name, url) in enumerate(URLS.items())
    }
    return indexed(tmp_path_factory.mktemp("filters"), pages)


def titles(results):
    assert results["total"] == len(results["results"])
    return {hit["title"] for hit in results["results"]}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("site", "example.com", "home guide pdf blog port"),
        ("site", "*.example.com", "home guide pdf blog port"),
        ("site", "BLOG.Example.com", "blog"),
        ("site", "blog.example.com.", "blog"),
        ("site", "https://blog.example.com/", "blog"),
        ("site", "blog.example.com:443", "blog"),
        ("site", "example.com:8080", "port"),
        ("site", "example.com:9090", ""),
        ("site", "example.com/docs/g", "guide"),
        ("site", "ample.com", ""),
        ("site", "bücher.example", "idn"),
        ("site", "[2001:db8::1]:81", "ipv6"),
        ("site", "[2001:db8::1]", "ipv6"),
        ("site", "docs", " ".join(URLS)),
        ("site", "ftp://[", ""),
        ("path", "/docs/", "guide pdf blog"),
        ("path", "docs/g", "guide"),
        ("path", "/guide", ""),
        ("path", "/.*", ""),
        ("path", "/c++/(a)[1]?x=$", "cpp"),
        ("path", "/café/", "cafe"),
        ("path", "/caf%c3%a9/a%20b", "cafe"),
        ("path", "/100%25/%FF", "percent"),
        ("path", "/100%/", "percent"),
        ("path", f"{LONG}1", "long1"),
        ("type", "PDF", "pdf"),
        ("type", "text", "port"),
    ],
)
def test_a_filter_works_as_an_option_and_in_the_query(site, name, value, expected):
    assert titles(site.search("word", **{name: value})) == set(expected.split())
    assert titles(site.search(f"word {name}:{value}")) == set(expected.split())
    assert titles(site.search(f"word -{name}:{value}")) == URLS.keys() - expected.split()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (" /docs/g ", "guide"),
        ("/café/a b", "cafe"),
        ("odd.example/café/a b", "cafe"),
        ("https://blog.example.com/docs/#top", "blog"),
        (" ", " ".join(URLS)),
    ],
)
def test_a_path_may_be_pasted(site, path, expected):
    assert titles(site.search("word", path=path)) == set(expected.split())


def test_filters_combine(site):
    assert titles(site.search("filetype:pdf")) == {"pdf"}
    assert titles(site.search("filetype:txt")) == {"port"}
    assert titles(site.search('path:"/café/a b" word')) == {"cafe"}
    assert titles(site.search("path:/docs -guide", type="html")) == {"blog"}
    assert titles(site.search("word absent site:example.com -path:/docs -path:/notes")) == {"home"}
    assert titles(site.search("word site:notexample.com", site="example.com")) == set()
    assert titles(site.search("-type:pdf")) == set()


BITS = [
    *TEXT.split(),
    *' "-*:._/\\+#=%()[]\0\n\u0301\u00ad\u200d\u0640\ud800\ufdfa\u0e33\uff9e',
    "site:",
    "path:",
    " -",
]
odd = st.lists(st.sampled_from([*BITS, "the", "a" * 70, "𠀀" * 300]) | st.text(max_size=3), max_size=12).map("".join)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(odd, st.dictionaries(st.sampled_from(["site", "path", "type"]), odd, max_size=1), st.booleans())
def test_no_query_or_filter_is_an_error(site, query, filters, typing):
    results = site.search(query, 5, typing=typing, **filters)
    assert len(results["results"]) == min(results["total"], 5)
    for hit in results["results"]:
        assert all(0 <= start < end <= len(hit["snippet"]) for start, end in hit["highlights"])


@pytest.mark.parametrize(
    "unit", ["_", "a.", '"', "-", "a* ", "a\u0301\u0316", "東", "\ufdfa", "a_", "path:", "-path:/ "]
)
def test_a_huge_query_is_cut_short(site, unit):
    assert site.search(unit * 100_000)["query"] == (unit * 1000)[:1000]


def test_hostile_text_does_not_hide_the_words_around_it(tmp_path):
    units = ["_", "a.", "\u0301\u0316", "x", "東", "a__", "\u00ad"]
    pages = {str(at): Page(f"first {unit * 5000} last", unit * 5000) for at, unit in enumerate(units)}
    assert indexed(tmp_path, pages).found("first last") == pages.keys()


def test_a_pile_of_combining_marks_is_cut_before_it_is_sorted():
    assert lowered("X" + "\u0301\u0316" * 5000 + "Y") == "x" + "\u0316" * 15 + "\u0301" * 15 + " y"
