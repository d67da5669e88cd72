"""Decide which of an index's segments to merge.

Each segment slows every search, and each merge costs a good share of what indexing its pages did. So a fast crawl's
pages are merged once, and what is left over is merged when its run ends.
"""

from collections.abc import Iterable

from crawler.features.search.index.segments import Segment, live_documents

SEGMENTS_PER_MERGE = 8  # tantivy's own policy merges no fewer,
_LARGE_SEGMENT = 10_000  # and takes all with fewer documents than this to be of one size.

_MOST_SEGMENTS = 24  # So many are merged, even if their pages will have to be merged again.
_SLOW_CRAWLS_MERGE = 2500  # Documents. A fast crawl has more in its fewest segments.
_CHEAP_MERGE = 300  # Documents.


def worth_merging(segments: Iterable[Segment], *, is_final: bool) -> list[Segment]:
    """The most of the smallest segments that should become one. It `is_final` if no more are on their way."""
    group = [segment for segment in segments if live_documents(segment) < _LARGE_SEGMENT]
    group.sort(key=live_documents)
    while group and not (_is_due(group, is_final=is_final) and _is_balanced(group)):
        group.pop()
    return group


def is_cheap(group: list[Segment]) -> bool:
    """Whether a merge is so quick that new pages may wait for it."""
    return size_of(group) < _CHEAP_MERGE


def size_of(group: list[Segment]) -> int:
    """The number of documents that a merge would write."""
    return sum(map(live_documents, group))


def _is_due(group: list[Segment], *, is_final: bool) -> bool:
    if is_final and not is_cheap(group):
        return True
    if _SLOW_CRAWLS_MERGE < size_of(group) < _LARGE_SEGMENT:
        return len(group) >= _MOST_SEGMENTS
    return len(group) >= SEGMENTS_PER_MERGE


def _is_balanced(group: list[Segment]) -> bool:
    """No segment is rewritten for the sake of a few pages. Deleted ones count, because they skew the ranking."""
    with_deleted: int = sum(segment["max_doc"] for segment in group)
    return is_cheap(group) or 3 * max(map(live_documents, group)) <= 2 * with_deleted
