"""Put URLs in the URL table, past the seen filters, the scope and the admission rules."""

from collections.abc import Callable, Collection, Iterable
from itertools import filterfalse

from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import Candidate, UrlId, UrlRow, Via
from crawler.core.states import HELD, NOT_DUE, Job, Kind, State
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.seen import BEST_GRADE, GradedLink, SeenUpdate, grade
from crawler.engine.frontier.twins import TwinLinks
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.engine.run_context import GRADES, RunContext
from crawler.models import batches, frontier, pages, patterns, sites
from crawler.models.pages import Failure, PageVersion
from crawler.models.transaction import RunTransaction
from crawler.rules.schedules import period_of
from crawler.rules.traps import GENERATED, pattern_of
from crawler.rules.url_rows import merge
from crawler.rules.urls import key_of, origin_of

_MOST_STALENESS = 1000
# The fractions of a depth level over which generated URLs are spread.
_GENERATED_FROM = 0.01
_GENERATED_SPAN = 0.98


class CandidateBatch:
    """The URLs that one transaction is to enqueue.

    Gather them with `link`, `force` and `need`. Then call `prepare` before the transaction, `write` inside it, and
    `committed` after it.
    """

    def __init__(self, context: WorkerContext, run_context: RunContext) -> None:
        self._context = context
        self._run_context = run_context
        self._seen = SeenUpdate(run_context, context.seen_filter)

        self._links: list[dict[str, Candidate]] = [{} for _ in range(GRADES)]  # By grade, then by URL.
        self._forced: list[Candidate] = []
        self.checks_outside = run_context.options.check_external  # Whether a link out of scope is to be checked.
        self.seed_pages: dict[str, str] = {}  # By origin, those that this transaction stores.

        # What `prepare` and `write` make of them.
        self._rows: dict[UrlId, UrlRow] = {}
        self._again: set[UrlId] = set()
        self._hook_failures: list[Failure] = []
        self._new_url: UrlId | None = None
        self.has_held_back = False  # Some links wait until a twin has been compared.

    def __len__(self) -> int:
        return len(self._forced) + sum(map(len, self._links))

    def link(self, urls: Iterable[str], like: Candidate) -> None:
        """Add links to pages, each `like` that candidate but for its URL, unless they are known to be in the table."""
        link_grade = grade(like.depth, like.staleness)
        seen_at_best = self._run_context.seen.pages[BEST_GRADE]
        seen_at_grade = self._run_context.seen.pages[link_grade]
        links = self._links[link_grade]

        # This runs for every link of every page. Most have been seen, and `filterfalse` drops those without Python.
        for url in filterfalse(seen_at_best.__contains__, urls):
            if url not in seen_at_grade and url not in links:
                links[url] = Candidate(url, Kind.PAGE, like.depth, like.parent, like.staleness, like.via, like.grant)

    def force(self, offer: Candidate) -> None:
        """Add a URL whatever the seen filters say, because it may change a row that exists."""
        self._forced.append(offer)

    def need(self, urls: Iterable[str], like: Candidate) -> None:
        """Add link checks or assets, to which no scope applies."""
        for url in self._seen.add_checks(urls, like.kind):
            if self._run_context.admission.may_test(url):
                self._forced.append(replace(like, url=url))

    def prepare(self, tick: Callable[[], None] = lambda: None) -> None:
        """Filter the candidates, and make rows of those that are left. `tick` is called before each URL hook."""
        links = self._graded_links()
        links = self._place_twins(links)
        links = self._apply_scope(links)
        new_links = self._seen.add_links(links)
        self._make_rows(self._forced + new_links, tick)

    def write(
        self, transaction: RunTransaction, moves: Collection[tuple[UrlRow, UrlRow]] = ()
    ) -> dict[UrlId, int | None]:
        """Add the rows to the table, and make the caller's `moves` as `add_rows` does. Raises FilterAheadError."""
        self._seen.verify(transaction)
        record_hook_failures(transaction, self._hook_failures)
        moved = add_rows(transaction, self._run_context.options, self._rows, again=self._again, moves=moves)
        self._new_url = transaction.new_url
        return moved

    def committed(self) -> None:
        """Mark the URLs as seen. Only now is it true that they are in the table."""
        self._seen.apply(self._new_url)

    def _graded_links(self) -> list[GradedLink]:
        graded: list[GradedLink] = []
        for link_grade, links in enumerate(self._links):
            graded += [(link_grade, link) for link in links.values()]
        return graded

    def _place_twins(self, links: list[GradedLink]) -> list[GradedLink]:
        """Send what leads to a `www.` twin to its seed's site, or hold it back. Gives the links that are left."""
        scoped = [link for _, link in links] + self._scoped_forced()
        twins = TwinLinks(self._context.db, self._run_context, scoped, self.seed_pages)
        self.has_held_back = twins.holds_back

        if twins.affects_links:
            placed_links = [(link_grade, twins.place(link)) for link_grade, link in links]
            links = [(link_grade, link) for link_grade, link in placed_links if link]
            placed = [twins.place(forced) if _is_scoped(forced) else forced for forced in self._forced]
            self._forced = [forced for forced in placed if forced]
        self._forced += twins.comparisons
        return links

    def _apply_scope(self, links: list[GradedLink]) -> list[GradedLink]:
        """Drop what is out of scope, after adding any link checks for it. Gives the links that are left."""
        run_context = self._run_context
        scoped_forced = self._scoped_forced()
        scoped = [link for _, link in links] + scoped_forced
        if not scoped:
            return []
        allowed = self._context.db.read(run_context.in_scope, [candidate.url for candidate in scoped])

        if self.checks_outside:
            self._add_checks(candidate for candidate in scoped if candidate.url not in allowed)
        if run_context.options.check_files:
            self._check_files(forced for forced in scoped_forced if forced.url in allowed)

        self._forced = [forced for forced in self._forced if not _is_scoped(forced) or forced.url in allowed]
        return [(link_grade, link) for link_grade, link in links if link.url in allowed]

    def _scoped_forced(self) -> list[Candidate]:
        return [forced for forced in self._forced if _is_scoped(forced)]

    def _check_files(self, forced: Iterable[Candidate]) -> None:
        """A download link may redirect to its file."""
        admission = self._run_context.admission
        self._add_checks(target for target in forced if admission.is_tried_file(target.url, target.depth))

    def _add_checks(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self.need([candidate.url], Candidate("", Kind.CHECK, parent=candidate.parent, grant=candidate.grant))

    def _make_rows(self, candidates: list[Candidate], tick: Callable[[], None]) -> None:
        run_context = self._run_context
        ids_by_origin = site_ids(self._context, run_context, candidates)
        now = self._context.db.now()
        url_hook = run_context.extraction.hook("url_hook")

        for candidate in candidates:
            row = row_for(run_context, candidate, ids_by_origin[origin_of(candidate.url)], now)
            if url_hook and row.state == State.QUEUED and _is_scoped(candidate):
                tick()
                row = self._judged_by_hook(row, url_hook, now)

            earlier = self._rows.get(row.url_id)
            if earlier:
                row = merge(earlier, row, again=False, exact_depth=True)
            self._rows[row.url_id] = row
            if candidate.again:
                self._again.add(row.url_id)

    def _judged_by_hook(self, row: UrlRow, url_hook: Callable[[str], object], now: float) -> UrlRow:
        refusal = run_url_hook(url_hook, row.url)
        if not refusal:
            return row
        reason, fault = refusal
        self._hook_failures += hook_failures(row, fault, now)
        return replace(row, state=State.SKIPPED, reason=reason)


def _is_scoped(candidate: Candidate) -> bool:
    """Whether the scope applies to it. It does to pages, other than seeds and those named with --single."""
    if candidate.kind != Kind.PAGE or candidate.depth == 0:
        return False
    return not (candidate.via and candidate.via.single)


def hook_failures(row: UrlRow, fault: str | None, now: float) -> list[Failure]:
    """The failure to record for a URL, if the URL hook raised on it."""
    if not fault:
        return []
    return [Failure.of(row, now, status=None, reason="hook_error", detail=fault)]


def record_hook_failures(transaction: RunTransaction, failures: list[Failure]) -> None:
    """Store the URL hook's failures, and count them against the run."""
    pages.record_failures(transaction.db, failures)
    for failure in failures:
        transaction.totals.count_fault(failure.detail or "")


def robots_candidate(origin: str, site_id: int, *, again: bool) -> Candidate:
    """A site's robots.txt."""
    return Candidate(f"{origin}/robots.txt", Kind.ROBOTS, via=Via(robots_of=site_id), again=again)


def site_ids(context: WorkerContext, run_context: RunContext, offers: Iterable[Candidate]) -> dict[str, int]:
    """The ids of the crawl's sites by origin, with at least those of these candidates.

    New sites are made in a transaction of their own, to keep new hosts out of the lock order of the main one.
    """
    known = run_context.known_sites.ids
    grants = {}
    for offer in offers:
        origin = origin_of(offer.url)
        if origin not in known:
            grants[origin] = offer.grant
    if grants:
        known.update(context.db.read(sites.find, run_context.crawl.id, grants))

    new_sites = {origin: grant for origin, grant in grants.items() if origin not in known}
    if new_sites:
        known.update(context.db.write(sites.create, run_context.crawl.id, new_sites))
    return known


def row_for(run_context: RunContext, offer: Candidate, site: int, now: float) -> UrlRow:
    """The row that a candidate has if it is new: queued, or skipped for the reason that an admission rule gives."""
    identity = _identity(offer.url, offer.via) if offer.via else offer.url
    row = UrlRow(
        url_id=UrlId(site, key_of(identity, offer.kind)),
        url=offer.url,
        kind=offer.kind,
        state=State.QUEUED,
        run=run_context.run.number,
        due=0 if offer.urgent else now,
        depth=offer.depth,
        parent=offer.parent,
        staleness=min(offer.staleness, _MOST_STALENESS),
        via=offer.via,
    )

    if offer.kind == Kind.PAGE:
        due = row.due if offer.urgent else due_at(run_context, row, now)
        if due != row.due:
            row = replace(row, due=due)
        refusal = run_context.admission.judge_row(row)
    else:
        refusal = run_context.admission.judge(offer.url, depth=0, staleness=0)

    if refusal:
        return replace(row, state=State.SKIPPED, reason=refusal.reason)
    return row


def _identity(url: str, via: Via) -> str:
    """What a row's key is made from. A URL that is fetched on behalf of several others has a row for each."""
    if via.robots_of:  # Several sites' robots.txt may redirect to one URL, and each needs its own answer.
        return f"{url} {via.robots_of}"
    if via.owner:
        return f"{via.owner} {len(via.chain)} {url}"
    if via.twin:
        twin_origin, _ = via.twin
        return f"{twin_origin} {url}"
    return url


def due_at(run_context: RunContext, row: UrlRow, now: float) -> float:
    """When a page is to be fetched: now, or at a place among those that are held (see `HELD`)."""
    level = 0
    if row.depth is not None and run_context.options.max_depth is not None:
        level = row.depth

    if row.staleness >= GENERATED:
        # They go last, in an order as good as random, so that what lies behind them is tried before they are parked.
        return HELD + level + _GENERATED_FROM + _GENERATED_SPAN * row.url_id.key[0] / 256
    if row.depth is None:  # Links go before sitemaps, so that depths are the ones that a visitor would find.
        return HELD
    if level > run_context.run.plan.level:
        return HELD + level
    return now


def add_rows(
    transaction: RunTransaction,
    options: Options,
    rows: dict[UrlId, UrlRow],
    *,
    again: Collection[UrlId],
    moves: Collection[tuple[UrlRow, UrlRow]] = (),
) -> dict[UrlId, int | None]:
    """Insert the rows that are new, and merge the others into those that the table has.

    The caller's `moves` are made here too, so that all existing rows are locked in one sorted pass. Gives the URLs
    that were moved, each with its depth.
    """
    exact_depth = options.max_depth is not None

    def read_and_merge(url_ids: Collection[UrlId]) -> list[tuple[UrlRow, UrlRow]]:
        return [
            (known, merge(known, rows[known.url_id], again=known.url_id in again, exact_depth=exact_depth))
            for known in frontier.read(transaction.db, url_ids)
        ]

    # Few known rows change, so they are read without a lock first. Those few are locked and read again.
    known_ids = frontier.insert(transaction, rows)
    to_change = {
        before.url_id for before, after in read_and_merge(known_ids) if after is not before or before.url_id in again
    }
    if to_change:
        frontier.lock(transaction.db, to_change | {before.url_id for before, _ in moves})
    moved = frontier.move(transaction, moves)
    changes = [(before, after) for before, after in read_and_merge(to_change) if after is not before]

    changes = _spare_pages_not_due(transaction, options, changes, again)
    frontier.overwrite(transaction, changes)
    _relink_nearer_pages(transaction, changes, moves, moved)
    note_traps(transaction, rows.values())
    return moved


def _spare_pages_not_due(
    transaction: RunTransaction, options: Options, changes: list[tuple[UrlRow, UrlRow]], again: Collection[UrlId]
) -> list[tuple[UrlRow, UrlRow]]:
    """Send the pages of earlier runs that are not due straight to the parsers. Gives the changes as they now are."""
    from_earlier_runs = [after for before, after in changes if before.run < after.run and after.url_id not in again]
    not_due = _not_due(transaction, options, from_earlier_runs)
    if not not_due:
        return changes
    batches.add_unasked(transaction, list(not_due.values()))
    return [(before, not_due.get(after.url_id, after)) for before, after in changes]


def _not_due(transaction: RunTransaction, options: Options, rows: list[UrlRow]) -> dict[UrlId, UrlRow]:
    """The queued pages whose stored copies can stand in for an answer, as `fetched` rows."""
    run = transaction.run
    horizon = run.plan.horizon
    if horizon is None or not options.every:
        return {}
    if not run.is_rebuilding:
        horizon = max(horizon, transaction.db.now)

    queued = {row.url_id: row for row in rows if row.kind == Kind.PAGE and row.state == State.QUEUED}
    return {
        url_id: replace(queued[url_id], state=State.FETCHED, reason=NOT_DUE)
        for url_id, page in pages.latest(transaction.db, queued, with_content=False).items()
        if deadline(options, page) > horizon
    }


def deadline(options: Options, page: PageVersion) -> float:
    """When a stored page is due to be fetched again.

    One that is not live is due at once if it was good, has had other answers or is behind a wall: it may be back after
    an outage.
    """
    is_live = page.until is None
    if not is_live and (page.version > 1 or page.is_good or page.read_meta().wall):
        return 0
    return page.checked_at + period_of(options, page.period)


def _relink_nearer_pages(
    transaction: RunTransaction,
    changes: list[tuple[UrlRow, UrlRow]],
    moves: Collection[tuple[UrlRow, UrlRow]],
    moved_depths: dict[UrlId, int | None],
) -> None:
    """A finished page that turns out to be nearer a seed takes the pages that it links to along."""
    nearer = [after.url_id for before, after in changes if after.state == State.DONE and after.depth != before.depth]
    for _, after in moves:
        depth_in_table = moved_depths.get(after.url_id, after.depth)
        if after.state == State.DONE and depth_in_table != after.depth:
            nearer.append(after.url_id)
    if nearer:
        batches.add(transaction, Job.RELINK, nearer)


def note_traps(transaction: RunTransaction, rows: Iterable[UrlRow]) -> None:
    """Record the patterns of those rows that were skipped as traps."""
    trap_patterns = {pattern_of(row.url) for row in rows if row.reason == "trap"}
    patterns.note(transaction.db, transaction.run.id, trap_patterns)
