"""Check everything that a crawl stands on, and say how to mend what is wrong."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Literal

from typing_extensions import TypedDict

from crawler.api.lookup import Data, has_database
from crawler.core.errors import CrawlerError, NoBrowserError
from crawler.core.quantities import show_size
from crawler.core.settings import LOCAL_REDIS, Settings, without_password
from crawler.core.states import Stage
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import find_losses
from crawler.engine.workers import missing_workers, worker_hint
from crawler.models import cluster, crawls
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.store.folder import FolderStore

_LITTLE_ROOM = 10**9
State = Literal["ok", "note", "fault"]
Verdict = tuple[State, str]


class Check(TypedDict):
    part: str
    state: State  # A note is something that only some crawls need.
    message: str


def doctor(*, data: Data = None) -> list[Check]:
    """Try the database, the store and its segments, Redis, the workers and the browser. No site is asked."""
    with ExitStack() as stack:
        return list(_checks(Settings.load(data), data, stack))


def _checks(settings: Settings, data: Data, stack: ExitStack) -> Iterator[Check]:
    opened: list[Database] = []

    def database() -> Verdict:
        if not has_database(settings):
            return _new_folder(settings)
        (found := stack.enter_context(closing(open_database(settings)))).write(cluster.identity)
        opened.append(found)
        if settings.redis_url and not settings.database_url:
            return "ok", f"{found.name}, because CRAWLER_DATABASE_URL is not set"
        return "ok", found.name

    yield _check("database", database)
    if opened:
        store = _check("store", lambda: _store(settings, opened[0]))
        yield store
        if store["state"] != "fault":
            yield _check("segments", lambda: _segments(settings, opened[0], data))
    has_workers = bool(opened and opened[0].read(cluster.served_queues))
    yield (broker := _check("redis", lambda: _redis(settings, has_workers=has_workers)))
    if opened and (settings.redis_url or has_workers) and broker["state"] != "fault":
        yield _check("workers", lambda: _workers(settings, opened[0]))
    yield _check("browser", _browser)


def _check(part: str, work: Callable[[], Verdict]) -> Check:
    try:
        state, message = work()
    except CrawlerError as error:
        state, message = "note" if isinstance(error, NoBrowserError) else "fault", str(error)
    return Check(part=part, state=state, message=message)


def _new_folder(settings: Settings) -> Verdict:
    nearest = next(each for each in (settings.data, *settings.data.parents) if os.path.exists(each))  # noqa: PTH110
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return "ok", f"The first crawl will make SQLite and a store in {settings.data}"
    return "fault", f"{settings.data} cannot be made. Name another folder with --data."


def _store(settings: Settings, database: Database) -> Verdict:
    store, name = find_store(settings, database), f".check-{os.urandom(6).hex()}"
    store.put(name, b"check")
    is_sound = store.get(name) == b"check"
    store.remove(name)
    if not is_sound:
        return "fault", f"{store} does not give back what it is given. Name another with CRAWLER_STORE_URL."
    if not isinstance(store, FolderStore):
        return "ok", str(store)
    free = shutil.disk_usage(store.root).free
    return "note" if free < _LITTLE_ROOM else "ok", f"{store}, with {show_size(free)} free"


def _segments(settings: Settings, database: Database, data: Data) -> Verdict:
    store = find_store(settings, database)
    faults = []
    for name in database.read(crawls.names):
        crawl = database.read(crawls.named, name)
        if not crawl:  # It has just been deleted.
            continue
        losses = find_losses(database, store, crawl)
        if losses.count:
            faults.append(losses.describe(data))
    if faults:
        return "fault", "\n".join(faults)
    return "ok", "The store has a response for every page"


def _redis(settings: Settings, *, has_workers: bool) -> Verdict:
    if not settings.redis_url and has_workers:
        return (
            "note",
            f"To hand crawls to the workers that are up, set CRAWLER_REDIS_URL. Their default is {LOCAL_REDIS}",
        )
    if not settings.redis_url:
        return "ok", "None is needed: without CRAWLER_REDIS_URL, crawls run on this machine"
    from crawler.bus import broker

    for url in filter(None, (settings.redis_url, settings.seen_url)):
        broker.check(url)
    return "ok", without_password(settings.redis_url)


def _workers(settings: Settings, database: Database) -> Verdict:
    served = database.read(cluster.served_queues)
    if settings.redis_url:
        from crawler.bus.celery_app import check_peers, redis_bus

        check_peers(bus := redis_bus(settings), database, is_worker=False)
        if served and not bus.peers_database():
            return (
                "fault",
                "They use another Redis, unless this one was emptied just now. Set CRAWLER_REDIS_URL as they do.",
            )
    if missing := database.read(missing_workers):
        return "fault", "\n".join([*map(worker_hint, missing), "Unfinished crawls will then go on by themselves."])
    return "ok", "On " + ", ".join(stage for stage in Stage if stage in served)


def _browser() -> Verdict:
    from crawler.core.options import Options
    from crawler.net.browser import Browser, find_browser
    from crawler.net.relay import Answer, Relay

    path, options, url = find_browser(), Options(), "https://doctor.invalid/"
    page = Answer(
        200, {"content-type": "text/html"}, b"<body><script>document.write('sum' + 42, ' x'.repeat(99))</script>"
    )
    with closing(Browser()) as browser:
        rendered = browser.render(
            url, page, Relay(url, options, None, None, browser.scripts, "", trusted=False), options
        )
    if b"sum42" not in rendered.dom:
        return "note", f"{path} does not render: {rendered.fault}. Name another with CRAWLER_BROWSER."
    return "ok", path
