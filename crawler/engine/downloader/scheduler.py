"""A fetcher's dealings with the frontier: claim hosts, lease their URLs, and give both back."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind, Stage, State
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.due_urls import find_due_urls
from crawler.engine.downloader.host_slots import HostSlot, SiteQueue, by_run
from crawler.engine.downloader.priority_gates import priority_gates
from crawler.engine.downloader.queue_sync import QueueSync
from crawler.engine.downloader.request_extras import look_up_extras, without_lost_copies
from crawler.engine.frontier.dropped_seeds import skip_dropped
from crawler.engine.frontier.leases import Lease, handed_back
from crawler.engine.frontier.upsert import note_traps
from crawler.engine.kinds import KindHandler, RequestExtras
from crawler.engine.run_context import RunContext
from crawler.models import batches, cookies, frontier, hosts, runs
from crawler.models.database import ConflictError
from crawler.models.hosts import Host
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import jars
from crawler.rules.priorities import PriorityGate
from crawler.rules.robots import Robots

_FEW_HOSTS = 8  # Claimed at a time, or half as many as are held, so that other fetchers get some too.
_HANDOVER = 1.0  # Seconds for which a host is left to another process that wants it.


class Claim(NamedTuple):
    """What has come of claiming hosts."""

    may_get_more: bool = False
    waiting_crawls: Set[int] = frozenset()  # They have hosts for which there is no room.


class Refill(NamedTuple):
    """What has come of leasing URLs."""

    queues: list[SiteQueue]
    has_more_to_do: bool


@dataclass
class _LeasedUrls:
    """What one transaction has leased."""

    rows_by_site: dict[int, list[UrlRow]] = field(default_factory=dict)
    extras: dict[UrlId, RequestExtras] = field(default_factory=dict)
    sites_with_more: set[int] = field(default_factory=set)
    gated_sites: set[int] = field(default_factory=set)


class Scheduler:
    """Holds hosts for one fetcher, and keeps their site queues filled with leased URLs.

    A host has one fetcher at a time, so its rate and concurrency are plain local state.
    """

    def __init__(self, context: WorkerContext, lease: Lease, handlers: Mapping[Kind, KindHandler]) -> None:
        self._context = context
        self._lease = lease
        self._handlers = handlers
        self._queue_sync = QueueSync(context)
        self._for_others: set[int] = set()  # The ids of hosts that are to be released for others.
        self._avoid_until: dict[int, float] = {}  # By host id, for those that were released for others.
        self.host_slots: dict[int, HostSlot] = {}  # By host id.

    @property
    def queues(self) -> Iterator[SiteQueue]:
        for slot in self.host_slots.values():
            yield from slot.queues

    def claim(self, room: int, *, room_for_new_crawls: int = 0) -> Claim:
        """Take up to `room` free hosts that have work, or else the first host of some crawls that have none here."""
        context = self._context
        crawl_ids = context.db.read(hosts.crawls_with_work, context.crawl_filter)
        if not crawl_ids:
            return Claim()
        waiting_crawls = set()
        if room <= 0:
            served = {queue.site.crawl_id for queue in self.queues}
            new_crawls = [crawl_id for crawl_id in crawl_ids if crawl_id not in served]
            new_crawls = random.sample(new_crawls, min(len(new_crawls), room_for_new_crawls))
            waiting_crawls = set(crawl_ids) - set(new_crawls)
            crawl_ids = new_crawls
            room = len(new_crawls)

        wanted = min(room, max(_FEW_HOSTS, len(self.host_slots) // 2))
        may_get_more = wanted > 0 and self._take_hosts(crawl_ids, wanted) == wanted
        if may_get_more:
            context.bus.notify(Stage.FETCH)
        return Claim(may_get_more, waiting_crawls)

    def leave_to_others(self, host_slots: Iterable[HostSlot]) -> None:
        """Have these hosts released, and not claimed again before another fetcher has had a chance."""
        for slot in host_slots:
            slot.is_leaving = True
            self._for_others.add(slot.host_id)

    def sync_queues(self, db: Session) -> None:
        """Bring the host slots up to date with their sites, runs and robots.txt, and with others' pauses."""
        self._queue_sync.update(db, self.host_slots)
        for pause in hosts.paused(db, self._lease.id):
            if pause.host_id in self.host_slots:
                self.host_slots[pause.host_id].heed(pause, db.now)

    def refill(self, stretch: float = 1) -> Refill:
        """Lease more URLs for the queues that are running low. It does one run's, so that no download waits long."""
        low_by_run = by_run(queue for queue in self.queues if queue.needs_refill)
        if not low_by_run:
            return Refill([], has_more_to_do=False)
        run_context = min(low_by_run, key=lambda each: _urgency(low_by_run[each]))
        queues = low_by_run[run_context]

        now = self._context.db.now()
        for queue in queues:
            queue.adjust_quota(now, stretch)
            queue.has_more = False
        with suppress(RunOverError):
            self._refill_run(run_context, queues)

        were_all_skipped = any(queue.has_more and not queue.rows for queue in queues)
        return Refill(queues, has_more_to_do=len(low_by_run) > 1 or were_all_skipped)

    def load_cookies(self, db: Session, queues: list[SiteQueue]) -> None:
        """Give each queue the cookies that its jar has in the database."""
        for run_context, queues_of_run in by_run(queues).items():
            jar_names = {queue.jar for queue in queues_of_run}
            lines_by_jar = defaultdict(list)
            for jar, line in cookies.load(db, run_context.crawl.id, jar_names):
                lines_by_jar[jar].append(line)
            for queue in queues_of_run:
                queue.cookies = {jars.identity(line): line for line in lines_by_jar[queue.jar]}

    def give_back(self, host_slots: list[HostSlot]) -> None:
        """Release these hosts, whose answers are all committed, and hand back the URLs that will not be requested."""
        queues = self._queues_to_empty(host_slots)
        now = self._context.db.now()
        if host_slots or queues:
            host_rows = [slot.released_row(now) for slot in host_slots]
            self._lease.write(self._write_back, queues, host_rows)

        self._queue_sync.dropped.clear()
        for queue in queues:
            queue.rows.clear()
            queue.extras.clear()
        for slot in host_slots:
            del self.host_slots[slot.host_id]
            slot.pool.close()
            if slot.host_id in self._for_others or self.is_wanted_by_others(slot, now):
                self._for_others.discard(slot.host_id)
                self._avoid_until[slot.host_id] = now + _HANDOVER
                self._context.bus.notify(Stage.FETCH)

    def is_wanted_by_others(self, slot: HostSlot, now: float) -> bool:
        """Whether a crawl that this process does not serve is waiting for the host."""
        other_sites = (queue.site for queue in slot.queues if not self._queue_sync.serves(queue.run_context.run))
        return any(site.due is not None and site.due <= now + _HANDOVER for site in other_sites)

    def _take_hosts(self, crawl_ids: list[int], wanted: int) -> int:
        now = self._context.db.now()
        self._avoid_until = {host_id: until for host_id, until in self._avoid_until.items() if until > now}
        claimed = self._lease.write(hosts.claim, self._lease.id, crawl_ids, wanted, self._avoid_until)
        for host in claimed:
            self.host_slots[host.id] = HostSlot(host, now)
        return len(claimed)

    def _refill_run(self, run_context: RunContext, queues: list[SiteQueue]) -> None:
        leased = self._lease.write(self._lease_urls, run_context, queues)
        extras = without_lost_copies(self._context, run_context, leased.extras, self._lease.keep)
        for queue in queues:
            queue.has_more = queue.site.id in leased.sites_with_more
            if queue.site.id in leased.gated_sites:
                queue.has_more = False  # A parser's wake-up has it looked at again.
                queue.gated_at = queue.filled_at
            queue.add(leased.rows_by_site.get(queue.site.id, []), extras)

    def _lease_urls(self, db: Session, run_context: RunContext, queues: list[SiteQueue]) -> _LeasedUrls:
        """The transaction that moves one run's due URLs from `queued` to `fetching`."""
        run = runs.get(db, run_context.run.id)
        if not run or run.epoch != run_context.run.epoch:  # It has been started anew since the queues were synced.
            return _LeasedUrls()
        if not run.may_fetch or run.pages_left <= 0 or run.counts.fetched >= hosts.MOST_UNPARSED:
            return _LeasedUrls()

        transaction = RunTransaction(db, run)
        transaction.sites.reschedule(queue.site.id for queue in queues)
        gates = priority_gates(db, run_context, self._lease.id, [queue.site.id for queue in queues])
        due = find_due_urls(transaction, run_context, queues)
        wanted = skip_dropped(transaction, run_context, due.rows)
        moves = self._lease_or_refuse(wanted, run_context, queues, gates, room=run.pages_left)
        moved_ids = frontier.move(transaction, moves, self._lease.id)
        moved = [after for _, after in moves if after.url_id in moved_ids]
        batches.add_unasked(transaction, [row for row in moved if row.state == State.FETCHED])
        note_traps(transaction, (after for _, after in moves))

        run_after = transaction.close()
        if run_after.pages_left < 0 or run_after.epoch != run.epoch:
            raise ConflictError  # Another fetcher took the rest of the budget, or a start has changed the rules.

        rows_by_site = _leased_by_site(moved, queues)
        extras = look_up_extras(db, self._handlers, run_context, chain.from_iterable(rows_by_site.values()))
        gated_sites = {site_id for site_id, gate in gates.items() if gate.is_closed}
        return _LeasedUrls(rows_by_site, extras, due.sites_with_more, gated_sites)

    def _lease_or_refuse(
        self,
        rows: list[UrlRow],
        run_context: RunContext,
        queues: list[SiteQueue],
        gates: Mapping[int, PriorityGate],
        *,
        room: float,
    ) -> list[tuple[UrlRow, UrlRow]]:
        """Each row with its next state. Pages beyond the `room` in the run's budget, or behind a gate, stay queued."""
        host_budget = run_context.options.max_host_pages or math.inf
        queues_by_site = {queue.site.id: queue for queue in queues}
        spent_by_slot = {queue.slot: queue.slot.pages_spent(run_context) for queue in queues}

        moves = []
        for row in rows:
            queue = queues_by_site[row.url_id.site]
            handler = self._handlers[row.kind]
            reason = refusal_at_lease(handler, run_context, queue.robots, row, spent_by_slot[queue.slot])
            if reason:
                # A polled URL is never skipped for good. Its reader counts a failure, and gives it a new time.
                state = State.FETCHED if handler.is_polled else State.SKIPPED
                moves.append((row, replace(row, state=state, reason=reason)))
                continue

            gate = gates.get(row.url_id.site)
            if gate:
                if not gate.admits(row, pages_left=min(room, host_budget - spent_by_slot[queue.slot])):
                    continue
                gate.add(row)

            if row.kind == Kind.PAGE:
                if room <= 0:
                    continue
                room -= 1
                spent_by_slot[queue.slot] += 1
            moves.append((row, replace(row, state=State.FETCHING)))
        return moves

    def _queues_to_empty(self, released: list[HostSlot]) -> list[SiteQueue]:
        """Those that hold URLs which they may not request, and the open queues of the released hosts."""
        queues = []
        for queue in (*self._queue_sync.dropped, *self.queues):
            is_stopped = not queue.is_open or queue.health.blocked
            if queue.rows and is_stopped:
                queues.append(queue)
        for slot in released:
            queues += [queue for queue in slot.queues if queue.is_open]
        return list(dict.fromkeys(queues))

    def _write_back(self, db: Session, queues: list[SiteQueue], host_rows: list[Host]) -> None:
        """The order is that of the locks: every run's URLs, then the hosts, then each run's sites and row."""
        transactions = []
        for run_context, queues_of_run in by_run(queues).items():
            transaction = RunTransaction(db, run_context.run)
            rows = chain.from_iterable(queue.rows for queue in queues_of_run)
            frontier.move(transaction, [(row, handed_back(row)) for row in rows])
            for queue in queues_of_run:
                # A site that is waiting at its gate goes to the back of the line.
                transaction.sites.put_off(queue.site.id, until=max(queue.slot.put_off_until, queue.gated_at))
            transactions.append(transaction)

        hosts.save(db, self._lease.id, host_rows, release=True)
        for transaction in transactions:
            with suppress(RunOverError):
                transaction.close()


def _urgency(queues: list[SiteQueue]) -> tuple[bool, float]:
    """Runs with an empty queue come first, and then those that have waited longest."""
    return all(queue.rows for queue in queues), min(queue.filled_at for queue in queues)


def _leased_by_site(moved: list[UrlRow], queues: list[SiteQueue]) -> dict[int, list[UrlRow]]:
    rows_by_site: dict[int, list[UrlRow]] = {queue.site.id: [] for queue in queues}
    for row in moved:
        if row.state == State.FETCHING:
            rows_by_site[row.url_id.site].append(row)
    return rows_by_site


def refusal_at_lease(
    handler: KindHandler, run_context: RunContext, rules: Robots, row: UrlRow, spent: int
) -> str | None:
    """The reason for not requesting a URL that is due, if there is one. `spent` is the pages had from its host."""
    options = run_context.options
    reason = handler.refusal(run_context, row)
    if reason:
        return reason
    if run_context.admission.is_stood_in_for(row.url):  # Such as a sitemap that was queued before the option came.
        return "scope"
    if row.kind != Kind.ROBOTS and options.robots and not rules.allows(row.requested_url):
        return "robots"
    if row.kind == Kind.PAGE and options.max_host_pages and spent >= options.max_host_pages:
        return "host_budget"
    return None
