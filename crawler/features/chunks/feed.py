"""Read a ledger as the upserts and deletes that bring a store into line with the crawl."""

from collections.abc import Iterator

from crawler.core.records import UrlId
from crawler.features.chunks import sql
from crawler.features.chunks.corpus import PAGES_PER_CUT, Corpus
from crawler.features.chunks.cursors import Start, cursor_at
from crawler.features.chunks.records import Chunk, ChunkChange, ChunkDelete, ChunkUpsert
from crawler.features.chunks.sql import Entry

_ENTRIES_PER_READ = 500


class ChunkFeed:
    """One reading of the feed. Pages are cut only as their lines are asked for, so a reader may stop anywhere."""

    def __init__(self, corpus: Corpus, start: Start) -> None:
        self._corpus = corpus
        self._database = corpus.database
        self._ledger = corpus.ledger
        self._start = start
        self._number = start.number or 0  # Of the last entry that has been read.
        self._uid = ""
        self._deletes_after = 0  # Earlier ones are of chunks that this reader cannot have.
        self._at_hand: dict[str, Chunk] = {}  # Those of the last cut, by their ids.

    def read(self) -> Iterator[ChunkChange]:
        """The changes, as far as the event log goes now."""
        position = self._corpus.catch_up()
        self._uid = self._database.read(sql.state, self._ledger).uid
        if self._start.number is None:
            yield from self._whole_corpus()
        else:
            yield from self._changes()
        if not self._start.has_chunk_cursor:  # Its next cursor may be an ordinary one too.
            self._database.write(sql.add_checkpoint, self._ledger, position, self._number)

    def _whole_corpus(self) -> Iterator[ChunkChange]:
        for url_ids in self._corpus.stale(only_cut=True):
            self._cut(url_ids)
        self._deletes_after = self._database.read(sql.state, self._ledger).last

        held = None
        for change in self._changes():
            if held:
                yield held
            held = change
        if held:
            held["cursor"] = self._cursor(self._number)  # It is past any deletes that were left out at the end.
            yield held

    def _changes(self) -> Iterator[ChunkChange]:
        yield from self._noted_changes()
        for url_ids in self._corpus.stale():
            self._cut(url_ids)
            yield from self._noted_changes()
        yield from self._noted_changes()  # Another reader may have cut the last stale pages.

    def _noted_changes(self) -> Iterator[ChunkChange]:
        while entries := _of_few_pages(self._database.read(sql.entries, self._ledger, self._number, _ENTRIES_PER_READ)):
            upserts = [entry for entry in entries if entry.hash]
            if not all(map(self._chunk_of, upserts)):
                self._cut(list({entry.url_id: None for entry in upserts}))
            for entry in entries:
                self._number = entry.number
                change = self._change_of(entry)
                if change:
                    yield change

    def _change_of(self, entry: Entry) -> ChunkChange | None:
        """None for a chunk that has changed again: cutting its page has given it a later entry."""
        cursor = self._cursor(entry.number)
        chunk = self._chunk_of(entry)
        if chunk:
            return ChunkUpsert(cursor=cursor, kind="upsert", **chunk)
        if not entry.hash and entry.number > self._deletes_after:
            return ChunkDelete(cursor=cursor, kind="delete", id=entry.id, url=entry.url)
        return None

    def _chunk_of(self, entry: Entry) -> Chunk | None:
        chunk = self._at_hand.get(entry.id)
        return chunk if chunk and chunk["hash"] == entry.hash else None

    def _cut(self, url_ids: list[UrlId]) -> None:
        cut = self._corpus.cut(url_ids)
        self._at_hand = {chunk["id"]: chunk for chunks in cut.chunks.values() for chunk in chunks}

    def _cursor(self, number: int) -> str:
        return cursor_at(self._uid, self._ledger.size, number)


def _of_few_pages(entries: list[Entry]) -> list[Entry]:
    """The first entries, as long as their pages are few enough for one cut."""
    url_ids = set()
    for count, entry in enumerate(entries):
        url_ids.add(entry.url_id)
        if len(url_ids) > PAGES_PER_CUT:
            return entries[:count]
    return entries
