"""Parse some segments, and commit their pages, new links and `done` in one transaction."""

import logging

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import UnavailableError
from crawler.core.states import Kind, Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.parser.batch_parser import BatchParser
from crawler.engine.parser.jobs import JobContext
from crawler.engine.parser.rechecks import recheck_unlinked
from crawler.engine.parser.sitemaps import load_sitemap
from crawler.engine.run_context import RunContext
from crawler.models import batches, frontier
from crawler.models.batches import Batch
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import requeued
from crawler.store.base import ID_FILE

_MOST_OFFERS = 50_000  # Beyond this, links are committed ahead of their pages, to bound memory.


def parse_segments(jobs: JobContext, taken: list[Batch]) -> int:
    """Gives the number of pages and polls."""
    context, lease, run_context = jobs.context, jobs.lease, jobs.run_context
    work = [(batch, batch.responses()) for batch in taken]
    rows = [entry.row for _, responses in work for entry in responses]
    depths = context.db.read(frontier.awaiting_parse, rows)
    reading = context.db.read(BatchParser, context, run_context, rows, lease.step)
    for batch, responses in work:
        data = _load(context, run_context, batch) if batch.segment else b""
        for entry in sorted(responses, key=lambda each: each.row.url_id.site):  # A site's pages share their links.
            lease.step()
            row = entry.row
            if (row.url_id, row.attempts) not in depths:  # It has been queued again since.
                continue
            if (depth := depths[row.url_id, row.attempts]) != row.depth:  # A link has reached a sitemap's URL since.
                entry = replace(entry, row=replace(row, depth=depth))
            if data is None:
                reading.moves.append((row, requeued(row, entry.at)))
                continue
            if batch.losses >= batches.LOSSES:
                logs.about(
                    run_context.crawl.name, logging.WARNING, f"{row.url} keeps killing its parser, and has failed"
                )
                reading.fail(entry, None, "crashed", "parsing it keeps killing its worker")
                continue
            reading.read(entry, batch.segment or "", data[entry.offset : entry.offset + entry.length])
            if reading.sitemap and load_sitemap(jobs, entry, reading.sitemap):
                reading.hold_back_sitemap()
            if len(reading.leads.offering) > _MOST_OFFERS:
                jobs.offer(reading.leads.offering)
                reading.leads.offering = CandidateBatch(context, run_context)
    reading.leads.trap_scores.save(context.db)
    recheck_unlinked(jobs, reading.unlinked)
    reading.leads.offering.prepare(lease.step)

    def write(transaction: RunTransaction) -> None:
        batches.finish(transaction, taken)
        reading.write(transaction)

    jobs.commit(write)
    reading.leads.offering.committed()
    if reading.to_render:
        context.bus.notify(Stage.RENDER)
    for batch in taken if not run_context.options.keep_bodies else ():
        if batch.segment and not context.db.read(batches.needs, batch.segment):
            context.store.remove(batch.segment)
    return sum(row.kind in (Kind.PAGE, Kind.WATCH) for row in rows)


def _load(context: WorkerContext, run_context: RunContext, batch: Batch) -> bytes | None:
    if (data := context.store.get(batch.segment or "")) is None and context.store.get(ID_FILE) is None:
        raise UnavailableError(f"The store {context.store} has gone. Mount or restore it.")
    if data is None and (data := context.store.get(batch.segment or "")) is None:  # It may have only just come back.
        logs.about(
            run_context.crawl.name, logging.WARNING, f"{batch.segment} is missing, so its pages will be fetched again"
        )
    return data
