"""The fetch stage: one loop that leases URLs, keeps many requests going, and commits the answers in segments."""

import logging
from collections import Counter
from contextlib import suppress

from crawler.core.errors import DiskFullError, UnavailableError
from crawler.core.processes import allow_many_sockets
from crawler.core.records import Response
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.dispatcher import Dispatcher
from crawler.engine.downloader.download import Download
from crawler.engine.downloader.host_slots import HostSlot
from crawler.engine.downloader.open_segments import OpenSegments
from crawler.engine.downloader.scheduler import Scheduler
from crawler.engine.downloader.turn import Turn
from crawler.engine.extensions import Extensions
from crawler.engine.frontier.leases import Lease, holding
from crawler.models import hosts, leases
from crawler.net.client import Client

log = logging.getLogger(__name__)

_AT_ONCE = 0.0  # As a time, it has always come.
_LEAST_HOSTS = 16  # A fetcher may hold as many as this, however low its concurrency.

# In seconds.
_TICK = 0.25  # The longest that a lost wake-up can go unnoticed.
_CLAIM_PAUSE = 0.005  # Between claims while hosts are waiting.
_SAVE_EVERY = 1.0  # For the hosts' rows. Saving them also renews the lease.
_STALL = 1.0  # A loop that is held up for longer may itself cause timeouts.
_OUTAGE_PAUSE = 0.5  # Between tries while the database or the store is away.
_HOST_TURN = 5.0  # How long a host is kept while others are waiting.
_LONG_WAIT = 2.0  # A host that cannot be asked for longer is released meanwhile.


def fetch(context: WorkerContext, extensions: Extensions) -> dict[str, int]:
    """Work until there is nothing to fetch or the turn is over. Returns the answers stored for each crawl."""
    context.bus.listen(Stage.FETCH).clear()
    if not context.db.read(hosts.crawls_with_work, context.crawl_filter):
        return {}

    allow_many_sockets()
    context.store  # noqa: B018  A store that cannot be used should be found out before any site is asked.
    stored: Counter[str] = Counter()
    with holding(context, Stage.FETCH) as lease:
        _Fetcher(context, extensions, lease, stored).run()

    if context.db.read(hosts.crawls_with_work, context.crawl_filter):
        context.bus.notify(Stage.FETCH)
    return dict(stored)


class _Fetcher:
    """One turn of the fetch loop, under one lease."""

    def __init__(self, context: WorkerContext, extensions: Extensions, lease: Lease, stored: Counter[str]) -> None:
        self._context = context
        self._lease = lease
        self._now = context.db.now
        self._wakeup = context.bus.listen(Stage.FETCH)

        self._client = Client(self._wakeup.fileno())
        self._scheduler = Scheduler(context, lease, extensions.handlers)
        self._segments = OpenSegments(context, lease, stored)
        self._dispatcher = Dispatcher(context, extensions.handlers, self._client, self._segments)
        self._turn = Turn(context, self._now())

        self._schedule_at = _AT_ONCE
        self._claim_at = _AT_ONCE
        self._saved_at = 0.0
        self._stalled_at = 0.0
        self._outage_since: float | None = None
        self._is_crowded = False  # More hosts have work than this fetcher has room for.

    def run(self) -> None:
        try:
            while True:
                began = self._now()
                self._wind_down(began)
                is_synced = self._sync(began)
                if is_synced and not self._scheduler.host_slots:
                    return

                now = self._now()
                if now - began > _STALL:
                    self._stalled_at = now
                next_start = self._start_downloads(now)
                self._finish_downloads(until=min(next_start, self._commit_at(), self._schedule_at))
        finally:
            self._client.close()
            for slot in self._scheduler.host_slots.values():
                slot.pool.close()

    @property
    def _is_in_outage(self) -> bool:
        return self._outage_since is not None

    def _wind_down(self, now: float) -> None:
        """Once the turn is over, begin to let go of the hosts."""
        self._turn.update(now, downloads=len(self._client))
        if not self._turn.is_over:
            return

        for slot in self._scheduler.host_slots.values():
            if self._turn.dismisses(slot):
                slot.is_leaving = True
        if self._turn.is_out_of_grace(now):
            for download in self._client.abort():
                self._finish(download, response=None)
        if not len(self._client) and not self._is_in_outage:
            self._schedule_at = _AT_ONCE

    def _sync(self, now: float) -> bool:
        """Do all that is due with the database and the store. Returns False while either is away."""
        if self._is_in_outage and now < self._schedule_at:
            return False
        try:
            if now >= self._commit_at():
                self._commit()
            if now >= self._schedule_at:
                self._schedule(now)
            if now - self._saved_at > _SAVE_EVERY:
                self._save_hosts(now)
            self._dispatcher.reserve_starts(self._scheduler.host_slots.values(), now)
        except DiskFullError:
            raise
        except UnavailableError as error:
            if not self._wait_out(error, now):
                raise
            return False
        self._outage_since = None
        return True

    def _wait_out(self, outage: UnavailableError, now: float) -> bool:
        """Arrange to try again soon. Returns False if the fetcher should give up instead."""
        if self._outage_since is None:
            self._outage_since = now
            log.warning("Fetching waits: %s", outage)
        if self._turn.is_stopping or now - self._outage_since > 2 * leases.DURATION:
            return False

        with suppress(UnavailableError):  # It may be only the store that is away.
            self._lease.keep()
        self._schedule_at = self._now() + _OUTAGE_PAUSE
        return True

    def _commit_at(self) -> float:
        if self._is_in_outage:
            return self._schedule_at
        return self._segments.due_at(is_idle=not len(self._client))

    def _commit(self) -> None:
        self._segments.commit(held_by=self._dispatcher.held_by)

    def _save_hosts(self, now: float) -> None:
        held_by = self._dispatcher.held_by
        host_rows = [slot.host_row(now, held_by) for slot in self._scheduler.host_slots.values()]
        self._lease.write(hosts.save, self._lease.id, host_rows)
        self._saved_at = now

    def _schedule(self, now: float) -> None:
        """Claim hosts, catch up with their crawls, lease their URLs, and release the hosts that are done."""
        self._schedule_at = now + _TICK
        if now >= self._claim_at and not self._turn.is_over:
            self._claim_hosts(now)
        self._context.db.read(self._scheduler.sync_queues)
        self._dispatcher.update_limits(self._scheduler.queues)
        self._lease_urls()
        self._release_hosts(now)

        for queue in self._scheduler.queues:
            if queue.has_more and not queue.rows and not queue.slot.is_leaving:
                self._schedule_at = _AT_ONCE  # All the URLs that came up were skipped.

    def _claim_hosts(self, now: float) -> None:
        room = max(self._dispatcher.concurrency, _LEAST_HOSTS) - len(self._scheduler.host_slots)
        are_hosts_waiting = self._scheduler.claim(room)
        self._is_crowded = are_hosts_waiting and room <= 0
        self._claim_at = now + _TICK
        if are_hosts_waiting and room > 0:
            self._claim_at = now + _CLAIM_PAUSE
            self._schedule_at = self._claim_at

    def _lease_urls(self) -> None:
        refilled = self._scheduler.refill()
        with_cookies = [queue for queue in refilled if queue.run_context.run.has_cookies]
        if with_cookies:
            self._context.db.read(self._scheduler.load_cookies, with_cookies)
            for queue in with_cookies:
                self._segments.apply_cookies(queue)

    def _release_hosts(self, now: float) -> None:
        scheduler = self._scheduler
        done = []
        for slot in scheduler.host_slots.values():
            is_contended = self._is_crowded or scheduler.is_wanted_by_others(slot, now)
            if is_contended and now - slot.claimed_at > _HOST_TURN:
                slot.is_leaving = True
            if self._is_done(slot, now, is_contended=is_contended):
                done.append(slot)

        # Whoever takes these hosts or URLs next must know how their sites have answered.
        if done or any(queue.health.blocked and queue.rows for queue in scheduler.queues):
            self._commit()
        scheduler.give_back(done)
        if done:
            self._claim_at = _AT_ONCE

    def _is_done(self, slot: HostSlot, now: float, *, is_contended: bool) -> bool:
        if slot.active:
            return False
        if slot.is_leaving or slot.next_start > now + _LONG_WAIT:
            return True
        if any(queue.is_ready or queue.has_more for queue in slot.queues):
            return False

        # It has nothing to do, but the parsers may soon find more links.
        may_get_work = any(queue.is_open for queue in slot.queues)
        has_lingered = now - slot.busy_at > self._context.linger
        return is_contended or not may_get_work or has_lingered

    def _start_downloads(self, now: float) -> float:
        """Start every download that may start, and give the time at which to try again."""
        next_tick = now + _TICK
        is_lease_fresh = now - self._lease.renewed_at <= leases.DURATION / 2
        if self._is_in_outage or not is_lease_fresh:
            self._dispatcher.held_by = None
            return next_tick

        next_start = self._dispatcher.start_all(self._scheduler.host_slots.values(), now)
        if self._dispatcher.needs_urls:
            self._schedule_at = _AT_ONCE
        return min(next_start, next_tick)

    def _finish_downloads(self, *, until: float) -> None:
        """Wait for answers or a wake-up, and deal with what has come."""
        finished, is_woken = self._client.wait(until - self._now(), self._may_send)
        if is_woken:
            self._wakeup.clear()
            self._schedule_at = _AT_ONCE
            self._claim_at = _AT_ONCE
        for download, response in finished:
            self._finish(download, response)

    def _may_send(self) -> bool:
        """Once the lease may have run out, the hosts may be another's. In an outage nothing new has been started."""
        if self._is_in_outage or self._now() - self._lease.renewed_at < leases.DURATION:
            return True
        self._stalled_at = self._now()
        return False

    def _finish(self, download: Download, response: Response | None) -> None:
        self._turn.note_finished(download.started)
        if response and response.fault == "timeout" and download.started < self._stalled_at:
            response = None  # This loop was held up meanwhile, so the fault may be ours.

        is_urgent = self._dispatcher.finish(download, response, self._now())
        if is_urgent:
            self._segments.is_urgent = True
            self._schedule_at = _AT_ONCE
