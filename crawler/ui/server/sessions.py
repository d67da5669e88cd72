"""Dashboard sessions. One is live while its cookie bears the key's signature and a small file has its name.

The file is in the store, which every process and replica shares, even one that has no database. Where there is no store
yet or it takes no writes, the file is in this machine's cache. The name alone lets nobody in.
"""

import hmac
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from crawler.core.errors import CrawlerError, UnavailableError
from crawler.store.base import ID_FILE, Store
from crawler.store.folder import FolderStore

COOKIE = "crawler_session"
LIFETIME = 12 * 3600  # Seconds.
_FOLDER = "sessions"
_SIGNED_IN = "crawler.signed_in"


class Sessions:
    """Begins, checks and ends sessions. Each of these may wait for the store."""

    def __init__(self, key: str, local_folder: Path, shared_store: Callable[[], Store | None]) -> None:
        self._key = key
        self._local = FolderStore(local_folder)
        self._shared_store = shared_store

    def begin(self) -> str:
        """Begin a session, and give its cookie."""
        expires_at = int(time.time()) + LIFETIME
        session = f"{expires_at}-{secrets.token_hex(16)}"
        if not self._record_in_shared_store(session):
            self._record_locally(session)
        return self._signed(session)

    def is_live(self, cookie: str) -> bool:
        name = self._file_of(cookie)
        if name is None:
            return False
        return _has(self._local, name) or _has(self._shared_store(), name)

    def end(self, cookie: str) -> None:
        """End a session. Raises CrawlerError unless the cookie is certain not to work again."""
        name = self._file_of(cookie)
        if name is None:
            return
        if _has(self._local, name):
            self._local.remove(name)
            return

        store = self._shared_store()
        if store is None:
            return
        if store.get(name) is not None:
            store.remove(name)
        elif store.get(ID_FILE) is None:
            raise UnavailableError(f"The session cannot be ended while the store {store} is away. Try again.")

    def _record_in_shared_store(self, session: str) -> bool:
        store = self._shared_store()
        if store is None:
            return False
        try:
            _record(store, session)
        except CrawlerError:
            return False
        return True

    def _record_locally(self, session: str) -> None:
        try:
            self._local.put(ID_FILE, b"")
            _record(self._local, session)
        except CrawlerError as error:
            raise UnavailableError(
                f"Signing in needs to write to the store or to {self._local}, and can write to neither. "
                "Make one writable, or send the key as the header `Authorization: Bearer KEY`."
            ) from error

    def _file_of(self, cookie: str) -> str | None:
        """The name of a cookie's file. None for a cookie that is forged, too old or from another key."""
        session, _, _ = cookie.partition(".")
        is_genuine = cookie.isascii() and hmac.compare_digest(cookie, self._signed(session))
        if not is_genuine or _has_expired(session):
            return None
        return f"{_FOLDER}/{session}"

    def _signed(self, session: str) -> str:
        signature = hmac.new(self._key.encode(), f"dashboard session {session}".encode(), "sha256")
        return f"{session}.{signature.hexdigest()}"


class SessionCheck:
    """Middleware that looks a request's session up once, in a thread, so that searches do not wait for the store."""

    def __init__(self, app: ASGIApp, sessions: Sessions) -> None:
        self._app = app
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and any(name == b"cookie" for name, _ in scope["headers"]):
            cookie = HTTPConnection(scope).cookies.get(COOKIE)
            if cookie:
                scope[_SIGNED_IN] = await run_in_threadpool(self._sessions.is_live, cookie)
        await self._app(scope, receive, send)


def is_signed_in(request: HTTPConnection) -> bool:
    return bool(request.scope.get(_SIGNED_IN))


def sessions_of(request: HTTPConnection) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions


def _has(store: Store | None, name: str) -> bool:
    try:
        return store is not None and store.get(name) is not None
    except CrawlerError:  # The session may have been ended, so it does not count.
        return False


def _record(store: Store, session: str) -> None:
    """Write a session's file, and clear away those that have expired."""
    store.put(f"{_FOLDER}/{session}", b"live")
    with suppress(CrawlerError):
        for name in list(store.names(_FOLDER)):
            if _has_expired(name.rpartition("/")[2]):
                store.remove(name)


def _has_expired(session: str) -> bool:
    expires_at, _, _ = session.partition("-")
    return expires_at.isdecimal() and int(expires_at) <= time.time()
