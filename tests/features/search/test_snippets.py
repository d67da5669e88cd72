import pytest

from tests.features.search.indexes import Page, indexed

PROSE = "Ordinary lines of prose stand here and say little. " * 100


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {
        "cats": "A cat, two Cats, a category and a bobcat.",
        "markup": 'Write <script>alert("x")</script> & \t more\nlines.',
        "names": "Use pg_dump, not pg_dumpall; C++ or C; os.path.join(a); the write-ahead log, or write more.",
        "deep": f"{PROSE}A lone walrus. {PROSE[:900]}The walrus met a carpenter. {PROSE}",
        "titled": Page("Nothing of it here.", "Zebra", description="All about <stripes>."),
        "a.pdf": Page(f"opening\f\f\fafterblank\f{PROSE}\f{PROSE} é distant\f\fclosing\f", "Handbook", type="pdf"),
        "b.pdf": Page("\f\fcover año\f" + "\f" * 5000 + "appendix", type="pdf", language="es"),
    }
    return indexed(tmp_path_factory.mktemp("snippets"), pages)


def first(site, query):
    return site.search(query)["results"][0]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a cat", ["cat", "Cats"]),
        ("cat*", ["cat", "Cats", "category"]),
        ("cat -dog", ["cat", "Cats"]),
        ("pg_dump", ["pg_dump"]),
        ("c", ["C"]),
        ("os.path.join", ["os.path.join"]),
        ('"write ahead"', ["write-ahead"]),
    ],
)
def test_only_the_found_words_are_marked(site, query, expected):
    hit = first(site, query)
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == expected


def test_crawled_markup_is_escaped(site):
    hit = first(site, "alert")
    assert hit["snippet"] == 'Write <script>alert("x")</script> & more lines.'
    assert (
        hit["snippet_html"] == "Write &lt;script&gt;<mark>alert</mark>(&quot;x&quot;)&lt;/script&gt; &amp; more lines."
    )


def test_the_place_with_most_words_is_shown(site):
    hit = first(site, "walrus carpenter")
    assert "The <mark>walrus</mark> met a <mark>carpenter</mark>." in hit["snippet_html"]
    assert len(hit["snippet"]) < 250


def test_a_page_found_by_its_title_shows_its_description(site):
    assert first(site, "zebra")["snippet_html"] == "All about &lt;stripes&gt;."


@pytest.mark.parametrize(
    ("query", "link"),
    [
        ("opening", "a.pdf#page=1"),
        ("afterblank", "a.pdf#page=4"),
        ("distant", "a.pdf#page=6"),
        ("closing", "a.pdf#page=8"),
        ("handbook", "a.pdf#page=1"),
        ("año", "b.pdf#page=3"),
        ("appendix", "b.pdf#page=5004"),
    ],
)
def test_a_pdf_hit_links_to_its_page_and_blank_pages_count(site, query, link):
    assert site.ranked(query) == [link]
