"""Commands for the change feed."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Name, SoleName
from crawler.ui.terminal.output import say, show

if TYPE_CHECKING:
    from crawler.core.results import Change

commands = typer.Typer()
Lines = Annotated[str | None, typer.Option(metavar="jsonl|text", help="How to print the changes.")]
AsLines = Annotated[bool, typer.Option("--json", help="Short for --format jsonl.")]


@commands.command()
def changes(
    name: Name = None,
    since: Annotated[str | None, typer.Option(metavar="CURSOR", help="That of the last change you read.")] = None,
    format: Lines = None,
    json: AsLines = False,
    data: Data = None,
) -> None:
    """List added, changed and removed pages in order, as JSON lines. The name `watches` gives theirs."""
    as_text = is_text(format, json, default="jsonl")
    show_changes(crawler.changes(name, since=since, data=data), as_text=as_text)


@commands.command()
def diff(
    name: Name = None,
    old: Annotated[int | None, typer.Option(metavar="RUN", help="The default is the run before the new one.")] = None,
    new: Annotated[int | None, typer.Option(metavar="RUN", help="The default is the latest run.")] = None,
    format: Lines = None,
    json: AsLines = False,
    data: Data = None,
) -> None:
    """Compare the site as two runs left it."""
    as_text = is_text(format, json, default="text")
    count = show_changes(crawler.diff(name, old=old, new=new, data=data), as_text=as_text)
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


def is_text(format: str | None, as_json: bool, *, default: str) -> bool:
    """Whether --format and --json ask for changes as text, rather than as JSON lines."""
    if format not in (None, "text", "json", "jsonl"):
        raise UsageError(f"There is no format {format!r}. Choose from jsonl, text.")
    return not as_json and (format or default) == "text"


def show_changes(found: Iterable["Change"], *, as_text: bool, is_live: bool = False) -> int:
    """Print changes, and give their number. If they come live, each is flushed as it comes."""
    from crawler.output.lines import write_jsonl

    count = 0
    for change in found:
        count += 1
        if as_text:
            show(*summaries.change(change))
        else:
            write_jsonl([change], sys.stdout.buffer)
        if is_live:
            sys.stdout.flush()
    sys.stdout.flush()
    return count
