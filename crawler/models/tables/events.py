"""The tables of the event log, and of those who are to hear of it."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text

from crawler.models.tables.parts import partial_index, required, serial, table

# What has happened to a crawl's pages. One row holds all the events of one transaction.
table(
    "events",
    required("crawl_id", Integer),
    required("number", BigInteger),  # Within its crawl, in the order of the commits and with no gaps.
    required("run", Integer),
    required("at", Double),
    required("entries", LargeBinary),  # A packed and compressed list of Events.
    key=("crawl_id", "number"),
    has_wide_rows=True,
)

# The readers of each crawl's event log, and how far they have read.
table(
    "consumers",
    required("crawl_id", Integer),
    required("name", Text),  # A ConsumerName.
    required("generation", Text),  # Renewed when it must read the log from its beginning.
    required("logged", BigInteger, default="0"),  # The last event of the crawl.
    required("position", BigInteger, default="0"),  # The last that it has dealt with.
    required("pages", BigInteger, default="0"),  # Those that it holds, if it counts them.
    required("due", Double, default="0"),  # When it is next to read.
    required("failures", Integer, default="0"),  # In a row.
    Column("fault", Text),  # The message of the last one.
    Column("lease_id", BigInteger),
    partial_index("consumers_behind", "due", where="logged > position"),
    key=("crawl_id", "name"),
)

# The work that consumers have handed out to any parser, until they have taken it in.
table(
    "consumer_parts",
    serial(big=True),
    required("crawl_id", Integer),
    required("name", Text),  # Its consumer's.
    required("token", Text),  # No other part ever has it, even in a restored database.
    required("plan", LargeBinary),
    required("size", Integer),  # In pages.
    required("is_awaited", Boolean),
    required("is_finished", Boolean, default="false"),
    Column("lease_id", BigInteger),
    Column("result", LargeBinary),  # NULL if it has failed.
    Index("consumer_parts_order", "crawl_id", "name", "id"),
    Index("consumer_parts_token", "token", unique=True),
    partial_index("consumer_parts_unfinished", "id", where="NOT is_finished"),
)

# The queue of webhook calls. One that has been accepted is deleted.
table(
    "calls",
    serial(big=True),
    required("crawl_id", Integer),
    required("uid", Text),  # The id that the receiver sees, the same at each attempt.
    required("summary", Text),  # JSON that says what has happened.
    required("first", BigInteger),  # It covers the events after this one.
    required("last", BigInteger),  # The last event that it covers.
    required("attempts", Integer, default="0"),
    Column("due", Double),  # NULL once it has been given up.
    Column("fault", Text),  # Why its last attempt failed.
    Index("calls_crawl", "crawl_id"),
    partial_index("calls_due", "due", where="due IS NOT NULL"),
)
