"""Decide whether an index of the first format may be shown to the public, for as long as it is served.

Its version says `public` whatever addresses its pages came from. A server may have the store and no database, so it
judges by the crawl's manifests and stored answers.
"""

from crawler.core.errors import UsageError
from crawler.features.search.index.schema import site_tags
from crawler.rules.addresses import is_public
from crawler.rules.urls import origin_of
from crawler.store import manifests
from crawler.store.base import Store


def is_proven_public(store: Store, uid: str, indexed_tags: set[str]) -> bool:
    """Whether the crawl was published, or each of its index's site tags is known to be at a public address."""
    try:
        history = manifests.manifests(store, uid)
    except UsageError:  # A manifest is damaged.
        return False
    if not history:
        return False

    latest_options = history[-1].options
    if "public" in latest_options:
        return bool(latest_options["public"])

    evidence = _AddressEvidence(store, uid, indexed_tags)
    for manifest in history:
        evidence.read_run(manifest.run, allows_private=bool(manifest.options.get("allow_private")))
        if evidence.has_private_site:
            return False
    return not evidence.unproven_tags


class _AddressEvidence:
    """What a crawl's stored answers say of the addresses of the sites in its index."""

    def __init__(self, store: Store, uid: str, indexed_tags: set[str]) -> None:
        self._store = store
        self._uid = uid
        self._indexed_tags = indexed_tags
        self._seed_origins: set[str] = set()
        self.unproven_tags = set(indexed_tags)  # Not yet seen at a public address.
        self.has_private_site = False

    def read_run(self, run: int, *, allows_private: bool) -> None:
        """Read a run's answers, until the rest of them can change nothing."""
        for seeds in manifests.seeds(self._store, self._uid, run):
            self._seed_origins.update(origin_of(seed.url) for seed in seeds)

        unseen = self._indexed_tags | self._seed_origins
        for result in manifests.entries(self._store, self._uid, run):
            origin = origin_of(result.row.url)
            tags = site_tags(origin)
            unseen -= {origin, *tags}
            if result.reason:
                continue

            if is_public(result.address or ""):
                self.unproven_tags -= tags
            elif tags <= self._indexed_tags:
                self.has_private_site = True
                return
            # The address guard keeps a site that first answered at a public address there for the rest of the run.
            if not unseen and not self.unproven_tags and not allows_private:
                return
