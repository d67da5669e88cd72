"""The report on the links between a page's versions in several languages."""

from crawler.features.audit.kinds.base import ReportKind, worst_first

_PROBLEMS = (
    "no_return_link",
    "bad_language",
    "language_conflict",
    "alternate_redirects",
    "alternate_not_indexed",
    "no_self_reference",
)

# A page may be named by its own URL or by its canonical one.
_NAMES_OF_PAGE = "(without_index_file(page.url), without_index_file(coalesce(page.canonical, page.url)))"
# A canonical URL that is no page of the crawl may be the production address of the very same page.
_TARGET_DEFERS = """EXISTS (
    SELECT 1 FROM urls other
    WHERE other.url = target.canonical AND other.is_page
    AND without_index_file(other.url) != without_index_file(target.url))"""

# x-default often names a page that only picks a language, so it may redirect, and need not link back.
_PROBLEM_OF_LINK = f"""CASE
    WHEN NOT is_language_tag(language) THEN 'bad_language'
    WHEN EXISTS (
        SELECT 1 FROM targets other
        WHERE other.source = targets.source AND other.url != targets.url
        AND lower(other.language) = lower(targets.language)
    ) THEN 'language_conflict'
    WHEN lower(language) = 'x-default' OR target.problem IS NOT NULL THEN NULL
    WHEN target.redirect_to IS NOT NULL THEN 'alternate_redirects'
    WHEN NOT coalesce(target.is_good AND target.type = 'html', FALSE) OR target.id = page.id THEN NULL
    WHEN (target.noindex AND NOT page.noindex) OR {_TARGET_DEFERS} THEN 'alternate_not_indexed'
    WHEN without_index_file(target.url) IN {_NAMES_OF_PAGE} OR target.url IN (SELECT url FROM unread_pages) THEN NULL
    WHEN NOT EXISTS (
        SELECT 1 FROM return_links back
        WHERE back.url = without_index_file(target.url) AND back.target IN {_NAMES_OF_PAGE}
    ) THEN 'no_return_link'
END"""

# One that names no page of the crawl may be a preview, which names itself by its production address.
_LACKS_SELF_REFERENCE = f"""
    EXISTS (
        SELECT 1 FROM targets JOIN urls target USING (url)
        WHERE source = page.id AND language IS NOT NULL AND target.host = page.host)
    AND NOT EXISTS (
        SELECT 1 FROM return_links own
        WHERE own.url = without_index_file(page.url) AND own.target IN {_NAMES_OF_PAGE})"""

HREFLANG = ReportKind(
    name="hreflang",
    title="Languages",
    about="Faults in the hreflang links between a page's versions in several languages.",
    problems=_PROBLEMS,
    sql=f"""
        SELECT * FROM (
            SELECT {_PROBLEM_OF_LINK} AS problem, page.url, language AS hreflang, targets.url AS target
            FROM targets JOIN urls page ON page.id = source LEFT JOIN urls target ON target.url = targets.url
            WHERE language IS NOT NULL
            UNION ALL
            SELECT 'no_self_reference', url, NULL, NULL FROM urls page WHERE {_LACKS_SELF_REFERENCE}
        )
        WHERE problem IS NOT NULL
        ORDER BY {worst_first("problem", _PROBLEMS)}, url, hreflang, target""",
    needs_targets=True,
)
