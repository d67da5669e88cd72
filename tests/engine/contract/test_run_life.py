"""How a run begins, goes level by level, ends and is taken up again."""

import pytest

from crawler.core.errors import UsageError
from crawler.core.states import State
from crawler.models import hosts, runs, scans
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.transaction import RunTransaction
from tests.engine.contract.rig import SITE, pages, race

HOME = f"{SITE}/"


def finish_some(rig, count=100):
    for row in rig.take(rig.lease(), count):
        rig.finish(row)


def test_a_run_stays_open_until_its_last_page_is_committed(rig):
    assert rig.start(HOME, load=False).run.state == "running"
    rig.do_jobs()
    [seed] = rig.take(lease := rig.lease())
    rig.finish(seed, pages(1))
    [last] = rig.take(lease)
    assert rig.run.state == "running"
    rig.finish(last, [HOME], status=404)
    assert (rig.run.state, rig.counts()) == ("complete", {"done": 2})


def test_racing_last_pages_end_the_run_but_not_before_their_links(rig):
    rig.start(*pages(6))
    rows = rig.take(lease := rig.lease())
    race(6, lambda number: rig.finish(rows[number], pages(12) if number == 3 else ()))
    assert (rig.run.state, rig.counts()) == ("running", {"done": 6, "queued": 6})
    rows = rig.take(lease)
    race(6, lambda number: rig.finish(rows[number]))
    assert (rig.run.state, rig.counts()) == ("complete", {"done": 12})


def test_a_run_whose_seeds_all_refuse_is_blocked_and_begins_anew(rig):
    rig.start(HOME)
    rig.finish(*rig.take(rig.lease()), status=403)
    assert rig.run.state == "blocked"
    assert rig.start().how == "began"


def test_only_a_seeds_site_blocks_a_run_and_its_urls_are_kept(rig):
    rig.start(HOME, scope="any", name="other site")
    rig.finish(*rig.take(rig.lease()), ["https://b.test/"])
    rig.give_up("https://b.test")
    assert rig.run.state == "complete"

    rig.start(HOME)
    rig.finish(*rig.take(rig.lease()), pages(2))
    rig.give_up(SITE)
    rig.do_jobs()
    assert (rig.run.state, rig.counts()) == ("blocked", {"done": 1, "queued": 2})
    assert rig.start().how == "resumed"
    finish_some(rig)
    assert (rig.run.state, rig.counts()) == ("complete", {"done": 3})


def test_a_limited_run_resumes_only_if_the_budget_allows_more(rig):
    rig.start(*pages(5), max_pages=2)
    done, failed = rig.take(rig.lease(), 2)
    assert rig.db.read(hosts.crawls_with_work, CrawlFilter.cluster()) == []
    rig.finish(done)
    rig.finish(failed, state=State.FAILED, reason="timeout")
    assert rig.run.state == "limited"
    assert rig.start(max_pages=3).how == "resumed"
    finish_some(rig, 1)
    assert (rig.run.state, rig.counts()) == ("limited", {"done": 2, "failed": 1, "queued": 2})
    assert rig.start(max_pages=3).how == "began"
    assert (rig.run.number, rig.counts()) == (2, {"queued": 5})


def test_a_budget_that_cuts_nothing_leaves_the_run_complete(rig):
    rig.start(*pages(2), max_pages=2)
    finish_some(rig)
    assert rig.run.state == "complete"


def test_an_outage_does_not_use_up_the_time_budget(rig):
    rig.start(HOME, max_time="1m")
    rig.let_pass(3600)
    rig.write(lambda _: None)
    assert rig.run.state == "running"
    for _ in range(31):
        rig.let_pass(2)
        rig.write(lambda _: None)
    assert rig.run.state == "limited"


def test_with_max_depth_one_level_ends_before_the_next_begins(rig):
    quick, slow, shared = f"{SITE}/quick", "https://b.test/slow", f"{SITE}/shared"
    rig.start(HOME, max_depth=2, scope="any")
    rig.finish(*rig.take(lease := rig.lease()), [quick, slow])
    level = {row.url: row for row in rig.take(lease)}
    rig.finish(level[quick], [f"{SITE}/second"])
    assert rig.take(lease) == []  # Or it would find `shared` at depth 3.
    rig.finish(level[slow], [shared])
    for row in rig.take(lease):
        rig.finish(row, [shared, f"{SITE}/third"])
    assert (rig.rows[shared].depth, rig.rows[f"{SITE}/third"].reason) == (2, "depth")
    assert (rig.run.state, rig.counts()) == ("complete", {"done": 5, "skipped": 1})


def test_racing_starts_make_one_run(rig):
    started = race(5, lambda number: rig.start(f"{SITE}/{number}", load=False))
    assert sorted(result.how for result in started) == ["began", *["joined"] * 4]
    assert len({result.run.epoch for result in started}) == 1  # Adding seeds is no reason for workers to start afresh.
    rig.do_jobs()
    assert rig.counts() == {"queued": 5}


def test_options_are_inherited_until_reset_and_budgets_only_within_a_run(rig):
    rig.start(HOME, rate=3, retries=1, auth="me:secret", max_pages=9)
    assert rig.start(rate=5).inherited == {"retries": 1, "auth": "***", "max_pages": 9}
    finish_some(rig)
    again = rig.start(reset=["auth"])
    assert (again.how, again.crawl.options, again.run.budgets.max_pages) == ("began", {"rate": 5, "retries": 1}, None)
    with pytest.raises(UsageError, match="give a URL"):
        rig.start(name="unknown")


def test_a_changed_option_judges_urls_again(rig):
    rig.start(HOME, exclude="/0")
    rig.enqueue(pages(2))
    rig.start(exclude="/1")
    assert [rig.rows[url].reason for url in pages(2)] == [None, "excluded"]
    assert rig.counts() == {"queued": 2, "skipped": 1}


def test_a_new_run_settles_the_old_ones_urls_and_refuses_its_work(rig):
    rig.start(HOME, max_pages=1)
    rig.finish(*rig.take(rig.lease()), pages(1))
    old = rig.run
    rig.start(max_pages=1)
    assert rig.rows[pages(1)[0]].state == State.SKIPPED
    assert rig.counts() == {"queued": 1}
    with pytest.raises(runs.RunOverError):
        rig.db.write(lambda db: RunTransaction(db, old).close())


def test_deleting_a_crawl_leaves_the_others_whole(rig):
    doomed = rig.start(*pages(3), name="doomed").crawl.id
    finish_some(rig, 1)
    rig.start(*pages(2))
    rig.db.write(scans.delete, doomed)
    left = {"crawls": 1, "runs": 1, "sites": 1, "seeds": 2, "urls": 2, "tallies": 0}
    assert {table: rig.db.query(f"SELECT count(*) FROM {table}")[0][0] for table in left} == left
    assert rig.counts() == {"queued": 2}


def test_a_retired_runs_tallies_add_up(rig):
    rig.start(f"{SITE}/", max_pages=1)
    rig.finish(*rig.take(rig.lease()), pages(3))
    old = rig.run.id
    rig.start(max_pages=1)
    run = rig.db.read(runs.get, old)
    assert sum(rig.db.read(runs.tallies, old).values()) == run.counts.done + run.counts.failed + run.counts.skipped
