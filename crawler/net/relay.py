"""Make a browser's requests for it, so that they pass the same guard, proxy and limits as any other."""

import re
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.states import Kind
from crawler.extract.codings import decode_body
from crawler.net.profile import profile_for
from crawler.net.single import fetch_one
from crawler.net.transfer import Request
from crawler.rules import redirects
from crawler.rules.addresses import Guard
from crawler.rules.retries import describe, failure_of
from crawler.rules.urls import as_requested, domain_of, is_web, origin_of

_MOST_REQUESTS, _MOST_BYTES = 300, 100_000_000  # For one page.
_CACHED, _FRESH = 50_000_000, 300.0
_OURS = re.compile(r"(?i)host|connection|content-length|accept-encoding|user-agent|sec-ch-.*|proxy-.*|if-.*|:.*")
_SECRETS = ("cookie", "authorization")
_FRAMING = ("content-encoding", "content-length", "transfer-encoding", "connection", "alt-svc", "link", "refresh")


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


def answer_of(status: int, headers: Headers, body: bytes) -> Answer:
    names = (name for name in headers.names if name not in _FRAMING)
    return Answer(
        status, {name: ("\n" if name == "set-cookie" else ", ").join(headers.all(name)) for name in names}, body
    )


class Scripts:
    """The pages of a site share their scripts and styles, which need not be asked for with each."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, tuple[float, Answer]] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()

    def get(self, key: object) -> Answer | None:
        at, answer = self._kept.get(key, (0, None))
        return answer if time.monotonic() - at < _FRESH else None

    def put(self, key: object, answer: Answer) -> None:
        with self._lock:
            self._size += len(answer.body) - (len(self._kept.pop(key)[1].body) if key in self._kept else 0)
            self._kept[key] = time.monotonic(), answer
            while self._size > _CACHED or len(self._kept) > 5000:
                self._size -= len(self._kept.popitem(last=False)[1][1].body)


class Relay:
    """For one page. `grant` is the private address that the page itself came from, if any."""

    def __init__(
        self,
        url: str,
        options: Options,
        ca_pem: str | None,
        grant: str | None,
        scripts: Scripts,
        scope: str,
        *,
        trusted: bool,
    ) -> None:
        self._origin, self._options, self._ca_pem, self._trusted = origin_of(url), options, ca_pem, trusted
        self._guard, self._scripts, self._scope = Guard(options.allow_private, grant=grant), scripts, scope
        self._slots = defaultdict[str, threading.Semaphore](lambda: threading.Semaphore(options.host_concurrency))
        self._requests, self.downloaded, self.is_open = 0, 0, True
        self._cookies = defaultdict[str, set[str]](set)  # The names of those that each origin has set for this page.
        self._troubles: set[str] = set()
        self.may_ask: Callable[[str], bool] = lambda _: True  # Of an origin.
        profile_for(self._origin, options, ca_pem, trusted=trusted)  # A missing secret is no fault of one request.

    @property
    def trouble(self) -> str | None:
        """What failed on the page's own domain, and may have left it half made."""
        return "; ".join(sorted(self._troubles.copy())[:5]) or None

    def blame(self, url: str, cause: str) -> None:
        if self.is_open and is_web(url) and domain_of(origin_of(url)) == domain_of(self._origin):
            self._troubles.add(f"{url.partition('?')[0][:200]} gave {cause}")  # A query may differ every time.

    def ask(
        self, method: str, url: str, sent: Mapping[str, str], body: bytes | None, *, is_static: bool
    ) -> Answer | None:
        """None if it is refused or fails. Redirects are followed here, because the browser would do so unseen."""
        key = (self._scope, self._origin, url)
        if is_static and (kept := self._scripts.get(key)):
            return kept
        for _ in range(self._options.max_redirects + 1):
            if not is_web(url) or not (answer := self._ask_once(method, as_requested(url), sent, body)):
                return None
            if not (target := redirects.target_of(url, answer.status, answer.headers.get("location"))):
                if is_static and answer.status == 200 and "no-store" not in answer.headers.get("cache-control", ""):
                    self._scripts.put(key, answer._replace(headers=_without(answer.headers, "set-cookie")))
                return answer
            if not is_web(target) or origin_of(target) != origin_of(url):
                sent = _without(sent, *_SECRETS)
            method, body = (method, body) if answer.status >= 307 else ("GET", None)
            url = target
        return None

    def _ask_once(self, method: str, url: str, sent: Mapping[str, str], body: bytes | None) -> Answer | None:
        origin, limit = origin_of(url), self._options.max_page_size
        is_home = origin == self._origin
        self._requests += 1
        if self._requests > _MOST_REQUESTS or self.downloaded > _MOST_BYTES or not self.may_ask(origin):
            return None
        if not is_home:  # A browser would send the page's cookies to another port or subdomain too.
            own = (each for each in sent.get("cookie", "").split("; ") if _name_of(each) in self._cookies[origin])
            sent = {**sent, "cookie": "; ".join(own)}
        profile = profile_for(origin, self._options, self._ca_pem, trusted=self._trusted and is_home)
        profile = profile.joined({name: value for name, value in sent.items() if not _OURS.fullmatch(name)})
        request = Request(url, Kind.ASSET, profile, self._guard, limit, [], method=method, body=body)
        with self._slots[origin]:
            if not self.is_open:
                return None
            response = fetch_one(request, lambda: self.is_open)
        self.downloaded += len(response.head) + len(response.body)
        if failure_of(response) not in (None, "private"):
            self.blame(url, f"no answer ({response.fault})" if response.fault else describe(response))
        if not response.status or response.fault:
            return None
        headers = Headers(response.head)
        self._cookies[origin].update(map(_name_of, headers.all("set-cookie")))
        decoded = decode_body(response.body, headers.codings, limit)
        return None if decoded.fault else answer_of(response.status, headers, decoded.body)


def _name_of(cookie: str) -> str:
    return cookie.partition("=")[0].strip()


def _without(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}
