from itertools import pairwise

import pytest

from crawler.models import global_rate
from tests.engine.contract.rig import SITE, race


def test_racing_fetchers_get_evenly_spaced_starts(rig):
    rig.db.now = lambda: 1000.0
    reserved = race(6, lambda _: rig.db.write(global_rate.reserve_starts, 5, 10, 1))
    starts = sorted(start for share in reserved for start in share)
    assert starts[0] == 1000
    assert [later - earlier for earlier, later in pairwise(starts)] == pytest.approx([0.1] * 20)  # Two seconds ahead.


def test_idle_time_earns_no_more_than_the_burst(rig):
    for now in (1000.0, 5000.0):
        rig.db.now = lambda now=now: now
        assert rig.db.write(global_rate.reserve_starts, 5, 2, 3) == [now, now, now, now + 0.5, now + 1]


def test_the_strictest_running_crawl_sets_the_rate(rig):
    rig.start(f"{SITE}/", name="unlimited")
    assert rig.db.read(global_rate.global_limit) is None
    rig.start(f"{SITE}/", name="quick", global_rate=50, global_burst=5)
    rig.start(f"{SITE}/", name="slow", global_rate=2, global_burst=3)
    assert rig.db.read(global_rate.global_limit) == (2, 3)
    rig.finish(*rig.take(rig.lease()))
    assert rig.db.read(global_rate.global_limit) == (50, 5)


def test_a_raised_global_rate_takes_effect_at_once(rig):
    rig.db.now = lambda: 1000.0
    rig.db.write(global_rate.reserve_starts, 1, 0.001, 1)
    assert rig.db.write(global_rate.reserve_starts, 1, 100, 1)[0] < 1001
