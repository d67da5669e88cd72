"""Reports of later, unfinished and rebuilt runs, and of outside hosts that misbehave."""

import shutil
import ssl
from functools import partial

import pytest
import trustme

import crawler
from crawler.features.audit.audit import open_audit
from crawler.features.audit.kinds import ALL
from crawler.features.audit.survey.survey import Survey
from tests.engine.freshness.recrawling import article, sitemap, tagged
from tests.features.audit.conftest import short
from tests.released.freeze import FORMATS
from tests.support.deployment import wait_until
from tests.support.site import Gate, Reply, page, plain, redirect, words
from tests.web.support import BEARER, client_of


def reported(rig, kind="broken", *columns, outside=None, data=None):
    names = {rig.site.origin: ""} | ({outside.origin: "out:"} if outside else {})
    return sorted(short(crawler.report(kind, data=data or rig.data), names, *columns or ["url"]))


def test_a_mended_site_has_nothing_stale(both, serve):
    outside = serve({})
    routes = {
        "/": tagged(article("home", "/a", "/b", "/c", outside.url, more='<img src="/logo.png">')),
        "/a": article("a", "/typo", "/b#part", outside.url + "typo"),
        "/b": article("b", "/hop"),
        "/c": article("c", "/forgotten", "/detour"),
        "/hop": redirect("/"),
        "/detour": redirect("/nowhere"),
    }
    both.first(routes, check_external=True, check_files=True)
    broken = ["/b#part", "/forgotten", "/logo.png", "/nowhere", "/typo", "out:/", "out:/typo"]
    assert reported(both, outside=outside) == broken
    both.again()
    assert reported(both, outside=outside) == broken
    routes |= {"/a": article("a", "/b#part"), "/b": article("b", more='<p id="part">'), "/c": redirect("/a")}
    routes["/logo.png"] = outside.routes["/"] = plain("here")
    both.again()
    assert (reported(both), reported(both, "redirects")) == ([], ["/c"])


@pytest.mark.parametrize("first", [{}, {"max_pages": 2}, {"every": "7d"}], ids=["later", "resumed", "not due"])
def test_checks_can_be_added(crawl, serve, first):
    outside = serve({})
    shy = '<meta name="robots" content="nofollow"><img src="/no.png">'
    routes = {"/": tagged(article("home", "/a", outside.url, "/no.zip")), "/a": tagged(article("a", "/b", more=shy))}
    routes |= {"/sitemap.xml": lambda _: sitemap(crawl.site, "/b"), "/b": article("b")}
    crawl.first(routes, allow_private=True, **first)
    assert (reported(crawl), outside.hits) == ([], [])
    assert reported(crawl, "orphans") == []
    crawl.again(check_external=True, check_files=True, max_pages=100)
    assert reported(crawl, outside=outside) == ["/no.png", "/no.zip", "out:/"]
    assert outside.paths == ["/"]


def test_a_single_page_has_its_links_tested(crawl, serve):
    outside = serve({})
    site = serve({"/": article("home", "/a", outside.url)})
    crawler.crawl(site.url, single=True, check_external=True, rate=0, index=False, processes=1, data=crawl.data)
    assert short(crawler.report("broken", data=crawl.data), {outside.origin: "out:"}, "url") == ["out:/"]
    assert site.paths == ["/"]


def test_a_limited_run_names_no_page_that_it_has_not_reached_an_orphan(crawl):
    routes = {"/": article("home", "/a"), "/a": article("a", "/b"), "/b": article("b")}
    crawl.first(routes | {"/sitemap.xml": lambda _: sitemap(crawl.site, "/a", "/b")}, max_pages=1)
    assert reported(crawl, "orphans") == []


def test_links_that_a_budget_left_untested_are_owned_up_to_and_tested_later(crawl, serve):
    outside = serve({})
    crawl.first({"/": article("home", outside.url)}, check_external=True, max_pages=1)
    crawler.write_report("broken", output=(page := crawl.data / "report.html"), data=crawl.data)
    assert "Links and files not yet tested: 1." in page.read_text()
    crawl.again(max_pages=10)
    assert reported(crawl, outside=outside) == ["out:/"]


@pytest.mark.parametrize(
    ("routes", "problem"),
    [
        ({"*": Reply("", 503)}, "error"),
        ({"/robots.txt": Reply("", 500)}, "error"),
        ({"*": Reply("", 429)}, "refused"),
        ({"*": Reply("", 999)}, "refused"),
        ({"/robots.txt": Reply("", 429)}, "refused"),
        ({"*": Reply("", 429, {"Retry-After": "3600"})}, "refused"),
        ({"/robots.txt": plain("User-agent: *\nCrawl-delay: 600")}, "refused"),
    ],
)
def test_an_outside_host_in_trouble_does_not_block_the_run(crawl, serve, monkeypatch, routes, problem):
    monkeypatch.setattr("crawler.rules.throttle._MAX_GAP", 0)
    outside = serve(routes)
    crawl.first({"/": article("home", *(f"{outside.url}{n}" for n in range(12)))}, check_external=True, cooldown=30)
    assert crawl.run.state == "complete"
    assert reported(crawl, "broken", "problem") == [problem] * 12


def test_an_https_site_with_http_links(crawl, serve, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    crawl.site = site = serve({"/a": article("a")}, tls=tls)
    http = site.origin.replace("https", "http")
    site.routes["/"] = article("home", f"{http}/a#no", f"{http}/gone", "/down", more=f'<img src="{http}/no.png">')
    site.routes["/down"] = redirect(f"{http}/lost")
    crawl.again(rate=0, index=False, check_files=True, ca_file=str(ca_file))
    assert reported(crawl, "insecure") == [f"{http}/a", f"{http}/gone", f"{http}/no.png"]
    assert reported(crawl, "broken", "url", "links") == [("/a#no", 1), ("/gone", 1), ("/lost", 1), ("/no.png", 1)]


def test_a_rebuild_gives_the_same_findings(crawl, serve, monkeypatch):
    outside = serve({"/moved": redirect("/lost")})
    crawl.first(
        {"/": article("home", "/gone", "/no.zip", outside.url + "moved")}, check_external=True, check_files=True
    )
    before = list(crawler.report("broken", data=crawl.data))
    crawl.rebuilt()
    monkeypatch.setenv("CRAWLER_STORE_URL", str(crawl.data / "store"))
    assert len(before) == 3
    assert list(crawler.report("broken", data=next(crawl.data.glob("rebuilt-*")))) == before


def test_a_slow_outside_host_holds_up_neither_the_pages_nor_a_report(laptop, serve):
    gate = Gate(routes := {"/": article("outside")}, "/")
    outside = serve(routes)
    site = serve({"/": article("home", outside.url, "/a"), "/a": article("a", "/gone")})
    process = laptop.spawn("crawler", "crawl", site.url, "--rate", 0, "--check-external", "--no-index")
    gate.wait()
    wait_until(lambda: list(crawler.report("broken", data=laptop.data)), "a finding")
    assert "The run is running" in laptop.cli("report", "broken", "--fail-on", "broken", status=3).stderr
    gate.open()
    assert process.wait() == 0


def test_on_a_cluster(cluster, serve):
    outside = serve({"/fine": article("outside", "/onward")})
    site = serve({"/": article("home", "/#no", "/no.zip", outside.url + "fine", outside.url + "gone")})
    cluster.worker("fetch,parse")
    cluster.crawl(site.url, "--check-external", "--check-files", "--fail-on", "broken", status=3)
    rows = cluster.cli("report", "broken", "--format", "csv").stdout.splitlines()[1:]
    assert {row.partition(",")[0] for row in rows} == {site.url + "#no", site.url + "no.zip", outside.url + "gone"}
    assert sorted(outside.paths) == ["/fine", "/gone"]


def test_the_work_of_an_audit_grows_in_step_with_the_site(crawl, monkeypatch):
    """Counted in steps of SQLite's machine, on a site where every kind has findings in step with its size."""

    def routes(size):
        pages = {"/": article("home", *(f"/p{n}" for n in range(size)))}
        pages["/sitemap.xml"] = lambda _: sitemap(crawl.site, *(f"/o{n}" for n in range(size)))
        for n in range(size):
            links = ("/gone", f"/r{n}#no", f"/x{n}", f"/lost{n}", f"/f{n}.zip", f"mailto:{n}@example.org")
            pages |= {f"/p{n}": "<title>Same</title>" + article(f"p{n}", *links), f"/r{n}": redirect("/")}
            pages[f"/x{n}"] = redirect("/gone")
            own = f'<meta name=description content="{n}"><img src="/{n}.png">{words(f"o{n}", 40)}'
            pages[f"/o{n}"] = page(f"/o{n}/", f"/o{n}/index.html", text=own)
            pages[f"/o{n}/"] = pages[f"/o{n}/index.html"] = page(text=own)
        return pages

    class Counting(Survey):
        def __init__(self, db, *arguments):
            db.set_progress_handler(lambda: steps.append(1), 10)
            super().__init__(db, *arguments)

    def work():
        steps.clear()
        with open_audit([*ALL, "inlinks"], name=None, url=crawl.site.url, data=crawl.data) as audit:
            assert [list(findings.read()) for findings in audit.findings.values()]
        return len(steps)

    steps = []
    monkeypatch.setattr("crawler.features.audit.audit.Survey", Counting)
    site = crawl.first(routes(15), traps=False)
    small = work()
    site.routes |= routes(90)
    crawl.again()
    assert work() < 6.6 * small


def test_a_clean_report_owns_up_to_what_it_did_not_test(laptop, serve):
    shy = article("shy", "/gone", more='<meta name="robots" content="nofollow">')
    site = serve(
        {"/": article("home", "/shy", "/no"), "/shy": shy, "/robots.txt": plain("User-agent: *\nDisallow: /no")}
    )
    stderr = laptop.cli("crawl", site.url, "--rate", 0, "--fail-on", "broken").stderr
    assert all(caveat in stderr for caveat in ("robots 1", "not followed: 1", "--check-files", "--check-external")), (
        stderr
    )
    assert "nofollow" in laptop.cli("why", site.url + "gone").stdout


def test_a_crawl_with_no_page_does_not_pass(laptop, serve):
    site = serve({"/robots.txt": plain("User-agent: *\nDisallow: /")})
    laptop.crawl(site.url, status=1)
    assert "no page" in laptop.cli("report", "broken", "--fail-on", "broken", status=1).stderr


def test_a_mistyped_seed_is_called_a_seed(laptop, serve):
    site = serve({"/": article("home")})
    assert "mistyped" in laptop.cli("crawl", site.url + "typo", "--name", "a", "--data", "d", status=1).stderr
    stderr = laptop.cli("crawl", site.url, "--name", "a", "--data", "d", "--fail-on", "broken", status=3).stderr
    assert "See `crawler report broken a --data d`" in stderr
    assert "it is a seed" in laptop.cli("report", "broken", "--data", "d").stdout


def test_a_common_problem_does_not_crowd_another_out_of_the_page(crawl):
    crawl.first({"/": article("home", "/#nowhere", *(f"/lost{n}" for n in range(205)))}, traps=False)
    with client_of(crawl.data, BEARER) as client:
        page = client.get("/dashboard/crawl/report?kind=broken").text
    assert "The worst 201 of 206" in page and "#nowhere" in page


def test_a_file_name_that_promises_another_format_is_refused(crawl):
    crawl.first({"/": article("home")})
    for write in (crawler.export, partial(crawler.write_report, "broken")):
        with pytest.raises(crawler.UsageError, match=r"\.xlsx"):
            write(output=crawl.data / "out.XLSX", data=crawl.data)


def test_crawls_that_the_first_release_stored(tmp_path):
    shutil.unpack_archive(FORMATS / "0.1.0" / "laptop.zip", tmp_path)
    data = tmp_path / "crawl-data"
    with open_audit(list(ALL), "manual", data=data) as audit:
        assert [audit.findings[kind].total for kind in ("broken", "redirects", "orphans")] == [3, 1, 1]
        assert not any("hreflang" in sentence or "body" in sentence for sentence in audit.caveats())
