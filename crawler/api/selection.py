"""Which rows and fields an export has."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from crawler.core.errors import UsageError
from crawler.core.extracts import KINDS
from crawler.core.records import UrlRow
from crawler.core.states import State
from crawler.engine.pages.records import Record, Version, look_up, records_of
from crawler.models import scans, twins
from crawler.models.database import Database
from crawler.models.pages import PageVersion

_CHUNK = 200
_BULKY = {"text", "links", "data", *KINDS}
Many = str | int | Iterable[str | int] | None


class Stored(NamedTuple):
    row: UrlRow
    record: Record
    page: PageVersion | None
    twins: Mapping[str, str]  # Of its crawl: the origin that each stands for.


class Choice:
    def __init__(
        self, state: Many = None, status: Many = None, match: str | None = None, live: bool | None = None
    ) -> None:
        self.states, self.live = {word.lower() for word in words_of(state)}, live
        self._statuses = [word.lower() for word in words_of(status)]
        for word in self.states - {each.word for each in State}:
            raise UsageError(f"There is no state {word!r}. Choose from {', '.join(each.word for each in State)}.")
        for word in (word for word in self._statuses if not re.fullmatch(r"[1-9]([0-9]{2}|xx)", word)):
            raise UsageError(f"Bad --status: {word!r} is not an HTTP status such as 404 or 4xx.")
        try:
            self._pattern = re.compile(match) if match else None
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise UsageError(f"Bad --match: {match!r} is not a regular expression ({error}).") from None

    def takes(self, url: str, status: int | None) -> bool:
        is_alike = not self._statuses or any(str(status).startswith(each.rstrip("x")) for each in self._statuses)
        return is_alike and (not self._pattern or bool(self._pattern.search(url)))

    def takes_row(self, row: UrlRow) -> bool:
        return self.takes(row.url, row.status) and (not self.states or row.state.word in self.states)

    def rows(self, database: Database, crawl_id: int) -> Iterator[list[UrlRow]]:
        for rows in scans.urls(database, crawl_id, _CHUNK):
            yield list(filter(self.takes_row, rows))

    def stored(self, database: Database, crawl_id: int, *, with_content: bool = True) -> Iterator[Stored]:
        homes = database.read(twins.of_crawl, crawl_id)
        for rows in filter(None, self.rows(database, crawl_id)):
            found = database.read(look_up, crawl_id, rows, with_content=with_content)
            for row, record in zip(rows, records_of(found, rows), strict=True):
                if self.live in (None, bool(record["live"])):
                    yield Stored(row, record, found.pages.get(row.url_id), homes)


class Columns:
    """The user's own fields are columns beside a record's."""

    def __init__(self, options: Mapping[str, Any], chosen: Many, *, history: bool) -> None:
        names = list((Version if history else Record).__annotations__)
        taken, self._own = {*Record.__annotations__, *Version.__annotations__, "id"}, dict[str, str]()
        for field in (each.partition("=")[0] for each in options.get("field", ())):
            column = field
            while column.casefold() in taken:  # SQL ignores case.
                column = f"fields.{column}"
            taken.add(column.casefold())
            self._own[column] = field
        self.chosen = words_of(chosen)
        for word in (word for word in self.chosen if word not in (*names, *self._own)):
            nearest = difflib.get_close_matches(word, [*names, *self._own], n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join([*names, *self._own])}."
            raise UsageError(f"There is no field {word!r}. {hint}")
        unused = {*KINDS, "data"} - {*options.get("extract", ()), "data" if "page_hook" in options else ""}
        wanted = self.chosen or [name for name in names if name not in unused]
        self.flat = list(
            dict.fromkeys(column for name in wanted for column in (self._own if name == "fields" else [name]))
        )
        if not self.flat:
            raise UsageError("The crawl has no fields of your own. `crawler crawl --field` adds them.")
        self.need_content = not self.chosen or not _BULKY.isdisjoint(self.chosen)

    def pick(self, record: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        own = record["fields"] or {}
        return {name: own.get(self._own[name]) if name in self._own else record[name] for name in names}


def words_of(given: Many) -> list[str]:
    """From a list, or from words with commas between them."""
    values = () if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(" ".join(map(str, values)).replace(",", " ").split()))
