"""The cursors of the chunk feed, and where one of the ordinary feed lies in a ledger."""

import re
from collections.abc import Callable
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.features.chunks import sql
from crawler.features.chunks.sql import LedgerId
from crawler.models import events
from crawler.models.database import Database
from crawler.models.session import Session

DEFAULT_SIZE = 2000
_MIN_SIZE = 50
_MAX_SIZE = 10_000_000
_CURSOR = re.compile(r"(?P<uid>\w{8})-s(?P<size>\d{1,8})-(?P<number>\d{1,18})", re.ASCII)

CommitOf = Callable[[str], int]  # Gives the place in the event log of an ordinary cursor, or refuses it.


class Start(NamedTuple):
    """Where a reader goes on from."""

    size: int
    number: int | None  # It has all up to this entry of the ledger. None if its store is empty.
    has_chunk_cursor: bool = False


def checked_size(size: int | None) -> int:
    """The size of chunk that `--chunk-size` asks for."""
    if size is None:
        return DEFAULT_SIZE
    if not isinstance(size, int) or not _MIN_SIZE <= size <= _MAX_SIZE:
        raise UsageError(f"Bad --chunk-size: it should be a number of characters from {_MIN_SIZE} to {_MAX_SIZE:,}.")
    return size


def cursor_at(uid: str, size: int, number: int) -> str:
    """The cursor of an entry. Its `uid` is the ledger's, because a rebuilt database numbers its entries anew."""
    return f"{uid}-s{size}-{number}"


def start_of(database: Database, crawl_id: int, cursor: str | None, size: int | None, commit_of: CommitOf) -> Start:
    """Where a cursor of either kind leads. One of the chunk feed brings its own size."""
    ledger = LedgerId(crawl_id, checked_size(size))
    if not cursor:
        return Start(ledger.size, number=None)
    match = _CURSOR.fullmatch(cursor.strip())
    if not match:
        return Start(ledger.size, _number_near(database, ledger, commit_of(cursor)))

    start = Start(int(match["size"]), int(match["number"]), has_chunk_cursor=True)
    if size not in (None, start.size):
        remedy = "Leave out --chunk-size, or fill an empty store without a cursor."
        raise UsageError(f"That cursor is for chunks of {start.size} characters. {remedy}")
    if not database.read(_is_known, LedgerId(crawl_id, start.size), match["uid"], int(match["number"])):
        cause = "another crawl, or of a database that has since been rebuilt or restored"
        raise UsageError(f"That cursor is of {cause}. Empty your store, and begin again without one.")
    return start


def _is_known(db: Session, ledger: LedgerId, uid: str, number: int) -> bool:
    if ledger.size not in sql.sizes(db, ledger.crawl_id):
        return False
    state = sql.state(db, ledger)
    return state.uid == uid and number <= state.last


def _number_near(database: Database, ledger: LedgerId, commit: int) -> int:
    """The entry that an ordinary cursor stands for: that of the export beside which it was taken.

    That is the first one made while the cursor was the feed's last, or else the last one before. Going on from too
    early an entry only repeats some changes.
    """
    sizes = database.read(sql.sizes, ledger.crawl_id)
    if sizes and ledger.size not in sizes:
        remedy = f"Give the export's --chunk-size ({', '.join(map(str, sizes))}), or begin without a cursor."
        raise UsageError(f"No chunks of {ledger.size} characters have been exported. {remedy}")

    before, after = database.read(sql.checkpoints_around, ledger, commit)
    if after is not None and not _has_changes(database, ledger.crawl_id, commit, upto=after):
        return database.read(sql.least_read, ledger, after)

    number = 0 if before is None else database.read(sql.least_read, ledger, before)
    database.write(_remember, ledger, commit, number)
    return number


def _remember(db: Session, ledger: LedgerId, commit: int, number: int) -> None:
    """A cursor must lead to the same entry when it is given again, whatever checkpoints are added meanwhile."""
    sql.create(db, ledger)
    sql.add_checkpoint(db, ledger, commit, number)


def _has_changes(database: Database, crawl_id: int, position: int, *, upto: int) -> bool:
    """Whether the ordinary feed has a line between two places in the event log."""
    while commits := database.read(events.commits, crawl_id, position, upto):
        if any(event.kind for commit in commits for event in commit.events):
            return True
        position = commits[-1].number
    return False
