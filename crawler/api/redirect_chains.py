"""Follow the redirects that a crawl has recorded for a URL, to see whether they end."""

import re
from typing import NamedTuple

from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import State
from crawler.models import attempts, frontier, pages, sites
from crawler.models.session import Session
from crawler.rules.redirects import redirect_limit
from crawler.rules.urls import is_web, key_of, origin_of

_MOST_HOPS = 200
_REFUSED_HOP = re.compile(r"it redirects to (\S+), ")  # As the detail of a failure begins.


class EndlessChain(NamedTuple):
    """Redirects that lead to no page."""

    urls: list[str]  # A loop's last is one of those before it.
    last_hop: UrlRow
    is_loop: bool


def endless_chain(db: Session, crawl_id: int, row: UrlRow, options: Options) -> EndlessChain | None:
    """The loop or the overlong chain that a URL is part of, if any."""
    urls = [*_earlier_hops(db, row), row.url]
    followed = {row.url}
    while row.reason != "redirects":
        target = _target(db, row)
        if target in followed:  # Each was linked to in its own right, so none failed for it.
            return EndlessChain(_up_to_repeat([*urls, target]), row, is_loop=True)

        next_row = _row_of(db, crawl_id, target, row) if target else None
        if not next_row or len(followed) > _MOST_HOPS:
            return None
        row = next_row
        urls.append(row.url)
        followed.add(row.url)

    failures = attempts.failures(db, [row.url_id], limit=1)
    refused = _REFUSED_HOP.match(failures[0].detail or "") if failures else None
    if refused:
        urls.append(refused[1])
        is_loop = urls[-1] in urls[:-1]
    else:
        is_loop = _hops_before(row) < redirect_limit(options, row.kind)
    return EndlessChain(_up_to_repeat(urls) if is_loop else urls, row, is_loop)


def _hops_before(row: UrlRow) -> int:
    return len(row.via.chain) if row.via else 0


def _earlier_hops(db: Session, row: UrlRow) -> list[str]:
    """The URLs that redirected here, the first first."""
    urls: list[str] = []
    for _ in range(_hops_before(row)):
        parents = frontier.read(db, [row.parent] if row.parent else [])
        if not parents or _target(db, parents[0]) != row.url:
            break
        row = parents[0]
        urls.insert(0, row.url)
    return urls


def _target(db: Session, row: UrlRow) -> str:
    """Where a URL redirects to on the web, or "" if nowhere."""
    if row.state != State.DONE:
        return ""
    page = pages.latest(db, [row.url_id], with_content=False).get(row.url_id)
    target = page.redirect_to if page else None
    return target if target and is_web(target) else ""


def _row_of(db: Session, crawl_id: int, url: str, source: UrlRow) -> UrlRow | None:
    site_ids = sites.find(db, crawl_id, [origin_of(url)]).values()
    rows = frontier.read(db, [UrlId(site_id, key_of(url, source.kind)) for site_id in site_ids])
    return next((row for row in rows if row.run == source.run), None)


def _up_to_repeat(urls: list[str]) -> list[str]:
    for index, url in enumerate(urls):
        if url in urls[:index]:
            return urls[: index + 1]
    return urls
