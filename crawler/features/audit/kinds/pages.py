"""The reports on a site's pages."""

from crawler.features.audit.kinds.base import IS_REDIRECT_TARGET, ReportKind
from crawler.features.audit.schema import IS_GOOD_PAGE, IS_HTML_PAGE, WAS_FETCHED, Topic

_CANONICAL_IS_BAD = """EXISTS (
    SELECT 1 FROM urls other
    WHERE other.url = urls.canonical AND (problem IS NOT NULL OR redirect_to IS NOT NULL))"""

PAGE_KINDS = (
    ReportKind(
        name="orphans",
        title="Orphans",
        about="Pages that a sitemap lists and no other page links to.",
        sql=f"""
            SELECT url, status, title, found_on AS sitemap FROM urls
            WHERE in_sitemap AND is_page AND {WAS_FETCHED}
            AND NOT EXISTS (SELECT 1 FROM links WHERE topic = '{Topic.INLINK}' AND url = urls.url AND source != urls.id)
            AND NOT {IS_REDIRECT_TARGET}
            ORDER BY url""",
        needs_links_to="in_sitemap",
    ),
    ReportKind(
        name="duplicates",
        title="Duplicates",
        about="Pages with the same text, or the same title.",
        problems=("content", "title"),
        # The column `urls` has what the pages share. `Findings` puts the list of those pages in its place.
        sql=f"""
            SELECT 'content' AS same, min(title) AS title, count(*) AS pages, fingerprint AS urls FROM urls
            WHERE {IS_GOOD_PAGE} AND fingerprint IS NOT NULL
            GROUP BY fingerprint HAVING pages > 1
            UNION ALL
            SELECT 'title', title, count(*) AS pages, title FROM urls
            WHERE {IS_GOOD_PAGE} AND title IS NOT NULL
            GROUP BY title HAVING pages > 1
            ORDER BY same, pages DESC, title""",
    ),
    ReportKind(
        name="metadata",
        title="Metadata",
        about="Missing titles and descriptions, canonical links that lead elsewhere, and noindex.",
        problems=("bad_canonical", "no_title", "noindex", "canonical", "no_description"),
        sql=f"""
            SELECT * FROM (
                SELECT 'no_title' AS problem, url, title, canonical FROM urls WHERE {IS_HTML_PAGE} AND title IS NULL
                UNION ALL
                SELECT CASE WHEN {_CANONICAL_IS_BAD} THEN 'bad_canonical' ELSE 'canonical' END, url, title, canonical
                FROM urls WHERE {IS_HTML_PAGE} AND canonical != url
                UNION ALL
                SELECT 'noindex', url, title, canonical FROM urls WHERE {IS_GOOD_PAGE} AND noindex
                UNION ALL
                SELECT 'no_description', url, title, canonical FROM urls WHERE {IS_HTML_PAGE} AND NOT has_description
            )
            ORDER BY
                CASE problem
                    WHEN 'bad_canonical' THEN 1
                    WHEN 'no_title' THEN 2
                    WHEN 'noindex' THEN 3
                    WHEN 'canonical' THEN 4
                    WHEN 'no_description' THEN 5
                END,
                url""",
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
