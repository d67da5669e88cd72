"""All that a crawl has stored as one WARC file, with the CDXJ index that replay tools look captures up in."""

import json
import re
import sqlite3
import time
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

from crawler.core.headers import Headers
from crawler.core.records import FetchResult
from crawler.core.states import Kind
from crawler.features.exports.archive_source import ArchiveSource
from crawler.features.exports.replay import Replayable, digest_of
from crawler.features.exports.surts import surt
from crawler.output.files import Output, path_of, whole_file
from crawler.output.scratch import scratch
from crawler.store import warc

_SUFFIX = re.compile(r"(?i)(\.warc)?(\.gz)?$")
_PRIVATE = re.compile(rb"\r\nCrawler-Entry: [^\r]*")


def write_warc(source: ArchiveSource, output: Output) -> tuple[int, Path | None]:
    """Gives the number of records, and where they are.

    An archive that lacks responses goes beside an earlier one, which may be the last copy of them.
    """
    path = path_of(output)
    has_earlier = path is not None and path.is_file() and path.stat().st_size > 0

    def final_name(wanted: Path) -> Path:
        if not (has_earlier and source.losses.count):
            return wanted
        stem = _SUFFIX.sub("", wanted.name.removesuffix(".cdxj"))
        return wanted.with_name(f"{stem}.incomplete{wanted.name.removeprefix(stem)}")

    with ExitStack() as stack:
        index_file = None
        if path:
            index = path.with_name(_SUFFIX.sub("", path.name) + ".cdxj")
            index_file = stack.enter_context(whole_file(index, final_name))
        file = stack.enter_context(whole_file(output, final_name))
        db = stack.enter_context(scratch())
        count = _write_records(source, file, db, is_packed=not path or path.suffix.lower() != ".warc")
        if path and index_file:
            filename = json.dumps(final_name(path).name)
            for (line,) in db.execute("SELECT line FROM lines ORDER BY line"):
                index_file.write(f'{line.removesuffix("}")}, "filename": {filename}}}\n'.encode())
            index_file.flush()  # A full disk must not leave the new archive beside the old index.
    return count, path and final_name(path)


def _write_records(source: ArchiveSource, file: BinaryIO, db: sqlite3.Connection, *, is_packed: bool) -> int:
    """Also fills the table `lines` with those of the index, which lack the file's name so far."""
    db.execute("CREATE TABLE lines (line TEXT)")
    replayable = Replayable(db)
    count = 0
    offset = file.write(_finished(*_opened(warc.info_record(time.time(), source.crawl.name)), is_packed))
    for entry, record in source.records(db):
        head, block = _opened(record)
        status = int(block[9:12]) if block.startswith(b"HTTP/1.") else None
        if entry.row.kind != Kind.ASSET and not source.choice.takes(entry.row.url, 200 if status == 304 else status):
            continue
        head, block = replayable(head, block)
        fields = Headers(head)
        length = file.write(_finished(head, block, is_packed))
        if status and (about := _capture(entry, fields, status, block)):
            line = json.dumps(about | {"length": str(length), "offset": str(offset)})
            stamp = re.sub(r"\D", "", fields.first("warc-date") or "")[:14]
            db.execute("INSERT INTO lines VALUES (?)", [f"{surt(entry.row.url)} {stamp} {line}"])
        count += 1
        offset += length
    return count


def _opened(record: bytes) -> tuple[bytes, bytes]:
    head, _, rest = warc.unpack(record).partition(b"\r\n\r\n")
    return _PRIVATE.sub(b"", head), rest[:-4]


def _finished(head: bytes, block: bytes, is_packed: bool) -> bytes:
    """The digest of the block is left until now, because it would slow every fetch."""
    whole = b"%s\r\nWARC-Block-Digest: %s\r\n\r\n%s\r\n\r\n" % (head, digest_of(block).encode(), block)
    return isal_zlib.compress(whole, 2, warc.GZIP) if is_packed else whole


def _capture(entry: FetchResult, fields: Headers, status: int, block: bytes) -> dict[str, str] | None:
    """None for what cannot be replayed: a DOM, or a page whose body was not kept."""
    kind, digest = fields.first("warc-type"), (fields.first("warc-payload-digest") or "").removeprefix("sha1:")
    if kind == "revisit":
        return {"url": entry.row.url, "mime": "warc/revisit", "digest": digest}
    if kind != "response" or (fields.first("warc-truncated") and status < 300):
        return None
    media_type = Headers(block.partition(b"\n\r\n")[0]).media_type or "unk"
    return {"url": entry.row.url, "mime": media_type, "status": str(status), "digest": digest}
