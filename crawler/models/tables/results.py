"""The tables of what a crawl has found, and of who is to hear of it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Text,
)

from crawler.models.tables.parts import partial_index, required, serial, table

# The versions of a URL. An answer that differs in nothing that counts replaces the last one.
table(
    "pages",
    required("site_id", Integer),
    required("key", LargeBinary),
    required("version", Integer),
    required("run", Integer),  # The first that saw it.
    Column("until", Integer),  # The run that replaced or removed it. NULL for a page that the site has now.
    required("status", SmallInteger),
    required("changed_at", Double),  # When it was first seen.
    required("fetched_at", Double),  # When its stored body came.
    required("checked_at", Double),  # When it was last seen.
    Column("period", Double),  # Its own interval under --every auto.
    required("elapsed", Double),
    Column("content_type", Text),
    Column("size", BigInteger),
    Column("redirect_to", Text),
    Column("fingerprint", LargeBinary),
    Column("title", Text),
    required("meta", LargeBinary),
    required("segment", Text),
    required("start", BigInteger),
    required("length", BigInteger),
    Column("content", LargeBinary),
    key=("site_id", "key", "version"),
    narrow=False,
)

# The shortest URL with each text, which is the one that its duplicates point to.
table(
    "originals",
    required("run_id", Integer),
    required("fingerprint", LargeBinary),
    required("url", Text),
    key=("run_id", "fingerprint"),
)

# Attempts that gave no usable answer.
table(
    "attempts",
    serial(big=True),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("run", Integer),
    required("at", Double),
    Column("status", SmallInteger),
    required("reason", Text),
    Column("detail", Text),
    Index("attempts_url", "site_id", "key"),
)

table(
    "events",
    required("crawl_id", Integer),
    required("number", BigInteger),
    required("run", Integer),
    required("at", Double),
    required("entries", LargeBinary),
    key=("crawl_id", "number"),
    narrow=False,
)

# The readers of each crawl's event log.
table(
    "consumers",
    required("crawl_id", Integer),
    required("name", Text),
    required("generation", Text),  # Renewed when it must read the log from its beginning.
    required("logged", BigInteger, "0"),  # The last event of the crawl.
    required("position", BigInteger, "0"),  # The last that it has dealt with.
    required("pages", BigInteger, "0"),  # Those that it holds, if it counts them.
    required("due", Double, "0"),
    required("failures", Integer, "0"),  # In a row.
    Column("fault", Text),
    Column("lease_id", BigInteger),
    partial_index("consumers_behind", "logged > position", "due"),
    key=("crawl_id", "name"),
)

# Pages that have vanished. They are removed when their run ends, unless they are too many and are held.
table(
    "removals",
    required("crawl_id", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("reason", Text),
    required("held", Boolean, "false"),
    key=("crawl_id", "site_id", "key"),
)

# Pages that may be behind a wall. The end of their run decides.
table(
    "doubts",
    required("crawl_id", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    key=("crawl_id", "site_id", "key"),
)

table(
    "watches",
    serial(),
    required("name", Text),
    required("target", Text),
    required("site_id", Integer),
    required("seconds", Double),  # Its interval now.
    required("next_at", Double),
    Column("polled_at", Double),
    Column("changed_at", Double),
    required("polls", BigInteger, "0"),
    required("changes", BigInteger, "0"),
    required("failures", BigInteger, "0"),  # In a row.
    Column("note", Text),
    Column("fingerprint", LargeBinary),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("digest", LargeBinary),
    Column("content", LargeBinary),  # What was fingerprinted, for the next diff.
    Column("outline", LargeBinary),  # Of its whole page, to tell a wall from a change.
    Index("watches_name", "name", unique=True),
)

# The outbox of webhook calls. One that has been accepted is deleted.
table(
    "calls",
    serial(big=True),
    required("crawl_id", Integer),
    required("uid", Text),
    required("summary", Text),
    required("first", BigInteger),  # It covers the events after this one, up to the last.
    required("last", BigInteger),
    required("attempts", Integer, "0"),
    Column("due", Double),  # NULL once it has been given up.
    Column("fault", Text),
    Index("calls_crawl", "crawl_id"),
    partial_index("calls_due", "due IS NOT NULL", "due"),
)

table(
    "samples",
    required("run_id", Integer),
    required("slot", Integer),
    required("active", Double),
    required("finished", BigInteger),
    required("queued", BigInteger),
    key=("run_id", "slot"),
)
