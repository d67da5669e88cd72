"""Put the URLs of a stored segment back in the table, for a rebuild."""

import logging

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.records import Candidate, FetchResult, UrlId, UrlRow
from crawler.core.states import State
from crawler.engine.frontier.new_rows import row_for, site_ids
from crawler.engine.jobs.context import JobContext
from crawler.engine.run_context import RunContext
from crawler.models import attempts, batches, frontier
from crawler.models.attempts import Failure
from crawler.models.batches import Batch
from crawler.models.transaction import RunTransaction
from crawler.rules.urls import origin_of
from crawler.store import warc


def restore(job: JobContext, batch: Batch) -> None:
    """Make the segment's URLs `fetched`, as its fetcher did, and turn the batch into an ordinary one."""
    run_context = job.run_context
    segment = job.context.store.get(batch.segment or "") or b""
    stored, sound_bytes = warc.read_entries(segment)
    if sound_bytes < len(segment):
        message = f"{batch.segment} is damaged after byte {sound_bytes}; the rest is left out"
        logs.about(run_context.crawl.name, logging.WARNING, message)

    _map_site_ids(job, stored)
    renumbered = [_renumbered(run_context, result) for result in stored]
    results = {result.row.url_id: result for result in renumbered}  # A URL's last result counts.

    def write(transaction: RunTransaction) -> None:
        winners = _write_rows(transaction, results)
        attempts.record_failures(transaction.db, [_failure(result, segment) for result in winners if result.reason])
        if run_context.options.robots:
            _note_robots_requests(transaction, winners)
        downloaded = sum(result.downloaded for result in winners)
        transaction.totals.counters.update(stored=len(segment), bytes=downloaded)
        batches.restored(transaction, batch, winners)

    job.commit(write)


def _map_site_ids(job: JobContext, results: list[FetchResult]) -> None:
    """Create the results' sites, and learn which id each had in the database that the segment was written for."""
    candidates = [Candidate(result.row.url, grant=result.grant) for result in results]
    ids_by_origin = site_ids(job.context, job.run_context, candidates)
    for result in results:
        job.run_context.known_sites.stored_ids[result.row.url_id.site] = ids_by_origin[origin_of(result.row.url)]


def _renumbered(run_context: RunContext, result: FetchResult) -> FetchResult:
    """The result with this database's site ids."""
    new_ids = run_context.known_sites.stored_ids
    row = result.row
    site_id = new_ids[row.url_id.site]

    via = row.via
    if via and via.robots_of:
        via = replace(via, robots_of=new_ids.get(via.robots_of, site_id))
    parent = None
    if row.parent:
        parent = UrlId(new_ids.get(row.parent.site, 0), row.parent.key)  # No site has the id 0.
    # The key is made afresh too, because that of a robots.txt holds a site's id.
    url_id = row_for(run_context, Candidate(row.url, row.kind, via=via), site_id, now=0).url_id

    # A finished URL has no use for its due time, which holds the lease token meanwhile.
    return replace(result, row=replace(row, url_id=url_id, parent=parent, via=via, due=result.lease))


def _write_rows(transaction: RunTransaction, results: dict[UrlId, FetchResult]) -> list[FetchResult]:
    """Put the results' rows in the table, unless it has later ones. Returns the results that went in."""
    parents = {result.row.parent for result in results.values() if result.row.parent}
    known = {row.url_id: row for row in frontier.read(transaction.db, results.keys() | parents)}
    winners = [_with_best_path(result, known) for url_id, result in results.items() if _wins(result, known.get(url_id))]

    rows = [result.row for result in winners]
    frontier.insert(transaction, {row.url_id: row for row in rows if row.url_id not in known})
    frontier.overwrite(transaction, [(known[row.url_id], row) for row in rows if row.url_id in known])
    return winners


def _wins(result: FetchResult, known: UrlRow | None) -> bool:
    """Whether a result replaces the row that the table has."""
    if not known or known.run < result.row.run or known.state in (State.QUEUED, State.SKIPPED):
        return True
    # A worker that had lost its lease may have stored an answer too. The highest token is the one that counted.
    return (result.row.attempts, result.lease) > (known.attempts, known.due)


def _with_best_path(result: FetchResult, known: dict[UrlId, UrlRow]) -> FetchResult:
    """Keep the path by which the URL was first found, unless the table has one where the record has none."""
    row = result.row
    has_lost_parent = row.parent is not None and row.parent not in known
    if row.depth is not None and not has_lost_parent:
        return result

    in_table = known.get(row.url_id)
    if in_table and in_table.run == row.run:
        return replace(result, row=replace(row, depth=in_table.depth, parent=in_table.parent))
    return result


def _note_robots_requests(transaction: RunTransaction, results: list[FetchResult]) -> None:
    for result in results:
        via = result.row.via
        if via and via.robots_of:
            transaction.edit_site(via.robots_of, robots_asked_at=result.at)


def _failure(result: FetchResult, segment: bytes) -> Failure:
    response = warc.read_response(segment[result.offset : result.offset + result.length])
    return Failure.of(result.row, result.at, response.status, result.reason or "", result.detail)
