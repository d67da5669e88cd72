"""A server for what nginx cannot be: slow, or a million pages big. Each port is a host. Its log is nginx's."""

import asyncio
import json
import sys
import time
from typing import Any, TextIO

import uvloop

from benchmarks import pages


class Host(asyncio.Protocol):
    def __init__(self, port: int, shape: dict[str, Any], log: TextIO) -> None:
        self._port, self._shape, self._log, self._received = port, shape, log, b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            asyncio.get_running_loop().call_later(
                self._shape.get("delay", 0), self._answer, request.split()[1].decode()
            )

    def _answer(self, path: str) -> None:
        total, name = self._shape["pages"], path.rpartition("/")[2].removesuffix(".html") or "0"
        status, body = 404, ""
        if name.isdigit() and (number := int(name)) < total:
            status, body = 200, pages.page(number, total, seed=self._port, **self._shape.get("shape", {}))
        self._log.write(f"{time.time():.3f} {self._port} {path} {status} {len(body)}\n")
        if not self._transport.is_closing():
            head = f"HTTP/1.1 {status} -\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
            self._transport.write((head + body).encode())


async def serve(hosts: dict[str, dict[str, Any]], log: TextIO) -> None:
    loop = asyncio.get_running_loop()
    pages.page(0, 1)
    for port, shape in hosts.items():
        await loop.create_server(lambda p=int(port), s=shape: Host(p, s, log), "127.0.0.1", int(port), backlog=1024)
    await asyncio.Event().wait()


if __name__ == "__main__":
    with open(sys.argv[2], "a", buffering=1) as file:  # noqa: PTH123
        uvloop.run(serve(json.loads(sys.argv[1]), file))
