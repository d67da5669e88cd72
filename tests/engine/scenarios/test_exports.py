"""What one crawl stored, as `export`, `status` and `list` show it."""

import csv
import hashlib
import io
import json
from contextlib import closing

import pytest

from tests.support.deployment import Deployment, one_line
from tests.support.site import Reply, Site, page, plain, redirect, words

FORMULA = '=HYPERLINK("x", "a, b")'


@pytest.fixture(scope="module")
def other():
    with closing(Site({"*": page()})) as site:
        yield site


@pytest.fixture(scope="module")
def site(other):
    inside = ["/formula", "/formula#part", "/long", "/old", "/gone", "/broken", "/private", "/photo.jpg"]
    outside = [other.url, other.url + "a.zip", "mailto:ann@example.org", "tel:+15550100", "javascript:void(0)"]
    routes = {
        "/robots.txt": plain("User-agent: *\nDisallow: /private"),
        "/": page(*inside, *outside, text="Grüße", head="<title>Home</title>"),
        "/formula": page(text="@SUM(A1)", head=f"<title>{FORMULA}</title>"),
        "/long": page(text=words("more than a pipe holds", 40_000)),
        "/old": redirect("/new", 301),
        "/new": page(text="moved"),
        "/broken": Reply("oops", 500),
    }
    with closing(Site(routes)) as site:
        yield site


@pytest.fixture(scope="module")
def crawled(tmp_path_factory, site):
    with closing(Deployment(tmp_path_factory.mktemp("exports"))) as laptop:
        laptop.crawl(site.url, "--name", "shop", "--retries", 0)
        yield laptop


@pytest.fixture(scope="module")
def records(crawled, site):
    return crawled.records(site)


def test_every_url_in_scope_has_an_outcome(records):
    assert {path: (record["state"], record["reason"], record["status"]) for path, record in records.items()} == {
        "/": ("done", None, 200),
        "/formula": ("done", None, 200),
        "/long": ("done", None, 200),
        "/old": ("done", None, 301),
        "/new": ("done", None, 200),
        "/gone": ("done", None, 404),
        "/broken": ("failed", records["/broken"]["reason"] or "some reason", 500),
        "/private": ("skipped", "robots", None),
        "/photo.jpg": ("skipped", "file", None),
    }


def test_files_forbidden_pages_and_other_sites_are_not_requested(crawled, site, other):
    assert sorted(site.paths) == ["/", "/broken", "/formula", "/gone", "/long", "/new", "/old"]
    assert other.hits == []


def test_a_record_describes_its_page(records, site):
    home = records["/"]

    assert (home["title"], home["content_type"], home["depth"], home["found_on"]) == ("Home", "text/html", 0, None)
    assert "Grüße" in home["text"]
    assert home["size"] == len(site.routes["/"].encode())
    assert home["fingerprint"] == hashlib.sha256(home["text"].encode()).hexdigest()
    assert home["fetched_at"].endswith("Z")
    assert (records["/long"]["depth"], records["/long"]["found_on"]) == (1, site.url)
    assert (records["/old"]["redirect_to"], records["/new"]["depth"]) == (site.url + "new", 1)
    assert records["/private"].keys() == home.keys()


def test_links_are_classified(records, site, other):
    kinds = {link["url"]: link["kind"] for link in records["/"]["links"]}

    assert kinds[site.url + "long"] == "internal"
    assert kinds[site.url + "photo.jpg"] == "internal_file"
    assert kinds[other.url] == "external"
    assert kinds[other.url + "a.zip"] == "external_file"
    assert kinds["mailto:ann@example.org"] == "mailto"
    assert kinds["tel:+15550100"] == "tel"
    assert kinds["javascript:void(0)"] == "other"


def test_csv_has_the_same_urls_and_no_live_formula(crawled, records, site):
    output = crawled.cli("export", "-o", "pages.csv")
    text = (crawled.folder / "pages.csv").read_text(encoding="utf-8")
    limit = csv.field_size_limit(10**6)
    rows = {row["url"].removeprefix(site.origin): row for row in csv.DictReader(io.StringIO(text))}
    csv.field_size_limit(limit)

    assert "9 records" in one_line(output)
    assert rows.keys() == records.keys()
    assert rows["/formula"]["title"] == "'" + FORMULA
    assert rows["/formula"]["text"].startswith("'@SUM")
    assert crawled.cli("export", "--format", "csv").stdout == text


def test_an_export_may_be_cut_short_by_its_reader(crawled):
    result = crawled.run("bash", "-c", "set -o pipefail; crawler export | head -c 1")

    assert (result.stdout, result.stderr) == ("{", "")


def test_an_export_that_cannot_be_written_says_so(crawled):
    assert "missing/pages.jsonl" in one_line(crawled.cli("export", "-o", "missing/pages.jsonl", status=1))
    assert "Cannot write" in one_line(crawled.run("sh", "-c", "touch kept; crawler export 1<kept", status=1))


def test_status_and_list_agree_with_the_export(crawled):
    status = crawled.status()

    assert status["counts"] == {"queued": 0, "fetching": 0, "fetched": 0, "done": 6, "failed": 1, "skipped": 2}
    assert status["skipped"] == {"file": 1, "robots": 1}
    assert json.loads(crawled.cli("list", "--json").stdout) == [status]
    assert crawled.cli("list").stdout.splitlines()[1].split()[:6] == ["shop", "complete", "1", "6", "1", "0"]
    assert "HTTP 404: 1" in crawled.cli("status", "shop").stdout


def test_a_mistyped_name_gets_a_suggestion(crawled):
    assert "Did you mean 'shop'?" in one_line(crawled.cli("export", "shpo", status=2))
