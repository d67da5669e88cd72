"""`crawler watch`."""

import time
from typing import Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.core.settings import Settings
from crawler.core.times import iso_time
from crawler.features.changes.commands import AsLines, Lines, is_text, show_changes
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, OptionSet, Reset, given_of, with_options
from crawler.ui.terminal.output import say, show, show_json, wants_json

commands = typer.Typer(
    help="Poll single pages, feeds and JSON APIs, each as often as it changes.", no_args_is_help=True
)
Targets = Annotated[str | None, typer.Option(metavar="FILE", help="Add the watches of a YAML or TOML file.")]


def _target_options() -> OptionSet:
    from crawler.features.watches.target import Target

    return OptionSet(Target, Target.model_fields)


def _shared_options() -> OptionSet:
    from crawler.core.options import Options
    from crawler.features.watches.target import SHARED

    return OptionSet(Options, SHARED)


@commands.command()
@with_options(_target_options)
def add(
    url: Annotated[str | None, typer.Argument(metavar="URL")] = None,
    *,
    targets: Targets = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Watch a URL. A watch of the same name is replaced."""
    as_json, given = wants_json(format, json), given_of(options)
    if bool(url) == bool(targets) or (targets and given):
        raise UsageError("Give either a URL and its options, or --targets FILE.")
    added = crawler.add_watches(targets, data=data) if targets else [crawler.add_watch(url or "", data=data, **given)]
    what = added[0]["name"] if len(added) == 1 else summaries.plural(len(added), "target")
    is_local = not Settings.load(data).redis_url
    say(f"Watching {what}." + " `crawler watch run` or `crawler serve` does the polling." * is_local)
    if as_json:
        show_json(added)


@commands.command("list")
def list_watches(data: Data = None, format: Format = None, json: Json = False) -> None:
    """List the watches."""
    as_json, found = wants_json(format, json), crawler.list_watches(data=data)
    if as_json:
        show_json(found)
    elif found:
        show(*summaries.watch_table(found))
    else:
        say("There are no watches yet. Add one with `crawler watch add URL`.")


@commands.command()
def remove(names: Annotated[list[str], typer.Argument(metavar="NAME")], data: Data = None) -> None:
    """Stop watching."""
    crawler.remove_watch(*names, data=data)
    say(f"Removed {names[0] if len(names) == 1 else f'{len(names):,} watches'}.")


@commands.command()
def accept(names: Annotated[list[str], typer.Argument(metavar="NAME")], data: Data = None) -> None:
    """Take what seems to be a wall for the page itself."""
    from crawler.features.watches.api import accept_watch

    accept_watch(*names, data=data)
    say("Accepted. The next poll compares the page as it is now.")


@commands.command()
@with_options(_shared_options)
def run(
    *,
    targets: Targets = None,
    once: Annotated[bool, typer.Option("--once/--no-once", help="Poll each once and end, as for cron.")] = False,
    only_due: Annotated[
        bool, typer.Option("--only-due/--no-only-due", help="With --once, only those whose time has come.")
    ] = False,
    reset: Reset = None,
    format: Lines = None,
    json: AsLines = False,
    data: Data = None,
    **options: Any,
) -> None:
    """Poll the watches and print their changes as JSON lines. The options are kept, and apply to all."""
    as_text, began = is_text(format, json, default="jsonl"), iso_time(time.time()) or ""
    if targets:
        crawler.add_watches(targets, data=data)
    given = given_of({**options, "reset": reset})
    show_changes(crawler.watch(once=once, only_due=only_due, data=data, **given), as_text=as_text, is_live=True)
    troubles = []
    for each in crawler.list_watches(data=data):
        if (each["polled_at"] or "") < began:
            if not only_due or (each["next_at"] or "") < began:
                troubles.append(f"{each['name']} was not polled: its host is resting.")
        elif each["failures"]:
            troubles.append(f"{each['name']} failed: {each['note']}.")
    if troubles:
        say(*troubles)
        raise typer.Exit(1)
