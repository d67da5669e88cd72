"""At the end of a run, give each page in doubt its verdict: an edit, a soft 404, locked, or behind a wall."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.notes import Cause, Note
from crawler.core.records import Content, UrlId, UrlRow
from crawler.core.states import SOFT_404, State
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.versions import change, tally
from crawler.models import doubts, frontier, pages, removals, sites
from crawler.models.pages import Failure, PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import walls
from crawler.rules.collapses import Collapses, SiteFacts, Suspect, Verdict
from crawler.rules.urls import is_web

_CHUNK = 200


@dataclass(frozen=True)
class _Case:
    row: UrlRow
    answer: PageVersion
    live: PageVersion | None  # Its last good version.
    suspect: Suspect


def judge_doubts(job: JobContext) -> None:
    """Safe to do twice: the pages that have had their verdict still count as evidence."""
    database = job.context.db
    crawl_id = job.run_context.crawl.id
    for site in database.read(sites.get, database.read(doubts.site_ids, crawl_id)).values():
        collapses = Collapses(_facts(job, site))
        for cases in _cases(job, site):
            for case in cases:
                collapses.add(case.suspect)
        for cases in _cases(job, site):
            verdicts = [(case, collapses.verdict(case.suspect)) for case in cases]
            job.commit(partial(_carry_out, verdicts=verdicts, keeps=job.run_context.extraction.keeps))
    job.commit(_give_up_walled_sites)


def _give_up_walled_sites(transaction: RunTransaction) -> None:
    doubts.clear(transaction.db, transaction.run.crawl_id)
    for site, count, asked in sites.with_walls(transaction.db, transaction.run.crawl_id):
        if walls.is_walled(count, asked):
            transaction.edit_site(site, blocked=Note(Cause.WALLED, f"{count:,} of its {asked:,}"))


def _facts(job: JobContext, site: Site) -> SiteFacts:
    database = job.context.db
    seed = site.read_seed_page()
    home = database.read(pages.live, job.url_ids([seed.url] if seed else []), with_content=False)
    return SiteFacts(
        live_pages=database.read(pages.count_live, site.id),
        asked_pages=site.spent,
        catch_all=site.catch_all,
        home=next((page.fingerprint for page in home.values()), None),
        is_signed_in=job.run_context.policy.signed_in,
    )


def _cases(job: JobContext, site: Site) -> Iterator[list[_Case]]:
    database = job.context.db
    last = UrlId(site.id, b"")
    while url_ids := database.read(doubts.after, job.run_context.crawl.id, last, _CHUNK):
        job.step()
        last = url_ids[-1]
        rows, answers, live = database.read(_look_up, url_ids)
        targets = {page.redirect_to for page in answers.values() if page.redirect_to and is_web(page.redirect_to)}
        forms = _sign_in_forms(job, targets)
        cases = []
        for row in rows:
            answer = answers.get(row.url_id)
            if answer and answer.until is not None and answer.checked_at >= job.run_context.run.times.started_at:
                suspect = _suspect(row, answer, live.get(row.url_id), leads_to_form=answer.redirect_to in forms)
                cases.append(_Case(row, answer, live.get(row.url_id), suspect))
        yield cases


def _look_up(
    db: Session, url_ids: list[UrlId]
) -> tuple[list[UrlRow], dict[UrlId, PageVersion], dict[UrlId, PageVersion]]:
    answers = pages.latest(db, url_ids)
    return frontier.read(db, url_ids), answers, pages.standing(db, answers)


def _sign_in_forms(job: JobContext, urls: set[str]) -> set[str]:
    by_ref = job.url_ids(urls)
    stored = job.context.db.read(pages.latest, by_ref, with_content=False)
    return {by_ref[url_id] for url_id, page in stored.items() if page.read_meta().gate == "sign_in"}


def _suspect(row: UrlRow, answer: PageVersion, live: PageVersion | None, *, leads_to_form: bool) -> Suspect:
    meta = answer.read_meta()
    old_gate = live.read_meta().gate if live else None
    content = answer.read_content() or Content("", [])
    return Suspect(
        url=row.url,
        is_seed=row.depth == 0,
        is_given=row.depth == 0 and row.parent is None,
        is_linked=not row.is_recheck,
        title=answer.title,
        text=content.text,
        fingerprint=answer.fingerprint,
        gate=meta.gate if meta.gate != old_gate else None,
        links=len({link.url for link in content.links if link.kind == "internal"} - {row.url}),
        is_hidden_shell=meta.thin and meta.noindex,
        was_wall=meta.wall,
        redirect_to=answer.redirect_to,
        leads_to_form=leads_to_form,
        old_title=live.title if live else None,
        old_text=live.read_text() if live else None,
    )


def _carry_out(
    transaction: RunTransaction, verdicts: list[tuple[_Case, Verdict]], keeps: Callable[[str], bool]
) -> None:
    db = transaction.db
    moves = []
    marked = []
    failures = []
    locked = {}
    accepted = []
    for case, verdict in verdicts:
        row, answer = case.row, case.answer
        if row.state != State.DONE:
            continue
        if verdict is Verdict.WALL or (verdict is Verdict.LOCKED and not case.live):
            reason = verdict.value
            moves.append((row, replace(row, state=State.FAILED, reason=reason)))
            failures.append(Failure.of(row, answer.checked_at, answer.status, reason, _description(case.suspect)))
            marked.append(_with_meta(answer, in_doubt=False, wall=True))
        elif verdict is Verdict.LOCKED:
            locked[row.url_id] = walls.LOCKED
            if not answer.redirect_to:
                marked.append(_with_meta(answer, in_doubt=False, wall=True))
        elif verdict is Verdict.SOFT_404:
            moves += [(row, replace(row, reason=SOFT_404))] if row.depth == 0 else []
            marked.append(_with_meta(answer, in_doubt=False, wall=False, soft_404=True))
        elif answer.read_meta().in_doubt:
            accepted.append(case)
    frontier.move(transaction, moves)
    removals.add(db, transaction.run.crawl_id, locked)
    pages.confirm(db, marked)
    pages.record_failures(db, failures)
    _accept(transaction, accepted, keeps)


def _accept(transaction: RunTransaction, cases: list[_Case], keeps: Callable[[str], bool]) -> None:
    """Their answers become their live versions."""
    db = transaction.db
    versions = []
    for case in cases:
        page = _with_meta(case.answer, in_doubt=False, wall=False)
        page = page._replace(run=transaction.run.number, until=None, changed_at=page.fetched_at)
        versions.append(page)
        tally(transaction, None, page)
        transaction.totals.tallies["page:kept"] += keeps(case.row.url)
        transaction.events.append(change(case.row.url, case.live, page))
    removals.take(db, transaction.run.crawl_id, [page.url_id for page in versions])
    pages.retire(db, [case.live for case in cases if case.live], transaction.run.number)
    pages.drop(db, versions)
    pages.record(db, versions)


def _with_meta(page: PageVersion, **flags: bool) -> PageVersion:
    return page._replace(meta=msgpack.encode(replace(page.read_meta(), **flags)))


def _description(suspect: Suspect) -> str:
    if suspect.redirect_to:
        return f"it redirects to {suspect.redirect_to.partition('?')[0]}, as many other pages do"
    return walls.DESCRIPTIONS[suspect.gate]
