"""Why a run that has nothing left to do is still no success. Each rule gives a note, or None."""

from collections import Counter

from crawler.core.notes import Cause, Note
from crawler.core.runs import RunCounts
from crawler.core.states import INTERNAL_ERROR
from crawler.rules.searchable import FEW
from crawler.rules.walls import LOCKED

_NO_LOSS = (LOCKED, "pdf_locked", "too_large")  # Such pages are not for us, or not wanted.


def lost_sites(total: int, good: int, example: str | None) -> Note | None:
    """A note if half or more of the seeds' sites gave nothing. `example` is a sentence about one that was given up."""
    if good * 2 > total:
        return None
    if total > 1 and (good or example):
        detail = f"{total - good:,} of the seeds' {total:,} sites gave nothing or were given up."
        if example:
            detail += f" {example}"
        return Note(Cause.SITES_LOST, detail)
    if example:
        return Note(Cause.SITES_LOST, example)
    return Note(Cause.NO_GOOD_SEED)


def faults_of_code(counts: RunCounts, tallied: dict[str, int]) -> Note | None:
    """A note if our code failed on any page, or the user's on most."""
    tallies = Counter(tallied)
    passed_over = tallies[f"skipped:{INTERNAL_ERROR}"]
    if passed_over:
        return Note(Cause.INTERNAL_FAULT, f"{passed_over:,}")

    faulty_pages = tallies["page:fault"]
    kept_pages = tallies["page:kept"]
    if faulty_pages * 2 > kept_pages:
        return Note(Cause.PAGE_HOOK_FAULT, f"{faulty_pages:,} of {kept_pages:,}")

    faulty_urls = tallies["skipped:hook_error"]
    judged_urls = counts.done + counts.failed + counts.queued + tallies["skipped:hook"]
    if faulty_urls and faulty_urls >= judged_urls:
        return Note(Cause.URL_HOOK_FAULT, f"{faulty_urls:,}")
    return None


def poor_yield(counts: RunCounts, tallied: dict[str, int], *, has_held_removals: bool) -> Note | None:
    """A note if the sites answered, but most pages failed or were suddenly refused, or all were empty."""
    tallies = Counter(tallied)
    lost = counts.failed - sum(tallies[f"failed:{reason}"] for reason in _NO_LOSS)
    if lost > FEW and lost > counts.done:
        return Note(Cause.PAGES_FAILED, f"{lost:,} of its {counts.done + counts.failed:,}")

    refused = tallies["done:401"] + tallies["done:403"]
    if refused * 2 > counts.done and has_held_removals:
        return Note(Cause.PAGES_REFUSED, f"{refused:,} of its {counts.done:,}")

    kept_pages = tallies["page:kept"]
    if kept_pages > 0 and tallies["page:shell"] >= kept_pages:
        return Note(Cause.EMPTY_SHELLS)
    return None
