"""Open the database and find a crawl in it by name."""

import difflib
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

from crawler.core.errors import NotFoundError, UsageError
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.models import crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session

T = TypeVar("T")
Data = str | os.PathLike[str] | None  # The data folder. None stands for the default.


class OpenCrawl(NamedTuple):
    """A crawl and its latest run, with the open database that holds them."""

    settings: Settings
    database: Database
    crawl: Crawl
    run: Run


def has_database(settings: Settings) -> bool:
    """Whether there is a database to open. Readers ask first, because opening one would make a data folder."""
    return bool(settings.database_url) or os.path.exists(settings.sqlite_path)  # noqa: PTH110  Path.exists can raise.


@contextmanager
def open_crawl(name: str | None, data: Data, *, only_if_sole: bool = False) -> Iterator[OpenCrawl]:
    """Open the database for a `with` block, and find a crawl in it.

    With no name that is the latest crawl. `only_if_sole` then refuses to choose among several.
    """
    settings = Settings.load(data)
    if not has_database(settings):
        raise _no_crawls(str(settings.data))

    with closing(open_database(settings)) as database:
        crawl, run = database.read(find, database.name, name, only_if_sole=only_if_sole)
        yield OpenCrawl(settings, database, crawl, run)


def streamed(name: str | None, data: Data, read: Callable[[OpenCrawl], Iterator[T]]) -> Iterator[T]:
    """Give the items that `read` makes of a crawl, and close the database after the last.

    This is no generator itself, so that a wrong name or argument is refused now and not at the first item.
    """
    with open_crawl(name, data) as found:
        items = read(found)

    def stream() -> Iterator[T]:
        with closing(found.database):
            yield from items

    return stream()


def find(db: Session, database_name: str, name: str | None, *, only_if_sole: bool = False) -> tuple[Crawl, Run]:
    """The named crawl and its latest run. With no name it chooses as `open_crawl` does."""
    if name and name.isprintable():
        crawl = crawls.named(db, name)
        run = runs.latest(db, crawl.id) if crawl else None
        if crawl and run:
            return crawl, run

    names = crawls.names(db)
    if not names:
        raise _no_crawls(database_name)
    if name is not None:
        raise _no_such_crawl(name, names)
    if only_if_sole and len(names) > 1:
        raise UsageError(f"There are {len(names)} crawls, so name one. `crawler list` shows them.")

    latest_name = names[0]
    return find(db, database_name, latest_name)


def _no_crawls(place: str) -> NotFoundError:
    remedy = "Start one with `crawler crawl URL`, or check --data and CRAWLER_DATABASE_URL."
    return NotFoundError(f"There are no crawls in {place}. {remedy}")


def _no_such_crawl(name: str, names: list[str]) -> NotFoundError:
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "`crawler list` shows them all."
    return NotFoundError(f"There is no crawl named {name!r}. {hint}")
