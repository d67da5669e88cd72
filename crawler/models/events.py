"""The event log: what happened to pages, in the order of the commits. One row holds all of a transaction's events."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import msgpack

from crawler.core.compression import compress, decompress
from crawler.core.records import Event, UrlId
from crawler.core.runs import Run
from crawler.models.session import Session

_COMMITS_PER_QUERY = 50
_END_OF_LOG = 2**62
_events_decoder = msgpack.Decoder(list[Event])


class Commit(NamedTuple):
    """One row of the log. Its number is a position that a reader can go on from."""

    number: int
    run: int
    at: float
    entries: bytes

    @property
    def events(self) -> list[Event]:
        return _events_decoder.decode(decompress(self.entries))


class LogSpan(NamedTuple):
    """The pages that a stretch of the log is about."""

    url_ids: set[UrlId]
    position: int  # Where the stretch ends.
    is_last: bool  # The log ends there too.


def append(db: Session, run: Run, events: Sequence[Event]) -> None:
    """Log a transaction's events, and tell the crawl's consumers that there are more.

    The caller holds the lock of the crawl's latest run, so that numbers follow commits and leave no gap.
    """
    number = last(db, run.crawl_id) + 1
    entries = compress(msgpack.encode(events))
    sql = """
        INSERT INTO events
        VALUES (:crawl_id, :number, :run, :now, :entries)
    """
    db.execute(sql, crawl_id=run.crawl_id, number=number, run=run.number, now=db.now, entries=entries)
    db.execute("UPDATE consumers SET logged = :number WHERE crawl_id = :crawl_id", crawl_id=run.crawl_id, number=number)


def last(db: Session, crawl_id: int) -> int:
    """The number of a crawl's last commit, or 0."""
    return db.value("SELECT max(number) FROM events WHERE crawl_id = :crawl_id", crawl_id=crawl_id) or 0


def commits(db: Session, crawl_id: int, position: int, upto: int = _END_OF_LOG) -> list[Commit]:
    """The next few commits after `position`, and none beyond the number `upto`."""
    sql = f"""
        SELECT number, run, at, entries
        FROM events
        WHERE crawl_id = :crawl_id AND number > :position AND number <= :upto
        ORDER BY number
        LIMIT {_COMMITS_PER_QUERY}
    """
    return [Commit(*row) for row in db.rows(sql, crawl_id=crawl_id, position=position, upto=upto)]


def after(db: Session, crawl_id: int, position: int, most: int) -> LogSpan:
    """Read whole commits after `position`, until they name at least `most` pages or the log ends."""
    url_ids: set[UrlId] = set()
    while next_commits := commits(db, crawl_id, position):
        for commit in next_commits:
            if len(url_ids) >= most:
                return LogSpan(url_ids, position, is_last=False)
            url_ids.update(event.url_id for event in commit.events if not event.is_late)
            position = commit.number
    return LogSpan(url_ids, position, is_last=True)
