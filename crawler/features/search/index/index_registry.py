"""The indexes of one store, open for searching. It needs neither the database nor Redis."""

import threading
from pathlib import Path

from crawler.core.errors import CrawlerError, UnavailableError
from crawler.features.search.index import versions
from crawler.features.search.index.first_format import is_proven_public
from crawler.features.search.index.index_cache import IndexCache, clear_unused
from crawler.features.search.index.schema import exact_term
from crawler.features.search.index.segments import OpenIndex, segments_of
from crawler.features.search.index.versions import DamagedError, IndexVersion
from crawler.store.base import ID_FILE, Store

_MOST_TRIES = 5  # To open an index whose versions are replaced faster than they can be downloaded.


class SearchableIndex:
    """One version of one crawl's index, open for searching."""

    def __init__(self, version: IndexVersion, index: OpenIndex) -> None:
        self.version = version
        self.index = index
        self.searcher = index.searcher
        self.is_public = version.public
        self._has_deletes = any(segment["deletes"] for segment in segments_of(version.served.meta))
        self.languages = self._tag_values("language:")
        self.types = sorted(self._tag_values("type:"))

    def has_term(self, field: str, term: str) -> bool:
        """Whether any page has a term. The dictionary alone is quicker, but counts removed pages until a merge."""
        if not self.searcher.doc_freq(field, term):
            return False
        if not self._has_deletes:
            return True
        return bool(self.searcher.search(exact_term(field, term), limit=1, count=False).hits)

    def site_tags(self) -> set[str]:
        """The tags of every host and domain that it has pages of."""
        return {f"site:{host}" for host in self._tag_values("site:")}

    def _tag_values(self, prefix: str) -> list[str]:
        tags = self.searcher.terms_with_prefix("tags", prefix)
        return [tag.removeprefix(prefix) for tag, _ in tags if self.has_term("tags", tag)]


class IndexRegistry:
    """Keeps the newest version of each of a store's indexes open.

    With `verify_public`, it takes the trouble to check that an index of the first format which says it is public is
    so. Only a server needs that.
    """

    def __init__(self, store: Store, cache: Path, *, verify_public: bool = False) -> None:
        self.store = store
        self.indexes: dict[str, SearchableIndex] = {}  # By name. Replaced whole, so that other threads need no lock.
        self.faults: dict[str, str] = {}  # Why an index cannot be opened, by its crawl's name or else its uid.
        self._cache = cache
        self._verify_public = verify_public
        self._versions: dict[str, IndexVersion] = {}  # The last that was read, by uid.
        self._open_indexes: dict[str, SearchableIndex] = {}  # By uid.
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        """The name of every crawl that has an index, open or not."""
        known = list(self._versions.values())  # A copy, because another thread may be refreshing.
        return [version.name for version in known]

    def refresh(self, only_name: str | None = None) -> None:
        """Open the new versions, of every crawl or of only one. If the store is away, what is open stays open."""
        with self._lock:
            newest = versions.newest(self.store)
            self._forget(self._versions.keys() - newest.keys())

            faults = {}
            for uid, number in newest.items():
                try:
                    self._load_newest(uid, number, only_name)
                except CrawlerError as error:
                    name = self._versions[uid].name if uid in self._versions else uid
                    faults[name] = _describe_fault(name, error)

            # Two crawls have one name only if a database was lost and the crawl made again. The later one wins.
            oldest_first = sorted(self._open_indexes.values(), key=lambda opened: opened.version.published_at)
            self.indexes = {opened.version.name: opened for opened in oldest_first}
            self.faults = faults

    def tidy(self) -> None:
        """Remove this machine's copies of the indexes that the store no longer has."""
        if self.store.get(ID_FILE):
            clear_unused(self._cache, keep=lambda: versions.newest(self.store))

    def _forget(self, withdrawn_uids: set[str]) -> None:
        if withdrawn_uids and self.store.get(ID_FILE) is None:
            raise UnavailableError(f"The store {self.store} has gone. Mount or restore it.")
        for uid in withdrawn_uids:
            del self._versions[uid]
            self._open_indexes.pop(uid, None)

    def _load_newest(self, uid: str, number: int, only_name: str | None) -> None:
        """A writer removes what an old version alone needs, so a missing piece may only mean that there is a newer."""
        for attempt in range(1, _MOST_TRIES + 1):
            try:
                self._load(uid, number, only_name)
                return
            except DamagedError:
                newest_number = versions.newest(self.store).get(uid, number)
                if newest_number == number or attempt == _MOST_TRIES:
                    raise
                number = newest_number

    def _load(self, uid: str, number: int, only_name: str | None) -> None:
        if uid not in self._versions or self._versions[uid].number != number:
            self._versions[uid] = versions.read(self.store, uid, number)
        version = self._versions[uid]

        old_index = self._open_indexes.get(uid)
        if old_index and old_index.version is version:
            return
        if old_index and old_index.version.public and not version.public:
            # It has turned private, so it goes at once, whether or not the new version can be opened.
            del self._open_indexes[uid]
            self.indexes = {name: opened for name, opened in self.indexes.items() if opened is not old_index}
        if only_name in (None, version.name):
            self._open(uid, version, old_index)

    def _open(self, uid: str, version: IndexVersion, old_index: SearchableIndex | None) -> None:
        index_cache = IndexCache(self._cache, self.store, uid)
        if old_index and old_index.version.served == version.served:
            index = old_index.index
        else:
            index = index_cache.open(version.served)

        opened = SearchableIndex(version, index)
        if self._verify_public and version.public and version.format == 1:
            opened.is_public = is_proven_public(self.store, uid, opened.site_tags())
        self._open_indexes[uid] = opened
        index_cache.tidy(version)


def _describe_fault(name: str, error: CrawlerError) -> str:
    if isinstance(error, DamagedError):
        return f"The index of {name} cannot be read: {error}. `crawler reindex` builds it again."
    return str(error)
