"""How many containers a queue should have."""

from collections import deque


class Scaler:
    """Grows at once. Shrinks only as far as the most that was needed lately, so that a lull stops no worker."""

    def __init__(self, each: int, least: int, most: int, calm: float) -> None:
        self._each, self._least, self._most, self._calm = each, least, most, calm
        self._needs: deque[tuple[float, int]] = deque()

    def wanted(self, backlog: int, now: float) -> int:
        self._needs.append((now, min(max(-(-backlog // self._each), self._least), self._most)))
        while self._needs[0][0] < now - self._calm:
            self._needs.popleft()
        return max(need for _, need in self._needs)
