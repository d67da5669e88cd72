"""Share one parser's time fairly: whoever has lately had least of it goes first."""

from collections.abc import Collection, Mapping

_HALF_LIFE = 15.0  # Seconds after which time that was had counts half.
_NEW_FOR = 20.0  # Seconds.
_HEAD_START = 1.0  # Seconds.
_NEGLIGIBLE = 1e-6  # Seconds.
_FEW_RUNS = 3  # When more have batches waiting, consumers get less than half.
_MOST_WEIGHT = 9  # They then still get a tenth.
_MOST_RUNS = 10_000

# Accounts besides the runs', whose ids are positive.
_CONSUMERS = -1
_BATCHES = -2
_PARTS = -3  # Of the consumers' time, what went to the parts that they handed out.


class FairTime:
    """The time that each run's batches have lately had, and that all consumers have had against all batches.

    So indexes take no more than half of a busy parser, and each of their turns then covers more pages.
    """

    def __init__(self) -> None:
        self._accounts: dict[int, tuple[float, float]] = {}  # Seconds, and the time at which they counted so much.

    def charge_run(self, run_id: int, seconds: float, now: float) -> None:
        if len(self._accounts) > _MOST_RUNS:
            self._accounts = {key: entry for key, entry in self._accounts.items() if self._had(key, now) > _NEGLIGIBLE}
        self._charge(run_id, seconds, now)
        self._charge(_BATCHES, seconds, now)

    def charge_consumer(self, seconds: float, now: float, *, is_part: bool = False) -> None:
        self._charge(_CONSUMERS, seconds, now)
        if is_part:
            self._charge(_PARTS, seconds, now)

    def in_order(self, started_at: Mapping[int, float], now: float) -> list[int]:
        """The ids of these runs in the order of their turns. Those that have had no time keep their order.

        A new run has a head start. Among hundreds, an equal part would mean a long wait for each level of its links.
        """

        def place(run_id: int) -> tuple[bool, float]:
            had = self._had(run_id, now)
            has_head_start = now - started_at[run_id] < _NEW_FOR and had < _HEAD_START
            return not has_head_start, had

        return sorted(started_at, key=place)

    def are_consumers_next(self, now: float, *, waiting_runs: int) -> bool:
        return self._weighed_consumers(waiting_runs, now) <= self._had(_BATCHES, now)

    def are_parts_next(self, now: float) -> bool:
        """Turns and parts share the consumers' time, so that neither many slow crawls nor a fast one take it all."""
        return 2 * self._had(_PARTS, now) < self._had(_CONSUMERS, now)

    def should_give_way(self, run_id: int, *, waiting_runs: Collection[int], is_consumer_due: bool, now: float) -> bool:
        """Whether a run's work should be broken off. That has a price, so it is only for one that has had far less."""
        if is_consumer_due and self._weighed_consumers(len(waiting_runs), now) < self._had(_BATCHES, now) / 2:
            return True
        far_less = self._had(run_id, now) / 2
        return any(self._had(other, now) < far_less for other in waiting_runs)

    def _weighed_consumers(self, waiting_runs: int, now: float) -> float:
        weight = min(max(waiting_runs / _FEW_RUNS, 1), _MOST_WEIGHT)
        return self._had(_CONSUMERS, now) * weight

    def _had(self, account: int, now: float) -> float:
        seconds, at = self._accounts.get(account, (0.0, now))
        return seconds * float(0.5 ** (max(now - at, 0) / _HALF_LIFE))

    def _charge(self, account: int, seconds: float, now: float) -> None:
        self._accounts[account] = (self._had(account, now) + seconds, now)
