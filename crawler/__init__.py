"""A fast, polite web crawler that never loses a URL.

The names in `__all__` are the public ones. They are loaded on first use, so that the command starts quickly
and one machine never imports Celery.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from crawler.api.auditing import report, write_report
    from crawler.api.control import cancel, delete, pause, release, resume, retry
    from crawler.api.crawling import crawl
    from crawler.api.diagnosing import doctor
    from crawler.api.exporting import export, history, pages
    from crawler.api.freshness import apply, changes, confirm, diff, prune, unschedule
    from crawler.api.indexing import publish, reindex, unpublish
    from crawler.api.reading import list_crawls, status, why
    from crawler.api.recovery import rebuild, reparse
    from crawler.api.scraping import scrape
    from crawler.api.searching import search
    from crawler.api.watching import (
        WatchStatus,
        accept_watch,
        add_watch,
        add_watches,
        list_watches,
        remove_watch,
        watch,
    )
    from crawler.core.errors import CrawlerError, ListChangedError, NotFoundError, UnavailableError, UsageError
    from crawler.core.results import Change, Result, Results
    from crawler.core.scrapes import Scrape
    from crawler.extract.page import Page
    from crawler.reports.status import Status
    from crawler.reports.why import Explanation
    from crawler.stages.records import Record, Version
    from crawler.tasks.celery_app import app
    from crawler.tasks.work import start

__all__ = [
    "Change",
    "CrawlerError",
    "Explanation",
    "ListChangedError",
    "NotFoundError",
    "Page",
    "Record",
    "Result",
    "Results",
    "Scrape",
    "Status",
    "UnavailableError",
    "UsageError",
    "Version",
    "WatchStatus",
    "accept_watch",
    "add_watch",
    "add_watches",
    "app",
    "apply",
    "cancel",
    "changes",
    "confirm",
    "crawl",
    "delete",
    "diff",
    "doctor",
    "export",
    "history",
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

_HOMES = {
    "api.auditing": ("report", "write_report"),
    "api.control": ("cancel", "delete", "pause", "release", "resume", "retry"),
    "api.crawling": ("crawl",),
    "api.diagnosing": ("doctor",),
    "api.exporting": ("export", "history", "pages"),
    "api.freshness": ("apply", "changes", "confirm", "diff", "prune", "unschedule"),
    "api.indexing": ("publish", "reindex", "unpublish"),
    "api.reading": ("list_crawls", "status", "why"),
    "api.recovery": ("rebuild", "reparse"),
    "api.scraping": ("scrape",),
    "api.searching": ("search",),
    "api.watching": (
        "WatchStatus",
        "accept_watch",
        "add_watch",
        "add_watches",
        "list_watches",
        "remove_watch",
        "watch",
    ),
    "core.errors": ("CrawlerError", "ListChangedError", "NotFoundError", "UnavailableError", "UsageError"),
    "core.results": ("Change", "Result", "Results"),
    "core.scrapes": ("Scrape",),
    "extract.page": ("Page",),
    "reports.status": ("Status",),
    "reports.why": ("Explanation",),
    "stages.records": ("Record", "Version"),
    "tasks.celery_app": ("app",),
    "tasks.work": ("start",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            try:
                return globals().setdefault(name, getattr(import_module(f"crawler.{home}"), name))
            except AttributeError as error:  # Celery would take it to mean that there is no app, and hide it.
                raise ImportError(f"crawler.{name} could not be loaded") from error
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
