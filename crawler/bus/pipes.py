"""Wake-ups between the processes of one machine. They need no shared seen filter: SQLite is as quick to ask."""

import os
from contextlib import suppress

from crawler.core.states import Stage

_PIPE_CAPACITY = 1 << 16


class PipeWakeup:
    """A `Wakeup` made of a pipe, which any thread or forked process can notify."""

    def __init__(self) -> None:
        self._read_end, self._write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        os.set_blocking(self._write_end, False)

    def notify(self) -> None:
        with suppress(BlockingIOError):  # The pipe is full, so it is readable already.
            os.write(self._write_end, b".")

    def fileno(self) -> int:
        return self._read_end

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._read_end, _PIPE_CAPACITY)


class PipeBus:
    """One machine's `Bus`. It is made before the workers are forked, with a wake-up for each.

    `stages` gives each worker's stage, and a worker's number is its place in that list.
    """

    def __init__(self, stages: list[Stage]) -> None:
        self._stages = stages
        self._wakeups = [PipeWakeup() for _ in stages]
        self._own_number: int | None = None

    def become_worker(self, number: int) -> None:
        """Say, after the fork, which worker this process is."""
        self._own_number = number

    def notify(self, stage: Stage, *, recruit: bool = True) -> None:
        for number, wakeup in enumerate(self._wakeups):
            if self._stages[number] == stage and number != self._own_number:
                wakeup.notify()

    def listen(self, stage: Stage) -> PipeWakeup:
        assert self._own_number is not None
        assert self._stages[self._own_number] == stage
        return self._wakeups[self._own_number]
