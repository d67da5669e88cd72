"""The fetch stage: one loop that leases URLs, keeps many requests going, and commits the answers in segments."""

import logging
from collections import Counter
from contextlib import suppress

from crawler.core import logs
from crawler.core.errors import DiskFullError, UnavailableError
from crawler.core.processes import allow_many_sockets
from crawler.core.records import Response
from crawler.core.states import Stage
from crawler.engine.context import Context
from crawler.engine.downloader.download import Flight, land, take_off
from crawler.engine.downloader.global_rate import GlobalRate
from crawler.engine.downloader.host_slots import Lane, Seat
from crawler.engine.downloader.scheduler import Lending
from crawler.engine.downloader.segment_writer import Outbox
from crawler.engine.downloader.turn import Turn
from crawler.engine.frontier.leases import Lease, holding
from crawler.engine.run_context import View
from crawler.models import batches, hosts, leases
from crawler.models.runs import RunOverError
from crawler.net.client import Client
from crawler.rules.backoff import SIGNING_IN

log = logging.getLogger(__name__)

_TICK = 0.25  # The longest that a lost wake-up can go unnoticed.
_HOST_TURN = 5.0
_LONG_WAIT = 2.0  # A host that must rest for longer is released meanwhile.
_MOST_BUFFERED = 100_000_000


def fetch(context: Context) -> dict[str, int]:
    """Work until there is nothing to fetch or the turn is over. Gives the answers stored for each crawl."""
    bell, stored = context.bus.listen(Stage.FETCH), Counter[str]()
    bell.clear()
    if not context.db.read(hosts.crawls_with_work, context.only):
        return {}
    allow_many_sockets()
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
        self._turn, self._global = Turn(context, self._now()), GlobalRate(context.db)
        self._active: Counter[View] = Counter()
        self._concurrency = 256  # The most that any of its crawls allows. Each is also held to its own.
        self._look_at = self._claim_at = self._saved_at = self._stalled_at = 0.0
        self._urgent = self._crowded = False
        self._outage_since: float | None = None
        self._held_by: str | None = None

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
                finished, rang = self._client.wait(wake_at - self._now(), self._may_act)
                if rang:
                    self._bell.clear()
                    self._look_at = self._claim_at = 0
                for flight, response in finished:
                    self._land(flight, response)
        finally:
            self._client.close()
            for seat in self._lending.seats.values():
                seat.pool.close()

    def _may_act(self) -> bool:
        """Once the lease may have run out, the hosts may be another's. In an outage nothing new has been started."""
        if self._outage_since is not None or self._now() - self._lease.renewed_at < leases.SECONDS:
            return True
        self._stalled_at = self._now()
        return False

    def _wind_down(self, now: float) -> None:
        self._turn.update(now, len(self._client))
        if not self._turn.is_over:
            return
        for seat in self._lending.seats.values():
            seat.leaving |= self._turn.dismisses(seat)
        for flight in self._client.abort() if self._turn.is_out_of_grace(now) else ():
            self._land(flight, None)
        if not len(self._client) and self._outage_since is None:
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
            if self._global.needs_more(now):
                seats = [seat for seat in self._lending.seats.values() if seat.next_lane() and seat.next_start <= now]
                self._global.reserve(sum(len(lane.rows) for seat in seats for lane in seat.lanes), now)
        except DiskFullError:
            raise
        except UnavailableError as error:
            if self._outage_since is None:
                self._outage_since = now
                log.warning("Fetching waits: %s", error)
            if self._turn.is_stopping or now - self._outage_since > 2 * leases.SECONDS:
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
        if now >= self._claim_at and not self._turn.is_over:
            room = max(self._concurrency, 16) - len(lending.seats)
            more = lending.claim(room)
            self._crowded, self._claim_at = more and room <= 0, now + _TICK
            if more and room > 0:
                self._look_at = self._claim_at = now + 0.005
        database.read(lending.survey)
        self._global.limit = database.read(hosts.global_limit)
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
                if not (lane := seat.next_lane()) or (lane.active and lane.health.test):  # A sign-in's test goes alone.
                    continue
                if seat.next_start > now:
                    wake_at = min(wake_at, seat.next_start)
                elif room <= 0 or self._active[lane.view] >= lane.view.options.concurrency:
                    self._held_by = f"--concurrency {lane.view.options.concurrency}"
                elif (limit := self._global.limit) and not self._global.take(now):
                    self._held_by = f"--global-rate {limit[0]:g}"
                    return min(wake_at, self._global.next_at)
                else:
                    self._start(lane, now)
                    started.append(seat)
                    room -= 1
            seats = started
        return wake_at

    def _start(self, lane: Lane, now: float) -> None:
        if not (flight := take_off(lane, lambda: self._outbox(lane, now), now)):
            self._outbox(lane, now)
            self._urgent = True
            if lane.health.blocked:
                self._report_blocked(lane)
            return
        self._active[lane.view] += 1
        self._client.start(lane.seat.pool, flight.request, flight)
        if lane.has_more and len(lane.rows) < min(lane.seat.slots, lane.quota // 2):
            self._look_at = 0

    def _land(self, flight: Flight, response: Response | None) -> None:
        lane, now, was_blocked = flight.lane, self._now(), flight.lane.health.blocked
        self._active[lane.view] -= 1
        self._turn.landed(flight.started)
        if response and response.fault == "timeout" and flight.started < self._stalled_at:
            response = None  # This loop was held up meanwhile, so the fault may be ours.
        if land(flight, response, self._outbox(lane, now), now):
            self._urgent, self._look_at = True, 0
        if lane.health.blocked and not was_blocked:
            self._report_blocked(lane)

    def _report_blocked(self, lane: Lane) -> None:
        if not self._context.only and lane.health.blocked != SIGNING_IN:  # On one machine, the summary says it.
            logs.about(lane.view.crawl.name, logging.WARNING, f"{lane.site.origin} was given up: {lane.health.blocked}")

    def _outbox(self, lane: Lane, now: float) -> Outbox:
        if not (outbox := self._outboxes.get(lane.view)):
            outbox = self._outboxes[lane.view] = Outbox(lane.view, self._lease, now)
        outbox.lanes.add(lane)
        return outbox

    def _commit_at(self) -> float:
        if self._outage_since is not None:
            return self._look_at
        dues = (outbox.due_at(is_idle=not len(self._client)) for outbox in self._outboxes.values())
        return 0 if self._urgent else min(dues, default=float("inf"))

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
