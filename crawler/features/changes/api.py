"""What has changed on a site: the feed, two runs compared, and held removals."""

from collections.abc import Callable, Iterator

from crawler.api.lookup import Data, Found, finding, streamed
from crawler.core.errors import UsageError
from crawler.core.records import Event, UrlRow
from crawler.core.results import Change
from crawler.engine.jobs.sweep import remove_vanished
from crawler.engine.pages.versions import change
from crawler.features.changes.feed import Feed, described
from crawler.features.search.publication import await_indexing
from crawler.models import pages, removals, runs, scans
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


def changes(name: str | None = None, *, since: str | None = None, data: Data = None) -> Iterator[Change]:
    """The pages that were added, changed and removed, in order. `since` is the `cursor` of the last one read."""
    return streamed(name, data, lambda found: Feed(found.database, found.crawl).read(since))


def diff(
    name: str | None = None, *, old: int | None = None, new: int | None = None, data: Data = None
) -> Iterator[Change]:
    """How the site differed between the ends of two runs. The default is the latest and the one before it."""

    def compare(found: Found) -> Iterator[Change]:
        last = found.run.number
        second = last if new is None else new
        first = second - 1 if old is None else old
        if last == 1 and old is None:
            raise UsageError(f"{found.crawl.name!r} has had only one run. `crawler changes` lists its pages.")
        if not (0 <= first <= last and 0 <= second <= last):
            raise UsageError(f"{found.crawl.name!r} has runs 1 to {last}.")
        chunks = scans.urls(found.database, found.crawl.id, 500)
        return (each for rows in chunks for each in found.database.read(_differences, rows, first, second))

    return streamed(name, data, compare)


def confirm(name: str | None = None, *, data: Data = None) -> int:
    """Remove the pages whose removal was held because so many vanished at once, and give their number."""
    with finding(name, data, only_if_sole=True) as (settings, database, crawl, run):

        def commit(work: Callable[[RunTransaction], object]) -> None:
            def write(db: Session) -> None:
                work(transaction := RunTransaction(db, runs.latest(db, crawl.id) or run))
                transaction.close()

            try:
                database.write(write)
            except RunOverError:
                raise UsageError(f"A new run of {crawl.name!r} has just begun. Confirm again.") from None

        held = database.read(removals.by_site, crawl.id)
        total = sum(remove_vanished(database, commit, crawl.id, site, held_only=True) for site, _ in held)
        await_indexing(settings, database, run)
        return total


def _differences(db: Session, rows: list[UrlRow], first: int, second: int) -> list[Change]:
    url_ids = [row.url_id for row in rows]
    before, after = (pages.as_of(db, url_ids, run, with_content=False) for run in (first, second))
    unlike = [url_id for url_id in before.keys() & after.keys() if before[url_id].version != after[url_id].version]
    before, after = before | pages.as_of(db, unlike, first), after | pages.as_of(db, unlike, second)
    found = []
    for row in rows:
        if new := after.get(row.url_id):
            found.append(described(change(row.url, before.get(row.url_id), new), None, second, new.changed_at))
        elif old := before.get(row.url_id):
            found.append(described(Event(row.url_id, "removed", row.url, old.title), None, second, None))
    return [each for each in found if each["kind"]]
