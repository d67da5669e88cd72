"""From 0.1.0: who may search a crawl, what its ending is judged by, walls, and www. twins."""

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
