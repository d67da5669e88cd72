"""Build a crawl's search index again, and choose who may search it."""

import time

from msgspec.structs import replace

from crawler.api.lookup import Data, Found, finding
from crawler.api.status import Status, status_of
from crawler.bus.pipes import PipeBus
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.settings import Settings
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext, find_store
from crawler.engine.frontier.leases import end_lease, holding
from crawler.engine.maintenance import missing_workers
from crawler.engine.runs import visibility
from crawler.engine.runs.start import record_start
from crawler.features.search.indexer import index
from crawler.models import crawls, indexes, leases, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.runs import REBUILDING, Run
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
        catch_up(found.settings, found.database, found.run)


def catch_up(settings: Settings, database: Database, run: Run) -> None:
    """Wait until the index has all that is logged now. Unless the cluster's workers see to that, do it here."""
    context = WorkerContext(settings, database, PipeBus([]), only=run.crawl_id)
    first = progress = database.read(indexes.get, run.crawl_id)
    while first and progress and progress.published < first.logged:
        if progress.fault:
            raise CrawlerError(f"The index is stuck: {progress.fault}")
        is_ours = run.is_local or Stage.PARSE in database.read(missing_workers)
        if is_ours and database.read(indexes.any_due, run.crawl_id):
            with holding(context, Stage.PARSE) as lease:
                if taken := lease.write(lambda db: indexes.take(db, lease.id, run.crawl_id)):
                    index(context, lease, taken)
        else:
            if progress.lease_id in database.read(leases.expired):
                end_lease(database, progress.lease_id, lost=True, if_expired=True)
            time.sleep(0.05)
        progress = database.read(indexes.get, run.crawl_id)


def _change(found: Found, option: str, value: bool, *, detach: bool) -> Status:
    settings, database = found.settings, found.database

    def write(db: Session) -> tuple[Crawl, Run]:
        # Read again under the lock, because a new run may have begun.
        crawl, run = crawls.get(db, found.crawl.id, lock=True), runs.latest(db, found.crawl.id)
        if not crawl or not run or not run.latest:
            raise UsageError(f"{found.crawl.name!r} has been deleted, or half so. Run `crawler delete` again.")
        if run.note == REBUILDING:  # Its options are those of an earlier run, and the store must not be told so.
            raise UsageError(f"{crawl.name!r} cannot be changed. {REBUILDING}")
        changed = crawl
        if option == "public":
            changed = visibility.chosen(crawl, run, public=value)
        elif option in crawl.options:
            changed = replace(crawl, options=crawl.options | {option: value})
        crawls.save(db, changed, None)
        indexes.request(db, run, wanted=changed.options.get("index", True), afresh=option == "index")
        return changed, run

    store, (changed, run) = find_store(settings, database), database.write(write)
    record_start(store, changed, run, database.now())  # Or a rebuild would undo it.
    if not detach:
        catch_up(settings, database, run)
    crawl = database.read(crawls.get, changed.id) or changed  # Its run may have made it private meanwhile.
    return database.read(status_of, settings, crawl, run)
