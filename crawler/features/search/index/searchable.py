"""A version of an index that can be searched, and the bound on how many of them a process keeps open."""

import threading
from collections import OrderedDict, defaultdict

from tantivy import DocAddress, Searcher

from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.index.listings import read_listing
from crawler.features.search.index.schema import TEMPLATE, exact_term
from crawler.features.search.index.segments import segments_of
from crawler.features.search.index.text_store import StoredText, decode_stored_text
from crawler.features.search.index.versions import DamagedError, IndexVersion

# An open segment takes up to seven memory maps, and Linux allows a process 65,530.
_MOST_OPEN_SEGMENTS = 4096
# An open index also takes a thread of tantivy's. With each counted as this many segments at least, 512 fit.
_LEAST_SEGMENTS = 8


class SearchableIndex:
    """One version of one crawl's index, whose files this machine has copied. It is open at first.

    A search of it raises DamagedError if the copies have gone since, as they do when a newer version replaces it.
    """

    def __init__(self, version: IndexVersion, index_cache: IndexCache) -> None:
        searcher, text_stores = index_cache.open(version.served)
        self.version = version
        self.is_public = version.public
        self.is_first_format = version.served.format == 1
        self.token = object()  # Stands for it in caches, which must not keep it open.
        self.segment_count = len(text_stores)
        self._index_cache = index_cache
        self._searcher: Searcher | None = searcher
        self._text_stores = text_stores
        self.removed_pages = sum(segment["max_doc"] for segment in segments_of(version.served.meta)) - searcher.num_docs
        self.languages = self._tag_values("language:")
        self.types = sorted(self._tag_values("type:"))
        # There may be too many to check each, so one whose pages have been removed counts until a merge.
        self.origins = {tag.removeprefix("origin:") for tag, _ in searcher.terms_with_prefix("tags", "origin:")}
        self.has_templates = self.has_term(searcher, "tags", TEMPLATE)

    @property
    def is_open(self) -> bool:
        return self._searcher is not None

    def open(self) -> None:
        self._searcher = self.searcher()

    def close(self) -> None:
        """Let go of the searcher. A search that is using it is not disturbed."""
        self._searcher = None

    def searcher(self) -> Searcher:
        """If the index is closed, this opens it only for as long as the caller holds the searcher."""
        return self._searcher or self._index_cache.open(self.version.served).searcher

    def has_copies(self) -> bool:
        """Whether this machine still has all its files."""
        return self._index_cache.has_all(self.version.served)

    def stored_texts(self, addresses: list[DocAddress]) -> list[StoredText]:
        places = [(address.segment_ord, address.doc) for address in addresses]
        numbers_by_segment = defaultdict(list)
        for segment, number in places:
            numbers_by_segment[segment].append(number)

        records = {}
        for segment, numbers in numbers_by_segment.items():
            text_store = self._text_stores[segment]
            try:
                records[segment] = iter(text_store.read(numbers))
            except OSError as error:
                raise DamagedError(f"Cannot read {text_store.path}: {error.strerror}. See --data.") from error
        return [decode_stored_text(next(records[segment])) for segment, _ in places]

    def urls_of(self, addresses: list[DocAddress]) -> list[str]:
        searcher = self.searcher()
        return [read_listing(searcher.doc(address)).url for address in addresses]

    def has_term(self, searcher: Searcher, field: str, term: str) -> bool:
        """Whether any page has a term. The dictionary alone is quicker, but counts removed pages until a merge."""
        pages = searcher.doc_freq(field, term)
        if not pages:
            return False
        if pages > self.removed_pages:
            return True
        return bool(searcher.search(exact_term(field, term), limit=1, count=False).hits)

    def site_tags(self) -> set[str]:
        """The tags of every host and domain that it has pages of."""
        return {f"site:{host}" for host in self._tag_values("site:")}

    def _tag_values(self, prefix: str) -> list[str]:
        searcher = self.searcher()
        tags = searcher.terms_with_prefix("tags", prefix)
        return [tag.removeprefix(prefix) for tag, _ in tags if self.has_term(searcher, "tags", tag)]


class OpenIndexes:
    """Keeps a bounded number of indexes open: those last searched by name, and in the room left, the newest.

    A search of all sites tells it nothing, and so pushes nothing out.
    """

    def __init__(self) -> None:
        # Both by uid, with the next to be closed first.
        self._searched: OrderedDict[str, SearchableIndex] = OrderedDict()
        self._others: OrderedDict[str, SearchableIndex] = OrderedDict()
        self._size = 0  # Of both, in segments.
        self._lock = threading.Lock()

    def add(self, index: SearchableIndex) -> None:
        """Take in a new version, in the place of its crawl's last."""
        uid = index.version.uid
        with self._lock:
            self._put(index, self._searched if uid in self._searched else self._others)

    def note_search(self, index: SearchableIndex) -> None:
        """Make an index the last to be closed, opening it if need be."""
        index.open()
        uid = index.version.uid
        with self._lock:
            kept = self._searched.get(uid) or self._others.get(uid)
            if kept in (None, index):  # Otherwise a newer version has just taken its place.
                self._put(index, self._searched)

    def remove(self, uid: str) -> None:
        with self._lock:
            self._close(uid)

    def _put(self, index: SearchableIndex, group: OrderedDict[str, SearchableIndex]) -> None:
        uid = index.version.uid
        self._take_out(uid)
        group[uid] = index
        self._size += _size_of(index)

        # One stays open however large it is.
        while self._size > _MOST_OPEN_SEGMENTS and len(self._searched) + len(self._others) > 1:
            self._close(next(iter(self._others or self._searched)))

    def _close(self, uid: str) -> None:
        index = self._take_out(uid)
        if index:
            index.close()

    def _take_out(self, uid: str) -> SearchableIndex | None:
        index = self._searched.pop(uid, None) or self._others.pop(uid, None)
        if index:
            self._size -= _size_of(index)
        return index


def _size_of(index: SearchableIndex) -> int:
    return max(index.segment_count, _LEAST_SEGMENTS)
