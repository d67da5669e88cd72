"""Build a crawl's search index again, tune it, and choose who may search it."""

from collections.abc import Callable, Collection
from functools import partial

from msgspec.structs import replace

from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.api.status import Status, status_of
from crawler.bus.pipes import PipeBus
from crawler.core.errors import UsageError
from crawler.core.option_types import Factors, Strings, Synonyms
from crawler.core.options import TUNING, Options
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.engine.consumers import catch_up
from crawler.engine.context import WorkerContext, find_store
from crawler.engine.runs import visibility
from crawler.engine.runs.configuration import reconfigured, warn_of_dropped
from crawler.engine.runs.manifest import record_start
from crawler.engine.runs.submission import Submission, submit
from crawler.engine.runs.subscriptions import subscribe
from crawler.features.search.indexer import IndexConsumer
from crawler.models import consumers, crawls, runs
from crawler.models.consumers import ConsumerName
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session

_CrawlEdit = Callable[[Session, Crawl, Run], Crawl]  # Saves a change to a locked crawl, and gives the changed crawl.


def reindex(
    name: str | None = None,
    *,
    boost: Factors | None = None,
    synonyms: Synonyms | None = None,
    reset: Strings = (),
    detach: bool = False,
    data: Data = None,
) -> Status:
    """Build a crawl's index from its stored pages, even if it had none. The old one is searched until that is done.

    The crawl keeps `boost` and `synonyms`. If one is given or reset, the index is built again only for a new `boost`.
    """
    with open_crawl(name, data, only_if_sole=True) as found:
        arguments = {"name": found.crawl.name, "boost": boost, "synonyms": synonyms, "reset": reset}
        submission = submit(urls=None, arguments=arguments, is_standing=True)
        for option in submission.reset:
            if option not in TUNING:
                raise UsageError(f"reindex resets only boost and synonyms. Give --reset {option} to `crawler crawl`.")

        status = _apply(found, partial(_renew_index, submission=submission), detach=detach)
        warn_of_dropped(found.crawl.name, reconfigured(found.crawl, found.run, submission).dropped)
        return status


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


def _renew_index(db: Session, crawl: Crawl, run: Run, *, submission: Submission) -> Crawl:
    change = reconfigured(crawl, run, submission)
    options = change.crawl.options  # Only these are taken, because the rest of the change is that of a start.
    if "index" in options:  # Otherwise it has the default, which is on.
        options = options | {"index": True}
    crawl = replace(crawl, options=options)
    _save(db, crawl, run, change.changed_options)

    if not any(submission.overrides(option) for option in TUNING):
        consumers.start_again(db, crawl.id, ConsumerName.INDEX)
    return crawl


def _set_visibility(db: Session, crawl: Crawl, run: Run, *, public: bool) -> Crawl:
    crawl = visibility.after_publish(crawl, run, public=public)
    _save(db, crawl, run)
    return crawl


def _save(db: Session, crawl: Crawl, run: Run, changed_options: Collection[str] = ()) -> None:
    crawls.save(db, crawl, started_at=None)
    # A change to the search must not start a sink that the crawl's own start has not.
    options = Options.model_validate(crawl.options | {"sink_hook": None})
    subscribe(db, run, options, changed_options)
