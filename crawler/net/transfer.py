"""One request: what libcurl reports as it goes, and the response that this adds up to."""

import re
import socket
from enum import Enum, auto
from typing import Any, NamedTuple

import pycurl

from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Response
from crawler.core.settings import without_password
from crawler.core.states import Kind
from crawler.extract.codings import decode_body
from crawler.net.faults import Fault, fault_of
from crawler.net.profile import Profile
from crawler.rules.addresses import Guard
from crawler.rules.files import is_style_sheet

_ABORT = 0  # A callback that takes no bytes ends the transfer.
_DRAINED_BYTES = 32_000  # Reading this much of an unwanted body costs less than a new connection.
_SAMPLED_BYTES = 1024  # What a check keeps of a body that does not claim to be HTML.
_SNIFFED_BYTES = 2048  # Decoded bytes in which a page must show itself.
_LONGEST_BLOCK = 140_000  # zstd gives nothing until a whole block of up to 128 KB has come.
_MOST_SNIFFED_CHUNKS = 100
_PDF_START = b"%PDF-"
_PADDING = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # Byte order marks and white space, in UTF-8 or UTF-16.
_HTML = ("text/html", "application/xhtml+xml")
_TEXTUAL = (*_HTML, "text/plain")
_FILE_TYPES = re.compile(r"(image|audio|video|font|model)/|application/(pdf|zip|gzip|json|vnd\.|msword|wasm)")
_STATUS_LINE = re.compile(rb"HTTP/\S+ (\d{3})")
_LENGTH = re.compile(r"[0-9]{1,18}")
_UNEXPECTED_EOF = re.compile(r"(?i)unexpected (tls )?eof")


class Request(NamedTuple):
    """What to ask for, where the connection may go, and which bodies are worth reading."""

    url: str
    kind: Kind
    profile: Profile
    guard: Guard
    limit: int  # Bytes of body.
    cookies: list[str]  # Netscape lines. libcurl picks those that apply.
    pdf_limit: int = 0  # In place of `limit` for a PDF. 0 if those are not wanted.
    conditions: tuple[bytes, ...] = ()  # Header lines for this request alone.
    wants_json: bool = False
    method: str = "GET"
    body: bytes | None = None
    wants_only_html: bool = False  # Its address looks like a file's.
    wants_any_type: bool = False  # A hook has asked for it.


class _Body(Enum):
    WANTED = auto()
    UNWANTED = auto()
    SAMPLED = auto()  # Only its start is wanted.
    UNDECIDED = auto()  # Its first bytes will tell.


class Transfer:
    """One request under way. libcurl calls it with the connection, each header line and each chunk of the body.

    It ends the request early if the guard refuses the address, or the body is unwanted or too large.
    """

    def __init__(self, request: Request, tag: Any) -> None:
        self.request = request
        self.tag = tag

        self.address: str | None = None
        self._refused_address: str | None = None
        self._is_connected = False
        self._tunnel_status = 0  # Of a proxy's answer to CONNECT.

        self._header_lines: list[bytes] = []
        self._head = b""
        self._status = 0  # Until the final head has come.
        self._headers = Headers(b"")
        self._stated_length: int | None = None

        self.size = 0  # Bytes of body so far.
        self._limit = request.limit
        self._chunks: list[bytes] = []
        self._body = _Body.WANTED
        self._is_stopped = False

    @property
    def sets_cookies(self) -> bool:
        return bool(self._headers.all("set-cookie"))

    @property
    def _sample_size(self) -> int:
        return _DRAINED_BYTES if self._headers.media_type in _HTML else _SAMPLED_BYTES

    def open_socket(self, address: Any) -> socket.socket | int:
        """Give libcurl a socket for a new connection, if the guard permits its address."""
        ip_address = address.addr[0]
        if not self.request.profile.proxy and not self.request.guard.permits(ip_address):
            self._refused_address = ip_address
            return pycurl.SOCKET_BAD
        try:
            return socket.socket(address.family, address.socktype, address.protocol)
        except OSError:  # Such as IPv6 on a machine without it.
            return pycurl.SOCKET_BAD

    def on_connected(self, address: str) -> int:
        """Ask the guard again, because a kept-alive connection may have been opened for a crawl with other rights."""
        if not self.request.profile.proxy:
            if not self.request.guard.permits(address):
                self._refused_address = address
                return pycurl.PREREQFUNC_ABORT
            self.address = address
        self._is_connected = True
        return pycurl.PREREQFUNC_OK

    def on_header(self, line: bytes) -> int | None:
        if not self._is_connected:  # It is part of a proxy's answer to CONNECT.
            status_line = _STATUS_LINE.match(line)
            if status_line:
                self._tunnel_status = int(status_line[1])
            return None
        if self._status:  # It is a trailer.
            return None
        if line not in (b"\r\n", b"\n"):
            self._header_lines.append(line)
            return None
        return self._end_head()

    def on_body(self, chunk: bytes) -> int | None:
        self.size += len(chunk)
        if self._body is not _Body.UNWANTED:
            self._chunks.append(chunk)
        if self._body is _Body.UNDECIDED:
            self._body = self._judge_by_first_bytes()
        self._is_stopped = self._has_had_enough()
        return _ABORT if self._is_stopped else None

    def refuse(self, address: str) -> Response:
        """The response to a request that is never sent, because the guard does not permit this address."""
        self._refused_address = address
        return self.response(pycurl.E_COULDNT_CONNECT, message="", elapsed=0, cookies=None)

    def response(self, code: int, message: str, *, elapsed: float, cookies: list[str] | None) -> Response:
        """What the transfer has come to. `code` and `message` are libcurl's result."""
        proxy_status = self._proxy_refusal(code)
        if proxy_status:
            detail = f"the proxy answered HTTP {proxy_status}"
            return Response(status=None, fault="proxy", detail=detail, elapsed=elapsed)

        fault = self._fault(code, message)
        # Any status but success is a whole answer by itself, whatever became of its body.
        is_abandoned = self._body in (_Body.UNWANTED, _Body.SAMPLED) or (fault is not None and self._status >= 300)
        body = b""
        if self._body is _Body.SAMPLED:
            body = b"".join(self._chunks)[: self._sample_size]
        if is_abandoned:
            fault = None
        elif fault is None:
            body = b"".join(self._chunks)

        return Response(
            status=self._status or None,
            head=self._head,
            body=body,
            abandoned=is_abandoned,
            fault=fault.reason if fault else None,
            detail=fault.detail if fault else None,
            address=self.address,
            elapsed=elapsed,
            cookies=cookies,
        )

    def _end_head(self) -> int | None:
        head = b"".join(self._header_lines)
        self._header_lines = []
        status = _status_in(head)
        if status < 200:  # Another head follows an interim one.
            return None

        self._head = head
        self._status = status
        self._headers = Headers(head)
        self._stated_length = _stated_length(self._headers)
        self._body = self._judge_by_head()
        self._is_stopped = self._has_had_enough()
        return _ABORT if self._is_stopped else None

    def _has_had_enough(self) -> bool:
        expected_size = max(self.size, self._stated_length or 0)
        if self._body is _Body.SAMPLED and self.size < self._sample_size:
            return False
        if self._body in (_Body.UNWANTED, _Body.SAMPLED):
            is_open_ended = self._stated_length is None and self._status < 300
            return is_open_ended or expected_size > _DRAINED_BYTES
        # The start of a long robots.txt still counts, and an undecided body may yet get the limit for a PDF.
        if self._body is _Body.UNDECIDED or self.request.kind == Kind.ROBOTS:
            return self.size > self._limit
        return expected_size > self._limit

    def _judge_by_head(self) -> _Body:
        request = self.request
        is_check = request.kind == Kind.CHECK
        if 300 <= self._status < 400 or (is_check and self._status >= 400):
            return _Body.UNWANTED

        media_type = self._headers.media_type or ""
        if is_check:  # A style sheet names more files to check.
            return _Body.WANTED if is_style_sheet(request.url, media_type) else _Body.SAMPLED
        if request.wants_only_html:
            return _Body.WANTED if media_type in _HTML else _Body.UNWANTED
        if request.wants_json and media_type.endswith("json"):
            return _Body.WANTED

        if request.pdf_limit and self._status < 300 and not _FILE_TYPES.match(media_type):
            return _Body.UNDECIDED  # It may be a PDF under another type, which has a limit of its own.
        if request.pdf_limit and media_type == "application/pdf":
            self._limit = request.pdf_limit
            return _Body.WANTED

        if request.kind != Kind.PAGE or request.wants_any_type or media_type in _TEXTUAL:
            return _Body.WANTED
        return _Body.UNWANTED if _FILE_TYPES.match(media_type) else _Body.UNDECIDED

    def _judge_by_first_bytes(self) -> _Body:
        """Whether a body of a doubtful type may be a page. It stays undecided while too little has come to tell."""
        start = self._decoded_start()
        may_wait = self.size < _LONGEST_BLOCK and len(self._chunks) < _MOST_SNIFFED_CHUNKS

        if self.request.pdf_limit:
            if start.startswith(_PDF_START):
                self._limit = self.request.pdf_limit
                return _Body.WANTED
            if may_wait and _PDF_START.startswith(start):
                return _Body.UNDECIDED

        media_type = self._headers.media_type
        if self.request.wants_any_type or media_type in _TEXTUAL:
            return _Body.WANTED
        if may_wait and len(start) < _SNIFFED_BYTES and not start.lstrip(_PADDING):
            return _Body.UNDECIDED
        return _Body.WANTED if _may_be_page(start, media_type) else _Body.UNWANTED

    def _decoded_start(self) -> bytes:
        received = b"".join(self._chunks)
        codings = self._headers.codings
        if codings:
            return decode_body(received, codings, _SNIFFED_BYTES).body
        return received[:_SNIFFED_BYTES]

    def _proxy_refusal(self, code: int) -> int | None:
        """The status, if the answer was the proxy's own and says nothing of the site."""
        if not self.request.profile.proxy:
            return None
        if code and not self._is_connected and self._tunnel_status >= 300:
            return self._tunnel_status
        return self._status if self._status == 407 else None

    def _fault(self, code: int, message: str) -> Fault | None:
        if self._is_stopped:
            if self.request.kind == Kind.ROBOTS:
                return None
            return Fault("too_large", f"it is larger than {show_size(self._limit)}")

        is_complete = code == pycurl.E_OK and self._status
        if is_complete or self._has_ended_by_closing(code, message):
            return None
        if self._refused_address and not self.address:
            return Fault("private", f"{self._refused_address} is not a public address")
        if message.startswith("Unsupported proxy"):  # libcurl would quote it, password and all.
            return Fault("proxy", f"the proxy {without_password(self.request.profile.proxy)} is not a usable URL")
        return fault_of(code, message)

    def _has_ended_by_closing(self, code: int, message: str) -> bool:
        """Like a browser, accept a body of no stated length from a server that ends TLS without close_notify."""
        if code != pycurl.E_RECV_ERROR or not _UNEXPECTED_EOF.search(message):
            return False
        is_framed = self._stated_length is not None or self._headers.all("transfer-encoding")
        return self._head.startswith(b"HTTP/1") and not is_framed


def _status_in(head: bytes) -> int:
    """0 if the head has none."""
    words = head.split(maxsplit=2)
    if len(words) < 2:
        return 0
    digits = words[1][:3]
    return int(digits) if digits.isdigit() else 0


def _stated_length(headers: Headers) -> int | None:
    """The Content-Length, unless a Transfer-Encoding overrides it (RFC 9112 section 6.3)."""
    length = headers.first("content-length") or ""
    if _LENGTH.fullmatch(length) and not headers.all("transfer-encoding"):
        return int(length)
    return None


def _may_be_page(start: bytes, media_type: str | None) -> bool:
    """Whether a body begins as markup does, or as text that names no type."""
    content = start.lstrip(_PADDING)
    is_binary = b"\0" in start
    if not content:
        return bool(start) and not is_binary
    if content.startswith(b"<"):
        return True
    return not media_type and not is_binary and not start.startswith(b"%PDF")
