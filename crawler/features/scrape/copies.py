"""A scrape's copies of responses, and the check that keeps a wall from taking a good copy's place."""

import re
import threading

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Response
from crawler.core.states import Kind
from crawler.engine.pages.parse import decode
from crawler.extract import html
from crawler.extract.snapshots import take_snapshot
from crawler.features.scrape.caches import DiskCache
from crawler.rules import snapshots, walls
from crawler.rules.snapshots import PageSnapshot, Transition

_REMEMBERED = 12  # Of a site's pages that have lost their words, and as many of those with no past.
_LONGEST_UNMARKED = 1500  # Characters. A longer page with no past and no mark is no evidence of a wall.
_GONE = (404, 410)
_HAS_GROUP = re.compile(rb"(?i)user[ _-]*agent\s*:")
_noting = threading.Lock()


class CachedResponse(Struct, frozen=True):
    """A response, as it is given to a scrape and as it is cached."""

    url: str  # At the end of its redirects.
    response: Response
    at: float
    cookies: list[str] = []  # As they stood, for a browser. They are never stored.
    is_cached: bool = False
    stale: tuple[str, str] | None = None  # Why an old copy is given: a reason, and a sentence.
    snapshot: PageSnapshot | None = None  # None unless it is a page or a challenge.
    earlier: "CachedResponse | None" = None  # The copy whose words it has lost, in case it turns out to be a wall.
    is_settled: bool = False  # It has kept the words of the copy before it.

    @property
    def turn(self) -> Transition | None:
        """None if nothing could show it to be a wall."""
        if self.snapshot is None or self.is_settled:
            return None
        return Transition(self.earlier.snapshot if self.earlier else None, self.snapshot)


class SiteRecord:
    """What one site's pages have lately turned into, as one user sees them."""

    def __init__(self, cache: DiskCache, key: object) -> None:
        self._cache = cache
        self._key = ("turns", key)

    def note(self, turn: Transition) -> None:
        with _noting:
            known = self._turns()
            turns = [each for each in known if each.now.url != turn.now.url]
            if is_evidence(turn):
                turns.append(turn)
            else:  # A wall that has left this page is remembered, since copies of others may still hold it.
                turns += [each for each in known if each.now.url == turn.now.url and _is_confirmed(each, turns, turn)]
            if turns != known:
                with_past = [each for each in turns if each.before]
                without = [each for each in turns if not each.before]
                self._cache.put(self._key, with_past[-_REMEMBERED:] + without[-_REMEMBERED:])

    def shows_wall(self, turn: Transition) -> bool:
        if not is_evidence(turn):
            return False
        others = self._turns()
        if not snapshots.is_in_doubt(turn):  # It takes two other pages to speak against it.
            others = [each for each in others if _is_confirmed(each, others, turn)]
        return any(snapshots.have_collapsed(turn, other) for other in others)

    def _turns(self) -> list[Transition]:
        return self._cache.get(self._key, list[Transition]) or []


def is_evidence(turn: Transition) -> bool:
    """Whether it could be a wall that only other pages can show up."""
    if snapshots.is_in_doubt(turn):
        return True
    return turn.before is None and turn.now.is_html and len(turn.now.text) <= _LONGEST_UNMARKED


def with_snapshot(options: Options, url: str, got: CachedResponse) -> CachedResponse:
    """`url` is what was asked for."""
    headers = Headers(got.response.head)
    body = decode(options, Kind.PAGE, got.response, headers)[0].body
    try:
        page = html.read_html(body, headers.charset) if html.is_html(headers.media_type, body) else None
    except html.TooComplexError:
        return got
    snapshot = take_snapshot(url, got.url, headers, body, page)
    if (got.response.status or 0) >= 300 and snapshot.gate != "challenge":
        return got
    return replace(got, snapshot=snapshot)


def baseline(kept: CachedResponse | None, now: PageSnapshot) -> CachedResponse | None:
    """The copy to compare a new answer with. One that still shows what `kept` had turned into inherits its doubt."""
    if kept is None or kept.snapshot is None:
        return None
    if kept.earlier is None or kept.turn is None:
        return kept
    turn = Transition(kept.earlier.snapshot, now)
    if snapshots.show_the_same(turn, kept.turn) or not snapshots.has_lost_its_words(turn):
        return kept.earlier
    return replace(kept, earlier=None)


def is_bot_check(options: Options, got: CachedResponse) -> bool:
    snapshot = with_snapshot(options, got.url, got).snapshot
    return snapshot is not None and snapshot.gate == "challenge"


def hides_rules(options: Options, response: Response) -> bool:
    """Whether an answer for robots.txt is a refusal or a page, which says nothing of the site's rules."""
    headers = Headers(response.head)
    if walls.is_challenge(headers):
        return True
    if (response.status or 0) >= 300:
        return response.status not in _GONE
    body = decode(options, Kind.ROBOTS, response, headers)[0].body
    return bool(body.strip()) and html.is_html(None, body) and not _HAS_GROUP.search(body)


def _is_confirmed(turn: Transition, others: list[Transition], judged: Transition) -> bool:
    """Whether it has lost its words and collapsed with a page other than the one being judged."""
    if turn.before is None:
        return False
    return any(snapshots.have_collapsed(turn, other) for other in others if other.now.url != judged.now.url)
