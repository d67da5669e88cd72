"""When a crawl's next run starts, and when a page falls due."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from crawler.core.options import Options

DAY = 86400.0
SLOWER, FASTER = 1.6, 0.4
AUTO_LEAST, _AUTO_FIRST, _AUTO_MOST = 3600.0, DAY, 30 * DAY


def period_of(options: Options, own: float | None = None) -> float:
    """How long after its last fetch a page is due. `own` is what it has adapted to."""
    return (own or _AUTO_FIRST) if options.every == "auto" else options.every or 0


def adapted(options: Options, own: float | None, *, has_changed: bool) -> float | None:
    if options.every != "auto":
        return own
    return min(max(period_of(options, own) * (FASTER if has_changed else SLOWER), AUTO_LEAST), _AUTO_MOST)


def next_run(slot: float, now: float, period: float, at: str | None) -> float:
    """After a run that was due at `slot` and starts `now`. Times that were missed are not made up."""
    since = slot if now - slot < period / 2 else now  # A late start does not shift the runs after it.
    if at is None:
        return since + period
    times = _times_of_day(at, now, math.ceil(period / DAY) + 2)
    later = [time for time in times if time > now]
    if period >= DAY:  # The clocks may go back an hour meanwhile.
        return max((time for time in later if time <= since + period + 3600), default=later[0])
    last = max(time for time in times if time <= now)
    step = last + ((now - last) // period + 1) * period
    return step if step <= later[0] - period / 2 else later[0]  # Each day counts afresh from its time.


def _times_of_day(at: str, now: float, days: int) -> list[float]:
    """From the days before `now` on. Days are counted on the clock's face."""
    clock, _, zone = at.partition(" ")
    hour, minute = map(int, clock.split(":"))
    today = datetime.fromtimestamp(now, ZoneInfo(zone) if zone else UTC)
    today = today.replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
    return [(today + timedelta(day)).timestamp() for day in range(-2, days)]


def horizon(now: float, next_at: float) -> float:
    """A scheduled run fetches the pages whose deadlines are nearer to it than to the next."""
    return (now + next_at) / 2
