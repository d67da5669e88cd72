"""Workers keep the index, and searching it needs only the store."""

import json

from tests.support.deployment import wait_until
from tests.support.searching import found
from tests.support.site import tree, words


def test_a_clusters_crawls_are_searched_with_its_servers_down(
    cluster, serve, postgres, redis_server, tmp_path, monkeypatch
):
    first, second = serve(tree(12)), serve(tree(20))
    workers = [cluster.worker(queue, "-c", 1, wait=False) for queue in ("fetch", "parse")]
    cluster.wait_for(*workers)
    monkeypatch.setenv("CRAWLER_STORE_URL", cluster.environment["CRAWLER_STORE_URL"])

    cluster.python(f"import crawler; crawler.start.delay({first.url!r}, name='first', rate=0)")
    wait_until(lambda: found(tmp_path / "visitor", "page", "first", first) == sorted(first.routes), "the first index")
    cluster.crawl(second.url, "--name", "second")
    assert found(tmp_path / "visitor", "page", "second", second) == sorted(second.routes)

    assert [worker.output for worker in workers if "Traceback" in worker.output] == []
    cluster.close()
    postgres.stop()
    redis_server.stop()
    answer = json.loads(cluster.cli("search", words(7, 1), "--json", "--data", tmp_path / "empty").stdout)
    hits = sorted((hit["crawl"], hit["url"]) for hit in answer["results"])
    assert hits == [("first", f"{first.origin}/p/7"), ("second", f"{second.origin}/p/7")]
