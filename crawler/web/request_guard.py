"""What every request passes first: limits on its size and its Host. Every answer gets its protective headers here."""

import asyncio
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from crawler.rules.urls import is_address, split_origin
from crawler.ui.server.config import Config, is_loopback

_MOST_URL_BYTES = 32_000  # A URL must have room to ask about the longest that is crawled.
_MOST_HEADER_BYTES = 64_000
_MOST_BODY_BYTES = 1_000_000
_MOST_BUFFERED_BYTES = 8 * _MOST_HEADER_BYTES  # One read may hold a body too.
_CLOSE_AFTER_SECONDS = 1  # So that the client can read the refusal first.

_BODY_TOO_LARGE = f"A request's body may have at most {_MOST_BODY_BYTES:,} bytes."
_FORM_TOO_LARGE = f"A form may send at most {_MOST_BODY_BYTES:,} bytes. Go back, and send it in parts."
_CONTENT_POLICY = b"default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_PROTECTIVE_HEADERS = {
    b"content-security-policy": _CONTENT_POLICY,
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
}


class RequestGuard:
    """Middleware that refuses a request that is too large or is for another host, and protects every answer."""

    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app = app
        self._server_names = config.server_name
        self._takes_any_name = not config.server_name and not is_loopback(config.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        protected_send = _with_protective_headers(send, scope["path"])
        refusal = self._refusal(scope)
        if refusal:
            await refusal(scope, receive, protected_send)
        else:
            await self._app(scope, _with_body_limit(receive, scope), protected_send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        url_bytes = len(scope["raw_path"]) + len(scope["query_string"])
        if url_bytes > _MOST_URL_BYTES:
            return _refuse(HTTPStatus.REQUEST_URI_TOO_LONG, f"A URL may have at most {_MOST_URL_BYTES:,} bytes.")

        header_bytes = sum(len(name) + len(value) for name, value in scope["headers"])
        if header_bytes > _MOST_HEADER_BYTES:
            message = f"A request's headers may have at most {_MOST_HEADER_BYTES:,} bytes."
            return _refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, message)

        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > _MOST_BODY_BYTES and not _is_for_dashboard(scope):
            return _refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _BODY_TOO_LARGE)

        if not self._answers_to(headers.get(b"host", b"localhost").decode("latin-1")):
            message = "This server does not answer to that name. Its operator can add it with --server-name."
            return _refuse(HTTPStatus.MISDIRECTED_REQUEST, message)
        return None

    def _answers_to(self, host_header: str) -> bool:
        """Against DNS rebinding: any site can point a name of its own here, and its scripts could read the answers."""
        if self._takes_any_name:
            return True
        name, _ = split_origin(f"://{host_header.lower()}")
        name = name.rstrip(".")
        return is_address(name) or is_loopback(name) or name in self._server_names


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn's protocol, which would go on buffering headers or trailers that never end, with a limit on them."""

    _buffered_bytes = 0  # Since the last piece of a body, or the last whole request.

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._buffered_bytes += len(data)
        if self._buffered_bytes > _MOST_BUFFERED_BYTES and not self.transport.is_closing():
            self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Length: 0\r\n\r\n")
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(_CLOSE_AFTER_SECONDS, self.transport.close)

    def on_body(self, body: bytes) -> None:
        self._buffered_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._buffered_bytes = 0


def _refuse(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers={"Connection": "close"})


def _is_for_dashboard(scope: Scope) -> bool:
    path: str = scope["path"]
    return path.startswith("/dashboard")


def _too_large(scope: Scope) -> HTTPException:
    """A browser shows no answer until it has sent all of its form, so its connection is left open."""
    if _is_for_dashboard(scope):
        return HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _FORM_TOO_LARGE)
    return HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _BODY_TOO_LARGE, headers={"Connection": "close"})


def _with_body_limit(receive: Receive, scope: Scope) -> Receive:
    """A body that comes in chunks declares no length, so it is counted as it is read."""
    body_bytes = 0

    async def limited_receive() -> Message:
        nonlocal body_bytes
        message = await receive()
        body_bytes += len(message.get("body", b""))
        if body_bytes > _MOST_BODY_BYTES:
            raise _too_large(scope)
        return message

    return limited_receive


def _with_protective_headers(send: Send, path: str) -> Send:
    caching = b"no-cache" if path.startswith("/static/") else b"no-store"

    async def protected_send(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = dict(message["headers"])  # A report has a policy of its own, and /search.js may be cached.
            missing = [(name, value) for name, value in _PROTECTIVE_HEADERS.items() if name not in own]
            if b"cache-control" not in own:
                missing.append((b"cache-control", caching))
            message["headers"] = [*message["headers"], *missing]
        await send(message)

    return protected_send
