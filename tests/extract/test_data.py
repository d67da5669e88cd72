"""Tables, structured data and fields; and what no extractor may do, whatever the page."""

import tracemalloc

import msgspec
import pytest

from crawler.core.errors import UsageError
from crawler.core.extracts import KINDS
from crawler.extract import extractors
from crawler.extract.html import read_html
from crawler.extract.selectors import check_selector
from tests.extract.support import HOME, URL, extract, read

QUICK = [kind for kind in KINDS if kind != "article"]
PRODUCT = """<html lang=de><title>Tisch</title>
<meta property=og:title content=Tisch><meta property=og:image content=/1.jpg>
<meta property=og:image content=/2.jpg><meta name=sku content=A7><nav><a href=/>Start</a></nav>
<main itemscope itemtype=https://schema.org/Product itemref=x><h1 itemprop=name> Tisch
 aus Eiche<a href=#t>¶</a></h1><div itemprop=offers itemscope><b class=price itemprop=price>199 €</b>
<a itemprop=url href=../kaufen>Kaufen</a></div><ol><li class=size>S<li class=size>L</ol><button>Merken</button>
<p hidden>Später<table><tr><td colspan=2>Maße<tr><td>80<br>cm</table><p class=ad>Werbung</main>"""


def json_ld(*scripts):
    markup = "".join(f'<script type="application/ld+json">{each}</script>' for each in scripts)
    return extract("structured", markup)["json_ld"]


def test_spans_are_expanded_and_an_absurd_one_costs_only_itself():
    markup = """<table><caption>Sizes</caption><tfoot><tr><td colspan=99999999999>Total</tfoot>
    <tbody><tr><td rowspan=9999>A<td colspan=" 2px">b<br>c<script>d</script><tr><td colspan=-1>e<td rowspan=x>f</tbody>
    <thead><tr><th>1<th>2<th>3</table><template><table><tr><td>Unused</table></template>"""
    rows = [["1", "2", "3"], ["A", "b c", "b c"], ["A", "e", "f"], ["Total", "", ""]]
    assert extract("tables", markup) == [{"caption": "Sizes", "rows": rows, "partial": False}]


def test_a_table_that_is_too_big_is_cut_and_the_next_is_whole():
    first, second = extract("tables", f"<table>{'<tr><td colspan=200>x' * 1001}</table><table><tr><td>y</table>")
    assert (len(first["rows"]), first["partial"], second["rows"], second["partial"]) == (1000, True, [["y"]], False)


def test_a_long_cell_keeps_its_words_apart_and_its_scripts_out():
    assert extract("tables", f"<table><td>{'<p>a' * 6000}<script>b</script>")[0]["rows"] == [[" ".join("a" * 6000)]]


def test_a_product_page_gives_its_opengraph_and_microdata():
    found = extract("structured", PRODUCT)
    assert found["opengraph"] == {"og:title": "Tisch", "og:image": [f"{HOME}1.jpg", f"{HOME}2.jpg"]}
    offer = {"type": None, "id": None, "properties": {"price": ["199 €"], "url": [f"{HOME}kaufen"]}}
    assert [each["properties"] for each in found["microdata"]] == [{"name": ["Tisch aus Eiche¶"], "offers": [offer]}]


def test_json_ld_is_read_as_pages_write_it():
    graph = '{"@context": "c", "@graph": [{"n": 1}, {"n": 2, "@context": "d"}]}'
    assert json_ld(graph) == [{"@context": "c", "n": 1}, {"@context": "d", "n": 2}]
    assert json_ld('//<![CDATA[\n{"n": "a\nb"};\n//]]>', '{"n": NaN}, [{"n": 2}]') == [
        {"n": "a\nb"},
        {"n": None},
        {"n": 2},
    ]


@pytest.mark.parametrize("bad", ['{"n": "\\ud83d"}', '{"n":' * 99 + "1" + "}" * 99, "7", "null"], ids=range(4))
def test_a_bad_item_costs_only_itself(bad):
    scripts = ("", '{"n": 0,', "[" * 100_000, f'{{"@graph": [{{"n": 1}}, {bad}, {{"n": 2}}]}}', '{"n": 3}')
    assert json_ld(*scripts) == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_fields_by_css_and_xpath():
    expected = {
        ".price": "199 €",
        ".size::text": ["S", "L"],
        "meta[name=sku]": "A7",
        "[itemprop=url]::attr(href)": "../kaufen",
        "(//li[contains(@class, 'size') and (not(@id) or . = ')]')])[last()]/text()": "L",
        "xpath:count(//li)": "2",
        "xpath:(//li)[1]": "S",
        ".absent": None,
    }
    for selector, value in expected.items():
        check_selector(selector, "--field")
        assert read(PRODUCT, fields=[f"f={selector}"]).fields == {"f": value}


@pytest.mark.parametrize(
    "selector",
    ["p[", "//p[", "//a[nope()]", "//a[@b and contains(.)]", "//a[@b and $c]", "//a[x:y]", "//a[re:test(., '(')]"],
)
def test_a_bad_selector_is_refused_though_nothing_would_reach_its_mistake(selector):
    with pytest.raises(UsageError, match="is not a selector"):
        check_selector(selector, "--field")


def test_extractors_change_nothing_else_and_leave_out_what_is_ignored():
    for markup in (PRODUCT, "<main><script>a</script></main><p>b<a href=c></a>", "", "<frameset><frame src=a>"):
        page = read(markup, *KINDS, "auto", ignore=[".ad"])
        assert page._replace(extracted={}) == read(markup, ignore=[".ad"])
        assert "Werbung" not in str(page.extracted)


def test_an_extractor_that_fails_costs_only_its_own_field(monkeypatch):
    monkeypatch.setattr(extractors, "tables_of", lambda _: 1 / 0)
    page = read_html(PRODUCT.encode(), "utf-8", kinds=QUICK, url=URL)
    assert page.extracted["tables"] is None and page.extracted["markdown"] and page.text
    assert page.fault.startswith("the tables extractor raised ZeroDivisionError")


WORDS = "word " * 40
LINKS = "".join(f"<a itemprop=u href={number}>One two three four {number}</a>" for number in range(4000))
MULTIPLYING = {
    "tables in tables": "<table><tr><td>" * 120 + WORDS * 2000,
    "spans": "<table><tr>" + "<td colspan=200 rowspan=0>x" * 2000 + "<tr><td>y" * 2000,
    "links in links": "<a href=/a-b-c><object>" * 200 + WORDS * 2000,
    "long base": f"<base href=/{'a' * 7000}/><div itemscope>{LINKS}",
    "absurd base": f"<base href=/{'a' * 100_000}/><div itemscope>{LINKS}",
    "properties in properties": "<div itemscope>" + "<div itemprop=a>" * 200 + WORDS * 3000,
    "repeated context": f'<script type=application/ld+json>{{"@context":"{"c" * 900}","@graph":['
    + '{"a":1},' * 50_000
    + "1]}",
}


@pytest.mark.parametrize("name", MULTIPLYING)
def test_a_small_page_cannot_make_a_huge_result(name):
    tracemalloc.start()
    try:
        size = len(msgspec.json.encode(read(MULTIPLYING[name], *QUICK).extracted))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size < 15e6 and peak < 150e6


def test_an_article_is_not_blown_up_by_its_spans():
    cells = "".join(f"<tr><td colspan=9999 rowspan=9999>{number} {WORDS}" for number in range(100))
    assert len(WORDS) * 99 < len(extract("article", f"<article><table>{cells}</table>")["text"]) < len(cells)
