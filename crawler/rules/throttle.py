"""When a host may next be asked. Crawls, watches and scrapes all go by this."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from crawler.core.notes import Cause, Note
from crawler.core.options import Options

THROTTLING = (429, 503)  # The statuses with which a host asks us to slow down.
_MIN_GAP = 1.0
_MAX_GAP = 30.0
_NEGLIGIBLE_GAP = 0.02
_LONGEST_PAUSE = 86400


class HostLimits(NamedTuple):
    """What the options and robots.txt allow, however well the host is doing."""

    interval: float = 0  # Seconds from one start to the next.
    concurrency: int = 1
    note: Note | None = None  # What sets the interval.


def limits_of(options: Options, crawl_delay: float) -> HostLimits:
    """The limits that follow from the options and a site's Crawl-delay, which is 0 if it has none."""
    limits = HostLimits(concurrency=options.host_concurrency)
    if options.rate:
        limits = limits._replace(interval=1 / options.rate, note=Note(Cause.OPTION, f"--rate {options.rate:g}"))
    if options.robots and crawl_delay:
        by_robots = HostLimits(interval=crawl_delay, concurrency=1, note=Note(Cause.CRAWL_DELAY, f"{crawl_delay:g}"))
        limits = strictest([limits, by_robots])
    return limits


def strictest(all_limits: Sequence[HostLimits]) -> HostLimits:
    """The longest interval, with the lowest concurrency."""
    if not all_limits:
        return HostLimits()
    slowest = max(all_limits, key=lambda limits: limits.interval)
    return slowest._replace(concurrency=min(limits.concurrency for limits in all_limits))


class Throttle(Struct):
    """What a host's answers have added to its limits. Everyone who asks the host shares it."""

    last_start: float = 0
    not_before: float = 0
    gap: float = 0  # Between starts, since the host asked us to slow down.
    throttled_at: float = 0
    note: Note | None = None  # The cause of `not_before`.

    def next_start(self, limits: HostLimits) -> float:
        """The earliest time for another request.

        It is counted from the last real start, so that a missed time is forfeited and never made up in a burst.
        """
        return max(self.last_start + max(limits.interval, self.gap), self.not_before)

    def interval_note(self, limits: HostLimits) -> Note | None:
        """What keeps one start apart from the next: the limits, or the gap if that is longer."""
        if limits.interval >= self.gap:
            return limits.note
        return Note(Cause.GAP, "429 or 503")

    def pause(self, until: float, note: Note) -> None:
        """Let no request start before this time. A longer pause stands."""
        if until > self.not_before:
            self.not_before = until
            self.note = note

    def slow_down(self, status: int, retry_after: float, *, started: float, now: float, is_first_try: bool) -> None:
        """Widen the gap and pause, after one of the THROTTLING statuses. `retry_after` is 0 if it came without one."""
        # Retries, and requests that were already on their way, do not show that the last gap was too small.
        if is_first_try and started > self.throttled_at:
            self.gap *= 2
        self.gap = min(max(self.gap, _MIN_GAP), _MAX_GAP)
        self.throttled_at = now

        if retry_after:
            seconds = max(min(retry_after, _LONGEST_PAUSE), self.gap)
            self.pause(now + seconds, Note(Cause.RETRY_AFTER))
        else:
            self.pause(now + self.gap, Note(Cause.GAP, str(status)))

    def speed_up(self, *, started: float) -> None:
        """Halve the gap, after a usable answer."""
        if started > self.throttled_at:
            self.gap = self.gap / 2 if self.gap > _NEGLIGIBLE_GAP else 0
