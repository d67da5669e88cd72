"""The ledgers of the chunks that have been given out. A crawl whose chunks nobody asks for has no rows here."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Text

from crawler.models.tables.parts import partial_index, required, table

# One for each crawl and size of chunk.
table(
    "chunk_ledgers",
    required("crawl_id", Integer),
    required("size", Integer),
    required("uid", Text),  # Its cursors have this.
    required("mark", Text, default="''"),  # A hash of the options and the release that its pages are listed with.
    required("position", BigInteger, default="0"),  # The last event that it has taken in.
    required("epoch", BigInteger, default="0"),  # It rises whenever those two are set.
    required("last", BigInteger, default="0"),  # The number of its last entry.
    key=("crawl_id", "size"),
)

# The pages that it knows.
table(
    "chunk_pages",
    required("crawl_id", Integer),
    required("size", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("url", Text),
    Column("fingerprint", LargeBinary),  # Of its title and text. NULL if it is gone, or search leaves it out.
    required("rank", LargeBinary),  # Of the pages with one fingerprint, only the lowest has chunks.
    Column("page_fingerprint", LargeBinary),  # Of the text that is compared with a catch-all.
    required("is_catch_all", Boolean),  # It has the text that its site gives for any path.
    Column("template", Text),  # The mark of the site's template when it was last cut. NULL if it gave no chunks.
    required("is_stale", Boolean, default="true"),  # It must be cut again.
    Index("chunk_pages_copies", "fingerprint", "crawl_id", "size", "rank"),
    partial_index("chunk_pages_stale", "crawl_id", "size", "site_id", "key", where="is_stale"),
    key=("site_id", "key", "size"),
)

# The latest news of each chunk that there has been. Its text is not kept, but cut again from its page.
table(
    "chunk_entries",
    required("crawl_id", Integer),
    required("size", Integer),
    required("site_id", Integer),
    required("key", LargeBinary),
    required("id", LargeBinary),
    Column("hash", LargeBinary),  # NULL if it is gone.
    required("number", BigInteger),  # Each change gives it the ledger's next.
    Index("chunk_entries_order", "crawl_id", "size", "number"),
    key=("site_id", "key", "size", "id"),
)

# The places of exports, by which a cursor of the ordinary feed finds its entry.
table(
    "chunk_checkpoints",
    required("crawl_id", Integer),
    required("size", Integer),
    required("position", BigInteger),  # In the event log.
    required("number", BigInteger),  # The entry up to which the reader had all.
    key=("crawl_id", "size", "position"),
)
