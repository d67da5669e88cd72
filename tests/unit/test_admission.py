"""The rules that refuse a URL, traps among them."""

import pytest

from crawler.core.options import Options
from crawler.rules import traps
from crawler.rules.admission import Admission
from crawler.stages.interpreting import fingerprint
from tests.support.site import words

SITE = "https://a.test"


def is_fresh(novelty, url, text):
    return novelty.is_fresh(url, text, fingerprint(text))


def reason(path, depth=1, barren=0, parked=(), **options):
    refusal = Admission(Options(**options), parked).judge(SITE + path, depth, barren)
    return refusal and refusal.reason


def test_exclude_beats_include():
    paths = ["/docs/a", "/docs/old", "/blog"]
    assert [reason(path, include=["/docs", "/api"], exclude="old") for path in paths] == [None, "excluded", "excluded"]


def test_a_seed_is_always_followed_unless_it_is_too_long():
    assert reason("/logout.pdf", depth=0, include="x", exclude="out", auth="a:b", max_depth=0) is None
    assert [reason("/".ljust(size - len(SITE), "x"), depth=0) for size in (8000, 8001)] == [None, "too_long"]


def test_max_depth_counts_clicks_so_sitemap_entries_have_no_place():
    assert [reason("/", depth, max_depth=2) for depth in (2, 3, None)] == [None, "depth", "depth"]
    assert reason("/", depth=None) is None


def test_a_refusal_names_its_rule_and_the_option_that_would_change_it():
    refusal = Admission(Options(max_depth=2)).judge(f"{SITE}/", 5, 0)
    assert "--max-depth is 2" in refusal.rule
    assert refusal.remedy == "--max-depth 5"


SIGN_OUTS = ["/logout", "/users/sign_out", "/Account/LogOff", "/?action=log-out", "/doLogout.do", "/logoutUser"]


@pytest.mark.parametrize("path", [*SIGN_OUTS, "/?do=Log+out", "/go?to=%2Flogout", "/d%C3%A9connexion"])
def test_sign_out_links_are_skipped_only_with_credentials(path):
    assert reason(path, auth="a:b") == reason(path, header="Cookie: a=b") == "sign_out"
    assert reason(path, header="Accept-Language: de") is None


@pytest.mark.parametrize("path", ["/blog-outline", "/design-office", "/catalogOutlet", "/login"])
def test_words_that_only_resemble_signing_out(path):
    assert reason(path, auth="a:b") is None


@pytest.mark.parametrize(
    ("one", "other"),
    [("/cal/2031/01", "/cal/1999/12/31"), ("/shop?size=s", "/shop?colour=red&size=m"), ("/tag/red", "/tag/blue")],
)
def test_urls_of_one_endless_space_share_a_pattern(one, other):
    assert traps.pattern_of(SITE + one) == traps.pattern_of(SITE + other) != traps.pattern_of(f"{SITE}/docs/a")


def test_a_parked_pattern_stops_only_links_from_stale_pages_and_can_be_released():
    pattern = traps.pattern_of(f"{SITE}/cal/2031/01")
    trapped = {"barren": 1, "parked": {pattern}}
    assert reason("/cal/2040/02", **trapped) == "trap"
    assert reason("/cal/2040/02", parked={pattern}) is None
    assert reason("/about", **trapped) is None
    for release in ({"allow_trap": pattern}, {"allow_trap": traps.site_pattern(f"{SITE}/")}, {"traps": False}):
        assert reason("/cal/2040/02", **trapped, **release) is None


def test_a_growing_path_is_a_trap_but_a_date_is_not():
    assert reason("/docs/img" * 4, barren=1) == reason("/?x" + "&sort=up" * 4, barren=1) == "trap"
    assert reason("/docs/img" * 4) is reason("/11/11/11/11", barren=1) is None


@pytest.mark.parametrize(
    ("first", "second", "fresh"),
    [
        (("/cal/1", "Events in 2031-01\nNone"), ("/cal/2", "Events in 2031-02\nNone"), False),
        (("/q?w=apples", "No results for apples"), ("/q?w=ripe+pears", "No results for ripe pears"), False),
        (("/shop", "Hat\nCoat\nBoot"), ("/shop?sort=up", "Boot\nCoat"), False),
        (("/post/1", "Archive\nOn herons"), ("/post/2", "Archive\nOn otters"), True),
        (("/post/1", "Архив\nЦапли"), ("/post/2", "Архив\nВыдры"), True),
    ],
)
def test_a_page_is_fresh_if_it_says_something_new(first, second, fresh):
    novelty = traps.Novelty()
    assert is_fresh(novelty, SITE + first[0], first[1])
    assert is_fresh(novelty, SITE + second[0], second[1]) is fresh
    assert is_fresh(novelty, "https://b.test" + second[0], second[1])


def test_five_thousand_records_that_differ_only_in_figures_are_not_parked():
    record = f"{SITE}/record/4711"
    limit = traps.limit_for(traps.pattern_of(record))
    assert 5000 * traps.weight(record, 1, catch_all=False) < limit < 5000 * traps.weight(record, 1, catch_all=True)


def test_long_pages_are_told_by_their_prose_and_their_copies_are_stale():
    novelty, prose = traps.Novelty(), [words(number, 40) for number in range(20)]
    text = "\n".join(prose[:10])
    assert is_fresh(novelty, SITE + "/a", text)
    assert not is_fresh(novelty, SITE + "/copy", text)
    assert not is_fresh(novelty, SITE + "/sorted", "\n".join(sorted(prose[:10])))
    assert is_fresh(novelty, SITE + "/longer", text + "\nand a short new line")
    assert is_fresh(novelty, SITE + "/b", "\n".join(prose[10:]))


def test_a_long_page_that_echoes_its_url_goes_stale():
    novelty, filler = traps.Novelty(), "\n".join(words(number) for number in range(30))
    terms = [words(f"term {number}", 1) for number in range(6)]
    pages = ((f"{SITE}/find?q={term}", f"No results for {term} on day 7. {words(0, 40)}\n{filler}") for term in terms)
    assert [is_fresh(novelty, *each) for each in pages] == [True, True, False, False, False, False]
