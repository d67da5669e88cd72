"""Start downloads as soon as their hosts' limits, their runs' concurrency and the global rate allow."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping

from crawler.core import logs
from crawler.core.notes import Cause, Note
from crawler.core.records import Response
from crawler.core.states import Kind
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.download import Download, finish_download, start_download
from crawler.engine.downloader.global_rate import GlobalRate
from crawler.engine.downloader.host_slots import HostSlot, SiteQueue
from crawler.engine.downloader.open_segments import OpenSegments
from crawler.engine.kinds import KindHandler
from crawler.engine.run_context import RunContext
from crawler.net.client import Client

_FIRST_CONCURRENCY = 256  # Until the fetcher has read a crawl's options.
_MOST_BUFFERED = 100_000_000  # Bytes of unfinished answers.


class Dispatcher:
    """Gives a fetcher's leased URLs to the HTTP client, and the answers to the open segments."""

    def __init__(
        self, context: WorkerContext, handlers: Mapping[Kind, KindHandler], client: Client, segments: OpenSegments
    ) -> None:
        self._context = context
        self._handlers = handlers
        self._client = client
        self._segments = segments
        self._global_rate = GlobalRate(context.db)
        self._active: Counter[RunContext] = Counter()  # Downloads under way.
        self.concurrency = _FIRST_CONCURRENCY  # The most that any of its runs allows. Each is also held to its own.

        # What the last call of `start_all` came upon.
        self.held_by: Note | None = None  # A limit that held back a download which its host allowed.
        self.needs_urls = False  # A site queue has run low.

    def update_limits(self, queues: Iterable[SiteQueue]) -> None:
        """Take up the global rate, and the concurrency of these queues' runs."""
        self._global_rate.read_limit()
        concurrencies = [queue.run_context.options.concurrency for queue in queues]
        self.concurrency = max(concurrencies, default=self.concurrency)

    def reserve_starts(self, host_slots: Iterable[HostSlot], now: float) -> None:
        """Under a global rate, reserve start times for the URLs that wait for nothing else."""
        if not self._global_rate.needs_more(now):
            return
        waiting = 0
        for slot in host_slots:
            if slot.next_queue() and slot.next_start <= now:
                waiting += sum(len(queue.rows) for queue in slot.queues)
        self._global_rate.reserve(waiting, now)

    def start_all(self, host_slots: Iterable[HostSlot], now: float) -> float:
        """Start every download that may start, and give the time at which the next one may."""
        self.held_by = None
        self.needs_urls = False
        next_start = math.inf
        room = self._room()

        # Each round gives every host one start, and whatever is scarce goes to the host that has waited longest.
        this_round = sorted(host_slots, key=lambda slot: slot.throttle.last_start)
        while this_round:
            next_round = []
            for slot in this_round:
                queue = slot.next_queue()
                if not queue or queue.awaits_sign_in_test:
                    continue
                if slot.next_start > now:
                    next_start = min(next_start, slot.next_start)
                    continue

                concurrency = queue.run_context.options.concurrency
                if room <= 0 or self._active[queue.run_context] >= concurrency:
                    self.held_by = Note(Cause.OPTION, f"--concurrency {concurrency}")
                    continue
                global_limit = self._global_rate.limit
                if global_limit and not self._global_rate.take(now):
                    self.held_by = Note(Cause.OPTION, f"--global-rate {global_limit.rate:g}")
                    return min(next_start, self._global_rate.next_at)

                self._start(queue, now)
                room -= 1
                next_round.append(slot)
            this_round = next_round
        return next_start

    def finish(self, download: Download, response: Response | None, now: float) -> bool:
        """Deal with a download that has ended, as `finish_download` does. Returns whether to commit at once."""
        queue = download.queue
        was_blocked = queue.health.blocked
        self._active[queue.run_context] -= 1
        is_urgent = finish_download(download, response, self._segments.writer_for(queue, now), now)
        if queue.health.blocked and not was_blocked:
            self._report_blocked(queue)
        return is_urgent

    def _room(self) -> int:
        if self._client.buffered >= _MOST_BUFFERED:
            return 0
        return self.concurrency - len(self._client)

    def _start(self, queue: SiteQueue, now: float) -> None:
        download = start_download(queue, self._handlers, self._segments, now)
        if not download:
            self._segments.is_urgent = True
            if queue.health.blocked:
                self._report_blocked(queue)
            return

        self._active[queue.run_context] += 1
        self._client.start(queue.slot.pool, download.request, download)
        if queue.is_nearly_empty:
            self.needs_urls = True

    def _report_blocked(self, queue: SiteQueue) -> None:
        """On one machine, the summary says it instead."""
        if self._context.crawl_filter.is_cluster and not queue.health.is_signing_in:
            message = f"{queue.site.origin} was given up: {queue.health.blocked}"
            logs.about(queue.run_context.crawl.name, logging.WARNING, message)
