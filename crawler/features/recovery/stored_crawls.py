"""Find the crawls that a store holds, and copy them to another."""

import os
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.store.base import CRAWLS, Store, crawl_folder, open_store
from crawler.store.manifests import Manifest, manifests


class StoredCrawl(NamedTuple):
    """A crawl as the store knows it."""

    uid: str
    history: list[Manifest]  # One for each run, the oldest first.

    @property
    def name(self) -> str:
        return self.history[-1].name


def open_source(location: str | os.PathLike[str]) -> Store:
    """Open a store, which may be named by the data folder that holds it."""
    store = open_store(os.fspath(location))
    if "store" in store.folders(""):
        return open_store(f"{store}/store")
    return store


def find_crawls(store: Store, name: str | None) -> list[StoredCrawl]:
    """The store's crawls, or those of one name, the oldest first. Raises UsageError if there are none."""
    crawls = [StoredCrawl(uid, manifests(store, uid)) for uid in store.folders(CRAWLS)]
    crawls = [crawl for crawl in crawls if crawl.history]
    if name is not None:
        crawls = [crawl for crawl in crawls if crawl.name == name]

    if not crawls:
        what = f"no crawl named {name!r}" if name else "no crawls"
        raise UsageError(f"The store {store} has {what}. Name another with --source or CRAWLER_STORE_URL.")
    return sorted(crawls, key=lambda crawl: crawl.history[0].started_at)


def copy_crawl(crawl: StoredCrawl, *, source: Store, target: Store) -> None:
    for name in source.names(crawl_folder(crawl.uid)):
        target.put(name, source.get(name) or b"")
