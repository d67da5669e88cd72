"""What the answers to watches add up to: changes, failures, and each watch's next time."""

import random
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Entry, Event, Offer, Ref, Response, Row, Via
from crawler.core.states import Kind, State
from crawler.extract.codings import decode_body
from crawler.extract.watched import NotComparableError, Watched, watched
from crawler.models import frontier, sites, watches
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.runs import Run
from crawler.models.session import Session
from crawler.models.watches import Watch
from crawler.rules import redirects, revisits, schedules
from crawler.rules.diffs import diff
from crawler.rules.urls import is_web
from crawler.stages.view import View

_REFUSALS = {"robots": "robots.txt forbids it", "crashed": "it keeps killing its worker"}


class Polls:
    """For one batch."""

    def __init__(self, db: Session, run: Run, rows: Collection[Row]) -> None:
        self._run = run
        self._watches = watches.get(db, {row.via.watch for row in rows if row.via and row.via.watch})
        hopped = [watch.ref for row in rows if (watch := self._watch(row)) and watch.ref != row.ref]
        self._roots = {row.ref: row for row in frontier.read(db, hopped)}
        self.moves: list[tuple[Row, Row]] = []
        self._results: dict[Ref, tuple[Watch, Event | None, str | None]] = {}

    def read(self, database: Database, view: View, entry: Entry, response: Response) -> Offer | None:
        """Gives the next hop, if it redirects."""
        row, headers = entry.row, Headers(response.head)
        if not (watch := self._watch(row)) or entry.reason:
            self.fail(row, entry.at, entry.detail or _REFUSALS.get(entry.reason or "", entry.reason or ""))
        elif target := redirects.target_of(row.requested_url, response.status, headers.first("location")):
            has_cookie, limit = bool(headers.all("set-cookie")), view.options.max_redirects
            if is_web(target) and (hop := redirects.hop(row, target, has_cookie, str, limit)):
                # Its next time is set now, in case the chain never ends.
                self.moves.append((row, self._again(row, watch, entry.at + watch.seconds)))
                return Offer(hop[0].partition("#")[0], Kind.WATCH, via=hop[1], again=True)
            self.fail(row, entry.at, "it redirects in a loop, too often, or off the web")
        elif response.is_revisit:
            self._succeed(database, row, entry.at, watch, None)
        else:
            try:
                found = watched(watch.read_target(), row.url, headers, _body(view, response, headers))
            except NotComparableError as error:
                self.fail(row, entry.at, str(error))
            else:
                etag, last_modified = revisits.validators(headers)
                self._succeed(database, row, entry.at, watch._replace(etag=etag, last_modified=last_modified), found)
        return None

    def fail(self, row: Row, at: float, cause: str) -> None:
        """The interval and the fingerprint stay as they were."""
        if watch := self._watch(row):
            self._finish(row, at, watch._replace(failures=watch.failures + 1, note=cause), None, None)
        else:
            self.moves.append((row, replace(row, state=State.DONE, reason=None)))

    def write(self, ledger: Ledger, moved: Collection[Ref]) -> None:
        results = [result for ref, result in self._results.items() if ref in moved]
        watches.save(ledger.db, [watch for watch, _, _ in results])
        watches.save_contents(ledger.db, {watch.id: text for watch, _, text in results if text is not None})
        ledger.events += [event for _, event, _ in results if event]

    def _watch(self, row: Row) -> Watch | None:
        return self._watches.get(row.via.watch or 0) if row.via else None

    def _succeed(self, database: Database, row: Row, at: float, watch: Watch, found: Watched | None) -> None:
        target, event = watch.read_target(), None
        has_changed = found is not None and found.fingerprint != watch.fingerprint
        if watch.fingerprint:
            watch = watch._replace(seconds=schedules.next_interval(target, watch.seconds, has_changed=has_changed))
        if found and has_changed:
            event = Event(watch.ref, "added", target.url, found.title, watch=watch.name)
            if watch.fingerprint:
                text = diff(database.read(watches.content, watch), found.text)
                event = replace(event, kind="changed", diff=text or None)
                watch = watch._replace(changes=watch.changes + 1, changed_at=at)
            watch = watch._replace(fingerprint=found.fingerprint)
        note = (
            watch.note
            if not found and not watch.failures
            else "it finds nothing there"
            if found and not found.text
            else None
        )
        self._finish(row, at, watch._replace(failures=0, note=note), event, found.text if found and event else None)

    def _finish(self, row: Row, at: float, watch: Watch, event: Event | None, text: str | None) -> None:
        last_delay = watch.next_at - watch.polled_at if watch.polled_at else watch.seconds
        next_at = at + schedules.delay(watch.read_target(), watch.seconds, last_delay, random.random())
        watch = self._watches[watch.id] = watch._replace(polled_at=at, next_at=next_at, polls=watch.polls + 1)
        self._results[row.ref] = watch, event, text
        self.moves.append((row, self._again(row, watch, next_at)))
        if row.ref != watch.ref and (root := self._roots.pop(watch.ref, None)) and root.state == State.QUEUED:
            self.moves.append((root, self._again(root, watch, next_at)))

    def _again(self, row: Row, watch: Watch, due: float) -> Row:
        state = State.QUEUED if row.ref == watch.ref and not self._run.single else State.DONE
        return replace(row, state=state, due=due, reason=None, attempts=0, spared=0, losses=0)


def _body(view: View, response: Response, headers: Headers) -> bytes:
    if (response.status or 0) >= 300:
        raise NotComparableError(f"HTTP {response.status}")
    limit = view.options.max_page_size
    body, fault = decode_body(response.body, ",".join(headers.all("content-encoding")), limit)
    if fault:
        cause = f"unpacks to more than {show_size(limit)}" if fault == "too_large" else f"is {fault}"
        raise NotComparableError(f"its body {cause}")
    return body


def queue(ledger: Ledger, some: Iterable[Watch], due: float | None = None) -> None:
    """Give each watch's row its time, or this one. A row that is under way gets its time when it is done."""
    rows = {}
    for watch in some:
        about = (Kind.WATCH, State.QUEUED, ledger.run.number, watch.next_at if due is None else due)
        rows[watch.ref] = Row(watch.ref, watch.read_target().url, *about, via=Via(watch=watch.id))
    known = frontier.read(ledger.db, frontier.insert(ledger, rows))
    frontier.move(ledger, [(row, rows[row.ref]) for row in known if row.state not in (State.FETCHING, State.FETCHED)])


def unqueue(ledger: Ledger, some: Iterable[Watch]) -> None:
    queued = (row for row in frontier.read(ledger.db, [watch.ref for watch in some]) if row.state == State.QUEUED)
    frontier.move(ledger, [(row, replace(row, state=State.DONE)) for row in queued])


def fail_blocked(db: Session, run: Run) -> None:
    """A crawl leaves a site that it has given up. For watches that is one failure each, and then they try again."""
    ledger, blocked = Ledger(db, run), sites.given_up(db, run.crawl_id)
    rows = [row for row in frontier.waiting(db, blocked) if row.kind == Kind.WATCH]
    polls = Polls(db, run, rows)
    for row in rows:
        if row.due <= db.now:
            polls.fail(row, db.now, blocked[row.ref.site])
    polls.write(ledger, frontier.move(ledger, polls.moves))
    # Its robots.txt is asked for again with the next poll, and not before.
    stuck = frontier.waiting(db, blocked, robots=True)
    frontier.move(ledger, [(row, replace(row, state=State.FAILED, reason="connect")) for row in stuck])
    for site in blocked:
        ledger.edit_site(site, blocked=None, health=None, robots_asked_at=None)
    ledger.close()
