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
Data = str | os.PathLike[str] | None


class Found(NamedTuple):
    settings: Settings
    database: Database
    crawl: Crawl
    run: Run


def has_database(settings: Settings) -> bool:
    """Reading must not leave an empty data folder behind."""
    return bool(settings.database_url) or os.path.exists(settings.sqlite_path)  # noqa: PTH110  Path.exists can raise.


@contextmanager
def finding(name: str | None, data: Data, *, only_if_sole: bool = False) -> Iterator[Found]:
    """With no name, the latest crawl, or with `only_if_sole` the only one."""
    settings = Settings.load(data)
    if not has_database(settings):
        raise _no_crawls(str(settings.data))
    with closing(open_database(settings)) as database:
        yield Found(settings, database, *database.read(find, database.name, name, only_if_sole))


def streamed(name: str | None, data: Data, read: Callable[[Found], Iterator[T]]) -> Iterator[T]:
    """A wrong name or argument is refused now, not at the first item."""
    with finding(name, data) as found:
        items = read(found)

    def stream() -> Iterator[T]:
        with closing(found.database):
            yield from items

    return stream()


def find(db: Session, where: str, name: str | None, only_if_sole: bool = False) -> tuple[Crawl, Run]:
    crawl = crawls.named(db, name) if name and name.isprintable() else None
    if crawl and (run := runs.latest(db, crawl.id)):
        return crawl, run
    if not (names := crawls.names(db)):
        raise _no_crawls(where)
    if name is not None:
        nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else "`crawler list` shows them all."
        raise NotFoundError(f"There is no crawl named {name!r}. {hint}")
    if only_if_sole and len(names) > 1:
        raise UsageError(f"There are {len(names)} crawls, so name one. `crawler list` shows them.")
    return find(db, where, names[0])


def _no_crawls(where: str) -> UsageError:
    fix = "Start one with `crawler crawl URL`, or check --data and CRAWLER_DATABASE_URL."
    return NotFoundError(f"There are no crawls in {where}. {fix}")
