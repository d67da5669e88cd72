"""Durations and sizes as people write them."""

import re
from decimal import Decimal

_DAY = 86400
_UNITS = {
    0.001: ("ms", "millisecond", "milliseconds"),
    1: ("", "s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    _DAY: ("d", "day", "days"),
    7 * _DAY: ("w", "wk", "wks", "week", "weeks"),
    30 * _DAY: ("mo", "mos", "month", "months"),
    365 * _DAY: ("y", "yr", "yrs", "year", "years"),
}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words}
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_QUANTITY = r"(?P<number>\d+(?:\.\d+)?|\.\d+)\s*(?P<unit>[a-z]*)\s*"


class AmbiguousDurationError(ValueError):
    """A capital M is months to some programs and minutes to others."""


def parse_duration(text: str) -> float:
    """Read a duration such as 1h30m, in seconds. A month is 30 days, and a year 365."""
    not_a_duration = ValueError(f"{text!r} is not a duration such as 90, 45s, 10m, 1h30m, 7d, 6mo or 1y")
    remaining = text.strip()
    parts: list[tuple[str, str]] = []
    while remaining or not parts:
        part = re.match(_QUANTITY, remaining, re.IGNORECASE)
        if not part:
            raise not_a_duration
        parts.append((part["number"], part["unit"]))
        remaining = remaining[part.end() :]

    total = 0.0
    for number, unit in parts:
        if unit == "M":
            raise AmbiguousDurationError(
                f"{number}M is ambiguous: write {number}mo for months or {number}m for minutes"
            )
        if unit.lower() not in _SECONDS:
            raise not_a_duration
        if not unit and len(parts) > 1:  # "1h30" could mean minutes or seconds.
            raise not_a_duration
        total += float(number) * _SECONDS[unit.lower()]
    return total


def parse_size(text: str) -> int:
    """Read a size such as 800KB or 2GiB, in bytes."""
    not_a_size = ValueError(f"{text!r} is not a size such as 500000, 800KB or 2GB")
    quantity = re.fullmatch(_QUANTITY, text.strip().lower())
    if not quantity:
        raise not_a_size
    unit = quantity["unit"].removesuffix("b")
    if unit not in _BYTES:
        raise not_a_size
    return int(Decimal(quantity["number"]) * _BYTES[unit])


def show_duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{max(seconds, 0):.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {seconds} s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min"


def show_size(size: float) -> str:
    if round(size, 0) < 1000:
        return f"{size:.0f} bytes"
    for unit in ("KB", "MB", "GB"):
        size /= 1000
        if round(size, 1) < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"
