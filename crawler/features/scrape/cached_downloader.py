"""Get one URL now, for a scrape: from the disk cache, or from its site under the rules that a crawl obeys."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Validators
from crawler.core.settings import Settings
from crawler.core.states import Kind
from crawler.engine.pages.parse import UnusableError, decode, pdf_limit, size_limit
from crawler.features.scrape import copies
from crawler.features.scrape.caches import DiskCache
from crawler.features.scrape.copies import CachedResponse, SiteRecord
from crawler.features.scrape.requester import Requester
from crawler.net.profile import Profile, profile_for
from crawler.net.transfer import Request
from crawler.rules import jars, redirects, revisits, snapshots
from crawler.rules.addresses import Guard, grant_of
from crawler.rules.links import is_trusted
from crawler.rules.redirects import redirect_limit
from crawler.rules.robots import LIFETIME, Robots, agent_of
from crawler.rules.snapshots import Transition
from crawler.rules.urls import MAX_URL, as_requested, is_web, origin_of
from crawler.rules.walls import WALL

_SET_COOKIE = re.compile(rb"(?im)^set-cookie2?:.*\n(?:[ \t].*\n)*")
MayAsk = Callable[[str], bool]  # Of an origin.


class WallError(UnusableError):
    """A wall stands in a page's place, and there is no good copy to give."""

    def __init__(self, wall: CachedResponse, detail: str) -> None:
        super().__init__(WALL, detail)
        self.wall = wall


class UndecidedError(Exception):
    """The verdict on a page waits until the call's other pages have been fetched."""


class CachedDownloader:
    """For the threads of one call."""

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
        self.requester = Requester(settings, options, self.cache, stop)
        self.may_ask, self._began = may_ask, time.time()
        self._held: dict[str, CachedResponse] = {}  # Answers that this call does not ask for twice, whatever their age.

    def key(self, url: str, home: str) -> tuple[object, ...]:
        """All that could make the answer another, or forbid it. `home` is the origin that the user named."""
        options = self.options
        rights = (options.robots, options.allow_private, options.private_seeds)
        limits = (options.max_page_size, options.max_pdf_size, options.max_redirects)
        return url, home, self._profile(origin_of(url), home)._replace(timeout=0), self._cookies, rights, limits

    def get(
        self,
        url: str,
        home: str,
        kind: Kind = Kind.PAGE,
        *,
        grant: str | None = None,
        force: bool = False,
        may_wait: bool = False,
    ) -> CachedResponse:
        """Raises UnusableError if there is no answer and no copy.

        With `may_wait`, a page that could be a wall raises UndecidedError. Asking again then makes no request.
        """
        key = (kind, *self.key(url, home))
        self._check_scope(origin_of(url))
        with self.requester.turn_at(ascii(key)):  # Of many who ask at once, one makes the request.
            if kind == Kind.ROBOTS:
                return self._get_robots(key, url, home, grant, force=force)
            got = self._held.get(ascii(key)) or self._get(key, url, home, kind, grant, force=force)
            if got.turn is None:
                return got
            if may_wait and copies.is_evidence(got.turn):
                self._held[ascii(key)] = got
                raise UndecidedError
            if not self._is_wall(got, url, home):
                return got
            if got.earlier:
                self.cache.put(key, got.earlier)
            else:
                self.cache.remove(key)
            return self.instead_of(got, got.earlier, home, snapshots.describe(got.turn.now), force=force)

    def instead_of(
        self, wall: CachedResponse, good: CachedResponse | None, home: str, detail: str, *, force: bool
    ) -> CachedResponse:
        """The good copy, marked stale. Raises WallError if none may be given."""
        if good is None or force or not self.allows(origin_of(good.url)):
            raise WallError(wall, detail)
        return replace(self._signed(good, home), is_cached=True, stale=(WALL, detail), snapshot=None, earlier=None)

    def _get(self, key: object, url: str, home: str, kind: Kind, grant: str | None, *, force: bool) -> CachedResponse:
        kept = self._kept(key, home)
        usable = None if kept and force and kept.at < self._began else kept
        if usable and self._is_wall(usable, url, home):  # The site is asked, as the wall may have gone.
            usable = self._signed(usable.earlier, home) if usable.earlier else None
        elif usable and 0 <= time.time() - usable.at < self._max_age:
            return replace(usable, is_cached=True)
        try:
            got = self._follow(url, home, kind, grant, usable, force=force)
        except UnusableError as error:
            if not usable or error.reason in ("robots", "private", "scope"):
                raise
            return replace(usable, is_cached=True, stale=(error.reason, error.detail))
        return self._admit(key, url, home, copies.with_snapshot(self.options, url, got), kept, force=force)

    def _admit(
        self, key: object, url: str, home: str, got: CachedResponse, kept: CachedResponse | None, *, force: bool
    ) -> CachedResponse:
        """Cache a new answer. One that is in doubt carries the copy before it, and a marked wall is left out."""
        if got.snapshot is None:
            self.cache.put(key, replace(got, cookies=[]))
            return got
        if kept and self._is_wall(kept, url, home):
            kept = kept.earlier
        if kept and kept.snapshot is None:
            kept = copies.with_snapshot(self.options, url, kept)
        earlier = copies.baseline(kept, got.snapshot)
        turn = Transition(earlier.snapshot if earlier else None, got.snapshot)
        record = self._record(url, home)
        if snapshots.is_marked_as_wall(turn):
            if snapshots.is_in_doubt(turn):
                record.note(turn)
            return self.instead_of(got, earlier, home, snapshots.describe(got.snapshot), force=force)
        if earlier and snapshots.is_in_doubt(turn):
            got = replace(got, earlier=replace(earlier, cookies=[]), is_settled=False)
        else:
            got = replace(got, earlier=None, is_settled=earlier is not None)
        record.note(turn)
        self.cache.put(key, replace(got, cookies=[]))
        return got

    def _get_robots(self, key: object, url: str, home: str, grant: str | None, *, force: bool) -> CachedResponse:
        """Rules that are known stand until the site gives others, or says that there are none."""
        held = self._held.get(ascii(key))
        if held:
            return held
        kept = self._kept(key, home)
        usable = None if kept and force and kept.at < self._began else kept
        if usable and 0 <= time.time() - usable.at < LIFETIME:
            return usable
        try:
            got = self._follow(url, home, Kind.ROBOTS, grant, usable, force=force)
        except UnusableError as error:
            if not kept or error.reason in ("private", "scope"):
                raise
            return kept
        has_rules = kept and kept.response.status == 200 and not copies.hides_rules(self.options, kept.response)
        if kept and has_rules and copies.hides_rules(self.options, got.response):
            self._held[ascii(key)] = kept
            return kept
        if copies.is_bot_check(self.options, got):  # The next call may get the rules.
            self._held[ascii(key)] = got
        else:
            self.cache.put(key, replace(got, cookies=[]))
        return got

    def _kept(self, key: object, home: str) -> CachedResponse | None:
        kept = self.cache.get(key, CachedResponse)
        if kept is None or not self.allows(origin_of(kept.url)):
            return None
        return self._signed(kept, home)

    def _signed(self, copy: CachedResponse, home: str) -> CachedResponse:
        jar = self._jar_name(origin_of(copy.url), home)
        return replace(copy, cookies=[line for line in self._cookies if jars.signed_jar_of(line) == jar])

    def _is_wall(self, copy: CachedResponse, url: str, home: str) -> bool:
        return copy.turn is not None and self._record(url, home).shows_wall(copy.turn)

    def _record(self, url: str, home: str) -> SiteRecord:
        return SiteRecord(self.cache, self.key(f"{origin_of(url)}/", home))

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
        body = decode(self.options, Kind.ROBOTS, response, Headers(response.head))[0].body if is_good else b""
        return Robots(body, agent_of(self.options))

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

    def _follow(
        self, url: str, home: str, kind: Kind, grant: str | None, kept: CachedResponse | None, *, force: bool
    ) -> CachedResponse:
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
            response = self.requester.fetch(request, delay, has_copy=kept is not None)
            jar[name] = jar[name] if response.cookies is None else response.cookies
            first = first or (response.address if origin == home else None)
            grant = grant_of(response.address)
            if kept and conditions and response.status == 304:
                return replace(kept, at=time.time(), cookies=jar[name])
            target = redirects.target_of(url, response.status, Headers(response.head).first("location"))
            if not target or not is_web(target) or len(target) > MAX_URL:
                head = _SET_COOKIE.sub(b"", response.head)
                return CachedResponse(url, replace(response, head=head, cookies=None), time.time(), jar[name])
            url = as_requested(target)
        raise UnusableError.endless_redirects()


def _conditions(kept: CachedResponse) -> tuple[bytes, ...]:
    is_good = kept.response.status == 200
    return revisits.conditions(Validators(*revisits.validators(Headers(kept.response.head)))) if is_good else ()
