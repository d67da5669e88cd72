"""One request: what libcurl reports as it goes, and the response that this adds up to."""

import re
import socket
from typing import Any, NamedTuple

import pycurl

from crawler.core.quantities import show_size
from crawler.core.records import Response
from crawler.core.states import Kind
from crawler.fetch.profile import Profile
from crawler.rules.addresses import Guard

_ABORT = 0  # A callback that takes no bytes ends the transfer.
_SMALL = 32_000  # Reading this much of an unwanted body costs less than a new connection.
_TYPE = re.compile(rb"(?i)\ncontent-type:\s*([\w.+-]+/[\w.+-]+)")
_LENGTH = re.compile(rb"(?i)\ncontent-length:\s*(\d{1,18})\s*\n")
_CODED = re.compile(rb"(?i)\ncontent-encoding:")
_SETS_COOKIE = re.compile(rb"(?i)\nset-cookie:")
_TEXTUAL = (b"text/html", b"application/xhtml+xml", b"text/plain")
_FILE_TYPES = re.compile(rb"(image|audio|video|font|model)/|application/(pdf|zip|gzip|json|vnd\.|msword|wasm)")
_FAULTS = {
    "dns": (6,),
    "proxy": (5, 97),
    "connect": (7,),
    "timeout": (28,),
    "tls": (35, 58, 59, 60, 64, 77, 80, 83, 90, 91, 98),
    "truncated": (18,),
    "connection": (52, 55, 56),
}


class Request(NamedTuple):
    url: str
    kind: Kind
    profile: Profile
    guard: Guard
    limit: int  # Bytes of body.
    cookies: list[str]  # Netscape lines. libcurl picks those that apply.


class Transfer:
    def __init__(self, request: Request, tag: Any) -> None:
        self.request, self.tag = request, tag
        self.address: str | None = None
        self.refused: str | None = None
        self.size = 0
        self._lines: list[bytes] = []
        self._chunks: list[bytes] = []
        self._head, self._status = b"", 0
        self._wanted: bool | None = True  # None: the first bytes will tell.
        self._is_connected = self._stopped = False

    def open_socket(self, address: Any) -> socket.socket | int:
        if not self.request.profile.proxy and not self.request.guard.permits(address.addr[0]):
            self.refused = address.addr[0]
            return pycurl.SOCKET_BAD
        try:
            return socket.socket(address.family, address.socktype, address.protocol)
        except OSError:  # Such as IPv6 on a machine without it.
            return pycurl.SOCKET_BAD

    def connected(self, address: str) -> int:
        """A kept-alive connection may have been opened for a crawl with other rights, so the guard looks again."""
        if not self.request.profile.proxy:
            if not self.request.guard.permits(address):
                self.refused = address
                return pycurl.PREREQFUNC_ABORT
            self.address = address
        self._is_connected = True
        return pycurl.PREREQFUNC_OK

    def header(self, line: bytes) -> int | None:
        if self._status or not self._is_connected:  # A trailer, or a proxy's answer to CONNECT.
            return None
        if line not in (b"\r\n", b"\n"):
            self._lines.append(line)
            return None
        head, self._lines = b"".join(self._lines), []
        code = head.split(None, 2)[1:2]
        if not code or not code[0][:3].isdigit() or int(code[0][:3]) < 200:
            return None
        self._head, self._status = head, int(code[0][:3])
        length = int(found[1]) if (found := _LENGTH.search(head)) else None
        self._wanted = self._is_wanted()
        if self._wanted is False:
            self._stopped = length > _SMALL if length is not None else self._status < 300
        elif self._wanted and length and length > self.request.limit and self.request.kind != Kind.ROBOTS:
            self.size, self._stopped = length, True
        return _ABORT if self._stopped else None

    def write(self, chunk: bytes) -> int | None:
        if self._wanted is None:
            self._wanted = bool(_CODED.search(self._head)) or chunk.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in b"<"
            if not self._wanted and not _TYPE.search(self._head):
                self._wanted = b"\0" not in chunk and not chunk.startswith(b"%PDF")
        self.size += len(chunk)
        if self._wanted:
            self._chunks.append(chunk)
        self._stopped = self.size > (self.request.limit if self._wanted else _SMALL)
        return _ABORT if self._stopped else None

    def _is_wanted(self) -> bool | None:
        if 300 <= self._status < 400:
            return False
        if self.request.kind != Kind.PAGE:
            return True
        media_type = found[1].lower() if (found := _TYPE.search(self._head)) else b""
        if media_type in _TEXTUAL:
            return True
        return False if _FILE_TYPES.match(media_type) else None

    @property
    def sets_cookies(self) -> bool:
        return bool(_SETS_COOKIE.search(self._head))

    def response(self, code: int, message: str, elapsed: float, cookies: list[str] | None) -> Response:
        fault, detail = self._fault(code, message)
        # Any status but success is a whole answer by itself, whatever became of its body.
        abandoned = self._wanted is False or (fault is not None and self._status >= 300)
        if abandoned:
            fault = detail = None
        body = b"" if fault or abandoned else b"".join(self._chunks)
        status = self._status or None
        return Response(status, self._head, body, abandoned, fault, detail, self.address, elapsed, cookies)

    def _fault(self, code: int, message: str) -> tuple[str | None, str | None]:
        if self._stopped and self.request.kind != Kind.ROBOTS:
            return "too_large", f"it is larger than {show_size(self.request.limit)}"
        if self._stopped or (not code and self._status):
            return None, None
        if self.refused and not self.address:
            return "private", f"{self.refused} is not a public address"
        fault = next((name for name, codes in _FAULTS.items() if code in codes), "protocol")
        hint = "; see --ca-file and --no-verify-tls" if code == 60 else ""
        return fault, (message[:300] or "the answer was not HTTP") + hint
