"""Index versions of the first format say `public` whatever addresses their pages came from.

A server may have the store and no database, so it judges such a version by the crawl's manifests and stored answers.
"""

from crawler.core.errors import UsageError
from crawler.features.search.index.documents import site_tags
from crawler.rules.addresses import is_public
from crawler.rules.urls import origin_of
from crawler.store import manifests
from crawler.store.base import Store


def is_proven_public(store: Store, uid: str, indexed: set[str]) -> bool:
    """Whether the crawl was published, or each of the `indexed` site tags is known to be at a public address."""
    try:
        history = manifests.manifests(store, uid)
    except UsageError:  # A manifest is damaged.
        return False
    if not history:
        return False
    if "public" in history[-1].options:
        return bool(history[-1].options["public"])

    seeds: set[str] = set()
    unproven = set(indexed)
    for manifest in history:
        for urls in manifests.seeds(store, uid, manifest.run):
            seeds.update(map(origin_of, urls))
        unseen = indexed | seeds
        for entry in manifests.entries(store, uid, manifest.run):
            origin = origin_of(entry.row.url)
            tags = site_tags(origin)
            unseen -= {origin, *tags}
            if entry.reason:
                continue
            if is_public(entry.address or ""):
                unproven -= tags
            elif tags <= indexed:
                return False
            # The address guard keeps a site that first answered at a public address there for the rest of the run.
            if not unseen and not unproven and not manifest.options.get("allow_private"):
                break
    return not unproven
