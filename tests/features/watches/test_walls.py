"""A wall is a failure and no change, and a real change is still reported."""

import json

import pytest

import crawler
from tests.features.watches.rig import as_json
from tests.features.watches.test_comparing import feed
from tests.features.watches.walls import MARKED, SIGN_IN, article, unmarked
from tests.support.site import redirect, words

KINDS = {
    "text": ({}, article("text")),
    "selector": ({"selector": "h1"}, article("selector")),
    "links": ({"compare": "links"}, article("links")),
    "body": ({"compare": "body"}, article("body")),
    "json": ({}, as_json({"price": 10})),
    "path": ({"json_path": "$.price"}, as_json({"price": 12})),
    "feed": ({}, feed("Mon", 1, 2)),
}
PAGES = {f"/{name}": reply for name, (_, reply) in KINDS.items()}


def watch_every_kind(watcher, site):
    for name, (options, _) in KINDS.items():
        watcher.add(f"{site.origin}/{name}", name, max_interval=60, **options)


def poll_all(watcher):
    watcher.let_pass(61)
    changes = watcher.work()
    for _ in range(2):
        watcher.let_pass(2)
        changes += watcher.work()
    return changes


def walled(watcher, names):
    return {name for name in names if watcher[name].failures and "behind a wall" in watcher[name].note}


def kinds(changes):
    return sorted((each["watch"], each["kind"]) for each in changes)


@pytest.mark.parametrize("is_redirect", [False, True])
@pytest.mark.parametrize("wall", [*MARKED.values(), unmarked], ids=[*MARKED, "unmarked"])
def test_a_wall_comes_and_goes_with_no_change(watcher, serve, wall, is_redirect):
    site = serve(dict(PAGES))
    watch_every_kind(watcher, site)
    watcher.work()
    fingerprints = [watcher[name].fingerprint for name in KINDS]

    site.routes = {"/gate": wall, "*": redirect("/gate") if is_redirect else wall}
    assert poll_all(watcher) + poll_all(watcher) == []
    assert walled(watcher, KINDS) == set(KINDS)
    assert [watcher[name].fingerprint for name in KINDS] == fingerprints

    site.routes = dict(PAGES)
    assert poll_all(watcher) == []
    assert {watcher[name].note for name in KINDS} == {None}


@pytest.mark.parametrize("wall", MARKED.values(), ids=MARKED)
def test_a_first_poll_knows_a_wall_by_its_markup(watcher, serve, wall):
    site = serve({"*": wall})
    watcher.add(site.url + "kettle")
    assert (watcher.poll(), walled(watcher, ["it"])) == ([], {"it"})
    site.routes["*"] = article("kettle")
    assert kinds(watcher.poll()) == [("it", "added")]


def test_a_first_poll_knows_a_foreign_consent_form_by_its_twin(watcher, serve):
    site = serve({"*": "<p>Käytämme evästeitä sivustomme parantamiseen.<form method=post><button>Hyväksy</button>"})
    for name in ("kettle", "toaster"):
        watcher.add(site.url + name, name)
    assert poll_all(watcher) == []
    assert walled(watcher, ["kettle", "toaster"]) == {"kettle", "toaster"}


def test_a_watch_that_is_not_due_is_polled_as_a_witness(anywhere, serve):
    site = serve({"/kettle": article("kettle"), "/toaster": article("toaster")})
    anywhere.add(site.url + "kettle", "kettle")
    anywhere.add(site.url + "toaster", "toaster", interval="1h")
    anywhere.work()

    site.routes = {"*": unmarked}
    assert anywhere.poll("kettle") == []
    assert walled(anywhere, ["kettle", "toaster"]) == {"kettle", "toaster"}

    site.routes = {"/kettle": article("kettle", 2), "/toaster": article("toaster")}
    assert kinds(anywhere.poll("kettle")) == [("kettle", "changed")]
    assert anywhere.is_idle


def product(name, state):
    return f"<title>{name}</title><h1>{name}</h1><p>{state}"


BUTTON = "<form method=post><button>Add to basket</button></form>"
REAL_CHANGES = {
    "rewritten": (article, lambda name: article(name, 2)),
    "status": (lambda name: f"<p>{words(name, 1)}", lambda _: "<p>Down"),
    "reloading": (
        lambda _: "<meta http-equiv=refresh content=9><p>Up",
        lambda _: "<meta http-equiv=refresh content=9>Down",
    ),
    "figures": (lambda name: f"<p>{ord(name[0])}", lambda name: f"<p>{ord(name[0]) * 2}"),
    "sold_out": (lambda name: product(name, "In stock"), lambda name: product(name, "Sold out")),
    "emptied": (lambda name: product(name, words(name, 30)), lambda name: product(name, "Sold out")),
    "wordy": (
        lambda name: product(name, "In stock, and sent on the day that you order it"),
        lambda name: product(name, "Sorry, we have none left just now; try again next week"),
    ),
    "back": (lambda name: product(name, "Sorry, none left"), lambda name: product(name, f"In stock {BUTTON}")),
}


@pytest.mark.parametrize(("before", "after"), REAL_CHANGES.values(), ids=REAL_CHANGES)
def test_a_real_change_on_every_page_at_once_is_reported(watcher, serve, before, after):
    names = ["kettle", "mixer", "toaster"]
    site = serve({f"/{number}": before(name) for number, name in enumerate(names)})
    for number, name in enumerate(names):
        watcher.add(f"{site.url}{number}", name)
    assert kinds(poll_all(watcher)) == [(name, "added") for name in names]
    site.routes = {f"/{number}": after(name) for number, name in enumerate(names)}
    assert kinds(poll_all(watcher)) == [(name, "changed") for name in names]


def test_pages_that_always_change_do_not_keep_each_other_polled(watcher, serve):
    site = serve({"*": lambda hit: article(hit.path, hit.nth)})
    for name in "abcde":
        watcher.add(site.url + name, name, interval="1h", faster=1)
    watcher.work()
    watcher.let_pass(3600)
    assert {each["watch"] for each in poll_all(watcher)} == set("abcde")
    asked = len(site.hits)
    assert (poll_all(watcher), len(site.hits)) == ([], asked)


@pytest.mark.parametrize("path", ["login", "kirjaudu"])
def test_a_real_sign_in_page_can_be_watched(watcher, serve, path):
    form = SIGN_IN.replace("/login", f"/{path}")
    site = serve({"*": form})
    watcher.add(site.url + path)
    assert kinds(watcher.poll()) == [("it", "added")]
    site.routes["*"] = form.replace("Kirjaudu", "Tervetuloa takaisin")
    assert kinds(watcher.poll()) == [("it", "changed")]


@pytest.mark.parametrize("wall_comes_first", [False, True])
def test_a_watch_with_no_outline_reports_no_change_and_knows_a_wall(anywhere, serve, wall_comes_first):
    site = serve(dict(PAGES))
    watch_every_kind(anywhere, site)
    anywhere.work()
    anywhere.db.write(lambda db: db.rows("UPDATE watches SET outline = NULL"))
    if not wall_comes_first:
        assert poll_all(anywhere) == []
        assert anywhere.value("SELECT count(*) FROM watches WHERE outline IS NULL OR failures > 0") == 0
    site.routes = {"*": unmarked}
    assert poll_all(anywhere) == []
    assert walled(anywhere, KINDS) == set(KINDS)


def test_watches_with_no_outline_report_new_prices_on_pages_that_are_alike(watcher, serve):
    def shop(rise):
        return lambda hit: f"<p>{words('terms', 30)}<p class=price>£{len(hit.path) + rise}"

    site = serve({"*": shop(10)})
    for name in ("kettle", "toaster"):
        watcher.add(site.url + name, name, selector=".price")
    watcher.work()
    watcher.db.write(lambda db: db.rows("UPDATE watches SET outline = NULL"))
    site.routes["*"] = shop(20)
    assert kinds(poll_all(watcher)) == [("kettle", "changed"), ("toaster", "changed")]


def test_once_tells_a_wall_from_a_rewrite_and_the_note_names_a_way_out(laptop, serve):
    def once(status):
        result = laptop.cli("watch", "run", "--once", "--rate", 3, "--host-concurrency", 1, status=status)
        return kinds(map(json.loads, result.stdout.splitlines())), result.stderr

    site = serve({"*": lambda hit: article(hit.path)})
    for name in ("kettle", "toaster"):
        crawler.add_watch(site.url + name, name=name, data=laptop.data)
    once(0)
    site.routes["/kettle"] = article("kettle", 2)
    assert once(0) == ([("kettle", "changed")], "")
    assert "no wall to accept" in laptop.cli("watch", "accept", "kettle", status=2).stderr

    site.routes = {"*": redirect("/gate"), "/gate": unmarked}
    changes, said = once(1)
    assert (changes, said.count("behind a wall")) == ([], 2)
    assert "`crawler watch accept kettle`" in said

    laptop.cli("watch", "accept", "kettle")
    changes, said = once(1)
    assert (changes, said.partition(":")[0]) == ([("kettle", "changed")], "toaster failed")
