"""At the end of a run, give each page in doubt its verdict: an edit, a soft 404, locked, or behind a wall."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.notes import Cause, Note
from crawler.core.records import Content, UrlId, UrlRow
from crawler.core.states import SOFT_404, State
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.changes import edits_between
from crawler.engine.pages.earlier_versions import beside_accepted
from crawler.engine.pages.news import News
from crawler.engine.pages.tallies import tally_page
from crawler.models import attempts, batches, doubts, frontier, pages, removals, sites
from crawler.models.attempts import Failure
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import walls
from crawler.rules.collapses import Collapses, SiteFacts, Suspect, Verdict
from crawler.rules.urls import is_web

_PAGES_PER_STEP = 200


class _Case(NamedTuple):
    """A page in doubt."""

    row: UrlRow
    answer: PageVersion  # What this run was given for it.
    live: PageVersion | None  # Its last good version.
    suspect: Suspect  # What the rules go by.


class _Stored(NamedTuple):
    rows: list[UrlRow]
    answers: dict[UrlId, PageVersion]
    live: dict[UrlId, PageVersion]


def judge_doubts(job: JobContext) -> None:
    """Judge the pages that are in doubt, and give up the sites that turn out to be behind walls.

    It is safe to do twice: the pages that have had their verdict still count as evidence.
    """
    database = job.context.db
    site_ids = database.read(doubts.site_ids, job.run_context.crawl.id)
    for site in database.read(sites.get, site_ids).values():
        _judge_site(job, site)
    job.commit(_give_up_walled_sites)


def _judge_site(job: JobContext, site: Site) -> None:
    """This takes two passes, because a page's verdict depends on how many others look like it."""
    collapses = Collapses(_facts(job, site))
    for cases in _cases(job, site):
        for case in cases:
            collapses.add(case.suspect)

    for cases in _cases(job, site):
        verdicts = [(case, collapses.verdict(case.suspect)) for case in cases]
        job.commit(partial(_carry_out, verdicts=verdicts, keeps=job.run_context.extraction.keeps))


def _give_up_walled_sites(transaction: RunTransaction) -> None:
    crawl_id = transaction.run.crawl_id
    doubts.clear(transaction.db, crawl_id)
    for site_id, walled_pages, asked_pages in sites.with_walls(transaction.db, crawl_id):
        if walls.is_walled(walled_pages, asked_pages):
            transaction.edit_site(site_id, blocked=Note(Cause.WALLED, f"{walled_pages:,} of its {asked_pages:,}"))


def _facts(job: JobContext, site: Site) -> SiteFacts:
    home = _home_fingerprint(job, site)
    return SiteFacts(
        live_pages=job.context.db.read(pages.count_live, site.id),
        asked_pages=site.spent,
        catch_all=site.catch_all,
        home=home,
        is_signed_in=job.run_context.policy.signed_in,
    )


def _home_fingerprint(job: JobContext, site: Site) -> bytes | None:
    seed_page = site.read_seed_page()
    if not seed_page:
        return None
    live = job.context.db.read(pages.live, job.url_ids([seed_page.url]), with_content=False)
    return next((page.page_fingerprint for page in live.values()), None)


def _cases(job: JobContext, site: Site) -> Iterator[list[_Case]]:
    """A site's pages in doubt, in chunks."""
    last = UrlId(site.id, b"")
    while url_ids := job.context.db.read(doubts.after, job.run_context.crawl.id, last, _PAGES_PER_STEP):
        job.step()
        last = url_ids[-1]
        yield _cases_of(job, url_ids)


def _cases_of(job: JobContext, url_ids: list[UrlId]) -> list[_Case]:
    stored = job.context.db.read(_look_up, url_ids)
    targets = {page.redirect_to for page in stored.answers.values() if page.redirect_to and is_web(page.redirect_to)}
    forms = _sign_in_forms(job, targets)

    cases = []
    for row in stored.rows:
        answer = stored.answers.get(row.url_id)
        if not answer:
            continue
        is_live = answer.until is None
        is_of_this_run = answer.checked_at >= job.run_context.run.times.started_at
        if is_of_this_run and not is_live:
            live = stored.live.get(row.url_id)
            suspect = _suspect(row, answer, live, leads_to_form=answer.redirect_to in forms)
            cases.append(_Case(row, answer, live, suspect))
    return cases


def _look_up(db: Session, url_ids: list[UrlId]) -> _Stored:
    answers = pages.latest(db, url_ids)
    return _Stored(rows=frontier.read(db, url_ids), answers=answers, live=pages.live_from_latest(db, answers))


def _sign_in_forms(job: JobContext, urls: set[str]) -> set[str]:
    """Those of the URLs whose last answers looked like sign-in pages."""
    urls_by_id = job.url_ids(urls)
    latest = job.context.db.read(pages.latest, urls_by_id, with_content=False)
    return {urls_by_id[url_id] for url_id, page in latest.items() if page.read_meta().gate == "sign_in"}


def _suspect(row: UrlRow, answer: PageVersion, live: PageVersion | None, *, leads_to_form: bool) -> Suspect:
    meta = answer.read_meta()
    content = answer.read_content() or Content(text="", links=[])
    internal_links = {link.url for link in content.links if link.kind == "internal"} - {row.url}

    old_gate = None
    old_title = None
    old_text = None
    if live:
        old_gate = live.read_meta().gate
        old_title = live.title
        old_text = live.read_page_text()
    new_gate = meta.gate if meta.gate != old_gate else None

    return Suspect(
        url=row.url,
        is_seed=row.depth == 0,
        is_given=row.depth == 0 and row.parent is None,
        is_linked=not row.is_recheck,
        title=answer.title,
        text=content.page_text,
        fingerprint=answer.page_fingerprint,
        gate=new_gate,
        links=len(internal_links),
        is_hidden_shell=meta.thin and meta.noindex,
        was_wall=meta.wall,
        redirect_to=answer.redirect_to,
        leads_to_form=leads_to_form,
        old_title=old_title,
        old_text=old_text,
    )


def _carry_out(
    transaction: RunTransaction, verdicts: list[tuple[_Case, Verdict]], keeps: Callable[[str], bool]
) -> None:
    changes = _Changes()
    for case, verdict in verdicts:
        if case.row.state == State.DONE:
            changes.add(case, verdict)
    changes.write(transaction, keeps)


class _Changes:
    """What some verdicts do to their URLs and pages, gathered so that it can be written in the order of the locks."""

    def __init__(self) -> None:
        self._moves: list[tuple[UrlRow, UrlRow]] = []
        self._removals: dict[UrlId, str] = {}
        self._marked: list[PageVersion] = []
        self._failures: list[Failure] = []
        self._accepted: list[_Case] = []
        self._reread: list[PageVersion] = []

    def add(self, case: _Case, verdict: Verdict) -> None:
        if verdict is Verdict.LOCKED and case.live:
            self._add_locked(case)
        elif verdict in (Verdict.WALL, Verdict.LOCKED):
            self._add_failed(case, reason=verdict.value)
        elif verdict is Verdict.SOFT_404:
            self._add_soft_404(case)
        elif case.answer.read_meta().in_doubt:
            self._add_accepted(case)

    def write(self, transaction: RunTransaction, keeps: Callable[[str], bool]) -> None:
        db = transaction.db
        frontier.move(transaction, self._moves)
        removals.add(db, transaction.run.crawl_id, self._removals)
        pages.confirm(db, self._marked)
        pages.revise(db, self._reread)
        attempts.record_failures(db, self._failures)
        _accept(transaction, self._accepted, keeps)

    def _add_accepted(self, case: _Case) -> None:
        live = beside_accepted(case.live, case.answer) if case.live else None
        if live and live is not case.live:
            self._reread.append(live)
        self._accepted.append(case._replace(live=live))

    def _add_locked(self, case: _Case) -> None:
        """A page that was open has been put behind a sign-in, so its text is to go."""
        self._removals[case.row.url_id] = walls.LOCKED
        if not case.answer.redirect_to:
            self._marked.append(_with_meta(case.answer, in_doubt=False, wall=True))

    def _add_failed(self, case: _Case, reason: str) -> None:
        row = case.row
        answer = case.answer
        self._moves.append((row, replace(row, state=State.FAILED, reason=reason)))
        self._failures.append(Failure.of(row, answer.checked_at, answer.status, reason, _description(case.suspect)))
        self._marked.append(_with_meta(answer, in_doubt=False, wall=True))

    def _add_soft_404(self, case: _Case) -> None:
        if case.suspect.is_seed:
            self._moves.append((case.row, replace(case.row, reason=SOFT_404)))
        self._marked.append(_with_meta(case.answer, in_doubt=False, wall=False, soft_404=True))


def _accept(transaction: RunTransaction, cases: list[_Case], keeps: Callable[[str], bool]) -> None:
    """Make these pages' answers their live versions. `keeps` says whether --keep takes a URL."""
    db = transaction.db
    run = transaction.run
    versions = []
    news = News()
    for case in cases:
        page = _with_meta(case.answer, in_doubt=False, wall=False)
        page = page._replace(run=run.number, until=None, changed_at=page.fetched_at)
        versions.append(page)
        tally_page(transaction, old=None, new=page)
        if keeps(case.row.url):
            transaction.totals.tallies["page:kept"] += 1
        edits = edits_between(case.row.url, case.live, page) if case.live else []
        news.add(case.row, case.live, page, edits, was_in_doubt=True)

    removals.take(db, run.crawl_id, [page.url_id for page in versions])
    pages.retire(db, [case.live for case in cases if case.live], run.number)
    pages.drop(db, versions)  # Recording over a version would leave its run and its end as they were.
    pages.record(db, versions)
    news.write(transaction, {page.url_id for page in versions})

    # Until now their old versions' requests have counted too, and no late callback could be given them.
    with_requests = [case.row.url_id for case in cases if case.row.source or _has_made_requests(case.live)]
    if with_requests:
        batches.add_callbacks(transaction, with_requests)
        transaction.unsettles_requests = True


def _has_made_requests(page: PageVersion | None) -> bool:
    content = page.read_content() if page else None
    return content is not None and bool(content.requests)


def _with_meta(page: PageVersion, **flags: bool) -> PageVersion:
    return page._replace(meta=msgpack.encode(replace(page.read_meta(), **flags)))


def _description(suspect: Suspect) -> str:
    if suspect.redirect_to:
        return f"it redirects to {suspect.redirect_to.partition('?')[0]}, as many other pages do"
    return walls.DESCRIPTIONS[suspect.gate]
