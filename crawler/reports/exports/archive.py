"""All that a crawl has stored as one WARC file, with the CDXJ index that replay tools look captures up in."""

import base64
import hashlib
import json
import logging
import re
import time
from collections.abc import Iterator
from contextlib import nullcontext
from urllib.parse import quote, unquote_to_bytes

from isal import isal_zlib

from crawler.core import logs
from crawler.core.headers import Headers
from crawler.core.records import Entry
from crawler.core.states import Kind
from crawler.models.crawls import Crawl
from crawler.reports.exports.choosing import Choice
from crawler.reports.files import Output, path_of, scratch, whole_file
from crawler.rules.urls import origin_of, split_origin
from crawler.store import warc
from crawler.store.base import Store, crawl_folder, segment_folder

_PRIVATE = re.compile(rb"\r\nCrawler-Entry: [^\r]*")
_SESSION = re.compile(r"(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}(?:&|$)")
_PRINTABLE = "".join(map(chr, range(33, 127))).replace("#", "").replace("%", "")


def write_warc(store: Store, crawl: Crawl, choice: Choice, output: Output) -> int:
    path, count = path_of(output), 0
    is_packed = not path or path.suffix.lower() != ".warc"
    index = path and path.with_name(re.sub(r"(?i)(\.warc)?(\.gz)?$", "", path.name) + ".cdxj")
    with whole_file(index) if index else nullcontext() as index_file, whole_file(output) as file, scratch() as db:
        db.execute("CREATE TABLE lines (line TEXT)")
        offset = file.write(_finished(warc.unpack(warc.info_record(time.time(), crawl.name)), is_packed))
        for entry, record in _records(store, crawl):
            head, _, block = record.partition(b"\r\n\r\n")
            fields, status = Headers(head), int(block[9:12]) if block.startswith(b"HTTP/1.") else None
            if entry.row.kind != Kind.ASSET and not choice.takes(entry.row.url, 200 if status == 304 else status):
                continue
            length = file.write(_finished(record, is_packed))
            if path and status and (about := _capture(entry, fields, status, block)):
                line = json.dumps(about | {"length": str(length), "offset": str(offset), "filename": path.name})
                stamp = re.sub(r"\D", "", fields.first("warc-date") or "")[:14]
                db.execute("INSERT INTO lines VALUES (?)", [f"{surt(entry.row.url)} {stamp} {line}\n"])
            count, offset = count + 1, offset + length
        if index_file:
            index_file.writelines(line.encode() for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))
    return count


def surt(url: str) -> str:
    """The key under which the Wayback Machine and pywb file a URL, such as org,example)/a?b=1."""
    origin = origin_of(url)
    (name, port), (path, _, query) = split_origin(origin), url[len(origin) :].partition("?")
    name = ",".join(reversed(re.sub(r"^www\d*\.", "", name.strip("[]").rstrip(".")).split(".")))
    steps: list[str] = []
    for step in _escaped(path).split("/"):
        steps = steps[:-1] if step == ".." else steps + [step] * (step not in ("", "."))
    pairs = sorted(_SESSION.sub("", _escaped(query), 1).split("&"), key=lambda pair: pair.split("=", 1))
    query = "&".join(pairs)
    return f"{name}{':' * bool(port)}{port})/{'/'.join(steps)}{'?' * bool(query)}{query}"


def _escaped(text: str) -> str:
    data = text.encode()
    while (plain := unquote_to_bytes(data)) != data:
        data = plain
    return quote(data, _PRINTABLE).lower()


def _records(store: Store, crawl: Crawl) -> Iterator[tuple[Entry, bytes]]:
    for run in store.folders(f"{crawl_folder(crawl.uid)}/runs"):
        for name in store.names(segment_folder(crawl.uid, int(run))):
            entries, sound = warc.read_entries(data := store.get(name) or b"")
            if sound < len(data):
                logs.about(crawl.name, logging.WARNING, f"{name} is damaged after byte {sound}; the rest is left out")
            for entry in (entry for entry in entries if entry.row.kind != Kind.CHECK):
                yield entry, warc.unpack(data[entry.offset : entry.offset + entry.length])


def _finished(record: bytes, is_packed: bool) -> bytes:
    """The digest of the block is left until now, because it would slow every fetch."""
    head, _, rest = record.partition(b"\r\n\r\n")
    digest = base64.b32encode(hashlib.sha1(memoryview(rest)[:-4], usedforsecurity=False).digest())
    whole = b"%s\r\nWARC-Block-Digest: sha1:%s\r\n\r\n%s" % (_PRIVATE.sub(b"", head), digest, rest)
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
