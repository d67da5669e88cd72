"""Which queues of the cluster have no worker."""

from crawler.core.states import Stage
from crawler.models import batches, cluster
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.session import Session


def missing_workers(db: Session) -> list[str]:
    """The names of the queues that need a worker and have none. The render queue needs one only while pages wait."""
    served = cluster.served_queues(db)
    missing = [stage.value for stage in Stage if stage not in served]
    if Stage.RENDER in missing and not batches.any_to_render(db, CrawlFilter.cluster()):
        missing.remove(Stage.RENDER)
    return missing


def worker_hint(queue: str) -> str:
    """What to tell the user about a queue with no worker."""
    return f"No worker is on the {queue} queue. Start one with: celery -A crawler worker -Q {queue}"
