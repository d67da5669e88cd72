"""A crawl of a site that `--replaces` another: which pages the old site had, and where each is looked for now."""

from collections.abc import Iterator

from crawler.core.options import Options
from crawler.core.records import UrlRow
from crawler.models import crawls, pages, scans, seeds, sites
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.normaliser import Normaliser
from crawler.rules.twins import moved_to
from crawler.rules.urls import site_name_of

MOST_SITES = 100  # Of the old crawl.
_PAGES_AT_A_TIME = 500


class Counterparts:
    """Gives the URL at which the new site should answer for an old page."""

    def __init__(self, db: Session, crawl: Crawl) -> None:
        self._normalise = Normaliser.of(Options.model_validate(crawl.options))
        seeded = sites.seeded(db, crawl.id, MOST_SITES)
        in_force = seeds.roots_among(db, crawl.id, [site.origin for site in seeded])

        # A seed that only forwards to its https or www form gives no page. That form comes first, and is the site.
        self._origins: dict[str, str] = {}  # By their names.
        for site in seeded:
            if site.origin in in_force:
                self._origins.setdefault(site_name_of(f"{site.origin}/"), site.origin)
        self.main_origin = next(iter(self._origins.values()), None)

    def of(self, old_url: str) -> str:
        """It has the same path. It is on the first seed's site, unless an alias or a seed says that it is another."""
        assert self.main_origin
        url = self._normalise(old_url)
        return moved_to(url, self._origins.get(site_name_of(url), self.main_origin))


def old_crawl_of(db: Session, crawl: Crawl) -> Crawl | None:
    """The crawl that this one replaces. None if there is none, or it has been deleted."""
    name = crawl.options.get("replaces")
    return crawls.named(db, name) if name else None


def old_site_names(db: Session, crawl: Crawl) -> set[str]:
    """The old crawl's sites, less those on which the new site is itself. They are named as by `site_name_of`."""
    old_crawl = old_crawl_of(db, crawl)
    if not old_crawl:
        return set()
    names = {site_name_of(f"{origin}/") for origin in sites.with_pages(db, old_crawl.id, MOST_SITES)}
    spellings = [f"{scheme}://{www}{name}" for name in names for scheme in ("http", "https") for www in ("", "www.")]
    seeded = {site_name_of(f"{origin}/") for origin in seeds.roots_among(db, crawl.id, spellings)}
    return names - seeded


def depth_after_redirect(options: Options, row: UrlRow, target: str) -> int | None:
    """A seed's target is a seed too. But where a site stands in for another, one elsewhere is only a link."""
    stands_in = options.replaces or options.alias
    if stands_in and row.depth == 0 and site_name_of(target) != site_name_of(row.url):
        return row.link_depth
    return row.depth


def site_pages(database: Database, crawl_id: int, *, with_content: bool) -> Iterator[list[tuple[UrlRow, PageVersion]]]:
    """The pages that a crawl has now, in chunks. A chunk may be empty."""
    for rows in scans.urls(database, crawl_id, _PAGES_AT_A_TIME):
        rows = [row for row in rows if row.is_site_page]
        live = database.read(pages.live, [row.url_id for row in rows], with_content=with_content)
        yield [(row, live[row.url_id]) for row in rows if row.url_id in live]
