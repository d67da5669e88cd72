"""A thread in each worker's main process, which does the upkeep. Celery's own timer stops while Redis is away."""

import logging
import os
import threading
import time
from typing import Any

from celery import signals

from crawler.bus import broker
from crawler.bus.celery_app import app, check_peers, redis_bus
from crawler.core.errors import CrawlerError
from crawler.core.logs import use_chosen_format
from crawler.core.settings import LOCAL_REDIS, Settings
from crawler.core.states import RunState
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import end_lease
from crawler.engine.maintenance import maintain
from crawler.engine.workers import missing_workers, worker_hint
from crawler.extensions import EXTENSIONS
from crawler.features.search.index.index_cache import clear_unused
from crawler.models import cluster, consumers, leases, runs
from crawler.models.consumers import ConsumerName
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.tasks import process
from crawler.tasks.flower_events import FlowerEvents

log = logging.getLogger(__name__)
_TICK = 1.0
_BEAT_TICKS, _TIDY_TICKS = 4, 60
_REPEAT = 60.0  # Seconds before the same complaint is logged again.


class MaintenanceThread:
    def __init__(self, name: str) -> None:
        settings = Settings.load()
        broker.check(settings.redis_url or LOCAL_REDIS)
        self._name, self._bus = name, redis_bus(settings)
        self._context = WorkerContext(settings, open_database(settings), self._bus)
        check_peers(self._bus, self._context.db, is_worker=True)
        self.summary = f"Using {self._context.db.name} and the store {self._context.store}"
        self._board = FlowerEvents(self._context, name)
        self._stop, self._busy = threading.Event(), threading.Lock()
        self._said: dict[str, float] = {}
        self._pid = os.getpid()
        # The pool forks at any time, and a child must inherit neither a connection nor a lock in use.
        os.register_at_fork(before=self._rest, after_in_parent=self._busy.release, after_in_child=self._busy.release)

    def run(self) -> None:
        ticks = 0
        while not self._stop.wait(_TICK * bool(ticks)):
            with self._busy:
                try:
                    if ticks % _BEAT_TICKS == 0:
                        self._beat(complain=ticks > 0)
                    if ticks % _TIDY_TICKS == 0:
                        clear_unused(
                            self._context.settings.cache,
                            lambda: self._context.db.read(consumers.crawl_uids, ConsumerName.INDEX),
                        )
                    bury_children(self._context.db)
                    maintain(self._context, EXTENSIONS)
                    self._board.update()
                except CrawlerError as error:
                    self._say(str(error))
                except Exception:
                    log.exception("Upkeep failed")
            ticks += 1

    def stop(self) -> None:
        self._stop.set()
        with self._busy:
            try:
                self._context.db.write(cluster.leave, self._name)
                if not self._context.db.read(cluster.served_queues):
                    self._bus.forget_database()
            except CrawlerError as error:
                self._say(str(error))

    def _beat(self, *, complain: bool) -> None:
        database = self._context.db
        database.write(cluster.beat, self._name, list(app.amqp.queues.consume_from))
        lately = database.read(runs.on_cluster, database.now() - 2 * _BEAT_TICKS * _TICK)
        for run in lately:
            if run.times.ended_at:
                self._bus.forget_seen(run.epoch)
        if complain and any(run.state == RunState.RUNNING for run in lately):
            for queue in database.read(missing_workers):
                self._say(worker_hint(queue))
        check_peers(self._bus, database, is_worker=True)

    def _rest(self) -> None:
        self._busy.acquire()
        if os.getpid() == self._pid:
            self._context.db.close()

    def _say(self, complaint: str) -> None:
        if time.monotonic() - self._said.get(complaint, -_REPEAT) >= _REPEAT:
            self._said[complaint] = time.monotonic()
            log.warning("%s", complaint)


def bury_children(database: Database) -> None:
    """The work of a process known to be dead need not wait for its lease to run out."""
    for lease, owner in database.read(leases.owners, process.FAMILY).items():
        try:
            os.kill(int(owner.split("/")[-2]), 0)
        except (ProcessLookupError, PermissionError):  # With the second, its id has gone to another user's process.
            end_lease(database, lease, lost=True)


_keepers: list[MaintenanceThread] = []


@signals.after_setup_logger.connect  # type: ignore[untyped-decorator]
@signals.after_setup_task_logger.connect  # type: ignore[untyped-decorator]
def _format_logs(logger: logging.Logger, **_: Any) -> None:
    use_chosen_format(logger)


@signals.worker_init.connect  # type: ignore[untyped-decorator]
def _check(sender: Any, **_: Any) -> None:
    if sender.app is not app:  # Signals reach every app's workers.
        return
    try:
        _keepers.append(MaintenanceThread(f"{sender.hostname}/{os.getpid()}"))
    except CrawlerError as error:
        raise SystemExit(f"crawler: {error}") from None


@signals.worker_ready.connect  # type: ignore[untyped-decorator]
def _begin(**_: Any) -> None:
    for keeper in _keepers:
        log.warning("%s", keeper.summary)  # A worker's default level shows nothing less.
        threading.Thread(target=keeper.run, name="keeper", daemon=True).start()


@signals.worker_shutting_down.connect  # type: ignore[untyped-decorator]
def _drain(**_: Any) -> None:
    process.stop_all()


@signals.worker_shutdown.connect  # type: ignore[untyped-decorator]
def _leave(**_: Any) -> None:
    for keeper in _keepers:
        keeper.stop()
