"""The event log: which pages have news, in the order of their commits. One row holds all of a transaction's."""

from collections.abc import Iterable

from msgspec import msgpack

from crawler.core.records import Ref
from crawler.models.session import Session

_refs = msgpack.Decoder(list[Ref])


def append(db: Session, crawl_id: int, refs: Iterable[Ref] = ()) -> None:
    """The caller holds the lock of the crawl's latest run, so that numbers follow commits and leave no gap."""
    sql = """
        INSERT INTO events SELECT :id, coalesce(max(number), 0) + 1, :refs FROM events WHERE crawl_id = :id
        RETURNING number"""
    number = db.value(sql, id=crawl_id, refs=msgpack.encode(list(refs)))
    db.rows("UPDATE indexes SET logged = :number WHERE crawl_id = :id", id=crawl_id, number=number)


def after(db: Session, crawl_id: int, position: int, most: int) -> tuple[set[Ref], int, bool]:
    """About `most` pages with news, the position after them, and whether that is the end of the log."""
    sql = "SELECT number, refs FROM events WHERE crawl_id = :id AND number > :after ORDER BY number LIMIT 100"
    found: set[Ref] = set()
    while rows := db.rows(sql, id=crawl_id, after=position):
        for number, refs in rows:
            if len(found) >= most:
                return found, position, False
            found.update(_refs.decode(refs))
            position = number
    return found, position, True
