"""Export a crawl, also while it runs."""

import io
import os
from collections.abc import Iterator
from functools import partial

from crawler.api.lookup import Data, OpenCrawl, open_crawl, streamed
from crawler.api.selection import Many, UrlFilter
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.records import Record, Version, versions_of
from crawler.engine.pages.segment_check import note_damage
from crawler.features.exports import archive, graphml, markdown, sitemap, tables
from crawler.features.exports.archive_source import ArchiveSource
from crawler.features.exports.columns import Columns
from crawler.features.exports.formats import format_of
from crawler.output.files import Output, path_of
from crawler.rules.seeds import read_seed

_TABLE_WRITERS = {"jsonl": tables.write_jsonl, "csv": tables.write_csv, "sqlite": tables.write_sqlite}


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
    _check_output(output)
    format = format_of(output, format)
    choice = UrlFilter(state=state, status=status, match=match, live=live)
    _check_options(format, fields=fields, history=history, base_url=base_url, state=state, live=live)

    with open_crawl(name, data) as source:
        if format == "sitemap":
            return _export_sitemap(source, choice, output, base_url)
        if format == "graphml":
            return graphml.write_graphml(source.database, source.crawl.id, choice, output)
        if format == "markdown":
            return _export_markdown(source, choice, output, data)
        if format == "warc":
            return _export_warc(source, choice, output, data)

        write_table = _TABLE_WRITERS[format]
        columns = Columns(source.crawl.options, fields, history=history)
        if history:
            # A version is chosen by its own status, which its URL may no longer have.
            versions = _versions(source, url_choice=UrlFilter(state=state, match=match), version_choice=choice)
            return write_table(versions, output, columns)
        records = _records(source, choice, with_content=columns.need_content)
        return write_table(records, output, columns)


def _check_output(output: Output) -> None:
    is_path = isinstance(output, str | os.PathLike)
    is_binary_file = hasattr(output, "write") and not isinstance(output, io.TextIOBase)
    if not is_path and not is_binary_file:
        raise UsageError("The output should be a path, or a file that is open in binary mode.")


def _check_options(
    format: str, *, fields: Many, history: bool, base_url: str | None, state: Many, live: bool | None
) -> None:
    """Refuse an option that the format would ignore."""

    def misplaced(option: str) -> UsageError:
        return UsageError(f"{option} does not go with the format {format}.")

    is_table = format in _TABLE_WRITERS
    if fields and not is_table:
        raise misplaced("--fields")
    if history and not is_table and format != "warc":
        raise misplaced("--history")
    if base_url and format != "sitemap":
        raise misplaced("--base-url")
    if state and format == "warc":
        raise misplaced("--state")
    if live is not None and format == "warc":
        raise misplaced("--live")


def _export_sitemap(source: OpenCrawl, choice: UrlFilter, output: Output, base_url: str | None) -> int:
    if base_url:
        base_url = read_seed(base_url)
    stored_pages = choice.stored(source.database, source.crawl.id, with_content=False)
    return sitemap.write_sitemap(stored_pages, output, base_url)


def _export_markdown(source: OpenCrawl, choice: UrlFilter, output: Output, data: Data) -> int:
    path = path_of(output)
    if not path or output == "":
        raise UsageError("Markdown is a folder of files. Name it with -o.")

    store = find_store(source.settings, source.database)
    options = Options.model_validate(source.crawl.options)
    losses = Losses(store, source.crawl)
    stored_pages = choice.stored(source.database, source.crawl.id)
    count = markdown.write_markdown(stored_pages, path, store, options, losses)

    note_damage(source.database, losses.segments, source.run.number)
    losses.raise_if_any(f"Wrote {path}, but some pages only as plain text.", data)
    return count


def _export_warc(source: OpenCrawl, choice: UrlFilter, output: Output, data: Data) -> int:
    crawl = source.crawl
    if not crawl.options.get("keep_bodies", True):
        raise UsageError(f"{crawl.name!r} was crawled with --no-keep-bodies, so it has nothing for a WARC.")

    store = find_store(source.settings, source.database)
    archive_source = ArchiveSource(source.database, store, crawl, latest_run=source.run.number, choice=choice)
    written = archive.write_warc(archive_source, output)
    archive_source.losses.raise_if_any(f"Wrote {written.path or 'the WARC'}, but it is not whole.", data)
    return written.records


def _records(source: OpenCrawl, choice: UrlFilter, *, with_content: bool) -> Iterator[Record]:
    for stored in choice.stored(source.database, source.crawl.id, with_content=with_content):
        yield stored.record


def _versions(source: OpenCrawl, *, url_choice: UrlFilter, version_choice: UrlFilter) -> Iterator[Version]:
    for rows in url_choice.rows(source.database, source.crawl.id):
        for row in rows:
            for version in versions_of(source.database, row):
                if _is_chosen(version, version_choice):
                    yield version


def _is_chosen(version: Version, choice: UrlFilter) -> bool:
    is_live = version["status"] < 300 and version["until_run"] is None
    return choice.live in (None, is_live) and choice.takes(version["url"], version["status"])
