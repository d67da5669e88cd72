import pytest

from crawler.features.search.index.merges import size_of, worth_merging


def segment(live, deleted=0):
    return {"max_doc": live + deleted, "deletes": {"num_deleted_docs": deleted} if deleted else None}


def crawl(pages, per_segment):
    """Give how often each page was merged, the most segments that there were, and how many are left."""
    segments = []
    rewritten = 0
    most = 0
    for added in range(per_segment, pages + 1, per_segment):
        segments.append(segment(per_segment))
        most = max(most, len(segments))
        while group := worth_merging(segments, is_final=added == pages):
            rewritten += size_of(group)
            for merged in group:
                segments.remove(merged)
            segments.append(segment(size_of(group)))
    return rewritten / pages, most, len(segments)


@pytest.mark.parametrize("per_segment", [500, 1000])
def test_a_fast_crawl_merges_each_page_once_and_ends_with_few_segments(per_segment):
    assert crawl(25_000, per_segment)[::2] == (1, 3)
    assert crawl(3000, per_segment)[::2] == (1, 1)


def test_a_slow_crawl_keeps_few_segments_and_merges_each_page_a_few_times():
    merges, most, _ = crawl(9000, per_segment=3)
    assert merges < 12 and most < 24


def test_the_end_of_a_run_rewrites_a_segment_only_if_much_has_changed():
    assert worth_merging([segment(4950, deleted=50), segment(50)], is_final=True) == []
    assert worth_merging([segment(3000, deleted=2000)], is_final=True) == [segment(3000, deleted=2000)]
