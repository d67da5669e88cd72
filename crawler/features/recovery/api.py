"""Work from the store, with no request to any site."""

import logging
import os
from collections.abc import Iterable
from contextlib import closing
from typing import Unpack

from crawler.api.lookup import Data, open_crawl
from crawler.api.status import Status, status_of
from crawler.core import logs
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.option_types import ReparseOptions
from crawler.core.options import REPARSING, flag
from crawler.core.settings import Settings
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import keeps_bodies
from crawler.engine.runs.submission import Submission, submit
from crawler.engine.workers import missing_workers, worker_hint
from crawler.features.recovery import rebuilder, reparser
from crawler.features.recovery.parse_queue import parse_queue
from crawler.features.recovery.stored_crawls import StoredCrawl, copy_crawl, find_crawls, open_source
from crawler.features.search.publication import wait_for_index
from crawler.models import crawls
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.store.base import Store

_NO_BODIES = "it was crawled with --no-keep-bodies, so its pages are not in the store"


def rebuild(
    name: str | None = None, *, source: str | os.PathLike[str] | None = None, data: Data = None
) -> list[Status]:
    """Restore the crawls that the store has and the database lacks, or the one named, and give their statuses.

    With `source`, another store or a data folder, its crawls are first copied into this store.
    """
    settings = Settings.load(data)
    statuses = []
    with closing(open_database(settings)) as database:
        store = find_store(settings, database)
        source_store = store if source is None else open_source(source)
        for stored in find_crawls(source_store, name):
            crawl = database.write(rebuilder.register, stored.uid, stored.name)
            if not crawl:  # The database has it already.
                continue
            if str(source_store) != str(store):
                copy_crawl(stored, source=source_store, target=store)
            statuses.append(_rebuild_crawl(settings, database, store, crawl, stored))
    return statuses


def _rebuild_crawl(settings: Settings, database: Database, store: Store, crawl: Crawl, stored: StoredCrawl) -> Status:
    if not all(keeps_bodies(manifest.options) for manifest in stored.history):
        logs.about(crawl.name, logging.WARNING, _NO_BODIES)

    # One parser, so that segments are taken in order.
    with parse_queue(settings, database, crawl.name, is_local=True, processes=1) as queue:
        run = rebuilder.rebuild(database, store, crawl, stored.history, queue.drain)
    wait_for_index(settings, database, run)

    crawl = database.read(crawls.get, crawl.id) or crawl  # Now with its options.
    return database.read(status_of, settings, crawl, run)


def reparse(
    name: str | None = None, *, reset: Iterable[str] = (), data: Data = None, **options: Unpack[ReparseOptions]
) -> int:
    """Extract every page of a crawl again from its stored body, and give their number. A cluster's workers do it.

    Takes the options of extraction, such as `extract` or `field`, which the crawl then keeps.
    If the store has lost some bodies, the rest are extracted, and then a CrawlerError names what is missing.
    """
    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, _):
        submission = submit(urls=None, arguments={**options, "name": crawl.name, "reset": reset})
        _check_can_reparse(settings, database, crawl, submission)

        crawl, run = reparser.reconfigure(settings, database, crawl, submission)
        run = reparser.assign_workers(settings, database, crawl, run)
        total = reparser.reparse_pages(settings, database, crawl, run)
        wait_for_index(settings, database, run)

        losses = reparser.lost_pages(settings, database, crawl)
        losses.raise_if_any("Some pages could not be parsed again.", data)
        return total


def _check_can_reparse(settings: Settings, database: Database, crawl: Crawl, submission: Submission) -> None:
    for option in (*submission.options, *submission.reset):
        if option not in REPARSING:
            raise UsageError(f"{flag(option)} makes no difference to stored pages. Give it to `crawler crawl`.")
    if not keeps_bodies(crawl.options):
        raise UsageError(f"{crawl.name!r} cannot be parsed again: {_NO_BODIES}.")
    if settings.redis_url and "parse" in database.read(missing_workers):
        raise CrawlerError(worker_hint("parse"))
