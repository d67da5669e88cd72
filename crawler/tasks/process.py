"""What each process of a worker builds for itself, and the little that it shares with its parent."""

import mmap
import os
import socket
import threading

from crawler.bus.celery_app import app, redis_bus
from crawler.core.processes import tune_memory
from crawler.core.settings import Settings
from crawler.core.watchdog import watchdog
from crawler.engine.context import WorkerContext
from crawler.models.schema import open_database

TURN = 10.0
FAMILY = f"{socket.gethostname()}/{os.urandom(6).hex()}/"  # Begins the name of each lease in this worker.
_PARENT = os.getpid()
_local = threading.local()
# Celery does not tell a pool's children of a warm shutdown, but they inherit this memory.
_stopping = mmap.mmap(-1, 1)


def stop_all() -> None:
    _stopping[0] = 1


def context() -> WorkerContext:
    if getattr(_local, "pid", None) != os.getpid():
        # A process that serves both queues may be waiting for work that only it can make.
        settings, linger = Settings.load(), 0.5 if len(app.amqp.queues.consume_from) == 1 else 0.02
        bus = redis_bus(settings)
        made = WorkerContext(
            settings,
            open_database(settings),
            bus,
            f"{FAMILY}{os.getpid()}/",
            seen_filter=bus,
            turn=TURN,
            linger=linger,
            grace=30,
        )
        made.stopping = lambda: bool(_stopping[0]) or (os.getpid() != _PARENT and os.getppid() != _PARENT)
        if os.getpid() != _PARENT:  # Only a process that the pool would replace may end itself.
            made.watchdog = watchdog
            tune_memory()
        _local.context, _local.pid = made, os.getpid()
    return _local.context  # type: ignore[no-any-return]
