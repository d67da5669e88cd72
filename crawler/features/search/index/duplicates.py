"""Decide which pages are shown, with the same result in whatever order they come.

A page defers to the canonical URL that it names, if that is in the index. Of the other pages with one text, the one
with the shortest URL is shown.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from crawler.features.search.index.listings import DedupRecord

FindListings = Callable[
    [str, Collection[bytes]], Iterable[DedupRecord]
]  # Those in the index with any of a field's values.


class IndexEdits(NamedTuple):
    """What to change in an index. A page that is replaced is both deleted and added."""

    deleted: list[bytes]  # Keys.
    added: list[DedupRecord]


def reconcile(current: Mapping[bytes, DedupRecord | None], find: FindListings) -> IndexEdits:
    """The edits that bring an index into line with how some pages are now, by their keys. None means gone."""
    return _Reconciler(current, find).run()


class _Reconciler:
    """Works outwards from the pages that changed to those that they may hide or reveal."""

    def __init__(self, current: Mapping[bytes, DedupRecord | None], find: FindListings) -> None:
        self._find = find
        # What the index holds, as far as it has been read.
        self._indexed = {listing.key: listing for listing in find("key", current)}
        self._changed = {
            key: listing for key, listing in current.items() if _digest(listing) != _digest(self._indexed.get(key))
        }
        # The pages to be judged again.
        self._affected = {key: listing for key, listing in self._changed.items() if listing}

    def run(self) -> IndexEdits:
        self._include("canonical", self._changed_targets())
        self._settle_deferrals()

        # A newcomer need only be compared with the page that is shown. All its copies count only if that one has left.
        vacated = self._vacated_fingerprints()
        self._include("stands_for", {listing.fingerprint for listing in self._affected.values() if listing.fingerprint})
        self._include("fingerprint", vacated)

        return self._edits(self._keys_to_show())

    def _include(self, field: str, values: Collection[bytes]) -> None:
        """Count as affected the unchanged pages that have any of these values."""
        for listing in self._find(field, values):
            if listing.key not in self._changed:
                self._indexed[listing.key] = listing
                self._affected.setdefault(listing.key, listing)

    def _changed_targets(self) -> list[bytes]:
        """The keys of the pages that have changed in a way that matters to those which name them as canonical."""
        return [key for key, new in self._changed.items() if _differs_as_target(self._indexed.get(key), new)]

    def _settle_deferrals(self) -> None:
        named_keys = {listing.canonical for listing in self._affected.values() if listing.canonical}
        unchanged_targets = self._find("key", named_keys - self._changed.keys())
        targets = {listing.key: listing for listing in unchanged_targets} | self._affected

        for key, listing in self._affected.items():
            target = targets.get(listing.canonical) if listing.canonical else None
            self._affected[key] = replace(listing, defers=_defers(listing, target))

    def _vacated_fingerprints(self) -> set[bytes]:
        """The fingerprints whose shown page has gone, has another text, or now defers."""
        vacated = set()
        for key in self._changed.keys() | self._affected.keys():
            old = self._indexed.get(key)
            if not old or not old.shown or not old.fingerprint:
                continue
            new = self._affected.get(key)
            if not new or new.fingerprint != old.fingerprint or new.defers:
                vacated.add(old.fingerprint)
        return vacated

    def _keys_to_show(self) -> set[bytes]:
        copies_by_text = defaultdict(list)
        for listing in self._affected.values():
            if not listing.defers:
                copies_by_text[listing.fingerprint or listing.key].append(listing)  # With no text, it is no copy.
        return {min(copies, key=_rank).key for copies in copies_by_text.values()}

    def _edits(self, keys_to_show: set[bytes]) -> IndexEdits:
        added = []
        for key, listing in self._affected.items():
            settled = replace(listing, shown=key in keys_to_show)
            if settled != self._indexed.get(key):
                added.append(settled)

        outdated = self._changed.keys() | {listing.key for listing in added}
        return IndexEdits(deleted=[key for key in outdated if key in self._indexed], added=added)


def _digest(listing: DedupRecord | None) -> bytes | None:
    return listing.digest if listing else None


def _rank(listing: DedupRecord) -> tuple[int, str]:
    return len(listing.url), listing.url


def _differs_as_target(old: DedupRecord | None, new: DedupRecord | None) -> bool:
    """`_defers` depends only on whether a target is there, and on whether it names a canonical URL itself."""
    if old is None or new is None:
        return old is not new
    return (old.canonical is None) != (new.canonical is None)


def _defers(listing: DedupRecord, target: DedupRecord | None) -> bool:
    """Whether a page is hidden in favour of the canonical page that it names."""
    if target is None:
        return False
    if target.canonical is None:
        return True
    return _rank(target) < _rank(listing)  # Pages may name each other in a cycle, and one of them must stay.
