"""Get one URL now, for a scrape: from the disk cache, or from its site under the rules that a crawl obeys."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.quantities import show_duration
from crawler.core.records import Prior, Response
from crawler.core.settings import Settings
from crawler.core.states import Kind
from crawler.fetch.profile import Profile, profile_for
from crawler.fetch.single import fetch_one
from crawler.fetch.transfer import Request
from crawler.models import hosts
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.rules import backoff, jars, redirects, revisits
from crawler.rules.addresses import Guard, is_public
from crawler.rules.links import secured
from crawler.rules.robots import Robots
from crawler.rules.urls import MAX_URL, as_requested, host_of, is_web, origin_of
from crawler.stages.interpreting import UnusableError, decode, pdf_limit, size_limit
from crawler.store.caches import DiskCache

_ROBOTS_LIFETIME = 86400
_SHORT_REST = 3.0  # One that is no longer is waited out, if there is no copy to give.
_locks = WeakValueDictionary[object, threading.Semaphore]()
_making = threading.Lock()


class Got(Struct, frozen=True):
    url: str  # At the end of its redirects.
    response: Response
    at: float
    cookies: list[str] = []  # As they stood, for a browser.
    is_cached: bool = False
    stale: tuple[str, str] | None = None  # Why an old copy is given: a reason, and a sentence.


def turn_at(what: object, places: int = 1) -> threading.Semaphore:
    """Shared by all of this process's threads."""
    with _making:
        return _locks.setdefault((what, places), threading.Semaphore(places))


class Asker:
    def __init__(
        self, settings: Settings, options: Options, ca_pem: str | None, cookies: list[str], max_age: float
    ) -> None:
        self._settings, self.options, self.ca_pem, self._cookies, self.max_age = (
            settings,
            options,
            ca_pem,
            cookies,
            max_age,
        )
        self.cache = DiskCache(settings.data / "cache" / "scrapes")
        self.may_ask: Callable[[str], bool] = lambda _: True  # Of an origin.

    @cached_property
    def _database(self) -> Database:
        """It knows when each host may next be asked. A fresh hit never opens it."""
        with _making:
            return open_database(self._settings)

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    def key(self, url: str, home: str) -> tuple[object, ...]:
        """All that could make the answer another, or forbid it. `home` is the origin that the user named."""
        options = self.options
        rights = (options.robots, options.allow_private, options.private_seeds, options.max_page_size)
        return url, home, self._profile(origin_of(url), home)._replace(timeout=0), self._cookies, rights

    def get(self, url: str, home: str, kind: Kind = Kind.PAGE, *, grant: str | None = None, force: bool = False) -> Got:
        """Raises UnusableError if there is no answer and no copy."""
        key, max_age = (kind, *self.key(url, home)), _ROBOTS_LIFETIME if kind == Kind.ROBOTS else self.max_age
        with turn_at(ascii(key)):  # Of many who ask at once, one makes the request.
            kept = None if force else self.cache.get(key, Got)
            if kept and 0 <= time.time() - kept.at < max_age:
                return replace(kept, is_cached=True)
            try:
                got = self._follow(url, home, kind, grant, kept)
            except UnusableError as error:
                if not kept or error.args[0] in ("robots", "private", "scope"):
                    raise
                return replace(kept, is_cached=True, stale=(error.args[0], error.args[1]))
            self.cache.put(key, got)
            return got

    def robots(self, origin: str, home: str, grant: str | None) -> Robots:
        try:
            response = self.get(f"{origin}/robots.txt", home, Kind.ROBOTS, grant=grant).response
        except UnusableError as error:
            if error.args[0] == "redirects":
                return Robots()
            if error.args[0] in ("server_error", "throttled"):  # RFC 9309 section 2.3.1.4.
                raise UnusableError(error.args[0], f"its robots.txt gave {error.args[1]}") from None
            raise
        is_good = (response.status or 0) < 300
        return Robots(decode(self.options, Kind.ROBOTS, response, Headers(response.head))[0].body if is_good else b"")

    def _profile(self, origin: str, home: str) -> Profile:
        return profile_for(origin, self.options, self.ca_pem, trusted=is_trusted(origin, home))

    def _follow(self, url: str, home: str, kind: Kind, grant: str | None, kept: Got | None) -> Got:
        options, jar = self.options, defaultdict[str, list[str]](list)
        first: str | None = None  # The address at which `home` answered.
        for line in self._cookies:
            jar[jars.signed_jar_of(line)].append(line)
        for _ in range(max(options.max_redirects, 5 * (kind == Kind.ROBOTS)) + 1):
            origin, delay = origin_of(url), 0.0
            if not self.may_ask(origin):
                raise UnusableError("scope", f"it leads to {origin}, which this server may not ask")
            if options.robots and kind != Kind.ROBOTS:
                if (rule := (rules := self.robots(origin, home, grant)).deciding(url)) and not rule.allow:
                    raise UnusableError("robots", f"line {rule.line} of {origin}/robots.txt says {rule.text}")
                delay = rules.delay
            name = jars.jar_for(origin, signed=bool(self._cookies) and is_trusted(origin, home))
            guard = Guard(options.allow_private, origin == home and options.private_seeds, first, grant)
            conditions = _conditions(kept) if kept and kept.url == url else ()
            about = (self._profile(origin, home), guard, size_limit(options, kind), jar[name], pdf_limit(options, kind))
            request = Request(url, kind, *about, conditions, wants_json=kind == Kind.PAGE)
            response = self._try(request, delay, has_copy=kept is not None)
            jar[name] = jar[name] if response.cookies is None else response.cookies
            first = first or (response.address if origin == home else None)
            grant = response.address if response.address and not is_public(response.address) else None
            if kept and conditions and response.status == 304:
                return replace(kept, at=time.time())
            target = redirects.target_of(url, response.status, Headers(response.head).first("location"))
            if not target or not is_web(target) or len(target) > MAX_URL:
                return Got(url, replace(response, cookies=None), time.time(), jar[name])
            url = as_requested(target)
        raise UnusableError("redirects", "it redirects in a loop, or more often than --max-redirects")

    def _try(self, request: Request, delay: float, *, has_copy: bool) -> Response:
        options, host, failures = self.options, host_of(origin_of(request.url)), 0
        while True:
            with turn_at(host, 1 if delay else options.host_concurrency):
                self._await_turn(host, max(delay, 1 / options.rate if options.rate else 0), has_copy=has_copy)
                response = fetch_one(request)
            reason = backoff.failure_of(response)
            rest = self._note(host, response, has_failed=reason not in (None, *backoff.OUR_LIMITS))
            if not reason:
                return response
            failures += 1
            if reason in backoff.OUR_LIMITS or failures > options.retries or rest > _SHORT_REST or has_copy:
                raise UnusableError(reason, backoff.describe(response), response.status)
            time.sleep(backoff.retry_delay(failures, random.random()))

    def _await_turn(self, host: str, interval: float, *, has_copy: bool) -> None:
        patience = 0 if has_copy else _SHORT_REST
        wait, cause = self._database.write(hosts.reserve, host, interval, patience, self.options.timeout)
        if cause:
            raise UnusableError("cooldown", f"{host} is held by {cause}, for {show_duration(wait)} more")
        time.sleep(wait)

    def _note(self, host: str, response: Response, *, has_failed: bool) -> float:
        """Make a struggling host rest, for crawls too, and give the seconds."""
        before = self.cache.get(("strikes", host), int) or 0
        if (strikes := before + 1 if has_failed else 0) != before:
            self.cache.put(("strikes", host), strikes)
        rest, cause = 0.0, ""
        if response.status in (429, 503):
            asked = min(backoff.retry_after(Headers(response.head).first("retry-after"), time.time()), 86400)
            rest, cause = (asked, backoff.RETRY_AFTER) if asked else (1.0, f"a gap after HTTP {response.status}")
        if strikes >= backoff.STRIKES and self.options.cooldown > rest:
            rest, cause = self.options.cooldown, f"a cooldown ({backoff.describe(response)})"
        if rest:
            self._database.write(hosts.rest, host, rest, cause)
        return rest


def is_trusted(origin: str, home: str) -> bool:
    return origin == home or (home.startswith("http:") and origin == secured(home))


def _conditions(kept: Got) -> tuple[bytes, ...]:
    is_good = kept.response.status == 200
    return revisits.conditions(Prior(*revisits.validators(Headers(kept.response.head)))) if is_good else ()
