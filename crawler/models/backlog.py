"""One figure for each queue, to scale workers on. It is a view, so that KEDA can read it with no code of ours.

- For fetch it is the hosts that are being fetched, or that politeness allows to be asked now: a million URLs of one
  host are work for one fetcher.
- For parse it is the stored pages that wait, the consumers that are behind, and the pages in their unfinished parts.
- For render it is the pages that wait.

All include what dead workers hold.
"""

from crawler.core.states import RunState, Stage
from crawler.models.conditions import IS_RUNNING, IS_TO_PARSE, IS_TO_RENDER
from crawler.models.hosts import MOST_UNPARSED
from crawler.models.session import Session

_MOST_SITES_COUNTED = 20_000
_POSTGRES_NOW = "CAST(extract(epoch FROM now()) AS float8)"
_SQLITE_NOW = "(julianday('now') - 2440587.5) * 86400"  # The epoch as a Julian day, and the seconds in a day.


def view_sql(*, postgres: bool) -> str:
    """The statement that creates the view. It is part of the schema, so a change to it needs a migration."""
    now = _POSTGRES_NOW if postgres else _SQLITE_NOW
    return f"""
        CREATE VIEW crawler_backlog AS
        SELECT '{Stage.FETCH.value}' AS queue, (SELECT count(*) FROM hosts WHERE lease_id IS NOT NULL)
            + count(DISTINCT host_id) AS backlog
        FROM (
            SELECT host_id FROM runs JOIN sites ON sites.crawl_id = runs.crawl_id JOIN hosts ON hosts.id = host_id
            WHERE {IS_RUNNING} AND NOT is_local AND fetched < {MOST_UNPARSED} AND lease_id IS NULL
                AND (max_pages IS NULL OR fetching + fetched + done + failed - not_due < max_pages)
                AND due IS NOT NULL AND due <= {now} AND not_before <= {now}
            LIMIT {_MOST_SITES_COUNTED}
        ) ready
        UNION ALL
        SELECT '{Stage.PARSE.value}', coalesce(sum(CASE WHEN size > 0 THEN size ELSE 1 END), 0) + (
            SELECT count(*) FROM consumers JOIN runs ON runs.crawl_id = consumers.crawl_id
            WHERE logged > position AND latest AND NOT is_local) + (
            SELECT coalesce(sum(size), 0) FROM consumer_parts JOIN runs ON runs.crawl_id = consumer_parts.crawl_id
            WHERE NOT is_finished AND latest AND NOT is_local)
        FROM batches JOIN runs ON runs.id = run_id WHERE {IS_TO_PARSE} AND NOT is_local
        UNION ALL
        SELECT '{Stage.RENDER.value}', count(*) FROM batches JOIN runs ON runs.id = run_id
        WHERE {IS_TO_RENDER} AND NOT is_local AND state != '{RunState.PAUSED.value}'"""


def figures(db: Session) -> dict[str, int]:
    """The backlog of each queue, by its name."""
    rows = db.rows("SELECT queue, backlog FROM crawler_backlog")
    return {queue: int(backlog) for queue, backlog in rows}
