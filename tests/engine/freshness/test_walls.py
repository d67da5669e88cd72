"""A wall that is sent with a 2xx is no page, and a real edit is no wall."""

from itertools import count

import pytest

import crawler
from tests.engine.freshness.recrawling import USUAL, article, on_both, on_sqlite, star  # noqa: F401
from tests.support.site import Reply, page, plain, redirect, words

ids = count(0x8F1B59C2)
SIGN_IN = "<title>Members</title><p>Please sign in to see {path}<form method=post><input type=password></form>"
WALLS = {
    "vendor's header": lambda hit: Reply("", 202, {"x-amzn-waf-action": "challenge"}),
    "vendor's markup": lambda hit: "<title>Hetki</title><p>Odota<script>window._cf_chl_opt = {}</script>",
    "sign-in form": lambda hit: SIGN_IN.format(path=hit.path),
    "waiting room": lambda hit: f"<title>Jono</title><p>Olet jonossa sijalla {next(ids)}. Odota hetki, kiitos.",
    "random word": lambda hit: f"<p>Tarkistamme selaintasi ennen kuin pääset sivulle, tunnus {words(next(ids), 1)}",
    "consent": lambda hit: f"<title>Evästeet</title><p>{words('consent', 400)}<form method=post><button>OK</button>",
    "redirect": lambda hit: "<title>Jono</title><p>Odota." if hit.path[:5] == "/jono" else redirect("/jono?t=1"),
}


def with_wall(site, wall, *open_paths):
    site.routes = {path: site.routes[path] for path in open_paths} | {"/robots.txt": plain(""), "*": wall}


def texts(crawl):
    return {path: record["text"] for path, record in crawl.export.items() if record["live"]}


@pytest.mark.parametrize("open_paths", [(), ("/",)], ids=["whole site", "all but the seed"])
@pytest.mark.parametrize("wall", WALLS)
def test_pages_behind_a_wall_keep_their_text_and_the_run_is_blocked(crawl, wall, open_paths):
    site = crawl.first(star(6), index=True)
    before = texts(crawl)
    with_wall(site, WALLS[wall], *open_paths)

    for _ in range(3):
        assert (crawl.again(), crawl.run.state) == ({}, "blocked")
    assert crawl.again("/3", single=True, force=True) == {}
    crawler.prune(data=crawl.data)

    assert (texts(crawl), crawl.search()) == (before, sorted(before))
    site.routes = star(6)
    assert (crawl.again(), crawl.run.state, crawl.held) == ({}, "complete", 0)


def test_a_wall_is_explained_is_not_a_broken_link_and_survives_a_rebuild(both):
    site = both.first(star(6))
    with_wall(site, WALLS["sign-in form"], "/")
    both.again()

    record = both.export["/1"]
    assert (record["state"], record["reason"], record["title"]) == ("failed", "wall", "/1")
    assert record["error"] == "a sign-in form stands in its place"
    assert "wall stands in for 6 of its 7 pages" in str(both.run.note)
    assert "--cookies" in crawler.why(site.origin + "/1", data=both.data)[0]["remedy"]
    assert list(crawler.report("broken", data=both.data)) == []
    assert both.rebuilt() == both.export


def test_a_wall_inside_the_site_s_own_template_is_one_too(crawl):
    menu = f"<div>{words('menu', 900)}</div>"
    site = crawl.first({"/": article("home", *star(6))} | {f"/{n}": menu + f"<p>{words(n, 40)}" for n in range(6)})
    with_wall(site, lambda _: menu + "<p>Vain jäsenille", "/")
    assert (crawl.again(), crawl.run.state) == ({}, "blocked")


def test_a_budget_does_not_make_a_walled_run_a_success(crawl):
    with_wall(crawl.first(star(30)), WALLS["waiting room"])
    assert (crawl.again(max_pages=10), crawl.run.state) == ({}, "blocked")


def test_confirming_takes_the_wall_for_the_pages(crawl):
    site = crawl.first(star(4))
    with_wall(site, lambda _: "<p>This manual has a new home.", "/")
    assert (crawl.again(), crawl.run.state, crawl.held) == ({}, "blocked", 4)

    assert (crawler.confirm(data=crawl.data), set(crawl.news().values())) == (4, {"wall"})
    crawl.again()
    assert crawl.run.state == "complete"


def test_one_walled_page_fails_alone(crawl):
    site = crawl.first(star(12))
    site.routes["/3"] = "<title>Check</title><p>Show that you're not a robot<form><input name=code></form>"
    assert [crawl.again(), crawl.again(), crawl.again()] == [{}, {}, {}]
    assert (crawl.run.state, crawl.export["/3"]["reason"], crawl.export["/3"]["live"]) == ("complete", "wall", True)


def test_pages_that_become_members_only_leave_search_and_block_nothing(crawl):
    site = crawl.first(star(12))
    site.routes["/3"] = WALLS["sign-in form"]
    assert [crawl.again(), crawl.again(), crawl.again()] == [{"/3": "locked"}, {}, {}]
    assert (crawl.run.state, crawl.export["/3"]["reason"]) == ("complete", "locked")


def test_a_members_area_may_be_bigger_than_the_public_part(crawl):
    crawl.first(star(14) | {f"/{number}": WALLS["sign-in form"] for number in range(9)})
    assert (crawl.run.state, len(texts(crawl))) == ("complete", 6)


@pytest.mark.parametrize("answer", ["<p>Paikka on täytetty.", redirect("/")], ids=["notice", "redirect"])
def test_many_pages_that_expire_with_their_links_are_gone(crawl, answer):
    site = crawl.first(star(10))
    expired = ["/6", "/7", "/8", "/9"]
    site.routes = star(6) | dict.fromkeys(expired, answer)

    crawl.again()
    assert crawl.run.state == "complete"
    assert crawl.again() == dict.fromkeys(expired, "absent")


def test_some_pages_that_keep_their_titles_and_say_sold_have_been_edited(crawl):
    site = crawl.first(star(10))
    sold = {f"/{number}": f"<title>/{number}</title><p>This house has been sold." for number in range(4)}
    site.routes |= sold
    assert (crawl.again(), crawl.run.state) == (dict.fromkeys(sold, "changed"), "complete")


def test_a_wall_on_a_tenth_of_a_big_site_is_one(crawl):
    site = crawl.first(star(100))
    site.routes |= {f"/{number}": WALLS["waiting room"] for number in range(10)}
    assert [crawl.again(), crawl.again(), crawl.run.state] == [{}, {}, "blocked"]


def test_a_small_site_that_refuses_most_pages_loses_none(crawl):
    with_wall(crawl.first(star(8)), Reply("Access denied", 403), "/")
    assert (crawl.again(), crawl.run.state, crawl.held) == ({}, "blocked", 8)


def test_a_redirect_to_a_page_that_only_sounds_like_a_sign_in_locks_nothing(crawl):
    site = crawl.first(star(8))
    site.routes |= {"/1": redirect("/sessions"), "/sessions": article("sessions")}
    assert crawl.again() == {"/sessions": "added"}


@pytest.mark.parametrize(
    "furniture",
    [
        "<div><p>We use cookies to improve this site.<form method=post><button>OK</button></form></div>",
        "<div hidden><form method=post><input type=password></form></div>",
        "<aside><form method=post><input type=password></form></aside>",
        "<div><form method=post><input type=password></form></div>",
    ],
    ids=["cookie banner", "hidden form", "side box", "plain box"],
)
def test_a_small_site_with_a_form_in_its_template_is_no_wall(crawl, furniture):
    routes = {f"/{number}": f"<title>{number}</title>{furniture}<p>{words(number, 20)}" for number in range(3)}
    links = "".join(f"<a href={path}>More</a> " for path in routes)
    crawl.first(routes | {"/": f"<title>Club</title>{furniture}<p>{words('home', 20)} {links}"})
    assert (crawl.run.state, len(texts(crawl))) == ("complete", 4)


def test_products_that_differ_only_by_the_names_in_their_addresses_are_pages(crawl):
    form = "<p>A poster on matt paper, $19.<form method=post><button>Add to cart</button></form>"
    products = {f"/{name}": f"<title>{name}</title><h1>{name}</h1>{form}" for name in words("names", 6).split()}
    crawl.first(products | {"/": article("home", *products)})
    assert (crawl.run.state, len(texts(crawl))) == ("complete", 7)


def test_a_few_pages_that_turn_into_one_notice_are_gone(crawl):
    site = crawl.first(star(20))
    site.routes |= dict.fromkeys(("/1", "/2"), "<p>Tuotetta ei enää myydä.")
    assert (crawl.again(), crawl.run.state, crawl.export["/1"]["soft_404"]) == ({}, "complete", True)
    assert crawl.again() == {"/1": "absent", "/2": "absent"}
    assert crawl.again() == {}


@pytest.mark.parametrize(
    "seed",
    [
        WALLS["vendor's header"],
        WALLS["vendor's markup"],
        WALLS["sign-in form"],
        '<meta name=robots content=noindex><p>Tarkistamme selaintasi<script src="/a.js"></script>',
        "<p>Before you continue, accept all cookies<form method=post><button>OK</button></form>",
        "<title>Sign in</title><form method=post><input type=email><button>Next</button></form>",
        "<title>Page not found</title><p>Sorry",
    ],
    ids=["header", "markup", "sign-in", "bare script", "consent", "e-mail first", "soft 404"],
)
def test_a_first_run_that_got_only_a_wall_is_blocked(crawl, seed):
    crawl.first({"/": seed})
    assert (crawl.run.state, crawl.news(), texts(crawl)) == ("blocked", {}, {})


def test_a_first_run_with_one_form_in_place_of_most_pages_is_blocked(crawl):
    form = "<title>Ehdot</title><p>Hyväksy ehdot<form method=post><button>Kyllä</button></form>"
    crawl.first(star(6) | {f"/{number}": form for number in range(5)})
    assert (crawl.run.state, sorted(texts(crawl))) == ("blocked", ["/", "/5"])


def test_a_site_s_own_sign_in_pages_and_a_few_members_pages_block_nothing(crawl):
    routes = {f"/{number}": article(number, f"/login?next=/{number}") for number in range(9)}
    routes |= {"/0": WALLS["sign-in form"], "/1": WALLS["sign-in form"], "*": SIGN_IN, "/sitemap.xml": None}
    crawl.first(star(9) | routes)

    assert crawl.run.state == "complete"
    assert {path: record["reason"] for path, record in crawl.export.items() if record["reason"]} == {
        "/0": "locked",
        "/1": "locked",
    }


@pytest.mark.parametrize(
    "furniture",
    [
        "<form method=post><input type=password></form>",
        "<form method=post><button>Add to basket</button></form>",
        "<meta name=robots content=noindex>",
        "<meta http-equiv=refresh content=60>",
    ],
    ids=["sign-in box", "bare form", "noindex", "reload"],
)
def test_short_pages_that_only_look_like_gates_are_pages(crawl, furniture):
    products = {f"/{number}": page(text=f"Bolt. Price: {number * 13 + 70}.50") + furniture for number in range(6)}
    crawl.first({"/": page(*products, text="Bolts") + furniture} | products)
    assert (crawl.run.state, sorted(texts(crawl))) == ("complete", ["/", *products])
    assert len(crawl.changes) == 7


def test_a_whole_site_can_be_rewritten(both):
    site = both.first(star(8), index=True, field=["name=title"])
    site.routes = {path: page(*star(8), text=f"narwhal {words(f'new {path}')}") for path in star(8)}

    assert both.again() == dict.fromkeys(star(8), "changed")
    assert (both.run.state, both.search("narwhal"), both.search()) == ("complete", sorted(star(8)), [])
    assert [(each["version"], each["until_run"]) for each in crawler.history(data=both.data)] == [(1, 2), (2, None)] * 9
    assert both.rebuilt() == both.export


def test_products_can_all_sell_out(crawl):
    def shop(state):
        return {f"/{number}": f"<title>{words(number, 1)}</title><p>{state}" for number in range(6)}

    site = crawl.first(star(6) | shop("In stock"))
    site.routes |= shop("Sold out")
    assert crawl.again() == {"/0": "changed"}
    assert crawl.changes[0]["urls"] == [crawl.site.origin + path for path in shop("")]


@pytest.mark.parametrize(
    "edit",
    [
        "<title>Cafe</title><h1>Cafe</h1><p>The cafe is closed for maintenance until March.",
        "<title>Pool closed for maintenance</title><p>The pool is down for maintenance until March.",
    ],
)
def test_one_page_that_speaks_of_maintenance_has_been_edited(crawl, edit):
    site = crawl.first(star(4) | {"/1": "<title>Cafe</title><h1>Cafe</h1><p>We serve tea every day."})
    site.routes["/1"] = edit
    assert crawl.again() == {"/1": "changed"}


def test_a_page_about_404_is_a_page_and_the_page_for_what_is_missing_is_not(crawl):
    about = f"<title>404 Not Found</title><h1>404 Not Found</h1><p>{words('why', 20)}"
    routes = {"/0": about + f"<pre>GET /a</pre><p>{words('how', 20)}", "/errors/404": about}
    routes |= {"/1": article("1", "/errors/404"), "/2": redirect("/error/404"), "/error/404": about + " again"}
    crawl.first(star(3) | routes)
    assert [path for path, record in crawl.export.items() if record["soft_404"]] == ["/error/404"]
