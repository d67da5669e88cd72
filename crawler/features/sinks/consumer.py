"""Give a crawl's new, changed and removed pages to its sink hook. Its place in the log moves on only afterwards."""

import logging

from crawler.core import hooks, logs
from crawler.core.chunks import chunks
from crawler.core.errors import HookError
from crawler.core.records import UrlId
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease
from crawler.engine.pages.records import Record, look_up, records_of
from crawler.models import events, frontier, runs, sinks
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sinks import Sink

_BATCH = 200


def sink(context: WorkerContext, lease: Lease, taken: Sink) -> None:
    database = context.db
    try:
        if not (run := database.read(runs.latest, taken.crawl_id)):
            return
        run_context = database.read(context.run_context, run)
    except RunOverError:
        return
    url_ids, position, _ = database.read(events.after, taken.crawl_id, taken.sent, _BATCH)

    def read(db: Session, some: list[UrlId]) -> list[Record]:
        rows = [row for row in frontier.read(db, some) if run_context.extraction.keeps(row.url)]
        return [each for each in records_of(look_up(db, taken.crawl_id, rows), rows) if each["live"] is not None]

    fault = None
    for some in chunks(sorted(url_ids), _BATCH):
        if not (batch := database.read(read, some)):
            continue
        try:
            with lease.kept_alive():
                hooks.load(taken.hook, run_context.options.hook_path)(
                    batch
                )  # Afresh, so that mending its file is enough.
        except hooks.FAULTS as error:
            fault = str(error).rstrip(".") if isinstance(error, HookError) else hooks.describe(error)
            if not context.only:  # On one machine, the summary says it.
                logs.about(
                    run_context.crawl.name, logging.WARNING, f"its sink hook will be called again, after {fault}"
                )
            break
    lease.write(lambda db: sinks.take_back(db, lease.id, fault) if fault else sinks.advance(db, lease.id, position))
