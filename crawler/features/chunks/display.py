"""The flags for chunks, and how their changes are printed."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from crawler.features.chunks.records import ChunkChange
from crawler.ui.terminal.output import show

AsChunks = Annotated[bool, typer.Option("--chunks", help="Give the upserts and deletes of chunks, not pages.")]
ChunkSize = Annotated[int | None, typer.Option(metavar="N", help="Most characters in a chunk. The default is 2000.")]


def show_chunk_changes(changes: Iterable[ChunkChange], *, as_text: bool) -> None:
    """Print a line for each change."""
    from crawler.output.lines import write_jsonl

    if as_text:
        for change in changes:
            show(f"{change['kind']:<8}{change['id']}  {change['url']}")
    else:
        write_jsonl(changes, sys.stdout.buffer)
    sys.stdout.flush()
