"""A run's ending and its exit status can be believed, on one machine and on the cluster."""

import json
import logging
import subprocess

import pytest

import crawler
from crawler.core.notes import Cause, Note
from crawler.core.states import RunState
from crawler.engine.pages import parse
from crawler.engine.runs.start import start_due
from crawler.models import runs
from tests.engine.freshness.recrawling import DAY, on_both, on_sqlite, star  # noqa: F401
from tests.support.deployment import wait_until
from tests.support.servers import find_program
from tests.support.site import Gate, Reply, page, plain, redirect, refusing_port, tree, words


@pytest.fixture(params=["laptop", "cluster"])
def anywhere(request):
    deployment = request.getfixturevalue(request.param)
    if request.param == "cluster":
        deployment.worker("fetch,parse", "-c", 2)
    return deployment


def program(name):
    return find_program("initdb").resolve().with_name(name)


def test_seeds_are_judged_by_their_share_and_no_start_passes_over_the_live_ones(anywhere, serve):
    sites = [serve({"/": page(text=words(number))}) for number in range(3)]
    with refusing_port() as port:
        dead = f"http://127.0.0.1:{port}/"
        seeds = [*(site.url for site in sites), dead]

        assert anywhere.crawl(*seeds, "--retries", 0)["state"] == "complete"
        record = anywhere.records()[dead]
        assert (record["state"], record["reason"]) == ("failed", "connect")
        assert "could not be reached" in record["error"]

        sites[1].routes["/"] = Reply(status=403)
        for run in (2, 3):
            status = anywhere.crawl(*seeds, status=1)
            assert (status["state"], status["run"]) == ("blocked", run)
            assert status["note"].startswith("2 of the seeds' 4 sites gave nothing")
        assert "could not be reached" in anywhere.records()[dead]["error"]
    assert sites[0].paths == ["/"] * 3


def test_seeds_that_redirect_count_where_they_end(laptop, serve):
    home = serve({"/": page(text="home")})
    old = [serve({"/": redirect(home.url, 301)}) for _ in range(3)]
    assert laptop.crawl(*(site.url for site in old))["state"] == "complete"


def test_a_hook_that_fails_on_most_pages_fails_the_run(anywhere, serve):
    hook = anywhere.folder / "mine.py"
    hook.write_text("def read(page):\n    if page.depth:\n        return {}[page.url]\n    1 / 0\n")
    site = serve(tree(12))

    result = anywhere.cli("crawl", site.url, "--rate", 0, "--page-hook", "mine.py:read", "--json", status=1)

    assert json.loads(result.stdout)["state"] == "failed"
    assert "The commonest fault: the page hook raised KeyError: 'http" in result.stderr
    assert "(mine.py, line 3)" in result.stderr


def test_most_pages_means_most_of_those_that_the_hook_is_given(laptop, serve):
    (laptop.folder / "mine.py").write_text("def read(page):\n    assert not page.url.endswith(('/1', '/2'))\n")
    site = serve(tree(12))
    assert laptop.crawl(site.url, "--page-hook", "mine.py:read")["state"] == "complete"
    assert laptop.crawl(site.url, "--keep", "/p/[123]$", status=1)["state"] == "failed"


def test_a_url_hook_that_fails_on_most_urls_fails_the_run(laptop, serve):
    (laptop.folder / "mine.py").write_text("def allow(url):\n    return url.host\n")
    status = laptop.crawl(serve(tree(12)).url, "--url-hook", "mine.py:allow", status=1)
    assert status["state"] == "failed" and "AttributeError" in status["commonest_error"]


def test_a_fault_of_our_own_is_logged_and_is_no_page_s_failure(both, monkeypatch, caplog):
    site = both.first(star(3))
    site.routes["/1"] += "<p>More"
    fingerprint = parse.fingerprint
    with monkeypatch.context() as patch, caplog.at_level(logging.ERROR):
        patch.setattr(parse, "fingerprint", lambda text: fingerprint(None if "More" in text else text))
        assert (both.again(), both.run.state, both.run.counts.failed) == ({}, "failed", 0)

    assert "Traceback" in caplog.text and "AttributeError" in caplog.text
    assert (both.export["/1"]["reason"], both.export["/1"]["live"]) == ("internal_error", True)
    assert (both.again(), both.run.state) == ({"/1": "changed"}, "complete")


def test_a_schedule_that_cannot_start_says_so(both):
    both.first(star(1), every="daily")
    both.db.write(runs.change, both.run.id, note=Note(Cause.REBUILDING))
    both.let_pass(2 * DAY)

    start_due(both.db)
    assert "being rebuilt" in crawler.status(data=both.data)["schedule_fault"]

    both.db.write(runs.change, both.run.id, note=None)
    start_due(both.db)
    assert (both.run.state, crawler.status(data=both.data)["schedule_fault"]) == (RunState.RUNNING, None)


def test_a_day_s_retry_after_ends_every_run_at_once_and_says_until_when(anywhere, serve):
    site = serve({"/robots.txt": plain(""), "*": Reply("Later", 429, {"Retry-After": 86400})})

    first = anywhere.crawl(site.url, "--name", "first", status=1)
    resumed = json.loads(anywhere.cli("resume", "first", "--json", status=1).stdout)
    second = anywhere.crawl(site.url, "--name", "second", status=1)

    assert [status["state"] for status in (first, resumed, second)] == ["blocked"] * 3
    assert all("asked us to wait until 20" in status["note"] for status in (first, resumed, second))
    assert site.paths == ["/"]


def test_crawl_host_holds_for_a_seed_s_redirect(laptop, serve):
    other = serve({"/": page(text="elsewhere")}, address="127.0.0.2")
    site = serve({"/": redirect(other.url)})

    status = laptop.crawl(site.url, "--crawl-host", "127.0.0.1", "--allow-private", status=1)

    assert (status["state"], other.hits) == ("blocked", [])
    assert "--crawl-host" in status["note"]


@pytest.mark.parametrize("dedup", ["exact", "bloom"])
@pytest.mark.parametrize("keeps_workers", [False, True], ids=["restored", "failed over"])
def test_a_database_that_goes_back_in_time_beside_the_same_redis_loses_no_page(cluster, serve, dedup, keeps_workers):
    routes = tree(120, fan=3)
    early, late = Gate(routes, "/p/1", "/p/2", "/p/3"), Gate(routes, "/p/119")
    site = serve(routes)
    url, dump = cluster.environment["CRAWLER_DATABASE_URL"], cluster.folder / "early.dump"
    worker = cluster.worker("fetch,parse", "-c", 2)
    cluster.cli("crawl", site.url, "--rate", 0, "--dedup", dedup, "--no-index", "--detach")
    early.wait()
    subprocess.run([program("pg_dump"), "--format=custom", f"--file={dump}", url], check=True)
    early.open()
    late.wait()
    wait_until(lambda: cluster.status()["counts"]["done"] >= 110, "most of the pages")

    if not keeps_workers:
        worker.kill_all()
    restore = [program("pg_restore"), "--clean", "--single-transaction", "--no-owner", f"--dbname={url}", dump]
    wait_until(lambda: subprocess.run(restore, capture_output=True).returncode == 0, "a restore with no deadlock")
    subprocess.run([program("psql"), url, "-c", "UPDATE leases SET expires_at = 0"], check=True)  # To spare the wait.
    late.open()
    if not keeps_workers:
        cluster.worker("fetch,parse", "-c", 2)

    wait_until(lambda: cluster.status()["state"] != "running", "the run to end")
    assert (cluster.status()["state"], cluster.records(site).keys()) == ("complete", routes.keys())


def test_crawl_host_holds_for_a_watch_s_redirect(laptop, serve):
    other = serve({"/": page(text="elsewhere")}, address="127.0.0.2")
    laptop.cli("watch", "add", serve({"/": redirect(other.url)}).url, "--crawl-host", "127.0.0.1")

    laptop.cli("watch", "run", "--once", "--allow-private", status=1)

    assert "--crawl-host does not name" in laptop.cli("watch", "list").stdout
    assert other.hits == []


def test_a_run_in_which_most_pages_fail_is_no_success(crawl):
    crawl.first(star(30) | {f"/{number}": Reply(status=500) for number in range(25)}, cooldown=1)
    assert (crawl.run.state, str(crawl.run.note)) == ("blocked", "25 of its 31 pages failed.")


@pytest.mark.parametrize(
    ("body", "options", "state"),
    [
        ("<noscript>You need to enable JavaScript to run this app.</noscript>", {}, "blocked"),
        ('<a href="#/guide"></a>', {}, "blocked"),
        ("<p>Opening in May", {}, "complete"),
        ('<b data-price="3"></b>', {"field": "price=b::attr(data-price)"}, "complete"),
    ],
)
def test_a_run_that_got_only_empty_shells_is_no_success(crawl, body, options, state):
    crawl.first({"/": f'<title>App</title>{body}<script src="/app.js"></script>'}, **options)
    assert crawl.run.state == state


def test_an_edited_hook_is_given_the_pages_that_have_not_changed(laptop, serve):
    site, hook = serve(tree(3)), laptop.folder / "mine.py"
    for edition in (1, 2):
        hook.write_text(f"def read(page):\n    return {{'edition': {edition}}}\n")
        status = laptop.crawl(site.url, "--page-hook", "mine.py:read")
    assert [record["data"] for record in laptop.records().values()] == [{"edition": 2}] * 3
    assert status["changes"] == {"added": 0, "changed": 0, "removed": 0}
