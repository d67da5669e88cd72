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

from tantivy import DocAddress, Index, IndexWriter, Query, Searcher

from crawler.core.chunks import chunks
from crawler.features.search.index.documents import PageDocument
from crawler.features.search.index.index_cache import Heartbeat, IndexCache
from crawler.features.search.index.listings import DedupRecord, read_listing
from crawler.features.search.index.schema import SCHEMA, SHOWN, TEMPLATE, count_matches, exact_term
from crawler.features.search.index.segments import (
    Segment,
    files_of,
    link_or_copy,
    live_documents,
    open_folder,
    open_tantivy_index,
    open_text_store,
    read_meta,
    segments_of,
    text_store_path,
)
from crawler.features.search.index.text_store import TextStore, text_store_writer
from crawler.features.search.index.versions import IndexMeta, IndexSnapshot

# tantivy's own policy: this many segments are merged, if each has fewer documents than this.
_SEGMENTS_PER_MERGE = 8
_SMALL_SEGMENT = 10_000

_CHEAP_MERGE = 300  # Documents. A merge of fewer is made however unequal its segments are.
_WRITER_HEAP = 48_000_000  # Bytes.
# Listings are small, and read at random.
_INDEX_SETTINGS = {"docstore_compression": "none", "docstore_blocksize": 4096}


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
        self._searcher = index_cache.check_out(base, folder).searcher

    def find(self, field: str, values: Collection[bytes | str]) -> Iterator[DedupRecord]:
        """The listings that have any of the values in a field, as of the last snapshot."""
        for address in _matching(self._searcher, field, values):
            self._heartbeat()
            yield read_listing(self._searcher.doc(address))

    def delete(self, keys: Collection[bytes]) -> None:
        """Delete the pages with these keys. Call it before any other change to the last snapshot."""
        ordinals = {address.segment_ord for address in _matching(self._searcher, "key", keys)}
        segments = [self._segments[ordinal] for ordinal in sorted(ordinals)]
        for too_few_to_merge in chunks(segments, _SEGMENTS_PER_MERGE - 1):
            with self._writer(too_few_to_merge, added_texts={}) as writer:
                writer.delete_documents_by_query(Query.term_set_query(SCHEMA, "key", list(keys)))

    def add(self, pages: Iterable[PageDocument]) -> None:
        """Add pages, in a new segment."""
        added_texts: _TextLocations = {}
        with self._writer(segments=[], added_texts=added_texts) as writer:
            # The texts wait in a file until tantivy has put their documents in order.
            spool_path = self._folder / "added"
            keys = []
            with text_store_writer(spool_path) as append_text:
                for page in pages:
                    writer.add_document(page.document)
                    keys.append(page.key)
                    self._heartbeat()
                    append_text(page.stored_text)

            spool = TextStore.checked(spool_path, record_count=len(keys))
            for number, key in enumerate(keys):
                added_texts[key] = _TextLocation(spool, number)

    def merge(self) -> bool:
        """Merge some small segments, if any are worth merging. Returns whether it did."""
        segments = _worth_merging(self._segments)
        if not segments:
            return False
        with self._writer(segments, added_texts={}):
            pass  # Shown this many small segments, tantivy merges them at the commit.
        return True

    def snapshot(self, number: int) -> IndexSnapshot:
        """Put the new files in the store, for the version with this number."""
        kept_files = {}
        new_paths = []
        for path in files_of(self._folder, self._segments):
            if path.name in self._files:
                kept_files[path.name] = self._files[path.name]
            else:
                new_paths.append(path)
        self._files = kept_files | self._index_cache.upload(new_paths, number)

        self._searcher = open_folder(self._folder, self._meta).searcher
        shown = count_matches(self._searcher, exact_term("tags", SHOWN))
        templates = count_matches(self._searcher, exact_term("tags", TEMPLATE))
        return IndexSnapshot(meta=self._meta, files=self._files, pages=shown - templates, format=3)

    @property
    def _segments(self) -> list[Segment]:
        return segments_of(self._meta)

    @contextmanager
    def _writer(self, segments: list[Segment], added_texts: _TextLocations) -> Iterator[IndexWriter]:
        """Give a writer that sees only these segments. When the block ends, what it made of them takes their place.

        By then the caller must have put in `added_texts` the text of each page that it added.
        """
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            index = self._open_only(segments, scratch)
            old_searcher = index.searcher()
            writer = index.writer(heap_size=_WRITER_HEAP, num_threads=1)
            yield writer
            self._run_with_heartbeat(writer.commit)
            self._run_with_heartbeat(writer.wait_merging_threads)

            meta = read_meta(scratch)
            written = segments_of(meta)
            if not all(text_store_path(scratch, segment).exists() for segment in written):
                texts = added_texts | _locate_texts(scratch, segments, old_searcher)
                index.reload()
                self._write_text_stores(scratch, written, index.searcher(), texts)
            self._take_new_files(scratch, written)

        untouched = [segment for segment in self._segments if segment not in segments]
        # A file of deletions is named by its opstamp, which must therefore never repeat.
        self._meta = meta | {"segments": untouched + written, "opstamp": meta["opstamp"] + 1}

    def _open_only(self, segments: list[Segment], scratch: Path) -> Index:
        """Make an index of only these segments in the scratch folder."""
        for path in files_of(self._folder, segments):
            link_or_copy(path, scratch / path.name)
        if not self._meta:
            self._meta = _create_index(scratch)
        return open_tantivy_index(scratch, self._meta | {"segments": segments})

    def _write_text_stores(
        self, scratch: Path, segments: list[Segment], searcher: Searcher, texts: _TextLocations
    ) -> None:
        """Give each new segment its text store, in the order that tantivy has given its documents."""
        for ordinal, segment in enumerate(segments):
            path = text_store_path(scratch, segment)
            if path.exists():
                continue
            with text_store_writer(path) as append_text:
                for doc in range(segment["max_doc"]):
                    self._heartbeat()
                    listing = read_listing(searcher.doc(DocAddress(ordinal, doc)))
                    location = texts[listing.key]
                    append_text(location.store[location.number])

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


def _worth_merging(segments: list[Segment]) -> list[Segment]:
    """The smallest group of which no segment makes up over half, so that a page is rewritten only a few times."""
    small = [segment for segment in segments if live_documents(segment) < _SMALL_SEGMENT]
    small.sort(key=live_documents)
    for first in range(len(small) - _SEGMENTS_PER_MERGE + 1):
        group = small[first : first + _SEGMENTS_PER_MERGE]
        sizes = [live_documents(segment) for segment in group]
        is_balanced = sum(sizes) >= 2 * max(sizes)
        if is_balanced or sum(sizes) < _CHEAP_MERGE:
            return group
    return []


def _locate_texts(folder: Path, segments: list[Segment], searcher: Searcher) -> _TextLocations:
    """Where the text of each page of these segments is. The searcher must see just those segments."""
    stores = [open_text_store(folder, segment) for segment in segments]
    limit = searcher.num_docs or 1  # tantivy panics at 0.
    locations = {}
    for _, address in searcher.search(Query.all_query(), limit).hits:
        listing = read_listing(searcher.doc(address))
        locations[listing.key] = _TextLocation(stores[address.segment_ord], address.doc)
    return locations


def _matching(searcher: Searcher, field: str, values: Collection[bytes | str]) -> list[DocAddress]:
    """Every document that has any of the values in a field."""
    if not values:
        return []
    query = Query.term_set_query(SCHEMA, field, list(values))
    total = count_matches(searcher, query)
    if not total:
        return []
    return [address for _, address in searcher.search(query, limit=total).hits]
