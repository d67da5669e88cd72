"""One figure for each queue, to scale workers on. It is a view, so that KEDA can read it with no code of ours.

For fetch it is the hosts that are being fetched or that politeness allows to be asked now: a million URLs of one
host are work for one fetcher. For parse it is the stored pages that wait, and the indexes and sinks that are behind.
For render it is the pages that wait. All include what dead workers hold.
"""

from crawler.models.hosts import BACKLOG
from crawler.models.session import Session


def view_sql(postgres: bool) -> str:
    now = "CAST(extract(epoch FROM now()) AS float8)" if postgres else "(julianday('now') - 2440587.5) * 86400"
    return f"""
        CREATE VIEW crawler_backlog AS
        SELECT 'fetch' AS queue, (SELECT count(*) FROM hosts WHERE lease_id IS NOT NULL)
            + count(DISTINCT host_id) AS backlog
        FROM (
            SELECT host_id FROM runs JOIN sites ON sites.crawl_id = runs.crawl_id JOIN hosts ON hosts.id = host_id
            WHERE state = 'running' AND NOT is_local AND fetched < {BACKLOG} AND lease_id IS NULL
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
        WHERE job = 'render' AND NOT is_local AND state != 'paused'"""


def figures(db: Session) -> dict[str, int]:
    return {queue: int(backlog) for queue, backlog in db.rows("SELECT queue, backlog FROM crawler_backlog")}
