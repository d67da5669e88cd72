"""What features add to the engine. A runner passes them to its loops: see crawler/extensions.py."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from crawler.core.states import Job, Kind
from crawler.engine.consumers import Consumer
from crawler.engine.context import WorkerContext
from crawler.engine.handlers.link_checks import AssetHandler, CheckHandler
from crawler.engine.handlers.pages import PageHandler
from crawler.engine.handlers.robots import RobotsHandler
from crawler.engine.handlers.sitemaps import SitemapHandler
from crawler.engine.handlers.twins import TwinHandler
from crawler.engine.jobs.context import JobContext
from crawler.engine.kinds import KindHandler
from crawler.models.batches import Batch
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.session import Session

JobFunction = Callable[[JobContext, Batch], None]  # It must finish or replace its batch.


class SideTask(NamedTuple):
    """Work that parsers start between batches, and that keeps its own queue. It must return quickly."""

    is_due: Callable[[Session, CrawlFilter], bool]
    start: Callable[[WorkerContext], object]


class Extensions:
    """The engine's own kinds of URL, with the features' kinds, consumers, jobs and side tasks."""

    def __init__(
        self,
        *,
        kinds: Sequence[KindHandler] = (),
        consumers: Sequence[Consumer] = (),
        jobs: Mapping[Job, JobFunction] = {},
        side_tasks: Sequence[SideTask] = (),
    ) -> None:
        built_in = [PageHandler(), RobotsHandler(), SitemapHandler(), CheckHandler(), AssetHandler(), TwinHandler()]
        self.handlers: dict[Kind, KindHandler] = {handler.kind: handler for handler in (*built_in, *kinds)}
        self.consumers = {consumer.name: consumer for consumer in consumers}
        self.jobs = jobs
        self.side_tasks = side_tasks
