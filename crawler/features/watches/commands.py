"""`crawler watch`."""

import time
from typing import Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.core.quantities import show_duration
from crawler.core.settings import Settings
from crawler.core.times import iso_time
from crawler.features.changes.display import AsLines, Lines, is_text, show_changes
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, OptionSet, Reset, given_options, with_options
from crawler.ui.terminal.output import say, show, show_json, wants_json
from crawler.ui.terminal.summaries import plural
from crawler.ui.terminal.tables import table_lines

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
    as_json = wants_json(format, json)
    target_options = given_options(options)
    if url and not targets:
        added = [crawler.add_watch(url, data=data, **target_options)]
    elif targets and not url and not target_options:
        added = crawler.add_watches(targets, data=data)
    else:
        raise UsageError("Give either a URL and its options, or --targets FILE.")

    subject = added[0]["name"] if len(added) == 1 else summaries.plural(len(added), "target")
    message = f"Watching {subject}."
    if not Settings.load(data).redis_url:
        message += " `crawler watch run` or `crawler serve` does the polling."
    say(message)
    if as_json:
        show_json(added)


@commands.command("list")
def list_watches(data: Data = None, format: Format = None, json: Json = False) -> None:
    """List the watches."""
    as_json = wants_json(format, json)
    watches = crawler.list_watches(data=data)
    if as_json:
        show_json(watches)
    elif watches:
        show(*watch_table(watches))
    else:
        say("There are no watches yet. Add one with `crawler watch add URL`.")


@commands.command()
def remove(names: Annotated[list[str], typer.Argument(metavar="NAME")], data: Data = None) -> None:
    """Stop watching."""
    crawler.remove_watch(*names, data=data)
    subject = names[0] if len(names) == 1 else f"{len(names):,} watches"
    say(f"Removed {subject}.")


@commands.command()
def accept(names: Annotated[list[str], typer.Argument(metavar="NAME")], data: Data = None) -> None:
    """Take what seems to be a wall for the page itself."""
    crawler.accept_watch(*names, data=data)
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
    as_text = is_text(format, json, default="jsonl")
    began = iso_time(time.time()) or ""
    if targets:
        crawler.add_watches(targets, data=data)

    shared = given_options({**options, "reset": reset})
    changes = crawler.watch(once=once, only_due=only_due, data=data, **shared)
    show_changes(changes, as_text=as_text, is_live=True)

    troubles = _troubles(crawler.list_watches(data=data), began, only_due=only_due)
    if troubles:
        say(*troubles)
        raise typer.Exit(1)


def _troubles(watches: list["crawler.WatchStatus"], began: str, *, only_due: bool) -> list[str]:
    """A line for each watch that failed or was left out since `began`. ISO times can be compared as text."""
    troubles = []
    for watch in watches:
        was_polled = (watch["polled_at"] or "") >= began
        was_due = not only_due or (watch["next_at"] or "") < began
        if was_polled and watch["failures"]:
            troubles.append(f"{watch['name']} failed: {watch['note']}.")
        elif was_due and not was_polled:
            troubles.append(f"{watch['name']} was not polled: its host is cooling down.")
    return troubles


def watch_table(watches: list["crawler.WatchStatus"]) -> list[str]:
    rows = []
    for watch in watches:
        note = watch["note"] or ""
        if watch["failures"]:
            note = f"failed {plural(watch['failures'], 'time')}: {watch['note']}"
        figures = [show_duration(watch["interval"]), f"{watch['polls']:,}", f"{watch['changes']:,}"]
        rows.append([watch["name"], *figures, watch["next_at"] or "", note])

    numeric = ["INTERVAL", "POLLS", "CHANGES"]
    return table_lines(["NAME", *numeric, "NEXT", "NOTE"], rows, numeric=numeric)
