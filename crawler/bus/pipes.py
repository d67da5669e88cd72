"""Wake-ups between the processes of one machine. They need no shared seen filter: SQLite is as quick to ask."""

import os
from contextlib import suppress

from crawler.core.states import Stage


class PipeBell:
    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)

    def ring(self) -> None:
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
        self._bells = [(stage, PipeBell()) for stage in stages]
        self.own: int | None = None

    def ring(self, stage: Stage, *, recruit: bool = True) -> None:
        for number, (listener, bell) in enumerate(self._bells):
            if listener == stage and number != self.own:
                bell.ring()

    def listen(self, stage: Stage) -> PipeBell:
        assert self.own is not None and self._bells[self.own][0] == stage
        return self._bells[self.own][1]
