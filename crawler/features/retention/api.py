"""Drop old versions of pages, or a whole crawl."""

import shutil
import time
from datetime import timedelta

from typing_extensions import TypedDict

from crawler.api.lookup import Data, open_crawl
from crawler.core.errors import UnavailableError, UsageError
from crawler.core.quantities import parse_duration
from crawler.core.states import LIVE, RunState
from crawler.engine.context import find_store
from crawler.features.retention import old_versions
from crawler.features.search.index import versions
from crawler.models import consumers, hosts, runs, scans
from crawler.models.consumers import ConsumerName
from crawler.models.database import Database
from crawler.store.base import crawl_folder

_POLL = 0.1
_MOST_POLLS = 50  # For the workers to let go of a crawl that is being deleted.


class Pruned(TypedDict):
    """How many versions a prune has dropped, and how many bytes of the store that has freed."""

    versions: int
    bytes: int


def prune(
    name: str | None = None,
    *,
    keep_versions: int = 1,
    older_than: str | float | timedelta | None = None,
    dry_run: bool = False,
    data: Data = None,
) -> Pruned:
    """Drop all but each page's newest `keep_versions`, and the stored records that nothing needs any more.

    With `dry_run`, give the same figures and change nothing.
    """
    if not isinstance(keep_versions, int) or keep_versions < 1:
        raise UsageError("Bad --keep-versions: it should be a whole number from 1.")
    age = 0 if older_than is None else _seconds(older_than)

    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, run):
        if run.state in LIVE:
            raise UsageError(f"The run of {crawl.name!r} has not ended. Let it end, or cancel it, and then prune.")
        store = find_store(settings, database)
        retention = old_versions.Retention(versions=keep_versions, since=database.now() - age)
        dropped = old_versions.drop_versions(database, crawl, retention, dry_run=dry_run)
        freed = old_versions.compact(database, store, crawl, run.number, retention, dry_run=dry_run)
        return Pruned(versions=dropped, bytes=freed)


def _seconds(older_than: object) -> float:
    if isinstance(older_than, str):
        try:
            return parse_duration(older_than)
        except ValueError as error:
            raise UsageError(f"Bad --older-than: {error}.") from None

    seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
    if isinstance(seconds, int | float) and not isinstance(seconds, bool) and seconds >= 0:
        return seconds
    raise UsageError(f"Bad --older-than: {older_than!r} is not a duration such as 90d or 6mo.")


def delete(name: str, *, data: Data = None) -> None:
    """Remove a crawl with all its pages, stored bodies and search index."""
    with open_crawl(name or "", data) as (settings, database, crawl, run):  # None would find the latest crawl.
        store = find_store(settings, database)

        # Workers can commit nothing more after this, and a delete that is interrupted can be run again.
        database.write(runs.change, run.id, state=RunState.CANCELLED.value, latest=False)
        _await_workers(database, crawl.id)

        database.write(consumers.forget, crawl.id)
        try:
            versions.withdraw(store, crawl.uid)
            store.delete(crawl_folder(crawl.uid))
        except UnavailableError as error:
            raise UnavailableError(f"{error} Then delete {crawl.name!r} again: it is only partly deleted.") from error
        shutil.rmtree(settings.cache / crawl.uid, ignore_errors=True)
        database.write(scans.delete, crawl.id)


def _await_workers(database: Database, crawl_id: int) -> None:
    """Wait a little, because a fetcher may be about to store one more segment, or an indexer a version."""
    for _ in range(_MOST_POLLS):
        is_indexing = database.read(consumers.lease_ids, crawl_id, ConsumerName.INDEX)
        is_fetching = database.read(hosts.any_held, crawl_id)
        if not is_fetching and not is_indexing:
            return
        time.sleep(_POLL)
