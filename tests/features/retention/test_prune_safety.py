"""A prune drops no more than was meant, and can be tried first."""

from datetime import timedelta

import crawler
from tests.engine.freshness.recrawling import DAY, article, on_both, on_sqlite, star  # noqa: F401


def three_editions(crawl, *, days_apart):
    site = crawl.first(star(2))
    for edition in ("second", "third"):
        site.routes["/0"] = article(edition)
        crawl.again(after=days_apart * DAY)


def everything(crawl):
    return list(crawler.history(data=crawl.data)), {path: path.read_bytes() for path in crawl.segments}


def test_a_dry_run_gives_the_figures_of_the_real_one_and_changes_nothing(both):
    three_editions(both, days_apart=1)
    before = everything(both)

    foretold = crawler.prune(dry_run=True, data=both.data)

    assert everything(both) == before
    assert foretold["versions"] == 2
    assert crawler.prune(data=both.data) == foretold


def test_months_and_years_keep_what_is_younger(crawl):
    three_editions(crawl, days_apart=400)

    def dropped(age):
        return crawler.prune(older_than=age, dry_run=True, data=crawl.data)["versions"]

    assert [dropped(age) for age in ("3y", "2y", timedelta(days=500), "13 months")] == [0, 1, 1, 2]


def test_the_command_says_what_would_go(laptop, serve):
    site = serve(star(1))
    laptop.crawl(site.url)
    site.routes["/0"] = article("second")
    laptop.crawl(site.url)

    assert "Would drop 1 version" in laptop.cli("prune", "--dry-run").stderr
    assert "Dropped 1 version" in laptop.cli("prune").stderr
