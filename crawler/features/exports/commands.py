"""The `crawler export` command."""

import shlex
import sys
from typing import Annotated

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.features.chunks.display import ChunkSize
from crawler.ui.terminal.flags import Data, Name, Output
from crawler.ui.terminal.output import file_or_standard_output, say
from crawler.ui.terminal.summaries import plural

commands = typer.Typer()

_BINARY_FORMATS = ("sqlite", "parquet", "warc")
_FORMAT_HELP = (
    "jsonl, csv, sqlite, parquet, markdown, chunks, files, sitemap, graphml or warc. "
    "The default goes by the suffix of -o, or is jsonl."
)
_ROWS_PANEL = "Rows"

_Format = Annotated[str | None, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)]
_Fields = Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="Only these fields.")]
_BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where a sitemap's parts will be.")]
_States = Annotated[
    list[str] | None,
    typer.Option("--state", metavar="STATE", help="Such as done.", rich_help_panel=_ROWS_PANEL),
]
_Statuses = Annotated[
    list[str] | None,
    typer.Option(metavar="CODE", help="Such as 200 or 4xx.", rich_help_panel=_ROWS_PANEL),
]
_Match = Annotated[
    str | None,
    typer.Option(metavar="RE", help="URLs that match.", rich_help_panel=_ROWS_PANEL),
]
_Live = Annotated[
    bool | None,
    typer.Option("--live/--no-live", help="Pages that the site has, or the rest.", rich_help_panel=_ROWS_PANEL),
]
_History = Annotated[
    bool,
    typer.Option("--history/--no-history", help="Every kept version.", rich_help_panel=_ROWS_PANEL),
]
_Items = Annotated[
    bool,
    typer.Option("--items", help="A row for each dict of a hook, or each page's fields.", rich_help_panel=_ROWS_PANEL),
]
_Key = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME,...", help="Keep one item for each value of these.", rich_help_panel=_ROWS_PANEL),
]


@commands.command()
def export(
    name: Name = None,
    format: _Format = None,
    output: Output = "-",
    fields: _Fields = None,
    items: _Items = False,
    key: _Key = None,
    state: _States = None,
    status: _Statuses = None,
    match: _Match = None,
    live: _Live = None,
    history: _History = False,
    base_url: _BaseUrl = None,
    chunk_size: ChunkSize = None,
    data: Data = None,
) -> None:
    """Write the crawl's records, items, pages, chunks, files, links or archive."""
    is_to_file = output != "-"
    if format in _BINARY_FORMATS and not is_to_file and sys.stdout.isatty():
        raise UsageError(f"The format {format} is not text. Name a file with -o.")
    is_whole_corpus = format == "chunks" and not (state or status or match)
    if name is None and (is_to_file or is_whole_corpus):  # The messages at the end name the crawl.
        name = crawler.status(data=data)["name"]
    next_command = _command_for_later_chunks(str(name), chunk_size, data) if is_whole_corpus else None

    count = crawler.export(
        name,
        output=file_or_standard_output(output),
        format=format,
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
        data=data,
    )
    sys.stdout.flush()
    if is_to_file:
        say(f"Wrote {plural(count, _noun(format, items=items))} of {name} to {output}.")
    if next_command:
        say(f"For what changes from now on: {next_command}")


def _command_for_later_chunks(name: str, chunk_size: int | None, data: Data) -> str:
    from crawler.features.exports.api import cursor_now  # Other commands start more quickly without it.

    words = ["crawler", "changes", name, "--chunks", "--since", cursor_now(name, data)]
    if chunk_size:
        words += ["--chunk-size", str(chunk_size)]
    if data:
        words += ["--data", str(data)]
    return shlex.join(words)


def _noun(format: str | None, *, items: bool) -> str:
    if items:
        return "item"
    if format == "chunks":
        return "chunk"
    return "file" if format == "files" else "record"
