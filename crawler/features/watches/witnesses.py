"""Tell a wall from a change in a watched page.

A page that has lost its words may be a wall, or may have been rewritten. To find out, other watches of its site are
polled as witnesses: if one of them now shows the same text, it is a wall.
"""

import heapq
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace

from crawler.core.compression import compress, decompress
from crawler.features.watches import sql
from crawler.features.watches.baselines import Baseline
from crawler.features.watches.comparison import WatchedPart
from crawler.features.watches.sql import Watch
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.rules import snapshots, walls
from crawler.rules.snapshots import PageSnapshot, Transition

_NEIGHBOURS = 8  # The watches that a page is compared with.
_WITNESSES = 2  # Those of them that are polled for it.
_WAITS = (1, 2, 4, 8, 8, 8, 8, 8)  # Seconds before each further look at a page whose witnesses have not answered.


class Doubt(Struct, frozen=True):
    """A poll whose verdict has been put off."""

    since: float
    polls: int  # The watch's count, which moves on when this poll ends in any way.
    witnesses: list[int]
    waits: int = 0


class Outline(Struct, frozen=True, omit_defaults=True):
    """What a watch remembers of its whole page."""

    good: PageSnapshot | None = None
    suspect: PageSnapshot | None = None  # What has taken its place: a wall, unless there is a doubt.
    doubt: Doubt | None = None

    @classmethod
    def unpack(cls, packed: bytes | None) -> "Outline":
        if not packed:
            return cls()
        return msgpack.decode(decompress(packed), type=cls)

    def pack(self) -> bytes:
        return compress(msgpack.encode(self))

    def open_doubt(self, watch: Watch) -> Doubt | None:
        """Its doubt, unless that was about a poll which has ended."""
        if self.doubt and self.doubt.polls == watch.polls:
            return self.doubt
        return None

    def is_known_wall(self, transition: Transition) -> bool:
        """Whether its page still shows what has been judged a wall."""
        if self.suspect is None or self.doubt:
            return False
        return snapshots.show_the_same(transition, Transition(self.good, self.suspect))

    def has_collapsed_with(self, transition: Transition) -> bool:
        """Whether its page has turned into the same text as another page."""
        if self.suspect is None:
            return False
        return snapshots.have_collapsed(transition, Transition(self.good, self.suspect))


class WallVerdict(Enum):
    """What an answer to a watch is."""

    PAGE = auto()
    WALL = auto()
    LATER = auto()  # Its witnesses have to be polled first.


class _Neighbour(NamedTuple):
    watch: Watch
    outline: Outline

    @property
    def open_doubt(self) -> Doubt | None:
        return self.outline.open_doubt(self.watch)


class WallCheck:
    """Gives the verdicts of one batch. `polled` is the batch's own watches, which its caller keeps up to date."""

    def __init__(self, polled: dict[int, Watch]) -> None:
        self._polled = polled
        self._outlines: dict[int, Outline] = {}
        self._watches_by_site: dict[int, dict[str, Watch]] = {}  # One for each URL.
        self.changed: dict[int, Outline] = {}  # The outlines that are to be stored, by watch.
        self.awaited: dict[int, list[Watch]] = {}  # The witnesses to poll, by the watch that is waiting for them.

    def judge(
        self,
        database: Database,
        watch: Watch,
        now: PageSnapshot,
        at: float,
        part: WatchedPart | None,
        baseline: Baseline | None,
    ) -> WallVerdict:
        """Judge what a watch's page shows now. `part` is None if the answer could not be compared.

        There is a `baseline` if its last good page was read otherwise.
        """
        if not watch.has_outline and now.gate != "challenge" and _still_finds_its_part(watch, part):
            return WallVerdict.PAGE

        outline = self._outline_of(database, watch)
        transition = Transition(outline.good, now)
        if baseline and outline.good and (watch.has_outline or watch.read_target().compares_text):
            transition = Transition(baseline.snapshot(outline.good, now), now)
        if snapshots.is_marked_as_wall(transition):
            return self._note_wall(watch, transition)
        if not snapshots.is_in_doubt(transition):
            return WallVerdict.PAGE
        if outline.is_known_wall(transition):
            return self._note_wall(watch, transition)

        neighbours = self._neighbours_of(database, watch, now.url)
        if any(neighbour.outline.has_collapsed_with(transition) for neighbour in neighbours):
            return self._note_wall(watch, transition)

        doubt = outline.open_doubt(watch)
        if doubt is None:
            doubt = Doubt(since=at, polls=watch.polls, witnesses=_choose_witnesses(watch, neighbours))
        awaited = [neighbour.watch for neighbour in neighbours if _is_awaited(neighbour, doubt)]
        if not awaited or doubt.waits == len(_WAITS):
            return WallVerdict.PAGE

        self.awaited[watch.id] = awaited
        self._remember(watch, Outline(good=outline.good, suspect=now, doubt=replace(doubt, waits=doubt.waits + 1)))
        return WallVerdict.LATER

    def wait_of(self, watch: Watch) -> float:
        """Seconds until a page whose verdict has been put off is asked for again."""
        doubt = self.changed[watch.id].doubt
        assert doubt
        return _WAITS[doubt.waits - 1]

    def believe(self, watch: Watch, now: PageSnapshot) -> None:
        """Take this for the page itself, with which later answers are compared."""
        self._remember(watch, Outline(good=now))

    def _note_wall(self, watch: Watch, transition: Transition) -> WallVerdict:
        self._remember(watch, Outline(good=self._outlines[watch.id].good, suspect=transition.now))
        return WallVerdict.WALL

    def _remember(self, watch: Watch, outline: Outline) -> None:
        self._outlines[watch.id] = outline
        self.changed[watch.id] = outline

    def _outline_of(self, database: Database, watch: Watch) -> Outline:
        if watch.id not in self._outlines:
            is_new = not watch.has_outline and not watch.fingerprint
            self._outlines[watch.id] = Outline() if is_new else database.read(_load_outline, watch)
        return self._outlines[watch.id]

    def _neighbours_of(self, database: Database, watch: Watch, url: str) -> list[_Neighbour]:
        """Watches of the site's other pages. The nearest URLs come first, as a wall may cover one section."""
        if watch.site_id not in self._watches_by_site:
            watches = database.read(sql.of_site, watch.site_id)
            self._watches_by_site[watch.site_id] = {other.read_target().url: other for other in watches}
        by_url = self._watches_by_site[watch.site_id]

        other_urls = [other_url for other_url in by_url if other_url != url]
        nearest_urls = heapq.nlargest(_NEIGHBOURS, other_urls, key=partial(_common_prefix_length, url))
        neighbours = []
        for other_url in nearest_urls:
            stored = by_url[other_url]
            current = self._polled.get(stored.id, stored)
            neighbours.append(_Neighbour(current, self._outline_of(database, current)))
        return neighbours


def accept(db: Session, watch: Watch) -> bool:
    """Take what stands in a page's place for the page. False if nothing does."""
    outline = Outline.unpack(sql.outline(db, watch))
    if outline.suspect is None:
        return False
    sql.save_outlines(db, {watch.id: Outline(good=outline.suspect).pack()})
    return True


def _load_outline(db: Session, watch: Watch) -> Outline:
    packed = sql.outline(db, watch)
    if packed or not watch.fingerprint:
        return Outline.unpack(packed)
    # What it last compared is all that is known of its page.
    url = watch.read_target().url
    return Outline(good=PageSnapshot(url=url, final_url=url, text=sql.content(db, watch)))


def _still_finds_its_part(watch: Watch, part: WatchedPart | None) -> bool:
    """Whether the watched part is the same as last time, or a bare figure such as a price. No wall gives either."""
    if part is None or not watch.fingerprint:
        return False
    if part.fingerprint == watch.fingerprint:
        return True
    return bool(part.text) and not walls.words_of(part.text)


def _common_prefix_length(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    for index in range(shorter):
        if one[index] != other[index]:
            return index
    return shorter


def _choose_witnesses(watch: Watch, neighbours: list[_Neighbour]) -> list[int]:
    """The ids of the watches to poll. A witness gets none, or pages that always change would keep each other polled."""
    for neighbour in neighbours:
        doubt = neighbour.open_doubt
        if doubt and watch.id in doubt.witnesses:
            return []
    best_first = sorted(neighbours, key=_fitness_as_witness, reverse=True)
    return [neighbour.watch.id for neighbour in best_first[:_WITNESSES]]


def _fitness_as_witness(neighbour: _Neighbour) -> tuple[bool, bool]:
    is_working = not neighbour.watch.failures
    good = neighbour.outline.good
    is_page = good is not None and good.is_html
    return is_working, is_page


def _is_awaited(neighbour: _Neighbour, doubt: Doubt) -> bool:
    """Whether it is a witness that has not answered since the doubt arose."""
    if neighbour.watch.id not in doubt.witnesses or neighbour.open_doubt:
        return False
    return (neighbour.watch.polled_at or 0) < doubt.since
