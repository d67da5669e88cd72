"""Change a copy of an index, and turn it into the next snapshot.

tantivy merges whenever it sees eight small segments, the largest among them, so a slow crawl would rewrite most of its
index every few commits. Each writer here is therefore shown only the segments that it is to work on.
"""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from tantivy import DocAddress, Index, IndexWriter, Query, Searcher

from crawler.core.chunks import chunks
from crawler.features.search.index.documents import PageDocument, hidden_document
from crawler.features.search.index.index_cache import Heartbeat, IndexCache
from crawler.features.search.index.listings import DedupRecord, read_listing
from crawler.features.search.index.merges import SEGMENTS_PER_MERGE
from crawler.features.search.index.schema import SCHEMA, SHOWN, TEMPLATE, count_matches, exact_term
from crawler.features.search.index.segments import (
    Segment,
    files_of,
    link_or_copy,
    open_folder,
    open_tantivy_index,
    read_meta,
    segments_of,
    text_store_path,
)
from crawler.features.search.index.text_store import TextStore, text_store_writer
from crawler.features.search.index.versions import FORMAT, DamagedError, IndexMeta, IndexSnapshot

_WRITER_HEAP = 48_000_000  # Bytes.
# Listings are small, and read at random.
_INDEX_SETTINGS = {"docstore_compression": "none", "docstore_blocksize": 4096}
# tantivy's Python package cannot be asked to merge, so too few segments are made up with some that hold only this.
_FILLER = DedupRecord(site=0, key=b"filler", url="", fingerprint=None, canonical=None, digest=b"")


class MergedSegments(Struct, frozen=True):
    """What another worker has made of some segments."""

    sources: list[Segment]  # With the deletions that they had then.
    snapshot: IndexSnapshot


class _TextLocation(NamedTuple):
    store: TextStore
    number: int


_TextLocations = dict[bytes, _TextLocation]  # By the page's key.


class Draft:
    """A working copy of an index, in a folder of its own. Its changes reach the store with each `snapshot`."""

    def __init__(self, index_cache: IndexCache, folder: Path, base: IndexSnapshot, heartbeat: Heartbeat) -> None:
        self._index_cache = index_cache
        self._folder = folder
        self._heartbeat = heartbeat
        self._meta = base.meta
        self._files = base.files
        self._opened: Searcher | None = index_cache.check_out(base, folder).searcher

    @property
    def segments(self) -> list[Segment]:
        return segments_of(self._meta)

    def find(self, field: str, values: Collection[bytes | str]) -> Iterator[DedupRecord]:
        """The listings that have any of the values in a field."""
        if not values:
            return
        searcher = self._searcher()
        for address in _matching(searcher, _any_of(field, values)):
            self._heartbeat()
            yield read_listing(searcher.doc(address))

    def delete(self, keys: Collection[bytes]) -> None:
        """Delete the pages with these keys."""
        self._delete_from(self.segments, keys)

    def add(self, pages: Iterable[PageDocument]) -> None:
        """Add pages, in a new segment."""
        spool_path = self._folder / "added"
        keys = []
        with self._scratch_index(segments=[]) as (scratch, index):
            with self._writer(index) as writer, text_store_writer(spool_path) as append_text:
                for page in pages:
                    writer.add_document(page.document)
                    keys.append(page.key)
                    self._heartbeat()
                    append_text(page.stored_text)

            written = segments_of(read_meta(scratch))
            if [segment["max_doc"] for segment in written] == [len(keys)] and _has_order(index, keys):
                spool_path.rename(text_store_path(scratch, written[0]))
            else:  # They took more memory than a writer has.
                spool = TextStore.checked(spool_path, record_count=len(keys))
                texts = {key: _TextLocation(spool, number) for number, key in enumerate(keys)}
                self._write_text_stores(scratch, index, texts)

    def merge(self, segment_ids: Collection[str]) -> None:
        """Make one segment of those of these that are left."""
        other_ids = {segment["segment_id"] for segment in self.segments}.difference(segment_ids)

        def group() -> list[Segment]:
            return [segment for segment in self.segments if segment["segment_id"] not in other_ids]

        self._delete_from(group(), [_FILLER.key])
        if not group():
            return
        while len(group()) < SEGMENTS_PER_MERGE:
            self.add([hidden_document(_FILLER)])

        texts = self._locate_texts(group())
        with self._scratch_index(group()) as (scratch, index):
            with self._writer(index):
                pass  # Shown this many small segments, tantivy merges them at the commit.
            if len(segments_of(read_meta(scratch))) > 1:  # It keeps the cause to itself.
                raise ValueError("its segments could not be merged")
            self._write_text_stores(scratch, index, texts)

    def fetch(self, built: IndexSnapshot) -> bool:
        """Get the files of segments that another worker has built. Returns False if they are lost or damaged."""
        try:
            self._index_cache.check_out(built, self._folder)
        except DamagedError:
            return False
        return True

    def adopt(self, built: IndexSnapshot, unwanted: Collection[bytes]) -> None:
        """Add segments that have been fetched, less their pages with these keys."""
        if not built.meta:
            return
        segments = segments_of(built.meta)
        self._files = self._files | built.files
        self._set_meta((self._meta or built.meta) | {"segments": self.segments + segments})
        self._delete_from(segments, unwanted)

    def adopt_merged(self, merged: MergedSegments) -> None:
        """Put a fetched segment in the place of its sources, less the pages that those have lost meanwhile."""
        source_ids = {segment["segment_id"] for segment in merged.sources}
        sources = [segment for segment in self.segments if segment["segment_id"] in source_ids]
        deleted: set[bytes] = set()
        if any(segment not in sources for segment in merged.sources):
            kept = {*self._locate_texts(sources), _FILLER.key}
            deleted = self._locate_texts(segments_of(merged.snapshot.meta)).keys() - kept

        self._set_meta(self._meta_with([segment for segment in self.segments if segment not in sources]))
        self.adopt(merged.snapshot, unwanted=deleted)

    def snapshot(self, token: str) -> IndexSnapshot:
        """Put the new files in the store, for the turn or part with this token."""
        kept_files = {}
        new_paths = []
        for path in files_of(self._folder, self.segments):
            if path.name in self._files:
                kept_files[path.name] = self._files[path.name]
            else:
                new_paths.append(path)
        self._files = kept_files | self._index_cache.upload(new_paths, token)

        shown = count_matches(self._searcher(), exact_term("tags", SHOWN))
        templates = count_matches(self._searcher(), exact_term("tags", TEMPLATE))
        return IndexSnapshot(meta=self._meta, files=self._files, pages=shown - templates, format=FORMAT)

    def _searcher(self) -> Searcher:
        if not self._opened:
            self._opened = open_folder(self._folder, self._meta).searcher
        return self._opened

    def _set_meta(self, meta: IndexMeta) -> None:
        self._meta = meta
        self._opened = None

    def _meta_with(self, segments: list[Segment]) -> IndexMeta:
        assert self._meta
        return self._meta | {"segments": segments}

    def _delete_from(self, segments: list[Segment], keys: Collection[bytes]) -> None:
        if not keys:
            return
        query = _any_of("key", keys)
        ordinals = {address.segment_ord for address in _matching(self._searcher(), query)}
        holders = [self.segments[ordinal] for ordinal in sorted(ordinals) if self.segments[ordinal] in segments]
        for too_few_to_merge in chunks(holders, SEGMENTS_PER_MERGE - 1):
            with self._scratch_index(too_few_to_merge) as (_, index), self._writer(index) as writer:
                writer.delete_documents_by_query(query)

    @contextmanager
    def _scratch_index(self, segments: list[Segment]) -> Iterator[tuple[Path, Index]]:
        """Give a folder with an index of only these segments. What the block makes of them takes their place."""
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            for path in files_of(self._folder, segments):
                link_or_copy(path, scratch / path.name)
            self._meta = self._meta or _create_index(scratch)
            yield scratch, open_tantivy_index(scratch, self._meta_with(segments))

            meta = read_meta(scratch)
            written = segments_of(meta)
            self._take_new_files(scratch, written)

        untouched = [segment for segment in self.segments if segment not in segments]
        # A file of deletions is named by its opstamp, which must therefore never repeat.
        self._set_meta(meta | {"segments": untouched + written, "opstamp": meta["opstamp"] + 1})

    @contextmanager
    def _writer(self, index: Index) -> Iterator[IndexWriter]:
        """When the block ends, its changes are committed and any merge that they set off is over."""
        writer = index.writer(heap_size=_WRITER_HEAP, num_threads=1)
        yield writer
        self._run_with_heartbeat(writer.commit)
        self._run_with_heartbeat(writer.wait_merging_threads)

    def _locate_texts(self, segments: list[Segment]) -> _TextLocations:
        """Where the text of each page of these segments is."""
        searcher, stores = open_folder(self._folder, self._meta_with(segments))
        locations = {}
        for address in _matching(searcher, Query.all_query()):
            self._heartbeat()
            listing = read_listing(searcher.doc(address))
            locations[listing.key] = _TextLocation(stores[address.segment_ord], address.doc)
        return locations

    def _write_text_stores(self, scratch: Path, index: Index, texts: _TextLocations) -> None:
        """Give each segment its text store, in the order that tantivy has given its documents."""
        index.reload()
        searcher = index.searcher()
        for ordinal, segment in enumerate(segments_of(read_meta(scratch))):
            with text_store_writer(text_store_path(scratch, segment)) as append_text:
                for doc in range(segment["max_doc"]):
                    self._heartbeat()
                    listing = read_listing(searcher.doc(DocAddress(ordinal, doc)))
                    location = texts[listing.key]
                    (record,) = location.store.read([location.number])
                    append_text(record)

    def _take_new_files(self, scratch: Path, segments: list[Segment]) -> None:
        for path in files_of(scratch, segments):
            target = self._folder / path.name
            if not target.exists():
                path.rename(target)

    def _run_with_heartbeat(self, work: Callable[[], object]) -> None:
        """Run a long call of tantivy's in a thread, so that the lease does not lapse meanwhile."""
        with ThreadPoolExecutor(max_workers=1) as pool:
            future = pool.submit(work)
            while not wait([future], timeout=1).done:
                self._heartbeat()
            future.result()


def _create_index(folder: Path) -> IndexMeta:
    Index(SCHEMA, str(folder))
    return read_meta(folder) | {"index_settings": _INDEX_SETTINGS}


def _has_order(index: Index, keys: list[bytes]) -> bool:
    """Whether the documents of an index's one segment have these keys, in this order."""
    index.reload()
    searcher = index.searcher()
    return all(read_listing(searcher.doc(DocAddress(0, doc))).key == key for doc, key in enumerate(keys))


def _any_of(field: str, values: Collection[bytes | str]) -> Query:
    return Query.term_set_query(SCHEMA, field, list(values))


def _matching(searcher: Searcher, query: Query) -> list[DocAddress]:
    """Every document that matches."""
    total = count_matches(searcher, query)
    if not total:  # tantivy panics at a limit of 0.
        return []
    return [address for _, address in searcher.search(query, limit=total).hits]
