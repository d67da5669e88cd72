"""The reports on a site's pages."""

from crawler.features.audit.kinds.base import LISTING_SITEMAP, ReportKind, linked_urls
from crawler.features.audit.schema import IS_GOOD_PAGE, IS_HTML_PAGE, IS_SHOWN, MAY_BE_DUPLICATE, Topic

_HAS_HEAD = f"{IS_HTML_PAGE} AND {IS_SHOWN}"
_CANONICAL_IS_BAD = """EXISTS (
    SELECT 1 FROM urls other
    WHERE other.url = urls.canonical AND (problem != 'refused' OR redirect_to IS NOT NULL))"""

_HAS_NO_DEPTH = "is_page AND depth IS NULL"

PAGE_KINDS = (
    ReportKind(
        name="orphans",
        title="Orphans",
        about="Pages that a sitemap lists and no links lead a search engine to, and pages that only those link to.",
        problems=("orphan", "cut_off"),
        sql=f"""
            SELECT url, status, title, {LISTING_SITEMAP} AS sitemap, unreached.problem
            FROM unreached JOIN urls USING (id)
            WHERE :knows_all_links
            ORDER BY unreached.problem = 'cut_off', url""",
        needs_links_to=_HAS_NO_DEPTH,
        needs_unreached=True,
    ),
    ReportKind(
        name="unlinked",
        title="Possible orphans",
        about="Pages that are orphans unless a page that the crawl has not read links to them.",
        sql=f"""
            SELECT url, status, title, {LISTING_SITEMAP} AS sitemap
            FROM unreached JOIN urls USING (id)
            WHERE NOT :knows_all_links
            ORDER BY url""",
        is_fault=False,
        needs_links_to=_HAS_NO_DEPTH,
        needs_unreached=True,
    ),
    ReportKind(
        name="duplicates",
        title="Duplicates",
        about="Pages with the same text or nearly so, the same title, or the same description.",
        problems=("content", "similar", "title", "description"),
        # The column `urls` has what the pages share. `Findings` puts the list of those pages in its place.
        sql=f"""
            SELECT * FROM (
                SELECT
                    'content' AS same, min(title) AS title, count(*) AS pages, fingerprint AS urls, NULL AS description
                FROM urls WHERE {MAY_BE_DUPLICATE} AND fingerprint IS NOT NULL GROUP BY fingerprint
                UNION ALL
                SELECT 'similar', min(title), count(*), (SELECT url FROM urls first WHERE first.id = leader), NULL
                FROM similar JOIN urls USING (id) GROUP BY leader
                UNION ALL
                SELECT 'title', title, count(*), title, NULL
                FROM urls WHERE {MAY_BE_DUPLICATE} AND title IS NOT NULL GROUP BY title
                UNION ALL
                SELECT 'description', NULL, count(*), description, description
                FROM urls WHERE {MAY_BE_DUPLICATE} AND description IS NOT NULL GROUP BY description
            )
            WHERE pages > 1
            ORDER BY same = 'description', same, pages DESC, title, urls""",
        needs_similar=True,
    ),
    ReportKind(
        name="metadata",
        title="Metadata",
        about="Missing titles, descriptions and main headings, canonical links that lead elsewhere, and noindex.",
        problems=("bad_canonical", "no_title", "noindex", "canonical", "no_description", "no_h1"),
        sql=f"""
            SELECT * FROM (
                SELECT 'no_title' AS problem, url, title, canonical FROM urls WHERE {_HAS_HEAD} AND title IS NULL
                UNION ALL
                SELECT CASE WHEN {_CANONICAL_IS_BAD} THEN 'bad_canonical' ELSE 'canonical' END, url, title, canonical
                FROM urls WHERE {_HAS_HEAD} AND canonical != url AND NOT names_itself(url, canonical)
                UNION ALL
                SELECT 'bad_canonical', urls.url, title, targets.url FROM targets JOIN urls ON id = source
                WHERE language IS NULL AND canonical IS NULL AND why_malformed(targets.url) IS NOT NULL
                UNION ALL
                SELECT 'noindex', url, title, canonical FROM urls WHERE {IS_GOOD_PAGE} AND {IS_SHOWN} AND noindex
                UNION ALL
                SELECT 'no_description', url, title, canonical FROM urls WHERE {_HAS_HEAD} AND description IS NULL
                UNION ALL
                SELECT 'no_h1', url, title, canonical FROM without_h1 JOIN urls USING (id)
            )
            ORDER BY
                CASE problem
                    WHEN 'bad_canonical' THEN 1
                    WHEN 'no_title' THEN 2
                    WHEN 'noindex' THEN 3
                    WHEN 'canonical' THEN 4
                    WHEN 'no_description' THEN 5
                    WHEN 'no_h1' THEN 6
                END,
                url""",
        needs_markup=True,
        needs_targets=True,
    ),
    ReportKind(
        name="images",
        title="Images without alt text",
        about="Images that have no alt attribute, and are neither hidden nor marked as decoration.",
        problems=("no_alt",),
        sql=f"SELECT url, 'no_alt' AS problem, links FROM {linked_urls(Topic.NO_ALT)} ORDER BY links DESC, url",
        link_topic=Topic.NO_ALT,
        needs_markup=True,
    ),
    ReportKind(
        name="slow",
        title="Slow pages",
        about="Pages that took long to fetch.",
        sql="""
            SELECT url, round(seconds, 3) AS seconds, status, size FROM urls
            WHERE is_page AND urls.seconds >= :slower_than
            ORDER BY urls.seconds DESC, url""",
    ),
)
