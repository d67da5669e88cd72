"""Wake-ups between the processes of one machine. They need no shared seen filter: SQLite is as quick to ask."""

import os
from contextlib import suppress

from crawler.core.states import Stage


class PipeWakeup:
    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)

    def notify(self) -> None:
        with suppress(BlockingIOError):  # Full, so it is ringing already.
            os.write(self._write, b".")

    def fileno(self) -> int:
        return self._read

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._read, 1 << 16)


class PipeBus:
    """Made before the workers are forked, with a bell for each. A worker then says which is its own."""

    def __init__(self, stages: list[Stage]) -> None:
        self._wakeups = [(stage, PipeWakeup()) for stage in stages]
        self.own: int | None = None

    def notify(self, stage: Stage, *, recruit: bool = True) -> None:
        for number, (listener, wakeup) in enumerate(self._wakeups):
            if listener == stage and number != self.own:
                wakeup.notify()

    def listen(self, stage: Stage) -> PipeWakeup:
        assert self.own is not None and self._wakeups[self.own][0] == stage
        return self._wakeups[self.own][1]
