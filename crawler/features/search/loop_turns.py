"""Share the event loop between the searches that run on it and the connections that it serves."""

import asyncio
from collections import deque
from collections.abc import Callable

from crawler.core.results import Results
from crawler.features.search.index.searcher import Found

_MOST_IN_BATCH = 8
_TURNS_PER_SEARCH = 2


class LoopTurns:
    """Takes waiting searches in batches: all of them find their pages, then all describe them, then all are answered.

    Each of those steps pushes the others out of the CPU's caches, so a busy server gains by changing over less often.
    No search waits for a batch to fill.
    """

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Event] = deque()
        self._task: asyncio.Task[None] | None = None

    async def run(self, find: Callable[[], Found], describe: Callable[[Found], Results]) -> Results:
        may_start = asyncio.Event()
        self._waiting.append(may_start)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._start_batches())
        await may_start.wait()

        found = find()
        await asyncio.sleep(0)  # For the rest of the batch to catch up.
        results = describe(found)
        await asyncio.sleep(0)
        return results

    async def _start_batches(self) -> None:
        while self._waiting:
            size = min(len(self._waiting), _MOST_IN_BATCH)
            for _ in range(size):
                self._waiting.popleft().set()
            # uvloop accepts one connection a turn, so a long turn is made up for with short ones.
            for _ in range(_TURNS_PER_SEARCH * size):
                await asyncio.sleep(0)
