"""The server's open indexes, which a thread keeps up to date, and who may search which."""

import asyncio
import logging
import threading
import time
from collections.abc import Mapping

from fastapi import HTTPException, Request

from crawler.core.errors import CrawlerError
from crawler.core.results import Results
from crawler.core.settings import Settings
from crawler.features.search import metrics
from crawler.features.search.api import locate_store
from crawler.features.search.index import searcher
from crawler.features.search.index.index_registry import IndexRegistry, SearchableSite
from crawler.store.base import Store
from crawler.ui.server import access

log = logging.getLogger("crawler")
_TIDY_EVERY = 60.0


class Catalogue:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry: IndexRegistry | None = None
        self.is_ready = False  # Whether it has ever seen what the store holds.
        self.is_current = False
        self._turn = asyncio.Lock()
        self._faults: set[str] = set()
        self._tidied_at, self._lock = 0.0, threading.Lock()

    @property
    def sites(self) -> dict[str, SearchableSite]:
        return self._registry.sites if self._registry else {}

    @property
    def public(self) -> list[SearchableSite]:
        return [site for _, site in sorted(self.sites.items()) if site.is_public]

    def store(self) -> Store | None:
        """None until something has been crawled."""
        return self._registry.store if self._registry else None

    def refresh(self) -> None:
        with self._lock:
            try:
                faults, self.is_ready, self.is_current = self._refresh(), True, True
            except CrawlerError as error:
                faults, self.is_current = {f"Indexes are not being updated: {error}"}, False
            for fault in faults - self._faults:
                log.warning("%s", fault)
            self._faults = faults

    def chosen(self, request: Request, name: str | None) -> list[SearchableSite]:
        """A stranger cannot tell a private crawl from one that does not exist."""
        if not self.is_ready:
            raise HTTPException(503, "The search indexes cannot be read just now.", {"Retry-After": "5"})
        if not name:
            return self.public
        if (site := self.sites.get(name)) and (site.is_public or not access.refusal(request)):
            return [site]
        raise HTTPException(404, f"There is no search for {name[:200]!r} here.")

    async def search(
        self, sites: list[SearchableSite], query: str, filters: Mapping[str, str | None], limit: int, offset: int
    ) -> Results:
        # One search for each turn of the loop. uvloop accepts one connection a turn, so long turns would starve them.
        async with self._turn:
            await asyncio.sleep(0)
            began = time.perf_counter()
            found = searcher.search(sites, query, filters, limit, offset)
        crawl = sites[0].version.name if len(sites) == 1 else ""
        metrics.searched(crawl, bool(found["total"]), time.perf_counter() - began)
        return found

    def _refresh(self) -> set[str]:
        if not self._registry and (store := locate_store(self._settings)):
            self._registry = IndexRegistry(store, self._settings.cache, for_strangers=True)
        if not self._registry:
            return set()
        self._registry.refresh()
        if time.monotonic() > self._tidied_at + _TIDY_EVERY:
            self._registry.tidy()
            self._tidied_at = time.monotonic()
        return set(self._registry.faults.values())


def catalogue_of(request: Request) -> Catalogue:
    return request.app.state.catalogue  # type: ignore[no-any-return]
