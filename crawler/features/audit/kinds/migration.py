"""The report on a site that replaces another."""

from crawler.features.audit.kinds.base import ReportKind, worst_first

_PROBLEMS = (
    "missing",
    "error",
    "old_host",
    "home_page",
    "different",
    "not_indexable",
    "temporary",
    "chain",
    "lost_anchor",
)

MIGRATION = ReportKind(
    name="migration",
    title="Migration",
    about="Pages of the old site that this one has lost, or has not moved as it should.",
    problems=_PROBLEMS,
    sql=f"""
        SELECT
            *,
            path(url) AS from_path,
            CASE
                WHEN suggestion IS NULL THEN NULL
                WHEN origin(suggestion) = origin(url) THEN path(suggestion)
                ELSE suggestion
            END AS to_path
        FROM migration
        ORDER BY {worst_first("problem", _PROBLEMS)}, url, old_url""",
    data_columns=("old_url", "from_path", "to_path"),
    needs_old_crawl=True,
)
