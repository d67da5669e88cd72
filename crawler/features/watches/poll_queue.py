"""Put a watch's next poll into the URL table, or take it out."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from crawler.core.records import UrlRow, Via
from crawler.core.states import Kind, State
from crawler.features.watches.sql import Watch
from crawler.models import frontier
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import FINISHED


def enqueue(transaction: RunTransaction, watches: Iterable[Watch], due: float | None = None) -> None:
    """Queue each watch for its own next time, or for `due`.

    A row that is due sooner stays so, and one that is under way gets its time when it is done.
    """
    new_rows = {}
    for watch in watches:
        new_rows[watch.url_id] = UrlRow(
            url_id=watch.url_id,
            url=watch.read_target().url,
            kind=Kind.WATCH,
            state=State.QUEUED,
            run=transaction.run.number,
            due=watch.next_at if due is None else due,
            via=Via(owner=watch.id),
        )
    known_ids = frontier.insert(transaction, new_rows)

    moves = []
    for row in frontier.read(transaction.db, known_ids):
        new_row = new_rows[row.url_id]
        is_due_later = row.state == State.QUEUED and row.due > new_row.due
        if row.state in FINISHED or is_due_later:
            moves.append((row, new_row))
    frontier.move(transaction, moves)


def dequeue(transaction: RunTransaction, watches: Collection[Watch]) -> None:
    """Drop the rows of these watches, unless they are under way."""
    url_ids = [watch.url_id for watch in watches]
    queued = [row for row in frontier.read(transaction.db, url_ids) if row.state == State.QUEUED]
    frontier.move(transaction, [(row, replace(row, state=State.DONE)) for row in queued])
    frontier.drop_done(transaction.db, url_ids)
