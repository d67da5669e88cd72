"""The schema. Times are seconds since the epoch by the database's clock, and packed values are MessagePack.

There are no foreign keys: they would lock a parent row for each URL, and deleting a crawl names every table anyway.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _id(big: bool = False) -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite") if big else Integer(), primary_key=True)


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=None if default is None else text(default))


def _partial(name: str, where: str, *columns: str) -> Index:
    """SQLite uses such an index only for a query that repeats the condition word for word."""
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


def _table(name: str, *parts: Any, key: tuple[str, ...] = (), narrow: bool = True) -> Table:
    if not key:  # Workers cache by id, so an id is never used twice.
        return Table(name, metadata, *parts, sqlite_autoincrement=True)
    return Table(name, metadata, *parts, PrimaryKeyConstraint(*key), sqlite_with_rowid=not narrow)


_table("facts", _required("name", Text), _required("value", Text), key=("name",))

_table(
    "crawls",
    _id(),
    _required("name", Text),
    _required("uid", Text),  # Names its folder in the store.
    _required("options", Text),
    Column("ca_pem", Text),
    _required("started_at", Double),  # Its latest start.
    _required("signed_in", Boolean, "false"),  # It has had credentials at some time.
    Column("next_at", Double),  # When its schedule starts the next run.
    _partial("crawls_scheduled", "next_at IS NOT NULL", "next_at"),
    Index("crawls_name", "name", unique=True),
)

_table(
    "runs",
    _id(),
    _required("crawl_id", Integer),
    _required("number", Integer),
    _required("latest", Boolean),
    _required("state", Text),
    Column("note", Text),
    _required("is_local", Boolean),  # Served by one machine's runner, not by Celery workers.
    _required("epoch", Text),  # Names the seen filters. A start that does more than add seeds renews it.
    _required("revision", Integer, "0"),  # Raised when workers must read the crawl again.
    _required("level", Integer, "0"),
    _required("global_rate", Double, "0"),
    _required("global_burst", Integer, "1"),
    Column("max_pages", Integer),
    Column("max_time", Double),
    Column("max_bytes", BigInteger),
    _required("started_at", Double),
    _required("touched_at", Double),
    _required("active", Double, "0"),  # Seconds of running, up to `touched_at`.
    Column("ended_at", Double),
    Column("widened_at", Double),  # The scope grew then, so earlier pages may link into it.
    *(_required(state, BigInteger, "0") for state in ("queued", "fetching", "fetched", "done", "failed", "skipped")),
    _required("chores", BigInteger, "0"),  # Under way, and not pages: robots.txt, sitemaps, loading seeds.
    _required("bytes", BigInteger, "0"),
    _required("stored", BigInteger, "0"),
    _required("good_seeds", BigInteger, "0"),
    *(_required(name, BigInteger, "0") for name in ("not_due", "added", "changed", "removed")),
    _required("has_cookies", Boolean, "false"),
    _required("single", Boolean, "false"),  # It follows no links, and polls each watch once.
    _required("endless", Boolean, "false"),
    Column("horizon", Double),  # A page with a later deadline is not due. NULL if all are.
    _required("swept", Boolean, "false"),  # It has looked for the pages that are gone.
    _required("whole", Boolean, "false"),  # It reached all that there was to reach.
    Column("refresh_at", Double),
    _required("refreshed", BigInteger, "0"),  # The URLs that it had finished at the last refresh.
    Column("told", BigInteger),  # The last event that a webhook call covers. NULL if there is no webhook.
    Index("runs_number", "crawl_id", "number", unique=True),
    _partial("runs_running", "state = 'running'", "crawl_id"),
)

_table(
    "tallies",
    _required("run_id", Integer),
    _required("label", Text),  # Such as done:200 or skipped:robots.
    _required("count", BigInteger),
    key=("run_id", "label"),
)

_table(
    "seeds",
    _required("crawl_id", Integer),
    _required("key", LargeBinary),
    _required("url", Text),
    _required("loaded", Integer, "0"),  # The number of the last run that queued it.
    key=("crawl_id", "key"),
)

_table("roots", _required("crawl_id", Integer), _required("key", LargeBinary), key=("crawl_id", "key"))

_table(
    "hosts",
    _id(),
    _required("name", Text),
    Column("lease_id", BigInteger),
    _required("last_start", Double, "0"),
    _required("not_before", Double, "0"),
    _required("gap", Double, "0"),
    Column("waiting", Text),  # What holds it back, in words.
    Index("hosts_name", "name", unique=True),
    _partial("hosts_leased", "lease_id IS NOT NULL", "lease_id"),
)

# One crawl's queue for one origin.
_table(
    "sites",
    _id(),
    _required("crawl_id", Integer),
    _required("origin", Text),
    _required("host_id", Integer),
    Column("due", Double),  # No URL of the site can be fetched earlier. NULL if none can at all.
    _required("seeded", SmallInteger, "0"),
    Column("moved_from", Text),
    Column("address_grant", Text),
    _required("spent", Integer, "0"),
    Column("robots", LargeBinary),
    Column("robots_asked_at", Double),
    Column("robots_read_at", Double),
    Column("catch_all", LargeBinary),  # Fingerprint of the page that it gives in place of a 404.
    Column("health", LargeBinary),
    Column("blocked", Text),
    Index("sites_origin", "crawl_id", "origin", unique=True),
    Index("sites_host", "host_id"),
    _partial("sites_due", "due IS NOT NULL", "crawl_id", "due"),
    _partial("sites_blocked", "blocked IS NOT NULL", "crawl_id", "seeded"),
    _partial("sites_moved", "moved_from IS NOT NULL", "crawl_id"),
)

# Columns go from wide to narrow, so that Postgres pads nothing.
_table(
    "urls",
    _required("due", Double),
    Column("lease_id", BigInteger),
    _required("site_id", Integer),
    _required("run", Integer),  # The number of the last run that reached it.
    Column("depth", Integer),
    Column("parent_site", Integer),
    _required("kind", SmallInteger),
    _required("state", SmallInteger),
    Column("status", SmallInteger),
    _required("barren", SmallInteger),
    _required("attempts", SmallInteger),
    _required("spared", SmallInteger),
    _required("losses", SmallInteger),
    _required("key", LargeBinary),
    Column("parent_key", LargeBinary),
    _required("url", Text),
    Column("reason", Text),
    Column("via", LargeBinary),
    _partial("urls_pages", "state = 0 AND kind != 1", "site_id", "due"),
    _partial("urls_robots", "state = 0 AND kind = 1", "site_id", "due"),
    _partial("urls_sitemaps", "kind = 2", "site_id"),
    _partial("urls_leased", "state = 1", "lease_id"),
    key=("site_id", "key"),
)

# The versions of a URL. An answer that differs in nothing that counts replaces the last one.
_table(
    "pages",
    _required("site_id", Integer),
    _required("key", LargeBinary),
    _required("version", Integer),
    _required("run", Integer),  # The first that saw it.
    Column("until", Integer),  # The run that replaced or removed it. NULL for a page that the site has now.
    _required("status", SmallInteger),
    _required("changed_at", Double),  # When it was first seen.
    _required("fetched_at", Double),  # When its stored body came.
    _required("checked_at", Double),  # When it was last seen.
    Column("period", Double),  # Its own interval under --every auto.
    _required("elapsed", Double),
    Column("content_type", Text),
    Column("size", BigInteger),
    Column("redirect_to", Text),
    Column("fingerprint", LargeBinary),
    Column("title", Text),
    _required("meta", LargeBinary),
    _required("segment", Text),
    _required("start", BigInteger),
    _required("length", BigInteger),
    Column("content", LargeBinary),
    key=("site_id", "key", "version"),
    narrow=False,
)

# The shortest URL with each text, which is the one that its duplicates point to.
_table(
    "originals",
    _required("run_id", Integer),
    _required("fingerprint", LargeBinary),
    _required("url", Text),
    key=("run_id", "fingerprint"),
)

# Attempts that gave no usable answer.
_table(
    "attempts",
    _id(big=True),
    _required("site_id", Integer),
    _required("key", LargeBinary),
    _required("run", Integer),
    _required("at", Double),
    Column("status", SmallInteger),
    _required("reason", Text),
    Column("detail", Text),
    Index("attempts_url", "site_id", "key"),
)

_table(
    "events",
    _required("crawl_id", Integer),
    _required("number", BigInteger),
    _required("run", Integer),
    _required("at", Double),
    _required("entries", LargeBinary),
    key=("crawl_id", "number"),
    narrow=False,
)

_table(
    "indexes",
    _required("crawl_id", Integer),
    _required("generation", Text),
    _required("logged", BigInteger, "0"),  # The last event of the crawl.
    _required("published", BigInteger, "0"),  # The last that has been published.
    _required("pages", BigInteger, "0"),
    _required("due", Double),
    _required("failures", Integer, "0"),
    Column("last_fault", Text),
    Column("lease_id", BigInteger),
    _partial("indexes_behind", "logged > published", "due"),
    key=("crawl_id",),
)

# Pages that have vanished. They are removed when their run ends, unless they are too many and are held.
_table(
    "removals",
    _required("crawl_id", Integer),
    _required("site_id", Integer),
    _required("key", LargeBinary),
    _required("reason", Text),
    _required("held", Boolean, "false"),
    key=("crawl_id", "site_id", "key"),
)

_table(
    "watches",
    _id(),
    _required("name", Text),
    _required("target", Text),
    _required("site_id", Integer),
    _required("seconds", Double),  # Its interval now.
    _required("next_at", Double),
    Column("polled_at", Double),
    Column("changed_at", Double),
    _required("polls", BigInteger, "0"),
    _required("changes", BigInteger, "0"),
    _required("failures", BigInteger, "0"),  # In a row.
    Column("note", Text),
    Column("fingerprint", LargeBinary),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("content", LargeBinary),  # What was fingerprinted, for the next diff.
    Index("watches_name", "name", unique=True),
)

# The outbox of webhook calls. One that has been accepted is deleted.
_table(
    "calls",
    _id(big=True),
    _required("crawl_id", Integer),
    _required("uid", Text),
    _required("summary", Text),
    _required("first", BigInteger),  # It covers the events after this one, up to the last.
    _required("last", BigInteger),
    _required("attempts", Integer, "0"),
    Column("due", Double),  # NULL once it has been given up.
    Column("fault", Text),
    Index("calls_crawl", "crawl_id"),
    _partial("calls_due", "due IS NOT NULL", "due"),
)

_table(
    "samples",
    _required("run_id", Integer),
    _required("slot", Integer),
    _required("active", Double),
    _required("finished", BigInteger),
    _required("queued", BigInteger),
    key=("run_id", "slot"),
)

# The parse queue.
_table(
    "batches",
    _id(big=True),
    _required("crawl_id", Integer),
    _required("run_id", Integer),
    _required("job", Text),
    Column("segment", Text),
    _required("entries", LargeBinary),
    _required("size", Integer),
    _required("losses", Integer, "0"),
    _required("due", Double, "0"),  # Put off, so that it does not hold up the rest.
    Column("lease_id", BigInteger),
)

_table("leases", _id(big=True), _required("owner", Text), _required("stage", Text), _required("expires_at", Double))

_table("workers", _required("name", Text), _required("queues", Text), _required("seen_at", Double), key=("name",))

_table(
    "cookies",
    _required("crawl_id", Integer),
    _required("jar", Text),
    _required("key", LargeBinary),
    _required("line", Text),
    key=("crawl_id", "jar", "key"),
)

_table(
    "patterns",
    _required("run_id", Integer),
    _required("pattern", Text),
    _required("score", Double),
    _required("parked", Boolean, "false"),
    _required("has_skips", Boolean, "false"),
    _partial("patterns_parked", "parked", "run_id"),
    _partial("patterns_named", "(parked OR has_skips)", "run_id"),
    key=("run_id", "pattern"),
)

# One row: the last start time that the global rate gave away.
_table("pace", _required("name", Text), _required("last_at", Double), key=("name",))
