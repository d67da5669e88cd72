"""Answers that a fetcher has not committed yet. A segment is durable before its URLs are called `fetched`."""

from msgspec.structs import replace

from crawler.core.errors import LeaseLostError
from crawler.core.records import FetchResult, Response, UrlId, UrlRow, Validators
from crawler.core.states import Job, State
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.host_slots import SiteQueue
from crawler.engine.frontier.leases import Lease, handed_back
from crawler.engine.run_context import RunContext
from crawler.engine.runs import visibility
from crawler.models import batches, cookies, frontier, hosts, pages
from crawler.models.hosts import Host
from crawler.models.pages import Failure
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import jars
from crawler.rules.retries import describe, failure_of
from crawler.rules.revisits import is_unchanged
from crawler.rules.site_health import Action, Decision
from crawler.rules.url_rows import requeued
from crawler.store import warc
from crawler.store.base import segment_name

_ANSWERS, _BYTES, _AGE = 200, 4_000_000, 0.5  # A segment is committed on reaching any of these.
_DRY_AGE = 0.05
# For a long, slow crawl, which would otherwise leave a file for every few pages. With more, a page would take over 10 s
# to reach the search index.
_SLOW_AGE = 5.0
_MOST_COOKIES = 300  # In one jar. Browsers keep about as many.


class SegmentWriter:
    """For one run."""

    def __init__(self, run_context: RunContext, lease: Lease, now: float) -> None:
        self.run_context, self._lease, self.opened_at = run_context, lease, now
        self.queues: set[SiteQueue] = set()
        self.moves: list[tuple[UrlRow, UrlRow]] = []
        self.cookies: dict[tuple[str, str], str | None] = {}
        self._records = [warc.info_record(now, run_context.crawl.name)]
        self.size = len(self._records[0])
        self._entries: list[FetchResult] = []
        self._failures: list[Failure] = []
        self._requeue: list[UrlId] = []
        self.downloaded = 0
        self._segment: str | None = None
        self._internal_site: Site | None = None  # The first that gave a page from a private address.

    def add(
        self,
        queue: SiteQueue,
        row: UrlRow,
        response: Response,
        verdict: Decision,
        now: float,
        validators: Validators | None,
        *,
        is_polled: bool,
    ) -> None:
        reason, attempts = failure_of(response), min(row.attempts + 1, 30_000)
        self.downloaded += (size := len(response.head) + len(response.body))
        self._requeue += verdict.requeue
        if verdict.action != Action.KEEP and not is_polled:
            self._failures.append(Failure.of(row, now, response.status, reason or "refused", describe(response)))
        if verdict.action in (Action.RETRY, Action.SPARE):
            spared = min(row.spared + (verdict.action == Action.SPARE), attempts)
            self.moves.append(
                (row, replace(row, state=State.QUEUED, due=verdict.due, attempts=attempts, spared=spared))
            )
            return
        fetched = replace(row, state=State.FETCHED, attempts=attempts)
        for_rebuild = (self._lease.id, reason and describe(response), queue.site.address_grant, size)
        entry = FetchResult(fetched, now, response.elapsed, response.address, reason, 0, 0, *for_rebuild)
        if self._internal_site is None and visibility.is_internal(entry, self.run_context.options):
            self._internal_site = queue.site
        seen = validators if validators and is_unchanged(validators, response) else None
        record = warc.outcome_record(entry, response, seen, hide_cookies=self.run_context.policy.signed_in or is_polled)
        self.moves.append((row, fetched))
        self._entries.append(replace(entry, offset=self.size, length=len(record)))
        self._records.append(record)
        self.size, self._segment = self.size + len(record), None

    def hand_back(self, row: UrlRow) -> None:
        self.moves.append((row, handed_back(row)))

    def set_cookies(self, queue: SiteQueue, sent: list[str], returned: list[str], own_jar: str | None) -> None:
        jar, size = (own_jar, len(sent)) if own_jar else (queue.jar, len(queue.cookies))
        known = set(map(jars.identity, sent)) if own_jar else queue.cookies
        for name, line in jars.changes(sent, returned).items():
            if not line or name in known or size < _MOST_COOKIES:
                self.cookies[jar, name] = line
        self.apply_cookies(queue)

    def apply_cookies(self, queue: SiteQueue) -> None:
        for (jar, name), line in self.cookies.items():
            if jar == queue.jar and line:
                queue.cookies[name] = line
            elif jar == queue.jar:
                queue.cookies.pop(name, None)

    def due_at(self, *, is_idle: bool) -> float:
        """A host with nothing left to ask for is waiting on the links in these answers."""
        if len(self.moves) >= _ANSWERS or self.size >= _BYTES:
            return 0
        if (
            self.run_context.run.plan.endless
        ):  # No link waits on a poll, so answers that keep coming can share a commit.
            return self.opened_at + min(_AGE, 0.02 * len(self.moves))
        is_dry = any(not queue.rows and not queue.has_more for queue in self.queues)
        if is_dry:
            return self.opened_at + (0 if is_idle else _DRY_AGE)
        run = self.run_context.run
        return self.opened_at + (
            _SLOW_AGE if 1000 < run.counts.finished < 50 * run.times.active and not run.spent_budget else _AGE
        )

    def commit(self, context: WorkerContext, records: list[Host]) -> int:
        """Gives the number of answers stored. After a fault it can be called again."""
        if is_first_try := bool(self._entries and not self._segment):
            name = segment_name(self.run_context.crawl.uid, self.run_context.run.number, context.db.now())
            context.store.put(name, b"".join(self._records))
            self._segment = name

        def write(db: Session) -> int:
            has_closed = False
            if self._internal_site:  # First, because a start too locks the crawl before all else.
                has_closed = visibility.mark_internal(db, self.run_context.crawl.id, self._internal_site)
            transaction = RunTransaction(db, self.run_context.run)
            moved = frontier.move(transaction, self.moves)
            if entries := [entry for entry in self._entries if entry.row.url_id in moved]:
                batches.add(transaction, Job.SEGMENT, entries, self._segment)
            refused = [row for row in frontier.read(db, self._requeue) if row.state in (State.FETCHED, State.DONE)]
            pages.forget(
                db,
                frontier.move(transaction, [(row, requeued(row, db.now)) for row in refused]),
                transaction.run.number,
            )
            pages.record_failures(db, self._failures)
            cookies.save(db, self.run_context.crawl.id, self.cookies)
            hosts.save(db, self._lease.id, records)
            for queue in (queue for queue in self.queues if queue.open and not queue.is_given_up):
                if queue.health.is_signing_in:
                    batches.add(transaction, Job.SIGN_IN, [queue.site.id])
                transaction.edit_site(queue.site.id, health=queue.health.pack(), blocked=queue.health.blocked)
            transaction.totals.counters.update(bytes=self.downloaded, stored=self.size * bool(entries))
            if not transaction.close().has_cookies and self.cookies:
                cookies.announce(db, transaction.run.id)
            if has_closed:
                visibility.announce(db, self.run_context.run)
            return len(entries)

        try:
            count = self._lease.write(write)
        except (RunOverError, LeaseLostError):
            if is_first_try and self._segment:  # Nothing can point to it. After an outage, something might.
                context.store.remove(self._segment)
            raise
        for queue in self.queues:
            queue.is_given_up = bool(queue.health.blocked)
        return count
