"""Which section of a page a result opens."""

import pytest

from tests.features.search.indexes import HOME, Page, html_page, indexed

PROSE = "<p>" + "Ordinary lines of prose stand here and say little. " * 8 + "</p>"
LONG = PROSE * 40
GUIDE = f"""
    <h1 id=top>Orchard guide</h1><p>An orchard needs patience, and some water.</p>{LONG}
    <h2 id=pruning-young>Pruning young trees</h2>{LONG}
    <h2 id=pruning>2.1. Pruning</h2>{PROSE}
    <h3>Note</h3><p>Mind the ladder.</p>{PROSE}<p>Secateurs want water.</p>{LONG}
    <h2 id="é t%">Grafting</h2><p>Bind the scion.</p>{PROSE}
    <h2 id=harvest>When fruit is ripe</h2><p>Picking comes last.</p>{PROSE}
    <h2 id=store>Storage</h2><p>After picking, keep it cool.</p>{PROSE}
    <h2 id=graft-api>graft()</h2><dl><dt id=orchard.Tree.graft>graft(scion)<dd>Joins two.</dl>{PROSE}
    <dl><dt id=orchard.Tree.fell_now>fell_now()<a href=code>[source]</a><dd>Cuts it down.</dl>
"""
PLAIN = f"<p>Intro.</p>{PROSE}<h2>Soil, pH &amp; clay-loam</h2><p>Test it yearly.</p>{PROSE}<p>Add lime.</p>"
MANUAL = "\f".join(
    [
        "Handbook",
        "Contents\nFirst steps . . . . . . 3\nMaking backups . . . . . 5\n2.1 Point-in-time recovery 6\nLost chapter 9",
        "First steps\nMaking backups is covered later, as is recovery.",
        "More text. " * 900,
        "Making backups\nCopy the files.",
        "Making backups\n2.1 Point-in-time recovery\nReplay the log.",
        "Index\nlog, 6",
    ]
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {
        "guide": html_page("Orchard guide | Farm", GUIDE),
        "plain": html_page("Ground", PLAIN),
        "calendar": html_page("Calendar", f"{PROSE}<p>Time for <a href=guide#store>picking</a>.</p>"),
        "odd": html_page("Odd", f'<dl><dt id="a\nb.f">f()<dd>One.</dl>{PROSE}<h2 id=last>Quinces</h2>'),
        "manual.pdf": Page(MANUAL, "Handbook", type="pdf"),
    }
    return indexed(tmp_path_factory.mktemp("sections"), pages)


def hit_on(site, page, query):
    (hit,) = (hit for hit in site.search(query)["results"] if hit["url"].startswith(HOME + page))
    return hit


@pytest.mark.parametrize(
    ("query", "section", "fragment"),
    [
        ("pruning", "2.1. Pruning", "#pruning"),
        ("orchard young trees", "Pruning young trees", "#pruning-young"),
        ("bind", "Grafting", "#%C3%A9%20t%25"),
        ("Tree.graft", "graft(scion)", "#orchard.Tree.graft"),
        ("water secateurs", "2.1. Pruning", "#pruning"),
        ("ladder", "Note", "#pruning:~:text=Note,-Mind%20the"),
        ("picking", "Storage", "#store"),
        ("orchard", None, ""),
        ("patience", None, ""),
    ],
)
def test_a_result_opens_its_page_at_the_section(site, query, section, fragment):
    hit = hit_on(site, "guide", query)
    assert (hit["url"], hit["section"], hit["section_url"]) == (f"{HOME}guide", section, f"{HOME}guide{fragment}")


def test_the_snippet_is_of_that_section_and_the_other_good_ones_follow(site):
    hit = hit_on(site, "guide", "pruning")
    assert hit["snippet_html"].startswith("2.1. <mark>Pruning</mark> Ordinary")
    assert hit["other_sections"] == [{"section": "Pruning young trees", "section_url": f"{HOME}guide#pruning-young"}]


def test_a_heading_and_the_term_below_it_are_one_section(site):
    hit = hit_on(site, "guide", "graft")
    assert [hit["section"], *(other["section"] for other in hit["other_sections"])] == ["graft()", "Grafting"]


@pytest.mark.parametrize(
    ("query", "expected"), [("picking", ["When fruit is ripe", "Storage"]), ("picking last", ["When fruit is ripe"])]
)
def test_nearby_sections_follow_if_their_text_has_the_words(tmp_path, query, expected):
    site = indexed(tmp_path, {"guide": html_page("Guide", GUIDE.replace(LONG, ""))})
    hit = hit_on(site, "guide", query)
    assert [hit["section"], *(other["section"] for other in hit["other_sections"])] == expected


def test_a_method_is_marked_though_its_definition_leaves_out_its_class(site):
    hit = hit_on(site, "guide", "Tree.fell_now")
    assert hit["section"] == "fell_now()"
    assert hit["snippet_html"].startswith("<mark>fell_now</mark>()")


def test_a_line_break_in_an_anchor_does_not_shift_the_later_sections(site):
    assert hit_on(site, "odd", "quinces")["section_url"] == f"{HOME}odd#last"


def test_a_page_that_would_make_a_pattern_backtrack_is_indexed(tmp_path):
    """With backtracking, either the terms or the row would take far longer than a test may."""
    terms = "".join(f"<dt id=t{number}>{('*' * 24 + ' ') * 6}<dd>Stars." for number in range(1000))
    row = f"<table><tr><td>{'a_' * 200_000}!<td>Quinces<tr><td>b<td>c</table>"
    assert indexed(tmp_path, {"odd": html_page("Odd", f"<dl>{terms}</dl>{row}")}).found("quinces") == {"odd"}


@pytest.mark.parametrize("query", ["soil", "lime"])
def test_a_heading_with_no_anchor_is_opened_by_its_text(site, query):
    directive = "#:~:text=Soil%2C%20pH%20%26%20clay%2Dloam,-Test%20it"
    assert hit_on(site, "plain", query)["section_url"] == f"{HOME}plain{directive}"


@pytest.mark.parametrize(
    ("query", "section", "page"),
    [
        ("making backups", "Making backups", 5),
        ("recovery", "2.1 Point-in-time recovery", 6),
        ("log", "Page 6", 6),
        ("lost chapter", "Page 2", 2),
    ],
)
def test_a_pdf_opens_at_the_passage_and_at_its_contents_only_if_there_is_none(site, query, section, page):
    hit = hit_on(site, "manual.pdf", query)
    url = f"{HOME}manual.pdf#page={page}"
    assert (hit["section"], hit["section_url"], hit["url"]) == (section, url, url)


def test_a_long_page_with_no_sections_is_opened_at_the_paragraph(tmp_path):
    site = indexed(
        tmp_path, {"kilns": html_page("Kilns", f"<h1>Kilns</h1><p>Raku first.</p>{LONG}<p>A celadon glaze.</p>")}
    )
    assert hit_on(site, "kilns", "celadon")["section_url"] == f"{HOME}kilns#:~:text=A%20celadon%20glaze."
    assert hit_on(site, "kilns", "raku")["section_url"] == f"{HOME}kilns"
