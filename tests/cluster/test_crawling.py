"""Crawls on one cluster of eight fetch processes and two parse processes, which the tests share."""

import json
import signal
import time
from contextlib import closing

import pytest
from redis import Redis as RedisClient

from tests.support.deployment import Deployment, next_commands, one_line, wait_until
from tests.support.servers import Redis
from tests.support.site import Gate, Reply, most_within, page, tree, words

START = """
import crawler
try:
    crawler.start.delay({url!r}, max_page=3)
except crawler.UsageError as error:
    print(error)
print(crawler.start.delay({url!r}, rate=0, exclude="/p/9$").get(timeout=90))
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres):
    """Its workers start together on an empty database."""
    folder, database = tmp_path_factory.mktemp("fleet"), postgres.create_database()
    settings = {"CRAWLER_DATABASE_URL": database, "CRAWLER_STORE_URL": str(folder / "store")}
    with Redis() as redis, closing(Deployment(folder, CRAWLER_REDIS_URL=redis.url, **settings)) as fleet:
        sizes = [("fetch", 4), ("fetch", 4), ("parse", 1), ("parse", 1)]
        fleet.workers = [fleet.worker(queue, "-c", size, wait=False) for queue, size in sizes]
        fleet.wait_for(*fleet.workers)
        yield fleet
        assert [worker.output for worker in fleet.workers if "Traceback" in worker.output] == []
    postgres.drop_database(database)


@pytest.fixture
def redis(fleet):
    with RedisClient.from_url(fleet.environment["CRAWLER_REDIS_URL"]) as client:
        yield client


def ended(fleet, *name):
    return json.loads(fleet.cli("status", *name, "--watch", "--json").stdout)


def test_start_delay_checks_its_options_and_gives_the_name(fleet, serve):
    site = serve(tree(30))

    refusal, name = fleet.python(START.format(url=site.url)).stdout.splitlines()

    assert "Did you mean 'max_pages'?" in refusal
    assert name == site.origin.removeprefix("http://")
    assert ended(fleet, name)["state"] == "complete"
    assert sorted(site.paths) == sorted(site.routes.keys() - {"/p/9"})


def test_max_pages_is_exact_and_the_rest_follow_once_each(fleet, serve):
    sites = [serve(tree(100)) for _ in range(4)]

    status = fleet.crawl(*(site.url for site in sites), "--host-concurrency", 8, "--concurrency", 4, "--max-pages", 153)
    assert (status["state"], status["counts"]["done"]) == ("limited", 153)
    assert sum(len(site.paths) for site in sites) == 153

    fleet.cli("resume", status["name"])
    assert all(sorted(site.paths) == sorted(site.routes) for site in sites)
    assert len(fleet.records()) == 400
    assert [path.name for path in fleet.data.glob("*")] in ([], ["cache"])  # Only copies of indexes.


def test_a_crawl_goes_on_when_detached_or_no_longer_followed(fleet, serve):
    routes = tree(20)
    gate, site = Gate(routes, "/p/1"), serve(routes)

    stderr = fleet.cli("crawl", site.url, "--rate", 0, "--detach").stderr
    gate.wait()
    follower = fleet.spawn("crawler", "crawl", site.url)
    wait_until(lambda: "Joined run 1" in follower.output, "the command to join")
    follower.signal_all(signal.SIGINT)
    assert follower.wait() == 130
    gate.open()

    assert follower.output.rstrip().endswith(watch := next_commands(stderr)[-1])
    assert ": complete" in fleet.run("sh", "-c", watch).stdout
    assert sorted(site.paths) == sorted(site.routes)


def test_a_paused_crawl_asks_for_nothing_until_it_is_resumed(fleet, serve):
    site = serve(tree(200))
    follower = fleet.spawn("crawler", "crawl", site.url, "--name", "paused")
    wait_until(lambda: site.paths, "the first page")

    fleet.cli("pause", "paused")
    follower.wait()
    asked = len(site.paths)

    assert fleet.status("paused")["counts"]["done"] == asked == len(site.paths)
    assert fleet.crawl("--name", "paused")["run"] == 1
    assert sorted(site.paths) == sorted(site.routes)


def test_two_crawls_of_a_host_share_its_rate_even_across_a_flush(fleet, serve, redis):
    site = serve(tree(50), delay=0.05)
    options = ("--rate", 20, "--host-concurrency", 3, "--concurrency", 1)
    commands = [fleet.spawn("crawler", "crawl", site.url, "--name", name, *options) for name in ("one", "two")]

    wait_until(lambda: len(site.paths) >= 40, "some pages")
    redis.flushall()

    assert [command.wait() for command in commands] == [0, 0]
    assert sorted(site.paths) == sorted([*site.routes] * 2)
    assert most_within(2, site) <= 40 + 4
    assert site.most_at_once <= 3


def test_host_concurrency_holds_with_no_rate(fleet, serve):
    site = serve(tree(60), delay=0.05)

    fleet.crawl(site.url, "--host-concurrency", 3, "--concurrency", 1)

    assert sorted(site.paths) == sorted(site.routes)
    assert site.most_at_once <= 3


def test_the_global_rate_holds_over_all_hosts(fleet, serve):
    sites = [serve(tree(15)) for _ in range(4)]

    status = fleet.crawl(*(site.url for site in sites), "--global-rate", 20, "--concurrency", 2)

    assert status["counts"]["done"] == 60
    assert most_within(2, *sites) <= 40 + 4


def test_every_worker_sends_a_cookie_that_one_was_given(fleet, serve):
    paths = [f"/{words(number, 1)}" for number in range(60)]
    home = Reply(page(*paths), headers={"Set-Cookie": "visit=1"})
    site = serve({"/": home, "*": lambda hit: page(text=words(hit.path))}, delay=0.05)

    fleet.crawl(site.url, "--host-concurrency", 8, "--concurrency", 1)

    assert [hit.headers.get("cookie") for hit in site.hits if hit.path in paths] == ["visit=1"] * 60


def test_a_bloom_filter_finds_every_page_and_is_disclosed(fleet, serve, redis):
    routes, filters = tree(150), []
    site = serve(routes | {"/p/149": lambda _: (filters.extend(redis.keys("crawler:bloom:*")), routes["/p/149"])[1]})

    stderr = fleet.cli("crawl", site.url, "--rate", 0, "--dedup", "bloom").stderr

    assert sorted(site.paths) == sorted(site.routes)
    assert len(filters) == 1
    assert "may be missed" in stderr
    wait_until(lambda: not redis.exists(*filters), "the filter to be dropped")


def test_a_worker_or_client_that_sees_other_data_is_refused(fleet, serve, postgres_url, tmp_path):
    site, worker = serve(tree(1)), ("celery", "-A", "crawler", "worker", "-c", 1)

    for variable, value in (("CRAWLER_DATABASE_URL", postgres_url), ("CRAWLER_STORE_URL", str(tmp_path))):
        assert variable in fleet.run(*worker, status=1, **{variable: value}).stderr.splitlines()[-1]
    assert "CRAWLER_DATABASE_URL" in one_line(fleet.cli("crawl", site.url, status=2, CRAWLER_DATABASE_URL=""))
    assert site.hits == []


def test_an_idle_cluster_sends_no_messages(fleet, serve, redis):
    def is_quiet():
        redis.config_resetstat()
        time.sleep(2.5)  # Two rounds of maintenance in every worker.
        return "cmdstat_lpush" not in redis.info("commandstats")

    fleet.crawl(serve(tree(3)).url)

    assert is_quiet() or is_quiet()  # The crawl's last wake-up may still have been on its way.
