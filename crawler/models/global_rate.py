"""The rate that all fetchers share, kept as the next free start time."""

from typing import NamedTuple

from crawler.models.conditions import IS_RUNNING
from crawler.models.runs import RUNNER_GONE
from crawler.models.session import Session

_MOST_RESERVED_AHEAD = 2.0  # Seconds, under the global rate.


class GlobalLimit(NamedTuple):
    """A limit on the requests to all hosts together."""

    rate: float
    burst: int


def global_limit(db: Session) -> GlobalLimit | None:
    """The strictest global rate and burst among running crawls. A local run counts only while its runner lives."""
    sql = f"""
        SELECT min(global_rate), min(global_burst)
        FROM runs
        WHERE {IS_RUNNING} AND global_rate > 0 AND (NOT is_local OR touched_at > :lately)
    """
    rate, burst = db.rows(sql, lately=db.now - RUNNER_GONE)[0]
    return GlobalLimit(rate, burst) if rate else None


def reserve_starts(db: Session, count: int, rate: float, burst: int) -> list[float]:
    """Up to `count` start times under the global rate (the generic cell rate algorithm), which no other fetcher gets.

    None is given far ahead, so that a changed rate takes effect at once.
    """
    db.execute("INSERT INTO pace VALUES ('global', 0) ON CONFLICT DO NOTHING")
    last_reserved = db.value("SELECT last_at FROM pace WHERE name = 'global' FOR UPDATE")

    # A burst is start times that have passed unused.
    first = max(last_reserved + 1 / rate, db.now - (burst - 1) / rate)
    wanted = (first + number / rate for number in range(count))
    starts = [start for start in wanted if start <= db.now + _MOST_RESERVED_AHEAD]
    if starts:
        db.execute("UPDATE pace SET last_at = :last WHERE name = 'global'", last=starts[-1])
    return [max(start, db.now) for start in starts]
