"""How many containers a queue should have."""

import math
from collections import deque
from typing import NamedTuple


class _Sample(NamedTuple):
    at: float
    containers: int


class Scaler:
    """Turns one queue's backlog into a number of containers, from `least` to `most`.

    It grows at once. It shrinks only to the most that the last `calm` seconds needed, so that a lull stops no worker.
    """

    def __init__(self, *, backlog_per_container: int, least: int, most: int, calm: float) -> None:
        self._backlog_per_container = backlog_per_container
        self._least = least
        self._most = most
        self._calm = calm
        self._samples: deque[_Sample] = deque()

    def wanted(self, backlog: int, now: float) -> int:
        """Note the backlog as it is now, and give the number of containers to run."""
        needed = math.ceil(backlog / self._backlog_per_container)
        allowed = min(max(needed, self._least), self._most)
        self._samples.append(_Sample(at=now, containers=allowed))

        while self._samples[0].at < now - self._calm:
            self._samples.popleft()
        return max(sample.containers for sample in self._samples)
