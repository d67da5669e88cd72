"""The tables of what a crawl has found. Here `site_id` and `key` together name a row of `urls`."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, SmallInteger, Text

from crawler.models.tables.parts import required, serial, table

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
    required("elapsed", Double),  # Seconds that the request took.
    Column("content_type", Text),
    Column("size", BigInteger),  # Of its body.
    Column("redirect_to", Text),
    Column("fingerprint", LargeBinary),  # A hash of its text.
    Column("title", Text),
    required("meta", LargeBinary),  # A packed Meta.
    required("segment", Text),  # The WARC file in the store that holds its record.
    required("start", BigInteger),  # The record's offset in that file.
    required("length", BigInteger),  # The record's length.
    Column("content", LargeBinary),  # A packed and compressed Content.
    Column("revision", LargeBinary),  # A packed Revision, if a change made it.
    key=("site_id", "key", "version"),
    has_wide_rows=True,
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
    Column("status", SmallInteger),  # NULL if no answer came.
    required("reason", Text),
    Column("detail", Text),  # A sentence about the reason.
    Index("attempts_url", "site_id", "key"),
)

# Pages that have vanished. They are removed when their run ends, unless they are too many and are held.
table(
    "removals",
    required("crawl_id", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("reason", Text),
    required("held", Boolean, default="false"),  # It waits for `crawler confirm`.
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

# Edits that wait to be weighed against the rest of their site. Each row is of the version that they made.
table(
    "edits",
    required("crawl_id", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("version", Integer),
    required("step", SmallInteger, default="0"),  # A Step.
    required("is_probed", Boolean, default="false"),  # The page was queued again, to see what varies by itself.
    required("at", Double),  # When it was fetched.
    Column("calm_period", Double),  # The page's interval under --every auto, if these are not its own edits.
    required("page", LargeBinary),  # A compressed EditedPage, as JSON.
    key=("crawl_id", "site_id", "key", "version"),
    has_wide_rows=True,
)

# Pages that are polled for changes, and what each gave last. A watch has a row in `urls` too.
table(
    "watches",
    serial(),
    required("name", Text),
    required("target", Text),  # Its URL and options, as JSON.
    required("site_id", Integer),
    required("seconds", Double),  # Its interval now.
    required("next_at", Double),
    Column("polled_at", Double),
    Column("changed_at", Double),
    required("polls", BigInteger, default="0"),
    required("changes", BigInteger, default="0"),
    required("failures", BigInteger, default="0"),  # In a row.
    Column("note", Text),
    Column("fingerprint", LargeBinary),  # A hash of the part that is watched.
    Column("etag", Text),
    Column("last_modified", Text),
    Column("digest", LargeBinary),  # Of its last response, which need not be read again.
    Column("content", LargeBinary),  # What was fingerprinted, for the next diff.
    Column("outline", LargeBinary),  # Of its whole page, to tell a wall from a change.
    Column("reading", LargeBinary),  # How those two were read. Null if by 0.1.0.
    Index("watches_name", "name", unique=True),
)
