"""Change a copy of an index, and turn it into the next snapshot.

tantivy merges whenever it sees eight small segments, the largest among them, so a slow crawl would rewrite most of its
index every few commits. Each writer here is therefore shown only the segments that it is to work on.
"""

import json
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tantivy import DocAddress, Index, IndexWriter, Query, Searcher

from crawler.features.search.index.documents import SCHEMA, SHOWN, Indexed, Listing, count, read_listing
from crawler.features.search.index.index_cache import IndexCache, link, open_folder, texts_of, texts_path, with_meta
from crawler.features.search.index.text_store import Texts, write_texts
from crawler.features.search.index.versions import IndexSnapshot

Segment = dict[str, Any]  # As in tantivy's meta.json.
Places = dict[bytes, tuple[Texts, int]]  # Where the text of each key is.
_MERGED, _SMALL = 8, 10_000  # tantivy's own policy: so many segments of fewer documents than this are merged.
_TRIFLE = 300  # Documents that are not worth balancing.
_HEAP = 48_000_000
_SETTINGS = {"docstore_compression": "none", "docstore_blocksize": 4096}  # Listings are small, and read at random.


class Draft:
    def __init__(self, index_cache: IndexCache, folder: Path, base: IndexSnapshot, tick: Callable[[], object]) -> None:
        self._index_cache, self._folder, self._tick = index_cache, folder, tick
        self._meta, self._files = base.meta, base.files
        self._searcher = index_cache.lay_out(base, folder).searcher

    def find(self, field: str, values: Collection[bytes]) -> Iterator[Listing]:
        """As of the last snapshot."""
        for address in _matching(self._searcher, field, values):
            self._tick()
            yield read_listing(self._searcher.doc(address))

    def delete(self, keys: Collection[bytes]) -> None:
        """Call it before any other change to the last snapshot."""
        numbers = {address.segment_ord for address in _matching(self._searcher, "key", keys)}
        segments = [self._segments[number] for number in sorted(numbers)]
        for at in range(0, len(segments), _MERGED - 1):
            with self._writing(segments[at : at + _MERGED - 1], {}) as writer:
                writer.delete_documents_by_query(Query.term_set_query(SCHEMA, "key", list(keys)))

    def add(self, documents: Iterable[Indexed]) -> None:
        places: Places = {}
        with self._writing([], places) as writer:
            keys = []

            def texts() -> Iterator[bytes]:
                for each in documents:
                    writer.add_document(each.document)
                    keys.append(each.key)
                    self._tick()
                    yield each.text

            write_texts(spool := self._folder / "added", texts())
            added = Texts(spool, len(keys))
            spool.unlink()
            places |= {key: (added, number) for number, key in enumerate(keys)}

    def merge(self) -> bool:
        """Merge some small segments, if none makes up over half, so that a page is rewritten only a few times."""
        small = sorted((each for each in self._segments if _size(each) < _SMALL), key=_size)
        for at in range(len(small) - _MERGED + 1):
            sizes = [_size(each) for each in small[at : at + _MERGED]]
            if sum(sizes) >= 2 * sizes[-1] or sum(sizes) < _TRIFLE:
                with self._writing(small[at : at + _MERGED], {}):
                    return True
        return False

    def snapshot(self, number: int) -> IndexSnapshot:
        """Put the new files in the store, for the version with this number."""
        paths = list(_files_of(self._folder, self._segments))
        kept = {path.name: self._files[path.name] for path in paths if path.name in self._files}
        self._files = kept | self._index_cache.upload([path for path in paths if path.name not in kept], number)
        self._searcher = open_folder(self._folder, self._meta).searcher
        return IndexSnapshot(self._meta, self._files, count(self._searcher, Query.term_query(SCHEMA, "tags", SHOWN)))

    @property
    def _segments(self) -> list[Segment]:
        return self._meta["segments"] if self._meta else []

    @contextmanager
    def _writing(self, segments: list[Segment], places: Places) -> Iterator[IndexWriter]:
        """The caller puts in `places` the texts of what it adds."""
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            for path in _files_of(self._folder, segments):
                link(path, folder / path.name)
            if not self._meta:
                Index(SCHEMA, name)
                self._meta = _meta_of(folder) | {"index_settings": _SETTINGS}
            index = Index.open(with_meta(folder, self._meta | {"segments": segments}))
            index.config_reader("manual")
            before = index.searcher()
            yield (writer := index.writer(_HEAP, 1))
            self._patiently(writer.commit)
            self._patiently(writer.wait_merging_threads)
            meta = _meta_of(folder)
            if not all(texts_path(folder, each).exists() for each in meta["segments"]):
                texts = [texts_of(folder, each) for each in segments]
                places |= {key: (texts[at.segment_ord], at.doc) for key, at in _keys(before)}
                index.reload()
                self._write_texts(folder, meta["segments"], index.searcher(), places)
            for path in _files_of(folder, meta["segments"]):
                if not (self._folder / path.name).exists():
                    path.rename(self._folder / path.name)
        others = [each for each in self._segments if each not in segments]
        # A file of deletions is named by its opstamp, which must therefore never repeat.
        self._meta = meta | {"segments": others + meta["segments"], "opstamp": meta["opstamp"] + 1}

    def _write_texts(self, folder: Path, segments: list[Segment], searcher: Searcher, places: Places) -> None:
        """For each new segment, in the order that tantivy has given its documents."""

        def texts(number: int, segment: Segment) -> Iterator[bytes]:
            for doc in range(segment["max_doc"]):
                self._tick()
                source, place = places[read_listing(searcher.doc(DocAddress(number, doc))).key]
                yield source[place]

        for number, segment in enumerate(segments):
            if not (path := texts_path(folder, segment)).exists():
                write_texts(path, texts(number, segment))

    def _patiently(self, work: Callable[[], object]) -> None:
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(work)
            while not wait([result], timeout=1).done:
                self._tick()
            result.result()


def _meta_of(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "meta.json").read_bytes())  # type: ignore[no-any-return]


def _size(segment: Segment) -> int:
    return int(segment["max_doc"] - (segment["deletes"] or {}).get("num_deleted_docs", 0))


def _files_of(folder: Path, segments: list[Segment]) -> Iterator[Path]:
    for segment in segments:
        for path in sorted(folder.glob(segment["segment_id"].replace("-", "") + ".*")):
            if path.suffix != ".del" or path.suffixes[0] == f".{(segment['deletes'] or {}).get('opstamp')}":
                yield path


def _keys(searcher: Searcher) -> Iterator[tuple[bytes, DocAddress]]:
    for _, address in searcher.search(Query.all_query(), searcher.num_docs or 1).hits:
        yield read_listing(searcher.doc(address)).key, address


def _matching(searcher: Searcher, field: str, values: Collection[bytes]) -> list[DocAddress]:
    query = Query.term_set_query(SCHEMA, field, list(values))
    total = count(searcher, query) if values else 0
    return [address for _, address in searcher.search(query, total).hits] if total else []
