"""Tell from their sizes whether the store still has the segments that pages point to."""

from collections.abc import Callable, Collection
from contextlib import suppress

from crawler.core.chunks import chunks
from crawler.core.errors import UnavailableError
from crawler.models import segments
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.store.base import Store, crawl_folder

_MOST_CACHED_SIZES = 100_000
_SEGMENTS_PER_REQUEST = 100


class SegmentCheck:
    """Tells which pages' records may be gone. It asks the store about each segment once, and reads none."""

    def __init__(self, database: Database, store: Store, crawl: Crawl) -> None:
        self._store = store
        self._database = database
        self._damaged = set(database.read(segments.damaged, crawl_folder(crawl.uid)))
        self._sizes: dict[str, int] = {}

    def doubted(
        self, versions: Collection[PageVersion], step: Callable[[], object] = lambda: None
    ) -> list[PageVersion]:
        """Those of these pages whose records may be gone. `step` is called between requests to the store."""
        if len(self._sizes) > _MOST_CACHED_SIZES:
            self._sizes.clear()
        self.look_up({page.segment for page in versions}, step)
        return [page for page in versions if self.is_doubted(page.segment, page.start + page.length)]

    def look_up(self, names: Collection[str], step: Callable[[], object] = lambda: None) -> None:
        """Learn the sizes of these segments, which `is_doubted` and `is_short` need."""
        unknown = [name for name in names if name not in self._sizes]
        for chunk in chunks(unknown, _SEGMENTS_PER_REQUEST):
            step()
            self._sizes |= self._store.sizes(chunk)

    def is_doubted(self, segment: str, end: int) -> bool:
        """Whether a segment stops before the byte `end`, or has been found damaged."""
        return self.is_short(segment, end) or segment in self._damaged

    def is_short(self, segment: str, end: int) -> bool:
        return self._sizes[segment] < end

    def mark_damaged(self, names: set[str], run: int) -> None:
        """Note in the database those of these segments that it does not know to be damaged."""
        note_damage(self._database, names - self._damaged, run)
        self._damaged |= names


def note_damage(database: Database, names: Collection[str], run: int) -> None:
    """Mark segments as damaged, so that the next crawl fetches their pages in full."""
    if names:
        with suppress(UnavailableError):  # A reader may have no right to write.
            database.write(segments.mark_damaged, names, run)
