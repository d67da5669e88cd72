"""Send a file while a thread writes it, no faster than the client takes it."""

import asyncio
import io
import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request, Response
from starlette.types import Receive, Scope, Send

from crawler.core.errors import CrawlerError
from crawler.core.logs import one_line
from crawler.ui.server.downloads import attachment

log = logging.getLogger("crawler")

MOST_AT_ONCE = 8  # Each takes a thread, a connection to the database and some memory.
STALL_SECONDS = 120.0  # A client that takes nothing for this long is given up.
_CHUNK_SIZE = 64 * 1024
_CHUNKS_AHEAD = 4
_HELD_BACK = 16  # Bytes. A file that is broken off then ends within a record, even one that its writer has closed.

_free_slots = threading.BoundedSemaphore(MOST_AT_ONCE)


class StreamedFile(io.RawIOBase):
    """The thread's end of a download. Set its `filename` and `media_type` before writing to it."""

    def __init__(self) -> None:
        self.filename = "download"
        self.media_type = "application/octet-stream"
        self._loop = asyncio.get_running_loop()
        self._outcomes: asyncio.Queue[bytes | Exception] = asyncio.Queue()  # No bytes at all are the end.
        self._room = threading.Semaphore(_CHUNKS_AHEAD)
        self._pending = bytearray()
        self._is_wanted = True

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        """Waits while the client is a few chunks behind."""
        self.check_wanted()
        self._pending += data
        if len(self._pending) >= _CHUNK_SIZE:
            self._pass_on(len(self._pending) - _HELD_BACK)
        return len(data)

    def check_wanted(self) -> None:
        """Raise CrawlerError if the client has gone. Work that writes nothing for long should call it."""
        if not self._is_wanted:
            raise CrawlerError("The client has left, or has stopped reading.")

    def fill(self, write: Callable[["StreamedFile"], object]) -> None:
        """The thread's work, for which a slot has been taken."""
        outcome: bytes | Exception = b""
        try:
            write(self)
            if self._pending:
                self._pass_on(len(self._pending))
        except Exception as error:
            outcome = error
        finally:
            _free_slots.release()
        self._tell(outcome)

    async def next_chunk(self) -> bytes:
        """The next bytes, or none at the end. Raises whatever has stopped the thread."""
        outcome = await self._outcomes.get()
        self._room.release()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def abandon(self) -> None:
        """Have the thread stop at its next step."""
        self._is_wanted = False
        self._room.release()

    def _pass_on(self, size: int) -> None:
        if not self._room.acquire(timeout=STALL_SECONDS):
            self.abandon()
        self.check_wanted()
        self._tell(bytes(self._pending[:size]))
        del self._pending[:size]

    def _tell(self, outcome: bytes | Exception) -> None:
        if not self._loop.is_closed():  # The server may have stopped meanwhile.
            self._loop.call_soon_threadsafe(self._outcomes.put_nowait, outcome)


async def stream_file(request: Request, write: Callable[[StreamedFile], object]) -> Response:
    """Answer with what `write` writes in a thread. A fault that comes before the first chunk is raised here."""
    if not _free_slots.acquire(blocking=False):
        message = f"This server is sending {MOST_AT_ONCE} exports already. Try again when one is done."
        raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message)
    file = StreamedFile()
    threading.Thread(target=file.fill, args=(write,), name="download", daemon=True).start()

    watcher = asyncio.create_task(_abandon_when_gone(file, request.receive))
    try:
        first_chunk = await file.next_chunk()
    except BaseException:
        watcher.cancel()
        raise
    return _Download(file, first_chunk, watcher)


async def _abandon_when_gone(file: StreamedFile, receive: Receive) -> None:
    try:
        while (await receive())["type"] != "http.disconnect":
            pass
    finally:
        file.abandon()


class _Download(Response):
    """After a fault it leaves the body without its last chunk, which every client reports (RFC 9112, section 8)."""

    def __init__(self, file: StreamedFile, first_chunk: bytes, watcher: asyncio.Task[None]) -> None:
        super().__init__(headers=attachment(file.filename), media_type=file.media_type)
        del self.headers["Content-Length"]
        self._file = file
        self._first_chunk = first_chunk
        self._watcher = watcher

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            chunk = self._first_chunk
            while chunk:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                chunk = await self._file.next_chunk()
            await send({"type": "http.response.body", "body": b"", "more_body": False})
        except CrawlerError as error:
            log.warning("The download of %s was broken off. %s", self._file.filename, one_line(str(error)))
        finally:
            self._watcher.cancel()
