"""Run SQL on a raw connection, and even out the differences between Postgres and SQLite.

Statements are written for Postgres with `:name` parameters. SQLAlchemy's own execution costs several times more for
each row, which is too much on the path of every URL.

Three habits in the statements are for SQLite's sake:

- `INSERT ... SELECT ... FROM batch WHERE true ON CONFLICT`: with no WHERE, it would take the ON for that of a join.
- `FROM a CROSS JOIN b WHERE ...`: it keeps these tables in their order, and so looks up `b` for each row of `a`.
- A query repeats the condition of the partial index that it is to use: see conditions.py.
"""

import io
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from crawler.models.batch_table import parse_columns, with_clause
from crawler.models.binary_copy import binary_rows

Row = tuple[Any, ...]
Rows = list[Row]

_PARAMETER = re.compile(r"(?<![:\w']):([a-z_]+)")  # Not a cast such as `::int`, nor the inside of 'a:b'.
_ROW_LOCK = re.compile(r"FOR UPDATE(?: SKIP LOCKED)?")

_MOST_SQLITE_VARIABLES = 32_000  # In one statement. Its limit is 32,766.
_MOST_POSTGRES_ROWS = 2000  # In one statement.
_FEWEST_ROWS_TO_COPY = 8
_COPY_CHUNK_BYTES = 256 * 1024
_UNIQUE_VIOLATION = "23505"


class _Statement(NamedTuple):
    sql: str  # With the driver's own placeholders.
    parameters: list[str]  # The name for each of them.


@cache
def _compile(sql: str, *, postgres: bool) -> _Statement:
    if postgres:
        sql = sql.replace("%", "%%")
        placeholder = "%s"
    else:
        sql = _ROW_LOCK.sub("", sql)  # SQLite has one writer at a time, and so needs no row locks.
        placeholder = "?"
    return _Statement(_PARAMETER.sub(placeholder, sql), _PARAMETER.findall(sql))


class Session:
    """Runs the statements of one `Database.read` or `Database.write`. Keywords give the values of their parameters."""

    def __init__(self, cursor: Any, *, postgres: bool, now: float) -> None:
        self._cursor = cursor
        self.postgres = postgres
        self.now = now  # The database's time when the transaction began.

    def execute(self, sql: str, **values: Any) -> None:
        """Run a statement that gives no rows."""
        self.rows(sql, **values)

    def rows(self, sql: str, **values: Any) -> Rows:
        """Run a statement, and give all of its rows."""
        statement = _compile(sql, postgres=self.postgres)
        return self._run(statement.sql, [values[name] for name in statement.parameters])

    def row(self, sql: str, **values: Any) -> Row | None:
        """The first row, if there is one."""
        rows = self.rows(sql, **values)
        return rows[0] if rows else None

    def value(self, sql: str, **values: Any) -> Any:
        """The first value of the first row, or None if there is no row."""
        row = self.row(sql, **values)
        return row[0] if row else None

    def column(self, sql: str, **values: Any) -> list[Any]:
        """The first value of every row."""
        return [row[0] for row in self.rows(sql, **values)]

    def exists(self, sql: str, **values: Any) -> bool:
        """Whether a statement gives any row."""
        return bool(self.rows(sql, **values))

    def has_table(self, name: str) -> bool:
        if self.postgres:
            return self.value("SELECT to_regclass(:name)", name=name) is not None
        return self.exists("SELECT 1 FROM sqlite_master WHERE name = :name", name=name)

    def bulk(self, sql: str, columns: str, rows: Sequence[Sequence[Any]], **values: Any) -> Rows:
        """Run `sql` with `rows` as the table `batch`, whose `columns` are given as "id int, name text".

        With no rows it is not run. With very many it is run for one chunk after another, and the results are joined.
        """
        statement = _compile(sql, postgres=self.postgres)
        column_count = columns.count(",") + 1
        chunk_size = _MOST_POSTGRES_ROWS if self.postgres else _MOST_SQLITE_VARIABLES // column_count

        results: Rows = []
        for start in range(0, len(rows), chunk_size):
            clause, arguments = with_clause(columns, rows[start : start + chunk_size], postgres=self.postgres)
            arguments += [values[name] for name in statement.parameters]
            results += self._run(f"{clause} {statement.sql}", arguments)
        return results

    def each(self, sql: str, columns: str, rows: Sequence[Sequence[Any]], **values: Any) -> Rows:
        """Run a query once for each of `rows`, which it names as `batch.column`, and join the results.

        Postgres does that in one round trip. SQLite has no LATERAL, but it has no round trips either.
        """
        if self.postgres:
            return self.bulk(f"SELECT found.* FROM batch, LATERAL ({sql}) found", columns, rows, **values)

        sql = sql.replace("batch.", ":batch_")
        parameters = [f"batch_{name}" for name in parse_columns(columns).names]
        results: Rows = []
        for row in rows:
            values.update(zip(parameters, row, strict=True))
            results += self.rows(sql, **values)
        return results

    def copy(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> bool:
        """Try to add rows with Postgres's COPY, which is quicker than INSERT, but fails if any of them is there.

        If this gives False, no row was added and the caller must insert them.
        """
        if not self.postgres or len(rows) < _FEWEST_ROWS_TO_COPY:
            return False

        names, types = parse_columns(columns)
        sql = f"SAVEPOINT copying; COPY {table} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
        data = io.BytesIO(binary_rows(types, rows))
        try:
            self._cursor.copy_expert(sql, data, size=_COPY_CHUNK_BYTES)
        except self._cursor.connection.IntegrityError as error:
            if error.pgcode != _UNIQUE_VIOLATION:
                raise
            self._cursor.execute("ROLLBACK TO copying")
            return False
        return True

    def _run(self, sql: str, arguments: list[Any]) -> Rows:
        self._cursor.execute(sql, arguments)
        return self._cursor.fetchall() if self._cursor.description else []
