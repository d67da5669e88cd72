"""How fast a run has lately been going."""

from collections.abc import Sequence
from itertools import pairwise

_WINDOW = 11.0  # Seconds. A slow run commits its pages every 5, so this spans two such steps.


def recent_rate(counts: Sequence[tuple[float, int]]) -> float:
    """From times and counts. It goes from one rise to another, or it would swing between nothing and a burst."""
    rises = [counts[0], *(later for earlier, later in pairwise(counts) if later[1] != earlier[1])]
    end, count = rises[-1]
    if len(rises) == 1 or counts[-1][0] - end > _WINDOW:
        return 0
    start, had = next((each for each in rises[:-1] if each[0] >= end - _WINDOW), rises[-2])
    return max(count - had, 0) / (end - start) if end > start else 0
