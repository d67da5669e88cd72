"""Commands that check a deployment and recover from its store."""

from typing import Annotated, Any

import typer

import crawler
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, OptionSet, Reset, SoleName, given_of, with_options
from crawler.ui.terminal.output import say, show, show_json, wants_json

commands = typer.Typer()


def _reparse_options() -> OptionSet:
    from crawler.core.options import REPARSING, Options

    return OptionSet(Options, REPARSING)


@commands.command()
def doctor(data: Data = None, format: Format = None, json: Json = False) -> None:
    """Check the database, store, Redis, workers and browser, and say how to mend each."""
    as_json, checks = wants_json(format, json), crawler.doctor(data=data)
    if as_json:
        show_json(checks)
    else:
        for each in checks:
            show(f"{each['state']:<7}{each['part']:<10}" + each["message"].replace("\n", "\n" + " " * 17))
    raise typer.Exit(int(any(each["state"] == "fault" for each in checks)))


@commands.command()
def rebuild(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The default is every crawl.")] = None,
    source: Annotated[
        str | None, typer.Option(metavar="STORE", help="Copy from this store or data folder first.")
    ] = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Restore crawls into the database from the store, with no request to any site."""
    as_json, statuses = wants_json(format, json), crawler.rebuild(name, source=source, data=data)
    say(*[line for status in statuses for line in summaries.summary(status)] or ["The database has it all already."])
    if as_json:
        show_json(statuses)


@commands.command()
@with_options(_reparse_options)
def reparse(name: SoleName = None, *, reset: Reset = None, data: Data = None, **options: Any) -> None:
    """Extract every page again from its stored body, with no request to any site. New options are kept."""
    count = crawler.reparse(name, reset=reset or (), data=data, **given_of(options))
    say(f"Parsed {count:,} pages again.", *summaries.extraction(crawler.status(name, data=data)))
