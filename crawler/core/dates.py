"""Dates as sites write them."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache


@lru_cache(maxsize=500)
def epoch_of(text: str) -> float | None:
    """Read a W3C date-time, which may stop at the year or month, or an RFC 822 one. No zone means UTC."""
    if not text:
        return None
    if len(text) == len("YYYY"):
        text += "-01-01"
    elif len(text) == len("YYYY-MM"):
        text += "-01"

    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
