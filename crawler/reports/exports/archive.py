"""All that a crawl has stored as one WARC file, with the CDXJ index that replay tools look captures up in."""

import json
import logging
import re
import time
from collections.abc import Iterator
from contextlib import nullcontext

from isal import isal_zlib

from crawler.core import logs
from crawler.core.headers import Headers
from crawler.core.records import Entry
from crawler.core.states import Kind
from crawler.models.crawls import Crawl
from crawler.reports.exports.choosing import Choice
from crawler.reports.exports.replaying import Replayable, digest_of
from crawler.reports.exports.surts import surt
from crawler.reports.files import Output, path_of, whole_file
from crawler.reports.scratch import scratch
from crawler.store import warc
from crawler.store.base import Store, run_numbers, segment_folder

_PRIVATE = re.compile(rb"\r\nCrawler-Entry: [^\r]*")


def write_warc(store: Store, crawl: Crawl, choice: Choice, output: Output) -> int:
    path, count = path_of(output), 0
    is_packed = not path or path.suffix.lower() != ".warc"
    index = path and path.with_name(re.sub(r"(?i)(\.warc)?(\.gz)?$", "", path.name) + ".cdxj")
    with whole_file(index) if index else nullcontext() as index_file, whole_file(output) as file, scratch() as db:
        db.execute("CREATE TABLE lines (line TEXT)")
        replayable = Replayable(db)
        offset = file.write(_finished(*_opened(warc.info_record(time.time(), crawl.name)), is_packed))
        for entry, record in _records(store, crawl):
            head, block = _opened(record)
            status = int(block[9:12]) if block.startswith(b"HTTP/1.") else None
            if entry.row.kind != Kind.ASSET and not choice.takes(entry.row.url, 200 if status == 304 else status):
                continue
            head, block = replayable(head, block)
            fields, length = Headers(head), file.write(_finished(head, block, is_packed))
            if path and status and (about := _capture(entry, fields, status, block)):
                line = json.dumps(about | {"length": str(length), "offset": str(offset), "filename": path.name})
                stamp = re.sub(r"\D", "", fields.first("warc-date") or "")[:14]
                db.execute("INSERT INTO lines VALUES (?)", [f"{surt(entry.row.url)} {stamp} {line}\n"])
            count, offset = count + 1, offset + length
        if index_file:
            index_file.writelines(line.encode() for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))
            index_file.flush()  # A full disk must not leave the new archive beside the old index.
    return count


def _records(store: Store, crawl: Crawl) -> Iterator[tuple[Entry, bytes]]:
    for run in run_numbers(store, crawl.uid):
        for name in store.names(segment_folder(crawl.uid, run)):
            entries, sound = warc.read_entries(data := store.get(name) or b"")
            if sound < len(data):
                logs.about(crawl.name, logging.WARNING, f"{name} is damaged after byte {sound}; the rest is left out")
            for entry in (entry for entry in entries if entry.row.kind != Kind.CHECK):
                yield entry, data[entry.offset : entry.offset + entry.length]


def _opened(record: bytes) -> tuple[bytes, bytes]:
    head, _, rest = warc.unpack(record).partition(b"\r\n\r\n")
    return _PRIVATE.sub(b"", head), rest[:-4]


def _finished(head: bytes, block: bytes, is_packed: bool) -> bytes:
    """The digest of the block is left until now, because it would slow every fetch."""
    whole = b"%s\r\nWARC-Block-Digest: %s\r\n\r\n%s\r\n\r\n" % (head, digest_of(block).encode(), block)
    return isal_zlib.compress(whole, 2, warc.GZIP) if is_packed else whole


def _capture(entry: Entry, fields: Headers, status: int, block: bytes) -> dict[str, str] | None:
    """None for what cannot be replayed: a DOM, or a page whose body was not kept."""
    kind, digest = fields.first("warc-type"), (fields.first("warc-payload-digest") or "").removeprefix("sha1:")
    if kind == "revisit":
        return {"url": entry.row.url, "mime": "warc/revisit", "digest": digest}
    if kind != "response" or (fields.first("warc-truncated") and status < 300):
        return None
    media_type = Headers(block.partition(b"\n\r\n")[0]).media_type or "unk"
    return {"url": entry.row.url, "mime": media_type, "status": str(status), "digest": digest}
