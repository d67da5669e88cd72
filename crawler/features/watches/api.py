"""Add, list, remove and follow watches."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, Unpack

from typing_extensions import TypedDict

from crawler.api.cursors import Slice, cursor_for, position_in
from crawler.api.lookup import Data, has_database
from crawler.core.chunks import chunks
from crawler.core.credentials import masked
from crawler.core.errors import NotFoundError, UsageError
from crawler.core.option_types import SharedWatchOptions, WatchOptions
from crawler.core.options import WATCHES, unknown_option
from crawler.core.results import Change
from crawler.core.settings import Settings
from crawler.core.times import iso_time
from crawler.engine.runs.submission import submit
from crawler.features.watches import registry, sql, watch_config, witnesses
from crawler.features.watches.follow import follow
from crawler.features.watches.sql import Watch
from crawler.features.watches.standing_run import latest_run, local_runner, open_watches, start_run
from crawler.features.watches.target import SHARED, StoredTarget
from crawler.models import crawls
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
_TARGETS_PER_TRANSACTION = 500
_SERVE_EVERY = 0.5  # Seconds between two looks at the workers.


class WatchStatus(TypedDict):
    """A watch's options, and how its polls have gone."""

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


def add_watch(url: str, *, data: Data = None, **options: Unpack[WatchOptions]) -> WatchStatus:
    """Watch a URL, with the options of `crawler watch add`. A watch of the same name is replaced."""
    settings = Settings.load(data)
    target = watch_config.checked_target({"url": url, **options})
    return store_targets(settings, [target], shared={})[0]


def add_watches(targets: str | os.PathLike[str], *, data: Data = None) -> list[WatchStatus]:
    """Watch all that a YAML or TOML file lists. The whole file is checked first."""
    file = watch_config.read_targets(targets)
    return store_targets(Settings.load(data), file.targets, file.shared)


def list_watches(*, data: Data = None) -> list[WatchStatus]:
    """All the watches, in the order of their names."""
    return _statuses_after("", sql.NO_LIMIT, data)


def watch_slice(cursor: str | None, limit: int, *, data: Data = None) -> Slice[WatchStatus]:
    """Up to `limit` watches from the cursor on, with the cursor for those that follow."""
    last_name = position_in(cursor, str) if cursor else ""
    statuses = _statuses_after(last_name, limit + 1, data)
    next_cursor = None
    if len(statuses) > limit:
        next_cursor = cursor_for(statuses[limit - 1]["name"])
    return {"items": statuses[:limit], "cursor": next_cursor}


def find_watch(name: str, *, data: Data = None) -> WatchStatus | None:
    """The watch of that name, if there is one."""
    try:
        with open_watches(Settings.load(data)) as (database, _):
            return _status_of(_named(database, (name,))[0])
    except NotFoundError:
        return None


def remove_watch(*names: str, data: Data = None) -> None:
    """Stop watching. The changes so far stay in the feed."""
    with open_watches(Settings.load(data)) as (database, crawl):
        database.write(registry.remove, crawl.id, _named(database, names))


def accept_watch(*names: str, data: Data = None) -> None:
    """Take what seems to be a wall for the page itself. The next poll reports it as a change."""
    with open_watches(Settings.load(data)) as (database, _):
        database.write(_accept, _named(database, names))


def watch(
    *, once: bool = False, only_due: bool = False, data: Data = None, **options: Unpack[SharedWatchOptions]
) -> Iterator[Change]:
    """Poll the watches and give their changes, for as long as it is read. `options` are those that all watches share.

    With `once`, it ends when each has been polled, or with `only_due` each whose time has come. On a cluster the
    workers poll all the time, and this only follows them.
    """
    if only_due and not once:
        raise UsageError("--only-due goes with --once.")
    settings = Settings.load(data)
    shared = {name: value for name, value in options.items() if value is not None}
    unknown = [name for name in shared if name not in SHARED and name != "reset"]
    if unknown:
        raise UsageError(unknown_option(unknown[0], SHARED, "crawler watch run"))

    # Mistakes are raised here, and not when the first change is read.
    with open_watches(settings):
        submit(urls=None, arguments={"name": WATCHES, **shared}, is_standing=True)
    return follow(settings, shared, once=once, only_due=only_due)


def store_targets(
    settings: Settings, targets: list[StoredTarget], shared: dict[str, Any], *, may_be_private: bool = True
) -> list[WatchStatus]:
    """Add or replace checked watches, and set the options that all watches share."""
    with closing(open_database(settings)) as database:
        run = latest_run(database)
        is_cluster = bool(settings.redis_url)
        if not run or shared or (is_cluster and run.is_local):
            stays_single = bool(run and run.plan.single) and not is_cluster
            run = start_run(settings, database, shared, once=stays_single)

        for chunk in chunks(targets, _TARGETS_PER_TRANSACTION):
            database.write(registry.store, run, chunk, total=len(targets), may_be_private=may_be_private)

        names = [target["name"] for target in targets]
        watches = database.read(sql.named, names)
        return [_status_of(watches[name]) for name in names]


def shared_options(settings: Settings) -> dict[str, Any]:
    """The options that all watches share, with their secrets masked."""
    if not has_database(settings):
        return {}
    with closing(open_database(settings)) as database:
        crawl = database.read(crawls.named, WATCHES)
    return masked(crawl.options) if crawl else {}


def serve_watches(settings: Settings, is_wanted: Callable[[], bool]) -> None:
    """Poll the watches on this machine for as long as that is wanted, unless another process is doing so."""
    with closing(open_database(settings)) as database, local_runner(settings) as runner:
        if not runner or not runner.prepare():
            return
        run = start_run(settings, database, shared={}, once=False, unattended=True)
        while is_wanted():
            runner.serve(run.crawl_id)
            time.sleep(_SERVE_EVERY)


def _accept(db: Session, watches: list[Watch]) -> None:
    for watch in watches:
        if not witnesses.accept(db, watch):
            raise UsageError(f"The watch {watch.name!r} has no wall to accept. `crawler watch list` shows its state.")


def _named(database: Database, names: tuple[str, ...]) -> list[Watch]:
    """Raises NotFoundError unless each name is that of a watch."""
    storable = [name for name in names if not _UNSTORABLE.search(name)]
    watches = database.read(sql.named, storable)
    for name in names:
        if name not in watches:
            raise NotFoundError(f"There is no watch named {name!r}. `crawler watch list` shows them.")
    return list(watches.values())


def _statuses_after(name: str, limit: int, data: Data) -> list[WatchStatus]:
    settings = Settings.load(data)
    if not has_database(settings):
        return []
    with closing(open_database(settings)) as database:
        return [_status_of(watch) for watch in database.read(sql.after, name, limit)]


def _status_of(watch: Watch) -> WatchStatus:
    options = masked(json.loads(watch.target))
    url = options.pop("url")
    del options["name"]
    return WatchStatus(
        name=watch.name,
        url=url,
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
