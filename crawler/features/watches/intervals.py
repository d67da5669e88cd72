"""How long a watch waits for its next poll."""

from crawler.features.watches.target import Target

# The shortest and longest delay of each kind of jitter, as shares of the interval.
_EQUAL_RANGE = (0.75, 1.25)
_DECORRELATED_RANGE = (0.5, 1.5)
_DECORRELATED_GROWTH = 3  # A delay beyond the interval is at most so many times the last one.


def next_interval(target: Target, interval: float, *, has_changed: bool) -> float:
    """The interval after a poll: shorter if it found a change, and else longer."""
    factor = target.faster if has_changed else target.slower
    return _bounded(target, interval * factor)


def delay(target: Target, interval: float, last_delay: float, chance: float) -> float:
    """The seconds until the next poll. `chance` is a random number from 0 to 1.

    Jitter is drawn around the interval, so that it cannot undo the adapting.
    """
    if target.jitter == "equal":
        shortest, longest = (share * interval for share in _EQUAL_RANGE)
    elif target.jitter == "decorrelated":
        shortest, longest = (share * interval for share in _DECORRELATED_RANGE)
        longest = min(longest, max(_DECORRELATED_GROWTH * last_delay, interval))
    else:
        return interval
    return _bounded(target, shortest + chance * (longest - shortest))


def _bounded(target: Target, seconds: float) -> float:
    return min(max(seconds, target.min_interval), target.max_interval)
