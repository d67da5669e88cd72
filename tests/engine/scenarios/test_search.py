"""What a crawl's search finds, as the site changes and the crawl is run again, rebuilt and deleted."""

import json
import shlex
import shutil
import signal
from contextlib import closing

import pytest

import crawler
from crawler.features.search.index import versions
from crawler.store.folder import FolderStore
from tests.support.deployment import Deployment, one_line, wait_until
from tests.support.searching import found
from tests.support.site import Gate, Reply, Site, page, plain, redirect, tree, words
from tests.support.web import hub

NOINDEX = '<meta name="robots" content="noindex">'
FATES = ["/404", "/410", "/500", "/changed", "/docs/", "/forbidden", "/hidden", "/moved", "/same"]
STAYING = ["/abroad", "/notes", "/odd", "/original", "/sequel", "/twin", "/twin-titled"]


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
        "/twin-titled": walrus("twin", head="<title>Manatee</title>"),
        "/print": walrus("original", head=canonical("/original")) + "<p>Printed on 2026-03-01",
        "/sequel": walrus("original", head=canonical("/original")) + "<p>Also a dugong",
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
    expected += ["/sequel", "/twin-copy", "/twin-titled"]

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


def test_an_edit_of_the_canonical_page_alone_hides_and_shows_those_that_name_it(copy, site):
    site.routes["/original"] = walrus("other words")
    copy.crawl(site.url, "--name", "zoo", "--processes", 1)
    assert found(copy.data, words("original", 1), site=site) == ["/print", "/sequel"]

    site.routes["/original"] = walrus("original") + "<p>Also a dugong<p>As of 2026-04-01"
    copy.crawl(site.url, "--name", "zoo", "--processes", 1)
    assert found(copy.data, words("original", 1), site=site) == ["/original"]


def newest_version(data):
    store = FolderStore(data / "store")
    (crawl,) = (data / "store" / "crawls").iterdir()
    return versions.read(store, crawl.name, versions.newest_of(store, crawl.name))


def test_reindex_keeps_boosts_and_synonyms_with_no_request_and_builds_again_only_for_boosts(copy, site, tmp_path):
    first = newest_version(copy.data)
    hits = len(site.hits)

    copy.cli("reindex", "--synonyms", "walrus,sea  horse", "--synonyms", "k8s, kubernetes")
    with_synonyms = newest_version(copy.data)
    assert with_synonyms.synonyms == ["walrus, sea horse", "k8s, kubernetes"]
    assert (with_synonyms.generation, with_synonyms.snapshot) == (first.generation, first.snapshot)
    assert found(copy.data, "sea horse", site=site) == EVERYTHING

    tuning = {"boost": ["/docs/deep=0.5", "/docs/=3"], "synonyms": with_synonyms.synonyms}
    status = crawler.reindex("zoo", boost={"/docs/deep": 0.5, "/docs/": 3}, data=copy.data)
    assert status["options"].items() >= tuning.items()
    assert newest_version(copy.data).generation != first.generation
    ranked = [
        hit["url"].removeprefix(site.origin) for hit in crawler.search("walrus", limit=100, data=copy.data)["results"]
    ]
    assert (ranked[0], ranked[-1]) == ("/docs/", "/docs/deep")

    (rebuilt,) = crawler.rebuild(source=copy.data, data=tmp_path / "rebuilt")
    assert rebuilt["options"].items() >= tuning.items()
    assert newest_version(tmp_path / "rebuilt").synonyms == tuning["synonyms"]

    assert "dropped --synonyms 'walrus, sea horse'" in copy.cli("reindex", "--synonyms", "k8s, kubernetes").stderr
    assert tuning.keys().isdisjoint(crawler.reindex(reset=["boost", "synonyms"], data=copy.data)["options"])
    assert newest_version(copy.data).synonyms == []
    assert crawler.search("sea horse", exact=True, data=copy.data)["total"] == 0
    assert len(site.hits) == hits
    with pytest.raises(crawler.UsageError, match="Give --reset rate to `crawler crawl`"):
        crawler.reindex(reset="rate", data=copy.data)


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

    title, url, snippet, *_ = result.stdout.split("\n")
    assert (title[:6], url.partition("#")[0], result.stderr) == ("1. Odd", f"   {site.origin}/odd", "1 result.\n")
    assert "narwhal" in snippet
    assert (title + snippet).isprintable()
    assert "1 result.\nShowing results for: narwhal\n" in crawled[0].cli("search", "narwhol").stderr
    assert crawled[0].cli("search", "narwhol", "--exact").stderr == "0 results.\nDid you mean: narwhal\n"


def test_flags_reach_the_search_as_typed_and_the_remedy_for_an_unknown_one_works(crawled):
    def answer(*arguments):
        return json.loads(crawled[0].cli(*arguments).stdout)

    assert answer("search", "git", "commit", "-m", "-rf", "-h", "--json")["query"] == "git commit -m -rf -h"
    assert answer("search", "--amend a commit", "--json")["query"] == "--amend a commit"

    refusal = one_line(crawled[0].cli("search", "walrus", "--json", "it's", "--amend", "--limit", 2, status=2))
    remedied = answer(*shlex.split(refusal.partition("run: crawler ")[2]))
    assert (remedied["query"], len(remedied["results"])) == ("walrus it's --amend", 2)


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
        (["--jsno"], "No such option: --jsno. Did you mean --json?"),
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
