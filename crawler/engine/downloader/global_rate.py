"""One fetcher's share of the global rate: start times, reserved a few at once."""

from collections import deque

from crawler.models import hosts
from crawler.models.database import Database

_AHEAD = 0.25  # Seconds' worth to reserve.
_LATE = 0.05


class GlobalRate:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.limit: tuple[float, int] | None = None  # The rate and the burst.
        self._starts: deque[float] = deque()
        self._ask_at = 0.0

    @property
    def next_at(self) -> float:
        return self._starts[0] if self._starts else self._ask_at

    def needs_more(self, now: float) -> bool:
        return self.limit is not None and not self._starts and now >= self._ask_at

    def reserve(self, waiting: int, now: float) -> None:
        if self.limit and waiting:
            rate, burst = self.limit
            count = min(waiting, max(int(rate * _AHEAD), burst))
            self._starts.extend(self._database.write(hosts.reserve_starts, count, rate, burst))
            self._ask_at = 0 if self._starts else now + _AHEAD

    def take(self, now: float) -> bool:
        """Whether a request may start. A time used late would bunch up with the next, so it is forfeited."""
        while self._starts and self._starts[0] < now - _LATE:
            self._starts.popleft()
        if self._starts and self._starts[0] <= now:
            self._starts.popleft()
            return True
        return False
