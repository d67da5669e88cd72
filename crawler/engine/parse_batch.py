"""What the readers of one batch share."""

from collections.abc import Collection
from typing import Any

from crawler.core.records import UrlRow
from crawler.engine.frontier.outlinks import Outlinks
from crawler.engine.jobs.context import JobContext
from crawler.models import sites
from crawler.models.pages import Failure
from crawler.models.session import Session


class ParseBatch:
    """The sites of a batch's URLs, and what its readers have decided so far."""

    def __init__(self, db: Session, job: JobContext, rows: Collection[UrlRow]) -> None:
        self.job = job
        self.context = job.context
        self.run_context = job.run_context

        site_ids = {row.url_id.site for row in rows}
        site_ids |= {row.via.robots_of for row in rows if row.via and row.via.robots_of}
        self.sites = sites.get(db, site_ids)

        self.outlinks = Outlinks(job.context, job.run_context, self.sites)
        self.moves: list[tuple[UrlRow, UrlRow]] = []  # Each URL as it was, and as it is to be.
        self.failures: list[Failure] = []
        self.site_edits: list[tuple[int, dict[str, Any]]] = []
        self.has_pages_to_render = False
