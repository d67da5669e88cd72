"""Ask a site for one URL, and follow its redirects under the rules that a crawl obeys."""

import re
import time
from collections.abc import Callable

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import Response, Validators, Via
from crawler.core.states import Kind
from crawler.engine.pages.bodies import pdf_limit, size_limit
from crawler.engine.pages.errors import UnusableError
from crawler.features.scrape.access import Access, Lookup
from crawler.features.scrape.copies import CachedResponse
from crawler.features.scrape.requester import Requester
from crawler.net.transfer import Request
from crawler.rules import redirects, revisits
from crawler.rules.addresses import Guard, grant_of
from crawler.rules.urls import MAX_URL, is_web, origin_of

_SET_COOKIE = re.compile(rb"(?im)^set-cookie2?:.*\n(?:[ \t].*\n)*")
CheckRobots = Callable[[Lookup], float]  # Returns the Crawl-delay. Raises UnusableError if the URL is forbidden.


class Download:
    """One chain of redirects, with the cookies that it gathers. If there is a `copy`, its URL is revalidated."""

    def __init__(
        self, access: Access, requester: Requester, copy: CachedResponse | None, check_robots: CheckRobots | None
    ) -> None:
        self._access = access
        self._requester = requester
        self._copy = copy
        self._check_robots = check_robots
        self._jars: dict[str, list[str]] = {}  # Those in which the site has set cookies, by name.
        self._home_address: str | None = None  # Where the user's origin first answered.

    def run(self, lookup: Lookup) -> CachedResponse:
        """The response at the end of the chain. Raises UnusableError."""
        via: Via | None = None
        while True:
            response = self._fetch(lookup)
            if self._copy and response.status == 304 and self._conditions(lookup.url):
                return replace(self._copy, at=time.time(), cookies=self._cookies(lookup))

            headers = Headers(response.head)
            target = redirects.target_of(lookup.url, response.status, headers.first("location"))
            if not target or not is_web(target) or len(target) > MAX_URL:
                return CachedResponse(lookup.url, _without_cookies(response), time.time(), self._cookies(lookup))

            hop = redirects.next_hop(
                lookup.url,
                via,
                target,
                limit=redirects.redirect_limit(self._access.options, lookup.kind),
                has_set_cookie=bool(headers.all("set-cookie")),
                is_seed=lookup.kind == Kind.PAGE,
            )
            if not hop:
                raise UnusableError.endless_redirects(target)
            via = hop.via
            lookup = lookup._replace(url=hop.requested_url, grant=grant_of(response.address))

    def _fetch(self, lookup: Lookup) -> Response:
        origin = origin_of(lookup.url)
        self._access.check_scope(origin)
        crawl_delay = self._check_robots(lookup) if self._check_robots else 0
        response = self._requester.fetch(self._request(lookup), crawl_delay, has_copy=self._copy is not None)

        if response.cookies is not None:
            self._jars[self._jar_name(lookup)] = response.cookies
        if origin == lookup.home and not self._home_address:
            self._home_address = response.address
        return response

    def _request(self, lookup: Lookup) -> Request:
        options = self._access.options
        origin = origin_of(lookup.url)
        guard = Guard(
            lifted=options.allow_private,
            seed=origin == lookup.home and options.private_seeds,
            first=self._home_address,
            grant=lookup.grant,
        )
        return Request(
            url=lookup.url,
            kind=lookup.kind,
            profile=self._access.profile(origin, lookup.home),
            guard=guard,
            limit=size_limit(options, lookup.kind),
            cookies=self._cookies(lookup),
            pdf_limit=pdf_limit(options, lookup.kind),
            conditions=self._conditions(lookup.url),
            wants_json=lookup.kind == Kind.PAGE,
        )

    def _conditions(self, url: str) -> tuple[bytes, ...]:
        """The headers that make a request conditional, if the copy is a good one of this very URL."""
        copy = self._copy
        if copy is None or copy.url != url or copy.response.status != 200:
            return ()
        etag, last_modified = revisits.validators(Headers(copy.response.head))
        return revisits.conditions(Validators(etag, last_modified))

    def _cookies(self, lookup: Lookup) -> list[str]:
        name = self._jar_name(lookup)
        if name in self._jars:
            return self._jars[name]
        return self._access.cookies_in(name, lookup.home)

    def _jar_name(self, lookup: Lookup) -> str:
        return self._access.jar_name(origin_of(lookup.url), lookup.home)


def _without_cookies(response: Response) -> Response:
    return replace(response, head=_SET_COOKIE.sub(b"", response.head), cookies=None)
