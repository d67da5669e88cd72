"""Extract pages again from their stored bodies, with no request."""

from collections.abc import Collection

from crawler.core.records import Event, UrlId
from crawler.core.states import State
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.rescope import relink
from crawler.engine.lost_bodies import is_readable
from crawler.engine.pages.parse import read_again
from crawler.engine.pages.versions import tally
from crawler.models import frontier, pages, scans, segments
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

_FINISHED = (State.DONE, State.FAILED)


def reparse(job: JobContext, url_ids: Collection[UrlId]) -> None:
    """Replace these URLs' pages by what their stored bodies give today. No URL changes its state."""
    context, run_context = job.context, job.run_context
    stored, revised = context.db.read(_current, url_ids), {}
    damaged: set[str] = set()
    for row in context.db.read(frontier.read, stored):
        job.step()
        old = stored[row.url_id]
        if page := read_again(context.store, run_context.extraction, row, old, job.step):
            revised[row.url_id] = page
        elif run_context.options.keep_bodies and not old.redirect_to and not is_readable(context.store, old):
            damaged.add(old.segment)
    if damaged:
        context.db.write(segments.mark_damaged, damaged, run_context.run.number)

    def write(transaction: RunTransaction) -> None:
        # The run may have reached some of them meanwhile, and has then read and counted them itself.
        now = _current(transaction.db, stored)
        fresh = {
            url_id: page for url_id, page in revised.items() if url_id in now and _is_same(now[url_id], stored[url_id])
        }
        rows = [(row, fresh[row.url_id]) for row in frontier.read(transaction.db, fresh)]
        pages.revise(transaction.db, list(fresh.values()))
        texts = [(page.fingerprint, row.url) for row, page in rows if page.status < 300 and page.fingerprint]
        pages.record_originals(transaction.db, run_context.run.id, [each for each in texts if each[0] != pages.NO_TEXT])
        transaction.events += map(Event, fresh)
        for row, page in rows:
            if row.run == run_context.run.number and row.status == page.status and row.state == State.DONE:
                tally(transaction, stored[row.url_id], page)

    job.commit(write)


def _is_same(one: PageVersion, other: PageVersion) -> bool:
    return (one.fetched_at, one.read_meta().config_mark) == (other.fetched_at, other.read_meta().config_mark)


def _current(db: Session, url_ids: Collection[UrlId]) -> dict[UrlId, PageVersion]:
    """The live version of each, or else its last answer."""
    found = pages.latest(db, url_ids, with_content=False)
    return found | pages.standing(db, found, with_content=False)


def reread(job: JobContext) -> None:
    """For a run with new options that has passed some pages, or that may end before it reaches them."""
    context, run_context = job.context, job.run_context
    for rows in scans.urls(context.db, run_context.crawl.id, 200):
        job.step()
        live = context.db.read(pages.live, [row.url_id for row in rows], with_content=False)
        if stale := {
            url_id for url_id, page in live.items() if page.read_meta().config_mark != run_context.extraction.mark
        }:
            reparse(job, stale)
            finished = (row.url_id for row in rows if row.run == run_context.run.number and row.state in _FINISHED)
            leads_on = run_context.options.page_hook or run_context.options.check_files or run_context.options.assets
            if leads_on and (passed := [url_id for url_id in finished if url_id in stale]):
                relink(job, passed)
