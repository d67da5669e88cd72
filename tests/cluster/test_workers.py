"""Workers that are missing, few, stopped, or given nothing but Redis."""

from contextlib import closing

from tests.support.deployment import Deployment, one_line, wait_until
from tests.support.site import most_within, refusing_port, tree


def hint(queue):
    return f"No worker is on the {queue} queue. Start one with: celery -A crawler worker -Q {queue}"


def test_a_missing_worker_is_named_until_it_comes(cluster, serve):
    site = serve(tree(10))

    command = cluster.spawn("crawler", "crawl", site.url, "--rate", 0)
    wait_until(lambda: hint("fetch") in command.output and hint("parse") in command.output, "both hints")
    fetcher = cluster.worker("fetch", "-c", 1)
    wait_until(lambda: hint("parse") in fetcher.output, "the hint in the other worker's log")
    status = cluster.cli("status").stdout
    assert hint("parse") in status
    assert hint("fetch") not in status

    cluster.worker("parse", "-c", 1)
    assert command.wait() == 0
    assert sorted(site.paths) == sorted(site.routes)


def test_one_process_on_both_queues_is_a_whole_polite_cluster(cluster, serve):
    site = serve(tree(60), delay=0.05)
    cluster.worker("fetch,parse", "-c", 1)

    cluster.crawl(site.url, "--rate", 20)

    assert sorted(site.paths) == sorted(site.routes)
    assert most_within(2, site) <= 40 + 4
    assert site.most_at_once <= 2


def test_sigterm_drains_a_worker_and_no_page_is_fetched_twice(cluster, serve):
    site = serve(tree(300), delay=0.05)
    worker = cluster.worker("fetch,parse", "-c", 2, wait=False)
    command = cluster.spawn("crawler", "crawl", site.url, "--rate", 0)
    wait_until(lambda: len(site.paths) >= 20, "some pages")

    worker.terminate()

    assert worker.wait() == 0
    wait_until(lambda: not worker.family(), "its processes to end")
    stopped = cluster.status()
    assert (stopped["state"], stopped["counts"]["fetching"]) == ("running", 0)
    cluster.worker("fetch,parse", "-c", 2, wait=False)
    assert cluster.crawl(site.url, "--host-concurrency", 16)["state"] == "complete"
    assert command.wait() == 0
    assert sorted(site.paths) == sorted(site.routes)


def test_workers_given_only_redis_share_sqlite(tmp_path, redis_server, serve):
    site = serve(tree(50))
    with closing(Deployment(tmp_path, CRAWLER_REDIS_URL=redis_server.url)) as machine:
        workers = [machine.worker(queue, "-c", 2, wait=False) for queue in ("fetch", "parse")]
        machine.wait_for(*workers)

        machine.crawl(site.url)

        assert all(str(machine.data / "crawler.db") in worker.output for worker in workers)
        assert sorted(site.paths) == sorted(machine.records(site)) == sorted(site.routes)


def test_without_redis_a_worker_and_start_delay_name_the_setting(laptop, serve):
    start = f"import crawler\ntry: crawler.start.delay({serve({}).url!r})\nexcept crawler.CrawlerError as e: exit(e)"
    with refusing_port() as port:
        options = {"status": 1, "CRAWLER_REDIS_URL": f"redis://127.0.0.1:{port}/0"}

        assert "CRAWLER_REDIS_URL" in laptop.run("celery", "-A", "crawler", "worker", **options).stderr.splitlines()[-1]
        assert "CRAWLER_REDIS_URL" in one_line(laptop.python(start, **options))
