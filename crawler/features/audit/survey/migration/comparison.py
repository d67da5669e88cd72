"""Compare each page of the old site with what the new one gives for it, and fill the table `migration`."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.engine.replacement import MOST_SITES, Counterparts, old_crawl_of, site_pages
from crawler.features.audit.survey.migration.anchors import LinkedAnchors
from crawler.features.audit.survey.migration.content import ContentJudge, Fault, OldPage
from crawler.features.audit.survey.migration.coverage import Coverage, Untested
from crawler.features.audit.survey.migration.matches import Matcher
from crawler.features.audit.survey.migration.trails import StoredSite, Trail, place_of
from crawler.features.audit.survey.migration.verdicts import Judge
from crawler.models import sites
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.store.base import Store


class _Row(NamedTuple):
    """A row of the table."""

    url: str
    problem: str
    status: int | None
    final_url: str | None
    suggestion: str | None
    similarity: float | None
    detail: str | None
    old_url: str


def compare_with_old_site(db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl) -> Coverage:
    old_site = StoredSite(database, store, _old_crawl(database, crawl))
    new_site = StoredSite(database, store, crawl)
    # Old pages may share a new URL, as do those of one path by http and by https.
    db.execute(f"CREATE TABLE migration ({', '.join(_Row._fields)}, UNIQUE (url, problem))")
    db.execute("CREATE TABLE found_again (url PRIMARY KEY) WITHOUT ROWID")  # Those that were wholly tested.
    counterparts = database.read(Counterparts, crawl)
    if not counterparts.main_origin:
        raise UsageError(f"The crawl {crawl.name!r} has not begun, so there is nothing to compare yet.")

    matcher = Matcher(db, old_site, new_site)
    anchors = LinkedAnchors(db, old_site, new_site)
    content = ContentJudge(old_site, new_site, matcher, home=_home_of(new_site, counterparts.main_origin))
    judge = Judge(old_site, new_site, content, anchors)
    insert = f"INSERT OR IGNORE INTO migration VALUES ({', '.join('?' for _ in _Row._fields)})"
    coverage = Coverage(database, old_site.crawl)
    for old in _old_pages(old_site):
        coverage.pages += 1
        trail = new_site.follow(counterparts.of(old.url))
        loss = judge.loss(old, trail)
        if isinstance(loss, Fault):
            db.execute(insert, _row_for_loss(old, trail, loss, matcher, content))
            continue
        flaws = list(judge.flaws(old, trail))
        faults = [flaw for flaw in flaws if isinstance(flaw, Fault)]
        db.executemany(insert, _rows_for_flaws(old, trail, faults))
        untested = loss or next((flaw for flaw in flaws if isinstance(flaw, Untested)), None)
        if untested:
            coverage.untested[untested] += 1
        else:
            db.execute("INSERT OR IGNORE INTO found_again VALUES (?)", [trail.url])
    return coverage


def _old_crawl(database: Database, crawl: Crawl) -> Crawl:
    if "replaces" not in crawl.options:
        raise UsageError(f"The crawl {crawl.name!r} replaces no other. Crawl the new site with --replaces OLD-CRAWL.")
    old_crawl = database.read(old_crawl_of, crawl)
    if not old_crawl:
        raise UsageError(f"The crawl {crawl.options['replaces']!r}, which {crawl.name!r} replaces, has been deleted.")
    return old_crawl


def _home_of(site: StoredSite, origin: str) -> Trail:
    """The root of the origin. For a site in a folder, whose crawl never asks for that, it is the seed's page."""
    root = site.follow(f"{origin}/")
    seeded = site.site_at(origin)
    seed_page = seeded.read_seed_page() if seeded else None
    return site.follow(seed_page.url) if seed_page and not root.page else root


def _old_pages(site: StoredSite) -> Iterator[OldPage]:
    seeded = site.database.read(sites.seeded, site.crawl.id, limit=MOST_SITES)
    homes = [_home_of(site, each.origin) for each in seeded]
    home_places = {"", *(place_of(home.final_url) for home in homes)}
    home_texts = {home.page.page_fingerprint for home in homes if home.page and home.page.read_page_text()}
    for chunk in site_pages(site.database, site.crawl.id, with_content=True):
        for row, page in chunk:
            if site.is_soft_404(row, page):
                continue
            # A page that only forwarded stands for the one that it led to.
            content = site.follow(row.url).page if site.refresh_of(row.url, page) else page
            if content and content.is_good:
                is_home = place_of(row.url) in home_places or content.page_fingerprint in home_texts
                yield OldPage(row.url, content, is_home)


def _row_for_loss(old: OldPage, trail: Trail, loss: Fault, matcher: Matcher, content: ContentJudge) -> _Row:
    row = _row_for(old, trail, loss)
    match = matcher.best(matcher.profile(old.url, old.page))
    if not match or match.url in (trail.url, trail.final_url):
        return row
    if content.is_home(match.url) and not old.is_home:  # That redirect would be a finding too.
        return row
    return row._replace(suggestion=match.url, similarity=match.similarity)


def _rows_for_flaws(old: OldPage, trail: Trail, flaws: list[Fault]) -> list[_Row]:
    """A redirect map must name a path once, so only the first row says where a bad redirect should lead."""
    rows = [_row_for(old, trail, flaw) for flaw in flaws]
    if rows and rows[0].problem in ("temporary", "chain"):
        rows[0] = rows[0]._replace(suggestion=trail.final_url)
    return rows


def _row_for(old: OldPage, trail: Trail, fault: Fault) -> _Row:
    return _Row(
        url=f"{trail.url}#{fault.fragment}" if fault.fragment else trail.url,
        problem=fault.problem,
        status=trail.row.status if trail.row else None,
        final_url=trail.final_url if trail.hops else None,
        suggestion=None,
        similarity=None,
        detail=fault.detail,
        old_url=old.url,
    )
