"""Crawls that are declared in a file."""

import io
import re
from pathlib import Path

import pytest

import crawler
from crawler.core.errors import UsageError
from tests.engine.schedules.support import DAY, asked, linked
from tests.support.deployment import wait_until
from tests.web.support import BEARER, KEY, client_of

ALL = ["/", "/a", "/b"]


@pytest.fixture
def site(serve):
    return serve(linked(home="a", a="b", b="", lone=""))


@pytest.fixture
def apply(tmp_path):
    def apply(text):
        (tmp_path / "sites.toml").write_text(text)
        done = crawler.apply(tmp_path / "sites.toml", data=tmp_path)
        return done["new"], done["changed"], done["same"]

    return apply


def test_the_example_in_the_docs_is_applied_again_and_edited(apply, tmp_path):
    """Nothing is up that would start these."""
    text = re.search(
        r"```toml\n(.*?)```", (Path(__file__).parents[3] / "docs/guides/keep-a-search-fresh.md").read_text(), re.S
    )[1]
    assert (apply(text), apply(text)) == ((2, 0, 0), (0, 0, 2))
    shop = crawler.status("shop", data=tmp_path)
    assert shop["options"] == {"every": DAY, "at": "02:00", "field": ["price=.price"]}
    assert (shop["state"], shop["has_scheduler"]) == ("scheduled", False)
    assert apply(text.replace('field = { price = ".price" }', "")) == (0, 1, 1)
    assert crawler.status("shop", data=tmp_path)["options"] == {"every": DAY, "at": "02:00"}


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ('url = "{url}"\nname = "b"\nevery = "often"', "crawl 2: Bad --every"),
        ('url = "{url}"\nname = "b"\nevry = "daily"', "crawl 2: .*Did you mean 'every'"),
        ('url = "{url}"\nname = "b"\nat = "02:00"', "crawl 2: --at needs --every"),
        ('url = "{url}"\nname = "b"\nforce = true', "crawl 2: force belongs to one start"),
        ('url = "{url}other"', "crawl 2: Another is named"),
        ('name = "b"', "crawl 2: It needs a url"),
    ],
)
def test_a_bad_entry_stores_nothing(apply, tmp_path, site, entry, reason):
    with pytest.raises(UsageError, match=reason):
        apply(f'[[crawls]]\nurl = "{site.url}"\n[[crawls]]\n{entry.format(url=site.url)}')
    assert [path.name for path in tmp_path.iterdir()] == ["sites.toml"]


def test_a_declared_crawl_starts_at_once_and_follows_its_file(anywhere, site):
    assert anywhere.declare(site.url, every="weekly", exclude="/b") == "new"
    anywhere.tick()
    anywhere.work(until=lambda: "/a" in site.paths)
    anywhere.declare(site.url, every="weekly", exclude="/b")
    anywhere.work()
    assert (asked(site), anywhere.next_run) == (["/", "/a"], "2030-03-11 12:00")
    assert anywhere.declare(site.url, every="weekly", exclude="/b") == "same"
    assert anywhere.declare(site.url + "lone", every="weekly", exclude="/b") == "changed"
    assert (anywhere.declare(site.url, every="daily"), anywhere.next_run) == ("changed", "2030-03-05 12:00")
    anywhere.wake("2030-03-05 12:01")
    assert asked(site) == [*ALL, "/lone"]
    assert (anywhere.declare(site.url), anywhere.next_run) == ("changed", None)


def test_a_running_crawl_takes_up_new_options_and_seeds(world, serve):
    site = serve(linked(home="a b", a="", b="", lone=""))
    world.begin(site.url, exclude="/b")
    world.work(until=lambda: "/" in site.paths)
    assert world.declare(site.url + "lone", exclude="/a") == "changed"
    world.work()
    assert (asked(site), world.run.number) == (["/", "/b", "/lone"], 1)


def test_one_with_no_schedule_runs_once_within_its_budget(world, site):
    world.declare(site.url, max_pages=1)
    assert world.declare(site.url, max_pages=2) == "changed"
    world.wake()
    world.wake("2031-01-01 00:00")
    assert (asked(site), world.run.state, world.next_run) == (["/", "/a"], "limited", None)


def test_a_single_page_does_not_take_the_place_of_its_first_run(world, site):
    world.declare(site.url)
    world.crawl(site.url + "lone", single=True)
    assert asked(site) == ["/lone"]
    world.wake()
    assert (asked(site), world.next_run) == ([*ALL, "/lone"], None)


def test_one_that_was_unscheduled_before_it_began_waits_until_it_is_declared_again(world, site):
    world.declare(site.url, every="daily")
    assert "taken away" in crawler.unschedule(data=world.settings.data)["note"]
    world.wake()
    assert asked(site) == []
    world.declare(site.url, every="daily")
    world.wake()
    assert asked(site) == ALL


def test_one_that_has_not_begun_can_be_looked_at_and_deleted(apply, tmp_path, site, monkeypatch):
    monkeypatch.setattr("crawler.web.schedule_runner.ScheduleRunner.run", lambda _: None)
    apply(f'[[crawls]]\nname = "shop"\nurl = "{site.url}"\nevery = "daily"')
    assert [(each["state"], each["discovered"]) for each in crawler.list_crawls(data=tmp_path)] == [("scheduled", 0)]
    assert crawler.export(output=io.BytesIO(), data=tmp_path) == 0
    assert list(crawler.changes(data=tmp_path)) == []
    assert crawler.why(site.url, data=tmp_path)[0]["state"] is None
    with pytest.raises(UsageError, match=r"has not begun.*crawler unschedule"):
        crawler.pause(data=tmp_path)
    with client_of(tmp_path, BEARER, key=KEY) as client:
        for path in ("/dashboard", "/dashboard/shop"):
            assert "scheduled" in client.get(path).raise_for_status().text
        for part in ("pages", "hosts", "progress", "changes"):
            client.get(f"/api/crawls/shop/{part}").raise_for_status()
        assert client.delete("/api/crawls/shop").status_code == 204
    assert (crawler.list_crawls(data=tmp_path), site.hits) == ([], [])


def test_on_a_cluster_it_starts_by_itself_and_a_task_can_force_a_page(cluster, site):
    worker = cluster.worker("fetch,parse", "-c", 2, wait=False)
    (cluster.folder / "sites.toml").write_text(f'every = "daily"\nrate = 0\n[[crawls]]\nurl = "{site.url}"')
    assert "1 new" in cluster.cli("apply", "sites.toml").stderr
    cluster.wait_for(worker)
    wait_until(lambda: "/b" in site.paths, "the scheduled run")
    cluster.python(f"import crawler; crawler.start.delay({site.url + 'a'!r}, single=True, force=True).get()")
    wait_until(lambda: site.paths.count("/a") == 2, "the single page")
    assert asked(site) == ["/", "/a", "/a", "/b"]
