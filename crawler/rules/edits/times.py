"""Tell the times in a text that move on by themselves."""

import re

_TIME_OF_DAY = re.compile(r"(?<![\d:+-])([012]?\d):([0-5]\d)")
_HALF_DAY = 12 * 3600
_ZONE_STEP = 1800  # Seconds. Time zones are multiples of this apart.
_CLOCK_ERROR = 90  # Seconds.
_MINUTES_AND_SECONDS = re.compile(r"(?<=\d):[0-5]\d:[0-5]\d(?:[.,]\d+)?")
_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_AGE = re.compile(rf"\b(\d{{1,4}}|an?) ({'|'.join(_UNITS)})s? ago\b")


def to_the_hour(words: str) -> str:
    """With only the hour of each time that is given to the second."""
    return _MINUTES_AND_SECONDS.sub("", words)


def has_only_aged(old: str, new: str) -> bool:
    """Whether they differ only as "3 days ago" and "4 days ago" do. An age that has fallen tells of something new."""
    if " ago" not in old or _AGE.sub("\0", old) != _AGE.sub("\0", new):
        return False
    return old != new and all(before <= after for before, after in zip(_ages(old), _ages(new), strict=False))


def _ages(text: str) -> list[tuple[int, int]]:
    return [(_UNITS.index(unit), int(count) if count.isdigit() else 1) for count, unit in _AGE.findall(text)]


def is_clock(old: str, new: str, old_at: float, new_at: float) -> bool:
    """Whether both versions show the time at which they were fetched, in the same zone."""
    old_time = _seconds_shown(old)
    new_time = _seconds_shown(new)
    if old_time is None or new_time is None or old_time == new_time:
        return False
    old_offset = old_time - old_at
    new_offset = new_time - new_at
    return _is_near_multiple(new_offset, _ZONE_STEP) and _is_near_multiple(new_offset - old_offset, _HALF_DAY)


def _seconds_shown(words: str) -> int | None:
    time = _TIME_OF_DAY.search(words)
    return int(time[1]) * 3600 + int(time[2]) * 60 if time else None


def _is_near_multiple(seconds: float, step: int) -> bool:
    return (seconds + _CLOCK_ERROR) % step <= 2 * _CLOCK_ERROR
