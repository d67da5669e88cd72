"""The schema. Importing this package puts every table in `metadata`.

Times are seconds since the epoch by the database's clock, and packed values are MessagePack. A column named `run`
holds a run's number within its crawl, and one named `run_id` the id of its row.

There are no foreign keys: they would lock a parent row for each URL, and deleting a crawl names every table anyway.
"""

from crawler.models.tables import chunks, cluster, crawls, events, frontier, results
from crawler.models.tables.parts import metadata

__all__ = ["chunks", "cluster", "crawls", "events", "frontier", "metadata", "results"]
