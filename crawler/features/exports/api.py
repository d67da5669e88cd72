"""Export a crawl, also while it runs."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from crawler.api.lookup import Data, Found, finding, streamed
from crawler.api.selection import Choice, Columns, Many, Stored
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses, note_damage
from crawler.engine.pages.records import Record, Version, versions_of
from crawler.features.exports import archive, graphml, markdown, sitemap, tables
from crawler.features.exports.archive_source import ArchiveSource
from crawler.output.files import Output, path_of, refuse_foreign_suffix
from crawler.rules.urls import read_seed

FORMATS = ("jsonl", "csv", "sqlite", "markdown", "sitemap", "graphml", "warc")
_TABLES = {"jsonl": tables.write_jsonl, "csv": tables.write_csv, "sqlite": tables.write_sqlite}
_SUFFIXES = {".csv": "csv", ".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".xml": "sitemap"}
_SUFFIXES |= {".graphml": "graphml", ".warc": "warc", ".warc.gz": "warc", os.sep: "markdown"}
_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip)$")


def pages(
    name: str | None = None,
    *,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    live: bool | None = None,
    data: Data = None,
) -> Iterator[Record]:
    """A record for every URL of a crawl, whatever its state, or for those that are chosen, in a stream."""
    choice = Choice(state, status, match, live)
    return streamed(name, data, lambda found: (each.record for each in choice.stored(found.database, found.crawl.id)))


def history(name: str | None = None, *, match: str | None = None, data: Data = None) -> Iterator[Version]:
    """Every kept version of every page, in a stream."""
    return streamed(name, data, partial(_versions, Choice(match=match), Choice()))


def export(
    name: str | None = None,
    *,
    output: Output,
    format: str | None = None,
    fields: Many = None,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    live: bool | None = None,
    history: bool = False,
    base_url: str | None = None,
    data: Data = None,
) -> int:
    """Write a crawl to a path or a binary file, and give the number of records. A path's suffix implies the format.

    If the store has lost bodies that the format needs, the rest is written, and then a CrawlerError names them.
    """
    if isinstance(output, io.TextIOBase) or not (isinstance(output, str | os.PathLike) or hasattr(output, "write")):
        raise UsageError("The output should be a path, or a file that is open in binary mode.")
    format, choice = format_of(output, format), Choice(state, status, match, live)
    unused = {"fields": fields and format not in _TABLES, "history": history and format not in (*_TABLES, "warc")}
    unused |= {"base-url": base_url and format != "sitemap", "state": state and format == "warc"}
    unused |= {"live": live is not None and format == "warc"}
    for option in (option for option, is_unused in unused.items() if is_unused):
        raise UsageError(f"--{option} does not go with the format {format}.")
    with finding(name, data) as found:
        _, database, crawl, _ = found
        stored = partial(choice.stored, database, crawl.id)
        if format in _TABLES:
            columns = Columns(crawl.options, fields, history=history)
            records: Iterable[Mapping[str, Any]] = (each.record for each in stored(with_content=columns.need_content))
            chosen = _versions(Choice(state, match=match), choice, found) if history else records
            return _TABLES[format](chosen, output, columns)
        if format == "sitemap":
            return sitemap.write_sitemap(stored(with_content=False), output, base_url and read_seed(base_url))
        if format == "graphml":
            return graphml.write_graphml(stored, output)
        if format == "markdown":
            return _export_markdown(found, stored(), output, data)
        return _export_warc(found, choice, output, data)


def _export_markdown(found: Found, stored: Iterable[Stored], output: Output, data: Data) -> int:
    path = path_of(output)
    if not path or output == "":
        raise UsageError("Markdown is a folder of files. Name it with -o.")
    store = find_store(found.settings, found.database)
    losses = Losses(store, found.crawl)
    count = markdown.write_markdown(stored, path, store, Options.model_validate(found.crawl.options), losses)
    note_damage(found.database, losses.segments, found.run.number)
    losses.raise_if_any(f"Wrote {path}, but some pages only as plain text.", data)
    return count


def _export_warc(found: Found, choice: Choice, output: Output, data: Data) -> int:
    settings, database, crawl, run = found
    if not crawl.options.get("keep_bodies", True):
        raise UsageError(f"{crawl.name!r} was crawled with --no-keep-bodies, so it has nothing for a WARC.")
    source = ArchiveSource(database, find_store(settings, database), crawl, run.number, choice)
    count, path = archive.write_warc(source, output)
    source.losses.raise_if_any(f"Wrote {path or 'the WARC'}, but it is not whole.", data)
    return count


def format_of(output: Output, format: str | None) -> str:
    if not format:
        refuse_foreign_suffix(output, FORMATS)
    written = os.fspath(output).lower() if isinstance(output, str | os.PathLike) else ""
    format = format or next((each for suffix, each in _SUFFIXES.items() if written.endswith(suffix)), "jsonl")
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if (packed := _PACKED.search(written)) and (format, packed[0]) != ("warc", ".gz"):
        raise UsageError(
            f"The format {format} is not written as {packed[0]}. Leave out -o, and pipe it to a compressor."
        )
    return format


def _versions(urls: Choice, choice: Choice, found: Found) -> Iterator[Version]:
    """A version is chosen by its own status, which its URL may no longer have."""
    for rows in urls.rows(found.database, found.crawl.id):
        for each in (each for row in rows for each in versions_of(found.database, row)):
            is_live = each["status"] < 300 and each["until_run"] is None
            if choice.live in (None, is_live) and choice.takes(each["url"], each["status"]):
                yield each
