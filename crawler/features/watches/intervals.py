"""How long a watch waits for its next poll."""

from crawler.features.watches.target import Target


def next_interval(target: Target, interval: float, *, has_changed: bool) -> float:
    return _bounded(target, interval * (target.faster if has_changed else target.slower))


def delay(target: Target, interval: float, last_delay: float, chance: float) -> float:
    """`chance` is from 0 to 1. Jitter is drawn around the interval, so that it cannot undo the adapting."""
    if target.jitter == "equal":
        return _bounded(target, interval * (0.75 + chance / 2))
    if target.jitter == "decorrelated":
        least, most = interval / 2, min(max(3 * last_delay, interval), 1.5 * interval)
        return _bounded(target, least + chance * (most - least))
    return interval


def _bounded(target: Target, seconds: float) -> float:
    return min(max(seconds, target.min_interval), target.max_interval)
