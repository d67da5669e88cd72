"""What a crawl's search finds, as the site changes and the crawl is run again, rebuilt and deleted."""

import json
import shutil
import signal
from contextlib import closing

import pytest

import crawler
from tests.support.deployment import Deployment, one_line, wait_until
from tests.support.searching import found
from tests.support.site import Gate, Reply, Site, page, plain, redirect, tree, words
from tests.support.web import hub

NOINDEX = '<meta name="robots" content="noindex">'
FATES = ["/404", "/410", "/500", "/changed", "/docs/", "/forbidden", "/hidden", "/moved", "/same"]
STAYING = ["/abroad", "/notes", "/odd", "/original", "/twin"]


def walrus(seed, *hrefs, head=""):
    return page(*hrefs, text=f"walrus {words(seed)}", head=head)


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


def zoo():
    routes = {path: walrus(path) for path in FATES} | {
        "/docs/": walrus("docs", "/docs/deep"),
        "/notes": plain("A walrus in plain text"),
        "/odd": page(text="walrus \x1b[2J narwhal \x9b31m", head="<title>Odd \x1b]0;owned\x07 title</title>"),
        "/noindex": walrus("noindex", head=NOINDEX),
        "/header": Reply(walrus("header"), headers={"X-Robots-Tag": "noindex"}),
        "/error": Reply(walrus("error"), 404),
        "/soft": walrus("soft", head="<title>Page not found</title>"),
        "/twin": walrus("twin"),
        "/twin-copy": walrus("twin"),
        "/original": walrus("original"),
        "/print": walrus("print", head=canonical("/original")),
        "/abroad": walrus("abroad", head=canonical("https://elsewhere.invalid/abroad")),
    }
    return hub(routes) | {"/docs/deep": walrus("deep")}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("zoo"))) as laptop, closing(Site(zoo())) as site:
        laptop.summary = laptop.crawl(site.url, "--name", "zoo", "--processes", 1, "--retries", 0)
        yield laptop, site


@pytest.fixture
def site(crawled):
    crawled[1].routes = zoo()
    return crawled[1]


@pytest.fixture
def copy(crawled, laptop):
    """The crawl, for a test to change."""
    shutil.copytree(crawled[0].data, laptop.data)
    return laptop


EVERYTHING = sorted([*FATES, *STAYING, "/docs/deep"])


def test_noindex_pages_errors_and_duplicates_stay_out(crawled, site):
    laptop = crawled[0]
    assert found(laptop.data, "walrus", site=site) == EVERYTHING
    assert laptop.summary["index"] == {"pages": len(EVERYTHING) + 1, "public": False, "up_to_date": True, "fault": None}


def test_a_second_run_replaces_and_removes_pages_and_a_rebuild_agrees(copy, site, tmp_path):
    site.routes |= {f"/{status}": Reply(walrus(status), status) for status in (404, 410, 500)} | {
        "/changed": page(text="Now about a penguin"),
        "/hidden": walrus("/hidden", head=NOINDEX),
        "/moved": redirect("/same", 301),
        "/noindex": walrus("noindex"),
        "/robots.txt": plain("User-agent: *\nDisallow: /forbidden"),
        "/twin": None,
        "/original": None,
    }
    expected = ["/500", "/abroad", "/docs/", "/docs/deep", "/noindex", "/notes", "/odd", "/print", "/same"]
    expected += ["/twin-copy"]

    copy.crawl(site.url, "--name", "zoo", "--processes", 1)

    assert found(copy.data, "walrus", site=site) == expected
    assert found(copy.data, "penguin", site=site) == ["/changed"]
    assert crawler.reindex(data=copy.data)["index"]["pages"] == len(expected) + 2
    assert found(copy.data, "walrus", site=site) == expected
    assert crawler.publish(data=copy.data)["index"]["public"]
    crawler.unpublish(data=copy.data)
    (rebuilt,) = crawler.rebuild(source=copy.data, data=tmp_path / "rebuilt")
    assert rebuilt["index"] == {"pages": len(expected) + 2, "public": False, "up_to_date": True, "fault": None}
    assert found(tmp_path / "rebuilt", "walrus", site=site) == expected


def test_excluded_pages_leave_even_if_nothing_leads_to_them_any_more(copy, site):
    copy.crawl(site.url, "--name", "zoo", "--processes", 1, "--exclude", "/docs/")

    assert found(copy.data, "walrus", site=site) == [path for path in EVERYTHING if "/docs/" not in path]


def test_reparse_leaves_the_index_right_and_delete_removes_it(copy, site):
    crawler.reparse(data=copy.data)
    assert found(copy.data, "walrus", site=site) == EVERYTHING
    assert crawler.status(data=copy.data)["index"]["up_to_date"]

    crawler.delete("zoo", data=copy.data)

    assert found(copy.data, "walrus") is None
    assert [path for path in copy.data.glob("*/indexes/**/*") if path.is_file()] == []


def test_no_index_removes_it_and_reindex_brings_it_back_private_after_credentials(copy, site):
    options = {"name": "zoo", "processes": 1, "data": copy.data}
    assert crawler.crawl(site.url, index=False, auth="ann:secret", **options)["index"] is None
    assert found(copy.data, "walrus") is None
    crawler.crawl(site.url, reset=["auth"], **options)

    assert copy.cli("reindex").stderr == f"zoo: {len(EVERYTHING) + 1} pages in its private index.\n"

    assert found(copy.data, "walrus", site=site) == EVERYTHING
    assert copy.cli("publish").stderr == f"zoo: {len(EVERYTHING) + 1} pages in its public index.\n"


def test_the_command_shows_results_and_lets_no_page_drive_the_terminal(crawled, site):
    result = crawled[0].cli("search", "narwhal")

    title, url, snippet = result.stdout.strip().split("\n")
    assert (title[:6], url, result.stderr) == ("1. Odd", f"   {site.origin}/odd", "1 result.\n")
    assert "narwhal" in snippet
    assert (title + snippet).isprintable()
    assert crawled[0].cli("search", "narwhol").stderr.endswith("Did you mean: narwhal\n")


def test_the_command_pages_and_filters_as_json(crawled, site):
    def search(*arguments):
        answer = json.loads(crawled[0].cli("search", "--json", *arguments).stdout)
        return answer["total"], [hit["url"].removeprefix(site.origin) for hit in answer["results"]]

    total, last = search("walrus", "--limit", 3, "--offset", len(EVERYTHING) - 1)
    assert (total, len(last)) == (len(EVERYTHING), 1)
    assert search("walrus", "--type", "text", "--name", "zoo") == (1, ["/notes"])
    assert search("-hippo", "walrus", "-narwhal")[0] == len(EVERYTHING) - 1
    assert search('\udcff "(', "--", "--narwhal")[0] in (0, 1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--name", "zo"], "There is no search index named 'zo'. Did you mean 'zoo'?"),
        (["--type", "doc"], "There is no type 'doc'. Choose from"),
        (["--limit", 0], "Bad --limit: it should be a whole number from 1 to 100."),
        (["--data", "nowhere"], "Make one with `crawler crawl URL`"),
        (["--jsno"], "--jsno"),
    ],
)
def test_a_mistake_gets_one_line(crawled, arguments, complaint):
    assert complaint in one_line(crawled[0].cli("search", "walrus", *arguments, status=2))


def test_pages_are_found_while_the_run_goes_on_and_a_kill_loses_none(laptop, serve):
    routes = tree(30)
    gate, site = Gate(routes, "/p/29"), serve(routes)
    command = laptop.spawn("crawler", "crawl", site.url, "--rate", 0, "--processes", 1, "--timeout", 120)

    wait_until(lambda: found(laptop.data, words(3, 1), site=site) == ["/p/3"], "a page to be found")

    assert crawler.status(data=laptop.data)["state"] == "running"
    command.signal_all(signal.SIGKILL)
    wait_until(lambda: not command.family(), "its processes to end")
    gate.open()
    assert laptop.crawl(site.url, "--processes", 1)["run"] == 1
    assert found(laptop.data, "page", site=site) == sorted(routes)
