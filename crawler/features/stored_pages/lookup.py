"""Find what a crawl has stored of one URL."""

from typing import NamedTuple

from crawler.api.typed_paths import on_own_site
from crawler.core.errors import NotFoundError
from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind
from crawler.engine.pages.records import Record, look_up, records_of, request_id
from crawler.models import frontier, pages, sites, twins
from crawler.models.crawls import Crawl
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS, id_rows
from crawler.rules.hook_requests import URL_BYTES
from crawler.rules.normaliser import Normaliser
from crawler.rules.seeds import read_seed
from crawler.rules.twins import as_recorded
from crawler.rules.urls import key_of, origin_of

_MOST_REQUESTS_READ = 50_000


class StoredUrl(NamedTuple):
    """A URL of a crawl, with its answers."""

    row: UrlRow
    record: Record  # Without content.
    versions: list[PageVersion]  # Without content, the newest first.
    shown: PageVersion | None  # One of those, with its content.

    @property
    def is_removed(self) -> bool:
        """Whether it has been a page of its site, and is none now."""
        was_page = self.row.kind == Kind.PAGE and any(page.is_good for page in self.versions)
        return was_page and all(page.until is not None for page in self.versions)


def absolute_url(db: Session, crawl_id: int, typed: str) -> str:
    """The URL that a person means by a URL or a path. Raises UsageError if there is none."""
    return read_seed(on_own_site(db, crawl_id, typed) or typed).partition("#")[0]


def find_stored(db: Session, crawl: Crawl, url: str, *, request: str, version: int | None) -> StoredUrl | None:
    """None if the crawl does not know the URL. `request` is the id of a hook's request for it, if that is wanted.

    With no `version`, its last good answer is shown, or else its last.
    """
    options = Options.model_validate(crawl.options)
    normalised = Normaliser.of(options)(url)
    spellings = dict.fromkeys([url, normalised, as_recorded(normalised, twins.of_crawl(db, crawl.id))])
    rows = [row for spelling in spellings for row in _rows_of(db, crawl, spelling, request)]
    if not rows:
        return None

    answered = pages.latest(db, [row.url_id for row in rows], with_content=False)
    row = next((row for row in rows if row.url_id in answered), rows[0])  # An asset is skipped as a page.
    versions = pages.versions(db, [row.url_id], with_content=False)
    record = next(records_of(look_up(db, crawl.id, [row], with_content=False), [row]))
    shown = _chosen(versions, version)
    return StoredUrl(row, record, versions, _with_content(db, shown) if shown else None)


def _rows_of(db: Session, crawl: Crawl, url: str, request: str) -> list[UrlRow]:
    """Its row as a page and as an asset, or else those of the hooks' requests for it."""
    site_id = sites.find(db, crawl.id, [origin_of(url)]).get(origin_of(url))
    if site_id is None:
        return []
    rows = frontier.read(db, [UrlId(site_id, key_of(url, kind)) for kind in (Kind.PAGE, Kind.ASSET)])
    if rows and not request:
        return sorted(rows, key=lambda row: row.kind)
    rows = frontier.with_key_prefix(db, site_id, key_of(url)[:URL_BYTES], limit=_MOST_REQUESTS_READ)
    return [row for row in rows if request in ("", request_id(row.url_id))][:1]


def _chosen(versions: list[PageVersion], number: int | None) -> PageVersion | None:
    if number is None:
        good = [page for page in versions if page.is_good]
        return next(iter(good or versions), None)
    for page in versions:
        if page.version == number:
            return page
    raise NotFoundError(f"The crawl has no version {number} of that URL. It may have been pruned.")


def _with_content(db: Session, page: PageVersion) -> PageVersion:
    sql = "SELECT content FROM pages WHERE site_id = batch.site_id AND key = batch.key AND version = :version"
    rows = db.each(sql, ID_COLUMNS, id_rows([page.url_id]), version=page.version)
    return page._replace(content=rows[0][0]) if rows else page
