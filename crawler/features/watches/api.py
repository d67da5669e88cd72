"""Watches: single pages, feeds and JSON APIs, each polled as often as it changes."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from typing_extensions import TypedDict

from crawler.api.cursors import Slice, cursor_for, position_in
from crawler.api.local_runner import Runner
from crawler.api.lookup import Data, Found, has_database
from crawler.core.chunks import chunks
from crawler.core.credentials import masked
from crawler.core.errors import CrawlerError, NotFoundError, UnavailableError, UsageError
from crawler.core.options import WATCHES, unknown_option
from crawler.core.results import Change
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState, State
from crawler.core.times import iso_time
from crawler.engine.context import find_store
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.engine.workers import missing_workers, worker_hint
from crawler.features.changes.feed import Feed
from crawler.features.watches import polls as polling
from crawler.features.watches import sql as watches
from crawler.features.watches import watch_config, witnesses
from crawler.features.watches.sql import Watch
from crawler.features.watches.target import SHARED
from crawler.models import crawls, endings, frontier, runs, sites, webhook_calls
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

Path = str | os.PathLike[str]
_FIXED = {"index": False, "keep_bodies": False, "sitemaps": False, "retries": 1}
_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
_ALL = 2**31 - 1
_POLL = 0.1
_TOO_LONG = 15.0  # To wait for a host that is resting, when each watch is polled once.
_LONGEST = 900.0  # To wait for another process to poll them.


class WatchStatus(TypedDict):
    name: str
    url: str
    interval: float
    next_at: str | None
    polled_at: str | None
    changed_at: str | None
    polls: int
    changes: int
    failures: int
    note: str | None
    fingerprint: str | None
    options: dict[str, Any]


def add_watch(url: str, *, data: Data = None, **options: Any) -> WatchStatus:
    """Watch a URL, with the options of `crawler watch add`. A watch of the same name is replaced."""
    return store_targets(Settings.load(data), [watch_config.checked_target({"url": url, **options})], {})[0]


def add_watches(targets: Path, *, data: Data = None) -> list[WatchStatus]:
    """Watch all that a YAML or TOML file lists. The whole file is checked first."""
    shared, found = watch_config.read_targets(targets)
    return store_targets(Settings.load(data), found, shared)


def list_watches(*, data: Data = None) -> list[WatchStatus]:
    """By name."""
    return watches_after("", _ALL, data)


def watches_after(after: str, limit: int, data: Data) -> list[WatchStatus]:
    if not has_database(settings := Settings.load(data)):
        return []
    with closing(open_database(settings)) as database:
        return [_status(watch) for watch in database.read(watches.after, after, limit)]


def remove_watch(*names: str, data: Data = None) -> None:
    """Its changes stay in the feed."""
    with _opened(Settings.load(data)) as (_, database, crawl, _):
        database.write(watch_config.remove, crawl.id, _named(database, names))


def accept_watch(*names: str, data: Data = None) -> None:
    """Take what seems to be a wall for the page itself. The next poll reports it as a change."""
    with _opened(Settings.load(data)) as (_, database, _, _):
        database.write(_accept, _named(database, names))


def _accept(db: Session, some: list[Watch]) -> None:
    for each in some:
        if not witnesses.accept(db, each):
            raise UsageError(f"The watch {each.name!r} has no wall to accept. `crawler watch list` shows its state.")


def _named(database: Database, names: tuple[str, ...]) -> list[Watch]:
    found = database.read(watches.named, [name for name in names if not _UNSTORABLE.search(name)])
    for name in names:
        if name not in found:
            raise NotFoundError(f"There is no watch named {name!r}. `crawler watch list` shows them.")
    return list(found.values())


def watch(*, once: bool = False, only_due: bool = False, data: Data = None, **options: Any) -> Iterator[Change]:
    """Poll the watches and give their changes, for as long as it is read. `options` are those that all watches share.

    With `once`, it ends when each has been polled, or with `only_due` each whose time has come. On a cluster the
    workers poll all the time, and this only follows them.
    """
    if only_due and not once:
        raise UsageError("--only-due goes with --once.")
    settings, shared = Settings.load(data), {name: value for name, value in options.items() if value is not None}
    for name in shared.keys() - {*SHARED, "reset"}:
        raise UsageError(unknown_option(name, SHARED, "crawler watch run"))
    with _opened(settings):
        submit(None, {"name": WATCHES, **shared}, is_standing=True)
    return _follow(settings, shared, once=once, only_due=only_due)


def store_targets(
    settings: Settings, targets: list[dict[str, Any]], shared: dict[str, Any], *, may_be_private: bool = True
) -> list[WatchStatus]:
    with closing(open_database(settings)) as database:
        crawl = database.read(crawls.named, WATCHES)
        run = database.read(runs.latest, crawl.id) if crawl else None
        if not run or shared or (settings.redis_url and run.is_local):
            run = _start(settings, database, shared, once=bool(run and run.plan.single and not settings.redis_url))
        for chunk in chunks(targets, 500):
            database.write(watch_config.store, run, chunk, len(targets), may_be_private=may_be_private)
        found = database.read(watches.named, [target["name"] for target in targets])
        return [_status(found[target["name"]]) for target in targets]


def shared_options(settings: Settings) -> dict[str, Any]:
    if not has_database(settings):
        return {}
    with closing(open_database(settings)) as database:
        return masked(crawl.options) if (crawl := database.read(crawls.named, WATCHES)) else {}


def serve_watches(settings: Settings, is_wanted: Callable[[], bool]) -> None:
    """Poll them on this machine for as long as that is wanted, unless another process is doing so."""
    with closing(open_database(settings)) as database, _runner(settings) as runner:
        if runner and runner.prepare():
            run = _start(settings, database, {}, once=False, unattended=True)
            while is_wanted():
                runner.serve(run.crawl_id)
                time.sleep(0.5)


def _start(
    settings: Settings,
    database: Database,
    shared: dict[str, Any],
    *,
    once: bool,
    force: bool = False,
    unattended: bool = False,
) -> Run:
    if not settings.redis_url:
        find_store(settings, database)
    submission = submit(None, {"name": WATCHES, **_FIXED, **shared}, is_standing=True)
    submission.single, submission.force = once, force
    return start(database, submission, is_local=not settings.redis_url, unattended=unattended).run


def _follow(settings: Settings, shared: dict[str, Any], *, once: bool, only_due: bool) -> Iterator[Change]:
    with _opened(settings) as (_, database, crawl, _), _runner(settings) as runner:
        feed, began = Feed(database, crawl), database.now()
        cursor, is_ours = feed.end(), bool(runner and runner.prepare())
        for queue in database.read(missing_workers) if settings.redis_url else ():
            raise CrawlerError(worker_hint(queue))
        # Whoever else is polling goes on afterwards, so its run must not become one that ends.
        run = _start(settings, database, shared, once=once and is_ours, force=not only_due, unattended=is_ours)
        # Noted even for a run that is to end, because another process may make it endless.
        awaited = database.write(_await, run, began if only_due else None) if once else {}
        while True:
            if runner:  # This takes over if the other process goes.
                runner.serve(crawl.id)
            try:
                is_over = once and database.read(_is_over, run.id, awaited, began)
                while is_over and is_ours and database.read(sites.given_up, crawl.id):
                    database.write(lambda db: polling.fail_blocked(db, runs.get(db, run.id) or run))
                end = feed.end()
                for change in feed.read(cursor):
                    yield change
                    cursor = end = change["cursor"] or cursor
                cursor = end
                if is_over and not database.read(webhook_calls.summary, crawl.id)[0]:
                    return
            except UnavailableError:
                if once:
                    raise
            time.sleep(_POLL)


def _await(db: Session, run: Run, due_by: float | None) -> dict[int, int]:
    """How many polls each of the chosen has had so far. An endless run is made to poll them now."""
    chosen = [each for each in watches.after(db, "", _ALL) if due_by is None or each.next_at <= due_by]
    if run.plan.endless:
        polling.queue(transaction := RunTransaction(db, run), chosen, due=0)
        transaction.close()
    return {each.id: each.polls for each in chosen}


def _is_over(db: Session, run_id: int, awaited: dict[int, int], began: float) -> bool:
    """Each has been polled, or its host must rest for longer than is worth waiting."""
    if not (run := runs.get(db, run_id)):
        raise CrawlerError("The watches have been deleted.")
    if run.state != RunState.RUNNING:
        return True
    if run.plan.single:
        return not run.counts.under_way and (endings.next_due(db, run) or 0) > db.now + _TOO_LONG
    left = [each for each in watches.get(db, awaited).values() if each.polls == awaited[each.id]]
    for polled in awaited.keys() - {each.id for each in left}:
        del awaited[polled]
    if not left or db.now > began + _LONGEST:
        return True
    is_waiting = all(row.state == State.QUEUED and not row.due for row in frontier.read(db, [w.url_id for w in left]))
    dues = [site.due for site in sites.get(db, {each.site_id for each in left}).values()]
    return is_waiting and db.now > began + _TOO_LONG and all(due and due > db.now + _TOO_LONG for due in dues)


@contextmanager
def _opened(settings: Settings) -> Iterator[Found]:
    if has_database(settings):
        with closing(open_database(settings)) as database:
            crawl = database.read(crawls.named, WATCHES)
            if crawl and (run := database.read(runs.latest, crawl.id)) and database.read(watches.after, "", 1):
                yield Found(settings, database, crawl, run)
                return
    raise NotFoundError("There are no watches. Add one with `crawler watch add URL`, or check --data.")


@contextmanager
def _runner(settings: Settings) -> Iterator[Runner | None]:
    runner = None if settings.redis_url else Runner(settings, WATCHES, 1)
    try:
        yield runner
    finally:
        if runner:
            runner.stop()


def _status(watch: Watch) -> WatchStatus:
    options = masked(json.loads(watch.target))
    del options["name"]
    return WatchStatus(
        name=watch.name,
        url=options.pop("url"),
        interval=round(watch.seconds, 2),
        next_at=iso_time(watch.next_at),
        polled_at=iso_time(watch.polled_at),
        changed_at=iso_time(watch.changed_at),
        polls=watch.polls,
        changes=watch.changes,
        failures=watch.failures,
        note=watch.note,
        fingerprint=watch.fingerprint.hex() if watch.fingerprint else None,
        options=options,
    )


def watch_slice(cursor: str | None, limit: int, *, data: Data = None) -> Slice[WatchStatus]:
    found = watches_after(position_in(cursor, str) if cursor else "", limit + 1, data)
    return {"items": found[:limit], "cursor": cursor_for(found[limit - 1]["name"]) if found[limit:] else None}
