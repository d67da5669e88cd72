"""Run SQL on a raw connection. This is the one place where the two dialects differ.

Statements are written for Postgres with `:name` parameters. SQLAlchemy's own execution costs several times more for
each row, which is too much on the path of every URL.
"""

import io
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, compress, count
from typing import Any

from crawler.models.binary_copy import binary_rows

Rows = list[tuple[Any, ...]]
_PARAMETER = re.compile(r"(?<![:\w']):([a-z_]+)")
_LOCKING = re.compile(r"FOR UPDATE(?: SKIP LOCKED)?")
_SQLITE_VARIABLES = 32_000
_POSTGRES_ROWS = 2000
_MANY = 8
_UNIQUE_VIOLATION = "23505"


@cache
def _compile(sql: str, postgres: bool) -> tuple[str, tuple[str, ...]]:
    # SQLite has one writer at a time, and so needs no row locks.
    sql = sql.replace("%", "%%") if postgres else _LOCKING.sub("", sql)
    return _PARAMETER.sub("%s" if postgres else "?", sql), tuple(_PARAMETER.findall(sql))


@lru_cache(2000)
def _shape(columns: str, postgres: bool, shared: tuple[bool, ...]) -> tuple[str, str, str, str]:
    """The start of the statement, the first row, each later row and the end. Postgres takes the types from the first.

    The `shared` columns have one value for all rows, which is sent and parsed once. The planner must not see that, or
    it might read a whole site by it.
    """
    names, kinds = zip(*(column.split() for column in columns.split(",")), strict=True)
    marks = [f"%s::{kind}" if postgres else "?" for kind in kinds]
    own = [mark for mark, is_shared in zip(marks, shared, strict=True) if not is_shared]
    first, later = f"({','.join(own)})", ",(" + ",".join(["%s" if postgres else "?"] * len(own)) + ")"
    if not any(shared):
        return f"WITH batch({','.join(names)}) AS (VALUES ", first, later, ")"
    given = (f"column{number}" for number in count(1))
    chosen = ",".join(mark if is_shared else next(given) for mark, is_shared in zip(marks, shared, strict=True))
    return f"WITH batch({','.join(names)}) AS MATERIALIZED (SELECT {chosen} FROM (VALUES ", first, later, ") given)"


def _flattened(rows: Sequence[Sequence[Any]]) -> tuple[tuple[bool, ...], list[Any]]:
    """Which columns are the same in every row; and their values, followed by the others row by row."""
    if len(rows) >= _MANY:
        columns = list(zip(*rows, strict=True))
        shared = tuple(each[0] == each[-1] and each.count(each[0]) == len(each) for each in columns)
        if own := [each for each, is_shared in zip(columns, shared, strict=True) if not is_shared]:
            return shared, [*compress(rows[0], shared), *chain.from_iterable(zip(*own, strict=True))]
    return (False,) * len(rows[0]), list(chain.from_iterable(rows))


class Session:
    def __init__(self, cursor: Any, postgres: bool, now: float) -> None:
        self._cursor, self.postgres, self.now = cursor, postgres, now

    def has_table(self, name: str) -> bool:
        if self.postgres:
            return self.value("SELECT to_regclass(:name)", name=name) is not None
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = :name", name=name))

    def rows(self, sql: str, **values: Any) -> Rows:
        text, names = _compile(sql, self.postgres)
        return self._run(text, [values[name] for name in names])

    def row(self, sql: str, **values: Any) -> tuple[Any, ...] | None:
        return next(iter(self.rows(sql, **values)), None)

    def value(self, sql: str, **values: Any) -> Any:
        return (self.row(sql, **values) or (None,))[0]

    def bulk(self, sql: str, columns: str, rows: Sequence[Sequence[Any]], **values: Any) -> Rows:
        """Run `sql` with `rows` as the table `batch`, whose `columns` are given as "id int, name text"."""
        text, names = _compile(sql, self.postgres)
        size = _POSTGRES_ROWS if self.postgres else _SQLITE_VARIABLES // (columns.count(",") + 1)
        results: Rows = []
        for at in range(0, len(rows), size):
            shared, arguments = _flattened(chunk := rows[at : at + size])
            start, first, later, end = _shape(columns, self.postgres, shared)
            arguments += [values[name] for name in names]
            results += self._run(f"{start}{first}{later * (len(chunk) - 1)}{end} {text}", arguments)
        return results

    def copy(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> bool:
        """A quicker way to add rows that are most likely new. If it gives False, none was added."""
        if not self.postgres or len(rows) < _MANY:
            return False
        names, kinds = zip(*(column.split() for column in columns.split(",")), strict=True)
        sql = f"SAVEPOINT copying; COPY {table} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
        try:
            self._cursor.copy_expert(sql, io.BytesIO(binary_rows(kinds, rows)), size=1 << 18)
        except self._cursor.connection.IntegrityError as error:
            if error.pgcode != _UNIQUE_VIOLATION:
                raise
            self._cursor.execute("ROLLBACK TO copying")
            return False
        return True

    def each(self, sql: str, columns: str, rows: Sequence[Sequence[Any]], **values: Any) -> Rows:
        """Run a query once for each row, which it names as `batch.column`, in one round trip."""
        if self.postgres:
            return self.bulk(f"SELECT found.* FROM batch, LATERAL ({sql}) found", columns, rows, **values)
        names = [f"batch_{column.split()[0]}" for column in columns.split(",")]
        sql = sql.replace("batch.", ":batch_")
        return [found for row in rows for found in self.rows(sql, **values, **dict(zip(names, row, strict=True)))]

    def _run(self, sql: str, arguments: list[Any]) -> Rows:
        self._cursor.execute(sql, arguments)
        return self._cursor.fetchall() if self._cursor.description else []
