"""A fast, polite web crawler that never loses a URL.

The names in `__all__` are the public ones. They are loaded on first use, so that the command starts quickly
and one machine never imports Celery.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from crawler.api.async_crawl import acrawl
    from crawler.api.control import cancel, pause, release, resume, retry
    from crawler.api.crawl import crawl
    from crawler.api.queries import list_crawls, status, why
    from crawler.api.status import Status
    from crawler.api.why import Explanation
    from crawler.bus.celery_app import app
    from crawler.core.errors import CrawlerError, ListChangedError, NotFoundError, UnavailableError, UsageError
    from crawler.core.option_types import CrawlOptions, ReparseOptions, ScrapeOptions, SharedWatchOptions, WatchOptions
    from crawler.core.request import Request
    from crawler.core.results import Change, Preview, Result, Results
    from crawler.engine.pages.records import Record, Version
    from crawler.extract.page import Page, Part
    from crawler.features.audit.api import report, write_report
    from crawler.features.changes.api import changes, confirm, diff
    from crawler.features.chunks.api import chunks
    from crawler.features.chunks.records import Chunk, ChunkChange
    from crawler.features.exports.api import export, history, items, pages
    from crawler.features.recovery.api import rebuild, reparse
    from crawler.features.recovery.checks import doctor
    from crawler.features.retention.api import delete, prune
    from crawler.features.schedules.api import apply, unschedule
    from crawler.features.scrape.api import scrape
    from crawler.features.scrape.results import Scrape
    from crawler.features.search.api import search
    from crawler.features.search.publication import publish, reindex, unpublish
    from crawler.features.watches.api import (
        WatchStatus,
        accept_watch,
        add_watch,
        add_watches,
        list_watches,
        remove_watch,
        watch,
    )
    from crawler.tasks.work import start
    from crawler.tasks.workflow import run

__all__ = [
    "Change",
    "Chunk",
    "ChunkChange",
    "CrawlOptions",
    "CrawlerError",
    "Explanation",
    "ListChangedError",
    "NotFoundError",
    "Page",
    "Part",
    "Preview",
    "Record",
    "ReparseOptions",
    "Request",
    "Result",
    "Results",
    "Scrape",
    "ScrapeOptions",
    "SharedWatchOptions",
    "Status",
    "UnavailableError",
    "UsageError",
    "Version",
    "WatchOptions",
    "WatchStatus",
    "accept_watch",
    "acrawl",
    "add_watch",
    "add_watches",
    "app",
    "apply",
    "cancel",
    "changes",
    "chunks",
    "confirm",
    "crawl",
    "delete",
    "diff",
    "doctor",
    "export",
    "history",
    "items",
    "list_crawls",
    "list_watches",
    "pages",
    "pause",
    "prune",
    "publish",
    "rebuild",
    "reindex",
    "release",
    "remove_watch",
    "reparse",
    "report",
    "resume",
    "retry",
    "run",
    "scrape",
    "search",
    "start",
    "status",
    "unpublish",
    "unschedule",
    "watch",
    "why",
    "write_report",
]

_NAMES_BY_MODULE = {
    "api.async_crawl": ("acrawl",),
    "api.control": ("cancel", "pause", "release", "resume", "retry"),
    "api.crawl": ("crawl",),
    "api.queries": ("list_crawls", "status", "why"),
    "api.status": ("Status",),
    "api.why": ("Explanation",),
    "bus.celery_app": ("app",),
    "core.errors": ("CrawlerError", "ListChangedError", "NotFoundError", "UnavailableError", "UsageError"),
    "core.option_types": ("CrawlOptions", "ReparseOptions", "ScrapeOptions", "SharedWatchOptions", "WatchOptions"),
    "core.request": ("Request",),
    "core.results": ("Change", "Preview", "Result", "Results"),
    "engine.pages.records": ("Record", "Version"),
    "extract.page": ("Page", "Part"),
    "features.audit.api": ("report", "write_report"),
    "features.changes.api": ("changes", "confirm", "diff"),
    "features.chunks.api": ("chunks",),
    "features.chunks.records": ("Chunk", "ChunkChange"),
    "features.exports.api": ("export", "history", "items", "pages"),
    "features.recovery.api": ("rebuild", "reparse"),
    "features.recovery.checks": ("doctor",),
    "features.retention.api": ("delete", "prune"),
    "features.schedules.api": ("apply", "unschedule"),
    "features.scrape.api": ("scrape",),
    "features.scrape.results": ("Scrape",),
    "features.search.api": ("search",),
    "features.search.publication": ("publish", "reindex", "unpublish"),
    "features.watches.api": (
        "WatchStatus",
        "accept_watch",
        "add_watch",
        "add_watches",
        "list_watches",
        "remove_watch",
        "watch",
    ),
    "tasks.work": ("start",),
    "tasks.workflow": ("run",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return _load(module, name)
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")


def _load(module: str, name: str) -> Any:
    try:
        value = getattr(import_module(f"crawler.{module}"), name)
    except AttributeError as error:  # Celery would take it to mean that there is no app, and hide it.
        raise ImportError(f"crawler.{name} could not be loaded") from error
    globals()[name] = value  # Python then finds it without asking again.
    return value


def __dir__() -> list[str]:
    return __all__
