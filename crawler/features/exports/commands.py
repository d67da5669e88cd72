"""The command that takes a crawl elsewhere."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.ui.terminal.flags import Data, Name
from crawler.ui.terminal.output import file_or_standard_output, say
from crawler.ui.terminal.summaries import plural

if TYPE_CHECKING:
    pass
from crawler.ui.terminal.flags import Output

commands = typer.Typer()
_FORMATS = "jsonl, csv, sqlite, markdown, sitemap, graphml or warc. The default goes by the suffix of -o, or is jsonl."
_ROWS = "Rows"


@commands.command()
def export(
    name: Name = None,
    format: Annotated[str | None, typer.Option("--format", metavar="FORMAT", help=_FORMATS)] = None,
    output: Output = "-",
    fields: Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="Only these fields.")] = None,
    state: Annotated[
        list[str] | None, typer.Option("--state", metavar="STATE", help="Such as done.", rich_help_panel=_ROWS)
    ] = None,
    status: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Such as 200 or 4xx.", rich_help_panel=_ROWS)
    ] = None,
    match: Annotated[str | None, typer.Option(metavar="RE", help="URLs that match.", rich_help_panel=_ROWS)] = None,
    live: Annotated[
        bool | None,
        typer.Option("--live/--no-live", help="Pages that the site has, or the rest.", rich_help_panel=_ROWS),
    ] = None,
    history: Annotated[
        bool, typer.Option("--history/--no-history", help="Every kept version.", rich_help_panel=_ROWS)
    ] = False,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where a sitemap's parts will be.")] = None,
    data: Data = None,
) -> None:
    """Write the crawl's records, pages, links or archive."""
    if format in ("sqlite", "warc") and output == "-" and sys.stdout.isatty():
        raise UsageError(f"The format {format} is not text. Name a file with -o.")
    chosen: dict[str, Any] = {"fields": fields, "state": state, "status": status, "match": match, "live": live}
    name = crawler.status(data=data)["name"] if name is None and output != "-" else name
    count = crawler.export(
        name,
        output=file_or_standard_output(output),
        format=format,
        history=history,
        base_url=base_url,
        data=data,
        **chosen,
    )
    sys.stdout.flush()
    if output != "-":
        say(f"Wrote {plural(count, 'record')} of {name} to {output}.")
