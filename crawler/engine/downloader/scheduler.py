"""A fetcher's dealings with the queue: borrow hosts, lease their URLs, and give both back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from crawler.core.quantities import show_duration
from crawler.core.records import Row
from crawler.core.states import Kind, Stage, State
from crawler.engine.context import Context
from crawler.engine.downloader.host_slots import Lane, Seat
from crawler.engine.downloader.request_extras import Briefing
from crawler.engine.frontier.enqueue import add_rows, note_traps, robots_offer, row_for
from crawler.engine.frontier.leases import Lease, handed_back
from crawler.engine.run_context import View
from crawler.models import batches, cookies, frontier, hosts, runs, sites
from crawler.models.database import ConflictError
from crawler.models.runs import Run, RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import Ledger
from crawler.rules import jars
from crawler.rules.robots import LIFETIME, Robots

CLAIM = 8  # Hosts at a time, so that other fetchers get some too.


def by_run(lanes: Iterable[Lane]) -> Iterator[tuple[View, list[Lane]]]:
    groups = defaultdict(list)
    for lane in lanes:
        groups[lane.view].append(lane)
    return iter(groups.items())


class Lending:
    def __init__(self, context: Context, lease: Lease) -> None:
        self._context, self._lease = context, lease
        self.seats: dict[int, Seat] = {}
        self._dropped: list[Lane] = []  # Their runs have stopped or been started anew, and they may still hold URLs.
        self._avoid: dict[int, float] = {}

    @property
    def lanes(self) -> Iterator[Lane]:
        return (lane for seat in self.seats.values() for lane in seat.lanes)

    def claim(self, limit: int) -> bool:
        """Whether there was work to be had on hosts that nobody holds."""
        context, now = self._context, self._context.db.now()
        if not (crawl_ids := context.db.read(hosts.crawls_with_work, context.only)) or limit <= 0:
            return bool(crawl_ids)
        self._avoid = {host: until for host, until in self._avoid.items() if until > now}
        claimed = self._lease.write(
            lambda db: hosts.claim(db, self._lease.id, crawl_ids, min(limit, CLAIM), self._avoid)
        )
        self.seats |= {host.id: Seat(host, now) for host in claimed}
        if len(claimed) == min(limit, CLAIM):
            context.bus.ring(Stage.FETCH)
        return len(claimed) == min(limit, CLAIM)

    def survey(self, db: Session) -> None:
        """Bring the seats up to date with their sites, runs and robots.txt."""
        found = sites.running_on(db, self.seats)
        views = {}
        for run in runs.running(db, {site.crawl_id for site in found}):
            if self._serves(run) or not run.is_local or run.touched_at > db.now - runs.RUNNER_GONE:
                with suppress(RunOverError):
                    views[run.crawl_id] = self._context.view(db, run)
        fresh = {site.id: site for site in found if site.crawl_id in views}
        for seat in self.seats.values():
            kept: deque[Lane] = deque()
            for lane in seat.lanes:
                site = fresh.get(lane.site.id)
                is_forgiven = site and lane.is_given_up and not site.blocked
                if site and lane.view is views[site.crawl_id] and site.seeded == lane.site.seeded and not is_forgiven:
                    kept.append(self._update(db, lane, fresh.pop(site.id)))
                else:
                    self._dropped.append(lane)
                    lane.open = False
            seat.lanes = kept
        for site in fresh.values():
            seat = self.seats[site.host_id]
            seat.lanes.append(lane := self._update(db, Lane(seat, site, views[site.crawl_id]), site))
            lane.policy = lane.view.policy_for(db, site)
        for seat in self.seats.values():
            seat.apply_strictest()

    def refill(self) -> list[Lane]:
        """Lease more for the lanes that are running low, and give those whose cookies were read again."""
        now = self._context.db.now()
        low = [
            lane
            for lane in self.lanes
            if lane.has_more and not lane.seat.leaving and len(lane.rows) <= max(lane.quota // 2, 1)
        ]
        for view, lanes in by_run(low):
            for lane in lanes:
                lane.resize(now)
                lane.has_more = False
            with suppress(RunOverError):
                leased, briefing = self._lease.write(partial(self._lease_with_briefs, view=view, lanes=lanes))
                briefs = briefing.briefs(self._context, self._lease.keep)
                for lane in lanes:
                    rows, lane.has_more = leased.get(lane, ([], False))
                    lane.rows.extend(rows)
                    lane.briefs |= {row.ref: briefs[row.ref] for row in rows if row.ref in briefs}
        return [lane for lane in low if lane.view.run.has_cookies]

    def load_cookies(self, db: Session, lanes: list[Lane]) -> None:
        for view, group in by_run(lanes):
            found = defaultdict(list)
            for jar, line in cookies.load(db, view.crawl.id, {lane.jar for lane in group}):
                found[jar].append(line)
            for lane in group:
                lane.cookies = {jars.identity(line): line for line in found[lane.jar]}

    def give_back(self, seats: list[Seat]) -> None:
        """Release these seats, whose answers are all committed, and return the URLs that closed lanes hold."""
        lanes = [lane for lane in (*self._dropped, *self.lanes) if lane.rows and (not lane.open or lane.health.blocked)]
        lanes = list(dict.fromkeys([*lanes, *(lane for seat in seats for lane in seat.lanes if lane.open)]))
        now = self._context.db.now()
        records = [seat.record(now, None, releasing=True) for seat in seats]

        def write(db: Session) -> None:
            ledgers = []
            for view, group in by_run(lanes):
                ledgers.append(ledger := Ledger(db, view.run))
                frontier.move(ledger, [(row, handed_back(row)) for lane in group for row in lane.rows])
                ledger.changed_sites.update(lane.site.id for lane in group)
            hosts.save(db, self._lease.id, records, release=True)
            for ledger in ledgers:
                with suppress(RunOverError):
                    ledger.close()

        if seats or lanes:
            self._lease.write(write)
        self._dropped = []
        for lane in lanes:
            lane.rows.clear()
            lane.briefs.clear()
        for seat in seats:
            del self.seats[seat.host_id]
            seat.pool.close()
            if self.is_wanted_by_others(seat, now):
                self._avoid[seat.host_id] = now + 1

    def is_wanted_by_others(self, seat: Seat, now: float) -> bool:
        """Whether a crawl that this process does not serve is waiting for the host."""
        others = (lane.site for lane in seat.lanes if not self._serves(lane.view.run))
        return any(site.due is not None and site.due <= now + 1 for site in others)

    def _serves(self, run: Run) -> bool:
        return run.crawl_id == self._context.only if self._context.only else not run.is_local

    def _update(self, db: Session, lane: Lane, site: Site) -> Lane:
        run = lane.view.run
        lane.site, lane.open = site, self._serves(run) and run.may_fetch
        may_lease = lane.open and not lane.health.blocked and run.fetched < hosts.BACKLOG and run.room > 0
        lane.has_more = may_lease and site.due is not None and site.due <= db.now + hosts.SOON
        if site.robots_read_at and site.robots_read_at != lane.robots_read_at:
            lane.robots, lane.robots_read_at = (
                Robots(sites.robots(db, site.id), lane.view.recipe.agent),
                site.robots_read_at,
            )
        return lane

    def _lease_with_briefs(
        self, db: Session, view: View, lanes: list[Lane]
    ) -> tuple[dict[Lane, tuple[list[Row], bool]], Briefing]:
        leased = self._lease_rows(db, view, lanes)
        return leased, Briefing(db, view, [row for rows, _ in leased.values() for row in rows])

    def _lease_rows(self, db: Session, view: View, lanes: list[Lane]) -> dict[Lane, tuple[list[Row], bool]]:
        run = runs.get(db, view.run.id)
        if not run or run.epoch != view.run.epoch or not run.may_fetch or run.room <= 0:
            return {}
        ledger, by_site = Ledger(db, run), {lane.site.id: lane for lane in lanes}
        ledger.changed_sites.update(by_site)
        wants = {site: lane.quota - len(lane.rows) for site, lane in by_site.items()}
        if view.options.robots:
            self._ask_for_robots(ledger, view, lanes)
            for lane in [lane for lane in lanes if lane.robots.delay > lane.policy.give_up_after]:
                cause = f"its Crawl-delay of {show_duration(lane.robots.delay)} is longer than --give-up-after"
                ledger.edit_site(lane.site.id, blocked=cause)
                del wants[lane.site.id]
        found = frontier.due(db, wants, pages=False)
        may_have_pages = {
            site: want for site, want in wants.items() if by_site[site].robots_read_at or not view.options.robots
        }
        found += frontier.due(db, may_have_pages, pages=True, level=run.level)
        room, moves = run.room, []
        spent = {
            site: sum(each.site.spent for each in lane.seat.lanes if each.view is view)
            for site, lane in by_site.items()
        }
        for row in found:
            site, is_page = row.ref.site, row.kind == Kind.PAGE
            wants[site] -= 1
            if reason := refusal_at_lease(view, by_site[site].robots, row, spent[site]):
                # A watch is never skipped for good. Its parser counts a failure, and gives it a new time.
                state = State.FETCHED if row.kind == Kind.WATCH else State.SKIPPED
                moves.append((row, replace(row, state=state, reason=reason)))
            elif room > 0 or not is_page:
                moves.append((row, replace(row, state=State.FETCHING)))
                room -= is_page
                for other in by_site[site].seat.lanes if is_page else ():
                    if other.site.id in spent:
                        spent[other.site.id] += 1
        moved = frontier.move(ledger, moves, self._lease.id)
        batches.add_unasked(ledger, [row for _, row in moves if row.state == State.FETCHED and row.ref in moved])
        note_traps(ledger, (after for _, after in moves))
        closed = ledger.close()
        if closed.room < 0 or closed.epoch != run.epoch:
            raise ConflictError  # Another fetcher took the rest of the budget, or a start has changed the rules.
        leased: dict[Lane, tuple[list[Row], bool]] = {
            lane: ([], wants.get(site, 1) <= 0) for site, lane in by_site.items()
        }
        for _, row in moves:
            if row.state == State.FETCHING and row.ref in moved:
                leased[by_site[row.ref.site]][0].append(row)
        return leased

    def _ask_for_robots(self, ledger: Ledger, view: View, lanes: list[Lane]) -> None:
        """Once for each run and day, and only for a site that has URLs waiting. Old rules hold until new ones come."""
        now = ledger.db.now
        stale = {lane.site.id: lane.site for lane in lanes if (lane.site.robots_asked_at or 0) < now - LIFETIME}
        waiting = frontier.due(ledger.db, dict.fromkeys(stale, 1), pages=True, level=ledger.run.level)
        rows = []
        for site in (stale[row.ref.site] for row in waiting):
            rows.append(row_for(view, robots_offer(site.origin, site.id, again=True), site.id, now))
            ledger.edit_site(site.id, robots_asked_at=now)
        add_rows(ledger, view.options, {row.ref: row for row in rows}, {row.ref for row in rows})


def refusal_at_lease(view: View, rules: Robots, row: Row, spent: int) -> str | None:
    """The admission rules are asked again, because options change and traps are found while a URL waits."""
    options = view.options
    if row.kind == Kind.PAGE and (refusal := view.admission.judge_row(row)):
        return refusal.reason
    if row.kind in (Kind.CHECK, Kind.ASSET) and not view.admission.may_test(row.url):
        return "excluded"
    if row.kind != Kind.ROBOTS and options.robots and not rules.allows(row.requested_url):
        return "robots"
    return "host_budget" if row.kind == Kind.PAGE and spent >= (options.max_host_pages or spent + 1) else None
