"""Runs that start by themselves, and the pages that they ask for."""

from collections import Counter

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.engine.runs.start import NotDueError, start, start_due
from crawler.engine.runs.submission import Submission
from crawler.models import cluster
from tests.engine.contract.rig import race
from tests.engine.schedules.support import DAY, HOUR, asked, feed, linked, sitemap
from tests.support.site import Reply, page, redirect, words

ALL = ["/", "/a", "/b"]


@pytest.fixture
def site(serve):
    return serve(linked(home="a", a="b", b=""))


def test_a_daily_crawl_runs_at_its_time_and_makes_up_missed_days_once(anywhere, site):
    anywhere.crawl(site.url, every="daily", at="02:00")
    assert (asked(site), anywhere.next_run) == (ALL, "2030-03-05 02:00")
    anywhere.wake("2030-03-05 01:59")
    assert asked(site) == []
    anywhere.wake("2030-03-05 02:00")  # They are due at noon, which is nearer this run than tomorrow's.
    assert asked(site) == ALL
    anywhere.wake("2030-03-09 20:00")
    anywhere.wake()
    assert (asked(site), anywhere.run.number, anywhere.next_run) == (ALL, 3, "2030-03-10 02:00")
    anywhere.wake("2030-03-10 02:00")  # Now they are due at 20:00, which is nearer tomorrow's.
    assert (asked(site), anywhere.run.number, anywhere.run.state) == ([], 4, "complete")


def test_deadlines_roll_and_pages_that_are_not_due_use_no_budget_and_hide_nothing(anywhere, site):
    anywhere.crawl(site.url, every="7d")
    anywhere.let_pass(5 * DAY)
    anywhere.crawl([site.url, site.url + "a"], single=True, force=True)
    asked(site)
    anywhere.let_pass(2 * DAY + 60)
    answer = anywhere.crawl(site.url, max_pages=1)
    assert asked(site) == ["/b"]
    assert (answer["queued"], answer["pages_due"], answer["pages_not_due"]) == ([], 1, 2)
    assert [(each["url"], each["due_at"][:16]) for each in answer["not_due"]] == [(site.url, "2030-03-16T12:00")]
    status = anywhere.status
    assert (status["state"], status["not_due"], status["statuses"]) == ("complete", 2, {"200": 3})


def test_budgets_are_kept_only_with_a_schedule_and_a_limited_run_is_followed_by_a_new_one(world, site):
    world.crawl(site.url, max_pages=1)
    world.crawl()
    assert asked(site) == ALL
    world.crawl(every="daily", max_pages=2, force=True)
    world.wake("2030-03-05 12:01")
    assert (asked(site), world.run.number, world.run.state) == (["/", "/", "/a", "/a"], 3, "limited")
    status = crawler.unschedule(data=world.settings.data)
    assert status["next_run_at"] is None
    world.wake("2030-04-01 12:00")
    assert asked(site) == []
    world.crawl(force=True)
    assert asked(site) == ALL
    with pytest.raises(UsageError, match="has no schedule"):
        crawler.unschedule(data=world.settings.data)


@pytest.mark.parametrize("state", ["running", "paused"])
def test_times_that_come_during_a_run_are_made_up_once_after_it(world, site, state):
    world.begin(site.url, every="hourly")
    world.set_state(state)
    world.let_pass(5 * HOUR)
    world.tick()
    assert (world.run.number, world.run.state) == (1, state)
    world.crawl()
    for _ in range(2):
        world.wake()
    assert (asked(site), world.run.number, world.next_run) == (ALL, 2, "2030-03-04 18:00")


def test_racing_workers_start_one_run(anywhere, site):
    anywhere.declare(site.url, every="daily")
    for number in (1, 2):
        race(4, lambda _: start_due(anywhere.db))
        anywhere.work()
        assert (asked(site), anywhere.run.number, anywhere.run.state) == (ALL, number, "complete")
        anywhere.let_pass(DAY)


@pytest.mark.parametrize("state", ["paused", "limited", "cancelled"])
def test_a_scheduler_does_not_resume_a_run_that_has_stopped_since_it_looked(world, site, state):
    world.begin(site.url, every="daily")
    world.set_state(state)
    with pytest.raises(NotDueError):
        start(world.db, Submission("crawl", scheduled=True), is_local=True, reopen=True)


def test_a_blocked_crawl_is_tried_again_at_its_next_time(world, site):
    home, site.routes["/"] = site.routes["/"], Reply(status=403)
    world.crawl(site.url, every="daily")
    world.wake("2030-03-04 18:00")
    assert (asked(site), world.run.state) == (["/"], "blocked")
    site.routes["/"] = home
    world.wake("2030-03-05 12:01")
    assert (asked(site), world.run.number, world.run.state) == (ALL, 2, "complete")


def test_a_new_interval_moves_the_next_run_and_the_status_says_if_nothing_would_start_it(world, site):
    world.crawl(site.url, every="weekly")
    world.crawl(every="hourly")
    assert (asked(site), world.next_run, world.status["has_scheduler"]) == (ALL, "2030-03-04 13:00", False)
    world.db.write(cluster.beat, "worker", ["fetch"])
    assert world.status["has_scheduler"] is True


def test_auto_fetches_a_changing_page_often_and_a_still_one_seldom(world, serve):
    site = serve(linked(still="") | {"/": lambda hit: page("/still", text=words(hit.nth))})
    world.crawl(site.url, every="auto", robots=False, sitemaps=False)
    while world.next_run < "2030-03-07 06:00":
        world.go_to(world.next_run)
        world.let_pass(60)
        world.wake()
    counts = Counter(site.paths)
    assert counts["/"] == world.run.number > 24
    assert counts["/still"] == 3  # At once, after a day, and after 1.6 more.


def test_auto_lets_the_runs_of_a_still_site_grow_rare(anywhere, serve):
    site, days = serve(linked(home="")), []
    anywhere.crawl(site.url, every="auto")
    for _ in range(4):
        days.append(anywhere.next_run[5:10])
        anywhere.go_to(anywhere.next_run)
        anywhere.let_pass(60)
        anywhere.wake()
    assert (days, asked(site)) == (["03-05", "03-07", "03-09", "03-13"], ["/"] * 5)
    assert anywhere.crawl()["pages_not_due"] == 1


def test_a_later_date_in_a_sitemap_makes_a_page_due_once(anywhere, site):
    anywhere.crawl(site.url, every="weekly")
    asked(site)
    site.routes["/sitemap.xml"] = sitemap(site, a="2030-03-01", b="2030-03-05T09:00:00Z")
    anywhere.go_to("2030-03-06 12:00")
    anywhere.crawl()
    assert (asked(site), anywhere.status["not_due"]) == (["/b"], 2)
    anywhere.crawl()
    assert asked(site) == []


@pytest.mark.parametrize("reply", [page(text="Fine"), Reply(status=500)])
def test_a_page_that_is_due_anyway_is_not_fetched_again_for_its_date(world, serve, reply):
    site = serve(linked(home="a", a=""))
    world.crawl(site.url, every="daily")
    asked(site)
    index = f"<sitemapindex><sitemap><loc>{site.url}dates.xml</loc></sitemap></sitemapindex>"
    site.routes |= {"/a": reply, "/sitemap.xml": index.join(('<?xml version="1.0"?>', ""))}
    site.routes["/dates.xml"] = sitemap(site, a="2030-03-05")
    world.wake("2030-03-05 12:01")
    assert asked(site) == ["/", "/a", "/dates.xml"]


def long_run(world, serve, seed="/"):
    """A run that has read its seed, feed and sitemap, and has a long way to go."""
    chain = {
        f"/p{letter}": page(f"/p{letter}{letter[0]}", text=words(letter)) for letter in ("x" * n for n in range(9)[1:])
    }
    head = '<link rel="alternate" type="application/rss+xml" href="/feed">'
    site = serve(chain | linked(new="") | {"/": page("/px", text="Home", head=head), "/old": redirect("/", 301)})
    site.routes |= {"/feed": feed(site), "/sitemap.xml": sitemap(site)}
    world.begin(site.origin + seed, refresh="15m")
    world.work(until=lambda: "/pxx" in site.paths)
    return site


def refresh(world):
    world.let_pass(16 * 60)
    world.tick()
    world.step()


def test_refresh_finds_what_is_new_in_a_seed_a_feed_and_a_sitemap(anywhere, serve):
    site = long_run(anywhere, serve)
    site.routes |= linked(home="px one", one="", two="", three="")
    site.routes |= {"/feed": feed(site, "two"), "/sitemap.xml": sitemap(site, three="2030-01-01")}
    for _ in range(30):  # However often its time comes, the run ends.
        if anywhere.run.state == "running":
            refresh(anywhere)
    counts = Counter(site.paths)
    assert (anywhere.run.number, anywhere.run.state) == (1, "complete")
    assert [counts[path] for path in ("/one", "/two", "/three", "/px")] == [1, 1, 1, 1]
    assert anywhere.counts() == {"done": 13}


def test_refresh_reads_the_page_that_a_seed_redirects_to(world, serve):
    site = long_run(world, serve, "/old")
    site.routes |= linked(home="px new")
    refresh(world)
    world.work()
    assert [site.paths.count(path) for path in ("/old", "/", "/new")] == [2, 2, 1]


def test_the_pages_of_a_feed_are_reached_though_the_feed_is_not_due(world, serve):
    site = serve(linked(a=""))
    site.routes["/feed"] = feed(site, "a")
    world.crawl(site.url + "feed", every="weekly")
    world.crawl()
    assert world.counts() == {"done": 2}
