"""Put the URLs of a stored segment back in the table, for a rebuild."""

import logging

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.records import Candidate, FetchResult, UrlId, UrlRow
from crawler.core.states import State
from crawler.engine.frontier.enqueue import row_for, site_ids
from crawler.engine.jobs.context import JobContext
from crawler.engine.run_context import RunContext
from crawler.models import batches, frontier, pages
from crawler.models.batches import Batch
from crawler.models.transaction import RunTransaction
from crawler.rules.urls import origin_of
from crawler.store import warc


def restore(job: JobContext, batch: Batch) -> None:
    """Make the segment's URLs `fetched`, as its fetcher did, and turn the batch into an ordinary one."""
    context, run_context = job.context, job.run_context
    data = context.store.get(batch.segment or "") or b""
    found, sound = warc.read_entries(data)
    if sound < len(data):
        logs.about(
            run_context.crawl.name,
            logging.WARNING,
            f"{batch.segment} is damaged after byte {sound}; the rest is left out",
        )
    ids = site_ids(context, run_context, [Candidate(entry.row.url, grant=entry.grant) for entry in found])
    run_context.stored_site_ids |= {entry.row.url_id.site: ids[origin_of(entry.row.url)] for entry in found}
    entries = {entry.row.url_id: entry for entry in (_renumbered(run_context, entry) for entry in found)}

    def write(transaction: RunTransaction) -> None:
        parents = {entry.row.parent for entry in entries.values() if entry.row.parent}
        known = {row.url_id: row for row in frontier.read(transaction.db, entries.keys() | parents)}
        winners = [_placed(entry, known) for url_id, entry in entries.items() if _wins(entry, known.get(url_id))]
        frontier.insert(transaction, {each.row.url_id: each.row for each in winners if each.row.url_id not in known})
        frontier.overwrite(
            transaction, [(known[each.row.url_id], each.row) for each in winners if each.row.url_id in known]
        )
        pages.record_failures(transaction.db, [_failure(each, data) for each in winners if each.reason])
        for entry in winners:
            if entry.row.via and entry.row.via.robots_of and run_context.options.robots:
                transaction.edit_site(entry.row.via.robots_of, robots_asked_at=entry.at)
        transaction.totals.counters.update(stored=len(data), bytes=sum(each.downloaded for each in winners))
        batches.restored(transaction, batch, winners)

    job.commit(write)


def _renumbered(run_context: RunContext, entry: FetchResult) -> FetchResult:
    """A record has the site ids of the database that it was written for."""
    row, ids = entry.row, run_context.stored_site_ids
    site, via = ids[row.url_id.site], row.via
    if via and via.robots_of:
        via = replace(via, robots_of=ids.get(via.robots_of, site))
    url_id = row_for(run_context, Candidate(row.url, row.kind, via=via), site, 0).url_id
    parent = UrlId(ids.get(row.parent.site, 0), row.parent.key) if row.parent else None
    # A finished URL has no use for its due time, which holds the lease token meanwhile.
    return replace(entry, row=replace(row, url_id=url_id, parent=parent, via=via, due=entry.lease))


def _wins(entry: FetchResult, known: UrlRow | None) -> bool:
    """A worker that had lost its lease may have stored an answer too. The highest token is the one that counted."""
    if not known or known.run < entry.row.run or known.state in (State.QUEUED, State.SKIPPED):
        return True
    return (entry.row.attempts, entry.lease) > (known.attempts, known.due)


def _placed(entry: FetchResult, known: dict[UrlId, UrlRow]) -> FetchResult:
    """Keep the path by which the URL was first found, unless the table has one where the record has none."""
    row = entry.row
    is_lost = row.parent is not None and row.parent not in known
    if (offered := known.get(row.url_id)) and offered.run == row.run and (is_lost or row.depth is None):
        return replace(entry, row=replace(row, depth=offered.depth, parent=offered.parent))
    return entry


def _failure(entry: FetchResult, data: bytes) -> pages.Failure:
    row, status = entry.row, warc.read_response(data[entry.offset : entry.offset + entry.length]).status
    return pages.Failure.of(row, entry.at, status, entry.reason or "", entry.detail)
