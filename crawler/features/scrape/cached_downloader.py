"""Get one page, feed or sitemap for a scrape: from the disk cache, or from its site."""

from msgspec.structs import replace

from crawler.engine.pages.errors import UnusableError
from crawler.features.scrape import wall_checks
from crawler.features.scrape.access import Access, Lookup
from crawler.features.scrape.caches import DiskCache, is_fresh
from crawler.features.scrape.copies import CachedResponse, Copies, Staleness
from crawler.features.scrape.download import Download
from crawler.features.scrape.process_state import ProcessState
from crawler.features.scrape.requester import Requester
from crawler.features.scrape.robots_cache import RobotsCache
from crawler.features.scrape.wall_checks import SiteHistory
from crawler.rules import snapshots
from crawler.rules.snapshots import Transition
from crawler.rules.urls import origin_of
from crawler.rules.walls import WALL

_FORBIDDEN = ("robots", "private", "scope")  # After these, an old copy may not be given either.


class WallError(UnusableError):
    """A wall stands in a page's place, and there is no good copy to give."""

    def __init__(self, wall: CachedResponse, detail: str) -> None:
        super().__init__(WALL, detail)
        self.wall = wall


class UndecidedError(Exception):
    """The verdict on a page waits until the call's other pages have been fetched."""


class CachedDownloader:
    """Gives responses to the threads of one call. An old copy stands in for a request that fails or meets a wall."""

    def __init__(
        self, access: Access, cache: DiskCache, requester: Requester, process: ProcessState, max_age: float
    ) -> None:
        self.access = access
        self._cache = cache
        self._requester = requester
        self._process = process
        self._max_age = max_age
        self._copies = Copies(cache, access)
        self.robots = RobotsCache(access, self._copies, requester)
        self._undecided: dict[str, CachedResponse] = {}  # These are not asked for twice, whatever their age.

    def get(self, lookup: Lookup, *, may_wait: bool = False) -> CachedResponse:
        """The response for a URL. Raises UnusableError if there is no answer and no copy.

        With `may_wait`, a page that could be a wall raises UndecidedError. Asking again then makes no request.
        """
        name = self._copies.name(lookup)
        self.access.check_scope(origin_of(lookup.url))
        with self._requester.exclusive(name):  # Of many who ask at once, one makes the request.
            copy = self._undecided.get(name) or self._load_or_download(lookup)
            transition = copy.transition
            if transition is None:
                return copy
            if may_wait and wall_checks.is_evidence(transition):
                self._undecided[name] = copy
                raise UndecidedError
            if not self._is_wall(lookup, copy):
                return copy

            if copy.earlier:
                self._copies.save(lookup, copy.earlier)
            else:
                self._copies.remove(lookup)
            return self.instead_of_wall(lookup, copy, copy.earlier, snapshots.describe(transition.now))

    def instead_of_wall(
        self, lookup: Lookup, wall: CachedResponse, good: CachedResponse | None, detail: str
    ) -> CachedResponse:
        """The good copy, marked stale. Raises WallError if none may be given."""
        if good is None or lookup.force or not self.access.allows(origin_of(good.url)):
            raise WallError(wall, detail)
        good = self._copies.with_cookies(good, lookup.home)
        return replace(good, is_cached=True, stale=Staleness(WALL, detail), snapshot=None, earlier=None)

    def _load_or_download(self, lookup: Lookup) -> CachedResponse:
        stored = self._copies.load(lookup)
        usable = self._copies.unless_forced(lookup, stored)
        if usable and self._is_wall(lookup, usable):  # The site is asked, as the wall may have gone.
            earlier = usable.earlier
            usable = self._copies.with_cookies(earlier, lookup.home) if earlier else None
        elif usable and is_fresh(usable.at, self._max_age):
            return replace(usable, is_cached=True)

        check_robots = self.robots.check if self.access.options.robots else None
        try:
            new = Download(self.access, self._requester, usable, check_robots).run(lookup)
        except UnusableError as error:
            if not usable or error.reason in _FORBIDDEN:
                raise
            return replace(usable, is_cached=True, stale=Staleness(error.reason, error.detail))
        return self._store(lookup, wall_checks.with_snapshot(self.access.options, lookup.url, new), stored)

    def _store(self, lookup: Lookup, new: CachedResponse, stored: CachedResponse | None) -> CachedResponse:
        """Cache a new answer. One that is in doubt carries the copy before it, and a marked wall is left out."""
        if new.snapshot is None:
            self._copies.save(lookup, new)
            return new

        earlier = wall_checks.baseline(self._last_good(lookup, stored), new.snapshot)
        transition = Transition(earlier.snapshot if earlier else None, new.snapshot)
        history = self._history(lookup)
        if snapshots.is_marked_as_wall(transition):
            if snapshots.is_in_doubt(transition):
                history.record(transition)
            return self.instead_of_wall(lookup, new, earlier, snapshots.describe(new.snapshot))

        if earlier and snapshots.is_in_doubt(transition):
            new = replace(new, earlier=replace(earlier, cookies=[]), is_settled=False)
        else:
            new = replace(new, earlier=None, is_settled=earlier is not None)
        history.record(transition)
        self._copies.save(lookup, new)
        return new

    def _last_good(self, lookup: Lookup, stored: CachedResponse | None) -> CachedResponse | None:
        """The stored copy with its snapshot, or the one before it if it has turned out to be a wall."""
        if stored and self._is_wall(lookup, stored):
            stored = stored.earlier
        if stored and stored.snapshot is None:
            stored = wall_checks.with_snapshot(self.access.options, lookup.url, stored)
        return stored

    def _is_wall(self, lookup: Lookup, copy: CachedResponse) -> bool:
        return copy.transition is not None and self._history(lookup).shows_wall(copy.transition)

    def _history(self, lookup: Lookup) -> SiteHistory:
        site_key = self.access.cache_key(f"{origin_of(lookup.url)}/", lookup.home)
        return SiteHistory(self._cache, site_key, self._process.history_lock)
