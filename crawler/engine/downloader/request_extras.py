"""Ask the handlers what leased URLs need beyond their rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind
from crawler.engine.context import WorkerContext
from crawler.engine.kinds import KindHandler, RequestExtras
from crawler.engine.lost_bodies import must_fetch_in_full
from crawler.engine.run_context import RunContext
from crawler.models.session import Session


def look_up_extras(
    db: Session, handlers: Mapping[Kind, KindHandler], run_context: RunContext, rows: Iterable[UrlRow]
) -> dict[UrlId, RequestExtras]:
    """The extras of those rows that have any. Call it in the transaction that leases them."""
    by_kind = defaultdict(list)
    for row in rows:
        by_kind[row.kind].append(row)

    extras: dict[UrlId, RequestExtras] = {}
    for kind, rows_of_kind in by_kind.items():
        extras |= handlers[kind].request_extras(db, run_context, rows_of_kind)
    return extras


def without_lost_copies(
    context: WorkerContext,
    run_context: RunContext,
    extras_by_id: dict[UrlId, RequestExtras],
    step: Callable[[], object],
) -> dict[UrlId, RequestExtras]:
    """Drop the extras of URLs whose stored body is lost, so that those are fetched in full.

    This asks the store, so call it outside any transaction.
    """
    copies = [extras.stored for extras in extras_by_id.values() if extras.stored]
    lost = {copy.url_id for copy in must_fetch_in_full(context, run_context, copies, step)}
    return {url_id: extras for url_id, extras in extras_by_id.items() if url_id not in lost}
