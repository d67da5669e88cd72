"""A new site, compared with the crawl of the one that it replaces."""

import csv
import io

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.engine.runs.submission import submit
from crawler.features.audit.audit import open_audit
from tests.engine.freshness.recrawling import USUAL
from tests.features.audit.conftest import short
from tests.support.pdfs import pdf
from tests.support.site import Reply, page, plain, redirect, words

OLD_TEMPLATE = words("old template", 40)
NEW_TEMPLATE = words("new template", 40)


def old(name, *hrefs, more=""):
    return page(*hrefs, text=f"{words(name, 40)} {OLD_TEMPLATE}", head=f"<title>{name} | Old</title>{more}")


def new(name, *hrefs, more="", text=None):
    text = f"{NEW_TEMPLATE} {text or words(name, 40)}"
    return page(*hrefs, text=text, head=f"<title>New site: {name}</title>{more}")


def moved(to):
    return redirect(to, 301)


def refresh(to, delay=0):
    return f'<title>Redirecting</title><meta http-equiv="refresh" content="{delay}; url={to}">'


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


def crawl_both(rig, serve, old_routes, new_routes, *, old_options=None, **options):
    """`new_routes` is given the old site. Returns both sites, with no hit of the first crawl left."""
    old_site = serve(old_routes)
    rig.site = old_site
    rig.run_to_end(submit(old_site.url, USUAL | {"name": "old"} | (old_options or {})))
    old_site.hits.clear()
    rig._cursor = None
    return old_site, rig.first(new_routes(old_site), **{"replaces": "old"} | options)


def findings(rig, *columns):
    return sorted(short(crawler.report("migration", "crawl", data=rig.data), {rig.site.origin: ""}, *columns))


def gaps(rig):
    with open_audit(["migration"], "crawl", data=rig.data) as audit:
        return [(gap.sentence.partition(".")[0], gap.is_total) for gap in audit.findings["migration"].gaps]


def site_of(*names, more=None):
    return (
        {"/": old("home", *(f"/{name}" for name in names))} | {f"/{name}": old(name) for name in names} | (more or {})
    )


def test_each_fault_is_named_and_no_right_move_is(both, serve):
    right = ["kept", "unlinked", "moved", "stub", "merged", "rewritten", "retitled", "hidden", "café"]
    wrong = ["gone", "dropped", "soft", "sick", "loop", "dumped", "astray", "swapped", "temporary", "slow", "chained"]
    wrong += ["back", "noindex", "header", "deferring", "old-canonical", "private", "anchors"]
    old_routes = site_of(*right, *wrong)
    old_routes["/caf%C3%A9"] = old_routes.pop("/café")
    old_routes["/hidden"] = old("hidden", more='<meta name="robots" content="noindex">')
    old_routes["/kept"] = old("kept", "/anchors#stays", "/via#goes", "/anchors#never", "/moved#part")
    old_routes["/via"] = moved("/anchors")
    old_routes["/anchors"] = old("anchors", "#own") + '<p id="stays"><p id="goes"><p id="own">'
    old_routes["/moved"] = old("moved") + '<p id="part">'

    def new_routes(old_site):
        linked = ["gone", "dumped", "astray", "swapped", "back", "contact"]
        return {f"/n/{name}": new(name) for name in [*linked, "stub", "temporary", "slow", "chained", "café"]} | {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/": new("home", *(f"/n/{name}" for name in linked), old_site.url + "kept"),
            "/kept": new("kept", more=canonical("https://live.example/kept/")),
            "/unlinked": new("unlinked"),
            "/moved": moved("/n/moved"),
            "/n/moved": new("moved") + '<p id="part">',
            "/stub": refresh("/n/stub"),
            "/merged": moved("/n/all"),
            "/n/all": new("everything", text=f"{words('all', 400)} {words('merged', 40)}"),
            "/rewritten": new("afresh"),
            "/retitled": moved("/n/retitled"),
            "/n/retitled": new("retitled", text=words("other words", 40)),
            "/hidden": new("hidden", more='<meta name="robots" content="noindex">'),
            "/caf%C3%A9": moved("/n/caf%C3%A9"),
            "/n/caf%C3%A9": new("café"),
            "/soft": "<title>Page not found</title><h1>Page not found</h1>",
            "/sick": Reply("", 500),
            "/loop": moved("/loop"),
            "/dumped": moved("/"),
            "/astray": moved("/n/contact"),
            "/swapped": new("something else"),
            "/temporary": redirect("/n/temporary", 302),
            "/slow": refresh("/n/slow", delay=5),
            "/chained": moved("/halfway"),
            "/halfway": redirect("/n/chained", 307),
            "/back": moved(old_site.url + "back"),
            "/noindex": new("noindex", more='<meta name="robots" content="noindex">'),
            "/header": Reply(new("header"), headers={"X-Robots-Tag": "noindex"}),
            "/deferring": new("deferring", more=canonical("/")),
            "/old-canonical": new("old-canonical", more=canonical(old_site.url + "old-canonical")),
            "/anchors": new("anchors") + '<p id="stays">',
        }

    old_site, site = crawl_both(both, serve, old_routes, new_routes, check_external=True, scope="any")

    expected = [
        ("/anchors#goes", "lost_anchor", None),
        ("/astray", "different", "/n/astray"),
        ("/back", "old_host", "/n/back"),
        ("/chained", "chain", None),
        ("/chained", "temporary", "/n/chained"),
        ("/deferring", "not_indexable", None),
        ("/dropped", "missing", None),
        ("/dumped", "home_page", "/n/dumped"),
        ("/gone", "missing", "/n/gone"),
        ("/header", "not_indexable", None),
        ("/loop", "error", None),
        ("/noindex", "not_indexable", None),
        ("/old-canonical", "not_indexable", None),
        ("/private", "not_indexable", None),
        ("/sick", "error", None),
        ("/slow", "temporary", "/n/slow"),
        ("/soft", "missing", None),
        ("/swapped", "different", "/n/swapped"),
        ("/temporary", "temporary", "/n/temporary"),
    ]
    assert findings(both, "url", "problem", "suggestion") == expected
    assert old_site.hits == []
    assert len(site.hits) == len({hit.path for hit in site.hits})
    assert list(crawler.report("broken", "crawl", data=both.data)) == []  # Nothing on the new site links to these.

    file = io.BytesIO()
    crawler.write_report("migration", "crawl", output=file, format="csv", data=both.data)
    rows = csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig")))
    redirect_map = [(row["from_path"], row["to_path"]) for row in rows if row["to_path"]]
    assert sorted(redirect_map) == [(path, to) for path, _, to in expected if to]

    site.routes |= {path: moved(to) for path, to in redirect_map}
    both.again()
    assert findings(both, "url", "problem") == [
        (path, problem) for path, problem, _ in expected if path not in dict(redirect_map)
    ]
    assert old_site.hits == []


def test_a_site_that_answers_any_path_with_its_home_page(crawl, serve):
    home = new("home", "/b")
    crawl_both(crawl, serve, site_of("a", "b"), lambda _: {"/b": new("b"), "*": home})
    assert findings(crawl, "url", "problem") == [("/a", "home_page")]


def test_a_seed_that_redirects_away_takes_no_scope_with_it(crawl, serve):
    third = serve({"*": old("third", "/more")})

    def new_routes(old_site):
        return {"/": moved(third.url), "/a": moved(old_site.url + "a"), "/b": moved(third.url + "b")}

    old_site, _ = crawl_both(crawl, serve, site_of("a", "b"), new_routes)
    crawl.again("/a")

    assert (old_site.hits, third.hits) == ([], [])
    assert findings(crawl, "url", "problem") == [("/a", "old_host")]
    assert gaps(crawl) == [("Old pages that redirect out of the scope: 2 of 3", False)]
    assert "it is on the old site" in crawler.why(old_site.url + "a", "crawl", data=crawl.data)[0]["rule"]


def test_a_site_that_sends_every_path_back_has_its_robots_txt_there_too(crawl, serve):
    def new_routes(old_site):
        return dict.fromkeys(["*", "/robots.txt"], lambda hit: moved(old_site.origin + hit.path))

    old_site, _ = crawl_both(crawl, serve, site_of("a"), new_routes)
    assert findings(crawl, "url", "problem") == [("/", "old_host"), ("/a", "old_host")]
    assert old_site.hits == []


def test_new_options_do_not_revive_a_seeds_redirect(crawl, serve):
    third = serve({"*": old("third")})
    new_routes = {"/": moved(third.url), "/a": new("a"), "/b": new("b")}
    crawl_both(crawl, serve, site_of("a", "b", "c"), lambda _: new_routes, max_pages=2, allow_private=True)
    crawl.again(max_pages=100, scope="prefix")
    assert (crawl.run.number, third.hits) == (1, [])


def test_a_sitemap_that_waits_is_not_asked_for_once_the_option_is_added(crawl, serve):
    def new_routes(old_site):
        return {"/robots.txt": plain(f"Sitemap: {old_site.url}map.xml"), "/": new("home", "/a"), "/a": new("a", "/b")}

    old_routes = site_of("a", more={"/map.xml": Reply("", 500)})
    old_site, _ = crawl_both(crawl, serve, old_routes, new_routes, replaces=None, max_pages=2, retries=5, robots=False)
    old_site.hits.clear()
    crawl.again(max_pages=100, replaces="old")
    assert (crawl.run.number, crawl.run.state, old_site.hits) == (1, "complete", [])


def test_no_run_starts_without_the_old_crawl(crawl, serve):
    old_site, _ = crawl_both(crawl, serve, site_of("a"), lambda site: {"/": new("home", site.url)}, check_external=True)
    crawler.delete("old", data=crawl.data)
    with pytest.raises(UsageError, match=r"'old', which has been deleted.*--reset replaces"):
        crawl.again()
    assert old_site.hits == []
    crawl.again(reset=["replaces"])


def test_an_old_crawl_that_was_cut_short_and_a_new_site_that_is_down_are_owned_up_to(crawl, serve):
    down = {"/robots.txt": Reply("", 503)}
    crawl_both(crawl, serve, site_of("a", "b"), lambda _: down, old_options={"max_depth": 0})
    unread = "URLs that the old crawl 'old' left unread, so that they and what they lead to were not looked for: 2"
    assert gaps(crawl) == [(unread, False), ("Old pages whose new site was given up: 1 of 1", True)]


def test_a_new_site_at_the_old_address_is_asked(crawl, serve):
    crawl.site = site = serve(site_of("a", "b"))
    crawl.run_to_end(submit(site.url, USUAL | {"name": "old"}))
    site.routes.clear()
    site.routes |= {"/": new("home"), "/a": moved(site.url + "n/a"), "/n/a": new("a")}
    crawl._cursor = None
    crawl.again(**USUAL, replaces="old")
    assert findings(crawl, "url", "problem") == [("/b", "missing")]


def test_with_an_alias_a_redirect_to_the_old_host_stays_on_the_preview(crawl, serve):
    def new_routes(old_site):
        return {
            "/": new("home"),
            "/a": moved(old_site.url + "n/a"),
            "/n/a": new("a", more=canonical(old_site.url + "n/a")),
        }

    old_site, _ = crawl_both(crawl, serve, site_of("a"), new_routes)
    assert findings(crawl, "problem") == ["old_host"]
    crawl.again(alias=old_site.origin)
    assert (findings(crawl, "problem"), gaps(crawl), old_site.hits) == ([], [], [])


def test_files_that_the_old_crawl_read_are_tested(crawl, serve):
    document = Reply(pdf("Price list"), headers={"Content-Type": "application/pdf"})
    names = ("kept.pdf", "gone.pdf", "dumped.pdf")
    old_routes = site_of(*names) | {f"/{name}": document for name in names}
    new_routes = {"/": new("home"), "/kept.pdf": document, "/dumped.pdf": moved("/")}
    crawl_both(crawl, serve, old_routes, lambda _: new_routes, old_options={"pdf": True})
    assert findings(crawl, "url", "problem") == [("/dumped.pdf", "home_page"), ("/gone.pdf", "missing")]


def test_what_was_not_asked_for_is_not_passed(crawl, serve):
    new_routes = {"/": new("home", "/a", "/more"), "/a": new("a"), "/more": new("more")}
    crawl_both(crawl, serve, site_of("a", "b", "c"), lambda _: new_routes, max_pages=1, exclude="/c$")
    assert findings(crawl, "url") == []
    assert gaps(crawl) == [("Old pages that were not asked for: 3 of 4", True)]

    crawl.again(max_depth=1, force=True)
    assert findings(crawl, "url") == ["/b"]
    assert gaps(crawl) == [("Old pages whose new URLs were skipped: 1 of 4", False)]


def test_a_wrong_old_crawl_is_refused_before_anything_is_stored(crawl, serve):
    site = crawl.first(site_of("a"))
    for name, replaces, cause in [("new", "typo", "no crawl named 'typo'"), ("crawl", "crawl", "replace itself")]:
        with pytest.raises(UsageError, match=cause):
            crawler.crawl(site.url, name=name, replaces=replaces, data=crawl.data)
    assert [status["name"] for status in crawler.list_crawls(data=crawl.data)] == ["crawl"]
    with pytest.raises(UsageError, match="replaces no other"):
        crawler.report("migration", data=crawl.data)

    with pytest.raises(UsageError, match="no crawl named 'typo'"):
        crawler.crawl(name="crawl", dry_run=True, replaces="typo", data=crawl.data)
    file = crawl.data / "crawls.toml"
    file.write_text(f'[[crawl]]\nurl = "{site.url}"\nname = "new"\nreplaces = "typo"')
    with pytest.raises(UsageError, match="no crawl named 'typo'"):
        crawler.apply(file, data=crawl.data)


def test_it_is_gated_and_written_as_any_other_kind(crawl, serve, laptop, tmp_path):
    new_routes = {"/": new("home"), "/a": redirect("/n/a", 302), "/n/a": new("a")}
    _, site = crawl_both(crawl, serve, site_of("a", "b"), lambda _: new_routes)
    for format in ("text", "csv", "html", "junit", "github", "json"):
        file = tmp_path / f"report.{format}"
        crawler.write_report("all" if format == "json" else "migration", output=file, format=format, data=crawl.data)
        assert f"{site.origin}/n/a" in file.read_text()
    assert next(iter(crawler.write_report("all", output=io.BytesIO(), format="json", data=crawl.data))) == "migration"

    def judged(*arguments, status):
        return laptop.cli("report", "broken", "crawl", "--data", crawl.data, *arguments, status=status).stderr

    assert "Failed on migration:missing: 1 finding" in judged("--fail-on", "missing", status=3)
    site.routes["/a"] = moved("/n/a")
    crawl.again()
    said = judged("--fail-on", "migration", "--baseline", file, status=0)
    assert f"Mended in migration: 1 finding.\n  temporary {site.origin}/a" in said
    refused = laptop.cli("report", "broken", "old", "--data", crawl.data, "--fail-on", "migration", status=2)
    assert "--replaces" in refused.stderr
