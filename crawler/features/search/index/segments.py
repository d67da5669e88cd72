"""An index as tantivy reads it: a local folder of segments' files, and a meta.json that lists the segments."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from tantivy import Index, Searcher

from crawler.features.search.index.schema import SCHEMA
from crawler.features.search.index.text_store import TextStore
from crawler.features.search.index.versions import DamagedError, IndexMeta, IndexSnapshot

Segment = dict[str, Any]  # A segment's entry in meta.json, which is handed back to tantivy as it came.


class OpenIndex(NamedTuple):
    """One snapshot of an index, open for reading."""

    searcher: Searcher
    text_stores: list[TextStore]  # For each segment, in the searcher's order.


def open_folder(folder: Path, meta: IndexMeta | None) -> OpenIndex:
    """Open the segments that `meta` lists, whose files are in the folder. With no `meta`, the index is empty."""
    try:
        index = open_tantivy_index(folder, meta)
        searcher = index.searcher()
        return OpenIndex(searcher, [open_text_store(folder, segment) for segment in segments_of(meta)])
    except ValueError as error:
        raise DamagedError(f"its files cannot be read ({str(error)[:200]})") from None


def open_tantivy_index(folder: Path, meta: IndexMeta | None) -> Index:
    """Write `meta` to the folder, and have tantivy open it. Its searchers see a commit only after `reload`."""
    if meta:
        (folder / "meta.json").write_text(json.dumps(meta))
        index = Index.open(str(folder))
    else:
        index = Index(SCHEMA)
    index.config_reader("manual")
    return index


def read_meta(folder: Path) -> IndexMeta:
    meta: IndexMeta = json.loads((folder / "meta.json").read_bytes())
    return meta


def segments_of(meta: IndexMeta | None) -> list[Segment]:
    return meta["segments"] if meta else []


def with_only(snapshot: IndexSnapshot, segment_ids: Collection[str]) -> IndexSnapshot:
    """A snapshot of those of these segments that it has. It does not count its pages."""
    segments = [segment for segment in segments_of(snapshot.meta) if segment["segment_id"] in segment_ids]
    stems = tuple(map(_file_stem, segments))
    files = {name: file for name, file in snapshot.files.items() if name.startswith(stems)}
    return replace(snapshot, meta=snapshot.meta and snapshot.meta | {"segments": segments}, files=files, pages=0)


def live_documents(segment: Segment) -> int:
    """The number of a segment's documents that have not been deleted."""
    deletes = segment["deletes"] or {}
    return int(segment["max_doc"] - deletes.get("num_deleted_docs", 0))


def files_of(folder: Path, segments: Iterable[Segment]) -> Iterator[Path]:
    """The files that make up some segments. Of a segment's files of deletions, only the current one counts."""
    by_stem = {_file_stem(segment): segment for segment in segments}
    for path in sorted(folder.iterdir(), key=str):
        segment = by_stem.get(path.name.partition(".")[0])
        if not segment:
            continue
        deletes = segment["deletes"] or {}
        is_outdated = path.suffix == ".del" and path.suffixes[0] != f".{deletes.get('opstamp')}"
        if not is_outdated:
            yield path


def open_text_store(folder: Path, segment: Segment) -> TextStore:
    return TextStore.checked(text_store_path(folder, segment), record_count=segment["max_doc"])


def text_store_path(folder: Path, segment: Segment) -> Path:
    return folder / f"{_file_stem(segment)}.texts"


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(source, target)


def _file_stem(segment: Segment) -> str:
    segment_id: str = segment["segment_id"]
    return segment_id.replace("-", "")
