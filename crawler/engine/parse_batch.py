"""What the readers of one batch share."""

from collections.abc import Collection
from typing import NamedTuple, TypedDict

from crawler.core.records import UrlRow
from crawler.engine.frontier.outlinks import Outlinks
from crawler.engine.jobs.context import JobContext
from crawler.models import sites
from crawler.models.attempts import Failure
from crawler.models.session import Session


class SiteColumns(TypedDict, total=False):
    """The columns of a site that a reader may set."""

    robots: bytes
    robots_read_at: float
    catch_all: bytes


class SiteEdit(NamedTuple):
    """A change to a site, which commits with the batch."""

    site_id: int
    columns: SiteColumns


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
        self.site_edits: list[SiteEdit] = []
        self.has_pages_to_render = False
