"""Each kind of report on the flawed site, in each format."""

import csv
import io
import json
import re
from collections import Counter

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.features.audit.kinds import ALL, REPORT_KINDS
from tests.support.browser import Chromium
from tests.support.deployment import one_line
from tests.web.support import BEARER, client_of


def written(audited, kind, format, **options):
    crawler.write_report(kind, output=(file := io.BytesIO()), format=format, data=audited.laptop.data, **options)
    return file.getvalue().decode()


def test_broken_links_come_with_the_worst_first_and_with_their_pages(audited):
    found = audited.report("broken", "url", "status", "problem", "linked_from")
    assert found[0] == ("/gone", 404, "missing", ["/", "/a", "/b"])
    assert sorted(found[1:-4], key=str) == [
        ("/about", 302, "error", ["/"]),
        ("/error", 500, "error", ["/"]),
        ("/lost.zip", 404, "missing", ["/"]),
        ("/no.png", 404, "missing", ["/"]),
        ("/ping", 302, "error", ["/"]),
        ("/pong", 302, "error", ["/"]),
        ("/self", 302, "error", ["/"]),
        ("/setup.zip", 404, "missing", ["/"]),
        ("dead:/", None, "error", ["/"]),
        ("out:/error", 500, "error", ["/"]),
        ("out:/lost", 404, "missing", ["/"]),
    ]
    assert found[-4:] == [
        ("/delisted", 404, "missing", []),
        ("/a#nowhere", 200, "fragment", ["/"]),
        ("/old#neither", 200, "fragment", ["/"]),
        ("out:/shy", 403, "refused", ["/"]),
    ]
    assert [each for each in audited.report("broken", "url", "sitemap") if each[1]] == [("/delisted", "/sitemap.xml")]


def test_redirects(audited):
    assert sorted(audited.report("redirects", "url", "problem", "chain", "linked_from")) == [
        ("/chain", "chain", ["/hop", "/old", "/a"], ["/"]),
        ("/download", "broken", ["/setup.zip"], ["/"]),
        ("/hop", "chain", ["/old", "/a"], ["/b"]),
        ("/old", "redirect", ["/a"], ["/"]),
        ("/ping", "loop", ["/pong", "/ping"], ["/"]),
        ("/pong", "loop", ["/ping", "/pong"], ["/"]),
        ("/round", "loop", ["/about"], ["/"]),
        ("/self", "loop", ["/self"], ["/"]),
        ("/to-gone", "broken", ["/gone"], ["/"]),
        ("out:/moved", "broken", ["out:/lost"], ["/"]),
    ]


def test_the_other_kinds(audited):
    report = audited.report
    assert report("insecure", "url") == []
    assert (report("orphans", "url"), report("unlinked", "url")) == (["/orphan"], [])
    assert report("duplicates", "same", "urls") == [
        ("content", ["/copy1", "/copy2"]),
        ("title", ["/copy1", "/copy2"]),
        ("description", ["/", "/a", "/b", "/orphan", "/slow"]),
        ("description", ["/copy1", "/copy2"]),
    ]
    assert [each for each in report("metadata", "problem", "url") if each[0] != "no_h1"] == [
        ("bad_canonical", "/miscanon"),
        ("no_title", "/bare"),
        ("noindex", "/hidden"),
        ("canonical", "/canon"),
        ("no_description", "/bare"),
    ]
    assert "/slow" in report("slow", "url", slower_than="0.4s")
    assert report("slow", "url", slower_than="1h") == []
    assert sorted(report("skipped", "reason", "url")) == [("robots", "/secret"), ("robots", "out:/private")]
    assert report("hosts", "pages", "broken", "skipped", "links") == [(11, 12, 1, 0), (0, 2, 1, 6), (0, 1, 0, 1)]
    assert report("contacts", "url") == ["mailto:ann@example.org", "tel:+15550100"]
    files = [("/logo.png", 200), ("/lost.zip", 404), ("/manual.pdf", 200), ("/no.png", 404)]
    assert report("files", "url", "status") == files


def test_inlinks_go_through_redirects_also_to_the_middle_of_a_chain(audited):
    found = audited.report("inlinks", "url", "via", url=f"{audited.site.url}old?utm_source=x#part")
    assert found == [("/", None), ("/", "/chain"), ("/", None), ("/b", "/hop")]


def test_links_are_tested_once_with_no_credentials_and_are_not_pages(audited):
    hits = audited.outside.hits
    assert hits[0].path == "/robots.txt"
    assert sorted(hit.path for hit in hits[1:]) == ["/error", "/fine", "/lost", "/moved", "/shy"]
    assert not any(hit.headers.keys() & {"authorization", "x-token", "cookie"} for hit in hits)
    assert set(Counter(audited.site.paths).values()) == {1}
    assert (audited.status["state"], audited.status["discovered"]) == ("complete", 28)
    (why,) = crawler.why(audited.site.url + "lost.zip", data=audited.laptop.data)
    assert why["rule"] == "it was only tested, and answered HTTP 404"


def test_a_sites_text_stays_text(audited):
    texts = {format: written(audited, "broken", format) for format in ("text", "csv", "json", "html")}
    assert [format for format, text in texts.items() if "\x1b" in text] == []
    assert "\u202e" not in texts["text"] + texts["html"]
    assert [row["text"][:5] for row in csv.DictReader(io.StringIO(texts["csv"]))][:3] == ["more", "more", "'=1+1"]
    assert json.loads(texts["json"])[0]["linked_from"][2]["text"].startswith("=1+1 \x1b")
    assert not re.search("<img|<script|javascript:", written(audited, "all", "html"))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("", {}),
        ("broke", {}),
        ("inlinks", {}),
        ("broken", {"url": "http://127.0.0.1/"}),
        ("all", {"format": "csv"}),
        ("broken", {"format": "xml"}),
        ("broken", {"limit": 0}),
        ("slow", {"slower_than": "nan"}),
    ],
)
def test_bad_arguments_are_refused_and_leave_no_file(audited, tmp_path, kind, options):
    with pytest.raises(UsageError):
        crawler.write_report(kind, output=tmp_path / "out", data=audited.laptop.data, **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command(audited):
    cli = audited.laptop.cli
    everything = json.loads(cli("report", "all", "--json", "--fail-on", "no_title", status=3).stdout)
    assert list(everything) == [kind for kind in ALL if kind != "migration"]
    assert {kind.name for kind in REPORT_KINDS} - everything.keys() == {"inlinks", "migration"}
    assert "needs the --url" in one_line(cli("report", "inlinks", "site", status=2))
    piped = audited.laptop.run("bash", "-c", "crawler report all --fail-on broken | true; exit $PIPESTATUS", status=3)
    assert piped.stderr == "Failed on broken: 15 findings. See `crawler report broken site`.\n"


def test_the_help_names_every_kind(audited):
    words = re.findall(r"[\w-]+", audited.laptop.cli("report", "--help").stdout)
    assert [kind.name for kind in REPORT_KINDS if kind.name not in words] == []


@pytest.mark.parametrize(
    "kind", [kind for kind in REPORT_KINDS if not kind.needs_old_crawl], ids=lambda kind: kind.name
)
def test_every_kind_can_be_written_alone_in_every_format(audited, kind):
    url = audited.site.url + "a" if kind.needs_url else None
    texts = {format: written(audited, kind.name, format, url=url) for format in ("text", "csv", "json", "html")}
    assert bool(texts["text"]) == bool(json.loads(texts["json"])) == (len(texts["csv"].splitlines()) > 1)
    assert kind.title in texts["html"]


def test_over_http_and_in_the_dashboard(audited):
    with client_of(audited.laptop.data, BEARER) as client:
        assert len(client.get("/api/crawls/site/reports/broken?limit=2").json()) == 2
        asked = ("site/reports/nope", "site/reports/all?format=csv", "site/reports/,", "nope/reports/broken")
        assert [client.get(f"/api/crawls/{each}").status_code for each in asked] == [400, 400, 400, 404]
        download = client.get("/dashboard/site/report?kind=broken&format=csv")
        assert download.headers["content-disposition"] == 'attachment; filename="site-broken.csv"'
        assert "/dashboard/site/report" in client.get("/dashboard/site").text
        shown = client.get("/dashboard/site/report")
    with Chromium().driven() as browser:
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        console = []
        tab.on("console", lambda message: console.append(message.text))
        tab.route("**/*", lambda route: route.fulfill(body=shown.text, headers=dict(shown.headers)))
        tab.goto(audited.site.url)
        assert tab.inner_text(".lead") == "11 good pages and 15 broken links. 1 more turned the crawler away."
        assert tab.evaluate("getComputedStyle(document.querySelector('main')).display") == "grid"
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert console == []
