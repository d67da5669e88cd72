"""When watches are polled, and how they share hosts."""

import random
from contextlib import closing
from statistics import mean
from threading import Thread

import pytest

from crawler.core.options import check
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import Submission
from crawler.features.watches.intervals import delay, next_interval
from crawler.features.watches.target import Target
from crawler.models import global_rate, tables
from tests.features.watches.rig import Watcher
from tests.support.deployment import wait_until
from tests.support.site import Gate, Reply, page, redirect, words


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [60, 96, 153.6, 61.44, 24.576, 9.8304]),
        ({"interval": 10, "slower": 3, "faster": 0.1, "min_interval": 2, "max_interval": "1m"}, [10, 30, 60, 6, 2, 2]),
    ],
)
def test_the_interval_grows_while_nothing_changes_and_shrinks_on_a_change(watcher, serve, options, expected):
    watcher.add(serve({"/": lambda hit: page(text=words(max(hit.nth, 3)))}).url, **options)
    waits = []
    for _ in expected:
        watcher.poll()
        waits.append(watcher["it"].next_at - watcher["it"].polled_at)
    assert waits == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("jitter", "spread"), [("decorrelated", 0.5), ("equal", 0.25), ("none", 0)])
def test_jitter_stays_near_the_interval_and_a_busy_target_ends_up_polled_often(jitter, spread):
    target, chance = Target(jitter=jitter), random.Random(6)
    for _ in range(30):
        interval = wait = chance.uniform(1, 3600)
        waits = []
        for has_changed in [chance.random() < 0.3 for _ in range(60)] + [True] * 40:
            interval = next_interval(target, interval, has_changed=has_changed)
            waits.append(wait := delay(target, interval, wait, chance.random()))
            assert max(interval * (1 - spread), 1) <= wait <= min(interval * (1 + spread), 3600)
        assert mean(waits[-30:]) < 1.3
    steady = [wait := delay(target, 60, wait, chance.random()) for _ in range(2000)]
    assert mean(steady) == pytest.approx(60, rel=0.03)


def test_a_watch_asks_conditionally_and_survives_a_restart(watcher, serve):
    def answer(hit):
        return Reply(status=304) if "if-none-match" in hit.headers else Reply("<p>Tea", headers={"ETag": '"1"'})

    site = serve({"/": answer})
    watcher.add(site.url)
    watcher.poll()
    with closing(Watcher(watcher.settings)) as again:
        again.share(allow_private=True)
        assert [each["kind"] for each in again.work()] == ["added"]
        assert site.paths == ["/"]
        assert again.poll() == []
        assert (again["it"].seconds, again["it"].failures) == (96, 0)
    assert site.hits[-1].headers["if-none-match"] == '"1"'


def test_a_redirect_to_another_file_with_the_same_etag_is_a_change(watcher, serve):
    def file(hit):
        return Reply(status=304) if "if-none-match" in hit.headers else Reply(f"<p>{hit.path}", headers={"ETag": '"1"'})

    watcher.add(serve({"/": lambda hit: file(hit) if hit.nth == 1 else redirect(f"/v{hit.nth}"), "*": file}).url)
    watcher.poll()
    assert [each["diff"] for each in watcher.poll() + watcher.poll()] == ["-/\n+/v2", "-/v2\n+/v3"]


def test_polling_leaves_nothing_behind(anywhere, serve):
    def sizes():
        names = tables.metadata.tables.keys() - {"samples"}  # That one is a ring.
        return {name: anywhere.value(f"SELECT count(*) FROM {name}") for name in names}, len(anywhere.stored())

    files = serve({"*": "<p>The same file"})
    site = serve({"/": lambda hit: redirect(f"/next?{hit.nth}"), "*": lambda hit: redirect(files.origin + hit.path)})
    anywhere.add(site.url)
    anywhere.poll()
    before = sizes()
    assert anywhere.poll() + anywhere.poll() == []
    assert (sizes(), files.paths) == (before, ["/next?1", "/next?2", "/next?3"])
    assert anywhere.is_idle
    anywhere.remove()
    assert anywhere.value("SELECT count(*) FROM urls WHERE kind = 3") == 0


def test_a_slow_target_delays_no_other(watcher, serve):
    gate = Gate(routes := {"/slow": "<p>At last", "/quick": "<p>Tea"}, "/slow")
    site = serve(routes)
    watcher.add(f"{site.origin}/quick", interval=1, max_interval=1)
    watcher.poll()
    watcher.add(f"{site.origin}/slow", "slow")
    (fetcher := Thread(target=watcher.fetch)).start()
    gate.wait()
    for polls in (2, 3):
        watcher.let_pass(1)
        wait_until(lambda polls=polls: watcher.parse() or watcher["it"].polls >= polls, "the quick one")
    assert watcher["slow"].polls == 0
    gate.open()
    fetcher.join()


def test_one_broken_target_does_not_pause_its_host(watcher, serve):
    site = serve({"/broken": Reply(status=500), "/": "<p>Tea"})
    watcher.add(site.url, "good", interval="1h")
    watcher.work()
    watcher.add(f"{site.origin}/broken", interval=1)
    for _ in range(7):
        watcher.poll()
    assert watcher["it"].failures == 7
    assert watcher.value("SELECT not_before FROM hosts") == 0


@pytest.mark.parametrize(
    ("reply", "polls", "cause"),
    [(Reply(status=429, headers={"Retry-After": "60"}), 1, "retry_after"), (Reply(status=500), 5, "cooldown")],
)
def test_a_pause_that_a_watch_brings_on_holds_for_a_crawl_too(watcher, serve, reply, polls, cause):
    site = serve({"/": reply})
    watcher.share(global_rate=500)
    watcher.add(site.url, interval=1)
    for _ in range(polls):
        watcher.poll()
    assert watcher.value("SELECT waiting FROM hosts").startswith(cause)

    submission = Submission("crawl", [site.url], check({"rate": 0, "index": False}))
    watcher.crawl_id = start(watcher.db, submission, is_local=True).crawl.id
    site.routes["/"] = "<p>Tea"
    watcher.work()
    assert len(site.paths) == polls
    assert watcher.db.read(global_rate.global_limit) == (500, 1)
    watcher.let_pass(61)
    watcher.work()
    assert watcher.run.counts.done == 1
