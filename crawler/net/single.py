"""One request at a time, for callers that wait: a scrape, and a browser's requests. Any thread may call it."""

import os
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from crawler.core.records import Response
from crawler.net.client import Client, Pool
from crawler.net.transfer import Request
from crawler.rules.urls import origin_of

_KEPT, _IDLE = 32, 30.0


class _Line(NamedTuple):
    origin: str
    client: Client
    pool: Pool
    used_at: float = 0

    def close(self) -> None:
        self.client.close()
        self.pool.close()


_idle: list[_Line] = []  # Open connections, the oldest first.
_lock = threading.Lock()
os.register_at_fork(after_in_child=lambda: _inherited.append([_idle.pop() for _ in list(_idle)]))
_inherited: list[list[_Line]] = []  # Closing these would end the parent's connections.


def fetch_one(request: Request, is_wanted: Callable[[], bool] = lambda: True) -> Response:
    origin = origin_of(request.url)
    with _lock:
        while _idle and (len(_idle) > _KEPT or _idle[0].used_at < time.monotonic() - _IDLE):
            _idle.pop(0).close()
        at = next((at for at, each in enumerate(_idle) if each.origin == origin), None)
        line = _Line(origin, Client(), Pool()) if at is None else _idle.pop(at)
    try:
        line.pool.addresses = None
        line.client.start(line.pool, request, None)
        while not (finished := line.client.wait(0.2)[0]):
            if not is_wanted():
                line.close()
                return Response(None, fault="timeout", detail="it was abandoned")
    except BaseException:
        line.close()
        raise
    with _lock:
        _idle.append(line._replace(used_at=time.monotonic()))
    return finished[0][1]
