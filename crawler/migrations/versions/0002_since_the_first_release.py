"""Upgrade the database of release 0.1.0.

This adds who may search a crawl, the counters that a run's ending is judged by, walls, twins, standing crawls and the
shares of hosts and servers. It stores notes as codes, and merges the tables of indexes and sinks into one.
"""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec import msgpack

from crawler.core.chunks import chunks
from crawler.core.first_selectors import respelled, respelled_fields
from crawler.core.notes import Cause
from crawler.core.seeds import Rank
from crawler.core.states import Job, Kind, RunState, Seeded, Stage, State
from crawler.models.consumers import ConsumerName
from crawler.rules.addresses import is_public
from crawler.rules.scope import roots_of_seed
from crawler.rules.seeds import mark_of, rank_of_redirect
from crawler.rules.urls import digest, is_address, split_origin

revision = "0002"
down_revision = "0001"

# The only notes of 0.1.0 that were ever compared.
_CAUSES_BY_SENTENCE = {
    "It is being rebuilt. If that was interrupted, run `crawler rebuild` again.": Cause.REBUILDING,
    "No seed gave a page.": Cause.NO_GOOD_SEED,
    "its sign-in has lapsed, and the login hook is being called": Cause.SIGNING_IN,
    "its Retry-After": Cause.RETRY_AFTER,
}

# The records within a site's health. For each, the names of its fields in 0.1.0 and their new ones.
_HEALTH_PARTS = {
    "refusals": {"refusal": "gate", "refused": "url_ids", "admitted": "admitted"},
    "sign_in": {"test": "test", "futile": "futile", "is_fresh": "is_fresh", "is_desperate": "is_desperate"},
}


def upgrade() -> None:
    _add_visibility()
    _add_outcomes()
    op.alter_column("runs", "told", new_column_name="webhook_cursor")
    op.alter_column("urls", "barren", new_column_name="staleness")
    _add_standing_crawls()
    _store_codes()
    _nest_health()
    _add_consumer_parts()
    _merge_consumers()
    _add_shares()
    _keep_meaning_of_selectors()
    _add_trials()
    _add_requests()
    _order_by_priority()
    _add_seed_columns()
    _add_readings()
    _give_roots_their_seeds()
    _add_continuations()
    _add_chunk_ledgers()
    _add_edits()
    _add_link_targets()


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default=sa.text("false"), nullable=False)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), server_default=sa.text("0"), nullable=False)


def _add_visibility() -> None:
    op.add_column("crawls", _flag("internal"))
    op.add_column("crawls", _flag("seeds_published"))
    op.add_column("crawls", _flag("declared_public"))
    op.add_column("crawls", _counter("closings"))

    connection = op.get_bind()
    for crawl in connection.execute(sa.text("SELECT id, options, signed_in FROM crawls")).all():
        _judge_visibility(connection, crawl)
    # Each index reads its last event again, and so is built anew in a version that says who may search it.
    connection.execute(sa.text("UPDATE indexes SET published = published - 1 WHERE published > 0"))


def _judge_visibility(connection: sa.Connection, crawl: sa.Row[Any]) -> None:
    """Fill in a crawl's new columns from its options, and from where its pages came from."""
    options = json.loads(crawl.options)
    sites = _sites_with_pages(connection, crawl.id)
    internal = any(_may_be_private(site, options) for site in sites)
    public = options.get("public", not (crawl.signed_in or internal))

    sql = """
        UPDATE crawls
        SET internal = :internal, seeds_published = :seeds_published, declared_public = :declared_public,
            closings = :closings
        WHERE id = :id
    """
    values = {
        "id": crawl.id,
        "internal": internal,
        "seeds_published": options.get("public") is True and not sites,
        # A file may have said so before an `unpublish`, and applying it again must not undo that.
        "declared_public": "public" in options,
        "closings": 0 if public else 1,
    }
    connection.execute(sa.text(sql), values)


def _sites_with_pages(connection: sa.Connection, crawl_id: int) -> list[sa.Row[Any]]:
    """The sites that have answered a request for a page, whether or not the answer has been parsed."""
    sql = f"""
        SELECT origin, seeded, address_grant, health
        FROM sites
        WHERE crawl_id = :id AND EXISTS (
            SELECT 1
            FROM urls
            WHERE site_id = sites.id AND kind = {Kind.PAGE.value} AND (
                state = {State.FETCHED.value}
                OR EXISTS (SELECT 1 FROM pages WHERE pages.site_id = urls.site_id AND pages.key = urls.key)
            )
        )
    """
    return list(connection.execute(sa.text(sql), {"id": crawl_id}))


def _may_be_private(site: sa.Row[Any], options: dict[str, Any]) -> bool:
    """Whether a site's pages may have come from a private address.

    Its address is known for the latest run alone. Without it, what the address guard allowed decides.
    """
    host = split_origin(site.origin)[0]
    if is_address(host):
        return not is_public(host)
    health = msgpack.decode(site.health) if site.health else {}
    if health.get("answered"):
        return not is_public(health.get("address") or "")
    if site.seeded == Seeded.GIVEN and options.get("private_seeds", True):
        return True
    return bool(site.address_grant or options.get("allow_private") or options.get("proxy"))


def _add_link_targets() -> None:
    op.add_column("runs", _flag("owes_targets"))


def _add_outcomes() -> None:
    """Add what a run's ending is judged by: faults, seeds, walls and twins."""
    op.add_column("crawls", sa.Column("start_fault", sa.Text()))
    op.add_column("runs", _flag("rechecked"))
    op.drop_column("runs", "good_seeds")
    op.add_column("tallies", sa.Column("example", sa.Text()))
    op.add_column("sites", _counter("seeds"))
    op.add_column("sites", _counter("good_seeds"))
    op.add_column("sites", _counter("walls"))
    op.add_column("sites", sa.Column("seed_page", sa.LargeBinary()))
    op.add_column("sites", _flag("compared"))
    op.add_column("sites", sa.Column("twin_of", sa.Text()))
    op.add_column("watches", sa.Column("outline", sa.LargeBinary()))
    op.create_table(
        "doubts",
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "site_id", "key"),
        sqlite_with_rowid=False,
    )
    _count_seeds()


def _count_seeds() -> None:
    """Fill in the sites' counts of seeds, for the runs that are still to end."""
    count_seeds = f"""
        SELECT count(*)
        FROM urls
        WHERE site_id = sites.id AND kind = {Kind.PAGE.value} AND depth = 0
            AND run = (SELECT max(number) FROM runs WHERE crawl_id = sites.crawl_id)
    """
    is_done = f"state = {State.DONE.value}"
    op.execute(f"""
        UPDATE sites
        SET seeds = ({count_seeds} AND NOT ({is_done} AND coalesce(status, 0) BETWEEN 300 AND 399)),
            good_seeds = ({count_seeds} AND {is_done} AND status BETWEEN 200 AND 299)
        WHERE seeded > {Seeded.NO.value}
    """)


def _add_standing_crawls() -> None:
    op.add_column("crawls", _flag("is_standing"))
    op.execute("UPDATE crawls SET is_standing = true WHERE name = 'watches'")


def _store_codes() -> None:
    """Replace the sentences in notes with codes. One that has no code is kept as it is worded."""
    cases = " ".join(f"WHEN '{sentence}' THEN '{cause.value}'" for sentence, cause in _CAUSES_BY_SENTENCE.items())
    for table, column in (("runs", "note"), ("sites", "blocked"), ("hosts", "waiting")):
        op.get_bind().exec_driver_sql(f"""
            UPDATE {table}
            SET {column} = CASE {column} {cases} ELSE '{Cause.OTHER.value}:' || {column} END
            WHERE {column} IS NOT NULL
        """)


def _nest_health() -> None:
    """In each site's health, make records of their own for a streak of refusals and for the state of a sign-in."""
    connection = op.get_bind()
    update = sa.text("UPDATE sites SET health = :health WHERE id = :id")
    for site in connection.execute(sa.text("SELECT id, health FROM sites WHERE health IS NOT NULL")).all():
        flat = msgpack.decode(site.health)
        nested = _nested(flat)
        if nested != flat:
            connection.execute(update, {"id": site.id, "health": msgpack.encode(nested)})


def _nested(flat: dict[str, object]) -> dict[str, object]:
    health = dict(flat)
    health.pop("blocked", None)  # It has a column of its own.
    for part, new_names in _HEALTH_PARTS.items():
        fields = {}
        for old_name, new_name in new_names.items():
            if old_name in health:
                fields[new_name] = health.pop(old_name)
        if fields:
            health[part] = fields
    return health


def _add_consumer_parts() -> None:
    op.create_table(
        "consumer_parts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("plan", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("is_awaited", sa.Boolean(), nullable=False),
        _flag("is_finished"),
        sa.Column("lease_id", sa.BigInteger()),
        sa.Column("result", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
    op.create_index("consumer_parts_order", "consumer_parts", ["crawl_id", "name", "id"])
    op.create_index("consumer_parts_token", "consumer_parts", ["token"], unique=True)
    is_open = sa.text("NOT is_finished")
    op.create_index(
        "consumer_parts_unfinished", "consumer_parts", ["id"], postgresql_where=is_open, sqlite_where=is_open
    )


def _merge_consumers() -> None:
    """Move the rows of `indexes` and `sinks` to one table."""
    op.create_table(
        "consumers",
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("generation", sa.Text(), nullable=False),
        sa.Column("logged", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("position", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("pages", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("due", sa.Double(), server_default=sa.text("0"), nullable=False),
        sa.Column("failures", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("fault", sa.Text()),
        sa.Column("lease_id", sa.BigInteger()),
        sa.PrimaryKeyConstraint("crawl_id", "name"),
        sqlite_with_rowid=False,
    )
    is_behind = sa.text("logged > position")
    op.create_index("consumers_behind", "consumers", ["due"], postgresql_where=is_behind, sqlite_where=is_behind)

    op.execute(f"""
        INSERT INTO consumers
        SELECT crawl_id, '{ConsumerName.INDEX.value}', generation, logged, published, pages, coalesce(due, 0),
            failures, last_fault, lease_id
        FROM indexes
    """)
    op.execute(f"""
        INSERT INTO consumers
        SELECT crawl_id, '{ConsumerName.SINK.value}', '', logged, sent, 0, due, failures, fault, lease_id
        FROM sinks
    """)

    op.execute("DROP VIEW crawler_backlog")
    op.drop_table("indexes")
    op.drop_table("sinks")
    _create_backlog_view()


def _create_backlog_view() -> None:
    """The view as it is at this revision. models/backlog.py explains it, and may go on to change."""
    if op.get_bind().dialect.name == "postgresql":
        now = "CAST(extract(epoch FROM now()) AS float8)"
    else:
        now = "(julianday('now') - 2440587.5) * 86400"
    op.execute(f"""
        CREATE VIEW crawler_backlog AS
        SELECT '{Stage.FETCH.value}' AS queue, (SELECT count(*) FROM hosts WHERE lease_id IS NOT NULL)
            + count(DISTINCT host_id) AS backlog
        FROM (
            SELECT host_id FROM runs JOIN sites ON sites.crawl_id = runs.crawl_id JOIN hosts ON hosts.id = host_id
            WHERE state = '{RunState.RUNNING.value}' AND NOT is_local AND fetched < 3000 AND lease_id IS NULL
                AND (max_pages IS NULL OR fetching + fetched + done + failed - not_due < max_pages)
                AND due IS NOT NULL AND due <= {now} AND not_before <= {now}
            LIMIT 20000
        ) ready
        UNION ALL
        SELECT '{Stage.PARSE.value}', coalesce(sum(CASE WHEN size > 0 THEN size ELSE 1 END), 0) + (
            SELECT count(*) FROM consumers JOIN runs ON runs.crawl_id = consumers.crawl_id
            WHERE logged > position AND latest AND NOT is_local) + (
            SELECT coalesce(sum(size), 0) FROM consumer_parts JOIN runs ON runs.crawl_id = consumer_parts.crawl_id
            WHERE NOT is_finished AND latest AND NOT is_local)
        FROM batches JOIN runs ON runs.id = run_id WHERE job != '{Job.RENDER.value}' AND NOT is_local
        UNION ALL
        SELECT '{Stage.RENDER.value}', count(*) FROM batches JOIN runs ON runs.id = run_id
        WHERE job = '{Job.RENDER.value}' AND NOT is_local AND state != '{RunState.PAUSED.value}'""")


def _keep_meaning_of_selectors() -> None:
    """Respell stored selectors, so that fields and watches give what they gave and report no change."""
    connection = op.get_bind()
    for crawl in connection.execute(sa.text("SELECT id, options FROM crawls WHERE options LIKE '%::%'")).all():
        options = json.loads(crawl.options)
        if "field" in options:
            options["field"] = respelled_fields(options["field"])
        sql = "UPDATE crawls SET options = :options WHERE id = :id"
        connection.execute(sa.text(sql), {"id": crawl.id, "options": json.dumps(options)})

    for watch in connection.execute(sa.text("SELECT id, target FROM watches WHERE target LIKE '%::%'")).all():
        target = json.loads(watch.target)
        if target.get("selector"):
            target["selector"] = respelled(target["selector"])
        sql = "UPDATE watches SET target = :target WHERE id = :id"
        connection.execute(sa.text(sql), {"id": watch.id, "target": json.dumps(target, sort_keys=True)})


def _add_shares() -> None:
    op.add_column("hosts", sa.Column("strain", sa.LargeBinary()))
    op.create_table(
        "shares",
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("least_interval", sa.Double(), nullable=False),
        sa.Column("most_slots", sa.Integer(), nullable=False),
        sa.Column("wanted_rate", sa.Double(), nullable=False),
        sa.Column("wanted_slots", sa.Integer(), nullable=False),
        sa.Column("rate", sa.Double(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("last_start", sa.Double(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("granted_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("target", "holder"),
        sqlite_with_rowid=False,
    )
    op.create_index("shares_holder", "shares", ["holder"])


def _add_trials() -> None:
    op.create_table(
        "trials",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("template", sa.LargeBinary(), nullable=False),
        sa.Column("tried", sa.Integer(), nullable=False),
        sa.Column("helped", sa.Integer(), nullable=False),
        sa.Column("matched", sa.Integer(), nullable=False),
        sa.Column("most_links", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "template"),
        sqlite_with_rowid=False,
    )


def _add_requests() -> None:
    op.add_column("urls", sa.Column("seed", sa.LargeBinary()))
    op.add_column("urls", sa.Column("priority", sa.SmallInteger()))
    op.add_column("runs", _flag("unsettled"))


def _order_by_priority() -> None:
    op.drop_index("urls_pages", "urls")
    for name, columns, condition in (
        ("urls_pages", ["site_id", "due"], "priority IS NULL"),
        ("urls_prioritised", ["site_id", "priority", "due"], "priority IS NOT NULL"),
        ("urls_urgent", ["site_id", "due"], "due <= 1"),
    ):
        where = sa.text(f"state = {State.QUEUED.value} AND kind != {Kind.ROBOTS.value} AND {condition}")
        op.create_index(name, "urls", columns, postgresql_where=where, sqlite_where=where)


def _add_seed_columns() -> None:
    op.add_column("seeds", sa.Column("columns", sa.Text()))
    op.add_column("seeds", sa.Column("repeats", sa.Text()))
    op.add_column("seeds", _flag("single"))
    op.add_column("seeds", _flag("dropped"))
    op.add_column("seeds", sa.Column("pending", sa.SmallInteger(), server_default=sa.text("0"), nullable=False))
    where = sa.text("pending != 0")
    op.create_index("seeds_pending", "seeds", ["crawl_id", "key"], postgresql_where=where, sqlite_where=where)


def _add_readings() -> None:
    op.add_column("runs", sa.Column("reading", sa.Integer(), server_default=sa.text("1"), nullable=False))
    op.add_column("watches", sa.Column("reading", sa.LargeBinary()))


def _give_roots_their_seeds() -> None:
    """Work the roots out again from the seeds and their redirects. Any other stays, with no seed."""
    op.execute("CREATE TABLE old_roots AS SELECT crawl_id, key FROM roots")
    op.drop_table("roots")
    op.create_table(
        "roots",
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("rank", sa.SmallInteger(), nullable=False),
        sa.Column("seed", sa.LargeBinary(), nullable=False),
        sa.Column("target", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "key", "rank", "seed"),
        sqlite_with_rowid=False,
    )

    connection = op.get_bind()
    sql = "INSERT INTO roots VALUES (:crawl_id, :key, :rank, :seed, :target) ON CONFLICT DO NOTHING"
    for rows in chunks(_roots_with_seeds(connection)):
        connection.execute(sa.text(sql), rows)
    sql = f"""
        INSERT INTO roots
        SELECT crawl_id, key, {Rank.UNKNOWN.value}, :no_mark, :no_mark FROM old_roots
        WHERE NOT EXISTS (SELECT 1 FROM roots WHERE roots.crawl_id = old_roots.crawl_id AND roots.key = old_roots.key)
    """
    connection.execute(sa.text(sql), {"no_mark": b""})
    op.drop_table("old_roots")


def _roots_with_seeds(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    # A seed, and each URL that it has redirected to. Those that the rules refused gave no root.
    sql = f"""
        WITH RECURSIVE hops AS (
            SELECT crawl_id, site_id, urls.key, coalesce(parent_site, site_id) AS parent_site, parent_key, url, state
            FROM urls JOIN sites ON sites.id = site_id
            WHERE depth = 0 AND kind = {Kind.PAGE.value}
        ), chains AS (
            SELECT hops.crawl_id, site_id, hops.key, seeds.url AS seed_url, hops.url
            FROM hops JOIN seeds ON seeds.crawl_id = hops.crawl_id AND seeds.key = hops.key
            UNION
            SELECT hops.crawl_id, hops.site_id, hops.key, seed_url, hops.url
            FROM chains JOIN hops ON parent_site = chains.site_id AND parent_key = chains.key
            WHERE state != {State.SKIPPED.value}
        )
        SELECT crawl_id, url, url FROM seeds
        UNION ALL
        SELECT crawl_id, seed_url, url FROM chains WHERE url != seed_url
    """
    for crawl_id, seed_url, url in connection.execute(sa.text(sql)):
        rank = Rank.GIVEN if url == seed_url else rank_of_redirect(seed_url, url)
        claim = {"crawl_id": crawl_id, "rank": rank.value, "seed": mark_of(seed_url), "target": mark_of(url)}
        for root in roots_of_seed(url):
            yield claim | {"key": digest(root)}


def _add_continuations() -> None:
    op.create_table(
        "continuations",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("crawl_name", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer()),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("chord_id", sa.Text()),
        sa.Column("chord_index", sa.Integer()),
        sa.Column("chord_size", sa.Integer()),
        _flag("closes_chord"),
        sa.Column("status", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.Column("settled_at", sa.Double()),
        sa.Column("due", sa.Double()),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_index("continuations_due", "continuations", ["due"])
    op.create_index("continuations_chord", "continuations", ["chord_id"])


def _add_chunk_ledgers() -> None:
    def create(name: str, *columns: sa.Column[Any], key: tuple[str, ...]) -> None:
        op.create_table(
            name,
            sa.Column("crawl_id", sa.Integer(), nullable=False),
            sa.Column("size", sa.Integer(), nullable=False),
            *columns,
            sa.PrimaryKeyConstraint(*key),
            sqlite_with_rowid=False,
        )

    create(
        "chunk_ledgers",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("mark", sa.Text(), server_default=sa.text("''"), nullable=False),
        sa.Column("position", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("epoch", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("last", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        key=("crawl_id", "size"),
    )
    create(
        "chunk_pages",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary()),
        sa.Column("rank", sa.LargeBinary(), nullable=False),
        sa.Column("page_fingerprint", sa.LargeBinary()),
        sa.Column("is_catch_all", sa.Boolean(), nullable=False),
        sa.Column("template", sa.Text()),
        sa.Column("is_stale", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        key=("site_id", "key", "size"),
    )
    create(
        "chunk_entries",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("id", sa.LargeBinary(), nullable=False),
        sa.Column("hash", sa.LargeBinary()),
        sa.Column("number", sa.BigInteger(), nullable=False),
        key=("site_id", "key", "size", "id"),
    )
    create(
        "chunk_checkpoints",
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        key=("crawl_id", "size", "position"),
    )

    is_stale = sa.text("is_stale")
    page_key = ["crawl_id", "size", "site_id", "key"]
    op.create_index("chunk_pages_stale", "chunk_pages", page_key, postgresql_where=is_stale, sqlite_where=is_stale)
    op.create_index("chunk_pages_copies", "chunk_pages", ["fingerprint", "crawl_id", "size", "rank"])
    op.create_index("chunk_entries_order", "chunk_entries", ["crawl_id", "size", "number"])


def _add_edits() -> None:
    op.add_column("runs", sa.Column("announce_at", sa.Double()))
    op.add_column("pages", sa.Column("revision", sa.LargeBinary()))
    op.create_table(
        "edits",
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("step", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        _flag("is_probed"),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("calm_period", sa.Double()),
        sa.Column("page", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "site_id", "key", "version"),
    )
