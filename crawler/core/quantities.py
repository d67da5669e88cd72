"""Durations and sizes as people write them."""

import re
from decimal import Decimal

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


def parse_duration(text: str) -> float:
    rest, total = text.strip().lower(), 0.0
    while (part := re.match(_PART, rest)) and part[2] in _SECONDS:
        if not part[2] and part[0] != text.strip():  # "1h30" could mean minutes or seconds.
            break
        total, rest = total + float(part[1]) * _SECONDS[part[2]], rest[part.end() :]
        if not rest:
            return total
    raise ValueError(f"{text!r} is not a duration such as 90, 45s, 10m, 1h30m or 7d")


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
