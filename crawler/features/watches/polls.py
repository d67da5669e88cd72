"""What the answers to watches add up to: changes, failures, and each watch's next time."""

import random
import shlex
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Candidate, Event, FetchResult, Response, UrlId, UrlRow, Via
from crawler.core.runs import Run
from crawler.core.states import Kind, State
from crawler.engine.pages.parse import decode
from crawler.engine.run_context import RunContext
from crawler.extract.snapshots import take_snapshot
from crawler.features.watches import intervals
from crawler.features.watches import sql as watches
from crawler.features.watches.comparison import NotComparableError, Watched, check_sequel, page_of, watched
from crawler.features.watches.sql import Watch
from crawler.features.watches.witnesses import WallCheck, WallVerdict
from crawler.models import frontier, sites
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import redirects, revisits, snapshots, walls
from crawler.rules.admission import may_ask
from crawler.rules.diffs import diff
from crawler.rules.url_rows import FINISHED
from crawler.rules.urls import is_web, origin_of

_REFUSALS = {"robots": "robots.txt forbids it", "crashed": "it keeps killing its worker"}


class Polls:
    """For one batch."""

    def __init__(self, db: Session, run: Run, rows: Collection[UrlRow]) -> None:
        self._run = run
        self._watches = watches.get(db, {row.via.owner for row in rows if row.via and row.via.owner})
        hopped = [watch.url_id for row in rows if (watch := self._watch(row)) and watch.url_id != row.url_id]
        self._roots = {row.url_id: row for row in frontier.read(db, hopped)}
        self.moves: list[tuple[UrlRow, UrlRow]] = []
        self._results: dict[UrlId, tuple[Watch, Event | None, str | None]] = {}
        self._check = WallCheck(self._watches)
        self._put_off: dict[UrlId, float] = {}  # When each is asked for again.

    def read(
        self, database: Database, run_context: RunContext, entry: FetchResult, response: Response
    ) -> Candidate | None:
        """Gives the next hop, if it redirects."""
        row, headers = entry.row, Headers(response.head)
        if not (watch := self._watch(row)) or entry.reason:
            self.fail(row, entry.at, entry.detail or _REFUSALS.get(entry.reason or "", entry.reason or ""))
        elif target := redirects.target_of(row.requested_url, response.status, headers.first("location")):
            has_cookie, limit = bool(headers.all("set-cookie")), run_context.options.max_redirects
            hop = (
                redirects.next_hop(
                    row.url, row.via, target.partition("#")[0], limit=limit, has_set_cookie=has_cookie, normalise=str
                )
                if is_web(target)
                else None
            )
            if hop and (refusal := run_context.admission.judge(hop[0], 0, 0)):
                self.fail(row, entry.at, f"it redirects to a URL that is not followed ({refusal.reason})")
            elif hop and (hosts := watch.read_target().crawl_host) and not may_ask(hosts, origin_of(hop[0])):
                self.fail(row, entry.at, f"it redirects to {origin_of(hop[0])}, which --crawl-host does not name")
            elif hop:
                # Its next time is set now, in case the chain never ends.
                self.moves.append((row, self._again(row, watch, entry.at + watch.seconds)))
                return Candidate(hop[0], Kind.WATCH, via=hop[1], again=True)
            else:
                self.fail(row, entry.at, "it redirects in a loop, too often, or off the web")
        elif response.is_revisit:
            if response.status != 304:  # The same bytes, perhaps under a new date.
                etag, last_modified = revisits.validators(headers)
                watch = watch._replace(etag=etag, last_modified=last_modified)
            self._succeed(database, row, entry.at, watch, None)
        else:
            try:
                self._compare(database, entry, watch, headers, response, _body(run_context, response, headers))
            except NotComparableError as error:
                self.fail(row, entry.at, str(error))
        return None

    def fail(self, row: UrlRow, at: float, cause: str) -> None:
        """The interval and the fingerprint stay as they were. The next poll asks for the whole answer."""
        if watch := self._watch(row):
            watch = watch._replace(failures=watch.failures + 1, note=cause, etag=None, last_modified=None, digest=None)
            self._finish(row, at, watch, None, None)
        else:
            self.moves.append((row, replace(row, state=State.DONE, reason=None)))

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        results = [result for url_id, result in self._results.items() if url_id in moved]
        watches.save(transaction.db, [watch for watch, _, _ in results])
        watches.save_contents(transaction.db, {watch.id: text for watch, _, text in results if text is not None})
        outlines = {watch.id: self._check.changed.get(watch.id) for watch, _, _ in results}
        watches.save_outlines(transaction.db, {each: outline.pack() for each, outline in outlines.items() if outline})
        transaction.events += [event for _, event, _ in results if event]
        # A watch that redirects to a new signed URL each time would otherwise leave a row for each poll.
        frontier.drop_done(
            transaction.db, [row.url_id for _, row in self.moves if row.state == State.DONE and row.url_id in moved]
        )
        self._summon(transaction, moved)

    def _summon(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        """Queue the polls that were put off, and ahead of them their witnesses."""
        witnesses: set[int] = set()
        for url_id, due in self._put_off.items():
            if url_id in moved:
                watch = self._results[url_id][0]
                witnesses.update(other.id for other in self._check.summoned[watch.id])
                queue(transaction, watches.get(transaction.db, [watch.id]).values(), due)
        if witnesses:
            waiting = {self._results[url_id][0].id for url_id in self._put_off}
            queue(transaction, watches.get(transaction.db, witnesses - waiting).values(), due=0)

    def _compare(
        self, database: Database, entry: FetchResult, watch: Watch, headers: Headers, response: Response, body: bytes
    ) -> None:
        """Raises NotComparableError."""
        row = entry.row
        target = watch.read_target()
        page = page_of(target, headers, body)
        now = take_snapshot(target.url, row.url, headers, body, page)
        found = None
        fault = None
        try:
            found = watched(target, row.url, headers, body, page)
        except NotComparableError as error:
            if page and page.says_not_found and now.gate != "challenge":
                raise
            fault = error  # A wall may be its cause.
        verdict = self._check.judge(database, watch, now, entry.at, found)
        if verdict == WallVerdict.WALL:
            way_out = f"`crawler watch accept {shlex.quote(watch.name)}`"
            raise NotComparableError(f"{snapshots.describe(now)}. If that is the page now, run {way_out}")
        if verdict == WallVerdict.LATER:
            self._postpone(row, entry.at, watch)
            return
        if fault:
            raise fault
        watch = watch._replace(etag=None, last_modified=None, digest=None)
        if row.url_id == watch.url_id:  # They are true of one URL only, and a redirect may lead to another next time.
            etag, last_modified = revisits.validators(headers)
            watch = watch._replace(etag=etag, last_modified=last_modified, digest=revisits.digest(headers, response))
        self._succeed(database, row, entry.at, watch, found)
        self._check.believe(watch, now)

    def _postpone(self, row: UrlRow, at: float, watch: Watch) -> None:
        """It does not count as a poll yet."""
        watch = watch._replace(etag=None, last_modified=None, digest=None)
        due = at + self._check.wait_of(watch)
        self._watches[watch.id] = watch
        self._results[row.url_id] = watch, None, None
        self._put_off[row.url_id] = due
        self.moves.append((row, self._again(row, watch, due)))

    def _watch(self, row: UrlRow) -> Watch | None:
        return self._watches.get(row.via.owner or 0) if row.via else None

    def _succeed(self, database: Database, row: UrlRow, at: float, watch: Watch, found: Watched | None) -> None:
        target, event = watch.read_target(), None
        has_changed = found is not None and found.fingerprint != watch.fingerprint
        if watch.fingerprint:
            watch = watch._replace(seconds=intervals.next_interval(target, watch.seconds, has_changed=has_changed))
        if found and has_changed:
            event = Event(watch.url_id, "added", target.url, found.title, watch=watch.name)
            if watch.fingerprint:
                check_sequel(before := database.read(watches.content, watch), found)
                event = replace(event, kind="changed", diff=diff(before, found.text) or None)
                watch = watch._replace(changes=watch.changes + 1, changed_at=at)
            watch = watch._replace(fingerprint=found.fingerprint)
        if found or watch.failures:
            watch = watch._replace(failures=0, note="it finds nothing there" if found and not found.text else None)
        self._finish(row, at, watch, event, found.text if found and event else None)

    def _finish(self, row: UrlRow, at: float, watch: Watch, event: Event | None, text: str | None) -> None:
        last_delay = watch.next_at - watch.polled_at if watch.polled_at else watch.seconds
        next_at = at + intervals.delay(watch.read_target(), watch.seconds, last_delay, random.random())
        watch = self._watches[watch.id] = watch._replace(polled_at=at, next_at=next_at, polls=watch.polls + 1)
        self._results[row.url_id] = watch, event, text
        self.moves.append((row, self._again(row, watch, next_at)))
        if row.url_id != watch.url_id and (root := self._roots.pop(watch.url_id, None)) and root.state == State.QUEUED:
            self.moves.append((root, self._again(root, watch, next_at)))

    def _again(self, row: UrlRow, watch: Watch, due: float) -> UrlRow:
        state = State.QUEUED if row.url_id == watch.url_id and not self._run.plan.single else State.DONE
        return replace(row, state=state, due=due, reason=None, attempts=0, spared=0, losses=0)


def _body(run_context: RunContext, response: Response, headers: Headers) -> bytes:
    if (response.status or 0) >= 300:
        cause = f"HTTP {response.status}"
        if walls.is_challenge(headers):
            cause += f", and it is behind a wall: {walls.DESCRIPTIONS['challenge']}"
        raise NotComparableError(cause)
    (body, fault), limit = decode(run_context.options, Kind.WATCH, response, headers)
    if fault:
        cause = f"unpacks to more than {show_size(limit)}" if fault == "too_large" else f"is {fault}"
        raise NotComparableError(f"its body {cause}")
    return body


def queue(transaction: RunTransaction, some: Iterable[Watch], due: float | None = None) -> None:
    """Give each watch's row its time, or this one, unless it is due sooner. One under way gets it when it is done."""
    rows = {}
    for watch in some:
        about = (Kind.WATCH, State.QUEUED, transaction.run.number, watch.next_at if due is None else due)
        rows[watch.url_id] = UrlRow(watch.url_id, watch.read_target().url, *about, via=Via(owner=watch.id))
    known = frontier.read(transaction.db, frontier.insert(transaction, rows))
    late = (
        row for row in known if row.state in FINISHED or (row.state == State.QUEUED and row.due > rows[row.url_id].due)
    )
    frontier.move(transaction, [(row, rows[row.url_id]) for row in late])


def unqueue(transaction: RunTransaction, some: Collection[Watch]) -> None:
    queued = (
        row for row in frontier.read(transaction.db, [watch.url_id for watch in some]) if row.state == State.QUEUED
    )
    frontier.move(transaction, [(row, replace(row, state=State.DONE)) for row in queued])
    frontier.drop_done(transaction.db, [watch.url_id for watch in some])


def fail_blocked(db: Session, run: Run) -> None:
    """A crawl leaves a site that it has given up. For watches that is one failure each, and then they try again."""
    transaction, blocked = RunTransaction(db, run), sites.given_up(db, run.crawl_id)
    stuck = frontier.waiting(db, blocked, robots=True)
    for owner in {row.via.robots_of for row in stuck if row.via and row.via.robots_of}:
        blocked.setdefault(owner, "its robots.txt redirects to a site that was given up")
    rows = [row for row in frontier.waiting(db, blocked) if row.kind == Kind.WATCH]
    polls = Polls(db, run, rows)
    for row in rows:
        if row.due <= db.now:
            polls.fail(row, db.now, blocked[row.url_id.site])
    polls.write(transaction, frontier.move(transaction, polls.moves))
    # Its robots.txt is asked for again with the next poll, and not before. The old one may be the cause.
    frontier.move(transaction, [(row, replace(row, state=State.FAILED, reason="connect")) for row in stuck])
    for site in blocked:
        transaction.edit_site(site, blocked=None, health=None, robots_asked_at=None, robots_read_at=None)
    transaction.close()
