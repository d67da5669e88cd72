"""Jobs that work from the store alone: put a segment's URLs back in the table, and extract pages again."""

import logging
from collections.abc import Collection

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.records import Entry, Event, Offer, Ref, Row
from crawler.core.states import State
from crawler.engine.frontier.enqueue import row_for, site_ids
from crawler.engine.pages.losses import is_readable
from crawler.engine.pages.parse import read_again
from crawler.engine.parser.jobs import Jobs
from crawler.engine.parser.page_versions import tally
from crawler.engine.parser.rescope import relink
from crawler.engine.run_context import View
from crawler.models import batches, frontier, pages, scans, segments
from crawler.models.batches import Batch
from crawler.models.pages import Page
from crawler.models.session import Session
from crawler.models.transaction import Ledger
from crawler.rules.urls import origin_of
from crawler.store import warc

_FINISHED = (State.DONE, State.FAILED)


def restore(jobs: Jobs, batch: Batch) -> None:
    """Make the segment's URLs `fetched`, as its fetcher did, and turn the batch into an ordinary one."""
    context, view = jobs.context, jobs.view
    data = context.store.get(batch.segment or "") or b""
    found, sound = warc.read_entries(data)
    if sound < len(data):
        logs.about(
            view.crawl.name, logging.WARNING, f"{batch.segment} is damaged after byte {sound}; the rest is left out"
        )
    ids = site_ids(context, view, [Offer(entry.row.url, grant=entry.grant) for entry in found])
    view.stored_site_ids |= {entry.row.ref.site: ids[origin_of(entry.row.url)] for entry in found}
    entries = {entry.row.ref: entry for entry in (_renumbered(view, entry) for entry in found)}

    def write(ledger: Ledger) -> None:
        parents = {entry.row.parent for entry in entries.values() if entry.row.parent}
        known = {row.ref: row for row in frontier.read(ledger.db, entries.keys() | parents)}
        winners = [_placed(entry, known) for ref, entry in entries.items() if _wins(entry, known.get(ref))]
        frontier.insert(ledger, {each.row.ref: each.row for each in winners if each.row.ref not in known})
        frontier.overwrite(ledger, [(known[each.row.ref], each.row) for each in winners if each.row.ref in known])
        pages.record_failures(ledger.db, [_failure(each, data) for each in winners if each.reason])
        for entry in winners:
            if entry.row.via and entry.row.via.robots_of and view.options.robots:
                ledger.edit_site(entry.row.via.robots_of, robots_asked_at=entry.at)
        ledger.counters.update(stored=len(data), bytes=sum(each.downloaded for each in winners))
        batches.restored(ledger, batch, winners)

    jobs.commit(write)


def _renumbered(view: View, entry: Entry) -> Entry:
    """A record has the site ids of the database that it was written for."""
    row, ids = entry.row, view.stored_site_ids
    site, via = ids[row.ref.site], row.via
    if via and via.robots_of:
        via = replace(via, robots_of=ids.get(via.robots_of, site))
    ref = row_for(view, Offer(row.url, row.kind, via=via), site, 0).ref
    parent = Ref(ids.get(row.parent.site, 0), row.parent.key) if row.parent else None
    # A finished URL has no use for its due time, which holds the lease token meanwhile.
    return replace(entry, row=replace(row, ref=ref, parent=parent, via=via, due=entry.lease))


def _wins(entry: Entry, known: Row | None) -> bool:
    """A worker that had lost its lease may have stored an answer too. The highest token is the one that counted."""
    if not known or known.run < entry.row.run or known.state in (State.QUEUED, State.SKIPPED):
        return True
    return (entry.row.attempts, entry.lease) > (known.attempts, known.due)


def _placed(entry: Entry, known: dict[Ref, Row]) -> Entry:
    """Keep the path by which the URL was first found, unless the table has one where the record has none."""
    row = entry.row
    is_lost = row.parent is not None and row.parent not in known
    if (offered := known.get(row.ref)) and offered.run == row.run and (is_lost or row.depth is None):
        return replace(entry, row=replace(row, depth=offered.depth, parent=offered.parent))
    return entry


def _failure(entry: Entry, data: bytes) -> pages.Failure:
    row, status = entry.row, warc.read_response(data[entry.offset : entry.offset + entry.length]).status
    return pages.Failure.of(row, entry.at, status, entry.reason or "", entry.detail)


def reparse(jobs: Jobs, refs: Collection[Ref]) -> None:
    """Replace these URLs' pages by what their stored bodies give today. No URL changes its state."""
    context, view = jobs.context, jobs.view
    stored, revised = context.db.read(_current, refs), {}
    damaged: set[str] = set()
    for row in context.db.read(frontier.read, stored):
        jobs.step()
        old = stored[row.ref]
        if page := read_again(context.store, view.recipe, row, old, jobs.step):
            revised[row.ref] = page
        elif view.options.keep_bodies and not old.redirect_to and not is_readable(context.store, old):
            damaged.add(old.segment)
    if damaged:
        context.db.write(segments.mark_damaged, damaged, view.run.number)

    def write(ledger: Ledger) -> None:
        # The run may have reached some of them meanwhile, and has then read and counted them itself.
        now = _current(ledger.db, stored)
        fresh = {ref: page for ref, page in revised.items() if ref in now and _is_same(now[ref], stored[ref])}
        rows = [(row, fresh[row.ref]) for row in frontier.read(ledger.db, fresh)]
        pages.revise(ledger.db, list(fresh.values()))
        texts = [(page.fingerprint, row.url) for row, page in rows if page.status < 300 and page.fingerprint]
        pages.record_originals(ledger.db, view.run.id, [each for each in texts if each[0] != pages.NO_TEXT])
        ledger.events += map(Event, fresh)
        for row, page in rows:
            if row.run == view.run.number and row.status == page.status and row.state == State.DONE:
                tally(ledger, stored[row.ref], page)

    jobs.commit(write)


def _is_same(one: Page, other: Page) -> bool:
    return (one.fetched_at, one.read_meta().recipe) == (other.fetched_at, other.read_meta().recipe)


def _current(db: Session, refs: Collection[Ref]) -> dict[Ref, Page]:
    """The live version of each, or else its last answer."""
    found = pages.latest(db, refs, with_content=False)
    return found | pages.standing(db, found, with_content=False)


def reread(jobs: Jobs) -> None:
    """For a run with new options that has passed some pages, or that may end before it reaches them."""
    context, view = jobs.context, jobs.view
    for rows in scans.urls(context.db, view.crawl.id, 200):
        jobs.step()
        live = context.db.read(pages.live, [row.ref for row in rows], with_content=False)
        if stale := {ref for ref, page in live.items() if page.read_meta().recipe != view.recipe.mark}:
            reparse(jobs, stale)
            finished = (row.ref for row in rows if row.run == view.run.number and row.state in _FINISHED)
            leads_on = view.options.page_hook or view.options.check_files or view.options.assets
            if leads_on and (passed := [ref for ref in finished if ref in stale]):
                relink(jobs, passed)
