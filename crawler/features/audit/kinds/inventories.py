"""The reports that only list things."""

from crawler.core.states import State
from crawler.features.audit.kinds.base import ReportKind, linked_urls, worst_first
from crawler.features.audit.schema import IS_GOOD_PAGE, OUR_OWN_REASONS, Outcome, Topic

INVENTORY_KINDS = (
    ReportKind(
        name="skipped",
        title="Skipped",
        about="URLs that were not fetched or not read, by reason.",
        sql=f"""
            SELECT reason, url, found_on FROM urls
            WHERE state = '{State.SKIPPED.word}' OR (state = '{State.FAILED.word}' AND reason IN {OUR_OWN_REASONS})
            ORDER BY reason, url""",
        is_fault=False,
    ),
    ReportKind(
        name="hosts",
        title="Hosts",
        about="The hosts that were crawled, and those that they link to.",
        sql=f"""
            SELECT
                host,
                sum(pages) AS pages,
                sum(broken) AS broken,
                sum(skipped) AS skipped,
                sum(size) AS bytes,
                round(max(seconds), 3) AS mean_seconds,
                sum(links) AS links
            FROM (
                SELECT
                    host,
                    sum({IS_GOOD_PAGE}) AS pages,
                    0 AS broken,
                    sum(state = '{State.SKIPPED.word}') AS skipped,
                    coalesce(sum(size * is_page), 0) AS size,
                    avg(seconds) AS seconds,
                    0 AS links
                FROM urls GROUP BY host
                UNION ALL
                SELECT host, 0, 1, 0, 0, NULL, 0 FROM broken_links
                UNION ALL
                SELECT host, 0, 0, 0, 0, NULL, links FROM outside_hosts
            )
            GROUP BY host
            ORDER BY pages DESC, links DESC, host""",
        is_fault=False,
        needs_outside_hosts=True,
        needs_broken_links=True,
    ),
    ReportKind(
        name="seeds",
        title="Seeds",
        about="What became of each seed, and how many pages it gave.",
        # The column `seed` has its other columns as JSON. `Findings` puts an object in its place.
        sql=f"""
            SELECT columns AS seed, url, outcome, pages, status, final_url, cause FROM seeds
            ORDER BY {worst_first("outcome", Outcome)}, columns, url""",
        is_fault=False,
        needs_seeds=True,
    ),
    ReportKind(
        name="contacts",
        title="Contacts",
        about="Email addresses and telephone numbers in links.",
        sql=f"SELECT url, kind, links FROM {linked_urls(Topic.CONTACT)} ORDER BY links DESC, url",
        is_fault=False,
        link_topic=Topic.CONTACT,
    ),
    ReportKind(
        name="files",
        title="Files",
        about="Documents, images and other files that pages link to.",
        sql=f"""
            SELECT url, extension(url) AS extension, kind, status, size, links
            FROM {linked_urls(Topic.FILE)} LEFT JOIN urls USING (url)
            ORDER BY kind DESC, links DESC, url""",
        is_fault=False,
        link_topic=Topic.FILE,
    ),
    ReportKind(
        name="inlinks",
        title="Inlinks",
        about="The links to one URL.",
        sql=f"""
            SELECT urls.url, text, nullif(fragment, '') AS fragment, nofollow, nullif(links.url, :url) AS via
            FROM links JOIN urls ON id = source
            WHERE topic = '{Topic.INLINK}' AND links.url IN (SELECT url FROM chosen_urls)
            ORDER BY urls.url, links.rowid""",
        is_fault=False,
        needs_url=True,
        needs_links_to="url IN (SELECT url FROM chosen_urls)",
    ),
)
