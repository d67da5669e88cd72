"""The schema. Times are seconds since the epoch by the database's clock, and packed values are MessagePack.

There are no foreign keys: they would lock a parent row for each URL, and deleting a crawl names every table anyway.
"""

from crawler.models.tables import crawls as crawling
from crawler.models.tables import results as findings
from crawler.models.tables.parts import metadata

__all__ = ["crawling", "findings", "metadata"]
