"""All watches belong to one standing crawl. Find it, start its run, and get workers for it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from crawler.api.local_runner import LocalRunner
from crawler.api.lookup import has_database
from crawler.core.errors import NotFoundError
from crawler.core.options import WATCHES
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.engine.context import find_store
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.features.watches import sql
from crawler.models import crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database

_FIXED_OPTIONS = {"index": False, "keep_bodies": False, "sitemaps": False, "retries": 1}


@contextmanager
def open_watches(settings: Settings) -> Iterator[tuple[Database, Crawl]]:
    """Open the database, and find the watches' crawl. Raises NotFoundError if there is no watch."""
    if has_database(settings):
        with closing(open_database(settings)) as database:
            crawl = database.read(crawls.named, WATCHES)
            if crawl and database.read(runs.latest, crawl.id) and database.read(sql.exist):
                yield database, crawl
                return
    raise NotFoundError("There are no watches. Add one with `crawler watch add URL`, or check --data.")


def latest_run(database: Database) -> Run | None:
    crawl = database.read(crawls.named, WATCHES)
    return database.read(runs.latest, crawl.id) if crawl else None


def start_run(
    settings: Settings,
    database: Database,
    shared: dict[str, Any],
    *,
    once: bool,
    force: bool = False,
    unattended: bool = False,
) -> Run:
    """Start or resume the watches' run, with these shared options.

    With `once` it ends when each watch has been polled, and with `force` that includes those that are not due.
    """
    is_local = not settings.redis_url
    if is_local:
        find_store(settings, database)
    submission = submit(urls=None, arguments={"name": WATCHES, **_FIXED_OPTIONS, **shared}, is_standing=True)
    submission.single = once
    submission.force = force
    return start(database, submission, is_local=is_local, unattended=unattended).run


@contextmanager
def local_runner(settings: Settings) -> Iterator[LocalRunner | None]:
    """A runner that polls on this machine. None on a cluster, whose workers do that."""
    if settings.redis_url:
        yield None
        return
    runner = LocalRunner(settings, WATCHES, processes=1)
    try:
        yield runner
    finally:
        runner.stop()
