"""Many requests at once on libcurl's multi interface, with one wait that a wake-up can also end."""

import os
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import certifi
import pycurl

from crawler.core.records import Response
from crawler.net.profile import Profile
from crawler.net.transfer import Request, Transfer
from crawler.rules.addresses import is_public
from crawler.rules.urls import origin_of, split_origin

_EVENTS = {
    pycurl.POLL_IN: select.POLLIN,
    pycurl.POLL_OUT: select.POLLOUT,
    pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
}
_READINESS = {select.POLLIN: pycurl.CSELECT_IN, select.POLLOUT: pycurl.CSELECT_OUT}


class _Handle:
    """An easy handle, which keeps its settings from one request to the next."""

    transfer: Transfer

    def __init__(self, pool: "Pool") -> None:
        self.pool, self.started, self.has_cookies = pool, 0.0, False
        self.profile: Profile | None = None
        self._has_conditions = self._has_posted = False
        self.given_cookies: set[bytes] = set()  # Their names.
        self.curl = pycurl.Curl()
        for option, value in (
            (pycurl.SHARE, pool.share),
            (pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS),
            (pycurl.NOSIGNAL, 1),
            (pycurl.PATH_AS_IS, 1),
            (pycurl.PIPEWAIT, 1),
            (pycurl.BUFFERSIZE, 128_000),
            (pycurl.HTTP_CONTENT_DECODING, 0),  # Bodies are stored as sent.
            (pycurl.NOPROXY, ""),
            (pycurl.COOKIEFILE, ""),  # Turns the cookie engine on.
            (pycurl.HEADERFUNCTION, lambda line: self.transfer.header(line)),
            (pycurl.WRITEFUNCTION, lambda chunk: self.transfer.write(chunk)),
            (pycurl.OPENSOCKETFUNCTION, lambda _, address: self.transfer.open_socket(address)),
            (pycurl.PREREQFUNCTION, lambda address, *_: self.transfer.connected(address)),
        ):
            self.curl.setopt(option, value)

    def prepare(self, transfer: Transfer) -> None:
        self.transfer, self.started, request = transfer, time.monotonic(), transfer.request
        if request.profile is not self.profile:
            self._configure(request.profile)
        if request.conditions or self._has_conditions:
            self.curl.setopt(pycurl.HTTPHEADER, [*request.profile.headers, *request.conditions])
            self._has_conditions = bool(request.conditions)
        self.curl.setopt(pycurl.URL, request.url)
        if request.method == "POST":
            self.curl.setopt(pycurl.POSTFIELDS, request.body or b"")
        elif self._has_posted:
            self.curl.setopt(pycurl.HTTPGET, 1)
        self._has_posted = request.method == "POST"
        if self.has_cookies:
            self.curl.setopt(pycurl.COOKIELIST, "ALL")
        for line in (each.encode("latin-1") for each in request.cookies):
            if self.given_cookies.isdisjoint(line.split(b"\t")[5:6]):  # The user's value wins over the site's.
                self.curl.setopt(pycurl.COOKIELIST, line)
        self.has_cookies = bool(request.cookies)

    def finish(self, code: int, message: str) -> Response:
        cookies = None
        if self.transfer.sets_cookies:
            cookies = [line.decode("latin-1") for line in self.curl.getinfo_raw(pycurl.INFO_COOKIELIST)]
        self.has_cookies |= cookies is not None or code != 0
        return self.transfer.response(code, message, time.monotonic() - self.started, cookies)

    def _configure(self, profile: Profile) -> None:
        self.profile, setopt = profile, self.curl.setopt
        setopt(pycurl.HTTPHEADER, list(profile.headers))
        setopt(pycurl.COOKIE, profile.cookie or None)
        self.given_cookies = {pair.partition(b"=")[0].strip() for pair in profile.cookie.split(b";") if pair}
        setopt(pycurl.USERPWD, profile.auth)
        setopt(pycurl.PROXY, profile.proxy)
        setopt(pycurl.TIMEOUT_MS, min(max(int(profile.timeout * 1000), 1), 2**31 - 1))
        for option in (pycurl.SSL_VERIFYPEER, pycurl.PROXY_SSL_VERIFYPEER):
            setopt(option, int(profile.verify_tls))
        for option in (pycurl.SSL_VERIFYHOST, pycurl.PROXY_SSL_VERIFYHOST):
            setopt(option, 2 * profile.verify_tls)
        # A wheel's libcurl looks for certificates where the machine that built it kept them.
        for option in (pycurl.CAPATH, pycurl.PROXY_CAPATH):
            setopt(option, None)
        for option in (pycurl.CAINFO, pycurl.PROXY_CAINFO):
            setopt(option, os.fsencode(os.environ.get("SSL_CERT_FILE") or certifi.where()))
        if profile.ca_pem:
            for option in (pycurl.CAINFO_BLOB, pycurl.PROXY_CAINFO_BLOB):
                setopt(option, profile.ca_pem.encode())


class Pool:
    """One host's connections. Closing it closes them, so that the host's next fetcher does not add to their number."""

    def __init__(self) -> None:
        self.share = pycurl.CurlShare()
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self.idle: list[_Handle] = []
        self.addresses: Future[list[str]] | None = None

    def take(self, profile: Profile) -> _Handle:
        while self.idle:
            handle = self.idle.pop()
            if handle.profile and handle.profile.ca_pem == profile.ca_pem:  # A trusted certificate cannot be unset.
                return handle
            handle.curl.close()
        return _Handle(self)

    def close(self) -> None:
        while self.idle:
            self.idle.pop().curl.close()
        self.share.close()


class Client:
    def __init__(self, wakeup: int | None = None) -> None:
        """`wait` also returns when the file descriptor `bell` can be read."""
        # libcurl gives up each socket after every request, which with epoll would cost system calls.
        self._sockets, self._wakeup = select.poll(), wakeup
        if wakeup is not None:
            self._sockets.register(wakeup, select.POLLIN)
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._multi.setopt(pycurl.M_MAXCONNECTS, 100_000)
        self._timer: float | None = None
        self._active: dict[pycurl.Curl, _Handle] = {}
        self._resolver = ThreadPoolExecutor(8)
        self._resolving: list[tuple[Pool, Transfer]] = []
        self._finished: list[tuple[Any, Response]] = []

    def __len__(self) -> int:
        return len(self._active) + len(self._resolving) + len(self._finished)

    @property
    def buffered(self) -> int:
        return sum(handle.transfer.size for handle in self._active.values())

    def start(self, pool: Pool, request: Request, tag: Any) -> None:
        transfer = Transfer(request, tag)
        if request.profile.proxy:
            # The proxy does the connecting, so only a look-up can tell the guard and the crawl where the site is.
            if pool.addresses is None:
                pool.addresses = self._resolver.submit(_look_up, split_origin(origin_of(request.url))[0])
            self._resolving.append((pool, transfer))
            self._check_names()
        else:
            self._add(pool, transfer)

    def wait(
        self, timeout: float, may_act: Callable[[], bool] = lambda: True
    ) -> tuple[list[tuple[Any, Response]], bool]:
        """The requests that have ended, each with its tag, and whether the bell rang.

        Requests are sent from here, so `may_act` is asked last of all: the process may have been frozen meanwhile.
        """
        if self._timer is not None:
            timeout = min(timeout, self._timer - time.monotonic())
        if self._resolving or self._finished:
            timeout = min(timeout, 0.005)
        rang, ready = False, self._sockets.poll(max(timeout, 0) * 1000)
        if not may_act():
            return [], False
        for fd, events in ready:
            if fd == self._wakeup:
                rang = True
            else:
                self._multi.socket_action(fd, _READINESS.get(events, pycurl.CSELECT_IN | pycurl.CSELECT_OUT))
        if self._timer is not None and self._timer <= time.monotonic():
            self._timer = None
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        self._check_names()
        _, good, bad = self._multi.info_read()
        for curl, code, message in (*((curl, 0, "") for curl in good), *bad):
            handle = self._remove(curl)
            self._finished.append((handle.transfer.tag, handle.finish(code, message)))
            del handle.transfer
        finished, self._finished = self._finished, []
        return finished, rang

    def abort(self) -> list[Any]:
        """Drop whatever is under way, and give its tags."""
        transfers = [self._remove(curl).transfer for curl in list(self._active)]
        transfers += [transfer for _, transfer in self._resolving]
        self._resolving = []
        return [transfer.tag for transfer in transfers]

    def close(self) -> None:
        """Pools are closed after this."""
        self.abort()
        self._multi.close()
        self._resolver.shutdown(wait=False, cancel_futures=True)

    def _add(self, pool: Pool, transfer: Transfer) -> None:
        handle = pool.take(transfer.request.profile)
        handle.prepare(transfer)
        self._active[handle.curl] = handle
        self._multi.add_handle(handle.curl)

    def _remove(self, curl: pycurl.Curl) -> _Handle:
        self._multi.remove_handle(curl)
        handle = self._active.pop(curl)
        handle.pool.idle.append(handle)
        return handle

    def _check_names(self) -> None:
        waiting, self._resolving = self._resolving, []
        for pool, transfer in waiting:
            if pool.addresses is None or not pool.addresses.done():
                self._resolving.append((pool, transfer))
                continue
            addresses = pool.addresses.result()
            transfer.refused = next((each for each in addresses if not transfer.request.guard.permits(each)), None)
            if transfer.refused:
                self._finished.append((transfer.tag, transfer.response(pycurl.E_COULDNT_CONNECT, "", 0, None)))
            else:
                # The proxy may take any of them, so a private one counts.
                transfer.address = min(addresses, key=is_public, default=None)
                self._add(pool, transfer)

    def _watch(self, what: int, fd: int, *_: object) -> None:
        if events := _EVENTS.get(what):
            self._sockets.register(fd, events)
        else:
            self._sockets.register(fd, 0)  # It may not have been, and unregistering would then fail.
            self._sockets.unregister(fd)

    def _set_timer(self, milliseconds: int) -> None:
        self._timer = None if milliseconds < 0 else time.monotonic() + milliseconds / 1000


def _look_up(name: str) -> list[str]:
    """No addresses if the name is unknown here, as is usual on a network whose only way out is the proxy."""
    if name.rstrip(".").rpartition(".")[2] == "localhost":
        return ["127.0.0.1"]
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(name.strip("[]"), None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []
