"""Decide which pages are shown, with the same result in whatever order they come.

A page defers to the canonical URL that it names, if that is in the index and their texts agree. Of the other pages
with one text and title, the one with the highest boost is shown, and of equals that with the shortest URL.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.features.search.index.agreement import Agreement, PageText, agree_by_listings, agree_by_texts
from crawler.features.search.index.listings import DedupRecord

# Those in the index with any of a field's values.
FindListings = Callable[[str, Collection[bytes]], Iterable[DedupRecord]]
# By their keys. A page whose text is not at hand is left out.
ReadTexts = Callable[[Collection[DedupRecord]], Mapping[bytes, PageText]]

_PAIRS_PER_READ = 50


class IndexEdits(NamedTuple):
    """What to change in an index. A page that is replaced is both deleted and added."""

    deleted: list[bytes]  # Keys.
    added: list[DedupRecord]


def reconcile(current: Mapping[bytes, DedupRecord | None], find: FindListings, read_texts: ReadTexts) -> IndexEdits:
    """The edits that bring an index into line with how some pages are now, by their keys. None means gone."""
    return _Reconciler(current, find, read_texts).run()


class _Reconciler:
    """Works outwards from the pages that changed to those that they may hide or reveal."""

    def __init__(self, current: Mapping[bytes, DedupRecord | None], find: FindListings, read_texts: ReadTexts) -> None:
        self._find = find
        self._read_texts = read_texts
        # What the index holds, as far as it has been read.
        self._indexed = {listing.key: listing for listing in find("key", current)}
        self._changed = {
            key: listing for key, listing in current.items() if _digest(listing) != _digest(self._indexed.get(key))
        }
        # The pages to be judged again.
        self._affected = {key: listing for key, listing in self._changed.items() if listing}

    def run(self) -> IndexEdits:
        self._include("canonical", self._changed)
        self._settle_deferrals()

        # A newcomer need only be compared with the page that is shown. All its copies count only if that one has left.
        vacated = self._vacated_copy_keys()
        self._include("stands_for", {listing.copy_key for listing in self._affected.values() if listing.copy_key})
        self._include("fingerprint", vacated)

        return self._edits(self._keys_to_show())

    def _include(self, field: str, values: Collection[bytes]) -> None:
        """Count as affected the unchanged pages that have any of these values."""
        for listing in self._find(field, values):
            if listing.key not in self._changed:
                self._indexed[listing.key] = listing
                self._affected.setdefault(listing.key, listing)

    def _settle_deferrals(self) -> None:
        named_keys = {listing.canonical for listing in self._affected.values() if listing.canonical}
        unchanged_targets = self._find("key", named_keys - self._changed.keys())
        targets = {listing.key: listing for listing in unchanged_targets} | self._affected

        pairs = []
        for listing in self._affected.values():
            target = targets.get(listing.canonical) if listing.canonical else None
            if target and _may_defer(listing, target):
                pairs.append((listing, target))

        agreements = self._agreements(pairs)
        for key, listing in self._affected.items():
            agreement = agreements.get(key, Agreement.NONE)
            defers = agreement != Agreement.NONE
            self._affected[key] = replace(listing, defers=defers, in_reserve=agreement == Agreement.NEAR)

    def _agreements(self, pairs: list[tuple[DedupRecord, DedupRecord]]) -> dict[bytes, Agreement]:
        """How far pages agree with their targets, by key. Texts are read only where the listings cannot tell."""
        agreements = {}
        undecided = []
        for listing, target in pairs:
            agreement = agree_by_listings(listing, target)
            if agreement is None:
                undecided.append((listing, target))
            else:
                agreements[listing.key] = agreement

        undecided.sort(key=lambda pair: pair[1].key)  # So that a target is read once for many pages.
        for chunk in chunks(undecided, _PAIRS_PER_READ):
            texts = self._read_texts({listing for pair in chunk for listing in pair})
            for listing, target in chunk:
                text = texts.get(listing.key)
                target_text = texts.get(target.key)
                if text and target_text:
                    agreements[listing.key] = agree_by_texts(text, target_text)
        return agreements

    def _vacated_copy_keys(self) -> set[bytes]:
        """Those whose shown page has gone, has another text or title, or now defers."""
        vacated = set()
        for key in self._changed.keys() | self._affected.keys():
            old = self._indexed.get(key)
            if not old or not old.shown or not old.copy_key:
                continue
            new = self._affected.get(key)
            if not new or new.copy_key != old.copy_key or new.defers:
                vacated.add(old.copy_key)
        return vacated

    def _keys_to_show(self) -> set[bytes]:
        copies_by_text = defaultdict(list)
        for listing in self._affected.values():
            if not listing.defers:
                copies_by_text[listing.copy_key or listing.key].append(listing)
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


def _rank(listing: DedupRecord) -> tuple[float, int, str]:
    return -listing.boost, len(listing.url), listing.url


def _may_defer(listing: DedupRecord, target: DedupRecord) -> bool:
    """Pages may name each other in a cycle, and one of them must stay."""
    return target.canonical is None or _rank(target) < _rank(listing)
