"""Times as they are shown."""

import time
from functools import lru_cache


def iso_time(at: float | None) -> str | None:
    """A Unix time in ISO 8601, in UTC and to the second."""
    if at is None:
        return None
    return _iso_second(at // 1)


@lru_cache(maxsize=100)
def _iso_second(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
