"""Say which canonical and hreflang targets a report could not judge."""

import sqlite3
from collections.abc import Iterator

from crawler.core.options import Options
from crawler.features.audit.schema import IS_GOOD_PAGE

_CANONICALS = "SELECT url FROM targets WHERE language IS NULL"
_ALTERNATES = "SELECT url FROM targets WHERE language IS NOT NULL"

# By the kind of report: what it calls its targets, and their URLs.
_TARGETS = {
    "broken": ("Canonical and hreflang targets", "SELECT url FROM targets"),
    "metadata": ("Canonical targets", _CANONICALS),
    "hreflang": ("Targets of hreflang", _ALTERNATES),
}
# The problems that they may hide. A kind that is not here may have any.
HIDDEN_PROBLEMS = {"broken": ("missing", "error", "soft_404"), "metadata": ("bad_canonical",)}


def untested_targets(kind: str, db: sqlite3.Connection, options: Options) -> Iterator[str]:
    """A sentence for each sort of target that the report of this kind has not tested, with its remedy."""
    if kind not in _TARGETS:
        return
    name, targets = _TARGETS[kind]
    own, outside = _count_untested(db, targets)
    if own:
        has_option = options.check_files or options.check_external
        remedy = "The run has not got that far." if has_option else "Crawl with --check-files for that."
        yield f"{name} that nothing links to were not tested: {own:,}. {remedy}"
    if outside:
        remedy = "The run has not got that far." if options.check_external else "Crawl with --check-external for that."
        yield f"{name} on other sites were not tested: {outside:,}. {remedy}"
    if kind == "hreflang":
        yield from _unread_pages(db, options)


def _count_untested(db: sqlite3.Connection, targets: str) -> tuple[int, int]:
    """How many have no row, on the crawl's own hosts and on others. Those that a rule refused are in `skipped`."""
    sql = f"""
        SELECT count(*), count(CASE WHEN host_of_url(url) IN (SELECT host FROM urls WHERE {IS_GOOD_PAGE}) THEN 1 END)
        FROM (SELECT DISTINCT url FROM ({targets}))
        WHERE url NOT IN (SELECT url FROM urls) AND host_of_url(url) IS NOT NULL
        AND why_malformed(url) IS NULL AND NOT is_excluded(url)"""
    total, own = db.execute(sql).fetchone()
    return own, total - own


def _unread_pages(db: sqlite3.Connection, options: Options) -> Iterator[str]:
    sql = f"""
        SELECT count(*) FROM unread_pages JOIN urls USING (url)
        WHERE is_page OR url IN ({_ALTERNATES})"""
    (count,) = db.execute(sql).fetchone()
    if count:
        remedy = "" if options.keep_bodies else " Crawl with --keep-bodies for that."
        yield f"Pages whose hreflang could not be read: {count:,}.{remedy}"
