"""What a run's ending is judged by."""

import sqlalchemy as sa
from alembic import op

from crawler.core.states import Kind, Seeded, State

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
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
