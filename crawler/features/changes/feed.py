"""Read the event log as a feed of changes."""

import hashlib
import re
from collections.abc import Iterator

from crawler.core.errors import UsageError
from crawler.core.records import Event
from crawler.core.results import Change
from crawler.core.times import iso_time
from crawler.models import cluster, events
from crawler.models.crawls import Crawl
from crawler.models.database import Database

_WHOLE = 10**6  # A place beyond the last event of any commit.


class Feed:
    """A cursor names a place in one database's log. A rebuilt database numbers its events anew."""

    def __init__(self, database: Database, crawl: Crawl) -> None:
        self._database, self._crawl = database, crawl
        identity = database.read(cluster.fact, "id") or database.write(cluster.identity)
        self._mark = hashlib.sha256(f"{identity} {crawl.id} {crawl.uid}".encode()).hexdigest()[:8]

    def after(self, number: int) -> str:
        """The cursor from which the commits after this one are read."""
        return f"{self._mark}-{number}-{_WHOLE}"

    def end(self) -> str:
        return self.after(self._database.read(events.last, self._crawl.id))

    def read(self, cursor: str | None, upto: int | None = None) -> Iterator[Change]:
        """A bad cursor is refused at once. Without `upto`, it reads as far as the log went when it was called."""
        last = self._database.read(events.last, self._crawl.id)
        found = re.fullmatch(r"(\w{8})-(\d{1,18})-(\d{1,9})", (cursor or self.after(0)).strip(), re.ASCII)
        if not found:
            raise UsageError("That is not a cursor. Give the `cursor` of the last change that you read.")
        if found[1] != self._mark or int(found[2]) > last:
            cause = "another crawl, or of a database that has since been rebuilt or restored"
            raise UsageError(f"That cursor is of {cause}. Begin again without one.")
        return self._read(int(found[2]), int(found[3]), last if upto is None else upto)

    def _read(self, first: int, skipped: int, upto: int) -> Iterator[Change]:
        position = first - 1
        while commits := self._database.read(events.commits, self._crawl.id, position, upto):
            for commit in commits:
                position = commit.number
                for place, event in enumerate(commit.events, 1):
                    if event.kind and (position, place) > (first, skipped):
                        yield described(event, f"{self._mark}-{position}-{place}", commit.run, commit.at)


def described(event: Event, cursor: str | None, run: int, at: float | None) -> Change:
    return {
        "cursor": cursor,
        "kind": event.kind or "",
        "url": event.url,
        "title": event.title,
        "run": run,
        "at": iso_time(at),
        "reason": event.reason,
        "diff": event.diff,
        "fields": {name: {"old": old, "new": new} for name, (old, new) in event.fields.items()},
        "watch": event.watch,
    }
