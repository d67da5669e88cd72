"""Short ways to declare a table."""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, PrimaryKeyConstraint, Table, text

metadata = MetaData()


def serial(*, big: bool = False) -> Column[int]:
    """A primary key named `id`, which the database numbers."""
    if big:  # SQLite numbers only a column of type INTEGER, which has 64 bits there anyway.
        return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    return Column("id", Integer(), primary_key=True)


def required(name: str, column_type: Any, *, default: str | None = None) -> Column[Any]:
    """A column that is NOT NULL. Its default is written in SQL."""
    server_default = None if default is None else text(default)
    return Column(name, column_type, nullable=False, server_default=server_default)


def partial_index(name: str, *columns: str, where: str) -> Index:
    """An index of the rows that meet a condition. Queries must repeat that word for word: see conditions.py."""
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


def table(name: str, *parts: Any, key: tuple[str, ...] = (), has_wide_rows: bool = False) -> Table:
    """A table with either a `serial` column or the primary key `key`.

    SQLite keeps narrow rows in the tree of their key (WITHOUT ROWID), which would be slow for wide ones.
    """
    if not key:  # Workers cache by id, so an id is never used twice.
        return Table(name, metadata, *parts, sqlite_autoincrement=True)
    return Table(name, metadata, *parts, PrimaryKeyConstraint(*key), sqlite_with_rowid=has_wide_rows)
