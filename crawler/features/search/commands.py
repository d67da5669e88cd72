"""The commands `search`, `reindex`, `publish` and `unpublish`."""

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
    from crawler.core.results import Result, Results

commands = typer.Typer()

_BOLD = "\x1b[1m"
_RESET = "\x1b[0m"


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
    _refuse_unknown_options(query)
    as_json = wants_json(format, json)

    text = " ".join(query)
    results = crawler.search(text, name, site=site, path=path, type=type, limit=limit, offset=offset, data=data)
    if as_json:
        show_json(results)
    else:
        _show_results(results)


@commands.command()
def reindex(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Build a crawl's search index again from its stored pages."""
    as_json = wants_json(format, json)
    status = crawler.reindex(name, data=data)
    _report_index(status, as_json=as_json)


@commands.command()
def publish(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Let anyone search a crawl on the server."""
    as_json = wants_json(format, json)
    status = crawler.publish(name, data=data)
    _report_index(status, as_json=as_json)


@commands.command()
def unpublish(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Keep a crawl's search for those who have the API key."""
    as_json = wants_json(format, json)
    status = crawler.unpublish(name, data=data)
    _report_index(status, as_json=as_json)


def _refuse_unknown_options(query: list[str]) -> None:
    """Typer passes them on as words of the query, which they are only after a `--`."""
    if "--" in sys.argv:
        return
    unknown = [word for word in query if word.startswith("--")]
    if unknown:
        raise UsageError(f"No such option: {unknown[0]}. See `crawler search --help`, or put -- before the query.")


def _show_results(results: "Results") -> None:
    offset = results["offset"]
    for number, result in enumerate(results["results"], start=offset + 1):
        show(f"{number}. {result['title'] or result['url']}", f"   {result['url']}")
        print(f"   {_snippet_for_terminal(result)}\n", flush=True)  # `show` would not pass the codes for bold.

    total = results["total"]
    noun = "result" if total == 1 else "results"
    summary = f"{total:,} {noun}."
    next_offset = offset + len(results["results"])
    if next_offset < total:
        summary += f" For more, add --offset {next_offset}."
    say(summary)

    if results["did_you_mean"]:
        say(f"Did you mean: {results['did_you_mean']}")


def _snippet_for_terminal(result: "Result") -> str:
    """The snippet, made safe to print. On a terminal, its highlights are bold."""
    text = result["snippet"]
    if not sys.stdout.isatty():
        return safe(text)

    pieces = []
    position = 0
    for start, end in result["highlights"]:
        pieces.append(safe(text[position:start]))
        pieces.append(_BOLD + safe(text[start:end]) + _RESET)
        position = end
    pieces.append(safe(text[position:]))
    return "".join(pieces)


def _report_index(status: "Status", *, as_json: bool) -> None:
    index = status["index"]
    if index:
        say(f"{status['name']}: {summaries.index_line(index)}.")
    else:
        say(f"{status['name']}: it has no index; `crawler reindex` makes one.")
    if as_json:
        show_json(status)
