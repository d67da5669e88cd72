"""The indexes of one store, open for searching. It needs neither the database nor Redis."""

import threading
from pathlib import Path

from tantivy import Query

from crawler.core.errors import CrawlerError, UnavailableError
from crawler.features.search.index import versions
from crawler.features.search.index.documents import SCHEMA
from crawler.features.search.index.first_format import is_proven_public
from crawler.features.search.index.index_cache import IndexCache, Opened, clear_unused
from crawler.features.search.index.versions import DamagedError, IndexVersion
from crawler.store.base import ID_FILE, Store

_TRIES = 5


class SearchableSite:
    """One version of one crawl's index."""

    def __init__(self, version: IndexVersion, opened: Opened) -> None:
        self.version, self.opened, self.searcher = version, opened, opened.searcher
        self._has_deletes = any(each["deletes"] for each in (version.served.meta or {}).get("segments", ()))
        self.is_public = version.public
        self.languages, self.types = self._tagged("language:"), sorted(self._tagged("type:"))

    def has(self, field: str, term: str) -> bool:
        """Whether any page has it. The dictionary alone is quicker, but counts removed pages until a merge."""
        if not self.searcher.doc_freq(field, term):
            return False
        if not self._has_deletes:
            return True
        return bool(self.searcher.search(Query.term_query(SCHEMA, field, term, "basic"), 1, count=False).hits)

    def site_tags(self) -> set[str]:
        return {f"site:{name}" for name in self._tagged("site:")}

    def _tagged(self, start: str) -> list[str]:
        tags = self.searcher.terms_with_prefix("tags", start)
        return [tag.removeprefix(start) for tag, _ in tags if self.has("tags", tag)]


class IndexRegistry:
    """Only one that is `for_strangers` takes the trouble to check that a site which says it is public is so."""

    def __init__(self, store: Store, cache: Path, *, for_strangers: bool = False) -> None:
        self.store, self._cache = store, cache
        self._for_strangers = for_strangers
        self.sites: dict[str, SearchableSite] = {}  # By name. Replaced whole, so that other threads need no lock.
        self.faults: dict[str, str] = {}  # Why an index cannot be opened, by its crawl's name or else its uid.
        self._known: dict[str, IndexVersion] = {}
        self._open: dict[str, SearchableSite] = {}
        self._lock = threading.Lock()

    def refresh(self, only: str | None = None) -> None:
        """Open the new versions, or `only` that crawl's. If the store is away, what is open stays open."""
        with self._lock:
            newest, faults = versions.newest(self.store), {}
            if self._known.keys() - newest.keys() and self.store.get(ID_FILE) is None:
                raise UnavailableError(f"The store {self.store} has gone. Mount or restore it.")
            for uid in self._known.keys() - newest.keys():
                del self._known[uid]
                self._open.pop(uid, None)
            for uid, number in newest.items():
                try:
                    self._follow(uid, number, only)
                except CrawlerError as error:
                    name = self._known[uid].name if uid in self._known else uid
                    fix = f"The index of {name} cannot be read: {error}. `crawler reindex` builds it again."
                    faults[name] = fix if isinstance(error, DamagedError) else str(error)
            # Two crawls have one name only if a database was lost and the crawl made again.
            by_age = sorted(self._open.values(), key=lambda site: site.version.published_at)
            self.sites, self.faults = {site.version.name: site for site in by_age}, faults

    @property
    def names(self) -> list[str]:
        """Of every index, open or not."""
        return [version.name for version in list(self._known.values())]

    def tidy(self) -> None:
        if self.store.get(ID_FILE):
            clear_unused(self._cache, lambda: versions.newest(self.store))

    def _follow(self, uid: str, number: int, only: str | None) -> None:
        """A writer removes what an old version alone needs, so a missing piece may only mean that there is a newer."""
        for tries_left in reversed(range(_TRIES)):
            try:
                self._load(uid, number, only)
                break
            except DamagedError:
                tried, number = number, versions.newest(self.store).get(uid, number)
                if number == tried or not tries_left:
                    raise

    def _load(self, uid: str, number: int, only: str | None) -> None:
        if uid not in self._known or self._known[uid].number != number:
            self._known[uid] = versions.read(self.store, uid, number)
        version, site = self._known[uid], self._open.get(uid)
        if site and site.version is version:
            return
        if site and site.version.public and not version.public:  # At once, however the rest of this goes.
            del self._open[uid]
            self.sites = {name: each for name, each in self.sites.items() if each is not site}
        if only in (None, version.name):
            index_cache = IndexCache(self._cache, self.store, uid)
            is_same = site and site.version.served == version.served
            site = SearchableSite(version, site.opened if site and is_same else index_cache.open(version.served))
            if self._for_strangers and version.public and version.format == 1:
                site.is_public = is_proven_public(self.store, uid, site.site_tags())
            self._open[uid] = site
            index_cache.tidy(version)
