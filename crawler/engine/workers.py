"""Which queues of the cluster have no worker."""

from crawler.core.states import Stage
from crawler.models import batches, cluster
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.session import Session


def missing_workers(db: Session) -> list[str]:
    served = cluster.served_queues(db)
    missing = [stage.value for stage in Stage if stage not in served]
    return [queue for queue in missing if queue != Stage.RENDER or batches.any_to_render(db, CrawlFilter.cluster())]


def worker_hint(queue: str) -> str:
    return f"No worker is on the {queue} queue. Start one with: celery -A crawler worker -Q {queue}"
