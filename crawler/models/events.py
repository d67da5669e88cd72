"""The event log: what happened to pages, in the order of the commits. One row holds all of a transaction's events."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import msgpack

from crawler.core.compression import compress, decompress
from crawler.core.records import Event, UrlId
from crawler.core.runs import Run
from crawler.models.session import Session

_events = msgpack.Decoder(list[Event])
_NO_END = 2**62


class Commit(NamedTuple):
    number: int
    run: int
    at: float
    entries: bytes

    @property
    def events(self) -> list[Event]:
        return _events.decode(decompress(self.entries))


def append(db: Session, run: Run, events: Sequence[Event]) -> None:
    """The caller holds the lock of the crawl's latest run, so that numbers follow commits and leave no gap."""
    number, entries = last(db, run.crawl_id) + 1, compress(msgpack.encode(events))
    sql = "INSERT INTO events VALUES (:id, :number, :run, :now, :entries)"
    db.rows(sql, id=run.crawl_id, number=number, run=run.number, now=db.now, entries=entries)
    db.rows("UPDATE consumers SET logged = :number WHERE crawl_id = :id", id=run.crawl_id, number=number)


def last(db: Session, crawl_id: int) -> int:
    return db.value("SELECT max(number) FROM events WHERE crawl_id = :id", id=crawl_id) or 0


def commits(db: Session, crawl_id: int, position: int, upto: int = _NO_END) -> list[Commit]:
    """The next few."""
    sql = """
        SELECT number, run, at, entries FROM events WHERE crawl_id = :id AND number > :position AND number <= :upto
        ORDER BY number LIMIT 50"""
    return [Commit(*row) for row in db.rows(sql, id=crawl_id, position=position, upto=upto)]


def after(db: Session, crawl_id: int, position: int, most: int) -> tuple[set[UrlId], int, bool]:
    """About `most` pages with news, the position after them, and whether that is the end of the log."""
    found: set[UrlId] = set()
    while some := commits(db, crawl_id, position):
        for commit in some:
            if len(found) >= most:
                return found, position, False
            found.update(event.url_id for event in commit.events)
            position = commit.number
    return found, position, True
