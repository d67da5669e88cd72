"""The server's indexes: when it looks for new versions, who may search which, and on which thread."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from fastapi import HTTPException, Request

from crawler.core.errors import CrawlerError
from crawler.core.results import Results
from crawler.core.settings import Settings
from crawler.features.search import cors, metrics
from crawler.features.search.api import locate_store
from crawler.features.search.index import searcher
from crawler.features.search.index.index_registry import MOST_TRIES, IndexRegistry
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.searcher import FilterOptions, Found
from crawler.features.search.index.versions import DamagedError
from crawler.features.search.loop_turns import LoopTurns
from crawler.store.base import Store
from crawler.ui.server import access

log = logging.getLogger("crawler")

# Seconds since the last refresh.
_REFRESH_AFTER = 1.0  # A request starts another.
_STALE_AFTER = 1.2  # It also waits for that one, because a crawl may have turned private meanwhile.
_IDLE_REFRESH_AFTER = 60.0  # One is made unasked, so that the copies are recent if the store goes away.

# Seconds.
_LONGEST_REFRESH_WAIT = 2.0
_LONGEST_QUEUE_WAIT = 10.0
_TIDY_EVERY = 60.0


class Question(NamedTuple):
    """What a visitor asks of `searcher.search`."""

    query: str
    filters: FilterOptions
    limit: int
    offset: int
    exact: bool
    typing: bool


class Answer(NamedTuple):
    """The results of a search, and the indexes that they are from."""

    results: Results
    searched: list[SearchableIndex]


class _CountedSearch:
    """A search in its two halves. The metrics leave out any wait between them."""

    def __init__(self, indexes: list[SearchableIndex], question: Question) -> None:
        self._indexes = indexes
        self._question = question
        self._seconds = 0.0

    def find(self) -> Found:
        began = time.perf_counter()
        query, filters, limit, offset, exact, typing = self._question
        found = searcher.find(self._indexes, query, filters, limit, offset, exact=exact, typing=typing)
        self._seconds += time.perf_counter() - began
        return found

    def describe(self, found: Found) -> Results:
        began = time.perf_counter()
        results = found.described()
        self._seconds += time.perf_counter() - began
        crawl = self._indexes[0].version.name if len(self._indexes) == 1 else ""
        metrics.record_search(crawl, has_results=results["total"] > 0, seconds=self._seconds)
        return results


class SearchService:
    """Answers a server process's searches. It asks the store for new versions only as often as searches need."""

    def __init__(self, settings: Settings) -> None:
        self.is_ready = False  # Whether it has ever seen what the store holds.
        self._has_refreshed = False  # Whether the last refresh did.
        self._settings = settings
        self._registry: IndexRegistry | None = None
        self._logged_faults: set[str] = set()
        self._refreshed_at = -math.inf
        self._tidied_at = 0.0
        self._refresh_lock = threading.Lock()
        self._refresh_task: asyncio.Task[None] | None = None  # The last that a request started.
        self._wait_until = 0.0  # Until when requests wait for that.
        self._loop_turns = LoopTurns()
        self._all_sites_lock = asyncio.Lock()

    @property
    def is_current(self) -> bool:
        """Whether the last refresh saw what the store holds, and the next one has not hung."""
        return self._has_refreshed and time.monotonic() < self._refreshed_at + 2 * _IDLE_REFRESH_AFTER

    @property
    def indexes(self) -> dict[str, SearchableIndex]:
        """Every index as of the last refresh, public or not, by its crawl's name."""
        return self._registry.indexes if self._registry else {}

    def store(self) -> Store | None:
        """The store, or None until something has been crawled."""
        return self._registry.store if self._registry else None

    def refresh(self) -> None:
        """Load the new versions of the indexes. A fault is logged once, for as long as it lasts."""
        with self._refresh_lock:
            try:
                faults = self._refresh_registry()
            except CrawlerError as error:
                faults = {f"Indexes are not being updated: {error}"}
                self._has_refreshed = False
            else:
                self.is_ready = True
                self._has_refreshed = True
            finally:
                self._refreshed_at = time.monotonic()

            for fault in faults - self._logged_faults:
                log.warning("%s", fault)
            self._logged_faults = faults

    def poll(self) -> None:
        """Refresh if that is due even with no searches: now and then, and for as long as there is no store to read."""
        has_store = self._has_refreshed and self._registry is not None
        if not has_store or time.monotonic() > self._refreshed_at + _IDLE_REFRESH_AFTER:
            self.refresh()

    async def indexes_for(self, request: Request, name: str | None = None) -> list[SearchableIndex]:
        """The indexes that a request searches: the named crawl's, or else every public one.

        Without the key, a private crawl cannot be told from one that does not exist. A site's own script that names no
        crawl gets those of its site, as it may read no others.
        """
        await self._catch_up()
        if not self.is_ready:
            raise _unavailable()
        if not name:
            public = [index for _, index in sorted(self.indexes.items()) if index.is_public]
            if cors.is_listed(request):
                return public
            return cors.own_indexes(request, public) or public

        index = self.indexes.get(name)
        if index and (index.is_public or not access.refusal(request)):
            return [index]
        raise HTTPException(404, f"There is no search for {name[:200]!r} here.")

    async def search(self, request: Request, name: str | None, question: Question) -> Answer:
        """Search the indexes that `indexes_for` gives."""
        for _ in range(MOST_TRIES):
            indexes = await self.indexes_for(request, name)
            try:
                results = await self._schedule(indexes, _CountedSearch(indexes, question))
                return Answer(results, indexes)
            except DamagedError:  # A version has been replaced during the search.
                await asyncio.wait([self._start_refresh()], timeout=_LONGEST_REFRESH_WAIT)
            except CrawlerError as error:  # Its words name the store, which is not for strangers.
                log.warning("A search failed: %s", error)
                break
        raise _unavailable()

    async def _schedule(self, indexes: list[SearchableIndex], search: _CountedSearch) -> Results:
        """One open index is searched on the event loop, as that takes less than handing it to a thread."""
        if not self._registry or len(indexes) != 1:
            return await self._run_in_turn(lambda: search.describe(search.find()))

        (index,) = indexes
        if index.is_open:
            self._registry.open_indexes.note_search(index)
        else:
            await asyncio.to_thread(self._registry.open_indexes.note_search, index)
        return await self._loop_turns.run(search.find, search.describe)

    async def _run_in_turn(self, search: Callable[[], Results]) -> Results:
        """Searches of all sites run in a thread, one at a time, so that they leave the loop its share of the CPU."""
        try:
            async with asyncio.timeout(_LONGEST_QUEUE_WAIT):
                await self._all_sites_lock.acquire()
        except TimeoutError:
            message = "Too many searches of all sites are waiting. Try again, or search one site."
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message, headers={"Retry-After": "5"}) from None
        try:
            return await asyncio.to_thread(search)
        finally:
            self._all_sites_lock.release()

    async def _catch_up(self) -> None:
        """Start a refresh if one is due. It is waited for only after a quiet spell, and never if the last failed."""
        now = time.monotonic()
        age = now - self._refreshed_at
        if age < _REFRESH_AFTER or not self._has_refreshed:
            return

        last_task = self._refresh_task
        task = self._start_refresh()
        if task is not last_task:
            self._wait_until = now + _LONGEST_REFRESH_WAIT if age > _STALE_AFTER else now
        if now < self._wait_until:
            await asyncio.wait([task], timeout=self._wait_until - now)

    def _start_refresh(self) -> asyncio.Task[None]:
        """Give the refresh that requests have under way, which is a new one if they have none."""
        if not self._refresh_task or self._refresh_task.done():
            self._refresh_task = asyncio.create_task(asyncio.to_thread(self.refresh))
        return self._refresh_task

    def _refresh_registry(self) -> set[str]:
        """Returns a message for each index that cannot be loaded."""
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


def _unavailable() -> HTTPException:
    return HTTPException(503, "The search indexes cannot be read just now.", headers={"Retry-After": "5"})


def search_service_of(request: Request) -> SearchService:
    search_service: SearchService = request.app.state.search_service
    return search_service
