"""Which fields of a record an export has."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from crawler.api.selection import Many, words_of
from crawler.core.errors import UsageError
from crawler.core.extracts import KINDS
from crawler.engine.pages.records import Record, Version

_CONTENT_FIELDS = {"text", "links", "data", *KINDS}  # The bulky ones, which are read only if they are wanted.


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
