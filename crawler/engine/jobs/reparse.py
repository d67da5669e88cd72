"""Extract pages again from their stored bodies, with no request."""

from collections.abc import Collection, Mapping
from functools import partial

from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.states import State
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.relink import relink
from crawler.engine.lost_bodies import is_readable
from crawler.engine.pages.provenance import look_up_provenance
from crawler.engine.pages.stored import parse_stored
from crawler.engine.pages.tallies import tally_page
from crawler.models import frontier, originals, pages, runs, scans, segments, sites
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

_PAGES_PER_STEP = 200
_FINISHED = (State.DONE, State.FAILED)


def reread(job: JobContext) -> None:
    """Reparse every live page that was extracted by an earlier release or with other options.

    A run may have passed some pages before that changed, or may end before it reaches them.
    """
    database = job.context.db
    run_context = job.run_context

    for rows in scans.urls(database, run_context.crawl.id, _PAGES_PER_STEP):
        job.step()
        live = database.read(pages.live, [row.url_id for row in rows], with_content=False)
        outdated = {url_id for url_id, page in live.items() if _config_mark(page) != run_context.extraction.mark}
        if not outdated:
            continue
        reparse(job, outdated)

        finished = [row.url_id for row in rows if row.run == run_context.run.number and row.state in _FINISHED]
        to_relink = [url_id for url_id in finished if url_id in outdated]
        if to_relink:
            relink(job, to_relink)
    if run_context.options.page_hook:
        job.commit(unsettle)


def unsettle(transaction: RunTransaction) -> None:
    """Have the run go over its requests before it ends."""
    transaction.unsettles_requests = True


def reparse(job: JobContext, url_ids: Collection[UrlId]) -> set[UrlId]:
    """Replace these URLs' pages by what their stored bodies give today. Returns those whose bodies gave nothing.

    No URL changes its state.
    """
    stored = job.context.db.read(_current_versions, url_ids)
    rows = job.context.db.read(frontier.read, stored)
    revised = _extract_again(job, rows, stored)
    job.commit(partial(_save, rows_as_read=rows, stored=stored, revised=revised))
    return stored.keys() - revised.keys()


def _current_versions(db: Session, url_ids: Collection[UrlId]) -> dict[UrlId, PageVersion]:
    """The live version of each URL, or else its last answer."""
    latest = pages.latest(db, url_ids, with_content=False)
    return latest | pages.live_from_latest(db, latest, with_content=False)


def _extract_again(
    job: JobContext, rows: list[UrlRow], stored: Mapping[UrlId, PageVersion]
) -> dict[UrlId, PageVersion]:
    """The new forms of these pages. The segments in which a body cannot be read are marked as damaged."""
    context = job.context
    run_context = job.run_context
    revised = {}
    damaged_segments = set()
    provenance = context.db.read(look_up_provenance, run_context.crawl.id, rows)
    for row in rows:
        job.step()
        old = stored[row.url_id]
        new = parse_stored(context.store, run_context.extraction, row, old, provenance[row.url_id], tick=job.step)
        should_have_body = run_context.options.keep_bodies and not old.redirect_to
        if new:
            revised[row.url_id] = new
        elif should_have_body and not is_readable(context.store, old):
            damaged_segments.add(old.segment)

    if damaged_segments:
        context.db.write(segments.mark_damaged, damaged_segments, run_context.run.number)
    return revised


def _save(
    transaction: RunTransaction,
    rows_as_read: list[UrlRow],
    stored: Mapping[UrlId, PageVersion],
    revised: Mapping[UrlId, PageVersion],
) -> None:
    db = transaction.db
    run = transaction.run

    # The run may have reached some of them meanwhile, and has then parsed and counted them itself. One that has been
    # given another request has a job of its own to come.
    frontier.lock(db, revised)
    current = _current_versions(db, stored)
    requests = {row.url_id: row.request for row in rows_as_read}
    rows = [
        row
        for row in frontier.read(db, revised)
        if _is_unchanged(stored[row.url_id], current.get(row.url_id)) and row.request == requests[row.url_id]
    ]
    to_save = {row.url_id: revised[row.url_id] for row in rows}

    pages.revise(db, list(to_save.values()))
    _record_originals(transaction, rows, to_save)
    _carry_over_catch_alls(transaction, old=stored, new=to_save)
    transaction.events += [Event(url_id) for url_id in to_save]
    for row in rows:
        page = to_save[row.url_id]
        was_tallied = row.run == run.number and row.state == State.DONE and row.status == page.status
        if was_tallied:
            tally_page(transaction, old=current[row.url_id], new=page)


def _record_originals(transaction: RunTransaction, rows: list[UrlRow], versions: Mapping[UrlId, PageVersion]) -> None:
    """A page's duplicates are looked up in the last run that reached it."""
    db = transaction.db
    run_ids = runs.ids_by_number(db, transaction.run.crawl_id, {row.run for row in rows})
    for number, run_id in sorted(run_ids.items()):
        of_run = [row for row in rows if row.run == number]
        originals.record_originals(db, run_id, _fingerprints(of_run, versions))


def _carry_over_catch_alls(
    transaction: RunTransaction, old: Mapping[UrlId, PageVersion], new: Mapping[UrlId, PageVersion]
) -> None:
    """A page that had the text which its site gives for any path shows how that text is read now."""
    sites_by_id = sites.get(transaction.db, {url_id.site for url_id in new})
    catch_alls = {}
    for url_id, page in new.items():
        before = old[url_id].page_fingerprint
        after = page.page_fingerprint
        if before and after and before != after and before == sites_by_id[url_id.site].catch_all:
            catch_alls[url_id.site] = after
    for site_id, catch_all in catch_alls.items():
        transaction.edit_site(site_id, catch_all=catch_all)


def _is_unchanged(before: PageVersion, now: PageVersion | None) -> bool:
    if now is None:
        return False
    return now.fetched_at == before.fetched_at and _config_mark(now) == _config_mark(before)


def _config_mark(page: PageVersion) -> str:
    return page.read_meta().config_mark


def _fingerprints(rows: list[UrlRow], versions: Mapping[UrlId, PageVersion]) -> list[tuple[bytes, str]]:
    """The fingerprint and URL of each page that has text, by which duplicates are known."""
    fingerprints = []
    for row in rows:
        page = versions[row.url_id]
        has_text = page.fingerprint != pages.NO_TEXT
        if page.status < 300 and row.is_site_page and page.fingerprint and has_text:
            fingerprints.append((page.fingerprint, row.url))
    return fingerprints
