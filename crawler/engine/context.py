"""What one process needs to run the stages. Each runner builds its own."""

import os
import socket
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from crawler.bus.base import Bus, SeenFilter
from crawler.core.errors import UsageError
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.engine.run_context import RunContext
from crawler.models import cluster
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.store.base import ID_FILE, Store, open_store

_VIEWS, _VIEW_LIFETIME = 1000, 120.0
_BESIDE_SQLITE = ""  # Recorded in place of a path, so that a data folder can be moved.


@dataclass
class WorkerContext:
    settings: Settings
    db: Database
    bus: Bus
    owner: str = field(default_factory=lambda: f"{socket.gethostname()}/{os.getpid()}")
    crawl_filter: CrawlFilter = field(default_factory=CrawlFilter.cluster)
    seen_filter: SeenFilter | None = None  # Without one, the database is asked about every new link.
    turn: float = float("inf")  # Seconds after which a loop returns, so that other tasks get a go.
    linger: float = 1.0  # Seconds that an idle loop waits for more.
    grace: float = 1.0  # Seconds for the requests under way when it is told to stop.
    stopping: Callable[[], bool] = lambda: False
    watchdog: Callable[[float | None], None] = lambda _: None  # Ends the process unless called again in time.
    _run_contexts: dict[int, RunContext] = field(default_factory=dict)

    @cached_property
    def store(self) -> Store:
        return find_store(self.settings, self.db)

    def run_context(self, db: Session, run: Run) -> RunContext:
        """The run's crawl as this process knows it, read again if it has changed."""
        run_context = self._run_contexts.pop(run.id, None)
        if run_context is None or run_context.run.epoch != run.epoch:
            run_context = RunContext(db, run)
        run_context.refresh(db, run)
        self._run_contexts[run.id] = run_context
        for run_id, old in list(self._run_contexts.items()):  # The least lately used come first.
            if len(self._run_contexts) <= _VIEWS and old.used_at > db.now - _VIEW_LIFETIME:
                break
            del self._run_contexts[run_id]
        return run_context


def find_store(settings: Settings, database: Database) -> Store:
    """The first process to need a store records where it is, and every other checks that it sees the same one."""

    def at(location: str) -> Store:
        return open_store(settings.store_url or location or str(settings.data / "store"))

    def establish(db: Session) -> None:
        location = str(at("")) if settings.store_url or db.postgres else _BESIDE_SQLITE
        if cluster.establish(db, "store", location):
            store = at(location)
            identity = store.get(ID_FILE) or uuid.uuid4().hex.encode()
            store.put(ID_FILE, identity)
            cluster.establish(db, "store_id", identity.decode())

    if database.read(cluster.fact, "store") is None:
        database.write(establish)
    recorded = database.read(cluster.fact, "store") or ""
    store = at(recorded)
    if (store.get(ID_FILE) or b"").decode() != database.read(cluster.fact, "store_id"):
        raise UsageError(
            f"{store} is not the store of {database.name}, which was made at {recorded or settings.data / 'store'}. "
            "Set CRAWLER_STORE_URL to where this machine sees that store, or CRAWLER_DATABASE_URL to its database."
        )
    return store
