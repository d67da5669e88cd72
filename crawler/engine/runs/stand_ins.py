"""Check the options by which a crawled site stands in for another: `--alias` and `--replaces`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from crawler.core.errors import UsageError
from crawler.core.states import Seeded
from crawler.engine.replacement import MOST_SITES
from crawler.engine.runs.seed_list import seed_url
from crawler.models import crawls, seeds, sites
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.rules.aliases import Alias, preview_of
from crawler.rules.urls import origin_of, site_name_of, without_query

_MOST_ALIASES = 100
_HOW_TO_WRITE = "write it as https://example.org, or as https://example.org=PREVIEW-URL"


def complete_aliases(given: Collection[str], seed_urls: Iterable[str]) -> list[str]:
    """Aliases in their stored form. One that names no preview is of the first seed that is not on a live site."""
    if len(given) > _MOST_ALIASES:
        raise UsageError(f"Bad --alias: there may be {_MOST_ALIASES} at most.")
    pairs = [_read_alias(text) for text in given]
    live_names = {site_name_of(live) for live, _ in pairs}
    seed = next((url for url in seed_urls if site_name_of(url) not in live_names), None)

    aliases = []
    for live, preview in pairs:
        if not preview:
            if not seed:
                raise UsageError(f"Bad --alias: give the URL of the preview of {live} as a seed too.")
            preview = preview_of(live, seed)
        if site_name_of(preview) in live_names:
            raise UsageError(f"Bad --alias: {preview} cannot be a preview, as it is on the live site's own host.")
        aliases.append(Alias(live, preview).stored)
    return aliases


def check_stand_ins(db: Session, name: str, options: Mapping[str, Any], seed_urls: Iterable[str]) -> None:
    """Check the options that a start gives to the crawl called `name` against what is stored."""
    if options.get("alias"):
        _check_previews(db, name, options["alias"], seed_urls)
    if options.get("replaces") is not None:
        _check_old_crawl(db, name, options["replaces"])


def check_old_crawl_is_kept(db: Session, crawl: Crawl) -> None:
    """Only the old crawl says which paths to ask for, and which hosts to leave alone."""
    old_name = crawl.options.get("replaces")
    if old_name and not crawls.named(db, old_name):
        raise UsageError(
            f"{crawl.name!r} replaces the crawl {old_name!r}, which has been deleted. "
            "Name another with --replaces, or give --reset replaces."
        )


def _read_alias(text: str) -> tuple[str, str | None]:
    live, has_preview, preview = text.partition("=")
    return _folder(live), _folder(preview) if has_preview else None


def _folder(text: str) -> str:
    try:
        url = seed_url(text)
    except UsageError:
        raise UsageError(f"Bad --alias: {_HOW_TO_WRITE}.") from None
    return without_query(url).removesuffix("/") + "/"


def _check_previews(db: Session, name: str, aliases: list[str], seed_urls: Iterable[str]) -> None:
    """An alias moves seeds too. It must not lead their credentials, or their right to a private address, elsewhere."""
    origins = {origin_of(Alias.read(stored).preview) for stored in aliases}
    origins.difference_update(map(origin_of, seed_urls))
    crawl = crawls.named(db, name)
    if crawl:
        origins -= _seeded_among(db, crawl, origins)
    if origins:
        raise UsageError(f"Bad --alias: no seed is on {min(origins)}. Give the preview as a seed too.")


def _seeded_among(db: Session, crawl: Crawl, origins: set[str]) -> set[str]:
    """A host that a seed has only redirected to is in the scope, but is not trusted."""
    known = sites.get(db, sites.find(db, crawl.id, origins).values()).values()
    untrusted = {site.origin for site in known if site.seeded == Seeded.MOVED}
    return seeds.roots_among(db, crawl.id, origins - untrusted)


def _check_old_crawl(db: Session, name: str, old_name: str) -> None:
    if old_name == name:
        raise UsageError(f"Bad --replaces: {name!r} would replace itself. Give the new crawl another --name.")
    old_crawl = crawls.named(db, old_name)
    if not old_crawl or old_crawl.is_standing:
        raise UsageError(f"Bad --replaces: there is no crawl named {old_name!r}. `crawler list` has their names.")
    site_count = len(sites.with_pages(db, old_crawl.id, MOST_SITES + 1))
    if not site_count:
        raise UsageError(f"Bad --replaces: the crawl {old_name!r} has no pages.")
    if site_count > MOST_SITES:
        raise UsageError(f"Bad --replaces: the crawl {old_name!r} has pages of more than {MOST_SITES} sites.")
