"""Find the page of the new site that is most like an old one."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from crawler.core.records import UrlId, UrlRow
from crawler.engine.replacement import site_pages
from crawler.features.audit.survey.migration.likeness import Profile, Rarity, Text, key_terms, similarity
from crawler.features.audit.survey.migration.trails import StoredSite, place_of
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.rules.urls import without_query

_SAMPLE_SIZE = 200  # Pages of each site. They come in the order of their keys, which are hashes.
_MOST_PAGES_WITH_TERM = 200  # A commoner term is no key to any page.
_CANDIDATES = 8
_FEWEST_STOCK_COPIES = 3  # A real page often has two addresses.
_LEAST_SIMILARITY = 0.15
_DEFERRING = 0.9  # Of two copies, this prefers the one that search engines list.


class Match(NamedTuple):
    """A page of the new site, and how like the old one it is."""

    url: str
    similarity: float
    page: PageVersion


class Matcher:
    """It indexes the new site only when it must, which it need not for a migration without faults."""

    def __init__(self, db: sqlite3.Connection, old_site: StoredSite, new_site: StoredSite) -> None:
        self._db = db
        self._old_site = old_site
        self._new_site = new_site
        self._is_indexed = False

    def profile(self, url: str, page: PageVersion) -> Profile:
        return self._rarity.profile(_text_of(url, page))

    def title_words(self, page: PageVersion) -> set[str]:
        return self._rarity.title_words(page.title or "")

    def is_stock(self, row: UrlRow, page: PageVersion) -> bool:
        """Whether the new site gives this page for paths that it does not know. Such a page may name the path."""
        if self._count_paths("fingerprint", page.page_fingerprint) >= _FEWEST_STOCK_COPIES:
            return True
        return row.is_recheck and self._count_paths("title", page.title) > 1

    def best(self, profile: Profile) -> Match | None:
        """None if no page is much like it."""
        matches = []
        for url, page in self._candidates(profile):
            score = similarity(profile, self.profile(url, page))
            if not self._new_site.is_indexable(url, page):
                score *= _DEFERRING
            matches.append(Match(url, round(score, 2), page))
        best = min(matches, key=lambda match: (-match.similarity, len(match.url), match.url), default=None)
        return best if best and best.similarity >= _LEAST_SIMILARITY else None

    @cached_property
    def _rarity(self) -> Rarity:
        return Rarity(_sample_of(self._old_site), _sample_of(self._new_site))

    def _count_paths(self, column: str, value: object) -> int:
        """How many paths have a page with this value. It stops at as many as a stock page has."""
        self._index_new_site()
        sql = f"SELECT count(*) FROM (SELECT DISTINCT path FROM new_pages WHERE {column} = ? LIMIT ?)"
        count: int = self._db.execute(sql, [value, _FEWEST_STOCK_COPIES]).fetchone()[0]
        return count

    def _candidates(self, profile: Profile) -> Iterator[tuple[str, PageVersion]]:
        """The pages that share the most key terms with it, where a rare term counts for more."""
        self._index_new_site()
        votes: Counter[int] = Counter()
        for term in key_terms(profile):
            rows = self._db.execute("SELECT page FROM key_terms WHERE term = ? LIMIT ?", [term, _MOST_PAGES_WITH_TERM])
            numbers = [number for (number,) in rows]
            if len(numbers) < _MOST_PAGES_WITH_TERM:
                votes.update(dict.fromkeys(numbers, _MOST_PAGES_WITH_TERM // max(len(numbers), 1)))

        urls = {}
        for number in sorted(votes, key=lambda number: (-votes[number], number))[:_CANDIDATES]:
            sql = "SELECT url, site, key FROM new_pages WHERE rowid = ?"
            url, site, key = self._db.execute(sql, [number]).fetchone()
            urls[UrlId(site, key)] = url
        for url_id, page in self._new_site.database.read(pages.live, urls).items():
            yield urls[url_id], page

    def _index_new_site(self) -> None:
        if self._is_indexed:
            return
        db = self._db
        db.execute("CREATE TABLE new_pages (url, site, key, path, fingerprint, title)")
        db.execute("CREATE TABLE key_terms (term, page)")
        for row, page in _pages_of(self._new_site):
            if not self._is_destination(row, page):
                continue
            path = place_of(without_query(row.url))
            values = [row.url, page.site_id, page.key, path, page.page_fingerprint, page.title]
            number = db.execute("INSERT INTO new_pages VALUES (?, ?, ?, ?, ?, ?)", values).lastrowid
            terms = key_terms(self.profile(row.url, page))
            db.executemany("INSERT INTO key_terms VALUES (?, ?)", ((term, number) for term in terms))
        db.execute("CREATE INDEX key_terms_term ON key_terms (term, page)")
        db.execute("CREATE INDEX new_pages_fingerprint ON new_pages (fingerprint)")
        db.execute("CREATE INDEX new_pages_title ON new_pages (title)")
        self._is_indexed = True

    def _is_destination(self, row: UrlRow, page: PageVersion) -> bool:
        """A page that has since failed, or that only forwards to another, is no place to send anyone."""
        if (row.status or 0) >= 300 or self._new_site.is_soft_404(row, page):
            return False
        return not self._new_site.refresh_of(row.url, page)


def _pages_of(site: StoredSite) -> Iterator[tuple[UrlRow, PageVersion]]:
    for chunk in site_pages(site.database, site.crawl.id, with_content=True):
        yield from chunk


def _sample_of(site: StoredSite) -> Iterator[Text]:
    """Copies of one text count once. A catch-all would otherwise make the home page's words look like the template."""
    fingerprints = set()
    for row, page in islice(_pages_of(site), _SAMPLE_SIZE):
        if page.fingerprint not in fingerprints:
            fingerprints.add(page.fingerprint)
            yield _text_of(row.url, page)


def _text_of(url: str, page: PageVersion) -> Text:
    return Text(url, page.title or "", page.read_page_text())
