"""How fast a run has lately been going."""

from collections.abc import Sequence
from typing import NamedTuple

_WINDOW = 11.0  # Seconds. A slow run commits its pages every 5, so this spans two such steps.


class _Sample(NamedTuple):
    at: float
    pages: int


def recent_rate(counts: Sequence[tuple[float, int]]) -> float:
    """Pages a second, from pairs of a time and the count of pages by then, oldest first.

    It is measured from one step in the count to another, or it would swing between nothing and a burst.
    """
    samples = [_Sample(at, pages) for at, pages in counts]
    *earlier_steps, end = _steps(samples)
    has_stalled = samples[-1].at - end.at > _WINDOW
    if not earlier_steps or has_stalled:
        return 0

    in_window = [step for step in earlier_steps if step.at >= end.at - _WINDOW]
    start = in_window[0] if in_window else earlier_steps[-1]
    if end.at <= start.at:
        return 0
    return max(end.pages - start.pages, 0) / (end.at - start.at)


def _steps(samples: list[_Sample]) -> list[_Sample]:
    """The first sample, and those at which the count changed."""
    steps = [samples[0]]
    for sample in samples:
        if sample.pages != steps[-1].pages:
            steps.append(sample)
    return steps
