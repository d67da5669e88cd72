"""Keep a wall from taking a good copy's place, by comparing a page with its past and with its site's other pages."""

import threading

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.states import Kind
from crawler.engine.pages.bodies import decode_response
from crawler.extract import html
from crawler.extract.snapshots import take_snapshot
from crawler.features.scrape.caches import DiskCache
from crawler.features.scrape.copies import CachedResponse
from crawler.rules import snapshots
from crawler.rules.snapshots import PageSnapshot, Transition

_REMEMBERED = 12  # Of a site's pages that have lost their words, and as many of those with no past.
_LONGEST_UNMARKED = 1500  # Characters. A longer page with no past and no mark is no evidence of a wall.


class SiteHistory:
    """What one site's pages have lately turned into, as one user sees them."""

    def __init__(self, cache: DiskCache, site_key: object, lock: threading.Lock) -> None:
        self._cache = cache
        self._key = ("turns", site_key)
        self._lock = lock

    def record(self, transition: Transition) -> None:
        """Note what a page shows now, in place of what it showed before."""
        with self._lock:
            known = self._load()
            updated = _updated(known, transition)
            if updated != known:
                with_past = [other for other in updated if other.before]
                without_past = [other for other in updated if not other.before]
                self._cache.put(self._key, with_past[-_REMEMBERED:] + without_past[-_REMEMBERED:])

    def shows_wall(self, transition: Transition) -> bool:
        """Whether another of the site's pages has turned into the same text."""
        if not is_evidence(transition):
            return False
        others = self._load()
        if not snapshots.is_in_doubt(transition):  # It takes two other pages to speak against it.
            others = [other for other in others if _is_confirmed(other, others, judged=transition)]
        return any(snapshots.have_collapsed(transition, other) for other in others)

    def _load(self) -> list[Transition]:
        return self._cache.get(self._key, list[Transition]) or []


def is_evidence(transition: Transition) -> bool:
    """Whether it could be a wall that only other pages can show up."""
    if snapshots.is_in_doubt(transition):
        return True
    now = transition.now
    return transition.before is None and now.is_html and len(now.text) <= _LONGEST_UNMARKED


def with_snapshot(options: Options, requested_url: str, copy: CachedResponse) -> CachedResponse:
    """The copy with a snapshot of what it shows, unless it is an error page or too complex to read."""
    headers = Headers(copy.response.head)
    decoded, _ = decode_response(options, Kind.PAGE, copy.response, headers)
    page = None
    try:
        if html.is_html(headers.media_type, decoded.body):
            page = html.read_html(decoded.body, headers.charset)
    except html.TooComplexError:
        return copy

    snapshot = take_snapshot(requested_url, copy.url, headers, decoded.body, page)
    if (copy.response.status or 0) >= 300 and snapshot.gate != "challenge":
        return copy
    return replace(copy, snapshot=snapshot)


def baseline(copy: CachedResponse | None, now: PageSnapshot) -> CachedResponse | None:
    """The copy to compare a new answer with. One that still shows what `copy` had turned into inherits its doubt."""
    if copy is None or copy.snapshot is None:
        return None
    if copy.earlier is None or copy.transition is None:
        return copy

    from_earlier = Transition(copy.earlier.snapshot, now)
    if snapshots.show_the_same(from_earlier, copy.transition) or not snapshots.has_lost_its_words(from_earlier):
        return copy.earlier
    return replace(copy, earlier=None)


def _updated(known: list[Transition], new: Transition) -> list[Transition]:
    of_other_pages = [old for old in known if old.now.url != new.now.url]
    if is_evidence(new):
        return [*of_other_pages, new]

    # A wall that has left this page is remembered, since copies of others may still hold it.
    of_this_page = [old for old in known if old.now.url == new.now.url]
    past_walls = [old for old in of_this_page if _is_confirmed(old, of_other_pages, judged=new)]
    return of_other_pages + past_walls


def _is_confirmed(transition: Transition, others: list[Transition], *, judged: Transition) -> bool:
    """Whether it has lost its words and collapsed with a page other than the one being judged."""
    if transition.before is None:
        return False
    return any(snapshots.have_collapsed(transition, other) for other in others if other.now.url != judged.now.url)
