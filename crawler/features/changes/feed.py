"""Read the event log as a feed of changes."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import json

from crawler.core.errors import UsageError
from crawler.core.records import Event
from crawler.core.results import Change, ChangedRequest, FieldChange, ValueChange
from crawler.core.times import iso_time
from crawler.engine.pages.records import request_id, request_record
from crawler.features.changes import sql
from crawler.models import cluster, events
from crawler.models.crawls import Crawl
from crawler.models.database import Database

_CURSOR = re.compile(r"(?P<log>\w{8})-(?P<commit>\d{1,18})-(?P<event>\d{1,9})", re.ASCII)
_END_OF_COMMIT = 10**6  # A place beyond the last event of any commit.
_COMMITS_READ_BACK = 50


class _Position(NamedTuple):
    """The place of an event in the log. Positions compare in the log's order."""

    commit: int
    event: int  # Within the commit, counted from 1.


class Feed:
    """One crawl's changes, in the order that they were committed, to be read on from a cursor.

    A cursor names a place in one database's log, because a rebuilt database numbers its events anew.
    """

    def __init__(self, database: Database, crawl: Crawl) -> None:
        self._database = database
        self._crawl = crawl
        database_id = database.read(cluster.fact, "id") or database.write(cluster.identity)
        self._log_id = hashlib.sha256(f"{database_id} {crawl.id} {crawl.uid}".encode()).hexdigest()[:8]

    def after(self, number: int) -> str:
        """The cursor from which the commits after the one with this number are read."""
        return self._cursor_at(_Position(number, _END_OF_COMMIT))

    def end(self) -> str:
        """The cursor from which only changes yet to come are read."""
        return self.after(self._last_commit())

    def commit_of(self, cursor: str) -> int:
        """The number of the commit in which a cursor lies."""
        return self._position_of(cursor, self._last_commit()).commit

    def read(self, cursor: str | None, upto: int | None = None, *, each_page: bool = False) -> Iterator[Change]:
        """The changes after a cursor, as far as the commit `upto` or else as far as the log goes now.

        With `each_page`, an edit that is the same across a site is a change of each page that has it.
        A bad cursor is refused at once, not at the first change.
        """
        last_commit = self._last_commit()
        start = self._position_of(cursor or self.after(0), last_commit)
        return self._changes_after(start, upto=last_commit if upto is None else upto, each_page=each_page)

    def read_back(self, cursor: str | None) -> Iterator[Change]:
        """The changes before a cursor, or else all of them, the newest first."""
        end = self._position_of(cursor or self.end(), self._last_commit())
        upto = end.commit
        while upto > 0:
            before = max(upto - _COMMITS_READ_BACK, 0)  # Their numbers have no gaps.
            changes = list(self._changes_after(_Position(before, _END_OF_COMMIT), upto, each_page=False))
            for change in reversed(changes):
                if self._position_of(change["cursor"] or "", end.commit) < end:
                    yield change
            upto = before

    def read_run(self, number: int, *, each_page: bool = False) -> Iterator[Change]:
        """The changes that one run has logged."""
        first, last = self._database.read(sql.commits_of_run, self._crawl.id, number)
        if first is None:
            return iter(())
        return self.read(self.after(first - 1), upto=last, each_page=each_page)

    def _last_commit(self) -> int:
        return self._database.read(events.last, self._crawl.id)

    def _cursor_at(self, position: _Position) -> str:
        return f"{self._log_id}-{position.commit}-{position.event}"

    def _position_of(self, cursor: str, last_commit: int) -> _Position:
        match = _CURSOR.fullmatch(cursor.strip())
        if not match:
            raise UsageError("That is not a cursor. Give the `cursor` of the last change that you read.")
        position = _Position(int(match["commit"]), int(match["event"]))
        if match["log"] != self._log_id or position.commit > last_commit:
            cause = "another crawl, or of a database that has since been rebuilt or restored"
            raise UsageError(f"That cursor is of {cause}. Begin again without one.")
        return position

    def _changes_after(self, start: _Position, upto: int, *, each_page: bool) -> Iterator[Change]:
        last_read = start.commit - 1  # The cursor may be in the middle of its commit.
        while commits := self._database.read(events.commits, self._crawl.id, last_read, upto):
            for commit in commits:
                for number, event in enumerate(commit.events, start=1):
                    position = _Position(commit.number, number)
                    is_wanted = event.pages == 1 if each_page else not event.is_shared
                    if event.kind and is_wanted and position > start:
                        yield as_change(event, cursor=self._cursor_at(position), run=commit.run, at=commit.at)
            last_read = commits[-1].number


def as_change(event: Event, *, cursor: str | None, run: int, at: float | None) -> Change:
    """An event in the form in which users get it."""
    return Change(
        cursor=cursor,
        kind=event.kind or "",
        url=event.url,
        title=event.title,
        run=run,
        at=iso_time(at),
        reason=event.reason,
        diff=event.diff,
        fields={name: FieldChange(old=old, new=new) for name, (old, new) in event.fields.items()},
        watch=event.watch,
        parts=list(event.parts) or _implied_parts(event),
        values={path: ValueChange(old=old, new=new) for path, (old, new) in json.decode(event.values or b"{}").items()},
        pages=event.pages,
        urls=event.urls or [event.url],
        request=_request_of(event),
    )


def _implied_parts(event: Event) -> list[str]:
    """Of a change that does not name them: a watch's, which is to what it watches, or one that 0.1.0 logged."""
    if event.kind != "changed":
        return []
    is_changed = {
        "text": bool(event.diff or event.watch),
        "title": "title" in event.fields,
        "fields": bool(event.fields.keys() - {"title"}),
    }
    return [part for part in is_changed if is_changed[part]]


def _request_of(event: Event) -> ChangedRequest | None:
    if not event.request:
        return None
    return ChangedRequest(id=request_id(event.url_id), **request_record(event.request))
