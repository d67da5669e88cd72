"""Pause, resume, cancel, retry and delete."""

from tests.support.deployment import next_commands, one_line, wait_until
from tests.support.site import Reply, page, tree


def under_way(laptop, site):
    command = laptop.spawn("crawler", "crawl", site.url, "--name", "slow", "--rate", 10)
    wait_until(lambda: len(site.paths) >= 3, "the first pages")
    return command


def test_a_paused_crawl_goes_on_where_it_was(laptop, serve):
    site = serve(tree(200))
    command = under_way(laptop, site)

    assert "crawler resume slow" in next_commands(laptop.cli("pause").stderr)
    command.wait()
    assert "slow: paused" in command.output
    assert command.family() == []
    assert len(site.paths) < 200

    status = laptop.crawl("--name", "slow")
    assert (status["state"], status["run"]) == ("complete", 1)
    assert sorted(site.paths) == sorted(site.routes)
    assert "not running" in one_line(laptop.cli("pause", status=2))


def test_a_cancelled_run_keeps_its_pages_and_is_not_resumed(laptop, serve):
    site = serve(tree(200))
    command = under_way(laptop, site)

    laptop.cli("cancel")

    assert command.wait() == 1
    assert "slow: cancelled" in command.output
    assert laptop.records(site)["/"]["title"] == "Page 0"
    assert "nothing to resume" in one_line(laptop.cli("resume", status=2))
    again = laptop.crawl("--name", "slow")
    assert (again["run"], again["counts"]["done"], again["discovered"]) == (2, 200, 200)


def test_retry_asks_only_for_what_was_chosen(laptop, serve):
    site = serve({"/": page("/down", "/gone", "/lost"), "/down": Reply(status=500)})
    output = laptop.cli("crawl", site.url, "--rate", 0, "--retries", 0).stderr
    site.routes |= {"/down": page("/behind"), "/behind": page(text="found"), "/gone": page(text="back")}
    site.hits.clear()

    laptop.run("sh", "-c", next_commands(output)[-1])
    assert site.paths == ["/down", "/behind"]

    laptop.cli("retry", "--status", "4xx", "--match", "gone")
    assert site.paths == ["/down", "/behind", "/gone"]
    status = laptop.status()
    assert (status["state"], status["run"], status["failed"]) == ("complete", 1, {})
    assert status["statuses"] == {"200": 4, "404": 1}


def test_delete_asks_first_and_takes_only_the_named_crawl(laptop, serve):
    kept, site = serve(tree(3)), serve(tree(200))
    laptop.crawl(kept.url, "--name", "kept")
    segments = set(laptop.data.rglob("*.warc.gz"))
    laptop.crawl(site.url, "--name", "slow", "--max-pages", 3)

    assert "name one" in one_line(laptop.cli("cancel", status=2))
    assert "Nothing was deleted" in laptop.cli("delete", "slow", input="n\n", status=2).stderr
    laptop.cli("delete", "slow", input="y\n")

    assert set(laptop.data.rglob("*.warc.gz")) == segments != set()
    assert "slow" not in laptop.cli("list").stdout
    assert laptop.records(kept).keys() == kept.routes.keys()


def test_deleting_a_live_crawl_leaves_no_body_behind(laptop, serve):
    site = serve(tree(500))
    command = laptop.spawn("crawler", "crawl", site.url, "--name", "live", "--rate", 30)
    wait_until(lambda: len(site.paths) >= 10, "some pages")

    laptop.cli("delete", "live", "--yes")

    assert command.wait() == 1
    assert list(laptop.data.rglob("*.warc.gz")) == []


def test_a_crawl_is_named_either_way_but_only_once(laptop, serve):
    for name in ("old", "new"):
        laptop.crawl(serve(tree(1)).url, "--name", name)

    assert laptop.status("--name", "old")["name"] == laptop.status("old")["name"] == "old"
    assert "of new to" in laptop.cli("export", "-o", "pages.jsonl").stderr
    assert "once" in laptop.cli("delete", "old", "--name", "new", "--yes", status=2).stderr
    laptop.cli("delete", "--name", "new", "--yes")
    assert laptop.status()["name"] == "old"
