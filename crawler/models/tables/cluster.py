"""The tables through which workers know of each other."""

from sqlalchemy import Double, Text

from crawler.models.tables.parts import required, serial, table

# Values that are set once: the database's id, the store's place and id, and the marks of damaged segments.
table(
    "facts",
    required("name", Text),
    required("value", Text),
    key=("name",),
)

# Workers' claims on hosts, URLs, batches and consumers, each of which names its lease in `lease_id`.
table(
    "leases",
    serial(big=True),
    required("owner", Text),  # Names the process that holds it.
    required("stage", Text),  # A Stage.
    required("expires_at", Double),
)

# The heartbeats of Celery workers and servers.
table(
    "workers",
    required("name", Text),
    required("queues", Text),  # Separated by commas. A server has none.
    required("seen_at", Double),
    key=("name",),
)
