import pytest
from fakeredis import FakeRedis

from crawler.bus import seen
from crawler.rules.urls import digest

TOKENS = [digest(str(number)) for number in range(40)]
pytestmark = pytest.mark.parametrize("kind", [seen.SetFilter, seen.BloomFilter])


@pytest.fixture
def redis(monkeypatch):
    monkeypatch.setattr(seen, "_BITS", 34 * 100)  # fakeredis copies the whole string for each bit.
    return FakeRedis()


def test_it_knows_what_was_marked_under_the_same_name(kind, redis):
    kind(redis).mark("start", TOKENS[::2])
    assert kind(redis).seen("start", TOKENS) == [True, False] * 20
    assert not any(kind(redis).seen("next start", TOKENS))


def test_asking_marks_nothing(kind, redis):
    assert kind(redis).seen("start", TOKENS[:1] * 2) == kind(redis).seen("start", TOKENS[:1] * 2) == [False, False]


def test_it_is_bounded_in_time_and_size(kind, redis):
    bounded = kind(redis, limit=10)
    bounded.mark("start", TOKENS[:10])
    assert [redis.ttl(key) > 0 for key in redis.keys()] == [True]  # noqa: SIM118
    bounded.mark("start", TOKENS[10:11])
    assert redis.dbsize() == 0
    bounded.mark("start", TOKENS[:1])
    assert bounded.seen("start", TOKENS[:2]) == [True, False]
