"""Build a crawl's search index again, and choose who may search it."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.api.status import Status, status_of
from crawler.bus.pipes import PipeBus
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.engine.consumers import catch_up
from crawler.engine.context import WorkerContext, find_store
from crawler.engine.runs import visibility
from crawler.engine.runs.manifest import record_start
from crawler.engine.runs.subscriptions import subscribe
from crawler.features.search.indexer import IndexConsumer
from crawler.models import consumers, crawls, runs
from crawler.models.consumers import ConsumerName
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session

_CrawlEdit = Callable[[Session, Crawl, Run], Crawl]  # Saves a change to a locked crawl, and gives the changed crawl.


def reindex(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Build a crawl's index from its stored pages, even if it had none. The old one is searched until that is done."""
    with open_crawl(name, data, only_if_sole=True) as found:
        return _apply(found, _restart_index, detach=detach)


def publish(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Let anyone search a crawl on the server."""
    with open_crawl(name, data, only_if_sole=True) as found:
        return _apply(found, partial(_set_visibility, public=True), detach=detach)


def unpublish(name: str | None = None, *, detach: bool = False, data: Data = None) -> Status:
    """Keep a crawl's search for those who have the API key."""
    with open_crawl(name, data, only_if_sole=True) as found:
        return _apply(found, partial(_set_visibility, public=False), detach=detach)


def wait_for_index_by_name(name: str, *, data: Data = None) -> None:
    """`wait_for_index`, for a caller that has only the crawl's name."""
    with open_crawl(name, data) as found:
        wait_for_index(found.settings, found.database, found.run)


def wait_for_index(settings: Settings, database: Database, run: Run) -> None:
    """Wait until the index has all that is logged now, doing the work here if no worker will."""
    context = WorkerContext(settings, database, PipeBus([]), crawl_filter=CrawlFilter.one(run.crawl_id))
    catch_up(context, IndexConsumer(), run)


def _apply(found: OpenCrawl, edit: _CrawlEdit, *, detach: bool) -> Status:
    """Change a crawl in the database and the store, and unless `detach` wait for its index to follow."""
    settings = found.settings
    database = found.database

    def lock_and_edit(db: Session) -> tuple[Crawl, Run]:
        crawl, run = _lock(db, found.crawl)
        return edit(db, crawl, run), run

    store = find_store(settings, database)
    changed, run = database.write(lock_and_edit)
    record_start(store, changed, run, database.now())  # Or a rebuild would undo the change.
    if not detach:
        wait_for_index(settings, database, run)

    crawl = database.read(crawls.get, changed.id) or changed  # Its run may have made it private meanwhile.
    return database.read(status_of, settings, crawl, run)


def _lock(db: Session, unlocked: Crawl) -> tuple[Crawl, Run]:
    """Read a crawl and its latest run again under the crawl's lock, because a new run may have begun."""
    crawl = crawls.get(db, unlocked.id, lock=True)
    run = runs.latest(db, unlocked.id)
    if not crawl or not run or not run.latest:
        raise UsageError(f"{unlocked.name!r} has been deleted, or half so. Run `crawler delete` again.")
    if run.is_rebuilding:  # Its options are those of an earlier run, and the store must not be given those.
        raise UsageError(f"{crawl.name!r} cannot be changed. {run.note}")
    return crawl, run


def _restart_index(db: Session, crawl: Crawl, run: Run) -> Crawl:
    if "index" in crawl.options:  # Otherwise it has the default, which is on.
        crawl = replace(crawl, options=crawl.options | {"index": True})
    _save(db, crawl, run)
    consumers.start_again(db, crawl.id, ConsumerName.INDEX)
    return crawl


def _set_visibility(db: Session, crawl: Crawl, run: Run, *, public: bool) -> Crawl:
    crawl = visibility.after_publish(crawl, run, public=public)
    _save(db, crawl, run)
    return crawl


def _save(db: Session, crawl: Crawl, run: Run) -> None:
    crawls.save(db, crawl, started_at=None)
    # A change to the search must not start a sink that the crawl's own start has not.
    options = Options.model_validate(crawl.options | {"sink_hook": None})
    subscribe(db, run, options)
