"""What one answer says about asking again. Crawls, watches, scrapes and a browser's requests all go by this."""

import re
from email.utils import mktime_tz, parsedate_tz

from crawler.core.records import Response

STRIKES = 5  # URLs that fail in a row before their host gets a cooldown.
OUR_LIMITS = ("too_large", "private")  # Faults that a retry would not mend, and that say nothing bad of the site.
REFUSALS = (401, 403, 405, 429, 999)  # Many sites give these to any robot.

_MAX_DOUBLINGS = 10
_MAX_DELAY = 300  # Seconds, before jitter.
_MAX_JITTER = 0.25  # As a share of the delay.
_MAX_RETRY_AFTER = 1e12  # Keeps a header with hundreds of digits finite.
_SECONDS = re.compile(
    r"""
    (\d+(?:\.\d+)?)
    \s* (?:s[a-z]*)?  # Some servers name the unit.
    (?:,[\d\s,.]*)?   # Proxies join repeated headers with commas.
    """,
    re.VERBOSE,
)


def failure_of(response: Response) -> str | None:
    """The reason that a response is no usable answer, or None if it is one."""
    if response.status == 429:
        return "throttled"
    if response.status == 408:
        return "timeout"
    if response.status and response.status >= 500:
        return "server_error"
    return response.fault


def describe(response: Response) -> str:
    """A failed response in a few words."""
    return response.detail or f"HTTP {response.status}"


def retry_delay(failures: int, jitter: float) -> float:
    """Seconds to wait after so many failures in a row: 1, 2, 4 and so on. `jitter` is from 0 to 1."""
    doublings = min(failures - 1, _MAX_DOUBLINGS)
    delay = min(2.0**doublings, _MAX_DELAY)
    return delay * (1 + jitter * _MAX_JITTER)


def retry_after(value: str | None, now: float) -> float:
    """Seconds to wait, by a header that gives seconds or a date (RFC 9110 section 10.2.3). 0 if it gives neither."""
    if not value:
        return 0
    seconds = _SECONDS.fullmatch(value)
    if seconds:
        return min(float(seconds[1]), _MAX_RETRY_AFTER)

    try:
        date = parsedate_tz(value)
        if date is None:
            return 0
        return max(mktime_tz(date) - now, 0)
    except (ValueError, OverflowError):
        return 0
