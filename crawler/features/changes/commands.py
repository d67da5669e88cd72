"""Commands for the change feed."""

from typing import Annotated

import typer

import crawler
from crawler.features.changes.display import AsLines, Lines, is_text, show_changes
from crawler.features.chunks.display import AsChunks, ChunkSize, show_chunk_changes
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Name, SoleName
from crawler.ui.terminal.output import say

commands = typer.Typer()

EachPage = Annotated[bool, typer.Option("--each-page", help="List a site-wide edit for each page that has it.")]


@commands.command()
def changes(
    name: Name = None,
    since: Annotated[str | None, typer.Option(metavar="CURSOR", help="That of the last change you read.")] = None,
    chunks: AsChunks = False,
    chunk_size: ChunkSize = None,
    each_page: EachPage = False,
    format: Lines = None,
    json: AsLines = False,
    data: Data = None,
) -> None:
    """List added, changed and removed pages in order, as JSON lines. The name `watches` gives theirs."""
    as_text = is_text(format, json, default="jsonl")
    if chunks:
        of_chunks = crawler.changes(
            name, since=since, each_page=each_page, chunks=True, chunk_size=chunk_size, data=data
        )
        show_chunk_changes(of_chunks, as_text=as_text)
    else:
        of_pages = crawler.changes(name, since=since, each_page=each_page, chunk_size=chunk_size, data=data)
        show_changes(of_pages, as_text=as_text)


@commands.command()
def diff(
    name: Name = None,
    old: Annotated[int | None, typer.Option(metavar="RUN", help="The default is the run before the new one.")] = None,
    new: Annotated[int | None, typer.Option(metavar="RUN", help="The default is the latest run.")] = None,
    each_page: EachPage = False,
    format: Lines = None,
    json: AsLines = False,
    data: Data = None,
) -> None:
    """Compare the site as two runs left it."""
    as_text = is_text(format, json, default="text")
    count = show_changes(crawler.diff(name, old=old, new=new, each_page=each_page, data=data), as_text=as_text)
    if not count:
        say("No page differs.")


@commands.command()
def confirm(name: SoleName = None, data: Data = None) -> None:
    """Remove the pages whose removal was held because so many vanished at once."""
    count = crawler.confirm(name, data=data)
    if count:
        say(f"Removed {summaries.plural(count, 'page')}.")
    else:
        say("No removals are held.")
