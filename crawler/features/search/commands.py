"""The commands `search`, `reindex`, `publish` and `unpublish`."""

import difflib
import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.features.search.result_text import show_results
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, Format, Json, OptionSet, Reset, SoleName, given_options, with_options
from crawler.ui.terminal.output import say, show, show_json, wants_json

if TYPE_CHECKING:
    from crawler.api.status import Status

commands = typer.Typer()


def _tuning_options() -> OptionSet:
    from crawler.core.options import TUNING, Options

    return OptionSet(Options, TUNING)


# A word that begins with one dash, such as -m, belongs to the query.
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
    exact: Annotated[bool, typer.Option("--exact", help="Search for the words as typed, and correct none.")] = False,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Search the crawled pages."""
    if query == ["-h"]:
        show(context.get_help())
        return
    _refuse_unknown_options(context, query)
    as_json = wants_json(format, json)

    text = " ".join(query)
    results = crawler.search(
        text, name, site=site, path=path, type=type, limit=limit, offset=offset, exact=exact, data=data
    )
    if as_json:
        show_json(results)
    else:
        show_results(results, has_double_dash="--" in sys.argv)


@commands.command()
@with_options(_tuning_options)
def reindex(
    name: SoleName = None,
    *,
    reset: Reset = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Build a crawl's search index again from its stored pages, or tune it. New options are kept."""
    as_json = wants_json(format, json)
    status = crawler.reindex(name, reset=reset or (), data=data, **given_options(options))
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


def _refuse_unknown_options(context: typer.Context, query: list[str]) -> None:
    """Typer passes them on as words of the query, which they are only after a `--` or in quotes with other words."""
    unknown = [word for word in query if word.startswith("--") and " " not in word]
    if not unknown or "--" in sys.argv:
        return

    known = [spelling for parameter in context.command.params for spelling in parameter.opts]
    nearest = difflib.get_close_matches(unknown[0].partition("=")[0], known, n=1, cutoff=0.8)
    guess = f" Did you mean {nearest[0]}?" if nearest else ""
    command = shlex.join(["crawler", "search", *_given_flags(context), "--", *query])
    raise UsageError(f"No such option: {unknown[0]}.{guess} To search for it, run: {command}")


def _given_flags(context: typer.Context) -> list[str]:
    """The words that would give a command the same options again."""
    words = []
    for parameter in context.command.params:
        flag = parameter.opts[0]
        value = context.params.get(parameter.name or "")
        if flag.startswith("--") and value != parameter.default:
            words += [flag] if value is True else [flag, str(value)]
    return words


def _report_index(status: "Status", *, as_json: bool) -> None:
    index = status["index"]
    if index:
        say(f"{status['name']}: {summaries.index_line(index)}.")
    else:
        say(f"{status['name']}: it has no index; `crawler reindex` makes one.")
    if as_json:
        show_json(status)
