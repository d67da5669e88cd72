"""Why a run that has nothing left to do is still no success. Each rule gives a note, or None."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from crawler.core.notes import Cause, Note
from crawler.core.options import STEPS, flag
from crawler.core.runs import RunCounts
from crawler.core.states import INTERNAL_ERROR
from crawler.rules.searchable import FEW, HANDFUL, is_too_many
from crawler.rules.walls import LOCKED

_NO_LOSS = (LOCKED, "pdf_locked", "too_large")  # Such pages are not for us, or not wanted.
# A hook may ask for pages until there is none, or for every link, and leave it to the rules which are fetched.
_ORDINARY_MISSES = ("404", "410", "robots", "scope")
_MISSES_IN_WORDS = {"robots": "forbidden by robots.txt", "scope": "outside --scope"}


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
    return _faults_of_callbacks(tallies) or _unanswered_requests(tallies)


def _faults_of_callbacks(tallies: Counter[str]) -> Note | None:
    """Each is judged alone, because the one that gives the items may see only a small share of the pages."""
    for label, faults in sorted(tallies.items()):
        group, _, callback = label.partition(":")
        calls = tallies[f"called:{callback}"]
        if group == "raised" and faults * 2 > calls:
            return Note(Cause.CALLBACK_FAULT, f"{callback} failed on {faults:,} of its {calls:,}")
    return None


class RequestOutcomes(NamedTuple):
    """What became of the requests for one callback, for files or for the page hook."""

    good: int
    misses: Counter[str]  # By status or reason.


def request_outcomes(tallies: Mapping[str, int]) -> dict[str, RequestOutcomes]:
    """Returns them by what they were for."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(tallies.items()):
        if label.startswith("request:"):
            outcome, _, purpose = label.removeprefix("request:").partition(":")
            counts[purpose][outcome] = count
    return {purpose: RequestOutcomes(misses.pop("good", 0), misses) for purpose, misses in counts.items()}


def _unanswered_requests(tallies: Counter[str]) -> Note | None:
    """A note if the requests for one purpose gave nothing, or too many of them failed."""
    outcomes = request_outcomes(tallies)
    has_any_answer = any(good for good, _ in outcomes.values())
    for purpose, (good, misses) in outcomes.items():
        failed = misses.total() - sum(misses[outcome] for outcome in _ORDINARY_MISSES)
        gave_nothing = (failed and not has_any_answer) or (not good and misses.total() >= HANDFUL)
        if gave_nothing or is_too_many(failed, failed + good):
            return Note(Cause.REQUESTS_FAILED, _describe_misses(purpose, misses, good))
    return None


def _describe_misses(purpose: str, misses: Counter[str], good: int) -> str:
    ((commonest, _),) = misses.most_common(1)
    cause = f"HTTP {commonest}" if commonest.isdigit() else _MISSES_IN_WORDS.get(commonest, commonest)
    return f"{misses.total():,} of the {misses.total() + good:,} requests for {purpose} gave nothing ({cause})."


def unmatched_selector(tallied: dict[str, int]) -> Note | None:
    """A note if --wait-for, --click or --content has matched on no page. One that could not be rendered may have it."""
    tallies = Counter(tallied)
    for option in (*STEPS, "content"):
        if tallies[f"missed:{option}"] and not tallies[f"matched:{option}"] and not tallies["failed:render"]:
            return Note(Cause.NO_MATCH, flag(option))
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
