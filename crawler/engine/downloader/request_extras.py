"""Look up what leased URLs need beyond their rows: how they last answered, and a watch's credentials."""

from collections.abc import Callable, Collection, Iterator

from crawler.core.records import UrlId, UrlRow, Validators
from crawler.core.states import Kind
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.host_slots import RequestExtras
from crawler.engine.pages.losses import must_fetch_in_full
from crawler.engine.run_context import RunContext
from crawler.features.watches import sql as watches
from crawler.models import cookies, pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules import thin_pages
from crawler.rules.links import is_trusted
from crawler.rules.urls import origin_of


class ExtrasLookup:
    """Read in the transaction that leases the rows. The store is asked only afterwards, by `briefs`."""

    def __init__(self, db: Session, run_context: RunContext, rows: Collection[UrlRow]) -> None:
        self._run_context = run_context
        self._stored = list(_revisitable(db, run_context, rows))
        self._watches = dict(_of_watches(db, run_context, rows))

    def extras_by_id(self, context: WorkerContext, step: Callable[[], object]) -> dict[UrlId, RequestExtras]:
        """A page whose stored body is lost gets no prior, so that it is fetched and stored in full."""
        lost = {page.url_id for page in must_fetch_in_full(context, self._run_context, self._stored, step)}
        extras_by_id = {page.url_id: RequestExtras(_prior(page)) for page in self._stored if page.url_id not in lost}
        return extras_by_id | self._watches


def _prior(page: PageVersion) -> Validators:
    meta = page.read_meta()
    return Validators(etag=meta.etag, last_modified=meta.last_modified, digest=meta.digest, fetched_at=page.fetched_at)


def _revisitable(db: Session, run_context: RunContext, rows: Collection[UrlRow]) -> Iterator[PageVersion]:
    """Of the pages and assets that may be asked for conditionally."""
    options = run_context.options
    known = [row.url_id for row in rows if row.kind == Kind.PAGE and (row.run > 1 or row.attempts)]
    again = {row.url_id for row in rows if row.attempts}
    for url_id, page in pages.latest(db, known, with_content=False).items():
        meta = page.read_meta()
        # The body must come again if it is needed and was not kept, or was never read.
        is_lost = meta.config_mark != run_context.extraction.mark and (not options.keep_bodies or url_id in again)
        is_needed = is_lost or (options.pdf and not meta.digest)
        # That a shell is unchanged says nothing of what its scripts would put in it.
        is_needed |= meta.rendered or thin_pages.is_wanted(options, meta)
        if page.until is None and not is_needed:
            yield page
    assets = [row.url_id for row in rows if row.kind == Kind.ASSET and row.run > 1 and not row.attempts]
    for page in pages.latest(db, assets, with_content=False).values():
        if page.read_meta().digest:
            yield page


def _of_watches(
    db: Session, run_context: RunContext, rows: Collection[UrlRow]
) -> Iterator[tuple[UrlId, RequestExtras]]:
    found = watches.get(db, {row.via.watch for row in rows if row.via and row.via.watch})
    for row in rows:
        if not row.via or not (watch := found.get(row.via.watch or 0)):
            continue
        target = watch.read_target()
        validators = None if row.via.chain else watch.validators  # What it last heard was said of its own URL.
        if (target.header or target.auth) and is_trusted(origin_of(row.url), origin_of(target.url)):
            jar, sign_in = watches.jar_of(watch.id), {"header": target.header, "auth": target.auth}
            kept = (
                cookies.load(db, run_context.crawl.id, {jar}) if run_context.run.has_cookies or row.via.cookie else ()
            )
            yield row.url_id, RequestExtras(validators, sign_in, jar, tuple(line for _, line in kept))
        else:
            yield row.url_id, RequestExtras(validators)
