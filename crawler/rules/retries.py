"""What one answer says about asking again. Crawls, watches, scrapes and a browser's requests all go by this."""

import re
from email.utils import mktime_tz, parsedate_tz

from crawler.core.records import Response

STRIKES = 5  # URLs that fail in a row before their host is made to rest.
OUR_LIMITS = ("too_large", "private")  # Faults that a retry would not mend, and that say nothing bad of the site.
REFUSALS = (401, 403, 405, 429, 999)  # Many sites give these to any robot.


def failure_of(response: Response) -> str | None:
    """The reason that a response is no usable answer."""
    if response.status == 429:
        return "throttled"
    if response.status == 408:
        return "timeout"
    if response.status and response.status >= 500:
        return "server_error"
    return response.fault


def describe(response: Response) -> str:
    return response.detail or f"HTTP {response.status}"


def retry_delay(failures: int, jitter: float) -> float:
    return float(min(2 ** min(failures - 1, 10), 300) * (1 + jitter / 4))


def retry_after(value: str | None, now: float) -> float:
    """Seconds to wait, by a header that gives seconds or a date (RFC 9110 section 10.2.3)."""
    if seconds := re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:s[a-z]*)?(?:,[\d\s,.]*)?", value or ""):  # Proxies join repeats.
        return min(float(seconds[1]), 1e12)
    try:
        return max(mktime_tz(date) - now, 0) if (date := parsedate_tz(value)) else 0
    except (ValueError, OverflowError):
        return 0
