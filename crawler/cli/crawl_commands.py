"""Commands that crawl, and those that control a crawl."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.features.audit.commands import fail_on_findings
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import (
    Data,
    Detach,
    FailOn,
    Format,
    Json,
    OptionSet,
    Reset,
    SoleName,
    given_of,
    with_options,
)
from crawler.ui.terminal.output import say, show_json, wants_json

if TYPE_CHECKING:
    from crawler.api.status import Status

commands = typer.Typer()


def _crawl_options() -> OptionSet:
    from crawler.core.options import Options

    return OptionSet(Options, Options.model_fields)


@commands.command()
@with_options(_crawl_options)
def crawl(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="The seeds.")] = None,
    *,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The default is the first seed's host and port.")
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="FILE", help="A list or CSV of seeds; - for standard input.")
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Options in TOML. Flags override them.")] = None,
    reset: Reset = None,
    processes: Annotated[
        int | None, typer.Option(metavar="N", help="Parse processes. The default is one a core.")
    ] = None,
    single: Annotated[bool | None, typer.Option("--single/--no-single", help="Only these URLs, with no links.")] = None,
    force: Annotated[bool | None, typer.Option("--force/--no-force", help="Fetch pages that are not due too.")] = None,
    fail_on: FailOn = None,
    detach: Detach = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Crawl a site. The same command resumes an unfinished run, or follows a live one."""
    given = {"name": name, "seeds": seeds, "config": config, "reset": reset, "processes": processes, "detach": detach}
    given |= {"single": single, "force": force}
    given |= given_of(options)
    if seeds and seeds != "-" and os.path.isfile(seeds) and os.path.getsize(seeds) > 5_000_000:  # noqa: PTH113, PTH202
        say(f"Reading {seeds}. A million seeds take about a minute.")
    if fail_on:
        from crawler.features.audit.api import faults_of

        if (fail_on := faults_of(fail_on)) and detach:
            raise UsageError("--fail-on must wait for the crawl, so it does not go with --detach.")
    as_json = wants_json(format, json)
    _follow(lambda: crawler.crawl(urls, data=data, **given), data, as_json, fail_on)


@commands.command()
def pause(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Stop asking for pages until the crawl is resumed."""
    as_json = wants_json(format, json)
    _sum_up(crawler.pause(name, data=data), data, as_json)


@commands.command()
def resume(
    name: SoleName = None, detach: Detach = None, data: Data = None, format: Format = None, json: Json = False
) -> None:
    """Go on with a paused, interrupted, blocked or limited run."""
    _follow(lambda: crawler.resume(name, detach=bool(detach), data=data), data, wants_json(format, json))


@commands.command()
def cancel(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """End the run and keep its pages."""
    as_json = wants_json(format, json)
    _sum_up(crawler.cancel(name, data=data), data, as_json)


@commands.command()
def retry(
    name: SoleName = None,
    status: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Such as 404 or 4xx.")] = None,
    match: Annotated[str | None, typer.Option(metavar="RE", help="URLs that match.")] = None,
    detach: Detach = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Fetch the failed URLs again, or those with a status or pattern."""
    as_json = wants_json(format, json)
    _follow(lambda: crawler.retry(name, status=status, match=match, detach=bool(detach), data=data), data, as_json)


@commands.command()
def release(
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="As the summary names it.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The crawl, if there are several.")] = None,
    detach: Detach = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Fetch the URLs of a pattern that was parked as a trap."""
    _follow(lambda: crawler.release(pattern, name, detach=bool(detach), data=data), data, wants_json(format, json))


def _sum_up(status: "Status", data: Path | None, as_json: bool) -> None:
    say(*summaries.summary(status), *summaries.next_commands(status, data))
    if as_json:
        show_json(status)


def _follow(work: Callable[[], "Status"], data: Path | None, as_json: bool, fail_on: list[str] | None = None) -> None:
    from crawler.ui.terminal.progress import ProgressDisplay

    progress = ProgressDisplay()
    try:
        with progress:
            status = work()
    except KeyboardInterrupt:
        progress.clear()
        if progress.name:
            verb, rest = ("status", ["--watch"]) if progress.is_following else ("resume", [])
            command = summaries.command_line([verb, progress.name, *rest], data)
            outcome = "The crawl goes on. To follow it:" if progress.is_following else "Nothing is lost. To go on:"
            say(f"Stopped. {outcome} {command}")
        raise typer.Exit(130) from None
    finally:
        progress.clear()
    _sum_up(status, data, as_json)
    is_good = status["state"] in ("complete", "limited") and status["counts"]["done"]
    is_good = is_good and not (status["sink"] and status["sink"]["fault"])
    if is_good and fail_on:
        raise typer.Exit(fail_on_findings(fail_on, status["name"], data))
    raise typer.Exit(0 if is_good or status["state"] == "running" else 1)
