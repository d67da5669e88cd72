"""Find a baseline's site in the present crawl, though a preview has another scheme, host or port each time.

A baseline does not name its site, and a finding may be about an outside URL. But only the site's own pages are read, so
those that link to a finding show where it was.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from urllib.parse import quote

from crawler.features.audit.findings import Finding
from crawler.features.audit.identity import linking_pages_of, subjects_of
from crawler.features.audit.schema import IS_GOOD_PAGE
from crawler.features.audit.survey.survey import Survey
from crawler.rules.urls import is_web, origin_of, path_and_query

_MOST_SITES = 10  # A crawl of more is a list of sites, and no preview.
_END_OF_ORIGIN = r"(?![\w.-]|(?::|%3A)\d)"


class Moves:
    """The origins of a baseline's own pages, and those that stand for them now."""

    def __init__(self, baseline: Iterable[Finding], survey: Survey) -> None:
        moved = _pair_origins(baseline, survey)
        self._new_origins = set(moved.values())
        self._replacements = _replacements_of(moved)
        self._pattern = re.compile(f"(?:{'|'.join(map(re.escape, self._replacements))}){_END_OF_ORIGIN}")

    def now(self, url: str) -> str:
        """A URL of the baseline, as the present crawl would have it."""
        if not self._replacements:
            return url
        return self._pattern.sub(lambda origin: self._replacements[origin[0]], url)

    def was_outside(self, url: str) -> bool:
        """Whether it was another site's URL, though the site has since taken that address."""
        return is_web(url) and origin_of(url) in self._new_origins


def home_origin(survey: Survey) -> str | None:
    """The origin of the first seed that gave a page. URLs on it are shown as paths."""
    sql = f"SELECT url FROM urls WHERE {IS_GOOD_PAGE} AND depth = 0 ORDER BY id LIMIT 1"
    seed = survey.db.execute(sql).fetchone()
    return origin_of(seed[0]) if seed else None


def _own_origins(survey: Survey) -> list[str]:
    """Those of the crawl's pages and seeds, with the largest site first. Of a long list, only a few."""
    sql = f"""
        SELECT url FROM urls WHERE ({IS_GOOD_PAGE}) OR (is_page AND is_seed)
        GROUP BY site ORDER BY sum(is_good) DESC, min(id) LIMIT {_MOST_SITES + 1}"""
    return [origin_of(url) for (url,) in survey.db.execute(sql) if is_web(url)]


def _pair_origins(baseline: Iterable[Finding], survey: Survey) -> dict[str, str]:
    """One to one. An origin that has not moved is left out, and the others go by the paths that they share."""
    present = _own_origins(survey)
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for finding in baseline:
        for url in filter(is_web, _own_urls(finding, present)):
            paths[origin_of(url)].add(path_and_query(url))
    if len(present) > _MOST_SITES or len(paths) > _MOST_SITES:
        return {}

    def shared_paths(pair: tuple[str, str]) -> int:
        old, new = pair
        sql = "SELECT count(*) FROM urls WHERE url = ?"
        return sum(survey.db.execute(sql, [new + path]).fetchone()[0] for path in paths[old])

    pairs = [(old, new) for old in paths for new in present if old not in present and new not in paths]
    moved: dict[str, str] = {}
    for old, new in sorted(pairs, key=shared_paths, reverse=True):
        if old not in moved and new not in moved.values():
            moved[old] = new
    return moved


def _own_urls(finding: Finding, present: Collection[str]) -> list[str]:
    """The URLs in a finding that must have been on the crawled site."""
    pages = linking_pages_of(finding)
    if pages:
        return pages
    subjects = subjects_of(finding)
    if is_web(subjects[0]) and origin_of(subjects[0]) in present:
        return subjects
    # No page links to it, but the sitemap may list a URL that redirects to it from the site.
    source = finding.get("sitemap") if "linked_from" in finding else finding.get("found_on")
    return [source] if source else subjects


def _replacements_of(moved: dict[str, str]) -> dict[str, str]:
    replacements = {}
    for old, new in moved.items():
        # The site under its other scheme, as in an insecure link or a seed that redirects.
        replacements[_with_scheme("http", old)] = _with_scheme("http", new)
        replacements[_with_scheme("https", old)] = new
    for old, new in moved.items():
        replacements[old] = new
        for safe in ("", "/"):  # A link that shares a page has that page's URL in its query.
            replacements[quote(old, safe=safe)] = quote(new, safe=safe)
    return replacements


def _with_scheme(scheme: str, origin: str) -> str:
    return f"{scheme}://{origin.partition('://')[2]}"
