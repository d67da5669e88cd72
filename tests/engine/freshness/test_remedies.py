"""Every verdict of `why`. Each remedy is applied as it is printed, and must get the URL fetched."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

import pytest
import trustme

import crawler
from crawler.api import control
from crawler.cli import crawl_commands
from crawler.cli.main import _command
from crawler.core.errors import UsageError
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from tests.engine.freshness.recrawling import USUAL, article, on_both, on_sqlite, sitemap  # noqa: F401
from tests.support.site import Reply, page, plain, redirect, refusing_port
from tests.support.web import tls_for

COMMANDS = _command(["crawl"])


def why(crawl, url):
    return crawler.why(url, "crawl", data=crawl.data)[0]


def apply(crawl, monkeypatch, url, remedy, **blanks):
    """Give the printed words to the real commands, whose runs are then done in this process."""

    def run(_, submission, *, reopen=False):
        crawl.run_to_end(submission, reopen=reopen)

    monkeypatch.setattr("crawler.api.crawl.run", run)
    monkeypatch.setattr(control, "run", run)
    monkeypatch.setattr(crawl_commands, "_follow", lambda work, *_, **__: work())
    for step in re.sub(r" \([^()]+\)$", "", remedy).split(", then "):
        step = step.replace("giving it as a seed", shlex.quote(url)).replace(" with --", " --")
        words = [blanks.get(word, word) for word in shlex.split(step)]
        words = words[1:] if words[0] == "crawler" else ["crawl", "--name", "crawl", *words]
        COMMANDS.main([*map(str, words), "--data", str(crawl.data)], standalone_mode=False)


def at_first(reply):
    return lambda hit: reply if hit.nth == 1 else article(hit.path)


def only_with(header, status):
    return lambda hit: article(hit.path) if header in hit.headers else Reply(status=status)


def refuse_x(url):
    return not url.endswith("/x")


def raise_on_x(url):
    return 1 / refuse_x(url)


class Case(NamedTuple):
    """A site whose home page links to `path`, unless its `routes` say otherwise."""

    rule: str
    remedies: list[str]  # How each begins.
    options: Mapping = {}
    routes: Mapping = {}
    path: str = "/x"


ROBOTS = {"/robots.txt": plain("User-agent: *\nDisallow: /x")}
UNLINKED = {"/": article("home")}
CHAIN = {f"/x{'x' * n}": redirect(f"/xx{'x' * n}") for n in range(3)}
CHALLENGE = Reply("", 202, {"x-amzn-waf-action": "challenge"})
SEED = "giving it as a seed"
RETRY = "crawler retry crawl --match"
CASES = {
    "exclude": Case("--exclude /x", ["--reset exclude --exclude /kept"], {"exclude": ["/x", "/kept"]}),
    "include": Case("no --include", ["--include /kept --include '^http"], {"include": "/kept"}),
    "depth": Case("1 clicks", ["--max-depth 1"], {"max_depth": 0}),
    "robots": Case("line 2", ["--no-robots"], routes=ROBOTS),
    "several rules": Case(
        "--exclude /x",
        ["--reset exclude --pdf --max-depth 1 --no-robots"],
        {"exclude": ["/x", "pdf$"], "max_depth": 0},
        ROBOTS,
        "/x.pdf",
    ),
    "action": Case("acts", ["--allow-action /kept --allow-action"], {"allow_action": "/kept"}, path="/?add-to-cart=1"),
    "file": Case("a file's", [SEED], path="/x.zip"),
    "trap": Case(
        "repeats",
        ["--allow-trap kept --allow-trap"],
        {"allow_trap": "kept"},
        {"/": article("home", "/copy"), "/copy": article("home", "/ab" * 4)},
        "/ab" * 4,
    ),
    "host budget": Case("all the pages allowed", ["--max-host-pages 2"], {"max_host_pages": 1}),
    "hook": Case("refused it", ["--reset url-hook"], {"url_hook": refuse_x}),
    "hook error": Case("ZeroDivisionError", ["--reset url-hook"], {"url_hook": raise_on_x}),
    "budget": Case("reached --max-pages", ["--max-pages 3", "--reset max-pages"], {"max_pages": 1}),
    "bytes": Case("reached --max-bytes", ["--max-bytes", "--reset max-bytes"], {"max_bytes": 100, "robots": False}),
    "excluded under a budget": Case(
        "--exclude /x",
        ["--reset exclude --max-pages 3"],
        {"exclude": "/x", "max_pages": 1},
        {"/": article("home", "/x", "/other")},
    ),
    "failed under a budget": Case(
        "larger than 1.0 KB",
        ["--max-page-size 10KB --max-pages 4, then crawler retry"],
        {"max_page_size": 1000, "max_pages": 2, "priority": "/x=1"},
        {"/": article("home", "/x", "/other"), "/x": page(text="long " * 400)},
    ),
    "unlinked": Case("no followed link", [SEED], routes=UNLINKED),
    "unlinked and forbidden": Case("line 2", [f"{SEED} with --no-robots"], routes=UNLINKED | ROBOTS),
    "not followed": Case("links are not followed", ["--follow", SEED], {"follow": False}),
    "404": Case("HTTP 404", [RETRY], routes={"/x": at_first(Reply(status=404))}),
    "soft 404": Case("no such page", [RETRY], routes={"/x": at_first("<title>Page not found</title><p>Not found")}),
    "500": Case("HTTP 500", [RETRY], routes={"/x": at_first(Reply(status=500))}),
    "401": Case("HTTP 401", ["--auth USER:PASSWORD"], routes={"/x": only_with("authorization", 401)}),
    "403 on a schedule": Case(
        "HTTP 403", ["--cookies FILE --force"], {"every": "7d"}, {"/x": only_with("cookie", 403)}
    ),
    "408": Case("HTTP 408", ["--timeout 2m", RETRY], routes={"/x": at_first(Reply(status=408))}),
    "429": Case("HTTP 429", ["--rate 100"], {"rate": 400}, {"/x": at_first(Reply(status=429))}),
    "wall": Case("bot check", ["--cookies FILE"], routes={"/x": at_first(CHALLENGE)}),
    "chain": Case("longer than --max-redirects", ["--max-redirects 100"], {"max_redirects": 1}, CHAIN),
    "crawl delay": Case(
        "Crawl-delay",
        ["--give-up-after 2s", "--no-robots"],
        {"give_up_after": 0.01},
        {"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.02")},
        "/",
    ),
    "robots down": Case(
        "robots.txt gave HTTP 500",
        ["crawler resume crawl", "--no-robots"],
        {"give_up_after": 1},
        {"/robots.txt": lambda hit: Reply(status=500 if hit.nth <= 2 else 404)},
        "/",
    ),
    "told to wait": Case(
        "asked us to wait",
        ["crawler resume crawl"],
        {"retries": 1},
        {"/": at_first(Reply(status=503, headers={"Retry-After": 1000}))},
        "/",
    ),
    "private seed": Case("not a public address", ["--private-seeds"], {"private_seeds": False}, path="/"),
}


def assert_fetched(crawl, url):
    explanation = why(crawl, url)
    while explanation["redirect_to"]:
        explanation = why(crawl, explanation["redirect_to"])
    assert (explanation["state"], explanation["status"], explanation["remedy"]) == ("done", 200, None), explanation


def printed(explanation, beginning):
    """The one of its remedies that begins so."""
    remedies = re.split(r", or (?=--|crawler |giving )", explanation["remedy"])
    matching = [each for each in remedies if each.startswith(beginning)]
    assert len(matching) == 1, remedies
    return matching[0]


@pytest.mark.parametrize(
    ("name", "beginning"), [(name, beginning) for name, case in CASES.items() for beginning in case.remedies]
)
def test_a_remedy_works_as_printed(crawl, monkeypatch, tmp_path, name, beginning):
    case = CASES[name]
    routes = {"/": article("home", case.path), "/sitemap.xml": Reply(status=404), "*": lambda hit: article(hit.path)}
    site = crawl.first(routes | case.routes, **case.options)
    cookies = tmp_path / "cookies.txt"
    cookies.write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t1\n")

    explanation = why(crawl, site.origin + case.path)
    assert case.rule in explanation["rule"]
    apply(crawl, monkeypatch, explanation["url"], printed(explanation, beginning), FILE=cookies)

    assert_fetched(crawl, explanation["url"])


@pytest.mark.parametrize("beginning", ["--ca-file FILE", "--no-verify-tls"])
def test_a_certificate_that_is_not_trusted(crawl, serve, monkeypatch, tmp_path, beginning):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    crawl.site = serve({"/": article("home")}, tls=tls_for(authority))
    crawl.again(**USUAL)

    explanation = why(crawl, "/")
    assert "resume" not in explanation["remedy"]
    apply(crawl, monkeypatch, crawl.site.url, printed(explanation, beginning), FILE=tmp_path / "ca.pem")

    assert_fetched(crawl, "/")


def test_a_dead_proxy(crawl, monkeypatch):
    with refusing_port() as port:
        site = crawl.first({"/": article("home")}, proxy=f"http://127.0.0.1:{port}")
    apply(crawl, monkeypatch, site.url, printed(why(crawl, "/"), "--reset proxy"))
    assert_fetched(crawl, "/")


def test_urls_beyond_the_scope(crawl, serve, monkeypatch):
    other = serve({"/": article("other")})
    crawl.site = serve({"/docs/": article("docs", "/blog", other.url), "/blog": article("blog")})
    crawl.again("/docs/", **USUAL, scope="prefix", crawl_host=crawl.site.origin.removeprefix("http://"))

    apply(crawl, monkeypatch, "", printed(why(crawl, "/blog"), "--scope site"))
    assert_fetched(crawl, "/blog")

    remedy = why(crawl, other.url)["remedy"]
    assert "--scope" not in remedy
    apply(crawl, monkeypatch, other.url, remedy)
    assert_fetched(crawl, other.url)


@pytest.mark.parametrize(
    ("url", "remedy"),
    [("https://blog.a.test/", f"--scope domain (if a page links to it), or {SEED}"), ("https://b.test/", SEED)],
)
def test_the_domain_is_offered_only_for_a_host_within_it(crawl, url, remedy):
    start(crawl.db, submit("https://www.a.test/", USUAL), is_local=True)  # Nothing is fetched.
    assert why(crawl, url)["remedy"] == remedy


@pytest.mark.parametrize("options", [{"max_depth": 2}, {"sitemaps": False}])
def test_a_page_that_only_a_sitemap_lists(crawl, monkeypatch, options):
    routes = {"/": article("home"), "/x": article("x"), "/sitemap.xml": lambda _: sitemap(crawl.site, "/x")}
    crawl.first(routes, **options)
    apply(crawl, monkeypatch, "", printed(why(crawl, "/x"), "--"))
    assert_fetched(crawl, "/x")


@pytest.mark.parametrize("beginning", ["--force", RETRY])
def test_a_page_that_was_not_due(crawl, monkeypatch, beginning):
    site = crawl.first({"/": article("home", "/x"), "/x": article("x")}, every="7d")
    crawl.again()
    apply(crawl, monkeypatch, "", printed(why(crawl, "/x"), beginning))
    assert "/x" in site.paths


@pytest.mark.parametrize(
    ("stop", "event"),
    [(crawler.pause, "was paused"), (crawler.cancel, "was cancelled"), (None, "was interrupted")],
)
def test_no_url_waits_its_turn_in_a_run_that_has_stopped(crawl, monkeypatch, stop, event):
    crawl.first({"/": article("home", "/x"), "/x": article("x")}, max_pages=1)
    start(crawl.db, submit(None, {"name": "crawl", "max_pages": 5}), is_local=True)
    assert why(crawl, "/x")["rule"] == "it is waiting its turn"

    if stop:
        stop(data=crawl.data)
    crawl.let_pass(3600)
    explanation = why(crawl, "/x")
    assert explanation["rule"] == f"its run {event} before it was done"
    apply(crawl, monkeypatch, "", explanation["remedy"])
    assert_fetched(crawl, "/x")


def test_a_link_that_acts_is_let_into_a_run_that_goes_on(crawl, monkeypatch):
    routes = {"/": article("home", "/?add-to-cart=1", "/?add-to-cart=2", "/x"), "*": lambda hit: article(hit.path)}
    crawl.first(routes, max_pages=1)
    apply(crawl, monkeypatch, "", why(crawl, "/?add-to-cart=1")["remedy"])
    assert_fetched(crawl, "/?add-to-cart=1")
    assert (crawl.run.number, why(crawl, "/?add-to-cart=2")["reason"]) == (1, "action")


def test_a_link_check_is_mended_without_widening_the_crawl(crawl, serve, monkeypatch):
    other = serve({"/x": article("x"), "/gone": Reply(status=404)} | ROBOTS)
    crawl.first({"/": article("home", f"{other.url}x", f"{other.url}gone")}, check_external=True)
    other.routes["/gone"] = article("back")

    for url, remedy in {
        f"{other.url}gone": "--force (once the site is mended)",
        f"{other.url}x": "--no-robots",
    }.items():
        assert why(crawl, url)["remedy"] == remedy
        apply(crawl, monkeypatch, url, remedy)
        assert_fetched(crawl, url)


def test_urls_that_the_latest_run_has_lost(crawl, serve, monkeypatch):
    other = serve({"/": article("other")})
    site = crawl.first({"/": article("home", "/x"), "/x": article("x")}, exclude="/x", url=other.url)
    site.routes["/"] = article("home")
    crawl.again(drop_seed=other.url)

    for url in (site.origin + "/x", other.url):
        apply(crawl, monkeypatch, url, printed(why(crawl, url), SEED))
        assert_fetched(crawl, url)


def test_what_no_option_would_mend_has_no_remedy(crawl):
    routes = {
        "/": article("home", "/a", "/self", "/ping", "/pong", "/logout", "/notes.txt"),
        "/a": redirect("/b"),
        "/b": redirect("/c"),
        "/c": redirect("/b"),
        "/self": redirect("/self"),
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
        "/notes.txt": Reply("x", headers={"Content-Type": "application/zip"}),
    }
    site = crawl.first(routes, auth="a:b")

    loops = {"/a": "/a /b /c /b", "/c": "/a /b /c /b", "/self": "/self /self", "/ping": "/ping /pong /ping"}
    for path, chain in loops.items():
        explanation = why(crawl, path)
        assert explanation["redirects"] == [site.origin + hop for hop in chain.split()]
        assert (explanation["rule"], explanation["remedy"]) == ("its redirects go round in a loop", None)
    outcomes = [why(crawl, path) for path in ("/logout", "/notes.txt")]
    assert [(each["reason"], each["remedy"]) for each in outcomes] == [("sign_out", None), ("file", None)]


def test_a_broken_page_is_explained_with_what_led_to_it(crawl):
    routes = {
        "/": article("home", "/404", "/410", "/500", "/soft"),
        "/410": Reply(status=410),
        "/500": Reply(status=500),
        "/soft": "<title>Page not found</title><p>Not found",
        "/sitemap.xml": lambda _: sitemap(crawl.site, "/listed"),
    }
    site = crawl.first(routes)

    meanings = {"/404": "has no page", "/410": "gone for good", "/500": "error log", "/soft": "soft 404"}
    for path, meaning in meanings.items():
        advice = why(crawl, path)["advice"]
        assert meaning in advice
        assert advice.endswith(f"The page {site.url} links to it.")
    assert why(crawl, "/listed")["advice"].endswith(f"The sitemap {site.origin}/sitemap.xml lists it.")
    assert why(crawl, "/")["advice"] is None


def test_a_path_is_taken_on_the_crawls_own_site(both, serve):
    second = serve({"/": article("second", "/only-here"), "/only-here": article("here")})
    both.site = serve({"/docs/": article("docs", "intro", "/v1.2/"), "*": lambda hit: article(hit.path)})
    both.again("/docs/", **USUAL)
    both.again("/docs/", url=second.url)
    home = both.site.origin

    meant = {
        "/about": f"{home}/about",
        " about ": f"{home}/about",
        "about.html?a=b:c": f"{home}/about.html?a=b:c",
        "café": f"{home}/caf%C3%A9",
        "intro": f"{home}/docs/intro",
        "v1.2/": f"{home}/v1.2/",
        "/only-here": f"{second.origin}/only-here",
        "b.test/about": "https://b.test/about",
        home.removeprefix("http://"): f"{home}/",
    }
    assert {typed: crawler.why(typed, data=both.data)[0]["url"] for typed in meant} == meant
    for typed in ("", " ", "not a url", "mailto:a@a.test", "http://", "\0", "/" + "x" * 9000):
        with pytest.raises(UsageError):
            crawler.why(typed, data=both.data)
