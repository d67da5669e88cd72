"""What becomes of a known URL when it is enqueued again."""

import pytest
from msgspec.structs import replace

from crawler.core.records import UrlId, UrlRow
from crawler.core.states import HELD, Kind, State
from crawler.rules.url_rows import merge

CANDIDATE = UrlRow(
    UrlId(1, b"page"), "https://a.test/p", Kind.PAGE, State.QUEUED, 2, 100, depth=2, parent=UrlId(1, b"new")
)


def known(**fields):
    return replace(CANDIDATE, **{"due": 50, "parent": UrlId(1, b"first")} | fields)


def merged(row, candidate=CANDIDATE, again=False, exact_depth=False):
    return merge(row, candidate, again=again, exact_depth=exact_depth)


@pytest.mark.parametrize("state", State)
def test_usually_nothing_changes(state):
    row = known(state=state, depth=5, reason="robots")
    assert merged(row) is row


def test_the_newer_run_wins():
    assert merged(known(run=1, state=State.DONE)) == CANDIDATE
    assert merged(known(run=3)) == known(run=3)


def test_a_shorter_path_counts_with_max_depth_or_for_a_seed():
    assert merged(known(depth=5), exact_depth=True) == known(parent=CANDIDATE.parent)
    assert merged(known(), replace(CANDIDATE, depth=0)).depth == 0
    assert merged(known(depth=1), exact_depth=True).depth == 1


def test_a_link_gives_a_sitemap_entry_its_depth_but_does_not_hurry_a_retry():
    assert merged(known(depth=None, due=HELD)) == CANDIDATE
    assert merged(known(depth=None, due=500, attempts=1)).due == 500
    assert merged(known(), replace(CANDIDATE, depth=None)) == known()


def test_a_link_from_a_fresh_page_frees_a_trapped_url():
    row = merged(known(state=State.SKIPPED, reason="trap", staleness=3))
    assert (row.state, row.reason, row.staleness) == (State.QUEUED, None, 0)


def test_asking_again_restores_retries_keeps_the_token_and_spares_work_under_way():
    row = merged(known(state=State.FAILED, reason="timeout", attempts=4), again=True)
    assert (row.state, row.reason, row.attempts, row.spared) == (State.QUEUED, None, 4, 4)
    assert merged(known(state=State.FETCHING), again=True).state == State.FETCHING
