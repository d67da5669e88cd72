"""Decide which pages are shown, with the same result in whatever order they come.

A page defers to the canonical URL that it names, if that is in the index. Of the other pages with one text, the one
with the shortest URL is shown.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec.structs import replace

from crawler.features.search.index.documents import Listing

Find = Callable[[str, Collection[bytes]], Iterable[Listing]]  # The index's listings with any of a field's values.


def reconcile(now: Mapping[bytes, Listing | None], find: Find) -> tuple[list[bytes], list[Listing]]:
    """The keys to delete from an index and the listings to add, given how some pages are now. None means gone."""
    held = {listing.key: listing for listing in find("key", now)}
    changed = {key: new for key, new in now.items() if (new and new.stamp) != ((old := held.get(key)) and old.stamp)}
    work = {key: listing for key, listing in changed.items() if listing}

    def load(field: str, values: Collection[bytes]) -> None:
        for listing in find(field, values):
            if listing.key not in changed:
                held[listing.key] = listing
                work.setdefault(listing.key, listing)

    load("canonical", [key for key, new in changed.items() if _as_target(new) != _as_target(held.get(key))])
    wanted = {listing.canonical for listing in work.values() if listing.canonical} - changed.keys()
    targets = {listing.key: listing for listing in find("key", wanted)} | work
    for key, listing in work.items():
        work[key] = replace(listing, defers=_defers(listing, targets.get(listing.canonical or b"")))

    # A newcomer need only be compared with the page that is shown. All its copies count only if that one has left.
    vacated = {
        old.fingerprint
        for key in changed.keys() | work.keys()
        if (old := held.get(key)) and old.shown and old.fingerprint and not _stays(old, work.get(key))
    }
    load("stands_for", {listing.fingerprint for listing in work.values() if listing.fingerprint})
    load("fingerprint", vacated)
    groups = defaultdict(list)
    for listing in work.values():
        if not listing.defers:
            groups[listing.fingerprint or listing.key].append(listing)
    winners = {min(group, key=_rank).key for group in groups.values()}
    settled = (replace(listing, shown=key in winners) for key, listing in work.items())
    added = [listing for listing in settled if listing != held.get(listing.key)]
    return [key for key in {*changed, *(listing.key for listing in added)} if key in held], added


def _rank(listing: Listing) -> tuple[int, str]:
    return len(listing.url), listing.url


def _as_target(listing: Listing | None) -> bool | None:
    """All that the pages which name it as canonical depend on."""
    return listing.canonical is None if listing else None


def _defers(listing: Listing, target: Listing | None) -> bool:
    """Pages may name each other in a ring, and one of them must stay."""
    return target is not None and (target.canonical is None or _rank(target) < _rank(listing))


def _stays(old: Listing, new: Listing | None) -> bool:
    return new is not None and new.fingerprint == old.fingerprint and not new.defers
