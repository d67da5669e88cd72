"""What a sample of a site's pages shows to be its template, and what each page keeps."""

import re

import pytest

from crawler.core.blocks import Block, Span
from crawler.core.records import Content, Link
from crawler.rules.common_lines import SampledPage, edition_of, learn
from tests.support.site import words

PROMO = "Subscribe to our newsletter for news of kettles every week."
PHONE = "Call 555 0100"
ROLES = {"```": "code", "|": "table", ":": "term"}


def block(source):
    """ "## " begins a heading, "``` " code, "| " a table, ": " a term and "!" a picture. Links are in brackets."""
    sign, _, rest = source.partition(" ")
    if set(sign) == {"#"}:
        return Block("heading", rest, source, len(sign))
    if sign in ROLES:
        return Block(ROLES[sign], rest, source)
    return Block("paragraph", "" if source.startswith("!") else re.sub(r"[][]", "", source), source)


def content(sources):
    text = ""
    spans = []
    for each in map(block, sources):
        if each.role != "paragraph":
            spans.append(Span(len(text), len(text) + len(each.text), each.role, each.level))
        text += f"{each.text}\n\n" if each.text else ""
    links = [Link("https://example.org/", "internal", name) for name in re.findall(r"\[(.*?)]", " ".join(sources))]
    return Content(text.rstrip(), links, spans=spans)


def sampled(sources):
    return SampledPage(sources[0], content(sources).text, content(sources).links)


def template(pages, home=None):
    return learn([sampled(page) for page in pages], sampled(home) if home else None)


def kept(site, sources):
    """What is left of a page. Its stored text must lose just what its blocks do."""
    left = [each.markdown for each in site.own_blocks([block(source) for source in sources])]
    own = site.own_content(content(sources))
    assert (own.text, own.spans) == (content(left).text, content(left).spans)
    return left


def article(number):
    return [f"# Title {number}", words(number, 30)]


def test_a_masthead_and_a_dated_section_go_even_beside_a_pager_that_differs():
    def manual(number, pager="[previous] | [up] | [next]", date="Nov 11, 2026"):
        return ["# The Manual", "[Home] | [Index]", pager, *article(number), "### Last update:", date, pager]

    site = template([*map(manual, range(8)), manual(8, "[up]"), manual(9, "[up]", "Oct 2, 2026")])

    assert kept(site, manual(1)) == article(1)
    assert kept(site, manual(9, "[up]", "Oct 2, 2026")) == ["[up]", *article(9), "[up]"]


def test_the_sites_name_is_no_parent_of_a_pages_lower_headings():
    pages = [["# Kettles Ltd", f"## Title {number}", words(number), PROMO] for number in range(8)]
    assert kept(template(pages), pages[0]) == pages[0][1:3]

    pages = [["# Kettles Ltd", f"Home > Title {number}", *article(number)] for number in range(8)]
    assert kept(template(pages), pages[0]) == pages[0][1:]


def test_what_repeats_within_or_above_a_pages_own_content_stays():
    def own(number):
        return [
            *article(number),
            *("## Parameters", ": timeout", words(-number), f": option_{number}", "As for every other function here."),
            *("## Examples", "### Plain", f"``` import kettle\n\nboil({number})", "``` pip install kettle"),
            *("Note", words(number + 100), f"{PROMO}\nitem {number}", "| Volts 230"),
            *("## Notes", words(number + 200)),
        ]

    pages = [[*own(number)[:2], PROMO, "[Share]", *own(number)[2:], "## Contact", PHONE] for number in range(8)]
    assert kept(template(pages), pages[0]) == own(0)


def test_a_picture_keeps_its_heading():
    pages = [[*article(number), "## Photo", f"![]({number}.png)", PROMO] for number in range(8)]
    assert [each.markdown for each in template(pages).own_blocks([*map(block, pages[0])])] == pages[0][:-1]


def test_a_value_that_all_products_share_stays_unless_the_home_page_has_it_too():
    pages = [[f"# Kettle {n}", "Price: 10", "In stock", PHONE, words(n), PROMO] for n in range(20)]
    home = ["# Shop", "In stock", words("home"), "In stock", PHONE, PROMO]
    assert kept(template(pages, home), pages[0]) == ["# Kettle 0", "Price: 10", "In stock", words(0)]


@pytest.mark.parametrize(
    ("usual", "others"),
    [
        (["In stock"], [["Out of stock"]]),
        (["In stock"], [["Sold out"], ["Sold out"]]),
        (["€10"], [["€12"]]),
        (["## Availability", "In stock"], [["## Availability", "Out of stock"]]),
        ([": Price", "10 EUR"], [[": Price", "12 EUR"]]),
        (["Price: 10", "In stock"], [["Price: 12", "In stock"], ["Price: 10", "Out of stock"]]),
    ],
)
def test_a_value_at_the_end_stays_if_other_products_have_another(usual, others):
    pages = [[*article(number), *values, PHONE, PROMO] for number, values in enumerate([usual] * 12 + others)]
    assert kept(template(pages), pages[0]) == [*article(0), *usual]


def test_a_value_at_the_end_stays_if_the_home_page_has_the_template_without_it():
    pages = [[*article(number), "In stock", PHONE, PROMO] for number in range(12)]
    assert kept(template(pages, [*article("home"), PHONE, PROMO]), pages[0]) == [*article(0), "In stock"]
    assert kept(template(pages, article("home")), pages[0]) == article(0)


def test_pages_of_another_build_make_no_value():
    manuals = [[*article(number), "## Suite", "Part of the suite", PROMO] for number in range(12)]
    letters = [[*article(-number), "The End"] for number in range(1, 4)]
    assert kept(template(manuals + letters), manuals[0]) == article(0)


@pytest.mark.parametrize("spelling", ["Built 2026-03-{:02} 10:30", "Stand: {}. März 2026", "更新 2026年3月{}日"])
def test_a_builds_date_goes_and_changes_no_template_but_a_pages_own_date_stays(spelling):
    def site(day_of):
        return [[*article(number), spelling.format(day_of(number)), PROMO] for number in range(10)]

    built = site(lambda number: 3)
    half_rebuilt = site(lambda number: 3 + number % 2)
    each_its_own = site(lambda number: 1 + number)

    assert kept(template(built), half_rebuilt[1]) == article(1)
    assert template(built).mark == template(half_rebuilt).mark == template(site(lambda number: 9)).mark
    assert kept(template(each_its_own), each_its_own[0]) == each_its_own[0][:-1]


def test_a_bare_date_is_known_by_its_label():
    pages = [[*article(number), f"May {number + 1}, 2020", "Last update:", "Nov 11, 2026"] for number in range(8)]
    assert kept(template(pages), pages[0]) == pages[0][:3]


def test_few_pages_or_half_of_them_show_no_template():
    assert not template([[*article(number), PROMO] for number in range(5)])
    assert not template([[*article(number), *[PROMO] * (number % 2)] for number in [*range(20), 21]])


def test_near_copies_keep_what_they_share():
    copies = [["# Kettle", words("kettle", 80), f"Colour {number}", PROMO] for number in range(20)]
    others = [[*article(number), PROMO] for number in range(6)]

    assert not template(copies)
    assert kept(template(copies + others), copies[0]) == copies[0][:-1]


def test_thin_pages_are_no_copies_of_a_home_page_that_has_another_title():
    terms = words("terms", 80)
    thin = [[f"# Word {number}", f"Meaning {number}", terms] for number in range(8)]
    variants = [["# Kettle", f"Colour {number}", terms] for number in range(8)]

    assert kept(template(thin, home=thin[0]), thin[1]) == thin[1][:-1]
    assert not template(variants, home=variants[0])


def test_a_page_is_never_emptied():
    site = template([[*article(number), PHONE, "## News", PROMO] for number in range(8)])
    contact = [block(source) for source in ["# Contact", PHONE, "## News", PROMO]]

    assert kept(site, [PHONE, PROMO]) == [PHONE, PROMO]
    assert site.own_blocks(contact) == contact[:2]


def test_editions_are_languages_and_versions_and_not_sections():
    def edition(path, language=None):
        return edition_of(f"https://example.org{path}", language)

    plain = ["/", "/blog/2024/03/post", "/products/12/", "/page/2/", "/v2", "/a?next=/de/"]
    assert {edition(path) for path in plain} == {edition("/")}
    apart = ["/", "/de/a", "/pt-BR/a", "/v2/a", "/3/a", "/docs/15/a", "/en/3.2/a", "/en/latest/a"]
    assert len({edition(path) for path in apart}) == len(apart)
    assert edition("/a", "en-GB") == edition("/b", "en") != edition("/a", "de")
