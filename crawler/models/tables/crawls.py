"""The tables that drive a crawl: its runs, hosts, URLs and leases."""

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

table("facts", required("name", Text), required("value", Text), key=("name",))

table(
    "crawls",
    serial(),
    required("name", Text),
    required("uid", Text),  # Names its folder in the store.
    required("options", Text),
    Column("ca_pem", Text),
    required("started_at", Double),  # Its latest start.
    required("signed_in", Boolean, "false"),  # It has had credentials at some time.
    Column("next_at", Double),  # When its schedule starts the next run.
    required("internal", Boolean, "false"),  # It has got a page from a private address at some time.
    required("seeds_published", Boolean, "false"),  # --public came with its seeds, so they may be at such addresses.
    required("declared_public", Boolean, "false"),  # The last file that configured it said `public = true`.
    required("closings", Integer, "0"),  # The times that it has turned from public to private.
    Column("start_fault", Text),  # Why its schedule could not start the last run that was due.
    required("is_standing", Boolean, "false"),  # A feature puts URLs in it and takes them out. It has no seeds.
    partial_index("crawls_scheduled", "next_at IS NOT NULL", "next_at"),
    Index("crawls_name", "name", unique=True),
)

table(
    "runs",
    serial(),
    required("crawl_id", Integer),
    required("number", Integer),
    required("latest", Boolean),
    required("state", Text),
    Column("note", Text),  # This, `waiting` and `blocked` hold codes: see core/notes.py.
    required("is_local", Boolean),  # Served by one machine's runner, not by Celery workers.
    required("epoch", Text),  # Names the seen filters. A start that does more than add seeds renews it.
    required("revision", Integer, "0"),  # Raised when workers must read the crawl again.
    required("level", Integer, "0"),
    required("global_rate", Double, "0"),
    required("global_burst", Integer, "1"),
    Column("max_pages", Integer),
    Column("max_time", Double),
    Column("max_bytes", BigInteger),
    required("started_at", Double),
    required("touched_at", Double),
    required("active", Double, "0"),  # Seconds of running, up to `touched_at`.
    Column("ended_at", Double),
    Column("widened_at", Double),  # The scope grew then, so earlier pages may link into it.
    *(required(state, BigInteger, "0") for state in ("queued", "fetching", "fetched", "done", "failed", "skipped")),
    required("chores", BigInteger, "0"),  # Under way, and not pages: robots.txt, sitemaps, loading seeds.
    required("bytes", BigInteger, "0"),
    required("stored", BigInteger, "0"),
    *(required(name, BigInteger, "0") for name in ("not_due", "added", "changed", "removed")),
    required("has_cookies", Boolean, "false"),
    required("single", Boolean, "false"),  # It follows no links, and polls each watch once.
    required("endless", Boolean, "false"),
    Column("horizon", Double),  # A page with a later deadline is not due. NULL if all are.
    required("swept", Boolean, "false"),  # It has looked for the pages that are gone.
    required("whole", Boolean, "false"),  # It reached all that there was to reach.
    Column("refresh_at", Double),
    required("refreshed", BigInteger, "0"),  # The URLs that it had finished at the last refresh.
    Column("webhook_cursor", BigInteger),  # The last event that a webhook call covers. NULL if there is no webhook.
    required("rechecked", Boolean, "false"),  # It has asked for the known pages that it did not reach.
    Index("runs_number", "crawl_id", "number", unique=True),
    partial_index("runs_running", "state = 'running'", "crawl_id"),
)

table(
    "tallies",
    required("run_id", Integer),
    required("label", Text),  # Such as done:200 or skipped:robots.
    required("count", BigInteger),
    Column("example", Text),  # Of a fault, the first message.
    key=("run_id", "label"),
)

table(
    "seeds",
    required("crawl_id", Integer),
    required("key", LargeBinary),
    required("url", Text),
    required("loaded", Integer, "0"),  # The number of the last run that queued it.
    key=("crawl_id", "key"),
)

table("roots", required("crawl_id", Integer), required("key", LargeBinary), key=("crawl_id", "key"))

table(
    "hosts",
    serial(),
    required("name", Text),
    Column("lease_id", BigInteger),
    required("last_start", Double, "0"),
    required("not_before", Double, "0"),
    required("gap", Double, "0"),
    Column("waiting", Text),  # What holds it back.
    Index("hosts_name", "name", unique=True),
    partial_index("hosts_leased", "lease_id IS NOT NULL", "lease_id"),
)

# One crawl's queue for one origin.
table(
    "sites",
    serial(),
    required("crawl_id", Integer),
    required("origin", Text),
    required("host_id", Integer),
    Column("due", Double),  # No URL of the site can be fetched earlier. NULL if none can at all.
    required("seeded", SmallInteger, "0"),
    Column("moved_from", Text),
    Column("address_grant", Text),
    required("spent", Integer, "0"),
    Column("robots", LargeBinary),
    Column("robots_asked_at", Double),
    Column("robots_read_at", Double),
    Column("catch_all", LargeBinary),  # Fingerprint of the page that it gives in place of a 404.
    Column("health", LargeBinary),
    Column("blocked", Text),
    required("renders", Integer, "0"),  # Its pages that a browser has been tried on,
    required("helped", Integer, "0"),  # and those of which it made more.
    required("seeds", Integer, "0"),  # In this run, less those that redirect,
    required("good_seeds", Integer, "0"),  # and those of them that gave a page.
    required("walls", Integer, "0"),  # Its pages that a wall stood in for, in this run.
    Column("seed_page", LargeBinary),
    required("compared", Boolean, "false"),  # With the site whose name differs only by www.
    Column("twin_of", Text),  # That site's origin, if the two serve the same.
    Index("sites_origin", "crawl_id", "origin", unique=True),
    Index("sites_host", "host_id"),
    partial_index("sites_due", "due IS NOT NULL", "crawl_id", "due"),
    partial_index("sites_blocked", "blocked IS NOT NULL", "crawl_id", "seeded"),
    partial_index("sites_moved", "moved_from IS NOT NULL", "crawl_id"),
)

# Columns go from wide to narrow, so that Postgres pads nothing.
table(
    "urls",
    required("due", Double),
    Column("lease_id", BigInteger),
    required("site_id", Integer),
    required("run", Integer),  # The number of the last run that reached it.
    Column("depth", Integer),
    Column("parent_site", Integer),  # NULL if it is the URL's own.
    required("kind", SmallInteger),
    required("state", SmallInteger),
    Column("status", SmallInteger),
    required("staleness", SmallInteger),
    required("attempts", SmallInteger),
    Column("spared", SmallInteger),
    Column("losses", SmallInteger),
    required("key", LargeBinary),
    Column("parent_key", LargeBinary),
    required("url", Text),
    Column("reason", Text),
    Column("via", LargeBinary),
    partial_index("urls_pages", "state = 0 AND kind != 1", "site_id", "due"),
    partial_index("urls_robots", "state = 0 AND kind = 1", "site_id", "due"),
    partial_index("urls_sitemaps", "kind = 2", "site_id"),
    partial_index("urls_leased", "state = 1", "lease_id"),
    key=("site_id", "key"),
)

# The parse and render queues.
table(
    "batches",
    serial(big=True),
    required("crawl_id", Integer),
    required("run_id", Integer),
    required("job", Text),
    Column("segment", Text),
    required("entries", LargeBinary),
    required("size", Integer),
    required("losses", Integer, "0"),
    required("due", Double, "0"),  # Put off, so that it does not hold up the rest.
    Column("lease_id", BigInteger),
    partial_index("batches_to_parse", "job != 'render'", "id"),
    partial_index("batches_to_render", "job = 'render'", "id"),
)

table("leases", serial(big=True), required("owner", Text), required("stage", Text), required("expires_at", Double))

table("workers", required("name", Text), required("queues", Text), required("seen_at", Double), key=("name",))

table(
    "cookies",
    required("crawl_id", Integer),
    required("jar", Text),
    required("key", LargeBinary),
    required("line", Text),
    key=("crawl_id", "jar", "key"),
)

table(
    "patterns",
    required("run_id", Integer),
    required("pattern", Text),
    required("score", Double),
    required("parked", Boolean, "false"),
    required("has_skips", Boolean, "false"),
    partial_index("patterns_parked", "parked", "run_id"),
    partial_index("patterns_named", "(parked OR has_skips)", "run_id"),
    key=("run_id", "pattern"),
)

# One row: the last start time that the global rate gave away.
table("pace", required("name", Text), required("last_at", Double), key=("name",))
