"""Commands that read stored crawls."""

import sys
import time
from typing import Annotated

import typer

import crawler
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, Name
from crawler.ui.terminal.output import say, show, show_json, wants_json

commands = typer.Typer()


@commands.command()
def status(
    name: Name = None,
    watch: Annotated[bool, typer.Option("--watch/--no-watch", help="Keep it up to date until the run ends.")] = False,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Show how a crawl stands."""
    as_json, found = wants_json(format, json), crawler.status(name, data=data)
    if watch:
        from crawler.ui.terminal.progress import ProgressDisplay

        progress = ProgressDisplay()
        while found["state"] == "running":
            if sys.stderr.isatty():
                progress.draw(summaries.summary(found))
            else:
                progress.progress(found)
            time.sleep(1)
            found = crawler.status(found["name"], data=data)
        progress.clear()
    if as_json:
        show_json(found)
    else:
        show(*summaries.summary(found))


@commands.command("list")
def list_crawls(data: Data = None, format: Format = None, json: Json = False) -> None:
    """List the crawls, the latest first."""
    as_json, statuses = wants_json(format, json), crawler.list_crawls(data=data)
    if as_json:
        show_json(statuses)
    elif statuses:
        show(*summaries.table(statuses))
    else:
        say("There are no crawls yet. Start one with `crawler crawl URL`.")


@commands.command()
def why(
    url: Annotated[str, typer.Argument(metavar="URL")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The default is every crawl.")] = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Explain what became of a URL, whether or not a crawl knows it."""
    as_json, answers = wants_json(format, json), crawler.why(url, name, data=data)
    if as_json:
        show_json(answers)
    else:
        show("\n\n".join("\n".join(summaries.explanation(answer)) for answer in answers))
