"""Dates as sites write them."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache


@lru_cache(500)
def epoch_of(text: str) -> float | None:
    """Read a W3C date-time, which may stop at the year or month, or an RFC 822 one. No zone means UTC."""
    padded = text + "0000-01-01"[len(text) :] if len(text) in (4, 7) else text
    for parse in (datetime.fromisoformat, parsedate_to_datetime) if text else ():
        with suppress(ValueError, OverflowError):
            moment = parse(padded.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
