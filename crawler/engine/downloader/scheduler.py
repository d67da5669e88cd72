"""A fetcher's dealings with the queue: borrow hosts, lease their URLs, and give both back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from crawler.core.notes import Cause, Note
from crawler.core.quantities import show_duration
from crawler.core.records import UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Kind, Stage, State
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.host_slots import HostSlot, SiteQueue
from crawler.engine.downloader.request_extras import look_up_extras, without_lost_copies
from crawler.engine.frontier.enqueue import add_rows, note_traps, robots_offer, row_for
from crawler.engine.frontier.leases import Lease, handed_back
from crawler.engine.kinds import KindHandler, RequestExtras
from crawler.engine.run_context import RunContext
from crawler.models import batches, cookies, frontier, hosts, runs, sites
from crawler.models.database import ConflictError
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import jars
from crawler.rules.robots import LIFETIME, Robots

CLAIM = 8  # Hosts at a time, so that other fetchers get some too.


def by_run(queues: Iterable[SiteQueue]) -> Iterator[tuple[RunContext, list[SiteQueue]]]:
    groups = defaultdict(list)
    for queue in queues:
        groups[queue.run_context].append(queue)
    return iter(groups.items())


class Scheduler:
    def __init__(self, context: WorkerContext, lease: Lease, handlers: Mapping[Kind, KindHandler]) -> None:
        self._handlers = handlers
        self._context, self._lease = context, lease
        self.host_slots: dict[int, HostSlot] = {}
        self._dropped: list[
            SiteQueue
        ] = []  # Their runs have stopped or been started anew, and they may still hold URLs.
        self._avoid: dict[int, float] = {}

    @property
    def queues(self) -> Iterator[SiteQueue]:
        return (queue for slot in self.host_slots.values() for queue in slot.queues)

    def claim(self, limit: int) -> bool:
        """Whether there was work to be had on hosts that nobody holds."""
        context, now = self._context, self._context.db.now()
        if not (crawl_ids := context.db.read(hosts.crawls_with_work, context.crawl_filter)) or limit <= 0:
            return bool(crawl_ids)
        self._avoid = {host: until for host, until in self._avoid.items() if until > now}
        claimed = self._lease.write(
            lambda db: hosts.claim(db, self._lease.id, crawl_ids, min(limit, CLAIM), self._avoid)
        )
        self.host_slots |= {host.id: HostSlot(host, now) for host in claimed}
        if len(claimed) == min(limit, CLAIM):
            context.bus.notify(Stage.FETCH)
        return len(claimed) == min(limit, CLAIM)

    def survey(self, db: Session) -> None:
        """Bring the seats up to date with their sites, runs and robots.txt."""
        found = sites.running_on(db, self.host_slots)
        run_contexts = {}
        for run in runs.running(db, {site.crawl_id for site in found}):
            if self._serves(run) or not run.is_local or run.times.touched_at > db.now - runs.RUNNER_GONE:
                with suppress(RunOverError):
                    run_contexts[run.crawl_id] = self._context.run_context(db, run)
        fresh = {site.id: site for site in found if site.crawl_id in run_contexts}
        for slot in self.host_slots.values():
            kept: deque[SiteQueue] = deque()
            for queue in slot.queues:
                site = fresh.get(queue.site.id)
                is_forgiven = site and queue.is_given_up and not site.blocked
                if (
                    site
                    and queue.run_context is run_contexts[site.crawl_id]
                    and site.seeded == queue.site.seeded
                    and not is_forgiven
                ):
                    kept.append(self._update(db, queue, fresh.pop(site.id)))
                else:
                    self._dropped.append(queue)
                    queue.open = False
            slot.queues = kept
        for site in fresh.values():
            slot = self.host_slots[site.host_id]
            slot.queues.append(queue := self._update(db, SiteQueue(slot, site, run_contexts[site.crawl_id]), site))
            queue.policy = queue.run_context.policy_for(db, site)
        for slot in self.host_slots.values():
            slot.apply_strictest()

    def refill(self) -> list[SiteQueue]:
        """Lease more for the lanes that are running low, and give those whose cookies were read again."""
        now = self._context.db.now()
        low = [
            queue
            for queue in self.queues
            if queue.has_more and not queue.slot.leaving and len(queue.rows) <= max(queue.quota // 2, 1)
        ]
        for run_context, queues in by_run(low):
            for queue in queues:
                queue.resize(now)
                queue.has_more = False
            with suppress(RunOverError):
                leased, extras = self._lease.write(
                    partial(self._lease_with_extras, run_context=run_context, queues=queues)
                )
                extras_by_id = without_lost_copies(self._context, run_context, extras, self._lease.keep)
                for queue in queues:
                    rows, queue.has_more = leased.get(queue, ([], False))
                    queue.rows.extend(rows)
                    queue.extras_by_id |= {
                        row.url_id: extras_by_id[row.url_id] for row in rows if row.url_id in extras_by_id
                    }
        return [queue for queue in low if queue.run_context.run.has_cookies]

    def load_cookies(self, db: Session, queues: list[SiteQueue]) -> None:
        for run_context, group in by_run(queues):
            found = defaultdict(list)
            for jar, line in cookies.load(db, run_context.crawl.id, {queue.jar for queue in group}):
                found[jar].append(line)
            for queue in group:
                queue.cookies = {jars.identity(line): line for line in found[queue.jar]}

    def give_back(self, host_slots: list[HostSlot]) -> None:
        """Release these seats, whose answers are all committed, and return the URLs that closed lanes hold."""
        queues = [
            queue for queue in (*self._dropped, *self.queues) if queue.rows and (not queue.open or queue.health.blocked)
        ]
        queues = list(dict.fromkeys([*queues, *(queue for slot in host_slots for queue in slot.queues if queue.open)]))
        now = self._context.db.now()
        records = [slot.record(now, None, releasing=True) for slot in host_slots]

        def write(db: Session) -> None:
            transactions = []
            for run_context, group in by_run(queues):
                transactions.append(transaction := RunTransaction(db, run_context.run))
                frontier.move(transaction, [(row, handed_back(row)) for queue in group for row in queue.rows])
                transaction.sites.reschedule(queue.site.id for queue in group)
            hosts.save(db, self._lease.id, records, release=True)
            for transaction in transactions:
                with suppress(RunOverError):
                    transaction.close()

        if host_slots or queues:
            self._lease.write(write)
        self._dropped = []
        for queue in queues:
            queue.rows.clear()
            queue.extras_by_id.clear()
        for slot in host_slots:
            del self.host_slots[slot.host_id]
            slot.pool.close()
            if self.is_wanted_by_others(slot, now):
                self._avoid[slot.host_id] = now + 1

    def is_wanted_by_others(self, slot: HostSlot, now: float) -> bool:
        """Whether a crawl that this process does not serve is waiting for the host."""
        others = (queue.site for queue in slot.queues if not self._serves(queue.run_context.run))
        return any(site.due is not None and site.due <= now + 1 for site in others)

    def _serves(self, run: Run) -> bool:
        return self._context.crawl_filter.serves(run.crawl_id, is_local=run.is_local)

    def _update(self, db: Session, queue: SiteQueue, site: Site) -> SiteQueue:
        run = queue.run_context.run
        queue.site, queue.open = site, self._serves(run) and run.may_fetch
        may_lease = queue.open and not queue.health.blocked and run.counts.fetched < hosts.BACKLOG and run.room > 0
        queue.has_more = may_lease and site.due is not None and site.due <= db.now + hosts.SOON
        if site.robots_read_at and site.robots_read_at != queue.robots_read_at:
            queue.robots, queue.robots_read_at = (
                Robots(sites.robots(db, site.id), queue.run_context.extraction.agent),
                site.robots_read_at,
            )
        return queue

    def _lease_with_extras(
        self, db: Session, run_context: RunContext, queues: list[SiteQueue]
    ) -> tuple[dict[SiteQueue, tuple[list[UrlRow], bool]], dict[UrlId, RequestExtras]]:
        leased = self._lease_rows(db, run_context, queues)
        return leased, look_up_extras(
            db, self._handlers, run_context, [row for rows, _ in leased.values() for row in rows]
        )

    def _lease_rows(
        self, db: Session, run_context: RunContext, queues: list[SiteQueue]
    ) -> dict[SiteQueue, tuple[list[UrlRow], bool]]:
        run = runs.get(db, run_context.run.id)
        if not run or run.epoch != run_context.run.epoch or not run.may_fetch or run.room <= 0:
            return {}
        transaction, by_site = RunTransaction(db, run), {queue.site.id: queue for queue in queues}
        transaction.sites.reschedule(by_site)
        wants = {site: queue.quota - len(queue.rows) for site, queue in by_site.items()}
        if run_context.options.robots:
            self._ask_for_robots(transaction, run_context, queues)
            for queue in [queue for queue in queues if queue.robots.delay > queue.policy.give_up_after]:
                cause = Note(Cause.LONG_CRAWL_DELAY, show_duration(queue.robots.delay))
                transaction.edit_site(queue.site.id, blocked=cause)
                del wants[queue.site.id]
        found = frontier.due(db, wants, pages=False)
        may_have_pages = {
            site: want for site, want in wants.items() if by_site[site].robots_read_at or not run_context.options.robots
        }
        found += frontier.due(db, may_have_pages, pages=True, level=run.plan.level)
        room, moves = run.room, []
        spent = {
            site: sum(each.site.spent for each in queue.slot.queues if each.run_context is run_context)
            for site, queue in by_site.items()
        }
        for row in found:
            site, is_page = row.url_id.site, row.kind == Kind.PAGE
            wants[site] -= 1
            handler = self._handlers[row.kind]
            if reason := refusal_at_lease(handler, run_context, by_site[site].robots, row, spent[site]):
                # A polled URL is never skipped for good. Its reader counts a failure, and gives it a new time.
                state = State.FETCHED if handler.is_polled else State.SKIPPED
                moves.append((row, replace(row, state=state, reason=reason)))
            elif room > 0 or not is_page:
                moves.append((row, replace(row, state=State.FETCHING)))
                room -= is_page
                for other in by_site[site].slot.queues if is_page else ():
                    if other.site.id in spent:
                        spent[other.site.id] += 1
        moved = frontier.move(transaction, moves, self._lease.id)
        batches.add_unasked(
            transaction, [row for _, row in moves if row.state == State.FETCHED and row.url_id in moved]
        )
        note_traps(transaction, (after for _, after in moves))
        closed = transaction.close()
        if closed.room < 0 or closed.epoch != run.epoch:
            raise ConflictError  # Another fetcher took the rest of the budget, or a start has changed the rules.
        leased: dict[SiteQueue, tuple[list[UrlRow], bool]] = {
            queue: ([], wants.get(site, 1) <= 0) for site, queue in by_site.items()
        }
        for _, row in moves:
            if row.state == State.FETCHING and row.url_id in moved:
                leased[by_site[row.url_id.site]][0].append(row)
        return leased

    def _ask_for_robots(self, transaction: RunTransaction, run_context: RunContext, queues: list[SiteQueue]) -> None:
        """Once for each run and day, and only for a site that has URLs waiting. Old rules hold until new ones come."""
        now = transaction.db.now
        stale = {queue.site.id: queue.site for queue in queues if (queue.site.robots_asked_at or 0) < now - LIFETIME}
        waiting = frontier.due(transaction.db, dict.fromkeys(stale, 1), pages=True, level=transaction.run.plan.level)
        rows = []
        for site in (stale[row.url_id.site] for row in waiting):
            rows.append(row_for(run_context, robots_offer(site.origin, site.id, again=True), site.id, now))
            transaction.edit_site(site.id, robots_asked_at=now)
        add_rows(transaction, run_context.options, {row.url_id: row for row in rows}, {row.url_id for row in rows})


def refusal_at_lease(
    handler: KindHandler, run_context: RunContext, rules: Robots, row: UrlRow, spent: int
) -> str | None:
    """The reason for not asking for a URL that has come up. `spent` is the pages that its host has given."""
    options = run_context.options
    reason = handler.refusal(run_context, row)
    if reason:
        return reason
    if row.kind != Kind.ROBOTS and options.robots and not rules.allows(row.requested_url):
        return "robots"
    if row.kind == Kind.PAGE and options.max_host_pages and spent >= options.max_host_pages:
        return "host_budget"
    return None
