"""From 0.1.0: who may search a crawl, what its ending is judged by, walls, twins, codes and consumers."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec import msgpack

from crawler.core.states import Kind, Seeded, State
from crawler.rules.addresses import is_public
from crawler.rules.urls import is_address, split_origin

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_visibility()
    _add_outcomes()
    op.alter_column("runs", "told", new_column_name="webhook_cursor")
    op.alter_column("urls", "barren", new_column_name="staleness")
    _add_standing_crawls()
    _store_codes()
    _nest_health()
    _merge_consumers()


def _add_visibility() -> None:
    op.add_column("crawls", sa.Column("internal", sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.add_column("crawls", sa.Column("seeds_published", sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.add_column("crawls", sa.Column("declared_public", sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.add_column("crawls", sa.Column("closings", sa.Integer(), server_default=sa.text("0"), nullable=False))
    _judge_visibility(op.get_bind())


def _judge_visibility(connection: sa.Connection) -> None:
    update = sa.text("""
        UPDATE crawls SET internal = :internal, seeds_published = :seeds_published, declared_public = :declared_public,
            closings = :closings
        WHERE id = :id""")
    for crawl in connection.execute(sa.text("SELECT id, options, signed_in FROM crawls")).all():
        options = json.loads(crawl.options)
        sites = _sites_with_pages(connection, crawl.id)
        internal = any(_may_be_private(site, options) for site in sites)
        public = options.get("public", not (crawl.signed_in or internal))
        values = {
            "id": crawl.id,
            "internal": internal,
            "seeds_published": options.get("public") is True and not sites,
            # A file may have said so before an `unpublish`, and applying it again must not undo that.
            "declared_public": "public" in options,
            "closings": 0 if public else 1,
        }
        connection.execute(update, values)
    # Each index reads its last event again, and so publishes a version that says who may search it.
    connection.execute(sa.text("UPDATE indexes SET published = published - 1 WHERE published > 0"))


def _sites_with_pages(connection: sa.Connection, crawl_id: int) -> list[sa.Row[Any]]:
    """Those that have answered a request for a page, whether or not the answer has been parsed."""
    sql = f"""
        SELECT origin, seeded, address_grant, health FROM sites WHERE crawl_id = :id AND EXISTS (
            SELECT 1 FROM urls WHERE site_id = sites.id AND kind = {Kind.PAGE.value} AND (
                state = {State.FETCHED.value}
                OR EXISTS (SELECT 1 FROM pages WHERE pages.site_id = urls.site_id AND pages.key = urls.key)))"""
    return list(connection.execute(sa.text(sql), {"id": crawl_id}))


def _may_be_private(site: sa.Row[Any], options: dict[str, Any]) -> bool:
    """A site's address is known for the latest run alone. Without it, what the address guard allowed decides."""
    name = split_origin(site.origin)[0]
    if is_address(name):
        return not is_public(name)
    health = msgpack.decode(site.health) if site.health else {}
    if health.get("answered"):
        return not is_public(health.get("address") or "")
    if site.seeded == Seeded.GIVEN and options.get("private_seeds", True):
        return True
    return bool(site.address_grant or options.get("allow_private") or options.get("proxy"))


def _add_outcomes() -> None:
    op.add_column("crawls", sa.Column("start_fault", sa.Text()))
    op.add_column("runs", sa.Column("rechecked", sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.drop_column("runs", "good_seeds")
    op.add_column("tallies", sa.Column("example", sa.Text()))
    for counter in ("seeds", "good_seeds", "walls"):
        op.add_column("sites", sa.Column(counter, sa.Integer(), server_default=sa.text("0"), nullable=False))
    op.add_column("sites", sa.Column("seed_page", sa.LargeBinary()))
    op.add_column("sites", sa.Column("compared", sa.Boolean(), server_default=sa.text("false"), nullable=False))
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
    """For the runs that are still to end."""
    seeds = f"""
        SELECT count(*) FROM urls WHERE site_id = sites.id AND kind = {Kind.PAGE.value} AND depth = 0
        AND run = (SELECT max(number) FROM runs WHERE crawl_id = sites.crawl_id)"""
    done = f"state = {State.DONE.value}"
    op.execute(f"""
        UPDATE sites SET seeds = ({seeds} AND NOT ({done} AND coalesce(status, 0) BETWEEN 300 AND 399)),
            good_seeds = ({seeds} AND {done} AND status BETWEEN 200 AND 299)
        WHERE seeded > {Seeded.NO.value}""")


def _add_standing_crawls() -> None:
    op.add_column("crawls", sa.Column("is_standing", sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.execute("UPDATE crawls SET is_standing = true WHERE name = 'watches'")


def _store_codes() -> None:
    """In place of sentences. Only these were ever compared, so any other is kept as it is worded."""
    codes = {
        "It is being rebuilt. If that was interrupted, run `crawler rebuild` again.": "rebuilding",
        "No seed gave a page.": "no_good_seed",
        "its sign-in has lapsed, and the login hook is being called": "signing_in",
        "its Retry-After": "retry_after",
    }
    cases = " ".join(f"WHEN '{sentence}' THEN '{code}'" for sentence, code in codes.items())
    for table, column in (("runs", "note"), ("sites", "blocked"), ("hosts", "waiting")):
        sql = f"UPDATE {table} SET {column} = CASE {column} {cases} ELSE 'other:' || {column} END"
        op.get_bind().exec_driver_sql(f"{sql} WHERE {column} IS NOT NULL")


def _nest_health() -> None:
    """Streaks of refusals and the state of a sign-in become records of their own."""
    parts = {
        "refusals": {"refusal": "gate", "refused": "url_ids", "admitted": "admitted"},
        "sign_in": {"test": "test", "futile": "futile", "is_fresh": "is_fresh", "is_desperate": "is_desperate"},
    }
    connection = op.get_bind()
    for site in connection.execute(sa.text("SELECT id, health FROM sites WHERE health IS NOT NULL")).all():
        before = msgpack.decode(site.health)
        health = {name: value for name, value in before.items() if name != "blocked"}
        for part, names in parts.items():
            fields = {new: health.pop(old) for old, new in names.items() if old in health}
            if fields:
                health[part] = fields
        if health != before:
            update = sa.text("UPDATE sites SET health = :health WHERE id = :id")
            connection.execute(update, {"id": site.id, "health": msgpack.encode(health)})


def _merge_consumers() -> None:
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
    op.execute("""
        INSERT INTO consumers
        SELECT crawl_id, 'index', generation, logged, published, pages, coalesce(due, 0), failures, last_fault, lease_id
        FROM indexes""")
    op.execute("""
        INSERT INTO consumers
        SELECT crawl_id, 'sink', '', logged, sent, 0, due, failures, fault, lease_id FROM sinks""")
    op.execute("DROP VIEW crawler_backlog")
    op.drop_table("indexes")
    op.drop_table("sinks")
    _create_backlog_view()


def _create_backlog_view() -> None:
    is_postgres = op.get_bind().dialect.name == "postgresql"
    now = "CAST(extract(epoch FROM now()) AS float8)" if is_postgres else "(julianday('now') - 2440587.5) * 86400"
    op.execute(f"""
        CREATE VIEW crawler_backlog AS
        SELECT 'fetch' AS queue, (SELECT count(*) FROM hosts WHERE lease_id IS NOT NULL)
            + count(DISTINCT host_id) AS backlog
        FROM (
            SELECT host_id FROM runs JOIN sites ON sites.crawl_id = runs.crawl_id JOIN hosts ON hosts.id = host_id
            WHERE state = 'running' AND NOT is_local AND fetched < 3000 AND lease_id IS NULL
                AND (max_pages IS NULL OR fetching + fetched + done + failed - not_due < max_pages)
                AND due IS NOT NULL AND due <= {now} AND not_before <= {now}
            LIMIT 20000
        ) ready
        UNION ALL
        SELECT 'parse', coalesce(sum(CASE WHEN size > 0 THEN size ELSE 1 END), 0) + (
            SELECT count(*) FROM consumers JOIN runs ON runs.crawl_id = consumers.crawl_id
            WHERE logged > position AND latest AND NOT is_local)
        FROM batches JOIN runs ON runs.id = run_id WHERE job != 'render' AND NOT is_local
        UNION ALL
        SELECT 'render', count(*) FROM batches JOIN runs ON runs.id = run_id
        WHERE job = 'render' AND NOT is_local AND state != 'paused'""")
