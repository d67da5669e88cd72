"""What every request passes first: limits on its size and its Host. Every answer gets its protective headers here."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from crawler.rules.urls import is_address, split_origin
from crawler.ui.server.config import Config, is_loopback

_URL, _HEAD, _BODY = 32_000, 64_000, 1_000_000  # Bytes. A URL must have room to ask about the longest that is crawled.
_TOO_LARGE = f"A request's body may have at most {_BODY:,} bytes."
_POLICY = b"default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


class Gate:
    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._names = app, config.server_name
        self._takes_any_name = not config.server_name and not is_loopback(config.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > _BODY:
                raise HTTPException(413, _TOO_LARGE, {"Connection": "close"})
            return message

        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = b"no-cache" if scope["path"].startswith("/static/") else b"no-store"
                own = dict(message["headers"])  # A report has a policy of its own.
                added = (each for each in _HEADERS if each[0] not in own)
                message["headers"] = [*message["headers"], *added, (b"cache-control", caching)]
            await send(message)

        if refusal := self._refusal(scope):
            await JSONResponse({"error": refusal[1]}, refusal[0], {"Connection": "close"})(scope, receive, protected)
        else:
            await self._app(scope, limited, protected)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = dict(scope["headers"])
        if len(scope["raw_path"]) + len(scope["query_string"]) > _URL:
            return 414, f"A URL may have at most {_URL:,} bytes."
        if sum(len(name) + len(value) for name, value in scope["headers"]) > _HEAD:
            return 431, f"A request's headers may have at most {_HEAD:,} bytes."
        if int(headers.get(b"content-length", 0)) > _BODY:
            return 413, _TOO_LARGE
        # Any site can point a name of its own at this address, and its scripts could then read the answers.
        name = host_name(headers.get(b"host", b"localhost").decode("latin-1"))
        if not (self._takes_any_name or is_address(name) or is_loopback(name) or name in self._names):
            return 421, "This server does not answer to that name. Its operator can add it with --server-name."
        return None


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn would go on buffering a request whose headers, or whose trailers after a body, never end."""

    _head = 0  # Bytes since the last piece of a body or the last whole request.

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._head += len(data)
        if self._head > 8 * _HEAD and not self.transport.is_closing():  # One read may hold a body too.
            self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Length: 0\r\n\r\n")
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(1, self.transport.close)

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._head = 0


def host_name(host: str) -> str:
    return split_origin(f"://{host.lower()}")[0].rstrip(".")
