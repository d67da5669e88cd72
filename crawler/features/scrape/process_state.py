"""What all the scrapes of one process share."""

import atexit
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from crawler.core.settings import Settings
from crawler.features.scrape.caches import MemoryCache
from crawler.models.database import Database
from crawler.models.schema import open_database

if TYPE_CHECKING:
    from crawler.net.browser import Browser


class ProcessState:
    """The memory cache, the locks and the browser.

    `scrape` is a plain function that any thread may call, so no caller could own these. Yet calls must find each
    other's answers, and keep to a host's concurrency together.
    """

    def __init__(self) -> None:
        self.answers = MemoryCache()
        self.history_lock = threading.Lock()  # Held while a SiteHistory is read and written back.

        self._lock = threading.Lock()
        self._semaphores: WeakValueDictionary[tuple[str, int], threading.Semaphore] = WeakValueDictionary()
        self._browser: Browser | None = None

        self._database_lock = threading.Lock()  # The first to open a database creates it.
        self._spare_folder: tempfile.TemporaryDirectory[str] | None = None

    def semaphore(self, name: str, slots: int) -> threading.Semaphore:
        """The same one for all who give this name and number, for as long as any of them keeps it."""
        with self._lock:
            return self._semaphores.setdefault((name, slots), threading.Semaphore(slots))

    def browser(self) -> "Browser":
        from crawler.net.browser import Browser

        with self._lock:
            if self._browser is None:
                self._browser = Browser()
                atexit.register(self._browser.close)
            return self._browser

    def open_database(self, settings: Settings) -> Database:
        with self._database_lock:
            return open_database(settings)

    def open_spare_database(self) -> Database:
        """Open one that only this process uses, and that ends with it."""
        with self._database_lock:
            if self._spare_folder is None:
                self._spare_folder = tempfile.TemporaryDirectory(prefix="crawler-", ignore_cleanup_errors=True)
            return open_database(Settings(Path(self._spare_folder.name)))


_state = ProcessState()


def process_state() -> ProcessState:
    return _state
