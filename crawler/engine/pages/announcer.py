"""Weigh the edits that wait against the rest of their sites, and log the changes that they make."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise

from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.core.edits import Edit, Revision
from crawler.core.records import Event, UrlId
from crawler.core.runs import Run
from crawler.engine.pages.change_events import changed_event, shared_event
from crawler.models import edits, frontier, pages, revisions, runs
from crawler.models.database import Database
from crawler.models.edits import Waiting
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.edits.new_entries import with_news
from crawler.rules.edits.sites import (
    FEWEST_VARYING,
    Counts,
    EditedPage,
    Evidence,
    Judge,
    Probe,
    SharedChanges,
    SortedEdits,
    noise_rule,
)
from crawler.rules.edits.wording import parts_of
from crawler.rules.urls import key_of

Commit = Callable[[Callable[[RunTransaction], object]], object]  # Does some work in a transaction of the run.

_PAGES_PER_STEP = 200
_SITES_PER_STEP = 100
_LOOK_AGAIN_AFTER = 60.0  # Seconds, if some edits are left waiting in a run that goes on.


class SiteEdits:
    """The edits of one site that are weighed together. `step` is called now and then."""

    def __init__(self, database: Database, run: Run, site_id: int, step: Callable[[], None]) -> None:
        self.site_id = site_id
        self._database = database
        self._run = run
        self._step = step

        oldest = database.write(edits.take, run.crawl_id, site_id) or 0
        since = max(run.times.started_at, oldest - edits.LONGEST_WAIT)
        compared = database.read(revisions.count_compared, site_id, run.number, since)
        self.counts = Counts(self.pages(), compared)
        self.evidence = Evidence(self.counts, self._probes())

    def rows(self) -> Iterator[Waiting]:
        """A page has several if it has been fetched several times."""
        last = (self.site_id, b"", 0)
        while rows := self._database.read(edits.taken_after, self._run.crawl_id, last, _PAGES_PER_STEP):
            self._step()
            yield from self._with_news(rows)
            last = rows[-1].key

    def _with_news(self, rows: list[Waiting]) -> list[Waiting]:
        urls = {url for row in rows for edit in row.page.edits for url in edit.entries}
        if not urls:
            return rows
        url_ids = {url: UrlId(self.site_id, key_of(url)) for url in urls}
        added = self._database.read(revisions.added_by, self._run.number, url_ids.values())

        def is_news(edit: Edit) -> bool:
            return all(url_ids[url] in added for url in edit.entries)

        return [row._replace(page=with_news(row.page, is_news)) for row in rows]

    def pages(self) -> Iterator[EditedPage]:
        """Each page once, with its first edits."""
        last = None
        for row in self.rows():
            if row.page.url_id != last:
                yield row.page
            last = row.page.url_id

    def _probes(self) -> Iterator[Probe]:
        is_rebuilding = self._run.is_rebuilding  # The store has the probes' answers, but not why they were asked for.
        if not is_rebuilding and not self._database.read(edits.probed, self._run.crawl_id, self.site_id):
            return
        for row, following in pairwise(chain(self.rows(), [None])):
            second = following.page.edits if row and following and following.page.url_id == row.page.url_id else ()
            if row and (row.is_probed or (is_rebuilding and second)):
                yield Probe(row.page.edits, second)


def announce_edits(
    database: Database, run: Run, commit: Commit, step: Callable[[], None], must_wait: Callable[[SiteEdits], bool]
) -> None:
    """Announce the edits of each site, unless it `must_wait`. It is safe to do twice."""
    rows_by_site = database.read(edits.by_site, run.crawl_id)
    with_few = [site_id for site_id, count in rows_by_site.items() if count < FEWEST_VARYING]
    for site_ids in chunks(with_few, _SITES_PER_STEP):
        step()
        commit(partial(_announce_as_they_are, site_ids=site_ids))

    for site_id in sorted(rows_by_site.keys() - set(with_few)):
        site = SiteEdits(database, run, site_id, step)
        if not must_wait(site):
            _announce_site(database, site, commit)
    commit(_note_what_is_left)


def announce_now(database: Database, run: Run) -> Run:
    """Announce a run's edits here and with no request, because it is being stopped and may have no worker."""

    def commit(work: Callable[[RunTransaction], object]) -> None:
        def write(db: Session) -> None:
            transaction = RunTransaction(db, run)
            work(transaction)
            transaction.flush()

        database.write(write)

    if run.plan.announce_at is None or run.is_rebuilding:
        return run
    with suppress(RunOverError):  # The next run has taken them over.
        announce_edits(database, run, commit, step=lambda: None, must_wait=lambda _: False)
    return database.read(runs.get, run.id) or run


def _announce_as_they_are(transaction: RunTransaction, site_ids: list[int]) -> None:
    rows = edits.pop(transaction.db, transaction.run.crawl_id, site_ids)
    for row in _of_live_pages(transaction.db, rows):
        transaction.events.append(_late(changed_event(row.page, row.page.edits)))


def _of_live_pages(db: Session, rows: Sequence[Waiting]) -> list[Waiting]:
    """A page may have been removed since it was edited. That must remain the feed's last word on it."""
    live = pages.live(db, {row.page.url_id for row in rows}, with_content=False)
    return [row for row in rows if row.page.url_id in live]


def _announce_site(database: Database, site: SiteEdits, commit: Commit) -> None:
    judge = Judge(site.pages, site.counts.shared(), noise_rule(site.counts, site.evidence))
    shared = SharedChanges()
    for rows in chunks(site.rows(), _PAGES_PER_STEP):
        judged = [(row, judge.sort(row.page)) for row in database.read(_of_live_pages, rows)]
        for row, sorted_edits in judged:
            shared.add(row.page, sorted_edits)
        commit(partial(_announce_pages, rows=rows, judged=judged))

    def finish(transaction: RunTransaction) -> None:
        if edits.clear_announced(transaction.db, transaction.run.crawl_id, site.site_id):
            transaction.events += [_late(shared_event(change)) for change in shared]

    commit(finish)


def _announce_pages(
    transaction: RunTransaction, rows: Sequence[Waiting], judged: list[tuple[Waiting, SortedEdits]]
) -> None:
    db = transaction.db
    frontier.lock(db, {row.page.url_id for row, _ in judged})
    fresh = edits.mark_announced(db, transaction.run.crawl_id, rows)
    judged = [(row, sorted_edits) for row, sorted_edits in judged if row.key in fresh]

    for row, sorted_edits in judged:
        if sorted_edits.own:
            transaction.events.append(_late(changed_event(row.page, sorted_edits.own)))
        for shared in sorted_edits.shared.values():
            transaction.events.append(replace(_late(changed_event(row.page, shared)), is_shared=True))
    _revise_versions(db, [(row, each) for row, each in judged if each.shared or each.varying])


def _revise_versions(db: Session, judged: list[tuple[Waiting, SortedEdits]]) -> None:
    """Note what was shared and what was noise. A version with nothing but noise replaces the one before it."""
    made = {(row.page.url_id, row.version): _revision_of(sorted_edits) for row, sorted_edits in judged}
    revisions.save(db, made)
    calm = [row for row, sorted_edits in judged if not sorted_edits.own]
    revisions.set_periods(db, {(row.page.url_id, row.version): row.calm_period for row in calm if row.calm_period})

    # One that follows an error is a version in any case.
    follow_directly = [(row.page.url_id, row.version) for row, _ in judged if row.page.old_version == row.version - 1]
    unchanged = {version_id for version_id in follow_directly if not made[version_id].parts}
    while unchanged:
        earliest = {(url_id, version) for url_id, version in unchanged if (url_id, version - 1) not in unchanged}
        _replace_predecessors(db, {version_id: made[version_id] for version_id in earliest})
        unchanged -= earliest


def _replace_predecessors(db: Session, successors: dict[revisions.VersionId, Revision]) -> None:
    inherited = {}
    before = revisions.origins(db, [(url_id, version - 1) for url_id, version in successors])
    for (url_id, version), origin in before.items():
        varying = origin.revision.varying | successors[url_id, version + 1].varying
        inherited[url_id, version + 1] = origin._replace(revision=replace(origin.revision, varying=varying))
    revisions.take_over(db, inherited)


def _revision_of(sorted_edits: SortedEdits) -> Revision:
    shared = [edit for group in sorted_edits.shared.values() for edit in group]
    return Revision(
        parts=parts_of([*sorted_edits.own, *shared]),
        shared=frozenset(edit.mark for edit in shared),
        varying=frozenset(sorted_edits.varying),
    )


def _note_what_is_left(transaction: RunTransaction) -> None:
    db = transaction.db
    run = transaction.run
    runs.lock(db, run.id)  # Whoever adds edits after this look finds the time unset, and sets it.
    are_left = edits.exist(db, run.crawl_id)
    runs.change(db, run.id, announce_at=db.now + _LOOK_AGAIN_AFTER if are_left else None)


def _late(event: Event) -> Event:
    return replace(event, is_late=True)
