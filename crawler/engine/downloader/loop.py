"""The fetch stage: one loop that leases URLs, keeps many requests going, and commits the answers in segments."""

import logging
from collections import Counter
from contextlib import suppress

from crawler.core import logs
from crawler.core.errors import DiskFullError, UnavailableError
from crawler.core.notes import Cause, Note
from crawler.core.processes import allow_many_sockets
from crawler.core.records import Response
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.download import Download, finish_download, start_download
from crawler.engine.downloader.global_rate import GlobalRate
from crawler.engine.downloader.host_slots import HostSlot, SiteQueue
from crawler.engine.downloader.scheduler import Scheduler
from crawler.engine.downloader.segment_writer import SegmentWriter
from crawler.engine.downloader.turn import Turn
from crawler.engine.extensions import Extensions
from crawler.engine.frontier.leases import Lease, holding
from crawler.engine.run_context import RunContext
from crawler.models import batches, hosts, leases
from crawler.models.runs import RunOverError
from crawler.net.client import Client

log = logging.getLogger(__name__)

_TICK = 0.25  # The longest that a lost wake-up can go unnoticed.
_HOST_TURN = 5.0
_LONG_WAIT = 2.0  # A host that must rest for longer is released meanwhile.
_MOST_BUFFERED = 100_000_000


def fetch(context: WorkerContext, extensions: Extensions) -> dict[str, int]:
    """Work until there is nothing to fetch or the turn is over. Gives the answers stored for each crawl."""
    wakeup, stored = context.bus.listen(Stage.FETCH), Counter[str]()
    wakeup.clear()
    if not context.db.read(hosts.crawls_with_work, context.crawl_filter):
        return {}
    allow_many_sockets()
    context.store  # noqa: B018  A store that cannot be used should be found out before any site is asked.
    with holding(context, Stage.FETCH) as lease:
        _Fetcher(context, extensions, lease, stored).run()
    if context.db.read(hosts.crawls_with_work, context.crawl_filter):
        context.bus.notify(Stage.FETCH)
    return dict(stored)


class _Fetcher:
    def __init__(self, context: WorkerContext, extensions: Extensions, lease: Lease, stored: Counter[str]) -> None:
        self._handlers = extensions.handlers
        self._context, self._lease, self._stored, self._now = context, lease, stored, context.db.now
        self._wakeup = context.bus.listen(Stage.FETCH)
        self._client, self._scheduler = Client(self._wakeup.fileno()), Scheduler(context, lease, self._handlers)
        self._writers: dict[RunContext, SegmentWriter] = {}
        self._turn, self._global = Turn(context, self._now()), GlobalRate(context.db)
        self._active: Counter[RunContext] = Counter()
        self._concurrency = 256  # The most that any of its crawls allows. Each is also held to its own.
        self._look_at = self._claim_at = self._saved_at = self._stalled_at = 0.0
        self._urgent = self._crowded = False
        self._outage_since: float | None = None
        self._held_by: Note | None = None

    def run(self) -> None:
        try:
            while True:
                began = self._now()
                self._wind_down(began)
                if self._tend(began) and not self._scheduler.host_slots:
                    return
                if (now := self._now()) - began > 1:
                    self._stalled_at = now
                wake_at = min(self._launch(now), self._commit_at(), self._look_at)
                finished, rang = self._client.wait(wake_at - self._now(), self._may_act)
                if rang:
                    self._wakeup.clear()
                    self._look_at = self._claim_at = 0
                for download, response in finished:
                    self._finish(download, response)
        finally:
            self._client.close()
            for slot in self._scheduler.host_slots.values():
                slot.pool.close()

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
        for slot in self._scheduler.host_slots.values():
            slot.leaving |= self._turn.dismisses(slot)
        for download in self._client.abort() if self._turn.is_out_of_grace(now) else ():
            self._finish(download, None)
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
                records = [slot.record(now, self._held_by) for slot in self._scheduler.host_slots.values()]
                self._lease.write(lambda db: hosts.save(db, self._lease.id, records))
                self._saved_at = now
            if self._global.needs_more(now):
                host_slots = [
                    slot for slot in self._scheduler.host_slots.values() if slot.next_queue() and slot.next_start <= now
                ]
                self._global.reserve(sum(len(queue.rows) for slot in host_slots for queue in slot.queues), now)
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
        scheduler, database = self._scheduler, self._context.db
        self._look_at = now + _TICK
        if now >= self._claim_at and not self._turn.is_over:
            room = max(self._concurrency, 16) - len(scheduler.host_slots)
            more = scheduler.claim(room)
            self._crowded, self._claim_at = more and room <= 0, now + _TICK
            if more and room > 0:
                self._look_at = self._claim_at = now + 0.005
        database.read(scheduler.survey)
        self._global.limit = database.read(hosts.global_limit)
        self._concurrency = max(
            (queue.run_context.options.concurrency for queue in scheduler.queues), default=self._concurrency
        )
        if with_cookies := scheduler.refill():
            database.read(scheduler.load_cookies, with_cookies)
            for queue in with_cookies:
                if writer := self._writers.get(queue.run_context):
                    writer.apply_cookies(queue)
        leaving = [slot for slot in scheduler.host_slots.values() if self._is_done(slot, now)]
        if leaving or any(queue.health.blocked and queue.rows for queue in scheduler.queues):
            self._commit()
        scheduler.give_back(leaving)
        if leaving:
            self._claim_at = 0
        if any(queue.has_more and not queue.rows and not queue.slot.leaving for queue in scheduler.queues):
            self._look_at = 0  # All that came up were skipped.

    def _is_done(self, slot: HostSlot, now: float) -> bool:
        wanted = self._crowded or self._scheduler.is_wanted_by_others(slot, now)
        slot.leaving |= wanted and now - slot.claimed_at > _HOST_TURN
        if slot.active:
            return False
        if slot.leaving or slot.next_start > now + _LONG_WAIT:
            return True
        if any(queue.ready or queue.has_more for queue in slot.queues):
            return False
        return wanted or not any(queue.open for queue in slot.queues) or now - slot.busy_at > self._context.linger

    def _launch(self, now: float) -> float:
        """Start every request that may start, and give the time at which the next one may."""
        wake_at, self._held_by = now + _TICK, None
        if self._outage_since is not None or now - self._lease.renewed_at > leases.SECONDS / 2:
            return wake_at
        host_slots = list(self._scheduler.host_slots.values())
        host_slots.sort(
            key=lambda slot: slot.throttle.last_start
        )  # Whatever is scarce goes to whoever has waited longest.
        room = self._concurrency - len(self._client) if self._client.buffered < _MOST_BUFFERED else 0
        while host_slots:
            started = []
            for slot in host_slots:
                if not (queue := slot.next_queue()) or (
                    queue.active and queue.health.sign_in.test
                ):  # A sign-in's test goes alone.
                    continue
                if slot.next_start > now:
                    wake_at = min(wake_at, slot.next_start)
                elif room <= 0 or self._active[queue.run_context] >= queue.run_context.options.concurrency:
                    self._held_by = Note(Cause.OPTION, f"--concurrency {queue.run_context.options.concurrency}")
                elif (limit := self._global.limit) and not self._global.take(now):
                    self._held_by = Note(Cause.OPTION, f"--global-rate {limit[0]:g}")
                    return min(wake_at, self._global.next_at)
                else:
                    self._start(queue, now)
                    started.append(slot)
                    room -= 1
            host_slots = started
        return wake_at

    def _start(self, queue: SiteQueue, now: float) -> None:
        if not (download := start_download(queue, self._handlers, lambda: self._writer(queue, now), now)):
            self._writer(queue, now)
            self._urgent = True
            if queue.health.blocked:
                self._report_blocked(queue)
            return
        self._active[queue.run_context] += 1
        self._client.start(queue.slot.pool, download.request, download)
        if queue.has_more and len(queue.rows) < min(queue.slot.limits.concurrency, queue.quota // 2):
            self._look_at = 0

    def _finish(self, download: Download, response: Response | None) -> None:
        queue, now, was_blocked = download.queue, self._now(), download.queue.health.blocked
        self._active[queue.run_context] -= 1
        self._turn.landed(download.started)
        if response and response.fault == "timeout" and download.started < self._stalled_at:
            response = None  # This loop was held up meanwhile, so the fault may be ours.
        if finish_download(download, response, self._writer(queue, now), now):
            self._urgent, self._look_at = True, 0
        if queue.health.blocked and not was_blocked:
            self._report_blocked(queue)

    def _report_blocked(self, queue: SiteQueue) -> None:
        if (
            self._context.crawl_filter.is_cluster and not queue.health.is_signing_in
        ):  # On one machine, the summary says it.
            logs.about(
                queue.run_context.crawl.name,
                logging.WARNING,
                f"{queue.site.origin} was given up: {queue.health.blocked}",
            )

    def _writer(self, queue: SiteQueue, now: float) -> SegmentWriter:
        if not (writer := self._writers.get(queue.run_context)):
            writer = self._writers[queue.run_context] = SegmentWriter(queue.run_context, self._lease, now)
        writer.queues.add(queue)
        return writer

    def _commit_at(self) -> float:
        if self._outage_since is not None:
            return self._look_at
        dues = (writer.due_at(is_idle=not len(self._client)) for writer in self._writers.values())
        return 0 if self._urgent else min(dues, default=float("inf"))

    def _commit(self) -> None:
        for run_context, writer in list(self._writers.items()):
            records = [slot.record(self._now(), self._held_by) for slot in {queue.slot for queue in writer.queues}]
            count = 0
            with suppress(RunOverError):
                count = writer.commit(self._context, records)
            del self._writers[run_context]
            if count:
                self._stored[run_context.crawl.name] += count
                self._context.bus.notify(Stage.PARSE, recruit=self._context.db.read(batches.need_a_parser))
        self._urgent = False
