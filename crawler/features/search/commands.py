"""Commands for search."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, SoleName
from crawler.ui.terminal.output import safe, say, show, show_json, wants_json

if TYPE_CHECKING:
    from crawler.api.status import Status
    from crawler.core.results import Result

commands = typer.Typer()


# A word to leave out begins with a dash, and is no option.
@commands.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def search(
    context: typer.Context,
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="""Words. Quote it all to use '"a phrase" -without pre*'.""")
    ],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The default is every crawl.")] = None,
    site: Annotated[str | None, typer.Option(metavar="HOST", help="Only this host or domain.")] = None,
    path: Annotated[str | None, typer.Option(metavar="PREFIX", help="Only paths that begin with this.")] = None,
    type: Annotated[str | None, typer.Option(metavar="html|pdf|text", help="Only pages of this type.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="Results to show.")] = 10,
    offset: Annotated[int, typer.Option(metavar="N", help="Results to pass over first.")] = 0,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Search the crawled pages."""
    if query == ["-h"]:
        show(context.get_help())
        return
    if "--" not in sys.argv and (unknown := [word for word in query if word.startswith("--")]):
        raise UsageError(f"No such option: {unknown[0]}. See `crawler search --help`, or put -- before the query.")
    as_json = wants_json(format, json)
    found = crawler.search(
        " ".join(query), name, site=site, path=path, type=type, limit=limit, offset=offset, data=data
    )
    if as_json:
        show_json(found)
        return
    for number, result in enumerate(found["results"], offset + 1):
        show(f"{number}. {result['title'] or result['url']}", f"   {result['url']}")
        print(f"   {_snippet(result)}\n", flush=True)
    total, shown = found["total"], offset + len(found["results"])
    say(f"{total:,} result{'s' * (total != 1)}." + f" For more, add --offset {shown}." * (shown < total))
    if found["did_you_mean"]:
        say(f"Did you mean: {found['did_you_mean']}")


@commands.command()
def reindex(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Build a crawl's search index again from its stored pages."""
    _report(wants_json(format, json), crawler.reindex(name, data=data))


@commands.command()
def publish(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Let anyone search a crawl on the server."""
    _report(wants_json(format, json), crawler.publish(name, data=data))


@commands.command()
def unpublish(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Keep a crawl's search for those who have the API key."""
    _report(wants_json(format, json), crawler.unpublish(name, data=data))


def _snippet(result: "Result") -> str:
    text, pieces, at = result["snippet"], [], 0
    for start, end in result["highlights"] if sys.stdout.isatty() else ():
        pieces += [safe(text[at:start]), "\x1b[1m", safe(text[start:end]), "\x1b[0m"]
        at = end
    return "".join(pieces) + safe(text[at:])


def _report(as_json: bool, status: "Status") -> None:
    index = status["index"]
    say(
        f"{status['name']}: {summaries.index_line(index) if index else 'it has no index; `crawler reindex` makes one'}."
    )
    if as_json:
        show_json(status)
