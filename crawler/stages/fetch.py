"""The fetch stage: one loop that leases URLs, keeps many requests going, and commits the answers in segments."""

import logging
import random
import resource
from collections import Counter, deque
from contextlib import suppress
from typing import NamedTuple

from crawler.core import logs
from crawler.core.errors import DiskFullError, UnavailableError
from crawler.core.headers import Headers
from crawler.core.records import Response, Row
from crawler.core.states import Kind, Stage
from crawler.fetch.client import Client
from crawler.models import batches, hosts, leases
from crawler.models.runs import RunOverError
from crawler.rules import backoff, redirects
from crawler.stages.context import Context
from crawler.stages.holding import Lease, holding
from crawler.stages.lending import Lending, requested_url
from crawler.stages.outbox import Outbox
from crawler.stages.seats import Lane, Seat
from crawler.stages.view import View

log = logging.getLogger(__name__)

_SEGMENT_ANSWERS, _SEGMENT_BYTES, _SEGMENT_AGE = 100, 4_000_000, 0.5
_DRY_AGE = 0.05  # A host with nothing left to ask for is waiting on the links in these answers.
_TICK = 0.25  # The longest that a lost wake-up can go unnoticed.
_HOST_TURN = 5.0
_LONG_WAIT = 2.0  # A host that must rest for longer is released meanwhile.
_MOST_BUFFERED = 100_000_000


class _Flight(NamedTuple):
    lane: Lane
    row: Row | None  # None for a probe.
    cookies: list[str]
    started: float


def fetch(context: Context) -> dict[str, int]:
    """Work until there is nothing to fetch or the turn is over. Gives the answers stored for each crawl."""
    bell, stored = context.bus.listen(Stage.FETCH), Counter[str]()
    bell.clear()
    if not context.db.read(hosts.crawls_with_work, context.only):
        return {}
    _allow_many_sockets()
    context.store  # noqa: B018  A store that cannot be used should be found out before any site is asked.
    with holding(context, Stage.FETCH) as lease:
        _Fetcher(context, lease, stored).run()
    if context.db.read(hosts.crawls_with_work, context.only):
        context.bus.ring(Stage.FETCH)
    return dict(stored)


class _Fetcher:
    def __init__(self, context: Context, lease: Lease, stored: Counter[str]) -> None:
        self._context, self._lease, self._stored, self._now = context, lease, stored, context.db.now
        self._bell = context.bus.listen(Stage.FETCH)
        self._client, self._lending = Client(self._bell.fileno()), Lending(context, lease)
        self._outboxes: dict[View, Outbox] = {}
        self._starts: deque[float] = deque()  # Reserved under the global rate.
        self._active: Counter[View] = Counter()
        self._concurrency = 256  # The most that any of its crawls allows. Each is also held to its own.
        self._look_at = self._claim_at = self._saved_at = self._stalled_at = self._reserve_at = 0.0
        self._urgent = self._crowded = False
        self._outage_since: float | None = None
        self._held_by: str | None = None
        self._hand_over_at = self._now() + context.turn
        self._stop_by: float | None = None
        self._old_flights: int | None = None  # Requests that began before the hand-over did.

    def run(self) -> None:
        try:
            while True:
                began = self._now()
                self._wind_down(began)
                if self._tend(began) and not self._lending.seats:
                    return
                if (now := self._now()) - began > 1:
                    self._stalled_at = now
                wake_at = min(self._launch(now), self._commit_at(), self._look_at)
                finished, rang = self._client.wait(wake_at - self._now())
                if rang:
                    self._bell.clear()
                    self._look_at = self._claim_at = 0
                for flight, response in finished:
                    self._land(flight, response)
        finally:
            self._client.close()
            for seat in self._lending.seats.values():
                seat.pool.close()

    def _wind_down(self, now: float) -> None:
        """At the end of a turn, quick hosts go on until the slow requests have ended, so that those hold up nothing."""
        if self._stop_by is None and self._context.stopping():
            self._stop_by = now + self._context.grace
        if self._old_flights is None and now >= self._hand_over_at:
            self._old_flights, self._hand_over_at = len(self._client), now
        if self._stop_by is None and self._old_flights is None:
            return
        for seat in self._lending.seats.values():
            seat.leaving |= self._stop_by is not None or not self._old_flights or seat.is_slow
        if self._stop_by is not None and now >= self._stop_by and len(self._client):
            for flight in self._client.abort():
                self._land(flight, None)
        if not len(self._client):
            self._look_at = 0

    def _tend(self, now: float) -> bool:
        """All dealings with the database and the store. While either is away, nothing new is asked of any site."""
        if self._outage_since is not None and now < self._look_at:
            return False
        try:
            if now >= self._commit_at():
                self._commit()
            if now >= self._look_at:
                self._look(now)
            if now - self._saved_at > 1:
                paces = [seat.record(now, self._held_by) for seat in self._lending.seats.values()]
                self._lease.write(lambda db: hosts.save(db, self._lease.id, paces))
                self._saved_at = now
            self._reserve_starts(now)
        except DiskFullError:
            raise
        except UnavailableError as error:
            if self._outage_since is None:
                self._outage_since = now
                log.warning("Fetching waits: %s", error)
            if self._stop_by is not None or now - self._outage_since > 2 * leases.SECONDS:
                raise
            with suppress(UnavailableError):
                self._lease.keep()
            self._look_at = self._now() + 0.5
            return False
        self._outage_since = None
        return True

    def _look(self, now: float) -> None:
        lending, database = self._lending, self._context.db
        self._look_at = now + _TICK
        if now >= self._claim_at and self._stop_by is None and self._old_flights is None:
            room = max(self._concurrency, 16) - len(lending.seats)
            more = lending.claim(room)
            self._crowded, self._claim_at = more and room <= 0, now + _TICK
            if more and room > 0:
                self._look_at = self._claim_at = now + 0.005
        database.read(lending.survey)
        self._concurrency = max((lane.view.options.concurrency for lane in lending.lanes), default=self._concurrency)
        if with_cookies := lending.refill():
            database.read(lending.load_cookies, with_cookies)
            for lane in with_cookies:
                if outbox := self._outboxes.get(lane.view):
                    outbox.apply_cookies(lane)
        leaving = [seat for seat in lending.seats.values() if self._is_done(seat, now)]
        if leaving or any(lane.health.blocked and lane.rows for lane in lending.lanes):
            self._commit()
        lending.give_back(leaving)
        if leaving:
            self._claim_at = 0
        if any(lane.has_more and not lane.rows and not lane.seat.leaving for lane in lending.lanes):
            self._look_at = 0  # All that came up were skipped.

    def _is_done(self, seat: Seat, now: float) -> bool:
        wanted = self._crowded or self._lending.is_wanted_by_others(seat, now)
        seat.leaving |= wanted and now - seat.claimed_at > _HOST_TURN
        if seat.active:
            return False
        if seat.leaving or seat.next_start > now + _LONG_WAIT:
            return True
        if any(lane.ready or lane.has_more for lane in seat.lanes):
            return False
        return wanted or not any(lane.open for lane in seat.lanes) or now - seat.busy_at > self._context.linger

    def _launch(self, now: float) -> float:
        """Start every request that may start, and give the time at which the next one may."""
        wake_at, self._held_by = now + _TICK, None
        if self._outage_since is not None or now - self._lease.renewed_at > leases.SECONDS / 2:
            return wake_at
        seats = list(self._lending.seats.values())
        seats.sort(key=lambda seat: seat.pace.last_start)  # Whatever is scarce goes to whoever has waited longest.
        room = self._concurrency - len(self._client) if self._client.buffered < _MOST_BUFFERED else 0
        while seats:
            started = []
            for seat in seats:
                if not (lane := seat.next_lane()):
                    continue
                if seat.next_start > now:
                    wake_at = min(wake_at, seat.next_start)
                elif room <= 0 or self._active[lane.view] >= lane.view.options.concurrency:
                    self._held_by = f"--concurrency {lane.view.options.concurrency}"
                elif (limit := self._lending.global_limit) and not self._take_start(now):
                    self._held_by = f"--global-rate {limit[0]:g}"
                    return min(wake_at, self._starts[0] if self._starts else self._reserve_at)
                else:
                    self._start(lane, now)
                    started.append(seat)
                    room -= 1
            seats = started
        return wake_at

    def _start(self, lane: Lane, now: float) -> None:
        seat, health = lane.seat, lane.health
        row = None if health.probe and health.good_url else lane.rows[0]
        if not (
            request := lane.request(
                requested_url(row) if row else health.good_url or "", row.kind if row else Kind.PAGE
            )
        ):
            self._outbox(lane, now)
            self._urgent = True
            return
        if row:
            lane.rows.popleft()
        seat.lanes.remove(lane)
        seat.lanes.append(lane)
        seat.active, lane.active, seat.pace.last_start = seat.active + 1, lane.active + 1, now
        self._active[lane.view] += 1
        self._client.start(seat.pool, request, _Flight(lane, row, request.cookies, now))
        if lane.has_more and len(lane.rows) < min(seat.slots, lane.quota // 2):
            self._look_at = 0

    def _land(self, flight: _Flight, response: Response | None) -> None:
        lane, row, now = flight.lane, flight.row, self._now()
        seat, outbox = lane.seat, self._outbox(lane, now)
        seat.active, lane.active, seat.busy_at = seat.active - 1, lane.active - 1, now
        self._active[lane.view] -= 1
        seat.is_slow = now - flight.started > 1
        if self._old_flights and flight.started < self._hand_over_at:
            self._old_flights -= 1
        # A timeout that ran while this loop was held up is our fault, not the site's.
        if response is None or (response.fault == "timeout" and flight.started < self._stalled_at):
            if row:
                outbox.hand_back(row)
            return
        if response.cookies is not None:
            outbox.set_cookies(lane, flight.cookies, response.cookies)
        attempt = backoff.Attempt(response, flight.started, now, random.random())
        if row and (response.status or 0) >= 300:
            headers = Headers(response.head)
            target = redirects.target_of(row.url, response.status, headers.first("location"))
            attempt = attempt._replace(retry_after=headers.first("retry-after"), redirect=target)
        rested_until, was_blocked = seat.pace.not_before, lane.health.blocked
        if row:
            vital = row.kind == Kind.ROBOTS and lane.view.options.robots and not lane.robots_read_at
            verdict = backoff.judge(row, attempt, lane.health, seat.pace, lane.view.policy, vital=vital)
            outbox.add(lane, row, response, verdict, now)
        else:
            attempt = attempt._replace(retry_after=Headers(response.head).first("retry-after"))
            backoff.judge_probe(attempt, lane.health, seat.pace, lane.view.policy)
        if lane.health.blocked and not was_blocked and not self._context.only:  # One machine has its summary.
            logs.about(lane.view.crawl.name, logging.WARNING, f"{lane.site.origin} was given up: {lane.health.blocked}")
        run = lane.view.run
        is_spent = run.max_bytes and run.bytes + outbox.downloaded >= run.max_bytes
        if is_spent or lane.health.blocked or seat.pace.not_before > rested_until:
            self._urgent, self._look_at = True, 0

    def _outbox(self, lane: Lane, now: float) -> Outbox:
        if not (outbox := self._outboxes.get(lane.view)):
            outbox = self._outboxes[lane.view] = Outbox(lane.view, self._lease, now)
        outbox.lanes.add(lane)
        return outbox

    def _commit_at(self) -> float:
        if self._outage_since is not None:
            return self._look_at
        at = float("inf")
        for outbox in self._outboxes.values():
            if self._urgent or len(outbox.moves) >= _SEGMENT_ANSWERS or outbox.size >= _SEGMENT_BYTES:
                return 0
            is_dry = any(not lane.rows and not lane.has_more for lane in outbox.lanes)
            at = min(at, outbox.opened_at + (_SEGMENT_AGE if not is_dry else _DRY_AGE if len(self._client) else 0))
        return at

    def _commit(self) -> None:
        for view, outbox in list(self._outboxes.items()):
            paces = [seat.record(self._now(), self._held_by) for seat in {lane.seat for lane in outbox.lanes}]
            count = 0
            with suppress(RunOverError):
                count = outbox.commit(self._context, paces)
            del self._outboxes[view]
            if count:
                self._stored[view.crawl.name] += count
                self._context.bus.ring(Stage.PARSE, recruit=self._context.db.read(batches.need_a_parser))
        self._urgent = False

    def _reserve_starts(self, now: float) -> None:
        if (limit := self._lending.global_limit) and not self._starts and now >= self._reserve_at:
            seats = [seat for seat in self._lending.seats.values() if seat.next_lane() and seat.next_start <= now]
            waiting = sum(len(lane.rows) for seat in seats for lane in seat.lanes)
            if count := min(waiting, max(int(limit[0] * _TICK), limit[1])):
                self._starts.extend(self._context.db.write(hosts.reserve_starts, count, *limit))
                self._reserve_at = 0 if self._starts else now + _TICK

    def _take_start(self, now: float) -> bool:
        """A start that is used late would bunch up with the next, so it is forfeited."""
        while self._starts and self._starts[0] < now - 0.05:
            self._starts.popleft()
        return bool(self._starts and self._starts[0] <= now and self._starts.popleft())


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10240 if hard < 0 else min(hard, 65536)), hard))
