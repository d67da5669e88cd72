"""Which fields of a record an export has."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from crawler.api.selection import Many, names_of
from crawler.core.errors import UsageError
from crawler.core.extracts import KINDS
from crawler.core.fields import parse_field
from crawler.core.logs import one_line
from crawler.engine.pages.records import Record, Version
from crawler.features.exports.column_types import Column, ColumnType, ListOf, ObjectOf, Scalar, declared_type, spread

_CONTENT_FIELDS = {"text", "links", "data", *KINDS}  # The bulky ones, which are read only if they are wanted.
_TIME_FIELDS = ("fetched_at", "changed_at")
# In a table these objects have a column for each member, such as `seed.url`, and leave their own names free.
_SPREAD_FIELDS = ("seed", "request")


class Columns:
    """The columns of an export: a record's fields, and the user's own fields beside them.

    `chosen` has those that were asked for, if any. `flat` has those of a table, in which each of the user's fields is
    a column. `seed_keys` are the keys that the crawl's seeds have.
    """

    def __init__(self, options: Mapping[str, Any], chosen: Many, seed_keys: Collection[str], *, history: bool) -> None:
        standard = list(_standard_columns(Version if history else Record, seed_keys))
        self._user_columns = _user_columns(options, history=history)
        members = [member for column in standard if column.name in _SPREAD_FIELDS for member in spread(column)]
        known = {column.name: column for column in (*standard, *members, *self._user_columns)}

        names = _checked_names(chosen, known)
        self.chosen = [known[name] for name in names]

        unfilled = _unfilled_fields(options)
        defaults = [column for column in standard if column.name not in unfilled]
        self.flat = self._flattened(self.chosen or defaults)
        if not self.flat:
            raise UsageError("The crawl has no fields of your own. `crawler crawl --field` adds them.")

        self.need_content = not names or not _CONTENT_FIELDS.isdisjoint(names)

    def _flattened(self, columns: list[Column]) -> list[Column]:
        flat: list[Column] = []
        for column in columns:
            if column.name == "fields":
                flat += self._user_columns
            elif column.name in _SPREAD_FIELDS:
                flat += spread(column)
            else:
                flat.append(column)
        return list({column.name: column for column in flat}.values())


def user_fields(options: Mapping[str, Any]) -> dict[str, ColumnType | None]:
    """The name of each `--field`. It has a type only if it is always a list."""
    fields: dict[str, ColumnType | None] = {}
    for definition in options.get("field", ()):
        field = parse_field(definition)
        fields[field.name] = ListOf(Scalar.TEXT) if field.is_list else None
    return fields


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence with the name that was probably meant, or else with those that there are."""
    nearest = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {one_line(', '.join(known))}."


def _checked_names(chosen: Many, known: Collection[str]) -> list[str]:
    """Spaces separate names as commas do, except in the name of a seed list's column."""
    names = []
    for text in names_of(chosen):
        names += [text] if text in known else text.split()
    for name in names:
        if name not in known:
            raise UsageError(f"There is no field {name!r}. {suggestion(name, known)}")
    return names


def _standard_columns(record_type: type, seed_keys: Collection[str]) -> Iterator[Column]:
    for name, annotation in record_type.__annotations__.items():
        column_type: ColumnType | None = declared_type(annotation)
        if name in _TIME_FIELDS:
            column_type = Scalar.TIME
        elif name == "seed":
            column_type = ObjectOf(dict.fromkeys(seed_keys, Scalar.TEXT))
        elif name in ("data", "answer"):
            column_type = None
        yield Column(name, (name,), column_type)


def _user_columns(options: Mapping[str, Any], *, history: bool) -> list[Column]:
    """A column for each `--field`. One whose name is taken gets `fields.` before it."""
    of_versions = Version.__annotations__ if history else ("version", "until_run")
    taken = {*Record.__annotations__, *of_versions, "id"}.difference(_SPREAD_FIELDS)
    columns = []
    for field, field_type in user_fields(options).items():
        name = field
        while name.casefold() in taken:  # SQL ignores case.
            name = f"fields.{name}"
        taken.add(name.casefold())
        columns.append(Column(name, ("fields", field), field_type))
    return columns


def _unfilled_fields(options: Mapping[str, Any]) -> set[str]:
    """The fields of a record that a crawl with these options leaves empty."""
    unfilled = set(KINDS) - set(options.get("extract", ()))
    if "page_hook" not in options:
        unfilled |= {"data", "request", "request_id"}
    return unfilled
