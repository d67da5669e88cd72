"""Faults, under one root. Each message is one line that names the cause and, where there is one, the fix."""


class CrawlerError(Exception):
    """Something stopped the crawler that the user should hear about without a traceback."""


class UsageError(CrawlerError, ValueError):
    """A URL, option, name or file that the user gave cannot be used."""


class NotFoundError(UsageError):
    """There is no crawl or index of that name."""


class UnavailableError(CrawlerError):
    """The database, Redis or the store cannot be used just now. Trying again later is safe."""


class DiskFullError(UnavailableError):
    """There is no room left to write."""


class LostResponsesError(CrawlerError):
    """The store lacks responses that it should have. All that could be done without them has been done."""


class LeaseLostError(CrawlerError):
    """This worker was taken for dead, and its work was given to another."""


class HookError(CrawlerError):
    """One of the user's functions cannot be loaded, or cannot sign in. No page is to blame."""


class NoBrowserError(CrawlerError):
    """Playwright or Chromium is missing, or does not start."""


class ListChangedError(UsageError):
    """A cursor belongs to a list that has changed since."""
