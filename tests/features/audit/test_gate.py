"""A gate for CI: baselines, single problems, what was not tested, and the formats that CI servers read."""

import csv
import io
import json
import re
from contextlib import ExitStack, closing
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import crawler
from crawler.cli.crawl_commands import commands as crawl_commands
from crawler.core.ci_logs import without_commands
from crawler.core.errors import UsageError
from crawler.core.settings import Settings
from crawler.engine.runs.submission import submit
from crawler.features.audit.audit import open_audit
from crawler.features.audit.commands import commands
from crawler.features.audit.gate.baseline import Baseline
from crawler.features.audit.gate.fail_on import targets_of
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.audit.kinds.base import Gap
from crawler.features.audit.reports import reports_of
from tests.engine.freshness.recrawling import USUAL, Recrawler, article, sitemap
from tests.support.site import Reply, Site, plain, redirect, words

ORDERS = "##[error]a ##vso[task.complete] 100%"


def titled(title, name):
    return f"<title>{title}</title><p>{words(name)}"


def first_build(outside):
    def home(hit):
        share = f"{outside.url}share?u=http%3A%2F%2F{hit.headers['host'].replace(':', '%3A')}%2F"
        own = "/a /b /private /known /fixed /unlinked /worse /old /a#known /a#fixed /t1 /t2 /u1 /u2 /v1 /v2"
        return article("home", *own.split(), outside.url + "gone", outside.url + "shy", share, more='<img src="/logo">')

    return {
        "/": home,
        "/a": article("a"),
        "/b": article("b"),
        "/private": article("private", "/behind", "/a#behind"),
        "/old": redirect("/a"),
        **{f"/{group}{n}": titled(group, f"{group}{n}") for group in "tuv" for n in (1, 2)},
    }


def second_build(outside):
    """It mends some, breaks some, and hides a page. Its own /gone has the path of the outside link that is known."""
    routes = first_build(outside)
    home = routes["/"]
    more = f'<a href="/gone">{ORDERS}</a><a href="/t3">t3</a>'
    return routes | {
        "/": lambda hit: home(hit).replace("/unlinked", "/b") + more,
        "/robots.txt": plain("User-agent: *\nDisallow: /private"),
        "/a": article("a", "/known", more='<p id="fixed">'),
        "/fixed": article("fixed"),
        "/worse": Reply("", 500),
        "/t3": titled("t", "t3"),
        "/v2": titled(f"::error::{ORDERS}", "v2"),
    }


def report(data, *arguments, status=0):
    result = CliRunner().invoke(commands, [*map(str, arguments), "--data", str(data)], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two builds of a site on two ports. The second is also crawled with no checks and no stored bodies."""
    folder = tmp_path_factory.mktemp("builds")
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())

        def serve(routes):
            return stack.enter_context(closing(Site(routes)))

        def crawled(name, routes, **options):
            with closing(Recrawler(Settings.load(folder / name), serve, patch)) as rig:
                return SimpleNamespace(data=rig.data, origin=rig.first(routes, allow_private=True, **options).origin)

        outside = serve({"/shy": Reply("", 403)})
        checks = {"check_external": True, "check_files": True}
        old = crawled("old", first_build(outside), **checks)
        new = crawled("new", second_build(outside), **checks)
        unchecked = crawled("unchecked", second_build(outside), keep_bodies=False)

    baseline = folder / "baseline.json"
    crawler.write_report("all", output=baseline, data=old.data)
    return SimpleNamespace(old=old, new=new, unchecked=unchecked, outside=outside.origin, baseline=baseline)


def listed_under(heading, stderr, origin):
    """The problem and the path of each finding that a message names."""
    lines = re.search(rf"(?m)^{heading}.*\n((?:  .*\n)+)", stderr)[1].replace(origin, "").splitlines()
    return sorted(" ".join(line.split()[:2]).rstrip(",") for line in lines)


def saved(tmp_path, value):
    (path := tmp_path / "baseline.json").write_text(json.dumps(value))
    return path


def known_in(builds, kind):
    return json.loads(builds.baseline.read_text())[kind]


def test_only_new_findings_fail_on_another_port_and_the_log_names_them(builds):
    said = report(builds.new.data, "broken", "--fail-on", "broken", "--baseline", builds.baseline, status=3).stderr

    origin = builds.new.origin
    assert listed_under("Failed on broken: 2 new findings", said, origin) == ["error /worse", "missing /gone"]
    assert f"missing {origin}/gone (status 404), linked from {origin}/\n" in said
    assert listed_under("Mended", said, origin) == ["fragment /a#fixed", "missing /fixed", "missing /unlinked"]
    assert listed_under("Known in broken, but not tested", said, origin) == ["fragment /a#behind", "missing /behind"]


def test_a_site_passes_against_its_own_report(builds):
    said = report(builds.old.data, "all", "--fail-on", "all", "--baseline", builds.baseline).stderr
    assert "Known in broken" in said and "Mended" not in said


def test_what_was_not_tested_is_not_called_mended(builds):
    said = report(builds.unchecked.data, "broken", "--baseline", builds.baseline).stderr

    assert listed_under("Mended", said, builds.unchecked.origin) == ["missing /fixed", "missing /unlinked"]
    untested = listed_under("Known in broken, but not tested", said, builds.unchecked.origin)
    assert {"missing /logo", f"missing {builds.outside}/gone", "fragment /a#fixed"} < set(untested)


def test_a_fault_that_is_still_there_is_never_mended_however_it_is_hidden(crawl, serve, tmp_path):
    outside = serve({"/de": article("de", more="</head>")})
    head = f"""<link rel=canonical href={outside.url}gone><link rel=alternate hreflang=de href={outside.url}de>
        <link rel=stylesheet href=/a.css><img src=/about alt=a>"""
    routes = {
        "/": article("home", "/about", "/about#no", "http://exa mple.org/", "/hub", more=head),
        "/about": article("about"),
        "/hub": article("hub", "http//example.org/a"),
        "/http//example.org/a": article("anything"),
        "/a.css": Reply(f"p {{ x: url({outside.url}a.png) }}", headers={"Content-Type": "text/css"}),
        "/lone": article("lone"),
        "/sitemap.xml": lambda _: sitemap(crawl.site, "/lone", "/http//example.org/a"),
    }
    crawl.first(routes, check_files=True, check_external=True)
    crawler.write_report("all", output=(baseline := tmp_path / "baseline.json"), data=crawl.data)

    def untested(**options):
        crawl.again(**options)
        with open_audit(["broken", "metadata", "hreflang", "orphans"], None, data=crawl.data) as audit:
            comparisons = [each.comparison for each in reports_of(audit, Baseline(baseline)).values()]
        assert [finding for each in comparisons for finding in each.mended] == []
        return {finding["problem"] for each in comparisons for finding in each.untested}

    hidden = untested(check_external=False, exclude=["#no", "exa mple", "/hub"])
    assert hidden >= {"missing", "malformed", "fragment", "bad_canonical", "no_return_link", "orphan"}
    assert "not_a_file" in untested(check_files=False)


def test_a_group_is_new_when_a_page_joins_it(builds):
    found = list(crawler.report("duplicates", baseline=builds.baseline, data=builds.new.data))
    groups = [(each["new"], [url[-2:] for url in each["urls"]]) for each in found if each["same"] == "title"]

    assert groups == [(True, ["t3", "t1", "t2"]), (False, ["u1", "u2"])]
    said = report(builds.new.data, "duplicates", "--baseline", builds.baseline).stderr
    assert listed_under("Mended", said, builds.new.origin) == ["title /v1"]


def test_a_page_may_have_a_problem_anew_for_another_of_its_links(builds, tmp_path, monkeypatch):
    sql = """
        SELECT 'no_title' AS problem, page.url, target.url AS target FROM urls page, urls target
        WHERE page.url GLOB '*/b' AND target.url GLOB '*/t?' ORDER BY target"""
    monkeypatch.setitem(KINDS_BY_NAME, "metadata", KINDS_BY_NAME["metadata"]._replace(sql=sql))
    crawler.write_report("metadata", output=(baseline := tmp_path / "old.json"), data=builds.old.data)

    found = crawler.report("metadata", baseline=baseline, data=builds.new.data)
    assert [(each["target"][-2:], each["new"]) for each in found] == [("t3", True), ("t1", False), ("t2", False)]


def new_urls(builds, baseline, kind="broken"):
    return {each["url"] for each in crawler.report(kind, baseline=baseline, data=builds.new.data) if each["new"]}


def test_an_outside_link_is_never_taken_for_an_own_one(builds, tmp_path):
    own, outside = f"{builds.new.origin}/gone", f"{builds.outside}/gone"
    (known,) = [each for each in known_in(builds, "broken") if each["url"] == outside]

    assert new_urls(builds, saved(tmp_path, [known])) & {own, outside} == {own}
    was_own = known | {"url": f"{builds.old.origin}/gone"}
    assert new_urls(builds, saved(tmp_path, [was_own])) & {own, outside} == {outside}
    had_the_previews_port = known | {"url": own}
    assert new_urls(builds, saved(tmp_path, [had_the_previews_port])) >= {own, outside}


def test_a_baseline_from_production_serves_a_preview(builds, tmp_path):
    text = builds.baseline.read_text().replace(builds.old.origin, "https://example.org")
    text = text.replace("http%3A%2F%2F" + builds.old.origin[7:].replace(":", "%3A"), "https%3A%2F%2Fexample.org")

    assert new_urls(builds, saved(tmp_path, json.loads(text))) == new_urls(builds, builds.baseline)
    assert new_urls(builds, saved(tmp_path, json.loads(text)), "redirects") == set()


def test_each_of_two_sites_is_found_again_by_its_paths(serve, tmp_path, monkeypatch):
    def crawled(name, shop_links):
        docs = serve({"/": article("docs", "/manual"), "/manual": article("manual", "/gone")})
        shop = serve({"/": article("shop", "/cart"), "/cart": article("cart", *shop_links)})
        with closing(Recrawler(Settings.load(tmp_path / name), serve, monkeypatch)) as rig:
            rig.site = shop
            rig.run_to_end(submit([shop.url, docs.url], USUAL))
        return shop

    crawled("old", [])
    crawler.write_report("broken", output=(baseline := tmp_path / "old.json"), data=tmp_path / "old")
    shop = crawled("new", ["/gone"])

    found = crawler.report("broken", baseline=baseline, data=tmp_path / "new")
    assert [(each["url"].startswith(shop.url), each["new"]) for each in found] == [(True, True), (False, False)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_may_be_saved_by_powershell_and_have_long_lines(builds, tmp_path, encoding):
    known = known_in(builds, "broken")
    known[0]["linked_from"][0]["text"] = "é" + "x" * 1_100_000
    (path := tmp_path / "baseline.json").write_text(json.dumps(known, ensure_ascii=False) + "\r\n", encoding=encoding)

    assert list(Baseline(path)) == known


@pytest.mark.parametrize(
    ("text", "fail_on", "cause"),
    [
        ("", "broken", "it is empty"),
        ('[\n{"url": "http://a/"', "broken", "line 2: .* cut short"),
        ("URL  STATUS", "broken", "not a report in JSON"),
        ("[" * 100_000, "broken", "not a report in JSON"),
        ('{"name": "site", "state": "complete"}', "broken", "JSON, but not a report"),
        ('{"broken": [{"url": 3}]}', "broken", "JSON, but not a report"),
        ('[{"url": "http://a/\\ud800"}]', "broken", "JSON, but not a report"),
        ("[{}]", "broken", "JSON, but not a report"),
        ('{"broken": []}', "no_title", "no report of metadata"),
        ('[{"url": "http://a/", "problem": "no_title"}]', "broken", "no report of broken"),
        ('[{"url": "http://a/", "problem": "no_title"}]', "all", "one kind of report"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_baseline_is_refused_before_the_crawl_starts(tmp_path, text, fail_on, cause):
    (path := tmp_path / "baseline.json").write_text(text)
    arguments = ["crawl", "--fail-on", fail_on, "--baseline", str(path), "--data", str(tmp_path / "data")]

    with pytest.raises(UsageError, match=cause):
        CliRunner().invoke(crawl_commands, arguments, catch_exceptions=False)


def test_a_bare_array_is_told_by_its_columns_and_an_empty_one_knows_nothing(builds, tmp_path):
    slow = saved(tmp_path, [{"url": "http://a/", "seconds": 2.0, "status": 200, "size": 1}])
    with pytest.raises(UsageError, match="no report of orphans"):
        crawler.report("orphans", baseline=slow, data=builds.new.data)

    report(builds.old.data, "broken", "--fail-on", "broken", "--baseline", saved(tmp_path, []), status=3)
    lacking = saved(tmp_path, {"broken": known_in(builds, "broken")})
    said = report(builds.old.data, "all", "--fail-on", "all", "--baseline", lacking, status=3).stderr
    assert "has no report of metadata" in said and "Failed on broken" not in said


def test_the_baseline_can_be_renewed_in_place(builds, tmp_path):
    path = saved(tmp_path, known_in(builds, "broken"))
    arguments = ("broken", "--fail-on", "broken", "--baseline", path, "-o", path)

    with pytest.raises(UsageError, match="only JSON may replace"):
        report(builds.new.data, *arguments, "--format", "junit")
    report(builds.new.data, *arguments, status=3)
    report(builds.new.data, *arguments)


def test_single_problems(builds):
    data = builds.old.data
    report(data, "broken", "--fail-on", "error,redirects:loop")
    assert "Failed on broken:refused: 1 finding." in report(data, "broken", "--fail-on", "refused", status=3).stderr
    said = report(data, "broken", "--fail-on", "title", status=3).stderr
    assert listed_under("Failed on duplicates:title", said, builds.old.origin) == [f"title /{each}1" for each in "tuv"]


@pytest.mark.parametrize(
    ("word", "help"),
    [
        ("no-title", "Did you mean no_title"),
        ("redirect:loop", "Did you mean redirects:loop"),
        ("redirects:missing", "Choose from redirects:loop, redirects:broken"),
        ("slow:very", "Give slow alone"),
        (",", "Choose from all, broken"),
        ("inlinks", "finds no fault"),
    ],
)
def test_a_mistyped_problem_gets_help(word, help):
    with pytest.raises(UsageError, match=help):
        targets_of([word])


def test_a_problem_that_was_not_tested_does_not_pass(builds):
    result = report(builds.unchecked.data, "broken", "--fail-on", "fragment", "--format", "junit", status=1)

    assert "Failed on broken:fragment, which was not tested. Fragments were not tested" in result.stderr
    assert "--keep-bodies" in ElementTree.fromstring(result.stdout).find(".//error").text


def test_no_format_calls_a_gap_none(builds, monkeypatch, caplog):
    gaps = {"orphans": [Gap("No sitemap.", is_total=True)], "slow": [Gap("Only a part.")]}
    monkeypatch.setattr("crawler.features.audit.findings.gaps_of", lambda kind, _: gaps.get(kind.name, []))
    data, kinds = builds.old.data, "insecure,orphans,slow"

    text = report(data, kinds, "--slower-than", "1h").stdout
    assert text.split("\n\n")[:3] == [
        "Insecure links: none",
        "Orphans: not tested\nNo sitemap.",
        "Slow pages: 0 in what was tested\nOnly a part.",
    ]
    page = report(data, kinds, "--slower-than", "1h", "--format", "html").stdout
    assert re.findall(r'class="card good" href="#(\w+)', page) == ["insecure"]
    assert page.count(">none<") == 1 and "No sitemap." in page

    assert "Failed on orphans, which was not" in report(data, "orphans", "--fail-on", "orphans", status=1).stderr
    passed = report(data, "orphans", "--fail-on", "all", "--baseline", builds.baseline, "--format", "github")
    assert "Passed over orphans" in passed.stderr
    assert passed.stdout == "::warning title=Orphans%3A not tested::No sitemap.\n"
    assert list(crawler.report("orphans", data=data)) == []
    assert "No sitemap." in caplog.text


def gated(builds, format, kind="broken"):
    arguments = ("--fail-on", "broken", "--baseline", builds.baseline, "--format", format)
    return report(builds.new.data, kind, *arguments, status=3)


def test_every_format_shows_what_is_new(builds):
    new = {f"{builds.new.origin}/gone", f"{builds.new.origin}/worse"}

    assert {line.split()[1] for line in gated(builds, "text").stdout.splitlines() if line.startswith("yes")} == new
    rows = csv.DictReader(io.StringIO(gated(builds, "csv").stdout))
    assert {row["url"] for row in rows if row["new"] == "true"} == new
    assert {each["url"] for each in json.loads(gated(builds, "json").stdout) if each["new"]} == new
    page = gated(builds, "html").stdout
    assert set(re.findall(r'>new</span></td>\s*<td[^>]*><a href="([^"]+)', page)) == new
    assert "Mended: 3" in page


def test_junit_has_stable_names_and_fails_only_what_is_new(builds, tmp_path):
    root = ElementTree.fromstring(gated(builds, "junit", "all").stdout)
    suite = root.find("testsuite[@name='broken']")
    results = {case.get("name"): [child.tag for child in case] for case in suite}

    assert {name for name, result in results.items() if result == ["failure"]} == {"missing /gone", "error /worse"}
    assert results["missing /known"] == results["missing /behind"] == ["skipped"]
    assert results["missing /fixed"] == []
    assert (root.get("failures"), int(suite.get("tests"))) == ("2", len(results))

    crawler.write_report("broken", output=tmp_path / "audit.xml", data=builds.old.data)
    assert ElementTree.parse(tmp_path / "audit.xml").find(".//testcase[@name='missing /fixed']/failure") is not None


def test_github_gets_an_error_for_each_new_fault_only(builds):
    lines = gated(builds, "github", "all").stdout.splitlines()
    errors = [line for line in lines if line.startswith("::error")]

    assert all(re.match(r"::(error|warning|notice) title=[^:,]+::", line) for line in lines)
    assert [line.split("::")[2].split()[0] for line in errors] == ["missing", "error"]
    assert "u=http%253A" in "".join(lines)
    many = report(builds.old.data, "all", "--format", "github").stdout.splitlines()
    assert re.match(r"::error title=\d+ findings fail::Broken links: ", many[0])


@pytest.mark.parametrize("format", ["text", "json", "html", "junit", "github"])
def test_a_sites_text_gives_no_order_to_a_runner(builds, format):
    result = report(builds.new.data, "broken,metadata", "--fail-on", "metadata", "--format", format, status=3)

    assert "[error]a" in result.stdout
    assert not re.search(r"##(vso)?\[", result.stdout + result.stderr)


def test_a_command_is_found_behind_spaces_and_invisible_characters():
    text = "a::b\n \u200b::add-mask::x\n#\u00ad#[group] ###[x] ## Heading"
    assert without_commands(text) == "a::b\n \u200b\\x3a:add-mask::x\n\\x23\u00ad#[group] #\\x23#[x] ## Heading"
