"""The one list of what the features add to the engine. Both runners give it to their workers."""

from crawler.core.states import Job
from crawler.engine.extensions import Extensions
from crawler.features.changes.webhooks import WEBHOOKS
from crawler.features.recovery.restore import restore
from crawler.features.search.indexer import IndexConsumer
from crawler.features.sinks.consumer import SinkConsumer
from crawler.features.watches.handler import WatchHandler

EXTENSIONS = Extensions(
    kinds=[WatchHandler()],
    consumers=[IndexConsumer(), SinkConsumer()],
    jobs={Job.RESTORE: restore},
    side_tasks=[WEBHOOKS],
)
