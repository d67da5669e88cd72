"""The tables of crawls and their runs: what was asked for, and how far it has come."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, SmallInteger, Text

from crawler.models.conditions import IS_PENDING_SEED, IS_RUNNING
from crawler.models.tables.parts import partial_index, required, serial, table

# A crawl is a named, lasting set of seeds, options and URLs.
table(
    "crawls",
    serial(),
    required("name", Text),
    required("uid", Text),  # Names its folder in the store.
    required("options", Text),  # JSON, of only those that were given.
    Column("ca_pem", Text),  # Certificates to trust.
    required("started_at", Double),  # Its latest start.
    required("signed_in", Boolean, default="false"),  # It has had credentials at some time.
    Column("next_at", Double),  # When its schedule starts the next run.
    required("internal", Boolean, default="false"),  # It has got a page from a private address at some time.
    required("seeds_published", Boolean, default="false"),  # --public came with its seeds, so they may be private.
    required("declared_public", Boolean, default="false"),  # The last file that configured it said `public = true`.
    required("closings", Integer, default="0"),  # The times that it has turned from public to private.
    Column("start_fault", Text),  # Why its schedule could not start the last run that was due.
    required("is_standing", Boolean, default="false"),  # A feature puts URLs in it and takes them out. It has no seeds.
    partial_index("crawls_scheduled", "next_at", where="next_at IS NOT NULL"),
    Index("crawls_name", "name", unique=True),
)

# A run is one pass over a crawl. The lock on its row puts its transactions in order.
table(
    "runs",
    serial(),
    required("crawl_id", Integer),
    required("number", Integer),  # Within its crawl.
    required("latest", Boolean),  # Only a crawl's latest run may commit work.
    required("state", Text),  # A RunState.
    Column("note", Text),  # Why it is in that state, as a stored Note.
    required("is_local", Boolean),  # Served by one machine's runner, not by Celery workers.
    required("epoch", Text),  # Names the seen filters. A start that does more than add seeds renews it.
    required("revision", Integer, default="0"),  # Raised when workers must read the crawl again.
    required("level", Integer, default="0"),  # The greatest depth that may be fetched so far.
    required("global_rate", Double, default="0"),  # Requests a second over all hosts, or 0 for no limit.
    required("global_burst", Integer, default="1"),
    # Its budgets.
    Column("max_pages", Integer),
    Column("max_time", Double),
    Column("max_bytes", BigInteger),
    # Its times.
    required("started_at", Double),
    required("touched_at", Double),  # By its last transaction.
    required("active", Double, default="0"),  # Seconds of running, up to `touched_at`.
    Column("ended_at", Double),
    Column("widened_at", Double),  # The scope grew then, so earlier pages may link into it.
    # Its pages, by their states.
    required("queued", BigInteger, default="0"),
    required("fetching", BigInteger, default="0"),
    required("fetched", BigInteger, default="0"),
    required("done", BigInteger, default="0"),
    required("failed", BigInteger, default="0"),
    required("skipped", BigInteger, default="0"),
    # Its other counters.
    required("chores", BigInteger, default="0"),  # Under way, and not pages: robots.txt, sitemaps, loading seeds.
    required("bytes", BigInteger, default="0"),  # Downloaded.
    required("stored", BigInteger, default="0"),  # Bytes written to the store.
    required("not_due", BigInteger, default="0"),  # Pages whose stored copies stood in for an answer.
    required("added", BigInteger, default="0"),
    required("changed", BigInteger, default="0"),
    required("removed", BigInteger, default="0"),
    # How it works, and the steps that it has taken.
    required("has_cookies", Boolean, default="false"),  # Until it has, fetchers do not look for any.
    required("single", Boolean, default="false"),  # It follows no links, and polls each watch once.
    required("endless", Boolean, default="false"),  # It goes on when it has nothing to do.
    Column("horizon", Double),  # A page with a later deadline is not due. NULL if all are.
    required("swept", Boolean, default="false"),  # It has looked for the pages that are gone.
    required("whole", Boolean, default="false"),  # It reached all that there was to reach.
    Column("refresh_at", Double),  # When its seeds and sitemaps are next read again.
    required("refreshed", BigInteger, default="0"),  # The URLs that it had finished at the last refresh.
    Column("webhook_cursor", BigInteger),  # The last event that a webhook call covers. NULL if there is no webhook.
    required("rechecked", Boolean, default="false"),  # It has asked for the known pages that it did not reach.
    required("unsettled", Boolean, default="false"),  # Some of its requests may be void.
    required("reading", Integer, default="1"),  # The version of the reading that the stored pages were last given.
    Column("announce_at", Double),  # Edits wait to be announced, at its end or else then.
    required("owes_targets", Boolean, default="false"),  # It has yet to test canonical and hreflang targets.
    Index("runs_number", "crawl_id", "number", unique=True),
    partial_index("runs_running", "crawl_id", where=IS_RUNNING),
)

# A run's counts by status, reason and fault, for its summary.
table(
    "tallies",
    required("run_id", Integer),
    required("label", Text),  # Such as done:200 or skipped:robots.
    required("count", BigInteger),
    Column("example", Text),  # Of a fault, the first message.
    key=("run_id", "label"),
)

# A run's progress over time, for plots.
table(
    "samples",
    required("run_id", Integer),
    required("slot", Integer),  # A span of running time. Later ones are longer.
    required("active", Double),  # Seconds of running.
    required("finished", BigInteger),
    required("queued", BigInteger),
    key=("run_id", "slot"),
)

# The URLs that each run of a crawl starts from.
table(
    "seeds",
    required("crawl_id", Integer),
    required("key", LargeBinary),  # A hash of the URL.
    required("url", Text),
    required("loaded", Integer, default="0"),  # The number of the last run that queued it.
    Column("columns", Text),  # JSON, of the other columns of its row in a seed list.
    Column("repeats", Text),  # JSON, of the later rows that have the same URL.
    required("single", Boolean, default="false"),  # It came with --single, so no run starts from it.
    required("dropped", Boolean, default="false"),
    required("pending", SmallInteger, default="0"),  # A Pending.
    partial_index("seeds_pending", "crawl_id", "key", where=IS_PENDING_SEED),
    key=("crawl_id", "key"),
)

# The roots of a crawl's scope, which come from its seeds: see rules/scope.py.
table(
    "roots",
    required("crawl_id", Integer),
    required("key", LargeBinary),  # A hash of the root.
    required("rank", SmallInteger),  # A Rank. A root has a row for each seed that has it: see rules.seeds.Claim.
    required("seed", LargeBinary),
    required("target", LargeBinary),
    key=("crawl_id", "key", "rank", "seed"),
)

# A crawl's cookies, so that every worker sends the same ones.
table(
    "cookies",
    required("crawl_id", Integer),
    required("jar", Text),  # See rules/jars.py.
    required("key", LargeBinary),  # A hash of its domain, path and name.
    required("line", Text),  # In the Netscape format, as libcurl takes it.
    key=("crawl_id", "jar", "key"),
)

# How much each URL pattern of a run looks like a trap.
table(
    "patterns",
    required("run_id", Integer),
    required("pattern", Text),
    required("score", Double),
    required("parked", Boolean, default="false"),  # Its score has passed the limit, so it is no longer followed.
    required("has_skips", Boolean, default="false"),  # Some of its URLs have been skipped as traps.
    partial_index("patterns_parked", "run_id", where="parked"),
    partial_index("patterns_named", "run_id", where="(parked OR has_skips)"),
    key=("run_id", "pattern"),
)
