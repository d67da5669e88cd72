"""Schedules from the command line, Python and HTTP, and under the server."""

import json
import threading

import pytest

import crawler
from crawler.core.notes import Cause, Note
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.models import crawls, runs
from crawler.ui.server.config import Config
from crawler.web.schedule_runner import ScheduleRunner
from tests.engine.schedules.support import DAY, QUICK, asked, linked
from tests.support.deployment import wait_until
from tests.support.site import page, words
from tests.web.support import BEARER, KEY, client_of


@pytest.fixture
def site(serve):
    return serve(linked(home="a", a=""))


@pytest.fixture
def today(world):
    """For what reads the real clock."""
    world.db.now = world._real_now
    return world


def ended(data, run, name="crawl"):
    def look():
        status = crawler.status(name, data=data)
        return (status["run"], status["state"]) == (run, "complete")

    wait_until(look, f"the end of run {run}")


def test_the_command_says_what_is_not_due_and_that_nothing_would_start_the_schedule(today, laptop, site):
    today.crawl(site.url, every="weekly")
    asked(site)
    common = ("--name", "crawl", "--data", today.settings.data, "--processes", 1, "--json")
    result = laptop.cli("crawl", site.url + "a", "--single", *common)
    assert f"{site.url}a is not due until" in result.stderr
    assert "Nothing is running that would start it" in result.stderr
    assert (json.loads(result.stdout)["start"]["queued"], asked(site)) == ([], [])


def test_python_forces_a_single_page(today, site):
    today.crawl(site.url, every="weekly")
    asked(site)
    status = crawler.crawl(site.url, name="crawl", single=True, force=True, processes=1, data=today.settings.data)
    assert (status["start"]["queued"], asked(site)) == ([site.url], ["/"])


def test_http_answers_with_what_is_due(today, site):
    today.crawl(site.url, every="weekly")
    asked(site)
    with client_of(today.settings.data, BEARER, key=KEY) as client:
        answer = client.post("/api/crawls", json={"name": "crawl", "url": site.url}).json()["start"]
        assert (answer["queued"], answer["pages_due"], answer["pages_not_due"]) == ([], 0, 2)
        ended(today.settings.data, 2)
        answer = client.post("/api/crawls", json={"name": "crawl", "url": site.url, "force": True}).json()["start"]
        assert answer["queued"] == [site.url]
        ended(today.settings.data, 3)
        assert client.post("/api/crawls/crawl/unschedule").json()["next_run_at"] is None
    assert asked(site) == ["/", "/a"]


def test_the_server_resumes_an_interrupted_run_and_starts_a_due_one_past_one_that_cannot_start(
    today, serve, site, caplog
):
    database, data, other = today.db, today.settings.data, serve(linked(home=""))
    broken = start(database, submit(other.url, {"name": "broken", "every": "daily"}), is_local=True)
    database.write(runs.change, broken.run.id, state="cancelled", note=Note(Cause.REBUILDING))
    database.write(crawls.set_next_run, broken.crawl.id, database.now() - DAY)
    start(database, submit(other.url, QUICK | {"name": "interrupted", "every": "daily"}), is_local=True)
    today.declare(site.url, every="daily")
    ScheduleRunner(Config(str(data)), threading.Event()).tick(database)
    ended(data, 1)
    ended(data, 1, "interrupted")
    assert (asked(site), asked(other)) == (["/", "/a"], ["/"])
    wait_until(lambda: "interrupted: run 1 is complete: 1 done" in caplog.text, "its ending to be logged")


@pytest.mark.parametrize(
    ("hook", "secret", "status", "reason"),
    [
        ("{here}", "s", 403, "--allow-private"),
        ("env:HOOK", "s", 403, "--allow-env"),
        ("env:HOOK", "env:SECRET", 403, "--allow-env"),
        ("ftp://127.0.0.1/", "s", 400, "Bad --webhook"),
    ],
)
def test_a_webhook_given_over_http_needs_the_servers_leave(today, site, hook, secret, status, reason):
    today.crawl(site.url)
    request = {"name": "crawl", "webhook": hook.format(here=site.url), "webhook_secret": secret}
    with client_of(today.settings.data, BEARER, key=KEY) as client:
        answer = client.post("/api/crawls", json=request)
    assert (answer.status_code, today.run.number) == (status, 1)
    assert reason in answer.text


def test_http_pages_through_the_changes_and_confirms_held_removals(today, serve):
    leaves = {f"/p/{number}": page(text=words(number)) for number in range(24)}
    site = serve(leaves | {"/": page(*leaves, text="Home")})
    today.crawl(site.url)
    site.routes = {"/": site.routes["/"]}
    today.crawl()

    def read(**since):
        answer = client.get("/api/crawls/crawl/changes", params={"limit": 10, **since}).json()
        items, cursor = read(since=answer["cursor"]) if answer["has_more"] else ([], answer["cursor"])
        return answer["items"] + items, cursor

    with client_of(today.settings.data, BEARER, key=KEY) as client:
        added, cursor = read()
        assert sorted(each["url"] for each in added) == sorted(site.origin + path for path in ["/", *leaves])
        assert read(since=cursor) == ([], cursor)
        assert client.get("/api/crawls/crawl").json()["held_removals"] == 24
        assert client.post("/api/crawls/crawl/confirm").json()["held_removals"] == 0
        assert [each["kind"] for each in read(since=cursor)[0]] == ["removed"] * 24
        assert client.get("/api/crawls/crawl/changes?since=nonsense").status_code == 400
