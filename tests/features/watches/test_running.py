"""Watches in real processes."""

import json

import crawler
from tests.support.deployment import wait_until
from tests.support.site import Gate, Reply


def seen(changes):
    return sorted((each["watch"], each["kind"]) for each in changes)


def test_once_suits_cron(laptop, serve):
    site, dead = serve({"/": lambda hit: f"<p>Price {hit.nth}", "/gone": Reply(status=404)}), serve({"*": b""})
    for name, url in {"price": site.url, "gone": f"{site.origin}/gone"}.items():
        crawler.add_watch(url, name=name, interval="1h", data=laptop.data)
    result = laptop.cli("watch", "run", "--once", "--rate", 0, status=1)
    assert seen(map(json.loads, result.stdout.splitlines())) == [("price", "added")]
    assert result.stderr == "gone failed: HTTP 404.\n"

    crawler.add_watch(dead.url, name="dead", data=laptop.data)
    crawler.add_watch(f"{site.origin}/gone", name="new", data=laptop.data)
    assert list(crawler.watch(once=True, only_due=True, robots=False, data=laptop.data)) == []
    polls = {each["name"]: (each["polls"], each["failures"]) for each in crawler.list_watches(data=laptop.data)}
    assert polls == {"dead": (1, 1), "gone": (1, 1), "new": (1, 1), "price": (1, 0)}


def test_two_runs_that_overlap_both_see_every_watch_polled(laptop, serve):
    gate = Gate(routes := {"/slow": "<p>At last", "/": lambda hit: f"<p>Price {hit.nth}"}, "/slow")
    site = serve(routes)
    for name in ("", "slow"):
        crawler.add_watch(site.url + name, name=name or "price", interval="1h", data=laptop.data)
    first = laptop.spawn("crawler", "watch", "run", "--once", "--rate", 0)
    gate.wait()
    wait_until(lambda: "added" in first.output, "the first poll")

    second = crawler.watch(once=True, data=laptop.data)
    assert seen([next(second)]) == [("price", "changed")]
    gate.open()
    assert seen(second) == [("slow", "added")]
    assert first.wait() == 0, first.output
    assert sorted(site.paths) == ["/", "/", "/slow"]


def test_a_cluster_polls_a_watch_and_reports_to_its_feed_and_its_webhook(cluster, serve, receiver, monkeypatch):
    site = serve({"/": "<p class=price>£10"})
    targets = {"webhook": receiver.url, "webhook_secret": "env:HOOK", "targets": [{"url": site.url, "interval": "1h"}]}
    (file := cluster.folder / "targets.yaml").write_text(json.dumps(targets))
    for name in (name for name in cluster.environment if name.startswith("CRAWLER_")):
        monkeypatch.setenv(name, cluster.environment[name])
    crawler.add_watches(file)
    cluster.worker("fetch,parse", "--concurrency", 2, HOOK="sesame")
    wait_until(lambda: receiver.posts, "the first poll's call")

    site.routes["/"] = "<p class=price>£12"
    assert [each["diff"] for each in crawler.watch(once=True)] == ["-£10\n+£12"]
    assert [each for post in receiver.posts for each in post.json["changes"]] == list(crawler.changes("watches"))
    assert [post.is_signed_with(b"sesame") for post in receiver.posts] == [True, True]
