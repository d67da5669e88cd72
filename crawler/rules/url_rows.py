"""What becomes of a known URL when it is offered again."""

from msgspec.structs import replace

from crawler.core.records import UrlRow
from crawler.core.states import NOT_DUE, State
from crawler.rules.admission import Admission
from crawler.rules.traps import GENERATED

FINISHED = (State.DONE, State.FAILED, State.SKIPPED)


def requeued(row: UrlRow, due: float) -> UrlRow:
    """Back in the queue with all its retries. `attempts` goes on counting, because it is also a token."""
    return replace(row, state=State.QUEUED, due=due, reason=None, status=None, spared=row.attempts, losses=0)


def is_proven_file(row: UrlRow) -> bool:
    """It was asked for in case it was a page."""
    return row.reason == "file" and row.attempts > 0


def merge(known: UrlRow, offered: UrlRow, *, again: bool, exact_depth: bool) -> UrlRow:
    """The row as it should now be, which is usually as it was."""
    if offered.via and offered.via.single:  # It keeps its place in the site.
        offered = replace(offered, depth=known.depth, parent=known.parent)
    if known.run != offered.run:
        return offered if known.run < offered.run else known
    row = known
    if offered.depth is not None and (
        known.depth is None or (offered.depth < known.depth and (exact_depth or offered.depth == 0))
    ):
        row = replace(row, depth=offered.depth, parent=offered.parent)
        if row.state == State.QUEUED and not row.attempts:
            row = replace(row, due=min(row.due, offered.due))
    if known.state in (State.QUEUED, State.SKIPPED) and offered.staleness < min(known.staleness, GENERATED):
        row = replace(row, staleness=offered.staleness)
        if row.state == State.QUEUED and not row.attempts:  # It need not go last any more.
            row = replace(row, due=min(row.due, offered.due))
    if offered.state == State.QUEUED:
        if again and known.state in FINISHED:
            row = replace(requeued(row, offered.due), via=offered.via)
        elif again and known.state == State.FETCHED and known.reason == NOT_DUE:
            row = requeued(row, offered.due)
        elif again and known.state == State.QUEUED and not offered.due:
            row = replace(row, due=0, via=offered.via or row.via)
        elif known.state == State.SKIPPED and known.reason in Admission.REASONS and not is_proven_file(known):
            row = requeued(row, offered.due)
    return row
