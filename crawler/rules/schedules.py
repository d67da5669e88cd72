"""When a crawl's next run starts, and when a page falls due. Times and periods are in seconds."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from crawler.core.options import Options

_HOUR = 3600.0
_DAY = 24 * _HOUR

# With `--every auto`, each page has a period of its own, which adapts to how often the page changes.
MIN_AUTO_PERIOD = _HOUR
_AUTO_FIRST = _DAY
_AUTO_MOST = 30 * _DAY
_FACTOR_IF_CHANGED = 0.4
_FACTOR_IF_UNCHANGED = 1.6

_SPARE_DAYS = 2  # Listed on either side of a period, so that there is always a time before it and one after.


def period_of(options: Options, own: float | None = None) -> float:
    """How long after its last fetch a page is due. `own` is the period that it has adapted to."""
    if options.every == "auto":
        return own or _AUTO_FIRST
    return options.every or 0


def adapted(options: Options, own: float | None, *, has_changed: bool) -> float | None:
    """A page's own period after a fetch: shorter if the page has changed, and longer if not."""
    if options.every != "auto":
        return own
    factor = _FACTOR_IF_CHANGED if has_changed else _FACTOR_IF_UNCHANGED
    period = period_of(options, own) * factor
    return min(max(period, MIN_AUTO_PERIOD), _AUTO_MOST)


def next_run(slot: float, now: float, period: float, at: str | None) -> float:
    """When the next run is due, after one that was due at `slot` and starts `now`. Missed runs are not made up.

    `at` is the time of day to keep to, such as "02:00" or "02:00 Asia/Tokyo".
    """
    is_roughly_on_time = now - slot < period / 2
    since = slot if is_roughly_on_time else now  # A late start does not shift the runs after it.
    if at is None:
        return since + period

    times = _daily_times(at, now, period)
    upcoming = [time for time in times if time > now]
    if period >= _DAY:
        latest = since + period + _HOUR  # The clocks may go back an hour meanwhile.
        return max((time for time in upcoming if time <= latest), default=upcoming[0])

    # With several runs a day, each day counts afresh from its time.
    day_start = max(time for time in times if time <= now)
    next_day_start = upcoming[0]
    periods_passed = (now - day_start) // period
    due = day_start + (periods_passed + 1) * period
    return due if due <= next_day_start - period / 2 else next_day_start


def horizon(now: float, next_at: float) -> float:
    """The latest deadline that a scheduled run serves. It takes the pages that are due nearer to it than the next."""
    return (now + next_at) / 2


def _daily_times(at: str, now: float, period: float) -> list[float]:
    """When the local clock shows `at`, on each day from before `now` until more than a period after it."""
    clock, _, zone_name = at.partition(" ")
    hour, minute = map(int, clock.split(":"))
    zone = ZoneInfo(zone_name) if zone_name else UTC
    today = datetime.fromtimestamp(now, zone).replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
    days = range(-_SPARE_DAYS, math.ceil(period / _DAY) + _SPARE_DAYS)
    return [(today + timedelta(days=day)).timestamp() for day in days]
