"""The indexes of one store, ready for searching. It needs neither the database nor Redis."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from crawler.core.errors import CrawlerError, UnavailableError
from crawler.features.search.index import versions
from crawler.features.search.index.first_format import is_proven_public
from crawler.features.search.index.index_cache import IndexCache, cached_uids, clear_unused
from crawler.features.search.index.searchable import OpenIndexes, SearchableIndex
from crawler.features.search.index.versions import DamagedError, IndexVersion, ListedVersion
from crawler.store.base import ID_FILE, Store

MOST_TRIES = 5  # To load or search an index whose versions are replaced faster than that can be done.
_LOADS_AT_ONCE = 8  # One by one, hundreds of indexes would take minutes to come from a bucket.


class IndexRegistry:
    """Keeps a copy of the newest version of each of a store's indexes, and some of them open.

    With `verify_public`, it takes the trouble to check that an index of the first format which says it is public is
    so. Only a server needs that.
    """

    def __init__(self, store: Store, cache: Path, *, verify_public: bool = False) -> None:
        self.store = store
        self.indexes: dict[str, SearchableIndex] = {}  # By name. Replaced whole, so that other threads need no lock.
        self.faults: dict[str, str] = {}  # Why an index cannot be loaded, by its crawl's name or else its uid.
        self.open_indexes = OpenIndexes()
        self._cache = cache
        self._verify_public = verify_public
        self._versions: dict[str, IndexVersion] = {}  # The last that was read, by uid.
        self._listed: dict[str, ListedVersion] = {}  # How each of those was listed.
        self._loaded: dict[str, SearchableIndex] = {}  # By uid.
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        """The name of every crawl that has an index, loaded or not."""
        known = list(self._versions.values())  # A copy, because another thread may be refreshing.
        return [version.name for version in known]

    def refresh(self, only_name: str | None = None) -> None:
        """Load the new versions, of every crawl or of only one. If the store is away, what is loaded stays so."""
        with self._lock:
            newest = versions.list_newest(self.store)
            self._forget(self._versions.keys() - {listed.uid for listed in newest})

            # All are read before any is downloaded, so that a crawl that has turned private waits for no download.
            # One that cannot be read is tried again below.
            self._for_each([listed for listed in newest if not self._is_read(listed)], self._read)
            self._list_by_name()

            due = [listed for listed in newest if self._needs_loading(listed, only_name)]
            self.faults = self._for_each(due, partial(self._load_newest, only_name=only_name))
            self._list_by_name()

    def tidy(self) -> None:
        """Remove this machine's copies of the indexes that the store no longer has."""
        has_unknown_copies = bool(cached_uids(self._cache).difference(self._versions))
        if has_unknown_copies and self.store.get(ID_FILE):
            clear_unused(self._cache, keep=lambda: versions.newest(self.store))

    def _for_each(self, listing: list[ListedVersion], step: Callable[[ListedVersion], None]) -> dict[str, str]:
        """Take a step for several indexes at once, and give the faults."""
        faults = {}

        def attempt(listed: ListedVersion) -> None:
            try:
                step(listed)
            except CrawlerError as error:
                uid = listed.uid
                name = self._versions[uid].name if uid in self._versions else uid
                faults[name] = _describe_fault(name, error)

        with ThreadPoolExecutor(_LOADS_AT_ONCE) as pool:
            list(pool.map(attempt, listing))
        return faults

    def _list_by_name(self) -> None:
        # Two crawls have one name only if a database was lost and the crawl made again. The later one wins.
        oldest_first = sorted(self._loaded.values(), key=lambda index: index.version.published_at)
        self.indexes = {index.version.name: index for index in oldest_first}

    def _forget(self, withdrawn_uids: set[str]) -> None:
        if withdrawn_uids and self.store.get(ID_FILE) is None:
            raise UnavailableError(f"The store {self.store} has gone. Mount or restore it.")
        for uid in withdrawn_uids:
            del self._versions[uid]
            del self._listed[uid]
            self._unload(uid)

    def _unload(self, uid: str) -> None:
        self._loaded.pop(uid, None)
        self.open_indexes.remove(uid)

    def _needs_loading(self, listed: ListedVersion, only_name: str | None) -> bool:
        if not self._is_read(listed):
            return True
        version = self._versions[listed.uid]
        if only_name not in (None, version.name):
            return False
        index = self._loaded.get(listed.uid)
        return not index or index.version != version or not index.has_copies()

    def _is_read(self, listed: ListedVersion) -> bool:
        return self._listed.get(listed.uid) == listed

    def _read(self, listed: ListedVersion) -> None:
        uid = listed.uid
        version = versions.read(self.store, uid, listed.number)
        self._versions[uid] = version
        self._listed[uid] = listed

        old_index = self._loaded.get(uid)
        if old_index and old_index.version.public and not version.public:
            self._unload(uid)  # It has turned private, so it goes whether or not the new version can be loaded.

    def _load_newest(self, listed: ListedVersion, only_name: str | None) -> None:
        """A writer removes what an old version alone needs, so a missing piece may only mean that there is a newer."""
        uid = listed.uid
        for attempt in range(1, MOST_TRIES + 1):
            try:
                self._load(listed, only_name)
                return
            except DamagedError:
                newest_number = versions.newest_of(self.store, uid)
                if newest_number in (0, listed.number) or attempt == MOST_TRIES:
                    self._unload_if_lost(uid)
                    raise
                listed = ListedVersion(uid, newest_number, stamp="")

    def _unload_if_lost(self, uid: str) -> None:
        """The last good version goes on answering, but only for as long as its copies last."""
        index = self._loaded.get(uid)
        if index and not index.has_copies():
            self._unload(uid)

    def _load(self, listed: ListedVersion, only_name: str | None) -> None:
        uid = listed.uid
        if not self._is_read(listed):
            self._read(listed)
        if not self._needs_loading(listed, only_name):
            return

        version = self._versions[uid]
        index_cache = IndexCache(self._cache, self.store, uid)
        index = SearchableIndex(version, index_cache)
        if self._verify_public and version.public and version.served.format == 1:
            index.is_public = self._is_proven_public(index)
        self._loaded[uid] = index
        self.open_indexes.add(index)
        index_cache.tidy(version)

    def _is_proven_public(self, index: SearchableIndex) -> bool:
        """The proof reads stored answers, so it is not repeated for each version of the index's replacement."""
        version = index.version
        last = self._loaded.get(version.uid)
        if last and last.version.public and last.version.served == version.served:
            return last.is_public
        return is_proven_public(self.store, version.uid, index.site_tags())


def _describe_fault(name: str, error: CrawlerError) -> str:
    if isinstance(error, DamagedError):
        return f"The index of {name} cannot be read: {error}. `crawler reindex` builds it again."
    return str(error)
