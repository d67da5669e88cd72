"""What has changed on a site: the feed, two runs compared, and held removals."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, overload

from crawler.api.lookup import Data, OpenCrawl, open_crawl, streamed
from crawler.core.errors import UsageError
from crawler.core.results import Change
from crawler.engine.jobs.removal import PageRemover
from crawler.features.changes.comparison import compare_runs
from crawler.features.changes.feed import Feed
from crawler.features.changes.readings import Rereader
from crawler.features.chunks.api import chunk_changes
from crawler.features.chunks.records import ChunkChange
from crawler.features.search.publication import wait_for_index
from crawler.models import removals, runs
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


@overload
def changes(
    name: str | None = None,
    *,
    since: str | None = None,
    each_page: bool = False,
    chunks: Literal[False] = False,
    chunk_size: int | None = None,
    data: Data = None,
) -> Iterator[Change]: ...


@overload
def changes(
    name: str | None = None,
    *,
    since: str | None = None,
    each_page: bool = False,
    chunks: Literal[True],
    chunk_size: int | None = None,
    data: Data = None,
) -> Iterator[ChunkChange]: ...


@overload
def changes(
    name: str | None = None,
    *,
    since: str | None = None,
    each_page: bool = False,
    chunks: bool,
    chunk_size: int | None = None,
    data: Data = None,
) -> Iterator[Change | ChunkChange]: ...


def changes(
    name: str | None = None,
    *,
    since: str | None = None,
    each_page: bool = False,
    chunks: bool = False,
    chunk_size: int | None = None,
    data: Data = None,
) -> Iterator[Change | ChunkChange]:
    """The pages that were added, changed and removed, in order. `since` is the `cursor` of the last one read.

    An edit that is the same across a site is one change, unless you ask for `each_page`.
    With `chunks`, give the upserts and deletes that keep a store of the crawl's chunks exact.
    """
    if chunk_size is not None and not chunks:
        raise UsageError("--chunk-size is the size of chunks. Add --chunks.")
    if chunks and each_page:
        raise UsageError("--chunks gives the chunks of each page already. Leave out --each-page.")

    def read(found: OpenCrawl) -> Iterator[Change | ChunkChange]:
        feed = Feed(found.database, found.crawl)
        if chunks:
            return chunk_changes(found, since, chunk_size, feed.commit_of, data)
        return feed.read(since, each_page=each_page)

    return streamed(name, data, read)


def diff(
    name: str | None = None,
    *,
    old: int | None = None,
    new: int | None = None,
    each_page: bool = False,
    data: Data = None,
) -> Iterator[Change]:
    """How the site differed between the ends of two runs. The default is the latest and the one before it."""

    def compare(found: OpenCrawl) -> Iterator[Change]:
        latest = found.run.number
        new_run = latest if new is None else new
        old_run = new_run - 1 if old is None else old
        if latest == 1 and old is None:
            raise UsageError(f"{found.crawl.name!r} has had only one run. `crawler changes` lists its pages.")
        if not (0 <= old_run <= latest and 0 <= new_run <= latest):
            raise UsageError(f"{found.crawl.name!r} has runs 1 to {latest}.")
        return compare_runs(found.database, found.crawl.id, old_run, new_run, Rereader(found), each_page=each_page)

    return streamed(name, data, compare)


def confirm(name: str | None = None, *, data: Data = None) -> int:
    """Remove the pages whose removal was held because so many vanished at once, and give their number."""
    with open_crawl(name, data, only_if_sole=True) as found:
        remover = PageRemover(found.database, commit=partial(_commit_in_latest_run, found))
        total = 0
        for site_id, _ in found.database.read(removals.by_site, found.crawl.id):
            total += remover.remove_pending(found.crawl.id, site_id, held=True)
        wait_for_index(found.settings, found.database, found.run)
        return total


def _commit_in_latest_run(found: OpenCrawl, work: Callable[[RunTransaction], object]) -> None:
    def write(db: Session) -> None:
        run = runs.latest(db, found.crawl.id) or found.run
        transaction = RunTransaction(db, run)
        work(transaction)
        transaction.close()

    try:
        found.database.write(write)
    except RunOverError:
        raise UsageError(f"A new run of {found.crawl.name!r} has just begun. Confirm again.") from None
