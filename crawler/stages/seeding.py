"""Let a seed's redirect take the scope with it."""

from crawler.core.records import Offer
from crawler.core.states import Seeded
from crawler.models import crawls, sites
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.links import secured
from crawler.rules.urls import origin_of
from crawler.stages.context import Context
from crawler.stages.offering import site_ids
from crawler.stages.view import View


def move_scope(context: Context, view: View, site: Site, source: str, target: Offer) -> None:
    """Done before the target is queued, and safe to do twice. Credentials follow only to the seed's own https form."""
    origin = origin_of(target.url)
    is_upgrade = site.seeded == Seeded.GIVEN and site.origin.startswith("http:") and origin == secured(site.origin)
    marks = {site_ids(context, view, [target])[origin]: (Seeded.UPGRADED if is_upgrade else Seeded.MOVED, source)}

    def write(db: Session) -> None:
        sites.mark_seeded(db, marks)
        crawls.add_roots(db, view.crawl.id, [target.url])

    context.db.write(write)
