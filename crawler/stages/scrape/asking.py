"""Get one URL now, for a scrape: from the disk cache, or from its site under the rules that a crawl obeys."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Prior, Response
from crawler.core.settings import Settings
from crawler.core.states import Kind
from crawler.fetch.profile import Profile, profile_for
from crawler.fetch.transfer import Request
from crawler.rules import jars, redirects, revisits
from crawler.rules.addresses import Guard, grant_of
from crawler.rules.links import is_trusted
from crawler.rules.robots import LIFETIME, Robots
from crawler.rules.urls import MAX_URL, as_requested, is_web, origin_of
from crawler.stages.interpreting import UnusableError, decode, pdf_limit, redirect_limit, size_limit
from crawler.stages.scrape.pacing import Pacer
from crawler.store.caches import DiskCache

_SET_COOKIE = re.compile(rb"(?im)^set-cookie2?:.*\n(?:[ \t].*\n)*")
MayAsk = Callable[[str], bool]  # Of an origin.


class Got(Struct, frozen=True):
    url: str  # At the end of its redirects.
    response: Response
    at: float
    cookies: list[str] = []  # As they stood, for a browser. They are never stored.
    is_cached: bool = False
    stale: tuple[str, str] | None = None  # Why an old copy is given: a reason, and a sentence.


class Asker:
    def __init__(
        self,
        settings: Settings,
        options: Options,
        ca_pem: str | None,
        cookies: list[str],
        max_age: float,
        may_ask: MayAsk | None,
        stop: threading.Event,
    ) -> None:
        self.options, self.ca_pem, self._cookies, self._max_age = options, ca_pem, cookies, max_age
        self.cache = DiskCache(settings.data / "cache" / "scrapes")
        self.pacer = Pacer(settings, options, self.cache, stop)
        self.may_ask, self._began = may_ask, time.time()

    def key(self, url: str, home: str) -> tuple[object, ...]:
        """All that could make the answer another, or forbid it. `home` is the origin that the user named."""
        options = self.options
        rights = (options.robots, options.allow_private, options.private_seeds)
        limits = (options.max_page_size, options.max_pdf_size, options.max_redirects)
        return url, home, self._profile(origin_of(url), home)._replace(timeout=0), self._cookies, rights, limits

    def get(self, url: str, home: str, kind: Kind = Kind.PAGE, *, grant: str | None = None, force: bool = False) -> Got:
        """Raises UnusableError if there is no answer and no copy."""
        key, max_age = (kind, *self.key(url, home)), LIFETIME if kind == Kind.ROBOTS else self._max_age
        self._check_scope(origin_of(url))
        with self.pacer.turn_at(ascii(key)):  # Of many who ask at once, one makes the request.
            kept = self.cache.get(key, Got)
            if kept and ((force and kept.at < self._began) or not self.allows(origin_of(kept.url))):
                kept = None
            if kept:
                jar = self._jar_name(origin_of(kept.url), home)
                kept = replace(kept, cookies=[line for line in self._cookies if jars.signed_jar_of(line) == jar])
                if 0 <= time.time() - kept.at < max_age:
                    return replace(kept, is_cached=True)
            try:
                got = self._follow(url, home, kind, grant, kept, force=force)
            except UnusableError as error:
                if not kept or error.reason in ("robots", "private", "scope"):
                    raise
                return replace(kept, is_cached=True, stale=(error.reason, error.detail))
            self.cache.put(key, replace(got, cookies=[]))
            return got

    def robots(self, origin: str, home: str, grant: str | None, *, force: bool = False) -> Robots:
        try:
            response = self.get(f"{origin}/robots.txt", home, Kind.ROBOTS, grant=grant, force=force).response
        except UnusableError as error:
            if error.reason == "redirects":
                return Robots()
            if error.reason in ("server_error", "throttled"):  # RFC 9309 section 2.3.1.4.
                raise UnusableError(error.reason, f"its robots.txt gave {error.detail}") from None
            raise
        is_good = (response.status or 0) < 300
        return Robots(decode(self.options, Kind.ROBOTS, response, Headers(response.head))[0].body if is_good else b"")

    def _profile(self, origin: str, home: str) -> Profile:
        return profile_for(origin, self.options, self.ca_pem, trusted=is_trusted(origin, home))

    def _jar_name(self, origin: str, home: str) -> str:
        return jars.jar_for(origin, signed=bool(self._cookies) and is_trusted(origin, home))

    def allows(self, origin: str) -> bool:
        return not self.may_ask or self.may_ask(origin)

    def _check_scope(self, origin: str) -> None:
        if not self.allows(origin):
            raise UnusableError("scope", f"it leads to {origin}, which this server may not ask")

    def _check_robots(self, url: str, home: str, grant: str | None, *, force: bool) -> float:
        """Gives the Crawl-delay. A forced scrape does not take an old robots.txt's word for a refusal."""
        rules = self.robots(origin := origin_of(url), home, grant)
        if force and (rule := rules.deciding(url)) and not rule.allow:
            rules = self.robots(origin, home, grant, force=True)
        if (rule := rules.deciding(url)) and not rule.allow:
            raise UnusableError("robots", f"line {rule.line} of {origin}/robots.txt says {rule.text}")
        return rules.delay

    def _follow(self, url: str, home: str, kind: Kind, grant: str | None, kept: Got | None, *, force: bool) -> Got:
        options, jar = self.options, defaultdict[str, list[str]](list)
        first: str | None = None  # The address at which `home` answered.
        for line in self._cookies:
            jar[jars.signed_jar_of(line)].append(line)
        for _ in range(redirect_limit(options, kind) + 1):
            self._check_scope(origin := origin_of(url))
            delay = self._check_robots(url, home, grant, force=force) if options.robots and kind != Kind.ROBOTS else 0
            name = self._jar_name(origin, home)
            guard = Guard(options.allow_private, origin == home and options.private_seeds, first, grant)
            conditions = _conditions(kept) if kept and kept.url == url else ()
            about = (self._profile(origin, home), guard, size_limit(options, kind), jar[name], pdf_limit(options, kind))
            request = Request(url, kind, *about, conditions, wants_json=kind == Kind.PAGE)
            response = self.pacer.fetch(request, delay, has_copy=kept is not None)
            jar[name] = jar[name] if response.cookies is None else response.cookies
            first = first or (response.address if origin == home else None)
            grant = grant_of(response.address)
            if kept and conditions and response.status == 304:
                return replace(kept, at=time.time(), cookies=jar[name])
            target = redirects.target_of(url, response.status, Headers(response.head).first("location"))
            if not target or not is_web(target) or len(target) > MAX_URL:
                head = _SET_COOKIE.sub(b"", response.head)
                return Got(url, replace(response, head=head, cookies=None), time.time(), jar[name])
            url = as_requested(target)
        raise UnusableError.endless_redirects()


def _conditions(kept: Got) -> tuple[bytes, ...]:
    is_good = kept.response.status == 200
    return revisits.conditions(Prior(*revisits.validators(Headers(kept.response.head)))) if is_good else ()
