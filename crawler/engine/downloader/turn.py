"""When a fetch loop should wind down: at the end of its turn, or because its worker is stopping."""

from crawler.engine.context import WorkerContext
from crawler.engine.downloader.host_slots import HostSlot


class Turn:
    """At the end of a turn, quick hosts go on until the slow requests have ended, so that those hold up nothing."""

    def __init__(self, context: WorkerContext, now: float) -> None:
        self._context, self._ends_at = context, now + context.turn
        self._stop_by: float | None = None
        self._old_flights: int | None = None  # Of the requests that were under way when the turn ended.

    def update(self, now: float, downloads: int) -> None:
        if self._stop_by is None and self._context.stopping():
            self._stop_by = now + self._context.grace
        if self._old_flights is None and now >= self._ends_at:
            self._old_flights, self._ends_at = downloads, now

    def landed(self, started: float) -> None:
        if self._old_flights and started < self._ends_at:
            self._old_flights -= 1

    @property
    def is_stopping(self) -> bool:
        return self._stop_by is not None

    @property
    def is_over(self) -> bool:
        return self.is_stopping or self._old_flights is not None

    def dismisses(self, slot: HostSlot) -> bool:
        return self.is_stopping or (self.is_over and (not self._old_flights or slot.is_slow))

    def is_out_of_grace(self, now: float) -> bool:
        return self._stop_by is not None and now >= self._stop_by
