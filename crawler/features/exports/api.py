"""Export a crawl, also while it runs."""

import io
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from crawler.api.lookup import Data, OpenCrawl, open_crawl, streamed
from crawler.api.selection import Many, UrlFilter, names_of
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses, keeps_bodies
from crawler.engine.pages.records import Record, Version, versions_of
from crawler.engine.pages.segment_check import note_damage
from crawler.features.changes.feed import Feed
from crawler.features.chunks.api import write_chunks
from crawler.features.exports import archive, graphml, markdown, sitemap, tables
from crawler.features.exports.archive_source import ArchiveSource
from crawler.features.exports.columns import Columns
from crawler.features.exports.files import FileWriter
from crawler.features.exports.formats import format_of
from crawler.features.exports.item_columns import item_columns, with_only
from crawler.features.exports.item_keys import one_for_each_key
from crawler.features.exports.items import check_has_items, read_items
from crawler.features.exports.seed_keys import seed_keys
from crawler.features.exports.spool import spooled
from crawler.features.exports.stored_files import stored_files
from crawler.output.files import Output, path_of
from crawler.output.scratch import scratch
from crawler.rules.seeds import read_seed


def pages(
    name: str | None = None,
    *,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    live: bool | None = None,
    data: Data = None,
) -> Iterator[Record]:
    """Stream a record for every URL of a crawl, whatever its state, or for those that are chosen."""
    choice = UrlFilter(state=state, status=status, match=match, live=live)
    return streamed(name, data, partial(_records, choice=choice, with_content=True))


def history(name: str | None = None, *, match: str | None = None, data: Data = None) -> Iterator[Version]:
    """Stream every kept version of every page."""
    return streamed(name, data, partial(_versions, url_choice=UrlFilter(match=match), version_choice=UrlFilter()))


def items(
    name: str | None = None,
    *,
    key: Many = None,
    fields: Many = None,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    data: Data = None,
) -> Iterator[dict[str, Any]]:
    """Stream a dict for each one that a hook gave on a live page, or else for that page's fields, with its `url`.

    `key` names the fields that identify an item, and keeps one item for each.
    """
    choice = UrlFilter(state=state, status=status, match=match)
    return streamed(name, data, partial(_item_rows, choice=choice, key=names_of(key), fields=names_of(fields)))


def export(
    name: str | None = None,
    *,
    output: Output,
    format: str | None = None,
    fields: Many = None,
    items: bool = False,
    key: Many = None,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    live: bool | None = None,
    history: bool = False,
    base_url: str | None = None,
    chunk_size: int | None = None,
    data: Data = None,
) -> int:
    """Write a crawl to a path or a binary file, and give the number of records, items, chunks or files.

    A path's suffix implies the format.
    If the store has lost bodies that the format needs, the rest is written, and then a CrawlerError names them.
    """
    _check_output(output)
    format = format_of(output, format)
    choice = UrlFilter(state=state, status=status, match=match, live=live)
    _check_options(
        format, fields=fields, history=history, base_url=base_url, chunk_size=chunk_size, state=state, live=live
    )
    _check_item_options(format, items=items, key=key, history=history, live=live)
    tables.check_installed(format)

    with open_crawl(name, data) as source:
        if items:
            return _export_items(source, choice, output, format, key=names_of(key), fields=names_of(fields))
        if format == "sitemap":
            return _export_sitemap(source, choice, output, base_url)
        if format == "graphml":
            return graphml.write_graphml(source.database, source.crawl.id, choice, output)
        if format == "markdown":
            return _export_markdown(source, choice, output, data)
        if format == "chunks":
            return write_chunks(source, choice, output, chunk_size, data)
        if format == "warc":
            return _export_warc(source, choice, output, data)
        if format == "files":
            return _export_files(source, choice, output, data)

        needs_seed_keys = not history and (format != "jsonl" or fields)
        keys = seed_keys(source.database, source.crawl.id) if needs_seed_keys else ["url"]
        columns = Columns(source.crawl.options, fields, keys, history=history)
        if history:
            # A version is chosen by its own status, which its URL may no longer have.
            versions = _versions(source, url_choice=UrlFilter(state=state, match=match), version_choice=choice)
            return tables.write_records(versions, output, format, columns)
        records = _records(source, choice, with_content=columns.need_content)
        return tables.write_records(records, output, format, columns)


def cursor_now(name: str | None, data: Data) -> str:
    """A cursor of the change feed. One that is taken just before an export of chunks leads on from that."""
    with open_crawl(name, data) as source:
        return Feed(source.database, source.crawl).end()


def _check_output(output: Output) -> None:
    is_path = isinstance(output, str | os.PathLike)
    is_binary_file = hasattr(output, "write") and not isinstance(output, io.TextIOBase)
    if not is_path and not is_binary_file:
        raise UsageError("The output should be a path, or a file that is open in binary mode.")


def _check_options(
    format: str,
    *,
    fields: Many,
    history: bool,
    base_url: str | None,
    chunk_size: int | None,
    state: Many,
    live: bool | None,
) -> None:
    """Refuse an option that the format would ignore."""

    def misplaced(option: str) -> UsageError:
        return UsageError(f"{option} does not go with the format {format}.")

    is_table = format in tables.TABLE_FORMATS
    if fields and not is_table:
        raise misplaced("--fields")
    if history and not is_table and format != "warc":
        raise misplaced("--history")
    if base_url and format != "sitemap":
        raise misplaced("--base-url")
    if chunk_size is not None and format != "chunks":
        raise misplaced("--chunk-size")
    if state and format == "warc":
        raise misplaced("--state")
    if live is not None and format == "warc":
        raise misplaced("--live")
    if live is False and format in ("files", "chunks"):
        raise misplaced("--no-live")


def _check_item_options(format: str, *, items: bool, key: Many, history: bool, live: bool | None) -> None:
    if key and not items:
        raise UsageError("--key chooses among items. Add --items.")
    if items and format not in tables.TABLE_FORMATS:
        raise UsageError(
            f"--items does not go with the format {format}. Choose from {', '.join(tables.TABLE_FORMATS)}."
        )
    if items and (history or live is False):
        raise UsageError("Items come only from live pages. Leave out --history and --no-live.")


def _export_items(
    source: OpenCrawl, choice: UrlFilter, output: Output, format: str, *, key: list[str], fields: list[str]
) -> int:
    rows = _item_rows(source, choice, key=key, fields=fields)
    if format == "jsonl":
        return tables.write_jsonl(rows, output, chosen=[])
    with spooled(rows) as spool:
        columns = spool.typed(item_columns(spool, source.crawl.options, fields))
        return tables.write_items(spool, output, format, columns)


def _export_sitemap(source: OpenCrawl, choice: UrlFilter, output: Output, base_url: str | None) -> int:
    if base_url:
        base_url = read_seed(base_url)
    stored_pages = choice.stored(source.database, source.crawl.id, with_content=False)
    return sitemap.write_sitemap(stored_pages, output, base_url)


def _export_markdown(source: OpenCrawl, choice: UrlFilter, output: Output, data: Data) -> int:
    path = _folder_of(output, "markdown")
    store = find_store(source.settings, source.database)
    options = Options.model_validate(source.crawl.options)
    losses = Losses(store, source.crawl)
    stored_pages = choice.stored(source.database, source.crawl.id)
    count = markdown.write_markdown(stored_pages, path, source.database, store, options, losses)

    note_damage(source.database, losses.segments, source.run.number)
    losses.raise_if_any(f"Wrote {path}, but some pages only as plain text.", data)
    return count


def _export_files(source: OpenCrawl, choice: UrlFilter, output: Output, data: Data) -> int:
    path = _folder_of(output, "files")
    _check_keeps_bodies(source, "no files")
    writer = FileWriter(find_store(source.settings, source.database), source.crawl)
    with scratch() as db:
        count = writer.write(stored_files(source, choice, db), path)

    note_damage(source.database, writer.losses.segments, source.run.number)
    writer.losses.raise_if_any(f"Wrote {path}, but some files are missing.", data)
    return count


def _folder_of(output: Output, format: str) -> Path:
    path = path_of(output)
    if not path or output == "":
        raise UsageError(f"The format {format} is a folder. Name it with -o.")
    return path


def _check_keeps_bodies(source: OpenCrawl, lack: str) -> None:
    if not keeps_bodies(source.crawl.options):
        remedy = "Crawl it again with --keep-bodies."
        raise UsageError(f"{source.crawl.name!r} was crawled with --no-keep-bodies, so it has {lack}. {remedy}")


def _export_warc(source: OpenCrawl, choice: UrlFilter, output: Output, data: Data) -> int:
    _check_keeps_bodies(source, "nothing for a WARC")
    store = find_store(source.settings, source.database)
    archive_source = ArchiveSource(source.database, store, source.crawl, latest_run=source.run.number, choice=choice)
    written = archive.write_warc(archive_source, output)
    archive_source.losses.raise_if_any(f"Wrote {written.path or 'the WARC'}, but it is not whole.", data)
    return written.records


def _records(source: OpenCrawl, choice: UrlFilter, *, with_content: bool) -> Iterator[Record]:
    for stored in choice.stored(source.database, source.crawl.id, with_content=with_content):
        yield stored.record


def _item_rows(source: OpenCrawl, choice: UrlFilter, *, key: list[str], fields: list[str]) -> Iterator[dict[str, Any]]:
    check_has_items(source)
    found = read_items(source, choice)
    rows = one_for_each_key(found, key, source) if key else (item.row for item in found)
    return with_only(rows, fields) if fields else rows


def _versions(source: OpenCrawl, *, url_choice: UrlFilter, version_choice: UrlFilter) -> Iterator[Version]:
    for rows in url_choice.rows(source.database, source.crawl.id):
        for row in rows:
            for version in versions_of(source.database, row):
                if _is_chosen(version, version_choice):
                    yield version


def _is_chosen(version: Version, choice: UrlFilter) -> bool:
    is_live = version["status"] < 300 and version["until_run"] is None
    return choice.live in (None, is_live) and choice.takes(version["url"], version["status"])
