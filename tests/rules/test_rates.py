import pytest

from crawler.rules.rates import recent_rate


def seen(count_at, seconds):
    return [(tick / 2, count_at(tick / 2)) for tick in range(int(seconds * 2) + 1)]


@pytest.mark.parametrize("seconds", [5, 9.5, 30, 31, 34.5])
def test_a_steady_run_has_a_steady_rate_between_its_commits(seconds):
    assert recent_rate(seen(lambda at: int(at // 5) * 50, seconds)) == 10


def test_it_follows_a_change_of_speed():
    assert recent_rate(seen(lambda at: int(at * 100 if at < 20 else 1960 + at * 2), 35)) == 2


@pytest.mark.parametrize(
    "counts", [[(0, 5)], [(0, 5), (3, 5)], [(0, 9), (1, 4)], [(1, 0), (1, 5)], seen(lambda at: min(int(at), 10), 25)]
)
def test_a_run_that_is_not_moving_has_none(counts):
    assert recent_rate(counts) == 0
