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
from crawler.features.exports.folders import Destination
from crawler.features.exports.formats import FOLDER_FORMATS, format_of
from crawler.features.exports.item_columns import item_columns, with_only
from crawler.features.exports.item_keys import one_for_each_key
from crawler.features.exports.items import check_has_items, read_items
from crawler.features.exports.plan import ExportPlan, checked_plan
from crawler.features.exports.seed_keys import seed_keys
from crawler.features.exports.spool import spooled
from crawler.features.exports.stored_files import stored_files
from crawler.output.files import Output, path_of
from crawler.output.scratch import scratch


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
    plan = checked_plan(
        format_of(output, format),
        fields=fields,
        items=items,
        key=key,
        state=state,
        status=status,
        match=match,
        live=live,
        history=history,
        base_url=base_url,
        chunk_size=chunk_size,
    )
    with open_crawl(name, data) as source:
        if plan.format in FOLDER_FORMATS:
            return write_folder(source, plan, _folder_of(output, plan.format), data)
        return write_file(source, plan, output, data)


def write_file(source: OpenCrawl, plan: ExportPlan, output: Output, data: Data) -> int:
    """Write an export whose format is not a folder."""
    if plan.items:
        return _export_items(source, plan, output)
    if plan.format == "sitemap":
        stored_pages = plan.choice.stored(source.database, source.crawl.id, with_content=False)
        return sitemap.write_sitemap(stored_pages, output, plan.base_url)
    if plan.format == "graphml":
        return graphml.write_graphml(source.database, source.crawl.id, plan.choice, output)
    if plan.format == "chunks":
        return write_chunks(source, plan.choice, output, plan.chunk_size, data)
    if plan.format == "warc":
        return _export_warc(source, plan.choice, output, data)
    return _export_records(source, plan, output)


def write_folder(source: OpenCrawl, plan: ExportPlan, destination: Destination, data: Data) -> int:
    """Write an export whose format is a folder."""
    if plan.format == "markdown":
        return _export_markdown(source, plan.choice, destination, data)
    return _export_files(source, plan.choice, destination, data)


def cursor_now(name: str | None, data: Data) -> str:
    """A cursor of the change feed. One that is taken just before an export of chunks leads on from that."""
    with open_crawl(name, data) as source:
        return Feed(source.database, source.crawl).end()


def _check_output(output: Output) -> None:
    is_path = isinstance(output, str | os.PathLike)
    is_binary_file = hasattr(output, "write") and not isinstance(output, io.TextIOBase)
    if not is_path and not is_binary_file:
        raise UsageError("The output should be a path, or a file that is open in binary mode.")


def _export_records(source: OpenCrawl, plan: ExportPlan, output: Output) -> int:
    needs_seed_keys = not plan.history and (plan.format != "jsonl" or plan.fields)
    keys = seed_keys(source.database, source.crawl.id) if needs_seed_keys else ["url"]
    columns = Columns(source.crawl.options, plan.fields, keys, history=plan.history)
    if plan.history:
        versions = _versions(source, url_choice=plan.choice_of_urls, version_choice=plan.choice)
        return tables.write_records(versions, output, plan.format, columns)
    records = _records(source, plan.choice, with_content=columns.need_content)
    return tables.write_records(records, output, plan.format, columns)


def _export_items(source: OpenCrawl, plan: ExportPlan, output: Output) -> int:
    rows = _item_rows(source, plan.choice, key=plan.key, fields=plan.fields)
    if plan.format == "jsonl":
        return tables.write_jsonl(rows, output, chosen=[])
    with spooled(rows) as spool:
        columns = spool.typed(item_columns(spool, source.crawl.options, plan.fields))
        return tables.write_items(spool, output, plan.format, columns)


def _export_markdown(source: OpenCrawl, choice: UrlFilter, destination: Destination, data: Data) -> int:
    store = find_store(source.settings, source.database)
    options = Options.model_validate(source.crawl.options)
    losses = Losses(store, source.crawl)
    stored_pages = choice.stored(source.database, source.crawl.id)
    count = markdown.write_markdown(stored_pages, destination, source.database, store, options, losses)

    note_damage(source.database, losses.segments, source.run.number)
    losses.raise_if_any(f"Wrote {_shown(destination)}, but some pages only as plain text.", data)
    return count


def _export_files(source: OpenCrawl, choice: UrlFilter, destination: Destination, data: Data) -> int:
    _check_keeps_bodies(source, "no files")
    writer = FileWriter(find_store(source.settings, source.database), source.crawl)
    with scratch() as db:
        count = writer.write(stored_files(source, choice, db), destination)

    note_damage(source.database, writer.losses.segments, source.run.number)
    writer.losses.raise_if_any(f"Wrote {_shown(destination)}, but some files are missing.", data)
    return count


def _folder_of(output: Output, format: str) -> Path:
    path = path_of(output)
    if not path or output == "":
        raise UsageError(f"The format {format} is a folder. Name it with -o.")
    return path


def _shown(destination: Destination) -> str:
    return str(destination) if isinstance(destination, Path) else "the folder"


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
