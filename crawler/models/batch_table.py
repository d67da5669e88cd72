"""Send rows along with a statement, as a WITH clause that makes them a table named `batch`.

Every URL passes through here, so the work for each row is left to zip, itertools and the driver.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_FEWEST_ROWS_TO_SHARE = 8  # With fewer, looking for shared columns does not pay.


class Columns(NamedTuple):
    """The names of some columns, and their Postgres types."""

    names: tuple[str, ...]
    types: tuple[str, ...]


class _Template(NamedTuple):
    """The pieces of the clause, for any number of rows."""

    opening: str
    first_row: str
    later_row: str
    closing: str


class Clause(NamedTuple):
    """SQL with the driver's own placeholders, and the values for them."""

    sql: str
    arguments: list[Any]


def parse_columns(columns: str) -> Columns:
    """Read a list such as "id int, name text"."""
    pairs = [column.split() for column in columns.split(",")]
    names, types = zip(*pairs, strict=True)
    return Columns(names, types)


def one_column(values: Iterable[T]) -> list[tuple[T]]:
    """The rows of a batch that has a single column."""
    return [(value,) for value in values]


def with_clause(columns: str, rows: Sequence[Sequence[Any]], *, postgres: bool) -> Clause:
    """The clause that defines `batch`. A column that has one value in every row is sent, and parsed, only once."""
    shared, arguments = _flatten(rows)
    template = _template(columns, shared, postgres=postgres)
    later_rows = template.later_row * (len(rows) - 1)
    return Clause(f"{template.opening}{template.first_row}{later_rows}{template.closing}", arguments)


def _flatten(rows: Sequence[Sequence[Any]]) -> tuple[tuple[bool, ...], list[Any]]:
    """Whether each column is shared, and the arguments: the shared values, and then the others row by row."""
    if len(rows) >= _FEWEST_ROWS_TO_SHARE:
        columns = list(zip(*rows, strict=True))
        shared = tuple(map(_is_constant, columns))
        varying = [column for column, is_shared in zip(columns, shared, strict=True) if not is_shared]
        if varying:  # VALUES needs at least one column.
            shared_values = compress(rows[0], shared)
            other_values = chain.from_iterable(zip(*varying, strict=True))
            return shared, [*shared_values, *other_values]

    none_shared = (False,) * len(rows[0])
    return none_shared, list(chain.from_iterable(rows))


def _is_constant(column: tuple[Any, ...]) -> bool:
    """Comparing the two ends first settles most columns without a count."""
    return column[0] == column[-1] and column.count(column[0]) == len(column)


@lru_cache(maxsize=2000)
def _template(columns: str, shared: tuple[bool, ...], *, postgres: bool) -> _Template:
    names, types = parse_columns(columns)
    placeholder = "%s" if postgres else "?"

    selected = []  # For each column of `batch`, a placeholder or a column of VALUES.
    first_values = []  # Postgres takes the types of VALUES from its first row.
    for column_type, is_shared in zip(types, shared, strict=True):
        typed_placeholder = f"{placeholder}::{column_type}" if postgres else placeholder
        if is_shared:
            selected.append(typed_placeholder)
        else:
            first_values.append(typed_placeholder)
            selected.append(f"column{len(first_values)}")

    table = f"batch({','.join(names)})"
    first_row = f"({','.join(first_values)})"
    later_row = f",({','.join(placeholder for _ in first_values)})"
    if not any(shared):
        return _Template(f"WITH {table} AS (VALUES ", first_row, later_row, ")")

    # MATERIALIZED hides from the planner that a column is constant, or it might read a whole site by that column.
    opening = f"WITH {table} AS MATERIALIZED (SELECT {','.join(selected)} FROM (VALUES "
    return _Template(opening, first_row, later_row, ") given)")
