"""What shows only when there are more hosts than a fetcher takes, or a run lasts for days."""

import sqlite3
from contextlib import closing

from tests.support.deployment import wait_until
from tests.support.site import plain, tree


def test_hosts_take_turns_when_a_fetcher_cannot_hold_them_all(laptop, serve):
    sites = [serve(tree(1000)) for _ in range(24)]
    laptop.spawn("crawler", "crawl", *(site.url for site in sites), "--concurrency", 1, "--rate", 2)

    wait_until(lambda: all(site.paths for site in sites) or any(len(site.paths) > 100 for site in sites), "turns")

    assert all(site.paths for site in sites)


def test_robots_txt_is_read_again_after_a_day(laptop, serve):
    site = serve(tree(40))
    laptop.crawl(site.url, "--max-pages", 1)
    site.routes["/robots.txt"] = plain("User-agent: *\nDisallow: /p/3")
    laptop.crawl(site.url, "--max-pages", 2)
    assert [hit.path for hit in site.hits].count("/robots.txt") == 1
    with closing(sqlite3.connect(laptop.data / "crawler.db")) as database, database:
        database.execute("UPDATE sites SET robots_asked_at = robots_asked_at - 86400")

    status = laptop.crawl(site.url, "--rate", 10)

    assert [hit.path for hit in site.hits].count("/robots.txt") == 2
    assert (status["run"], laptop.records(site)["/p/39"]["reason"]) == (1, "robots")
