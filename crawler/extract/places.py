"""Where a link's fragment can lead on a page: to one of its ids, or on to the page that it forwards to."""

from typing import NamedTuple

from turbohtml import Document

from crawler.core.headers import Headers
from crawler.core.options import AGENT_TOKEN
from crawler.extract.anchors import fragment_targets
from crawler.extract.head import Head
from crawler.rules.redirects import refresh_of
from crawler.rules.urls import base_of, is_web, resolve

_LONGEST_DELAY = 30  # Seconds. A later refresh is a session's timeout, and the page is meant to be read first.
_MOST_LINKS_IN_STUB = 3  # A real page may refresh in a <noscript> too, to ask for JavaScript.


class Places(NamedTuple):
    """What a page offers to a link that has a fragment."""

    names: set[str]
    forwards_to: str | None  # A web URL, which may be its own.
    delay: float  # Before it forwards, in seconds.


def places_in(url: str, headers: Headers, document: Document) -> Places:
    refresh = document.meta_refresh() or refresh_of(headers.first("refresh")) or _refresh_without_scripts(document)
    delay, href = refresh or (0, None)
    target = _target_of(url, document, href) if href and delay <= _LONGEST_DELAY else None
    return Places(fragment_targets(document), target, delay)


def _target_of(url: str, document: Document, href: str) -> str | None:
    target = resolve(base_of(url, Head(document, agent=AGENT_TOKEN, max_anchors=0).base), href)
    return target if target and is_web(target) else None


def _refresh_without_scripts(document: Document) -> tuple[float, str] | None:
    """Sphinx's redirects forward by a script that keeps the fragment, and name their target in a <noscript>."""
    tag = document.select_one("noscript meta[http-equiv=refresh i]")
    if not tag or len(document.select("a[href]")) > _MOST_LINKS_IN_STUB:
        return None
    return refresh_of(tag.attr("content"))
