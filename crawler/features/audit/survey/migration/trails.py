"""Follow a URL through a crawl's stored answers, to where a browser would end up."""

from functools import cache
from typing import NamedTuple

from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.pages.bodies import stored_answer
from crawler.engine.replacement import old_site_names
from crawler.extract.markup import Markup
from crawler.extract.places import Places
from crawler.features.audit.survey.index_pages import without_index_file
from crawler.models import frontier, pages, runs, sites, twins
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.sites import Site
from crawler.rules import searchable
from crawler.rules.links import is_insecure, secured
from crawler.rules.normaliser import Normaliser
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, key_of, origin_of, path_and_query, plain_escapes
from crawler.store.base import Store

_LONGEST_TRAIL = 100
_PERMANENT = (301, 308)
_LONGEST_STUB = 500  # Characters. A page with more text is a page, even if it has a refresh.


class Hop(NamedTuple):
    """One redirect."""

    url: str  # Where it leads.
    how: str  # Such as "302".
    is_permanent: bool


class Trail(NamedTuple):
    """A URL's redirects, and what is at their end."""

    url: str
    hops: list[Hop]
    row: UrlRow | None  # None if the crawl has not asked for the last URL.
    page: PageVersion | None  # Its answer, if it gave one.
    is_loop: bool = False

    @property
    def final_url(self) -> str:
        return self.hops[-1].url if self.hops else self.url

    @property
    def has_moved(self) -> bool:
        return place_of(self.final_url).casefold() != place_of(self.url).casefold()


class StoredSite:
    """What one crawl has of its site."""

    def __init__(self, database: Database, store: Store, crawl: Crawl) -> None:
        self.database = database
        self.crawl = crawl
        self.options = Options.model_validate(crawl.options)
        self.normalise = Normaliser.of(self.options)
        self.old_site_names = database.read(old_site_names, crawl)
        self._store = store
        self._twin_origins = database.read(twins.of_crawl, crawl.id)
        self._last_complete_run = database.read(runs.last_complete, crawl.id)
        self.site_at = cache(self._site_at)

    def follow(self, url: str) -> Trail:
        trail = Trail(url, [], row=None, page=None)
        while len(trail.hops) < _LONGEST_TRAIL:
            row, page = self._answer_at(trail.final_url)
            trail = trail._replace(row=row, page=page)
            hop = self._hop_from(trail.final_url, page) if page else None
            if not hop:
                return trail
            if hop.url in [url, *(earlier.url for earlier in trail.hops)]:
                break
            trail.hops.append(hop)
        return trail._replace(is_loop=True)

    def refresh_of(self, url: str, page: PageVersion) -> Hop | None:
        """Where a page forwards to by a meta refresh, which is how static hosts redirect."""
        if page.status != 200 or page.read_meta().type != "html" or len(page.read_page_text()) > _LONGEST_STUB:
            return None
        places = self._places_of(url, page)
        if not places or not places.forwards_to or self.normalise(places.forwards_to) == url:
            return None
        # Search engines take a refresh with no delay for a permanent redirect, and any other for a temporary one.
        how = f"refresh after {places.delay:g} s"
        return Hop(self.normalise(places.forwards_to), how, is_permanent=not places.delay)

    def may_hide_refresh(self, page: PageVersion) -> bool:
        """Whether a page looks like one that only forwards, and has no stored body to show if it does."""
        content = None if self.options.keep_bodies else page.read_content()
        if not content:
            return False
        return len(content.page_text) <= _LONGEST_STUB and len({link.url for link in content.links}) == 1

    def anchors_of(self, url: str, page: PageVersion) -> set[str] | None:
        """The fragments that a page has, or None if they cannot be known."""
        meta = page.read_meta()
        if meta.type != "html" or (meta.thin and not meta.rendered):
            return None
        places = self._places_of(url, page)
        return places.names if places else None

    def is_soft_404(self, row: UrlRow, page: PageVersion) -> bool:
        site = self.site_at(origin_of(row.url))
        return searchable.is_soft_404(row, page.read_meta(), page.fingerprint, site.catch_all if site else None)

    def is_indexable(self, url: str, page: PageVersion) -> bool:
        return not page.read_meta().noindex and not self.other_canonical(url, page)

    def canonical_of(self, page: PageVersion) -> str | None:
        canonical = page.read_meta().canonical
        return self.normalise(canonical) if canonical and is_web(canonical) else None

    def other_canonical(self, url: str, page: PageVersion) -> str | None:
        """The page's canonical URL, if that has another path. A preview's names the live host."""
        canonical = self.canonical_of(page)
        return canonical if canonical and place_of(canonical) != place_of(url) else None

    def _places_of(self, url: str, page: PageVersion) -> Places | None:
        stored = stored_answer(self._store, self.options, page)
        return Markup(url, stored.headers, stored.body).places() if stored else None

    def _site_at(self, origin: str) -> Site | None:
        return self.database.read(sites.at, self.crawl.id, origin)

    def _answer_at(self, url: str) -> tuple[UrlRow | None, PageVersion | None]:
        """A file may have a row as a page that was skipped, and another as a link that was tested."""
        site = self.site_at(origin_of(url)) if is_web(url) else None
        if not site:
            return None, None
        url_ids = [UrlId(site.id, key_of(url, kind)) for kind in (Kind.PAGE, Kind.CHECK)]
        rows = [row for row in self.database.read(frontier.read, url_ids) if row.run >= self._last_complete_run]
        row = min(rows, key=lambda row: (row.state == State.SKIPPED, row.kind), default=None)
        if not row or row.state != State.DONE:
            return row, None
        return row, self.database.read(pages.latest, [row.url_id]).get(row.url_id)

    def _hop_from(self, url: str, page: PageVersion) -> Hop | None:
        hop = self.refresh_of(url, page)
        if page.redirect_to:
            hop = Hop(page.redirect_to, str(page.status), is_permanent=page.status in _PERMANENT)
        if not hop or not is_web(hop.url) or self._answer_at(hop.url)[0]:
            return hop
        # The crawl follows a redirect to its own http form, or to its twin, on its own origin.
        target = secured(hop.url) if is_insecure(hop.url, origin_of(url)) else hop.url
        return hop._replace(url=as_recorded(target, self._twin_origins))


def place_of(url: str) -> str:
    """A URL's path and query, the same for /a, /a/, /a.html and /a/index.html."""
    path, separator, query = plain_escapes(path_and_query(without_index_file(url))).partition("?")
    return path.removesuffix("/").removesuffix(".html") + separator + query
