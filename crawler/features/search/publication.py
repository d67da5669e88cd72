"""Build a crawl's search index again, and choose who may search it."""

from msgspec.structs import replace

from crawler.api.lookup import Data, Found, finding
from crawler.api.status import Status, status_of
from crawler.bus.pipes import PipeBus
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.engine.consumers import catch_up
from crawler.engine.context import WorkerContext, find_store
from crawler.engine.runs import visibility
from crawler.engine.runs.start import record_start
from crawler.engine.runs.subscriptions import subscribe
from crawler.features.search.indexer import IndexConsumer
from crawler.models import consumers, crawls, runs
from crawler.models.consumers import ConsumerName
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session


def reindex(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Build a crawl's index from its stored pages, even if it had none. The old one is searched until that is done."""
    with finding(name, data, only_if_sole=True) as found:
        return _change(found, "index", True, detach=detach)


def publish(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Let anyone search a crawl on the server."""
    with finding(name, data, only_if_sole=True) as found:
        return _change(found, "public", True, detach=detach)


def unpublish(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Keep a crawl's search for those who have the API key."""
    with finding(name, data, only_if_sole=True) as found:
        return _change(found, "public", False, detach=detach)


def await_index(name: str, *, data: Data = None) -> None:
    with finding(name, data) as found:
        await_indexing(found.settings, found.database, found.run)


def await_indexing(settings: Settings, database: Database, run: Run) -> None:
    """Wait until the index has all that is logged now, doing the work here if no worker will."""
    context = WorkerContext(settings, database, PipeBus([]), crawl_filter=CrawlFilter.one(run.crawl_id))
    catch_up(context, IndexConsumer(), run)


def _change(found: Found, option: str, value: bool, *, detach: bool) -> Status:
    settings, database = found.settings, found.database

    def write(db: Session) -> tuple[Crawl, Run]:
        # Read again under the lock, because a new run may have begun.
        crawl, run = crawls.get(db, found.crawl.id, lock=True), runs.latest(db, found.crawl.id)
        if not crawl or not run or not run.latest:
            raise UsageError(f"{found.crawl.name!r} has been deleted, or half so. Run `crawler delete` again.")
        if run.is_rebuilding:  # Its options are those of an earlier run, and the store must not be told so.
            raise UsageError(f"{crawl.name!r} cannot be changed. {run.note}")
        changed = crawl
        if option == "public":
            changed = visibility.chosen(crawl, run, public=value)
        elif option in crawl.options:
            changed = replace(crawl, options=crawl.options | {option: value})
        crawls.save(db, changed, None)
        subscribe(db, run, Options.model_validate(changed.options | {"sink_hook": None}))
        if option == "index":
            consumers.start_again(db, crawl.id, ConsumerName.INDEX)
        return changed, run

    store, (changed, run) = find_store(settings, database), database.write(write)
    record_start(store, changed, run, database.now())  # Or a rebuild would undo it.
    if not detach:
        await_indexing(settings, database, run)
    crawl = database.read(crawls.get, changed.id) or changed  # Its run may have made it private meanwhile.
    return database.read(status_of, settings, crawl, run)
