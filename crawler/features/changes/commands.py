"""Commands for schedules and changes."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.core.quantities import show_size
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, Name, SoleName
from crawler.ui.terminal.output import say, show, show_json, wants_json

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
    if not show_changes(crawler.diff(name, old=old, new=new, data=data), as_text=as_text):
        say("No page differs.")


@commands.command()
def confirm(name: SoleName = None, data: Data = None) -> None:
    """Remove the pages whose removal was held because so many vanished at once."""
    count = crawler.confirm(name, data=data)
    say(f"Removed {summaries.plural(count, 'page')}." if count else "No removals are held.")


@commands.command()
def prune(
    name: SoleName = None,
    keep_versions: Annotated[int, typer.Option(metavar="N", help="Versions of each page to keep.")] = 1,
    older_than: Annotated[
        str | None, typer.Option(metavar="TIME", help="Keep those seen within this time too, such as 6mo.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run/--no-dry-run", help="Only say what would go.")] = False,
    data: Data = None,
) -> None:
    """Drop old versions of pages, and the stored responses that only they needed."""
    done = crawler.prune(name, keep_versions=keep_versions, older_than=older_than, dry_run=dry_run, data=data)
    amount = f"{summaries.plural(done['versions'], 'version')}, and {show_size(done['bytes'])} of the store"
    say(f"Would drop {amount}. Nothing was changed." if dry_run else f"Dropped {amount}.")


@commands.command()
def apply(
    file: Annotated[str, typer.Argument(metavar="FILE")], data: Data = None, format: Format = None, json: Json = False
) -> None:
    """Declare the crawls of a TOML or YAML file, each with its schedule."""
    as_json, done = wants_json(format, json), crawler.apply(file, data=data)
    say(f"Crawls: {done['new']:,} new, {done['changed']:,} changed, {done['same']:,} as they were.")
    if not done["has_scheduler"]:
        say(summaries.NO_SCHEDULER)
    if as_json:
        show_json(done)


@commands.command()
def unschedule(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Take a crawl's schedule away."""
    as_json, status = wants_json(format, json), crawler.unschedule(name, data=data)
    say(f"{status['name']} has no schedule now.")
    if as_json:
        show_json(status)


def is_text(format: str | None, as_json: bool, *, default: str) -> bool:
    if format not in (None, "text", "json", "jsonl"):
        raise UsageError(f"There is no format {format!r}. Choose from jsonl, text.")
    return not as_json and (format or default) == "text"


def show_changes(found: Iterable["Change"], *, as_text: bool, is_live: bool = False) -> int:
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
