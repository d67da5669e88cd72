"""Search the indexes in the store. Where the store can be found without the database, that is left alone."""

import difflib
import os
from contextlib import closing
from typing import TYPE_CHECKING

from crawler.core.errors import CrawlerError, NotFoundError, UsageError
from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Results
from crawler.core.settings import Settings
from crawler.features.search.index import searcher
from crawler.features.search.index.documents import TYPES
from crawler.features.search.index.index_registry import IndexRegistry
from crawler.store.base import ID_FILE, Store, open_store

if TYPE_CHECKING:
    from crawler.api.lookup import Data

_last: dict[Settings, IndexRegistry] = {}


def search(
    query: str,
    name: str | None = None,
    *,
    site: str | None = None,
    path: str | None = None,
    type: str | None = None,
    limit: int = 10,
    offset: int = 0,
    data: "Data" = None,
) -> Results:
    """Search the named crawl, or all of them, private ones too. `site` is a host or domain and `path` a prefix."""
    if not isinstance(query, str):
        raise UsageError("The query must be text.")
    if type and type not in TYPES:
        raise UsageError(f"There is no type {type!r}. Choose from {', '.join(TYPES)}.")
    for option, value, least, most in (("limit", limit, 1, MOST_RESULTS), ("offset", offset, 0, DEEPEST_OFFSET)):
        if not isinstance(value, int) or not least <= value <= most:
            raise UsageError(f"Bad --{option}: it should be a whole number from {least} to {most:,}.")
    settings = Settings.load(data)
    if registry := _registry(settings):
        registry.refresh(name)
        for faulty, fault in registry.faults.items():
            if name in (None, faulty) or name not in registry.names:
                raise CrawlerError(fault)
    if not registry or not registry.names:
        where = registry.store if registry else settings.data
        raise NotFoundError(f"There is no search index in {where}. Make one with `crawler crawl URL`, or check --data.")
    if name is not None and name not in registry.sites:
        nearest = difflib.get_close_matches(name, registry.names, n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else "`crawler reindex NAME` gives a crawl one."
        raise NotFoundError(f"There is no search index named {name!r}. {hint}")
    sites = [each for called, each in sorted(registry.sites.items()) if name in (None, called)]
    return searcher.search(sites, query, {"site": site, "path": path, "type": type}, limit, offset)


def locate_store(settings: Settings) -> Store | None:
    """None if nothing has been crawled yet."""
    if settings.store_url:
        return open_store(settings.store_url)
    if not settings.database_url:
        if (beside := open_store(str(settings.data / "store"))).get(ID_FILE):
            return beside
        if not os.path.exists(settings.sqlite_path):  # noqa: PTH110  Path.exists can raise.
            return None
    from crawler.engine.context import find_store
    from crawler.models import cluster
    from crawler.models.schema import open_database

    with closing(open_database(settings)) as database:
        return find_store(settings, database) if database.read(cluster.fact, "store") is not None else None


def _registry(settings: Settings) -> IndexRegistry | None:
    """The last one is kept, so that only a new version is opened again."""
    registry = _last.get(settings)
    if not (registry and registry.store.get(ID_FILE)):
        _last.clear()
        if not (store := locate_store(settings)):
            return None
        registry = _last[settings] = IndexRegistry(store, settings.cache)
    return registry
