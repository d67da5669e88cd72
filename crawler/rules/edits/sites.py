"""Weigh the edits of a site's pages together: which are the same across the site, and which are no change at all.

The pages are gone through several times, in the order of their keys, so that memory does not grow with their number.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from crawler.core.edits import Edit
from crawler.core.records import UrlId
from crawler.core.request_records import HookRequest

FEWEST_SHARING = 5  # Pages with an edit that is the same across a site.
FEWEST_VARYING = 3  # Pages with a slot that varies.
_MANY_SHARING = 100  # So many need to be only a tenth of the site.
_MANY_VARYING = 10  # Likewise. A blog's posts are often fewer than its tags and archives.
_LEAST_CONFIRMATIONS = 2  # One page may really change twice within seconds.
_MOST_LISTED = 1000  # URLs in the change that a shared edit makes.

# Keys are hashes, so the first pages are a fair sample. Only what is frequent among them is counted further.
_SAMPLE = 500
_LEAST_IN_SAMPLE = 5


class EditedPage(Struct, frozen=True):
    """A page with all that has changed on it."""

    url_id: UrlId
    url: str
    title: str | None
    edits: Sequence[Edit]
    changed_at: float = 0
    old_version: int = 0
    content_type: str | None = None
    request: HookRequest | None = None  # Only what may be shown of it.
    was_in_doubt: bool = False  # Its answer might have been a wall.


Pages = Callable[[], Iterable[EditedPage]]  # Gives the same pages each time.


class Counts:
    """How many of a site's pages have each edit, and an edit in each slot.

    `compared` counts the unchanged pages too, by content type. A site's images say nothing of how many pages it has.
    """

    def __init__(self, pages: Iterable[EditedPage], compared: Mapping[str | None, int]) -> None:
        self._marks: Counter[int] = Counter()
        self._slots: Counter[int] = Counter()
        self._restless_slots: Counter[int] = Counter()
        self._key_sums: Counter[int] = Counter()  # The same for edits that are on the same pages.

        edited = 0
        content_types = set()
        for page in pages:
            content_types.add(page.content_type)
            self._add(page, is_in_sample=edited < _SAMPLE)
            edited += 1
            if edited == _SAMPLE:
                self._forget_rare()
        self._compared = max(sum(compared.get(content_type, 0) for content_type in content_types), edited)

    def _add(self, page: EditedPage, *, is_in_sample: bool) -> None:
        marks = {edit.mark for edit in page.edits if edit.mark}
        slots = {slot for edit in page.edits for slot in edit.slots}
        restless_slots = {slot for edit in page.edits if edit.is_restless for slot in edit.slots}
        for counter, keys in ((self._marks, marks), (self._slots, slots), (self._restless_slots, restless_slots)):
            counter.update(keys if is_in_sample else [key for key in keys if key in counter])
        key = int.from_bytes(page.url_id.key)
        self._key_sums.update({mark: key for mark in marks if mark in self._marks})

    def _forget_rare(self) -> None:
        for counter in (self._marks, self._slots, self._restless_slots):
            for key in [key for key, count in counter.items() if count < _LEAST_IN_SAMPLE]:
                del counter[key]

    def _is_widespread(self, count: int, fewest: int, many: int) -> bool:
        if count >= many:
            return count * 10 >= self._compared
        return count >= fewest and count * 2 > self._compared

    def is_in_usual_place(self, edit: Edit) -> bool:
        """Whether its place has changed across the site even by its surest name."""
        return bool(edit.slots) and self._is_widespread(self._slots[edit.slots[0]], FEWEST_VARYING, _MANY_VARYING)

    def common_slot(self, edit: Edit) -> int | None:
        """The name of the edit's place, if that has changed across the site. It is the name that fits most pages."""
        return self._most_common(edit, self._slots)

    def restless_slot(self, edit: Edit) -> int | None:
        """The same, if it is a clock or a rotating box that is all over the site. That needs no request as proof."""
        return self._most_common(edit, self._restless_slots) if edit.is_restless else None

    def _most_common(self, edit: Edit, counter: Counter[int]) -> int | None:
        slot = max(edit.slots, key=counter.__getitem__, default=None)
        return slot if slot and self._is_widespread(counter[slot], FEWEST_VARYING, _MANY_VARYING) else None

    def shared(self, known: Collection[int] = ()) -> dict[int, int]:
        """The marks of the edits that are the same across the site, each with a number for its set of pages.

        Those that are `known` to be so need not be on most pages.
        """
        return {
            mark: self._key_sums[mark]
            for mark, count in self._marks.items()
            if self._is_widespread(count, FEWEST_SHARING, _MANY_SHARING) or (mark in known and count >= FEWEST_SHARING)
        }


class Probe(NamedTuple):
    """The edits of a page that was fetched once more, and those that this showed."""

    first: Sequence[Edit]
    second: Sequence[Edit]


class Evidence:
    """What has differed again on the pages that were fetched once more."""

    def __init__(self, counts: Counts, probes: Iterable[Probe]) -> None:
        self._counts = counts
        seen: Counter[int | None] = Counter()
        self._named: set[int | None] = set()  # What varies there has a heading or a label, on many pages.
        self._still: set[int] = set()  # The surest slots of the unusual edits that have held still.
        for first, second in probes:
            seen.update({counts.common_slot(edit) for edit in second})
            self._named.update(counts.common_slot(edit) for edit in second if counts.is_in_usual_place(edit))
            again = {slot for edit in second for slot in edit.slots}
            unusual = (edit for edit in first if edit.slots and not counts.is_in_usual_place(edit))
            self._still.update(edit.slots[0] for edit in unusual if not edit.is_in(again))
        self.varying = {slot for slot, count in seen.items() if slot and count >= _LEAST_CONFIRMATIONS}
        # If only one page has differed, the others may have had the same random quote twice.
        self.is_unsure = any(slot and slot not in self.varying for slot in seen)

    def is_odd_one_out(self, edit: Edit) -> bool:
        """Whether it is only where other pages have their quote, say, and lacks the heading which they have there."""
        slots = self.varying.intersection(edit.slots)
        return bool(slots) and slots <= self._named and not self._counts.is_in_usual_place(edit)

    def varying_slot(self, edit: Edit) -> int | None:
        """The edit's slot, if what is there has been shown to vary by itself."""
        if self.is_odd_one_out(edit) and edit.slots[0] in self._still:
            return None
        return next((slot for slot in edit.slots if slot in self.varying), None)


class SortedEdits(NamedTuple):
    """One page's edits."""

    own: list[Edit]
    shared: dict[int, list[Edit]]  # By the number of the set of pages that have them.
    varying: set[int]  # The slots of those that are no change.


class Judge:
    """Sorts the edits of a site's pages. `shared` is as Counts gives it, and `varying_slot` as `noise_rule` does."""

    def __init__(self, pages: Pages, shared: dict[int, int], varying_slot: Callable[[Edit], int | None]) -> None:
        self._varying_slot = varying_slot
        self._shared = shared
        worthwhile = self._groups_that_spare_a_page(pages) if shared else set()
        self._shared = {mark: group for mark, group in shared.items() if group in worthwhile}

    def _groups_that_spare_a_page(self, pages: Pages) -> set[int]:
        """If each page with a shared edit is reported anyway, as after a rewrite, that edit stays with the others."""
        groups: set[int] = set()
        for page in pages():
            edits = self.sort(page)
            if not edits.own:
                groups.update(edits.shared)
                if groups.issuperset(self._shared.values()):
                    break
        return groups

    def sort(self, page: EditedPage) -> SortedEdits:
        edits = SortedEdits(own=[], shared={}, varying=set())
        for edit in page.edits:
            slot = self._varying_slot(edit)
            if slot:
                edits.varying.add(slot)
            elif edit.mark in self._shared:
                edits.shared.setdefault(self._shared[edit.mark], []).append(edit)
            else:
                edits.own.append(edit)
        return edits


def noise_rule(counts: Counts, evidence: Evidence) -> Callable[[Edit], int | None]:
    """A function that gives an edit's slot if what is there varies by itself."""
    shared = counts.shared()

    def varying_slot(edit: Edit) -> int | None:
        proven = evidence.varying_slot(edit)
        if proven or edit.mark in shared:
            return proven
        return counts.restless_slot(edit)

    return varying_slot


class SharedChange:
    """Some edits that many pages have, as one of those pages shows them."""

    def __init__(self, page: EditedPage, edits: list[Edit]) -> None:
        self.example = page
        self.edits = edits
        self.pages = 0
        self._rank: tuple[bool, int, str] | None = None
        self.urls: list[str] = []

    def add(self, page: EditedPage, edits: list[Edit], *, has_own: bool) -> None:
        self.pages += 1
        if len(self.urls) < _MOST_LISTED:
            self.urls.append(page.url)
        rank = (has_own, len(page.url), page.url)  # The best example has no change of its own, and a short URL.
        if self._rank is None or rank < self._rank:
            self._rank = rank
            self.example = page
            self.edits = edits


class SharedChanges:
    """Gathers the changes that a site's shared edits make."""

    def __init__(self) -> None:
        self._by_group: dict[int, SharedChange] = {}

    def add(self, page: EditedPage, edits: SortedEdits) -> None:
        for group, shared in edits.shared.items():
            self._by_group.setdefault(group, SharedChange(page, shared)).add(page, shared, has_own=bool(edits.own))

    def __iter__(self) -> Iterator[SharedChange]:
        return iter(self._by_group.values())
