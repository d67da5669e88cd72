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

Many = str | int | Iterable[str | int] | None  # One word, a list of them, or text with commas between them.

_CHUNK = 200
_STATUS = re.compile(r"[1-9]([0-9]{2}|xx)")
_CONTENT_FIELDS = {"text", "links", "data", *KINDS}  # The bulky ones, which are read only if they are wanted.


class Stored(NamedTuple):
    """A URL's record, with the stored rows that it was made from."""

    row: UrlRow
    record: Record
    page: PageVersion | None
    twins: Mapping[str, str]  # Each twin origin of its crawl, and the origin that it stands for.


class Choice:
    """A filter on a crawl's URLs: by state, HTTP status, a regular expression and whether the page is live."""

    def __init__(
        self, state: Many = None, status: Many = None, match: str | None = None, live: bool | None = None
    ) -> None:
        self.states = _checked_states(state)
        self.live = live
        self._status_prefixes = _status_prefixes(status)
        self._pattern = _compiled(match)

    def takes(self, url: str, status: int | None) -> bool:
        """Whether a URL passes the filters on status and pattern."""
        if self._status_prefixes and not str(status).startswith(self._status_prefixes):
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

    def stored(self, database: Database, crawl_id: int, *, with_content: bool = True) -> Iterator[Stored]:
        """The crawl's records that pass every filter."""
        twin_origins = database.read(twins.of_crawl, crawl_id)
        for rows in self.rows(database, crawl_id):
            if not rows:
                continue
            lookups = database.read(look_up, crawl_id, rows, with_content=with_content)
            for row, record in zip(rows, records_of(lookups, rows), strict=True):
                if self.live is None or self.live == bool(record["live"]):
                    yield Stored(row, record, lookups.pages.get(row.url_id), twin_origins)


class Columns:
    """The columns of an export: a record's fields, and the user's own fields beside them.

    `chosen` has the names that were asked for, if any. `flat` has those of a table, in which each of the
    user's fields is a column.
    """

    def __init__(self, options: Mapping[str, Any], chosen: Many, *, history: bool) -> None:
        record_type = Version if history else Record
        standard = list(record_type.__annotations__)
        self._user_fields = _user_field_columns(options)

        self.chosen = words_of(chosen)
        _check_columns(self.chosen, known=[*standard, *self._user_fields])

        unfilled = _unfilled_fields(options)
        defaults = [name for name in standard if name not in unfilled]
        self.flat = self._flattened(self.chosen or defaults)
        if not self.flat:
            raise UsageError("The crawl has no fields of your own. `crawler crawl --field` adds them.")

        self.need_content = not self.chosen or not _CONTENT_FIELDS.isdisjoint(self.chosen)

    def pick(self, record: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        """A record's value for each of the named columns."""
        user_values = record["fields"] or {}
        values = {}
        for name in names:
            if name in self._user_fields:
                values[name] = user_values.get(self._user_fields[name])
            else:
                values[name] = record[name]
        return values

    def _flattened(self, names: list[str]) -> list[str]:
        columns: list[str] = []
        for name in names:
            if name == "fields":
                columns.extend(self._user_fields)
            else:
                columns.append(name)
        return list(dict.fromkeys(columns))


def words_of(given: Many) -> list[str]:
    """The distinct words of a list, or of text with commas or spaces between them, in order."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    text = " ".join(str(value) for value in given)
    words = text.replace(",", " ").split()
    return list(dict.fromkeys(words))


def _checked_states(states: Many) -> set[str]:
    known = [state.word for state in State]
    words = [word.lower() for word in words_of(states)]
    for word in words:
        if word not in known:
            raise UsageError(f"There is no state {word!r}. Choose from {', '.join(known)}.")
    return set(words)


def _status_prefixes(statuses: Many) -> tuple[str, ...]:
    """How a matching status begins: 404 for 404, and 4 for 4xx."""
    words = [word.lower() for word in words_of(statuses)]
    for word in words:
        if not _STATUS.fullmatch(word):
            raise UsageError(f"Bad --status: {word!r} is not an HTTP status such as 404 or 4xx.")
    return tuple(word.rstrip("x") for word in words)


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    if not pattern:
        return None
    try:
        return re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"Bad --match: {pattern!r} is not a regular expression ({error}).") from None


def _user_field_columns(options: Mapping[str, Any]) -> dict[str, str]:
    """The name of each `--field`, by its column. A column whose name is taken gets `fields.` before it."""
    taken = {*Record.__annotations__, *Version.__annotations__, "id"}
    fields = {}
    for definition in options.get("field", ()):
        name, _, _ = definition.partition("=")
        column = name
        while column.casefold() in taken:  # SQL ignores case.
            column = f"fields.{column}"
        taken.add(column.casefold())
        fields[column] = name
    return fields


def _check_columns(chosen: list[str], known: list[str]) -> None:
    for name in chosen:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(known)}."
            raise UsageError(f"There is no field {name!r}. {hint}")


def _unfilled_fields(options: Mapping[str, Any]) -> set[str]:
    """The fields of a record that a crawl with these options leaves empty."""
    unfilled = set(KINDS) - set(options.get("extract", ()))
    if "page_hook" not in options:
        unfilled.add("data")
    return unfilled
