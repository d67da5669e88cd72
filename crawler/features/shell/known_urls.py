"""What a crawl has of one URL: its row, its stored page, and the session with which it would ask for it."""

from typing import NamedTuple

from crawler.core.credentials import signed_in
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind, Seeded
from crawler.engine.pages.bodies import decode_response
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.hook_output import page_for_hook
from crawler.engine.pages.parse import parse_page
from crawler.engine.pages.provenance import Provenance, look_up_provenance
from crawler.extract.page import Page
from crawler.models import cookies, frontier, pages, sites, twins
from crawler.models.crawls import Crawl
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.jars import jar_for
from crawler.rules.normaliser import Normaliser
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, key_of, origin_of
from crawler.store.base import Store
from crawler.store.warc import read_response


class KnownUrl(NamedTuple):
    """A URL of a crawl, at the end of the redirects that the crawl has stored."""

    row: UrlRow
    provenance: Provenance
    version: PageVersion | None  # Its last good answer.


class CrawlSession(NamedTuple):
    """How a crawl stands with one origin."""

    is_trusted: bool = False  # The crawl sends its credentials there.
    cookies: tuple[str, ...] = ()


def find_url(db: Session, crawl: Crawl, url: str) -> KnownUrl | None:
    options = Options.model_validate(crawl.options)
    normalise = Normaliser.of(options)
    twin_origins = twins.of_crawl(db, crawl.id)

    for _ in range(options.max_redirects + 1):
        url = normalise(url)
        row = _row_of(db, crawl, url) or _row_of(db, crawl, as_recorded(url, twin_origins))
        if not row:
            return None
        latest = pages.latest(db, [row.url_id], with_content=False)
        live = pages.live_from_latest(db, latest, with_content=False).get(row.url_id)
        target = latest[row.url_id].redirect_to if latest else None
        if live or not target or not is_web(target):
            return KnownUrl(row, look_up_provenance(db, crawl.id, [row])[row.url_id], live)
        url = target
    return None


def _row_of(db: Session, crawl: Crawl, url: str) -> UrlRow | None:
    site_ids = sites.find(db, crawl.id, [origin_of(url)]).values()
    rows = frontier.read(db, [UrlId(site_id, key_of(url)) for site_id in site_ids])
    return rows[0] if rows else None


def session_for(db: Session, crawl: Crawl, origin: str) -> CrawlSession:
    known_sites = sites.get(db, sites.find(db, crawl.id, [origin]).values())
    is_trusted = any(site.seeded >= Seeded.UPGRADED for site in known_sites.values())
    jar = jar_for(origin, signed=is_trusted and signed_in(Options.model_validate(crawl.options)))
    return CrawlSession(is_trusted, tuple(cookie.line for cookie in cookies.load(db, crawl.id, [jar])))


def stored_page(store: Store, options: Options, known: KnownUrl, version: PageVersion) -> Page | None:
    """A stored answer as a hook would get it. None if its body was not kept, or cannot be read."""
    try:
        response = read_response(store.get(version.segment, version.start, version.length) or b"")
        headers = Headers(response.head)
        decoded, _ = decode_response(options, Kind.PAGE, response, headers, is_download=known.row.is_download)
        parsed = parse_page(ExtractionConfig(options), known.row, response, headers, decoded, tick=lambda: None)
    except (UnusableError, ValueError):
        return None
    return page_for_hook(known.row, parsed, version.status, headers, decoded.body, known.provenance)
