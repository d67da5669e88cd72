"""Announce the edits that wait. A clock looks like a new price on every page, so a few pages are asked for again."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from crawler.core.records import UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import URGENT, Stage, State
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.announcer import SiteEdits, announce_edits
from crawler.models import edits, endings, frontier, runs, sites
from crawler.models.edits import Waiting
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import FINISHED, requeued

_PROBES_PER_SLOT = 3
_MOST_PROBES = 6  # Of one site.
_CANDIDATES = 50
_LEAST_GAP = 1.1  # Seconds between a page's two answers, in which a clock moves on.


def announce(job: JobContext) -> None:
    """A site that is being probed is left for the next such job."""
    run = job.run_context.run
    announce_edits(job.context.db, run, job.commit, job.step, must_wait=partial(_probe, job))


def _probe(job: JobContext, site: SiteEdits) -> bool:
    """Queue some of the site's pages again, if that may show what varies by itself. Returns whether any is to come."""
    database = job.context.db
    run = database.read(runs.get, job.run_context.run.id)
    if not run or not database.read(_may_ask, run, site.site_id):
        return False

    probed = database.read(edits.probed, run.crawl_id, site.site_id)
    if database.read(_are_under_way, run, probed):
        return True

    slots_of = partial(_open_slots, site, is_settled=bool(probed) and not site.evidence.is_unsure)
    room = min(_MOST_PROBES - len(probed), run.pages_left)
    chosen = _choose(job, (row for row in site.rows() if row.page.url_id not in probed), slots_of, room)
    if chosen:
        job.commit(partial(_queue, chosen=chosen, is_urgent=run.counts.queued > _MOST_PROBES))
        job.context.bus.notify(Stage.FETCH)
    return bool(chosen)


def _may_ask(db: Session, run: Run, site_id: int) -> bool:
    """A first run has edits only if it has fetched pages twice already."""
    return run.number > 1 and run.may_fetch and not sites.get(db, [site_id])[site_id].blocked


def _are_under_way(db: Session, run: Run, url_ids: list[UrlId]) -> bool:
    states = {row.state for row in frontier.read(db, url_ids)}.difference(FINISHED)
    if states == {State.QUEUED}:
        return endings.next_due(db, run) is not None
    return bool(states)


def _choose(
    job: JobContext, rows: Iterable[Waiting], slots_of: Callable[[Waiting], set[int]], room: float
) -> list[tuple[Waiting, UrlRow]]:
    """The latest to be fetched, since those are the least likely to have really changed again."""
    candidates = heapq.nlargest(_CANDIDATES, filter(slots_of, rows), key=lambda row: row.page.changed_at)
    url_rows = job.context.db.read(frontier.read, {row.page.url_id for row in candidates})
    done = {row.url_id: row for row in url_rows if row.state == State.DONE and row.run == job.run_context.run.number}

    chosen: list[tuple[Waiting, UrlRow]] = []
    probes_of: Counter[int] = Counter()
    for row in candidates:
        slots = slots_of(row)
        is_needed = any(probes_of[slot] < _PROBES_PER_SLOT for slot in slots)
        if is_needed and len(chosen) < room and row.page.url_id in done:
            chosen.append((row, done.pop(row.page.url_id)))
            probes_of.update(slots)
    return chosen


def _open_slots(site: SiteEdits, row: Waiting, *, is_settled: bool) -> set[int]:
    """The places on a page that have changed across the site, and are not known to vary by themselves.

    Once that `is_settled` for the site, there remain the pages that may be unlike the others.
    """
    if row.page.was_in_doubt:  # A rebuild would meet its second answer before the verdict on its first.
        return set()
    doubtful = [edit for edit in row.page.edits if not site.counts.restless_slot(edit)]
    odd = {edit.slots[0] for edit in doubtful if site.evidence.is_odd_one_out(edit)}
    if is_settled:
        return odd
    return odd | {slot for slot in map(site.counts.common_slot, doubtful) if slot and slot not in site.evidence.varying}


def _queue(transaction: RunTransaction, chosen: list[tuple[Waiting, UrlRow]], *, is_urgent: bool) -> None:
    moves = []
    for waiting, row in chosen:
        due = URGENT if is_urgent else waiting.page.changed_at + _LEAST_GAP
        moves.append((row, requeued(row, due)))
    frontier.move(transaction, moves)
    edits.mark_probed(transaction.db, transaction.run.crawl_id, [waiting for waiting, _ in chosen])
