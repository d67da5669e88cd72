"""The rules that refuse a URL, traps among them."""

import pytest

from crawler.core.options import Options
from crawler.rules import files, traps
from crawler.rules.admission import Admission

SITE = "https://a.test"


def reason(path, depth=1, staleness=0, parked=(), **options):
    refusal = Admission(Options(**options), parked).judge(SITE + path, depth, staleness)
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
    assert refusal.changes == {"max_depth": 5}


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


def test_a_parked_pattern_stops_only_generated_urls_and_can_be_released():
    pattern = traps.pattern_of(f"{SITE}/cal/2031/01")
    trapped = {"staleness": 2, "parked": {pattern}}
    assert reason("/cal/2040/02", **trapped) == "trap"
    assert reason("/cal/2040/02", parked={pattern}) is reason("/cal/2040/02", staleness=1, parked={pattern}) is None
    assert reason("/about", **trapped) is None
    for release in ({"allow_trap": pattern}, {"allow_trap": traps.site_pattern(f"{SITE}/")}, {"traps": False}):
        assert reason("/cal/2040/02", **trapped, **release) is None


def test_a_growing_path_is_a_trap_but_a_date_is_not():
    assert reason("/docs/img" * 4, staleness=1) == reason("/?x" + "&sort=up" * 4, staleness=1) == "trap"
    assert reason("/docs/img" * 4) is reason("/11/11/11/11", staleness=1) is None


@pytest.mark.parametrize(
    "path",
    [
        "/?add-to-cart=12",
        "/shop/?orderby=price&add_to_wishlist=7",
        "/cart/add?id=5",
        "/checkout/cart/add/product/55/",
        "/basket/remove/3",
        "/post/?replytocom=81",
        "/vote?id=4&how=up",
        "/index.php?title=A&action=delete",
        "/posting.php?mode=reply&t=4",
        "/comments/318/upvote",
        "/notes/7/delete/",
        "/notes/3f2a9c1e-aaaa-4bbb-8ccc-1234567890ab/delete",
        "/post/delete/7",
        "/delete_post.php?id=3",
        "/cart?add=1&id_product=3",
        "/cart.php?a=add&pid=1",
        "/index.php?route=checkout/cart/add&product_id=4",
    ],
)
def test_a_link_that_acts_is_skipped_and_not_tested_until_it_is_allowed(path):
    refusal = Admission(Options()).judge(SITE + path, 1, 0)
    assert refusal.reason == "action"
    assert not Admission(Options()).may_test(SITE + path)
    assert reason(path, **refusal.changes) is reason(path, depth=0) is None


@pytest.mark.parametrize(
    "path",
    [
        "/cart",
        "/docs/cart/add",
        "/commands/delete",
        "/docs/15/delete",
        "/elections/2024/vote",
        "/blog/how-to-vote?utm=1",
        "/search?q=delete",
        "/wiki/Reply",
        "/homes?beds=2&mode=buy",
        "/reference?op=delete",
        "/countries/250/flag",
        "/election?vote=2024",
        "/list?favorite=true",
        "/index.php?title=A&action=history",
    ],
)
def test_pages_about_such_things_are_pages(path):
    assert reason(path) is None


@pytest.mark.parametrize("path", ["/wiki/Node.js", "/docs/robots.txt", "/w/File:Heron.png", "/o/r/blob/main/a.csv"])
def test_an_address_that_could_be_a_page_is_tried_until_its_like_have_been_files(path):
    assert reason(path) is None
    assert reason(path, parked={files.pattern_of(SITE + path)}) == "file"
