"""Take offered URLs past the seen filters, scope and the admission rules, and into the URL table."""

from collections.abc import Callable, Collection, Iterable
from itertools import filterfalse

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import Candidate, UrlId, UrlRow, Via
from crawler.core.states import HELD, NOT_DUE, Job, Kind, State
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.twins import TwinLinks
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.engine.run_context import RunContext
from crawler.models import batches, frontier, pages, patterns, sites
from crawler.models.pages import Failure, PageVersion
from crawler.models.transaction import RunTransaction
from crawler.rules.schedules import period_of
from crawler.rules.traps import GENERATED, pattern_of
from crawler.rules.url_rows import merge
from crawler.rules.urls import key_of, origin_of

_DIRECT = Via()


def grade(depth: int | None, staleness: int) -> int:
    """0 for the best kind of offer. A URL seen only from a sitemap or a stale page still gains from a better one."""
    return (depth is None) + 2 * min(staleness, GENERATED)


def due_at(run_context: RunContext, row: UrlRow, now: float) -> float:
    level = row.depth if row.depth is not None and run_context.options.max_depth is not None else 0
    if row.staleness >= GENERATED:
        # They go last, in an order as good as random, so that what lies behind them is tried before they are parked.
        return HELD + level + 0.01 + 0.98 * row.url_id.key[0] / 256
    if row.depth is None:  # Links go before sitemaps, so that depths are the ones that a visitor would find.
        return HELD
    return HELD + level if level > run_context.run.plan.level else now


def row_for(run_context: RunContext, offer: Candidate, site: int, now: float) -> UrlRow:
    via, identity = offer.via or _DIRECT, offer.url
    if via.robots_of:  # Several sites' robots.txt may redirect to one URL, and each needs its own answer.
        identity = f"{offer.url} {via.robots_of}"
    elif via.owner:
        identity = f"{via.owner} {len(via.chain)} {offer.url}"
    elif via.twin:
        identity = f"{via.twin[0]} {offer.url}"
    row = UrlRow(
        UrlId(site, key_of(identity, offer.kind)),
        offer.url,
        offer.kind,
        State.QUEUED,
        run_context.run.number,
        due=0 if offer.urgent else now,
        depth=offer.depth,
        parent=offer.parent,
        staleness=min(offer.staleness, 1000),
        via=offer.via,
    )
    is_page = offer.kind == Kind.PAGE
    if is_page and not offer.urgent and (due := due_at(run_context, row, now)) != now:
        row = replace(row, due=due)
    refusal = run_context.admission.judge_row(row) if is_page else run_context.admission.judge(offer.url, 0, 0)
    return replace(row, state=State.SKIPPED, reason=refusal.reason) if refusal else row


def robots_offer(origin: str, site: int, *, again: bool) -> Candidate:
    return Candidate(f"{origin}/robots.txt", Kind.ROBOTS, via=Via(robots_of=site), again=again)


class FilterAheadError(Exception):
    """The seen filters hold URLs that the table does not, so the database has been restored or has failed over."""


class CandidateBatch:
    """One transaction's offers. Call `link` and `insist`, then `prepare`, `write` inside it, and `committed`."""

    def __init__(self, context: WorkerContext, run_context: RunContext) -> None:
        self._context, self._run_context = context, run_context
        self._links: list[dict[str, Candidate]] = [{} for _ in run_context.seen]
        self._insisted: list[Candidate] = []
        self._rows: dict[UrlId, UrlRow] = {}
        self._again: set[UrlId] = set()
        self._seen: list[tuple[int, str]] = []
        self._tokens: list[bytes] = []
        self._witnesses: set[UrlId] = set()  # Of the shared filter, as it was when it was asked.
        self._new_url: UrlId | None = None
        self._failures: list[Failure] = []
        self._needed: set[str] = set()
        self.checks_outside = run_context.options.check_external
        self.has_held_back = False  # Some links, until a twin has been compared.
        self.seed_pages: dict[str, str] = {}  # By origin, those that this transaction stores.

    def __len__(self) -> int:
        return len(self._insisted) + sum(map(len, self._links))

    def link(self, urls: Iterable[str], like: Candidate) -> None:
        """Offer pages that were found in the same way, unless they are known to be in the table."""
        rank = grade(like.depth, like.staleness)
        best, same, offers = self._run_context.seen[0], self._run_context.seen[rank], self._links[rank]
        for url in filterfalse(best.__contains__, urls):
            if url not in same and url not in offers:
                offers[url] = Candidate(url, Kind.PAGE, like.depth, like.parent, like.staleness, like.via, like.grant)

    def force(self, offer: Candidate) -> None:
        """Offer a URL whatever the filters say, because it may change a row that exists."""
        self._insisted.append(offer)

    def need(self, urls: Iterable[str], like: Candidate) -> None:
        """Offer checks or assets, which no scope bounds."""
        for url in urls:
            if (mark := f"{like.kind:d}{url}") not in self._run_context.needed and mark not in self._needed:
                self._needed.add(mark)
                self._insisted += [replace(like, url=url)] if self._run_context.admission.may_test(url) else []

    def prepare(self, tick: Callable[[], None] = lambda: None) -> None:
        """`tick` is called between calls of the URL hook."""
        run_context, database = self._run_context, self._context.db
        links = [(rank, offer) for rank, offers in enumerate(self._links) for offer in offers.values()]
        links = self._place_twins(links)
        insisted = list(filter(_is_bounded, self._insisted))
        bounded = [offer for _, offer in links] + insisted
        allowed = database.read(run_context.in_scope, [offer.url for offer in bounded]) if bounded else set()
        if self.checks_outside:
            self._check(offer for offer in bounded if offer.url not in allowed)
        if run_context.options.check_files:  # A download link may redirect to its file.
            self._check(
                offer
                for offer in insisted
                if offer.url in allowed and run_context.admission.is_tried_file(offer.url, offer.depth)
            )
        links = [(rank, offer) for rank, offer in links if offer.url in allowed]
        self._seen = [(rank, offer.url) for rank, offer in links]
        offers = [each for each in self._insisted if not _is_bounded(each) or each.url in allowed]
        offers += self._unseen(links)
        ids, now = site_ids(self._context, run_context, offers), database.now()
        hook = run_context.extraction.hook("url_hook")
        for offer in offers:
            row = row_for(run_context, offer, ids[origin_of(offer.url)], now)
            if hook and row.state == State.QUEUED and _is_bounded(offer):
                tick()
                if refusal := run_url_hook(hook, row.url):
                    row = replace(row, state=State.SKIPPED, reason=refusal[0])
                    self._failures += hook_failures(row, refusal[1], now)
            if known := self._rows.get(row.url_id):
                row = merge(known, row, again=False, exact_depth=True)
            self._rows[row.url_id] = row
            if offer.again:
                self._again.add(row.url_id)

    def write(
        self, transaction: RunTransaction, moves: Collection[tuple[UrlRow, UrlRow]] = ()
    ) -> dict[UrlId, int | None]:
        """Also makes the caller's `moves`, so that all existing rows are locked in one sorted pass."""
        if not frontier.has_all(transaction.db, self._run_context.witnesses | self._witnesses, transaction.run.number):
            raise FilterAheadError
        record_hook_failures(transaction, self._failures)
        moved = add_rows(transaction, self._run_context.options, self._rows, self._again, moves)
        self._new_url = transaction.new_url
        return moved

    def committed(self) -> None:
        """Only now is it true that these URLs are in the table."""
        run_context = self._run_context
        run_context.needed |= self._needed
        for rank, url in self._seen:
            run_context.seen[rank].add(url)
        if self._new_url:  # A database that has this transaction has all earlier ones.
            run_context.witnesses = {self._new_url}
        elif self._witnesses:
            run_context.witnesses = self._witnesses
        if shared := self._context.seen_filter:
            witness = msgpack.encode(self._new_url) if self._new_url else None
            shared.mark_seen(run_context.run.epoch, self._tokens, witness, bloom=run_context.options.dedup == "bloom")

    def _place_twins(self, links: list[tuple[int, Candidate]]) -> list[tuple[int, Candidate]]:
        """Gives the links, and changes the other offers likewise."""
        bounded = [*(offer for _, offer in links), *filter(_is_bounded, self._insisted)]
        twins = TwinLinks(self._context.db, self._run_context, bounded, self.seed_pages)
        self.has_held_back = twins.holds_back
        if twins:
            links = [(rank, placed) for rank, offer in links if (placed := twins.placed(offer))]
            insisted = (twins.placed(offer) if _is_bounded(offer) else offer for offer in self._insisted)
            self._insisted = [offer for offer in insisted if offer]
        self._insisted += twins.comparisons
        return links

    def _check(self, offers: Iterable[Candidate]) -> None:
        for offer in offers:
            self.need([offer.url], Candidate("", Kind.CHECK, parent=offer.parent, grant=offer.grant))

    def _unseen(self, links: list[tuple[int, Candidate]]) -> list[Candidate]:
        """Those that no other worker is known to have offered at the same grade."""
        if not (shared := self._context.seen_filter):
            return [offer for _, offer in links]
        tokens = [key_of(offer.url) + bytes([rank]) for rank, offer in links]
        hits = shared.seen(self._run_context.run.epoch, tokens, bloom=self._run_context.options.dedup == "bloom")
        self._witnesses = {msgpack.decode(each, type=UrlId) for each in shared.witnesses(self._run_context.run.epoch)}
        if not self._witnesses:
            hits = [False] * len(tokens)
        self._tokens = [token for token, hit in zip(tokens, hits, strict=True) if not hit]
        return [offer for (_, offer), hit in zip(links, hits, strict=True) if not hit]


def hook_failures(row: UrlRow, fault: str | None, now: float) -> list[Failure]:
    return [Failure.of(row, now, None, "hook_error", fault)] if fault else []


def record_hook_failures(transaction: RunTransaction, failures: list[Failure]) -> None:
    pages.record_failures(transaction.db, failures)
    for failure in failures:
        transaction.totals.count_fault(failure.detail or "")


def _is_bounded(offer: Candidate) -> bool:
    """By the scope."""
    return offer.kind == Kind.PAGE and offer.depth != 0 and not (offer.via and offer.via.single)


def site_ids(context: WorkerContext, run_context: RunContext, offers: Iterable[Candidate]) -> dict[str, int]:
    """Sites are made in a transaction of their own, to keep new hosts out of the lock order of the main one."""
    grants = {origin: offer.grant for offer in offers if (origin := origin_of(offer.url)) not in run_context.site_ids}
    if grants:
        run_context.site_ids |= context.db.read(sites.find, run_context.crawl.id, grants)
    if grants := {origin: grant for origin, grant in grants.items() if origin not in run_context.site_ids}:
        run_context.site_ids |= context.db.write(sites.create, run_context.crawl.id, grants)
    return run_context.site_ids


def add_rows(
    transaction: RunTransaction,
    options: Options,
    rows: dict[UrlId, UrlRow],
    again: Collection[UrlId],
    moves: Collection[tuple[UrlRow, UrlRow]] = (),
) -> dict[UrlId, int | None]:
    exact_depth = options.max_depth is not None

    def merged(url_ids: Collection[UrlId]) -> list[tuple[UrlRow, UrlRow]]:
        known = frontier.read(transaction.db, url_ids)
        return [
            (row, merge(row, rows[row.url_id], again=row.url_id in again, exact_depth=exact_depth)) for row in known
        ]

    conflicts = frontier.insert(transaction, rows)
    changing = {before.url_id for before, after in merged(conflicts) if after is not before or before.url_id in again}
    if changing:
        frontier.lock(transaction.db, changing | {before.url_id for before, _ in moves})
    moved = frontier.move(transaction, moves)
    changes = [(before, after) for before, after in merged(changing) if after is not before]
    returning = [after for before, after in changes if before.run < after.run and after.url_id not in again]
    if resting := _not_due(transaction, options, returning):
        changes = [(before, resting.get(after.url_id, after)) for before, after in changes]
        batches.add_unasked(transaction, list(resting.values()))
    frontier.overwrite(transaction, changes)
    # A finished page that turns out to be nearer a seed takes the pages that it links to along.
    nearer = [after.url_id for before, after in changes if after.state == State.DONE and after.depth != before.depth]
    nearer += [
        row.url_id for _, row in moves if row.state == State.DONE and moved.get(row.url_id, row.depth) != row.depth
    ]
    if nearer:
        batches.add(transaction, Job.RELINK, nearer)
    note_traps(transaction, rows.values())
    return moved


def _not_due(transaction: RunTransaction, options: Options, rows: list[UrlRow]) -> dict[UrlId, UrlRow]:
    run = transaction.run
    if run.plan.horizon is None or not options.every:
        return {}
    horizon = run.plan.horizon if run.is_rebuilding else max(run.plan.horizon, transaction.db.now)
    queued = {row.url_id: row for row in rows if row.kind == Kind.PAGE and row.state == State.QUEUED}
    return {
        url_id: replace(queued[url_id], state=State.FETCHED, reason=NOT_DUE)
        for url_id, page in pages.latest(transaction.db, queued, with_content=False).items()
        if deadline(options, page) > horizon
    }


def deadline(options: Options, page: PageVersion) -> float:
    """A page that has had other answers before, and is not live, is due at once: it may be back after an outage."""
    if page.until is not None and (page.version > 1 or page.is_good or page.read_meta().wall):
        return 0
    return page.checked_at + period_of(options, page.period)


def note_traps(transaction: RunTransaction, rows: Iterable[UrlRow]) -> None:
    patterns.note(transaction.db, transaction.run.id, {pattern_of(row.url) for row in rows if row.reason == "trap"})
