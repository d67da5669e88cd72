"""Search the indexes in the store. Where the store can be found without the database, that is left alone."""

import difflib
import os
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.core.errors import CrawlerError, NotFoundError, UsageError
from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Results
from crawler.core.settings import Settings
from crawler.features.search.index import searcher
from crawler.features.search.index.index_registry import MOST_TRIES, IndexRegistry
from crawler.features.search.index.schema import TYPES
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.versions import DamagedError
from crawler.store.base import ID_FILE, Store, open_store

if TYPE_CHECKING:
    from crawler.api.lookup import Data


def search(
    query: str,
    name: str | None = None,
    *,
    site: str | None = None,
    path: str | None = None,
    type: str | None = None,
    limit: int = 10,
    offset: int = 0,
    exact: bool = False,
    typing: bool = False,
    data: "Data" = None,
) -> Results:
    """Search the named crawl, or all of them, private ones too. `site` is a host or domain and `path` a prefix.

    With `exact`, no word is corrected. With `typing`, the last word may be unfinished.
    """
    if not isinstance(query, str):
        raise UsageError("The query must be text.")
    if type and type not in TYPES:
        raise UsageError(f"There is no type {type!r}. Choose from {', '.join(TYPES)}.")
    _check_range("limit", limit, least=1, most=MOST_RESULTS)
    _check_range("offset", offset, least=0, most=DEEPEST_OFFSET)

    settings = Settings.load(data)
    filters = {"site": site, "path": path, "type": type}

    def search_newest() -> Results:
        return searcher.search(
            _newest_indexes(settings, name), query, filters, limit=limit, offset=offset, exact=exact, typing=typing
        )

    for _ in range(MOST_TRIES - 1):
        with suppress(DamagedError):  # A version has been replaced during the search.
            return search_newest()
    return search_newest()


def locate_store(settings: Settings) -> Store | None:
    """Find the store, asking the database only if need be. None if nothing has been crawled yet."""
    if settings.store_url:
        return open_store(settings.store_url)

    if not settings.database_url:
        default_store = open_store(str(settings.data / "store"))
        if default_store.get(ID_FILE):
            return default_store
        if not os.path.exists(settings.sqlite_path):  # noqa: PTH110  Path.exists can raise.
            return None
    return _store_named_by_database(settings)


def _store_named_by_database(settings: Settings) -> Store | None:
    # Imported here, because most searches need no database, and loading these takes longer than a search.
    from crawler.engine.context import find_store
    from crawler.models import cluster
    from crawler.models.schema import open_database

    with closing(open_database(settings)) as database:
        if database.read(cluster.fact, "store") is None:
            return None
        return find_store(settings, database)


def _check_range(option: str, value: object, *, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise UsageError(f"Bad --{option}: it should be a whole number from {least} to {most:,}.")


def _newest_indexes(settings: Settings, name: str | None) -> list[SearchableIndex]:
    """The newest index of the named crawl, or of every crawl."""
    registry = _registry_cache().get(settings)
    if not registry:
        raise _no_index_in(settings.data)

    registry.refresh(only_name=name)
    _check_faults(registry, name)
    if not registry.names:
        raise _no_index_in(registry.store)

    indexes = registry.indexes
    if name is None:
        return [index for _, index in sorted(indexes.items())]
    if name not in indexes:
        raise _no_index_named(name, registry.names)
    registry.open_indexes.note_search(indexes[name])
    return [indexes[name]]


def _check_faults(registry: IndexRegistry, name: str | None) -> None:
    """Raise if an index that may be wanted cannot be opened. An unknown name may be that of any unreadable index."""
    for faulty_name, fault in registry.faults.items():
        if name in (None, faulty_name) or name not in registry.names:
            raise CrawlerError(fault)


def _no_index_in(where: Path | Store) -> NotFoundError:
    return NotFoundError(f"There is no search index in {where}. Make one with `crawler crawl URL`, or check --data.")


def _no_index_named(name: str, names: list[str]) -> NotFoundError:
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "`crawler reindex NAME` gives a crawl one."
    return NotFoundError(f"There is no search index named {name!r}. {hint}")


class _RegistryCache:
    """Keeps the last search's registry, so that the next search loads only what is new."""

    def __init__(self) -> None:
        self._last: dict[Settings, IndexRegistry] = {}

    def get(self, settings: Settings) -> IndexRegistry | None:
        """The registry for these settings, or None if they have no store yet."""
        registry = self._last.get(settings)
        if registry and registry.store.get(ID_FILE):
            return registry

        self._last.clear()
        store = locate_store(settings)
        if not store:
            return None
        registry = IndexRegistry(store, settings.cache)
        self._last[settings] = registry
        return registry


@cache
def _registry_cache() -> _RegistryCache:
    """One for the process, because `search` is a plain function whose callers hold nothing between calls."""
    return _RegistryCache()
