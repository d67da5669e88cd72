"""Times as they are shown."""

import time
from functools import lru_cache


def iso_time(at: float | None) -> str | None:
    return None if at is None else _iso_second(at // 1)


@lru_cache(100)
def _iso_second(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
