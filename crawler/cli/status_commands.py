"""Commands that read stored crawls."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crawler
from crawler.cli.listings import crawl_table, explanation_text
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, Name
from crawler.ui.terminal.output import say, show, show_json, wants_json

if TYPE_CHECKING:
    from crawler.api.status import Status

commands = typer.Typer()
_WATCH_SECONDS = 1


@commands.command()
def status(
    name: Name = None,
    watch: Annotated[bool, typer.Option("--watch/--no-watch", help="Keep it up to date until the run ends.")] = False,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Show how a crawl stands."""
    as_json = wants_json(format, json)
    latest = crawler.status(name, data=data)
    if watch:
        latest = _watch_to_end(latest, data)

    if as_json:
        show_json(latest)
    else:
        show(*summaries.summary(latest))


@commands.command("list")
def list_crawls(data: Data = None, format: Format = None, json: Json = False) -> None:
    """List the crawls, the latest first."""
    as_json = wants_json(format, json)
    statuses = crawler.list_crawls(data=data)
    if as_json:
        show_json(statuses)
    elif statuses:
        show(*crawl_table(statuses))
    else:
        say("There are no crawls yet. Start one with `crawler crawl URL`.")


@commands.command()
def why(
    url: Annotated[str, typer.Argument(metavar="URL", help="Or a path on the crawl's site, such as /about.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The default is every crawl.")] = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Explain what became of a URL, whether or not a crawl knows it."""
    as_json = wants_json(format, json)
    explanations = crawler.why(url, name, data=data)
    if as_json:
        show_json(explanations)
    else:
        show("\n\n".join(map(explanation_text, explanations)))


def _watch_to_end(latest: "Status", data: Path | None) -> "Status":
    from crawler.ui.terminal.progress import ProgressDisplay

    with ProgressDisplay() as display:
        while latest["state"] == "running":
            display.full_progress(latest)
            time.sleep(_WATCH_SECONDS)
            latest = crawler.status(latest["name"], data=data)
    return latest
