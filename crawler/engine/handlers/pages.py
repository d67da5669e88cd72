"""Pages: how a run finds its first ones, which it asks for, and when a request may be conditional."""

from collections.abc import Sequence

from crawler.core.records import Meta, UrlId, UrlRow
from crawler.core.states import Kind
from crawler.engine.handlers.catch_all import renew_catch_alls
from crawler.engine.handlers.page_reader import PageReader
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.seeds import load_seeds
from crawler.engine.kinds import KindHandler, Reader, RequestExtras
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.models import pages
from crawler.models.session import Session
from crawler.rules import browser_steps, thin_pages
from crawler.rules.hook_requests import answers


class PageHandler(KindHandler):
    """A web page: the only kind of URL that a run counts, and that its budgets apply to."""

    kind = Kind.PAGE

    def queue_at_start(self, job: JobContext) -> None:
        if not job.run_context.crawl.is_standing:
            load_seeds(job)
            renew_catch_alls(job)

    def refusal(self, run_context: RunContext, row: UrlRow) -> str | None:
        """The admission rules are asked again, because options change and traps are found while a URL waits."""
        refusal = run_context.admission.judge_row(row)
        return refusal.reason if refusal else None

    def request_extras(
        self, db: Session, run_context: RunContext, rows: Sequence[UrlRow]
    ) -> dict[UrlId, RequestExtras]:
        """The request for a page that has a live copy is conditional, unless its body is needed anyway."""
        # A first attempt in a first run can have no stored copy, so most rows need no look-up.
        may_be_stored = [row.url_id for row in rows if row.run > 1 or row.attempts]
        rows_by_id = {row.url_id: row for row in rows}

        extras = {}
        for url_id, page in pages.latest(db, may_be_stored, with_content=False).items():
            is_live = page.until is None
            if is_live and not _needs_body(run_context, rows_by_id[url_id], page.read_meta()):
                extras[url_id] = RequestExtras(validators=page.validators(), stored=page)
        return extras

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return PageReader(db, batch, rows)


def _needs_body(run_context: RunContext, row: UrlRow, meta: Meta) -> bool:
    """Whether a page must come in full, even if it is unchanged."""
    options = run_context.options
    has_old_options = meta.config_mark != run_context.extraction.mark
    if has_old_options and (row.attempts or not options.keep_bodies):  # It cannot be read again from the store.
        return True
    may_change_hooks = row.source or meta.callback
    if not answers(meta, row.request) or (may_change_hooks and not options.keep_bodies):
        return True
    if options.pdf and not meta.digest:  # Its body was never read.
        return True
    if browser_steps.has_other_steps(options, meta) or (meta.steps_mark and meta.render_error):
        return True
    # A page's scripts may load new content even if its HTML is unchanged.
    return meta.rendered or thin_pages.is_wanted(options, meta)
