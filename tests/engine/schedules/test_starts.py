"""The whole site or a single page, each by its deadlines or by force."""

import pytest

from tests.engine.schedules.support import DAY, asked, linked
from tests.support.site import redirect


@pytest.fixture
def site(serve):
    return serve(linked(home="a old", a="b", b="c", c="", moved="", lone="a") | {"/old": redirect("/moved", 301)})


ALL = ["/", "/a", "/b", "/c", "/moved", "/old"]


def test_the_four_ways(anywhere, site):
    def ways(path, **way):
        answer = anywhere.crawl(site.origin + path, **way)
        return answer["queued"], [each["url"] for each in answer["not_due"]], asked(site)

    a = site.url + "a"
    assert ways("/", every="weekly") == ([site.url], [], ALL)
    assert ways("/") == ([], [site.url], [])
    assert ways("/a", single=True) == ([], [a], [])
    assert ways("/a", single=True, force=True) == ([a], [], ["/a"])
    assert ways("/lone", single=True) == ([site.url + "lone"], [], ["/lone"])
    known = sorted([*ALL, "/lone"])  # The single page is kept fresh, though it has not become a seed.
    assert ways("/", force=True) == ([site.url], [], known)
    anywhere.let_pass(8 * DAY)
    assert ways("/a", single=True) == ([a], [], ["/a"])
    anywhere.wake()  # It has not taken the place of the run that was due.
    assert asked(site) == [path for path in known if path != "/a"]


def test_without_a_schedule_every_page_is_due(world, site):
    world.crawl(site.url)
    asked(site)
    assert world.crawl(site.url + "a", single=True)["not_due"] == []
    assert world.crawl(site.url)["pages_not_due"] is None
    assert asked(site) == sorted([*ALL, "/a"])


def test_a_new_crawl_of_a_single_page_follows_its_redirect_but_no_link_until_it_is_started_whole(world, site):
    world.crawl([site.url + "old", site.url + "a"], single=True)
    assert (asked(site), world.run.state) == (["/a", "/moved", "/old"], "complete")
    world.crawl()
    assert asked(site) == ["/a", "/b", "/c", "/moved", "/old"]


@pytest.mark.parametrize("options", [{}, {"max_depth": 3}])
def test_a_single_redirect_is_followed_in_a_later_run(world, site, options):
    world.crawl(site.url, every="weekly", **options)
    asked(site)
    world.crawl(site.url + "old", single=True, force=True)
    assert (asked(site), world.run.state) == (["/moved", "/old"], "complete")


def test_a_single_page_joins_a_live_run(anywhere, site):
    anywhere.begin(site.url, every="weekly")
    anywhere.work(until=lambda: "/moved" in site.paths)
    assert anywhere.begin(site.url + "a", single=True).result["queued"] == []
    assert anywhere.crawl(site.url + "old", single=True, force=True)["how"] == "joined"
    assert (asked(site), anywhere.run.number) == (sorted([*ALL, "/old", "/moved"]), 1)


def test_a_single_page_goes_ahead_of_the_queue(world, serve):
    site = serve(linked(home="a b c", a="", b="", c="", lone=""))
    world.begin(site.url, host_concurrency=1)
    world.work(until=lambda: "/" in site.paths)
    world.crawl(site.url + "lone", single=True)
    assert site.paths[:2] == ["/", "/lone"]


def test_a_whole_start_widens_a_live_single_run(world, site):
    world.crawl(site.url)
    asked(site)
    world.begin(site.url + "a", single=True)
    assert world.crawl()["how"] == "joined"
    assert asked(site) == ALL


def test_force_cancels_a_live_run_and_fetches_everything(world, site):
    world.begin(site.url, every="weekly")
    world.work(until=lambda: "/" in site.paths)
    asked(site)
    assert world.crawl(force=True)["how"] == "began"
    assert asked(site) == ALL
    assert world.db.query("SELECT state FROM runs ORDER BY number") == [("cancelled",), ("complete",)]
