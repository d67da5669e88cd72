"""Tell a wall from a change in a watched page, if need be by having other watches of its site polled as witnesses."""

import heapq
from enum import Enum, auto

from msgspec import Struct, msgpack
from msgspec.structs import replace

from crawler.core.compression import compress, decompress
from crawler.features.watches import sql as watches
from crawler.features.watches.comparison import Watched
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
        if self.doubt and self.doubt.polls == watch.polls:
            return self.doubt
        return None


class WallVerdict(Enum):
    """What an answer to a watch is."""

    PAGE = auto()
    WALL = auto()
    LATER = auto()


class WallCheck:
    """The verdicts of one batch. `polled` is the batch's own watches, which its caller keeps up to date."""

    def __init__(self, polled: dict[int, Watch]) -> None:
        self._polled = polled
        self._outlines: dict[int, Outline] = {}
        self._sites: dict[int, list[tuple[str, Watch]]] = {}
        self.changed: dict[int, Outline] = {}
        self.summoned: dict[int, list[Watch]] = {}  # By the watch that is waiting for them.

    def judge(
        self, database: Database, watch: Watch, now: PageSnapshot, at: float, found: Watched | None
    ) -> WallVerdict:
        """`found` is the watched part of the answer, if it could be compared."""
        if not watch.has_outline and now.gate != "challenge" and _still_finds_its_part(watch, found):
            return WallVerdict.PAGE
        outline = self._outline(database, watch)
        turn = Transition(outline.good, now)
        if snapshots.is_marked_as_wall(turn):
            return self._wall(watch, turn)
        if not snapshots.is_in_doubt(turn):
            return WallVerdict.PAGE
        if (
            outline.suspect
            and not outline.doubt
            and snapshots.show_the_same(turn, Transition(outline.good, outline.suspect))
        ):
            return self._wall(watch, turn)
        neighbours = self._neighbours(database, watch, now.url)
        for _, theirs in neighbours:
            if theirs.suspect and snapshots.have_collapsed(turn, Transition(theirs.good, theirs.suspect)):
                return self._wall(watch, turn)
        doubt = outline.open_doubt(watch) or Doubt(at, watch.polls, _choose_witnesses(watch, neighbours))
        awaited = [other for other, theirs in neighbours if _is_awaited(doubt, other, theirs)]
        if not awaited or doubt.waits == len(_WAITS):
            return WallVerdict.PAGE
        self.summoned[watch.id] = awaited
        self._remember(watch, Outline(outline.good, now, replace(doubt, waits=doubt.waits + 1)))
        return WallVerdict.LATER

    def wait_of(self, watch: Watch) -> float:
        """Seconds until a page whose verdict has been put off is asked for again."""
        doubt = self.changed[watch.id].doubt
        assert doubt
        return _WAITS[doubt.waits - 1]

    def believe(self, watch: Watch, now: PageSnapshot) -> None:
        self._remember(watch, Outline(good=now))

    def _wall(self, watch: Watch, turn: Transition) -> WallVerdict:
        self._remember(watch, Outline(turn.before, turn.now))
        return WallVerdict.WALL

    def _remember(self, watch: Watch, outline: Outline) -> None:
        self._outlines[watch.id] = outline
        self.changed[watch.id] = outline

    def _outline(self, database: Database, watch: Watch) -> Outline:
        if watch.id not in self._outlines:
            is_new = not watch.has_outline and not watch.fingerprint
            self._outlines[watch.id] = Outline() if is_new else database.read(_load, watch)
        return self._outlines[watch.id]

    def _neighbours(self, database: Database, watch: Watch, url: str) -> list[tuple[Watch, Outline]]:
        """Watches of the site's other pages. The nearest URLs come first, as a wall may cover one section."""
        if watch.site_id not in self._sites:
            found = database.read(watches.of_site, watch.site_id)
            self._sites[watch.site_id] = list({each.read_target().url: each for each in found}.items())
        others = [each for each in self._sites[watch.site_id] if each[0] != url]
        nearest = heapq.nlargest(_NEIGHBOURS, others, key=lambda each: _shared_length(url, each[0]))
        current = [self._polled.get(other.id, other) for _, other in nearest]
        return [(other, self._outline(database, other)) for other in current]


def accept(db: Session, watch: Watch) -> bool:
    """Take what stands in a page's place for the page. False if nothing does."""
    outline = Outline.unpack(watches.outline(db, watch))
    if outline.suspect is None:
        return False
    watches.save_outlines(db, {watch.id: Outline(good=outline.suspect).pack()})
    return True


def _load(db: Session, watch: Watch) -> Outline:
    packed = watches.outline(db, watch)
    if packed or not watch.fingerprint:
        return Outline.unpack(packed)
    # What it last compared is all that is known of its page.
    url = watch.read_target().url
    return Outline(good=PageSnapshot(url, url, watches.content(db, watch)))


def _still_finds_its_part(watch: Watch, found: Watched | None) -> bool:
    """The same as last time, or a bare figure such as a price. No wall gives either."""
    if found is None or not watch.fingerprint:
        return False
    return found.fingerprint == watch.fingerprint or bool(found.text and not walls.words_of(found.text))


def _shared_length(one: str, other: str) -> int:
    for at, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine != theirs:
            return at
    return min(len(one), len(other))


def _choose_witnesses(watch: Watch, neighbours: list[tuple[Watch, Outline]]) -> list[int]:
    """A witness has none of its own, or pages that always change would keep each other polled."""
    for other, theirs in neighbours:
        doubt = theirs.open_doubt(other)
        if doubt and watch.id in doubt.witnesses:
            return []
    ranked = sorted(neighbours, key=lambda each: (each[0].failures > 0, not (each[1].good and each[1].good.is_html)))
    return [other.id for other, _ in ranked[:_WITNESSES]]


def _is_awaited(doubt: Doubt, other: Watch, theirs: Outline) -> bool:
    if other.id not in doubt.witnesses or theirs.open_doubt(other):
        return False
    return (other.polled_at or 0) < doubt.since
