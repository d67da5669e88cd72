"""The reports on a site's links."""

from crawler.features.audit.kinds.base import (
    FAILS_OR_REDIRECTS,
    IS_REDIRECT_TARGET,
    ITSELF_AND_REDIRECTS_TO_IT,
    LISTING_SITEMAP,
    REDIRECTS,
    ReportKind,
    linked_urls,
)
from crawler.features.audit.kinds.hreflang import HREFLANG
from crawler.features.audit.schema import Topic

_LINKING_PAGES = f"""(
    SELECT count(DISTINCT source) FROM links
    WHERE topic = '{Topic.BROKEN}' AND url IN {ITSELF_AND_REDIRECTS_TO_IT})"""

LINK_KINDS = (
    ReportKind(
        name="broken",
        title="Broken links",
        about="URLs that are malformed or give an error or no answer, files that are none, and missing fragments.",
        problems=("missing", "error", "malformed", "not_a_file", "soft_404", "fragment", "refused"),
        sql=f"""
            SELECT * FROM (
                SELECT url, status, problem, error, {LISTING_SITEMAP} AS sitemap, {_LINKING_PAGES} AS links
                FROM urls WHERE problem IS NOT NULL AND url NOT IN (SELECT url FROM bad_links)
                UNION ALL
                SELECT url, status, problem, error, NULL, {_LINKING_PAGES} FROM bad_links urls
                UNION ALL
                SELECT url, 200, 'fragment', NULL, NULL, links FROM {linked_urls(Topic.FRAGMENT)}
            )
            ORDER BY problem = 'refused', problem = 'fragment', problem = 'soft_404', links DESC, url""",
        link_topic=Topic.INLINK,
        needs_links_to=FAILS_OR_REDIRECTS,
        needs_targets=True,
        needs_fragments=True,
        drops_stale_problems=True,
    ),
    ReportKind(
        name="redirects",
        title="Redirects",
        about="Loops, chains, and links that could point straight at their page.",
        problems=("loop", "broken", "chain", "redirect"),
        sql=f"""
            SELECT * FROM (
                SELECT
                    redirects.url,
                    urls.status,
                    CASE
                        WHEN is_loop THEN 'loop'
                        WHEN last.problem != 'refused' THEN 'broken'
                        WHEN hops > 1 THEN 'chain'
                        ELSE 'redirect'
                    END AS problem,
                    final AS final_url,
                    last.status AS final_status,
                    hops,
                    chain,
                    (
                        SELECT count(DISTINCT source) FROM links
                        WHERE topic = '{Topic.INLINK}' AND url = redirects.url
                    ) AS links
                FROM redirects
                JOIN urls USING (url)
                LEFT JOIN urls last ON last.url = final
                WHERE links OR urls.in_sitemap OR (urls.is_seed AND (is_loop OR NOT {IS_REDIRECT_TARGET}))
            )
            ORDER BY problem != 'loop', problem != 'broken', hops DESC, links DESC, url""",
        link_topic=Topic.INLINK,
        needs_links_to=REDIRECTS,
    ),
    ReportKind(
        name="insecure",
        title="Insecure links",
        about="Links from an https page to plain http.",
        sql=f"""
            SELECT url, kind, links FROM {linked_urls(Topic.INSECURE)}
            ORDER BY kind GLOB 'external*', links DESC, url""",
        link_topic=Topic.INSECURE,
    ),
    HREFLANG,
)
