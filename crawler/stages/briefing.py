"""Look up what leased URLs need beyond their rows: how they last answered, and a watch's credentials."""

from collections.abc import Collection

from crawler.core.records import Prior, Ref, Row
from crawler.core.states import Kind
from crawler.models import pages, watches
from crawler.models.session import Session
from crawler.rules import rendering
from crawler.rules.links import is_trusted
from crawler.rules.urls import origin_of
from crawler.stages.seats import Brief
from crawler.stages.view import View


def briefs_for(db: Session, view: View, rows: Collection[Row]) -> dict[Ref, Brief]:
    briefs, options = {}, view.options
    known = [row.ref for row in rows if row.kind == Kind.PAGE and (row.run > 1 or row.attempts)]
    again = {row.ref for row in rows if row.attempts}
    for ref, page in pages.latest(db, known, with_content=False).items():
        meta = page.read_meta()
        # The body must come again if it is needed and was not kept, or was never read.
        is_lost = meta.recipe != view.recipe.mark and (not options.keep_bodies or ref in again)
        is_needed = is_lost or (options.pdf and not meta.digest)
        # That a shell is unchanged says nothing of what its scripts would put in it.
        is_needed |= meta.rendered or rendering.is_wanted(options, meta)
        if page.until is None and not is_needed:
            briefs[ref] = Brief(Prior(meta.etag, meta.last_modified, meta.digest, page.fetched_at))
    assets = [row.ref for row in rows if row.kind == Kind.ASSET and row.run > 1 and not row.attempts]
    for ref, page in pages.latest(db, assets, with_content=False).items():
        if (meta := page.read_meta()).digest:
            briefs[ref] = Brief(Prior(meta.etag, meta.last_modified, meta.digest, page.fetched_at))
    polled = [(row, row.via.watch) for row in rows if row.via and row.via.watch]
    found = watches.get(db, {watch for _, watch in polled})
    for row, watch in ((row, found[watch]) for row, watch in polled if watch in found):
        target = watch.read_target()
        is_home = is_trusted(origin_of(row.url), origin_of(target.url))
        sign_in = {"header": target.header, "auth": target.auth} if is_home and (target.header or target.auth) else None
        briefs[row.ref] = Brief(watch.prior, sign_in)
    return briefs
