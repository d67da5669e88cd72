"""What counts as a page's own content, and what only a trap would make."""

import pytest

from crawler.core.records import DataMarks, Link, SeedPage
from crawler.engine.pages.parse import fingerprint
from crawler.rules import traps
from crawler.rules.novelty import Novelty, Sighting, Worth, data_mark, figure_lines
from tests.support.site import words

SITE = "https://a.test"
NOW = 1_800_000_000  # In 2027.


def sighting(url, text, links=(), marks=None):
    page_links = [Link(SITE + path, "internal", label) for path, label in links]
    return Sighting(url, NOW, text, fingerprint(text), page_links, lambda: marks)


def is_fresh(novelty, url, text):
    return novelty.judge_page(sighting(url, text), None) is Worth.CONTENT


def worth_of_last(pages, seed=None):
    """Each page is a path and a text, and perhaps links and marks."""
    novelty = Novelty()
    return [novelty.judge_page(sighting(SITE + path, *rest), seed) for path, *rest in pages][-1]


@pytest.mark.parametrize(
    ("first", "second", "fresh"),
    [
        (("/cal/1", "Events in 2031-01\nNone"), ("/cal/2", "Events in 2031-02\nNone"), False),
        (("/q?w=apples", "No results for apples"), ("/q?w=ripe+pears", "No results for ripe pears"), False),
        (("/shop", "Hat\nCoat\nBoot"), ("/shop?sort=up", "Boot\nCoat"), False),
        (("/post/1", "Archive\nOn herons"), ("/post/2", "Archive\nOn otters"), True),
        (("/post/1", "Архив\nЦапли"), ("/post/2", "Архив\nВыдры"), True),
        (("/bolt/m3-10", "Bolt M3 x 10\nPrice: 3.10"), ("/bolt/m3-15", "Bolt M3 x 15\nPrice: 3.45"), True),
        (("/bolt/m3-10", "Bolt M3 x 10"), ("/bolt/m3-15", "Bolt M3 x 15"), False),
    ],
)
def test_a_page_is_fresh_if_it_says_something_new(first, second, fresh):
    novelty = Novelty()
    assert is_fresh(novelty, SITE + first[0], first[1])
    assert is_fresh(novelty, SITE + second[0], second[1]) is fresh
    assert is_fresh(novelty, "https://b.test" + second[0], second[1])


@pytest.mark.parametrize(
    "line",
    [
        lambda n: f"Showing {n * 30 - 29:,} to {n * 30:,} of 90",
        lambda n: f"Made at 12:{n % 60:02}:07 in 0.0{n * 7} seconds",
        lambda n: f"Request {fingerprint(str(n)).hex()[:16]}",
        lambda n: f"Week of 03.{n % 12 + 1}.{1900 + n}, January {1900 + n}",
        lambda n: f"At {NOW + n * 13}",
        lambda n: f"Request {words(n, 3).replace(' ', 'x7')}",
        lambda n: f"Monday {n % 28 + 1} January 2026",
    ],
    ids=["range", "clock", "request id", "date", "epoch", "token", "written date"],
)
def test_figures_that_any_endless_list_has_are_no_content(line):
    assert worth_of_last((f"/list?page={n}", f"Nothing found\n{line(n)}") for n in range(400, 404)) is Worth.STALE


def test_a_timetable_is_content():
    assert worth_of_last((f"/day/{n}", f"High water 07:{n % 400 + 41}") for n in range(400, 404)) is Worth.CONTENT


def test_a_picture_named_after_its_page_may_be_content():
    marks = DataMarks(has_own_image=True)
    assert worth_of_last((f"/comic/{n}", f"Comic {n}", (), marks) for n in range(400, 404)) is Worth.DOUBTFUL


def test_the_numbers_of_a_pager_are_no_content():
    def listing(number):
        near = range(number - 7, number + 8)
        return f"/list/{number}", " ".join(map(str, near)), [(f"/list/{other}", str(other)) for other in near]

    assert worth_of_last(map(listing, range(700, 704))) is Worth.STALE


def test_a_counter_is_known_by_being_on_the_seed_too():
    pages = [(f"/cal/{n}", f"No events\nYou are visitor {81_000 + n * 17}") for n in range(4)]
    assert worth_of_last(pages) is Worth.CONTENT
    assert worth_of_last(pages, SeedPage(f"{SITE}/", figure_lines("Welcome\nYou are visitor 5"))) is Worth.STALE
    assert worth_of_last(pages, SeedPage(f"{SITE}/cal/0", figure_lines(pages[0][1]))) is Worth.DOUBTFUL


def test_records_are_content_though_the_seed_is_one_of_them():
    pages = [(f"/draw/{n}", f"Jackpot: {90_017 * n}\nWinners: {7001 + n * 13}") for n in range(1, 5)]
    assert worth_of_last(pages, SeedPage(f"{SITE}/draw/1", figure_lines(pages[0][1]))) is Worth.CONTENT


@pytest.mark.parametrize(("year", "worth"), [(1990, Worth.CONTENT), (2040, Worth.STALE), (1700, Worth.STALE)])
def test_figures_of_a_day_that_no_site_has_records_of_are_no_content(year, worth):
    assert worth_of_last((f"/day/{year}-03-{n:02}", f"Tide: {n * 0.37:.2f} m") for n in range(1, 5)) is worth


def test_known_figures_in_a_new_combination_are_doubtful():
    sizes = [(700, 900), (701, 903), (702, 904), (701, 904)]
    pages = [(f"/p/{'abcde'[n]}", f"Width {wide}\nHeight {high}") for n, (wide, high) in enumerate(sizes)]
    assert worth_of_last(pages) is Worth.DOUBTFUL


def test_data_is_content_unless_it_echoes_the_url():
    def record(number, price):
        url = f"{SITE}/item/{number}"
        data = f'{{"url": "{url}", "sku": {number}, "modified": "2026-03-0{number % 9 + 1}", "price": {price}}}'
        return f"/item/{number}", "A bolt", (), DataMarks(data=data_mark(url, {number}, data))

    assert worth_of_last([record(501, 1.25), record(502, 1.25), record(503, 1.25)]) is Worth.STALE
    assert worth_of_last([record(501, 1.25), record(502, 1.25), record(503, 1.75)]) is Worth.CONTENT


def test_long_pages_are_told_by_their_prose_and_their_copies_are_stale():
    novelty, prose = Novelty(), [words(number, 40) for number in range(20)]
    text = "\n".join(prose[:10])
    assert is_fresh(novelty, SITE + "/a", text)
    assert not is_fresh(novelty, SITE + "/copy", text)
    assert not is_fresh(novelty, SITE + "/sorted", "\n".join(sorted(prose[:10])))
    assert is_fresh(novelty, SITE + "/longer", text + "\nand a short new line")
    assert is_fresh(novelty, SITE + "/b", "\n".join(prose[10:]))


def test_a_long_page_that_echoes_its_url_goes_stale():
    novelty, filler = Novelty(), "\n".join(words(number) for number in range(30))
    terms = [words(f"term {number}", 1) for number in range(6)]
    pages = ((f"{SITE}/find?q={term}", f"No results for {term} on day 7. {words(0, 40)}\n{filler}") for term in terms)
    # Its prose, its other lines and its figure are each new once.
    assert [is_fresh(novelty, *page) for page in pages] == [True, True, True, False, False, False]


@pytest.mark.parametrize(
    ("path", "canonical", "links", "is_filtered"),
    [
        ("/s?tags=a,b", None, ["/s?tags=a,b,c", "/s?tags=a,b,d"], True),
        ("/s?f[0]=3&f[1]=7", None, ["/s?f[0]=1&f[1]=3&f[2]=7", "/s?f[0]=3&f[1]=5&f[2]=7"], True),
        ("/s?size=m", "/s", ["/s?size=m&red=1", "/s?size=m&blue=1"], True),
        ("/s/red+wool", None, ["/s/big+red+wool", "/s/red+soft+wool"], True),
        ("/s/red/wool", None, ["/s/red/wool/big", "/s/red/wool/soft", "/s/wool"], True),
        ("/docs/api/http", None, ["/docs/api/http/get", "/docs/api/http/put", "/docs/api"], False),
        ("/topic?f=2&t=55", None, ["/topic?f=2&t=55&start=20", "/topic?f=2&t=55&start=40"], False),
        ("/s?size=m", None, ["/s?size=m&red=1", "/s?size=m&blue=1"], False),
    ],
)
def test_a_growing_set_of_filters_is_told_from_a_tree_and_a_pager(path, canonical, links, is_filtered):
    urls = [SITE + link for link in links]
    verdict = traps.may_be_filtered(SITE + path) and traps.is_filtered_list(
        SITE + path, canonical and SITE + canonical, urls
    )
    assert verdict is is_filtered
