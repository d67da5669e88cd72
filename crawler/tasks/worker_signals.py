"""What happens as a Celery worker starts and stops."""

import logging
import os
from typing import Any

from celery import signals

from crawler.bus.celery_app import app
from crawler.core.errors import CrawlerError
from crawler.core.logs import use_chosen_format
from crawler.tasks.maintenance import MaintenanceThread
from crawler.tasks.process import worker_state


class _WorkerLifecycle:
    """Carries the maintenance thread from one signal to the next. There is one, as signals are process-wide."""

    def __init__(self) -> None:
        self._maintenance: MaintenanceThread | None = None

    def on_init(self, sender: Any, **_: Any) -> None:
        if sender.app is not app:  # Signals reach every app's workers.
            return
        try:
            self._maintenance = MaintenanceThread(f"{sender.hostname}/{os.getpid()}")
        except CrawlerError as error:
            raise SystemExit(f"crawler: {error}") from None

    def on_ready(self, **_: Any) -> None:
        if self._maintenance:
            self._maintenance.start()

    def on_shutting_down(self, **_: Any) -> None:
        worker_state().stop_all()

    def on_shutdown(self, **_: Any) -> None:
        if self._maintenance:
            self._maintenance.stop()


def _format_logs(logger: logging.Logger, **_: Any) -> None:
    use_chosen_format(logger)


_lifecycle = _WorkerLifecycle()
signals.worker_init.connect(_lifecycle.on_init)
signals.worker_ready.connect(_lifecycle.on_ready)
signals.worker_shutting_down.connect(_lifecycle.on_shutting_down)
signals.worker_shutdown.connect(_lifecycle.on_shutdown)
signals.after_setup_logger.connect(_format_logs)
signals.after_setup_task_logger.connect(_format_logs)
