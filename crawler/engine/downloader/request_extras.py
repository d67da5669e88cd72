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
    """In the transaction that leases the rows."""
    by_kind = defaultdict(list)
    for row in rows:
        by_kind[row.kind].append(row)
    extras: dict[UrlId, RequestExtras] = {}
    for kind, some in by_kind.items():
        extras |= handlers[kind].request_extras(db, run_context, some)
    return extras


def without_lost_copies(
    context: WorkerContext, run_context: RunContext, extras: dict[UrlId, RequestExtras], step: Callable[[], object]
) -> dict[UrlId, RequestExtras]:
    """A URL whose stored body is lost must be fetched in full. The store is asked outside any transaction."""
    copies = [each.stored for each in extras.values() if each.stored]
    lost = {copy.url_id for copy in must_fetch_in_full(context, run_context, copies, step)}
    return {url_id: each for url_id, each in extras.items() if url_id not in lost}
