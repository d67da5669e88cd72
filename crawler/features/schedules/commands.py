"""Commands for schedules."""

from typing import Annotated

import typer

import crawler
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, SoleName
from crawler.ui.terminal.output import say, show_json, wants_json

commands = typer.Typer()


@commands.command()
def apply(
    file: Annotated[str, typer.Argument(metavar="FILE")], data: Data = None, format: Format = None, json: Json = False
) -> None:
    """Declare the crawls of a TOML or YAML file, each with its schedule."""
    as_json = wants_json(format, json)
    applied = crawler.apply(file, data=data)
    say(f"Crawls: {applied['new']:,} new, {applied['changed']:,} changed, {applied['same']:,} as they were.")
    if not applied["has_scheduler"]:
        say(summaries.NO_SCHEDULER)
    if as_json:
        show_json(applied)


@commands.command()
def unschedule(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Take a crawl's schedule away."""
    as_json = wants_json(format, json)
    status = crawler.unschedule(name, data=data)
    say(f"{status['name']} has no schedule now.")
    if as_json:
        show_json(status)
