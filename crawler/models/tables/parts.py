"""Short ways to declare a table."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    text,
)

metadata = MetaData()


def serial(big: bool = False) -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite") if big else Integer(), primary_key=True)


def required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=None if default is None else text(default))


def partial_index(name: str, where: str, *columns: str) -> Index:
    """SQLite uses such an index only for a query that repeats the condition word for word."""
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


def table(name: str, *parts: Any, key: tuple[str, ...] = (), narrow: bool = True) -> Table:
    if not key:  # Workers cache by id, so an id is never used twice.
        return Table(name, metadata, *parts, sqlite_autoincrement=True)
    return Table(name, metadata, *parts, PrimaryKeyConstraint(*key), sqlite_with_rowid=not narrow)
