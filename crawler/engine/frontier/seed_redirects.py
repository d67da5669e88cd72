"""Let a seed's redirect take the scope with it."""

from crawler.core.records import Candidate
from crawler.core.states import Seeded
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.enqueue import site_ids
from crawler.engine.run_context import RunContext
from crawler.models import crawls, sites
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.links import secured
from crawler.rules.urls import origin_of


def move_scope(context: WorkerContext, run_context: RunContext, site: Site, source: str, target: Candidate) -> None:
    """Done before the target is queued, and safe to do twice. Credentials follow only to the seed's own https form."""
    origin = origin_of(target.url)
    is_upgrade = site.seeded == Seeded.GIVEN and site.origin.startswith("http:") and origin == secured(site.origin)
    marks = {
        site_ids(context, run_context, [target])[origin]: (Seeded.UPGRADED if is_upgrade else Seeded.MOVED, source)
    }

    def write(db: Session) -> None:
        sites.mark_seeded(db, marks)
        crawls.add_roots(db, run_context.crawl.id, [target.url])

    context.db.write(write)
