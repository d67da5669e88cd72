"""What the answers to watches add up to: changes, failures, and each watch's next time."""

import random
import shlex
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Candidate, Event, FetchResult, Response, UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Kind, State
from crawler.engine.pages.bodies import decode_response
from crawler.engine.run_context import RunContext
from crawler.extract.snapshots import take_snapshot
from crawler.features.watches import comparison, intervals, poll_queue, sql
from crawler.features.watches.baselines import Baseline
from crawler.features.watches.comparison import NotComparableError, WatchedPart
from crawler.features.watches.sql import Watch
from crawler.features.watches.witnesses import WallCheck, WallVerdict
from crawler.models import frontier
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import redirects, revisits, snapshots, walls
from crawler.rules.admission import may_ask
from crawler.rules.diffs import diff
from crawler.rules.urls import is_web, origin_of

BEFORE_WALL_REMEDY = ". If that is the page now, run "  # In a watch's note. The dashboard has a button for the rest.
_REFUSALS = {"robots": "robots.txt forbids it", "crashed": "it keeps killing its worker"}


class _Outcome(NamedTuple):
    """What is to be stored of one poll."""

    watch: Watch
    event: Event | None = None
    text: str | None = None  # The watched part, if it is new or has changed.


class Polls:
    """The polls of one batch: `read` or `fail` each, apply their `moves` to the URL table, and `write` the rest."""

    def __init__(self, db: Session, run: Run, rows: Collection[UrlRow]) -> None:
        self._run = run
        self._watches = sql.owners_of(db, rows)
        self._own_rows = self._read_own_rows(db, rows)
        self._wall_check = WallCheck(self._watches)
        self._outcomes: dict[UrlId, _Outcome] = {}
        self._postponed: dict[UrlId, float] = {}  # When each is asked for again.
        self.moves: list[tuple[UrlRow, UrlRow]] = []

    def read(
        self, database: Database, run_context: RunContext, result: FetchResult, response: Response
    ) -> Candidate | None:
        """Take in one answer. Returns the next hop, if it redirects."""
        row = result.row
        watch = self._watch_of(row)
        if not watch or result.reason:
            reason = result.reason or ""
            self.fail(row, result.at, result.detail or _REFUSALS.get(reason, reason))
            return None

        headers = Headers(response.head)
        location = redirects.target_of(row.requested_url, response.status, headers.first("location"))
        try:
            if location:
                return self._follow_redirect(run_context, result, watch, headers, location)
            if response.is_revisit:
                if response.status != 304:  # The same bytes, perhaps under a new date.
                    etag, last_modified = revisits.validators(headers)
                    watch = watch._replace(etag=etag, last_modified=last_modified)
                self._succeed(database, result, watch, part=None)
            else:
                body = _decoded_body(run_context, response, headers)
                self._compare(database, result, watch, headers, response, body)
        except NotComparableError as error:
            self.fail(row, result.at, str(error))
        return None

    def fail(self, row: UrlRow, at: float, cause: str) -> None:
        """Count a failed poll. The interval and the fingerprint stay, and the next poll asks for the whole answer."""
        watch = self._watch_of(row)
        if not watch:  # It has been removed meanwhile.
            self.moves.append((row, replace(row, state=State.DONE, reason=None)))
            return
        watch = watch.without_validators()._replace(failures=watch.failures + 1, note=cause)
        self._finish(row, at, _Outcome(watch))

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        """Store the polls whose rows have `moved`. Any other has been queued again meanwhile."""
        db = transaction.db
        watches = []
        texts = {}
        outlines = {}
        for url_id, (watch, event, text) in self._outcomes.items():
            if url_id not in moved:
                continue
            watches.append(watch)
            if text is not None:
                texts[watch.id] = text
            if watch.id in self._wall_check.changed:
                outlines[watch.id] = self._wall_check.changed[watch.id].pack()
            if event:
                transaction.events.append(event)

        sql.save(db, watches)
        sql.save_contents(db, texts)
        sql.save_outlines(db, outlines)
        # A watch that redirects to a new signed URL each time would otherwise leave a row for each poll.
        done = [row.url_id for _, row in self.moves if row.state == State.DONE and row.url_id in moved]
        frontier.drop_done(db, done)
        self._enqueue_postponed(transaction, moved)

    def _read_own_rows(self, db: Session, rows: Collection[UrlRow]) -> dict[UrlId, UrlRow]:
        """A hop of a redirect has a row apart from its watch's own, which must get the next time as well."""
        url_ids = []
        for row in rows:
            watch = self._watch_of(row)
            if watch and watch.url_id != row.url_id:
                url_ids.append(watch.url_id)
        return {row.url_id: row for row in frontier.read(db, url_ids)}

    def _watch_of(self, row: UrlRow) -> Watch | None:
        if row.via and row.via.owner:
            return self._watches.get(row.via.owner)
        return None

    def _follow_redirect(
        self, run_context: RunContext, result: FetchResult, watch: Watch, headers: Headers, location: str
    ) -> Candidate:
        """Raises NotComparableError if the redirect may not be followed."""
        row = result.row
        hop = None
        if is_web(location):
            hop = redirects.next_hop(
                row.url,
                row.via,
                location.partition("#")[0],
                limit=redirects.redirect_limit(run_context.options, Kind.WATCH),
                has_set_cookie=bool(headers.all("set-cookie")),
                normalise=str,  # It is followed as it is spelled.
            )
        if not hop:
            raise NotComparableError("it redirects in a loop, too often, or off the web")

        refusal = run_context.admission.judge(hop.url, depth=0, staleness=0)
        if refusal:
            raise NotComparableError(f"it redirects to a URL that is not followed ({refusal.reason})")
        allowed_hosts = watch.read_target().crawl_host
        if allowed_hosts and not may_ask(allowed_hosts, origin_of(hop.url)):
            raise NotComparableError(f"it redirects to {origin_of(hop.url)}, which --crawl-host does not name")

        # Its next time is set now, in case the chain never ends.
        self._reschedule(row, watch, result.at + watch.seconds)
        return Candidate(hop.url, Kind.WATCH, via=hop.via, again=True)

    def _compare(
        self, database: Database, result: FetchResult, watch: Watch, headers: Headers, response: Response, body: bytes
    ) -> None:
        """Judge a whole answer: a wall, a change or neither. Raises NotComparableError."""
        row = result.row
        target = watch.read_target()
        page = comparison.page_of(target, headers, body)
        now = take_snapshot(target.url, row.url, headers, body, page)
        part = None
        fault = None
        try:
            part = comparison.watched_part(target, row.url, headers, body, page)
        except NotComparableError as error:
            if page and page.says_not_found and now.gate != "challenge":
                raise
            fault = error  # A wall may be its cause.

        digest = revisits.digest(headers, response)
        baseline = Baseline(watch, headers, body, digest) if page and watch.is_read_otherwise else None
        verdict = self._wall_check.judge(database, watch, now, result.at, part, baseline)
        if verdict == WallVerdict.WALL:
            remedy = f"`crawler watch accept {shlex.quote(watch.name)}`"
            raise NotComparableError(f"{snapshots.describe(now)}{BEFORE_WALL_REMEDY}{remedy}")
        if verdict == WallVerdict.LATER:
            self._postpone(row, result.at, watch)
            return
        if fault:
            raise fault

        # Validators are true of one URL only, and a redirect may lead to another next time.
        watch = watch.without_validators()
        if row.url_id == watch.url_id:
            etag, last_modified = revisits.validators(headers)
            watch = watch._replace(etag=etag, last_modified=last_modified, digest=digest)
        self._succeed(database, result, watch.as_read_now(), part, baseline if target.compares_text else None)
        self._wall_check.believe(watch, now)

    def _succeed(
        self,
        database: Database,
        result: FetchResult,
        watch: Watch,
        part: WatchedPart | None,
        baseline: Baseline | None = None,
    ) -> None:
        """Count a good poll. `part` is None if the answer was that nothing has changed."""
        outcome = _Outcome(watch)
        if part and part.fingerprint != watch.fingerprint:
            outcome = _outcome_of_new_text(database, watch, part, result.at, baseline)
        is_first = not watch.fingerprint
        watch = outcome.watch

        if not is_first:
            has_changed = outcome.event is not None
            seconds = intervals.next_interval(watch.read_target(), watch.seconds, has_changed=has_changed)
            watch = watch._replace(seconds=seconds)

        if part:
            watch = watch._replace(failures=0, note=None if part.text else "it finds nothing there")
        elif watch.failures:
            watch = watch._replace(failures=0, note=None)

        self._finish(result.row, result.at, outcome._replace(watch=watch))

    def _finish(self, row: UrlRow, at: float, outcome: _Outcome) -> None:
        """End a poll, and set the time of the next."""
        watch = outcome.watch
        last_delay = watch.next_at - watch.polled_at if watch.polled_at else watch.seconds
        next_at = at + intervals.delay(watch.read_target(), watch.seconds, last_delay, random.random())
        watch = watch._replace(polled_at=at, next_at=next_at, polls=watch.polls + 1)
        self._watches[watch.id] = watch
        self._outcomes[row.url_id] = outcome._replace(watch=watch)

        self._reschedule(row, watch, next_at)
        if row.url_id != watch.url_id:
            own_row = self._own_rows.pop(watch.url_id, None)
            if own_row and own_row.state == State.QUEUED:
                self._reschedule(own_row, watch, next_at)

    def _postpone(self, row: UrlRow, at: float, watch: Watch) -> None:
        """Ask for the page again when its witnesses may have answered. It does not count as a poll yet."""
        watch = watch.without_validators()
        due = at + self._wall_check.wait_of(watch)
        self._watches[watch.id] = watch
        self._outcomes[row.url_id] = _Outcome(watch)
        self._postponed[row.url_id] = due
        self._reschedule(row, watch, due)

    def _reschedule(self, row: UrlRow, watch: Watch, due: float) -> None:
        """A watch's own row is queued again, unless the run polls only once. That of a hop is done."""
        is_queued_again = row.url_id == watch.url_id and not self._run.plan.single
        state = State.QUEUED if is_queued_again else State.DONE
        self.moves.append((row, replace(row, state=state, due=due, reason=None, attempts=0, spared=0, losses=0)))

    def _enqueue_postponed(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        """Queue the polls that were put off, and ahead of them their witnesses."""
        witness_ids: set[int] = set()
        for url_id, due in self._postponed.items():
            if url_id in moved:
                watch_id = self._outcomes[url_id].watch.id
                witness_ids.update(witness.id for witness in self._wall_check.awaited[watch_id])
                poll_queue.enqueue(transaction, sql.get(transaction.db, [watch_id]).values(), due)

        if witness_ids:
            postponed_ids = {self._outcomes[url_id].watch.id for url_id in self._postponed}
            witnesses = sql.get(transaction.db, witness_ids - postponed_ids)
            poll_queue.enqueue(transaction, witnesses.values(), due=0)


def _outcome_of_new_text(
    database: Database, watch: Watch, part: WatchedPart, at: float, baseline: Baseline | None
) -> _Outcome:
    """For a watched part that is new, or not as it was. Raises NotComparableError."""
    event = Event(watch.url_id, kind="added", url=watch.read_target().url, title=part.title, watch=watch.name)
    if watch.fingerprint:
        old_text = database.read(sql.content, watch)
        before = baseline.text(old_text, part.text) if baseline else old_text
        if baseline and before == part.text:  # Only the reading is new.
            return _Outcome(watch._replace(fingerprint=part.fingerprint), text=part.text)
        comparison.check_same_format(old_text, part)
        event = replace(event, kind="changed", diff=diff(before, part.text) or None)
        watch = watch._replace(changes=watch.changes + 1, changed_at=at)
    return _Outcome(watch._replace(fingerprint=part.fingerprint), event, part.text)


def _decoded_body(run_context: RunContext, response: Response, headers: Headers) -> bytes:
    """Raises NotComparableError unless the answer is a success with a sound body."""
    if (response.status or 0) >= 300:
        cause = f"HTTP {response.status}"
        if walls.is_challenge(headers):
            cause += f", and it is behind a wall: {walls.DESCRIPTIONS['challenge']}"
        raise NotComparableError(cause)

    decoded, limit = decode_response(run_context.options, Kind.WATCH, response, headers)
    if decoded.fault == "too_large":
        raise NotComparableError(f"its body unpacks to more than {show_size(limit)}")
    if decoded.fault:
        raise NotComparableError(f"its body is {decoded.fault}")
    return decoded.body
