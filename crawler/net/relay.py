"""Make a browser's requests for it, so that they pass the same guard, proxy and limits as any other."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from cachetools import TTLCache

from crawler.core.errors import CrawlerError
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Response, Via
from crawler.core.states import Kind
from crawler.extract.codings import decode_body
from crawler.net.page_clock import PageClock
from crawler.net.profile import profile_for
from crawler.net.transfer import Request
from crawler.net.troubles import Troubles
from crawler.rules import redirects, robots
from crawler.rules.addresses import Guard
from crawler.rules.aliases import Aliases
from crawler.rules.retries import describe, failure_of
from crawler.rules.urls import as_requested, is_web, origin_of

# For one page, and again for each load of its list.
_MOST_REQUESTS = 300
_MOST_BYTES = 100_000_000

_CACHE_BYTES = 50_000_000
_CACHE_ENTRIES = 5000
_CACHE_SECONDS = 300.0

_METHOD_KEEPING_REDIRECTS = (307, 308)
_CREDENTIAL_HEADERS = ("cookie", "authorization")
# The HTTP client sets these itself, or must not send them.
_DROPPED_REQUEST_HEADERS = re.compile(
    r"(?i)host|connection|content-length|accept-encoding|user-agent|sec-ch-.*|proxy-.*|if-.*|:.*"
)
# These describe the bytes as they were sent, or would have the browser make connections of its own.
_DROPPED_RESPONSE_HEADERS = (
    "content-encoding",
    "content-length",
    "transfer-encoding",
    "connection",
    "alt-svc",
    "link",
    "refresh",
)


class BrowserRequest(NamedTuple):
    """A request that a page has made."""

    method: str
    url: str
    headers: Mapping[str, str]  # With their names in lower case.
    body: bytes | None
    kind: Kind = Kind.ASSET


class BrowserResponse(NamedTuple):
    """A response as the browser is given it, with its body decoded."""

    status: int
    headers: dict[str, str]
    body: bytes


def browser_response(status: int, headers: Headers, body: bytes) -> BrowserResponse:
    """Put a response into the browser's form, which has one value for each header."""
    values = {}
    for name in headers.names:
        if name not in _DROPPED_RESPONSE_HEADERS:
            separator = "\n" if name == "set-cookie" else ", "
            values[name] = separator.join(headers.all(name))
    return BrowserResponse(status, values, body)


class ScriptCache:
    """Recent scripts and style sheets. The pages of a site share them, so they need not be asked for with each."""

    def __init__(self) -> None:
        self._answers: TTLCache[Hashable, BrowserResponse] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=_cached_size
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> BrowserResponse | None:
        with self._lock:
            return self._answers.get(key)

    def put(self, key: Hashable, answer: BrowserResponse) -> None:
        """Keep an answer without its cookies, if it may be kept."""
        forbids_storing = "no-store" in answer.headers.get("cache-control", "")
        if answer.status != 200 or forbids_storing or len(answer.body) > _CACHE_BYTES:
            return
        with self._lock:
            self._answers[key] = answer._replace(headers=_without(answer.headers, "set-cookie"))


Send = Callable[["Relay", Request], Response | None]  # Makes a request when politeness allows. None if it does not.


class Relay:
    """Has the requests of one page made by `send`, from any thread, and notes those that fail.

    `grant` is the private address that the page itself came from, if any. Pages with the same `scope` share their
    cached `scripts`. Credentials are sent only if the page's origin is `trusted`, and only there.
    """

    def __init__(
        self,
        url: str,
        options: Options,
        ca_pem: str | None,
        grant: str | None,
        scripts: ScriptCache,
        scope: str,
        *,
        trusted: bool,
        send: Send = lambda _relay, _request: None,
    ) -> None:
        self.origin = origin_of(url)
        self._options = options
        self._aliases = Aliases(options.alias)
        self._ca_pem = ca_pem
        self._guard = Guard(options.allow_private, grant=grant)
        self._scripts = scripts
        self._scope = scope
        self._trusted = trusted
        self._send = send

        self._cookie_names: defaultdict[str, set[str]] = defaultdict(set)  # What each origin has set for this page.
        self._request_count = 0
        self._most_downloaded = _MOST_BYTES
        self.closed = threading.Event()
        self.clock = PageClock()
        self.troubles = Troubles(self.origin)
        self.error: CrawlerError | None = None  # One of ours, such as an outage, which is no fault of the page.
        self.downloaded = 0
        self.may_ask: Callable[[str], bool] = lambda _: True  # Of an origin.

        # A missing secret is no fault of one request, so it is raised now.
        profile_for(self.origin, options, ca_pem, trusted=trusted)

    def close(self) -> None:
        """Abandon the requests that are under way, and make no more."""
        self.closed.set()

    def renew_limits(self) -> None:
        """Allow as many requests, bytes and seconds of waiting again."""
        self._request_count = 0
        self._most_downloaded = self.downloaded + _MOST_BYTES
        self.clock.forgive()

    def fetch(self, request: BrowserRequest, *, is_static: bool) -> BrowserResponse | None:
        """The answer to a request, or None if it is refused or fails. One that `is_static` is cached."""
        if not is_static:
            return self._follow_redirects(request)

        key = (self._scope, self.origin, request.url)
        cached = self._scripts.get(key)
        if cached:
            return cached
        answer = self._follow_redirects(request)
        if answer:
            self._scripts.put(key, answer)
        return answer

    def _follow_redirects(self, request: BrowserRequest) -> BrowserResponse | None:
        """They are followed here, because the browser would do so unseen."""
        if not is_web(request.url):
            return None
        request = request._replace(url=as_requested(request.url))
        via: Via | None = None

        while answer := self._fetch_once(request):
            target = redirects.target_of(request.url, answer.status, answer.headers.get("location"))
            if not target:
                return answer
            hop = self._next_hop(request, via, answer, target)
            if not hop:
                return None
            request = _redirected(request, answer.status, hop.requested_url)
            via = hop.via
        return None

    def _next_hop(
        self, request: BrowserRequest, via: Via | None, answer: BrowserResponse, target: str
    ) -> redirects.Hop | None:
        if not is_web(target):
            return None
        # A POST often redirects to a GET of its own URL. As after a new cookie, that is another request and no loop.
        changes_method = request.method != "GET" and answer.status not in _METHOD_KEEPING_REDIRECTS
        return redirects.next_hop(
            request.url,
            via,
            target,
            limit=redirects.redirect_limit(self._options, request.kind),
            has_set_cookie="set-cookie" in answer.headers or changes_method,
        )

    def _fetch_once(self, request: BrowserRequest) -> BrowserResponse | None:
        request = request._replace(url=self._aliases.to_preview(request.url))
        origin = origin_of(request.url)
        self._request_count += 1
        is_over_budget = self._request_count > _MOST_REQUESTS or self.downloaded > self._most_downloaded
        if is_over_budget or not self.may_ask(origin):
            return None

        try:
            response = self._send(self, self._outgoing(request, origin))
        except CrawlerError as error:
            self.error = error
            return None
        if response is None or self.closed.is_set():
            return None
        self.downloaded += len(response.head) + len(response.body)
        return self._read(request.url, response)

    def _outgoing(self, request: BrowserRequest, origin: str) -> Request:
        """The request as the HTTP client is to make it."""
        is_own_origin = origin == self.origin
        headers = {
            name: value for name, value in request.headers.items() if not _DROPPED_REQUEST_HEADERS.fullmatch(name)
        }
        if not is_own_origin:  # A browser would send the page's cookies to another port or subdomain too.
            cookies = headers.get("cookie", "").split("; ")
            own_cookies = [cookie for cookie in cookies if _name_of(cookie) in self._cookie_names[origin]]
            headers["cookie"] = "; ".join(own_cookies)

        profile = profile_for(origin, self._options, self._ca_pem, trusted=self._trusted and is_own_origin)
        return Request(
            url=request.url,
            kind=request.kind,
            profile=profile.with_browser_headers(headers),
            guard=self._guard,
            limit=robots.MAX_BYTES if request.kind == Kind.ROBOTS else self._options.max_page_size,
            cookies=[],
            method=request.method,
            body=request.body,
        )

    def _read(self, url: str, response: Response) -> BrowserResponse | None:
        if failure_of(response) not in (None, "private"):
            cause = f"no answer ({response.fault})" if response.fault else describe(response)
            self.troubles.note_failure(url, cause)
        if not response.status or response.fault:
            return None

        headers = Headers(response.head)
        self._cookie_names[origin_of(url)].update(map(_name_of, headers.all("set-cookie")))
        decoded = decode_body(response.body, headers.codings, self._options.max_page_size)
        if decoded.fault:
            return None
        return browser_response(response.status, headers, decoded.body)


def _redirected(request: BrowserRequest, status: int, url: str) -> BrowserRequest:
    """The request that a browser would make after a redirect to this URL."""
    if origin_of(url) != origin_of(request.url):
        request = request._replace(headers=_without(request.headers, *_CREDENTIAL_HEADERS))
    if status not in _METHOD_KEEPING_REDIRECTS:
        request = request._replace(method="GET", body=None)
    return request._replace(url=url)


def _cached_size(answer: BrowserResponse) -> int:
    """A small answer counts for more than it holds, which bounds their number too."""
    return max(len(answer.body), _CACHE_BYTES // _CACHE_ENTRIES)


def _name_of(cookie: str) -> str:
    return cookie.partition("=")[0].strip()


def _without(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}
