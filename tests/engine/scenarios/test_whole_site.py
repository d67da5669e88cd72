from tests.support.site import tree


def test_every_page_is_fetched_once_and_stored(laptop, serve):
    site = serve(tree(300))

    status = laptop.crawl(site.url)

    assert sorted(site.paths) == sorted(site.routes)
    assert status["state"] == "complete"
    assert status["counts"] == {"queued": 0, "fetching": 0, "fetched": 0, "done": 300, "failed": 0, "skipped": 0}
    assert laptop.records(site)["/p/7"]["title"] == "Page 7"
