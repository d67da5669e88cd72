"""The server's open indexes, which a thread keeps up to date, and who may search which."""

import asyncio
import logging
import threading
import time

from fastapi import HTTPException, Request

from crawler.core.errors import CrawlerError
from crawler.core.results import Results
from crawler.core.settings import Settings
from crawler.features.search import metrics
from crawler.features.search.api import locate_store
from crawler.features.search.index import searcher
from crawler.features.search.index.index_registry import IndexRegistry, SearchableIndex
from crawler.features.search.index.searcher import FilterOptions
from crawler.store.base import Store
from crawler.ui.server import access

log = logging.getLogger("crawler")

_TIDY_EVERY = 60.0  # Seconds.


class SearchService:
    """Answers a server process's searches, from the indexes that were newest at its last `refresh`."""

    def __init__(self, settings: Settings) -> None:
        self.is_ready = False  # Whether it has ever seen what the store holds.
        self.is_current = False  # Whether the last refresh did.
        self._settings = settings
        self._registry: IndexRegistry | None = None
        self._logged_faults: set[str] = set()
        self._tidied_at = 0.0
        self._refresh_lock = threading.Lock()
        self._search_lock = asyncio.Lock()

    @property
    def indexes(self) -> dict[str, SearchableIndex]:
        """Every open index, public or not, by its crawl's name."""
        return self._registry.indexes if self._registry else {}

    def store(self) -> Store | None:
        """The store, or None until something has been crawled."""
        return self._registry.store if self._registry else None

    def refresh(self) -> None:
        """Open the new versions of the indexes. A fault is logged once, for as long as it lasts."""
        with self._refresh_lock:
            try:
                faults = self._refresh_registry()
            except CrawlerError as error:
                faults = {f"Indexes are not being updated: {error}"}
                self.is_current = False
            else:
                self.is_ready = True
                self.is_current = True

            for fault in faults - self._logged_faults:
                log.warning("%s", fault)
            self._logged_faults = faults

    def indexes_for(self, request: Request, name: str | None = None) -> list[SearchableIndex]:
        """The indexes that a request searches: the named crawl's, or else every public one.

        Without the key, a private crawl cannot be told from one that does not exist.
        """
        if not self.is_ready:
            raise HTTPException(503, "The search indexes cannot be read just now.", headers={"Retry-After": "5"})
        if not name:
            return [index for _, index in sorted(self.indexes.items()) if index.is_public]

        index = self.indexes.get(name)
        if index and (index.is_public or not access.refusal(request)):
            return [index]
        raise HTTPException(404, f"There is no search for {name[:200]!r} here.")

    async def search(
        self, indexes: list[SearchableIndex], query: str, filters: FilterOptions, *, limit: int, offset: int
    ) -> Results:
        """Search on the event loop's own thread, and count the search in the metrics."""
        # One search for each turn of the loop. uvloop accepts one connection a turn, so long turns would starve them.
        async with self._search_lock:
            await asyncio.sleep(0)
            began = time.perf_counter()
            results = searcher.search(indexes, query, filters, limit=limit, offset=offset)

        crawl = indexes[0].version.name if len(indexes) == 1 else ""
        metrics.record_search(crawl, has_results=results["total"] > 0, seconds=time.perf_counter() - began)
        return results

    def _refresh_registry(self) -> set[str]:
        """Returns a message for each index that cannot be opened."""
        if not self._registry:
            store = locate_store(self._settings)
            if not store:
                return set()
            self._registry = IndexRegistry(store, self._settings.cache, verify_public=True)

        self._registry.refresh()
        if time.monotonic() > self._tidied_at + _TIDY_EVERY:
            self._registry.tidy()
            self._tidied_at = time.monotonic()
        return set(self._registry.faults.values())


def search_service_of(request: Request) -> SearchService:
    search_service: SearchService = request.app.state.search_service
    return search_service
