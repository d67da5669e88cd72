"""Duplicates, headings and alt text, and that all parts of a report count alike."""

import re
from unittest.mock import Mock

import pytest
import turbohtml

import crawler
from crawler.extract.accessibility import markup_faults
from crawler.features.audit.audit import open_audit
from crawler.features.audit.formats import charts
from crawler.features.audit.kinds import ALL
from crawler.features.audit.reports import reports_of
from crawler.features.audit.survey import bodies
from tests.engine.freshness.recrawling import article
from tests.features.audit.test_gaps import SHELL, STUB, gaps, listing, reported
from tests.support.site import Reply, page, redirect, words


@pytest.mark.parametrize(
    ("markup", "is_lacking"),
    [
        ("<h1>Kilns</h1>", False),
        ("<h1><img src=a alt=Kilns></h1>", False),
        ("<div role=heading aria-level=1>Kilns</div>", False),
        ("<frameset><frame src=a></frameset>", False),
        ("<h2>Kilns</h2><!-- <h1>Old</h1> -->", True),
        ("<h1> <img src=a alt=''></h1>", True),
        ("<template><h1>Later</h1></template>", True),
    ],
)
def test_main_headings(markup, is_lacking):
    assert markup_faults(turbohtml.parse(markup)).lacks_main_heading == is_lacking


def test_the_images_that_need_alt_text():
    fine = """
        <img src=a alt=""><img src=a alt><img src=a role=presentation><img src=a aria-label=Kiln><img src=a hidden>
        <a aria-hidden=true><img src=a></a><p style="display: none"><img src=a></p><img src=a width=1 height=1>
        <noscript><img src=a></noscript><template><img src=a></template><img>"""
    faulty = '<img src=b><img src=b><img src=stub data-src=c><img srcset="d 1x, e 2x"><input type=image src=f>'
    assert markup_faults(turbohtml.parse(fine + faulty)).images_without_alt == ["b", "c", "d", "f"]


def test_headings_and_images_are_named_and_shells_are_not_judged(crawl):
    routes = {
        "/": article("home", "/deep/a", "/app", "/app2", "/stub", more="<h1>Home</h1><img src=logo.png>"),
        "/deep/a": article("a", more='<base href="/"><img src="logo.png"><img src="kiln.jpg">'),
        "/app": SHELL,
        "/app2": SHELL,
        "/stub": STUB,
    }
    crawl.first(routes)
    assert [url for problem, url in reported(crawl, "metadata", "problem", "url") if problem == "no_h1"] == ["/deep/a"]
    assert "/stub" not in reported(crawl, "metadata")
    images = [("/logo.png", ["/", "/deep/a"]), ("/kiln.jpg", ["/deep/a"])]
    assert reported(crawl, "images", "url", "linked_from") == images
    assert reported(crawl, "duplicates", "urls") == []


def test_duplicates_go_by_a_pages_own_text(both):
    def built(name, text, head=""):
        return page(text=f"{text}</p><p>{words('terms of the site', 500)}", head=f"<title>{name}</title>{head}")

    story = words("story", 200)
    about = '<meta name="description" content="Pots">'
    routes = {f"/p{number}": built(number, words(number, 40)) for number in range(12)}
    routes |= {
        "/leeds": built("Leeds", f"{story} in Leeds", about),
        "/york": built("York", f"{story} in York"),
        "/print": built("Leeds", f"{story} in Leeds", f"{about}<link rel=canonical href=/leeds>"),
        "/draft": built("York", f"{story} in Hull", f"{about}<meta name=robots content=noindex>"),
        "/other": built("Other", words("other", 200), about),
    }
    both.first(routes | {"/": built("Home", words("home", 80)) + page(*routes)})
    assert reported(both, "duplicates", "same", "urls", "description") == [
        ("similar", ["/leeds", "/york"], None),
        ("description", ["/leeds", "/other"], "Pots"),
    ]


def test_a_folder_and_its_index_file_are_one_page(crawl, serve):
    home = article("home", "/a", "/b/", "/b/index.php", "/gone", "/back", more="<link rel=canonical href=/index.html>")
    routes = {
        "/": home,
        "/index.html": home + '<nav><a href="/lost">Lost</a></nav>',
        "/a": article("a", "/#no", "/index.html#no", "/stub#no"),
        "/stub": '<meta http-equiv=refresh content="0; url=/index.html">',
        "/b/": article("b", more="<link rel=canonical href=/b/index.html>"),
        "/b/index.php": article("not b"),
        "/back": redirect("/index.html"),
    }
    crawl.site = serve(routes)
    crawl.again("/index.html", rate=0, index=False)
    broken = [("/gone", ["/"]), ("/lost", ["/"]), ("/#no", ["/a"]), ("/stub#no", ["/a"])]
    assert reported(crawl, "broken", "url", "linked_from") == broken
    assert reported(crawl, "duplicates", "urls") == []
    assert set(reported(crawl, "metadata", "problem")) == {"no_description", "no_h1"}
    assert sorted(set(reported(crawl, "metadata"))) == ["/", "/a", "/b/", "/b/index.php"]
    assert reported(crawl, "hosts", "pages") == [5]
    assert reported(crawl, "seeds", "outcome", "pages") == [("ok", 5)]
    for path in ("", "index.html"):
        inlinks = crawler.report("inlinks", url=crawl.site.url + path, data=crawl.data)
        assert [link["url"].removeprefix(crawl.site.origin) for link in inlinks] == ["/", "/a", "/a", "/stub"]


def test_all_parts_of_a_report_count_alike(crawl, serve):
    statuses = (400, 402, 404, 406, 409, 410, 411, 412, 413, 414, 415, 418)
    outside = serve({"/shy": Reply("", 403)})
    routes = {f"/old/{status}": Reply("", status) for status in statuses}
    routes |= {f"/{folder}/{number}": article(f"{folder}{number}") for folder in "ab" for number in range(3)}
    routes["/moved"] = redirect("/a/0")
    hrefs = (*routes, "/index.html", "/a/1#no/where", "/no.zip", outside.url + "shy", outside.url + "gone")
    routes["/"] = routes["/index.html"] = article("home", *hrefs)
    crawl.first(routes | listing(crawl, "/delisted"), check_files=True, check_external=True, traps=False)
    pages, broken = 7, len(statuses) + 4

    hosts = reported(crawl, "hosts", "pages", "broken")
    assert [sum(column) for column in zip(*hosts, strict=True)] == [pages, broken]
    with open_audit(["broken"], None, data=crawl.data) as audit:
        assert audit.findings["broken"].faults == broken
        assert reports_of(audit)["broken"].summary.startswith(f"Broken links: {broken} (")
        by_status, *others = charts.bar_plots(audit.survey.db).values()
        assert [sum(bar.total for bar in by_status if bar.tone == tone) for tone in ("good", "bad")] == [pages, broken]
        assert [sum(bar.total for bar in bars) for bars in others] == [pages, pages]

    crawler.write_report("all", output=(file := crawl.data / "report.html"), data=crawl.data)
    text = " ".join(file.read_text().split())
    assert f"{pages} good pages and {broken} broken links." in text
    assert f"<b>{broken}</b>Broken links" in text
    assert re.findall(r'Broken links <span class="count bad">(\d+)<', text) == [str(broken)]
    on_map = re.findall(r"(\d+) pages, (\d+) broken</title>", text)
    assert [sum(map(int, column)) for column in zip(*on_map, strict=True)] == [pages, broken]


def test_a_body_is_read_once_and_only_if_it_is_needed(crawl, monkeypatch):
    crawl.first(
        {
            "/": article("home", "/a#no", "/b", more="<link rel=alternate hreflang=de href=/b>"),
            "/a": article("a"),
            "/b": article("b"),
        }
    )
    reads = Mock(wraps=bodies.stored_answer)
    monkeypatch.setattr(bodies, "stored_answer", reads)
    for kinds, count in ((["broken"], 1), (list(ALL), 3)):
        reads.reset_mock()
        with open_audit(kinds, None, data=crawl.data):
            assert reads.call_count == count

    monkeypatch.setattr(bodies, "stored_answer", lambda *_: None)
    assert any("no stored body" in gap.sentence for gap in gaps(crawl, "broken")["broken"])
