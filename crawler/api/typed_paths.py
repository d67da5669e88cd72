"""Take a path that a person has typed, such as /about, on a crawl's own site."""

import re

from crawler.core.errors import UsageError
from crawler.core.records import UrlId
from crawler.core.states import Kind
from crawler.models import frontier, seeds, sites
from crawler.models.session import Session
from crawler.rules.urls import as_requested, is_file, is_web, key_of, origin_of, resolve

_MOST_SITES = 50  # On which a path is looked for.
_ABSOLUTE = re.compile(r"//|[^/?#]*:|localhost(?:[/?#]|$)")  # It begins with a host, or has a scheme or a port.
_PLAINLY_A_PATH = re.compile(r"[/?]|\.\.?/")
_PAGE_EXTENSION = re.compile(r"\.(?:s?html?|php|aspx?|jsp|cfm|cgi|xml)$", re.IGNORECASE)


def on_own_site(db: Session, crawl_id: int, typed: object) -> str | None:
    """The URL that a path stands for. None if what was typed is no path. Raises UsageError if it is blank."""
    if not isinstance(typed, str):
        return None
    text = typed.strip()
    if not text:
        raise UsageError("Give a URL, such as https://example.org/about, or a path, such as /about.")
    if _ABSOLUTE.match(text) or not text.isprintable():
        return None

    resolved = [resolve(base, text) for base in _bases(db, crawl_id)]
    urls = [url for url in resolved if url and is_web(url)]
    for url in urls:
        if _is_known(db, crawl_id, url):
            return url
    if urls and _is_path(db, crawl_id, text):
        return urls[0]
    return None


def _is_path(db: Session, crawl_id: int, text: str) -> bool:
    """`about` and `about.html` are paths. `example.org` is a host, and so is `wiki` if the crawl has one so named."""
    if _PLAINLY_A_PATH.match(text):
        return True
    first_part = re.split(r"[/?#]", text)[0]
    if " " in first_part:
        return False
    if sites.find(db, crawl_id, [f"{scheme}://{first_part.lower()}" for scheme in ("http", "https")]):
        return False
    return "." not in first_part or bool(_PAGE_EXTENSION.search(first_part)) or is_file(f"/{first_part}")


def _bases(db: Session, crawl_id: int) -> list[str]:
    """What a path may be relative to: the roots of the seeds' sites, those that gave a page first, and those pages."""
    own_sites = sites.seeded(db, crawl_id, _MOST_SITES)

    roots = [f"{site.origin}/" for site in own_sites]
    seed_pages = [page.url for site in own_sites if (page := site.read_seed_page())]
    return [*roots, *seed_pages] or [seeds.any_seed(db, crawl_id)]  # The crawl may not have begun.


def _is_known(db: Session, crawl_id: int, url: str) -> bool:
    site_ids = sites.find(db, crawl_id, [origin_of(url)]).values()
    keys = [key_of(as_requested(url), kind) for kind in Kind]
    return bool(frontier.read(db, [UrlId(site_id, key) for site_id in site_ids for key in keys]))
