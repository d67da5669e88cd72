"""Which rows and fields an export has."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.core.records import UrlRow
from crawler.core.states import State
from crawler.engine.pages.records import Record, look_up, records_of
from crawler.models import scans, twins
from crawler.models.database import Database
from crawler.models.pages import PageVersion

Many = str | int | Iterable[str | int] | None  # One word, a list of them, or text with commas between them.

_CHUNK = 200
_STATUS = re.compile(r"[1-9]([0-9]{2}|xx)")


class StoredPage(NamedTuple):
    """A URL's record, with the stored rows that it was made from."""

    row: UrlRow
    record: Record
    page: PageVersion | None
    twins: Mapping[str, str]  # Each twin origin of its crawl, and the origin that it stands for.


class UrlFilter:
    """A filter on a crawl's URLs: by state, HTTP status, a regular expression and whether the page is live."""

    def __init__(
        self, state: Many = None, status: Many = None, match: str | None = None, live: bool | None = None
    ) -> None:
        self.states = _checked_states(state)
        self.live = live
        self.statuses = _checked_statuses(status)
        self._pattern = _compiled(match)

    @property
    def takes_all(self) -> bool:
        """Whether every row passes the filters on state, status and pattern."""
        return not (self.states or self.statuses or self._pattern)

    def takes(self, url: str, status: int | None) -> bool:
        """Whether a URL passes the filters on status and pattern."""
        if self.statuses and not any((status or 0) in span for span in self.statuses):
            return False
        return not self._pattern or bool(self._pattern.search(url))

    def takes_row(self, row: UrlRow) -> bool:
        """Whether a row passes those filters, and the one on state too."""
        if self.states and row.state.word not in self.states:
            return False
        return self.takes(row.url, row.status)

    def rows(self, database: Database, crawl_id: int) -> Iterator[list[UrlRow]]:
        """The crawl's rows that pass, in chunks. A chunk may be empty."""
        for chunk in scans.urls(database, crawl_id, _CHUNK):
            yield [row for row in chunk if self.takes_row(row)]

    def stored(self, database: Database, crawl_id: int, *, with_content: bool = True) -> Iterator[StoredPage]:
        """The crawl's records that pass every filter."""
        twin_origins = database.read(twins.of_crawl, crawl_id)
        for rows in self.rows(database, crawl_id):
            if not rows:
                continue
            lookups = database.read(look_up, crawl_id, rows, with_content=with_content)
            for row, record in zip(rows, records_of(lookups, rows), strict=True):
                if self.live is None or self.live == bool(record["live"]):
                    yield StoredPage(row, record, lookups.pages.get(row.url_id), twin_origins)


def words_of(given: Many) -> list[str]:
    """The distinct words of a list, or of text with commas or spaces between them, in order."""
    words = " ".join(names_of(given)).split()
    return list(dict.fromkeys(words))


def names_of(given: Many) -> list[str]:
    """The distinct names of a list, or of text with commas between them, in order. A name may have spaces in it."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    names = (name.strip() for value in given for name in str(value).split(","))
    return list(dict.fromkeys(name for name in names if name))


def _checked_states(states: Many) -> set[str]:
    known = [state.word for state in State]
    words = [word.lower() for word in words_of(states)]
    for word in words:
        if word not in known:
            raise UsageError(f"There is no state {word!r}. Choose from {', '.join(known)}.")
    return set(words)


def _checked_statuses(statuses: Many) -> list[range]:
    """The statuses that each word stands for: one for 404, and a hundred for 4xx."""
    words = [word.lower() for word in words_of(statuses)]
    for word in words:
        if not _STATUS.fullmatch(word):
            raise UsageError(f"Bad --status: {word!r} is not an HTTP status such as 404 or 4xx.")
    return [range(int(word.replace("x", "0")), int(word.replace("x", "9")) + 1) for word in words]


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    if not pattern:
        return None
    try:
        return re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"Bad --match: {pattern!r} is not a regular expression ({error}).") from None
