"""Schedules, the change feed, and old versions."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta

from msgspec.structs import replace
from typing_extensions import TypedDict

from crawler.api.lookup import Data, Found, finding, streamed
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.options import BUDGETS
from crawler.core.quantities import parse_duration
from crawler.core.records import Event, UrlRow
from crawler.core.results import Change
from crawler.core.settings import Settings
from crawler.core.states import LIVE, RunState
from crawler.engine.context import find_store
from crawler.engine.parser.page_versions import change
from crawler.engine.parser.sweep import remove_vanished
from crawler.engine.runs.declarations import declare
from crawler.engine.runs.start import record_start
from crawler.engine.runs.submission import read_declarations
from crawler.features.changes.feed import Feed, described
from crawler.features.retention import old_versions
from crawler.features.search.publication import catch_up
from crawler.models import cluster, crawls, pages, removals, runs, scans
from crawler.models.runs import RunOverError
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


class Applied(TypedDict):
    new: int
    changed: int
    same: int
    has_scheduler: bool


class Pruned(TypedDict):
    versions: int
    bytes: int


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
        catch_up(settings, database, run)
        return total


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
    age = 0 if older_than is None else _age(older_than)
    with finding(name, data, only_if_sole=True) as (settings, database, crawl, run):
        if run.state in LIVE:
            raise UsageError(f"The run of {crawl.name!r} has not ended. Let it end, or cancel it, and then prune.")
        store = find_store(settings, database)
        retention = old_versions.Retention(versions=keep_versions, since=database.now() - age)
        return Pruned(
            versions=old_versions.drop_versions(database, crawl, retention, dry_run=dry_run),
            bytes=old_versions.compact(database, store, crawl, run.number, retention, dry_run=dry_run),
        )


def _age(older_than: object) -> float:
    if isinstance(older_than, str):
        try:
            return parse_duration(older_than)
        except ValueError as error:
            raise UsageError(f"Bad --older-than: {error}.") from None
    seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
    if isinstance(seconds, int | float) and not isinstance(seconds, bool) and seconds >= 0:
        return seconds
    raise UsageError(f"Bad --older-than: {older_than!r} is not a duration such as 90d or 6mo.")


def apply(file: str | os.PathLike[str], *, data: Data = None) -> Applied:
    """Declare the crawls of a TOML or YAML file. Each gets exactly those options, and a new one is due at once."""
    submissions, settings, outcomes = read_declarations(file), Settings.load(data), Counter[str]()
    with closing(open_database(settings)) as database:
        for outcome, crawl, run in declare(database, submissions, is_local=not settings.redis_url):
            outcomes[outcome] += 1
            if outcome == "changed":
                _record(Found(settings, database, crawl, run))
        is_up = database.read(cluster.is_anyone_up)
    return Applied(new=outcomes["new"], changed=outcomes["changed"], same=outcomes["same"], has_scheduler=is_up)


def unschedule(name: str | None = None, *, data: Data = None) -> Status:
    """Take a crawl's schedule away, and start nothing."""

    def write(db: Session) -> Found:
        crawl = crawls.get(db, found.crawl.id, lock=True) or found.crawl
        if crawl.next_at is None:
            raise UsageError(f"{crawl.name!r} has no schedule.")
        options = {name: value for name, value in crawl.options.items() if name not in ("every", "at", *BUDGETS)}
        crawls.save(db, crawl := replace(crawl, options=options, next_at=None), None)
        run = runs.latest(db, crawl.id) or found.run
        if run.state == RunState.SCHEDULED:
            run = runs.change(db, run.id, note="Its schedule was taken away before it began.")
        return found._replace(crawl=crawl, run=run)

    with finding(name, data, only_if_sole=True) as found:
        _record(found := found.database.write(write))
        return found.database.read(status_of, found.settings, found.crawl, found.run)


def _record(found: Found) -> None:
    """Bring the store and the index into line with changed options."""
    settings, database, crawl, run = found
    if run.state == RunState.SCHEDULED:
        return
    record_start(find_store(settings, database), crawl, run, database.now())
    if run.is_local:
        catch_up(settings, database, run)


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
