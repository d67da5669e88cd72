"""Tell the store of a start, so that a rebuild can do it again."""

from crawler.core.credentials import without_secrets
from crawler.core.runs import Run
from crawler.models.crawls import Crawl
from crawler.store import manifests
from crawler.store.base import Store


def record_start(store: Store, crawl: Crawl, run: Run, now: float) -> None:
    """Put a manifest in the store, which holds what a rebuild must know of the run."""
    manifest = manifests.Manifest(
        format=manifests.FORMAT,
        name=crawl.name,
        run=run.number,
        started_at=run.times.started_at,
        options=without_secrets(crawl.options) | run.budgets.as_options(),
        ca_pem=crawl.ca_pem,
        signed_in=crawl.signed_in,
        horizon=run.plan.horizon,
        single=bool(run.plan.single),
        internal=crawl.internal,
        seeds_published=crawl.seeds_published,
        declared_public=crawl.declared_public,
        closings=crawl.closings,
    )
    manifests.put_manifest(store, crawl.uid, manifest, now)
