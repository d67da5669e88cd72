"""Look up what leased URLs need beyond their rows: how they last answered, and a watch's credentials."""

from collections.abc import Callable, Collection, Iterator

from crawler.core.records import Prior, Ref, Row
from crawler.core.states import Kind
from crawler.engine.context import Context
from crawler.engine.downloader.host_slots import Brief
from crawler.engine.pages.losses import must_fetch_in_full
from crawler.engine.run_context import View
from crawler.features.watches import sql as watches
from crawler.models import cookies, pages
from crawler.models.pages import Page
from crawler.models.session import Session
from crawler.rules import thin_pages
from crawler.rules.links import is_trusted
from crawler.rules.urls import origin_of


class Briefing:
    """Read in the transaction that leases the rows. The store is asked only afterwards, by `briefs`."""

    def __init__(self, db: Session, view: View, rows: Collection[Row]) -> None:
        self._view = view
        self._stored = list(_revisitable(db, view, rows))
        self._watches = dict(_of_watches(db, view, rows))

    def briefs(self, context: Context, step: Callable[[], object]) -> dict[Ref, Brief]:
        """A page whose stored body is lost gets no prior, so that it is fetched and stored in full."""
        lost = {page.ref for page in must_fetch_in_full(context, self._view, self._stored, step)}
        briefs = {page.ref: Brief(_prior(page)) for page in self._stored if page.ref not in lost}
        return briefs | self._watches


def _prior(page: Page) -> Prior:
    meta = page.read_meta()
    return Prior(etag=meta.etag, last_modified=meta.last_modified, digest=meta.digest, fetched_at=page.fetched_at)


def _revisitable(db: Session, view: View, rows: Collection[Row]) -> Iterator[Page]:
    """Of the pages and assets that may be asked for conditionally."""
    options = view.options
    known = [row.ref for row in rows if row.kind == Kind.PAGE and (row.run > 1 or row.attempts)]
    again = {row.ref for row in rows if row.attempts}
    for ref, page in pages.latest(db, known, with_content=False).items():
        meta = page.read_meta()
        # The body must come again if it is needed and was not kept, or was never read.
        is_lost = meta.recipe != view.recipe.mark and (not options.keep_bodies or ref in again)
        is_needed = is_lost or (options.pdf and not meta.digest)
        # That a shell is unchanged says nothing of what its scripts would put in it.
        is_needed |= meta.rendered or thin_pages.is_wanted(options, meta)
        if page.until is None and not is_needed:
            yield page
    assets = [row.ref for row in rows if row.kind == Kind.ASSET and row.run > 1 and not row.attempts]
    for page in pages.latest(db, assets, with_content=False).values():
        if page.read_meta().digest:
            yield page


def _of_watches(db: Session, view: View, rows: Collection[Row]) -> Iterator[tuple[Ref, Brief]]:
    found = watches.get(db, {row.via.watch for row in rows if row.via and row.via.watch})
    for row in rows:
        if not row.via or not (watch := found.get(row.via.watch or 0)):
            continue
        target = watch.read_target()
        prior = None if row.via.chain else watch.prior  # What it last heard was said of its own URL.
        if (target.header or target.auth) and is_trusted(origin_of(row.url), origin_of(target.url)):
            jar, sign_in = watches.jar_of(watch.id), {"header": target.header, "auth": target.auth}
            kept = cookies.load(db, view.crawl.id, {jar}) if view.run.has_cookies or row.via.cookie else ()
            yield row.ref, Brief(prior, sign_in, jar, tuple(line for _, line in kept))
        else:
            yield row.ref, Brief(prior)
