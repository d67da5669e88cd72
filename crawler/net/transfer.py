"""One request: what libcurl reports as it goes, and the response that this adds up to."""

import re
import socket
from typing import Any, NamedTuple

import pycurl

from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Response
from crawler.core.settings import without_password
from crawler.core.states import Kind
from crawler.extract.codings import decode_body
from crawler.net.profile import Profile
from crawler.rules.addresses import Guard

_ABORT = 0  # A callback that takes no bytes ends the transfer.
_SMALL = 32_000  # Reading this much of an unwanted body costs less than a new connection.
_SNIFFED = 2048  # Decoded bytes in which a page must show itself.
_LONGEST_BLOCK = 140_000  # zstd gives nothing until a whole block of up to 128 KB has come.
_HTML = ("text/html", "application/xhtml+xml")
_TEXTUAL = (*_HTML, "text/plain")
_FILE_TYPES = re.compile(r"(image|audio|video|font|model)/|application/(pdf|zip|gzip|json|vnd\.|msword|wasm)")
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
    pdf_limit: int = 0  # In place of `limit` for a PDF. 0 if those are not wanted.
    conditions: tuple[bytes, ...] = ()  # Header lines for this request alone.
    wants_json: bool = False
    method: str = "GET"  # Only a rendered page's scripts may POST.
    body: bytes | None = None
    wants_only_html: bool = False  # Its address looks like a file's.


class Transfer:
    def __init__(self, request: Request, tag: Any) -> None:
        self.request, self.tag = request, tag
        self.address: str | None = None
        self.refused: str | None = None
        self.size, self._limit = 0, request.limit
        self._lines: list[bytes] = []
        self._chunks: list[bytes] = []
        self._head, self._status, self._headers = b"", 0, Headers(b"")
        self._length: int | None = None
        self._wanted: bool | None = True  # None: the first bytes will tell.
        self._is_connected = self._stopped = False
        self._tunnel_status = 0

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
        if not self._is_connected and (answer := re.match(rb"HTTP/\S+ (\d{3})", line)):
            self._tunnel_status = int(answer[1])
        if self._status or not self._is_connected:  # A trailer, or a proxy's answer to CONNECT.
            return None
        if line not in (b"\r\n", b"\n"):
            self._lines.append(line)
            return None
        head, self._lines = b"".join(self._lines), []
        code = head.split(None, 2)[1:2]
        if not code or not code[0][:3].isdigit() or int(code[0][:3]) < 200:
            return None
        self._head, self._status, self._headers = head, int(code[0][:3]), Headers(head)
        length = self._headers.first("content-length") or ""
        if re.fullmatch(r"[0-9]{1,18}", length) and not self._headers.all("transfer-encoding"):  # RFC 9112 section 6.3.
            self._length = int(length)
        self._wanted = self._is_wanted()
        self._stopped = self._has_had_enough()
        return _ABORT if self._stopped else None

    def write(self, chunk: bytes) -> int | None:
        self.size += len(chunk)
        if self._wanted is not False:
            self._chunks.append(chunk)
        if self._wanted is None:
            self._wanted = self._sniff()
        self._stopped = self._has_had_enough()
        return _ABORT if self._stopped else None

    def _has_had_enough(self) -> bool:
        if self._wanted is False:
            is_open_ended = self._length is None and self._status < 300
            return is_open_ended or max(self.size, self._length or 0) > _SMALL
        if self._wanted and self.request.kind != Kind.ROBOTS:  # The start of a long robots.txt still counts.
            return max(self.size, self._length or 0) > self._limit
        return self.size > self._limit

    def _is_wanted(self) -> bool | None:
        if 300 <= self._status < 400 or self.request.kind == Kind.CHECK:
            return False
        media_type = self._headers.media_type
        if self.request.wants_only_html:
            return media_type in _HTML
        if self.request.wants_json and (media_type or "").endswith("json"):
            return True
        if self.request.pdf_limit and self._status < 300 and not _FILE_TYPES.match(media_type or ""):
            return None  # It may be a PDF under another type, which has a limit of its own.
        if self.request.pdf_limit and media_type == "application/pdf":
            self._limit = self.request.pdf_limit
            return True
        if self.request.kind != Kind.PAGE or media_type in _TEXTUAL:
            return True
        return False if _FILE_TYPES.match(media_type or "") else None

    def _sniff(self) -> bool | None:
        """Whether a body of a doubtful type may be a page, or None if too little has come to tell."""
        sent, codings = b"".join(self._chunks), self._headers.codings
        start = decode_body(sent, codings, _SNIFFED).body if codings else sent[:_SNIFFED]
        if self.request.pdf_limit and start.startswith(b"%PDF-"):
            self._limit = self.request.pdf_limit
            return True
        may_wait = self.size < _LONGEST_BLOCK and len(self._chunks) < 100
        if self.request.pdf_limit and b"%PDF-".startswith(start) and may_wait:
            return None
        if self._headers.media_type in _TEXTUAL:
            return True
        if not (first := start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]):
            if len(start) < _SNIFFED and may_wait:
                return None
            return bool(start) and b"\0" not in start
        is_untyped_text = not self._headers.media_type and b"\0" not in start and not start.startswith(b"%PDF")
        return first == b"<" or is_untyped_text

    @property
    def sets_cookies(self) -> bool:
        return bool(self._headers.all("set-cookie"))

    def response(self, code: int, message: str, elapsed: float, cookies: list[str] | None) -> Response:
        if self.request.profile.proxy and (refusal := self._proxy_refusal(code)):
            return Response(None, fault="proxy", detail=f"the proxy answered HTTP {refusal}", elapsed=elapsed)
        fault, detail = self._fault(code, message)
        # Any status but success is a whole answer by itself, whatever became of its body.
        abandoned = self._wanted is False or (fault is not None and self._status >= 300)
        if abandoned:
            fault = detail = None
        body = b"" if fault or abandoned else b"".join(self._chunks)
        status = self._status or None
        return Response(status, self._head, body, abandoned, fault, detail, self.address, elapsed, cookies)

    def _proxy_refusal(self, code: int) -> int | None:
        """The status, if the answer was the proxy's own and says nothing of the site."""
        if code and not self._is_connected and self._tunnel_status >= 300:
            return self._tunnel_status
        return 407 if self._status == 407 else None

    def _ended_by_closing(self, code: int, message: str) -> bool:
        """Like a browser, accept a body of no stated length from a server that ends TLS without close_notify."""
        if code != pycurl.E_RECV_ERROR or not re.search(r"(?i)unexpected (tls )?eof", message):
            return False
        return self._head.startswith(b"HTTP/1") and self._length is None and not self._headers.all("transfer-encoding")

    def _fault(self, code: int, message: str) -> tuple[str | None, str | None]:
        if self._stopped and self.request.kind != Kind.ROBOTS:
            return "too_large", f"it is larger than {show_size(self._limit)}"
        if self._stopped or (not code and self._status) or self._ended_by_closing(code, message):
            return None, None
        if self.refused and not self.address:
            return "private", f"{self.refused} is not a public address"
        fault = next((name for name, codes in _FAULTS.items() if code in codes), "protocol")
        hint = "; see --ca-file and --no-verify-tls" if code == 60 else ""
        if message.startswith("Unsupported proxy"):  # libcurl would quote it, password and all.
            return "proxy", f"the proxy {without_password(self.request.profile.proxy)} is not a usable URL"
        return fault, (message[:300] or "the answer was not HTTP") + hint
