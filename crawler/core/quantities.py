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
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


class AmbiguousDurationError(ValueError):
    """A capital M is months to some programs and minutes to others."""


def parse_duration(text: str) -> float:
    """In seconds. A month is 30 days, and a year 365."""
    not_a_duration = ValueError(f"{text!r} is not a duration such as 90, 45s, 10m, 1h30m, 7d, 6mo or 1y")
    rest = text.strip()
    parts: list[tuple[str, str]] = []
    while rest or not parts:
        part = re.match(_PART, rest, re.IGNORECASE)
        if not part:
            raise not_a_duration
        parts.append((part[1], part[2]))
        rest = rest[part.end() :]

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
    part = re.fullmatch(_PART, text.strip().lower())
    if not part or (unit := _BYTES.get(part[2].removesuffix("b"))) is None:
        raise ValueError(f"{text!r} is not a size such as 500000, 800KB or 2GB")
    return int(Decimal(part[1]) * unit)


def show_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{max(seconds, 0):.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def show_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB"):
        if round(size, 0 if unit == "bytes" else 1) < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
