"""Commands that crawl, and those that control a crawl."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crawler
from crawler.cli.next_commands import next_commands
from crawler.core.errors import UsageError
from crawler.features.audit.commands import prepare_gate
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import (
    BaselineFile,
    Data,
    Detach,
    FailOn,
    Format,
    Json,
    OptionSet,
    Reset,
    SoleName,
    given_options,
    with_options,
)
from crawler.ui.terminal.output import say, show, show_json, wants_json

if TYPE_CHECKING:
    from crawler.api.status import Status
    from crawler.core.results import Preview
    from crawler.ui.terminal.progress import ProgressDisplay

commands = typer.Typer()
_LARGE_SEED_FILE = 5_000_000  # Bytes.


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
    sync_seeds: Annotated[
        bool | None, typer.Option("--sync-seeds/--no-sync-seeds", help="Drop the seeds that are not given now.")
    ] = None,
    drop_seed: Annotated[list[str] | None, typer.Option(metavar="URL", help="Drop a seed, and its pages.")] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Options in TOML. Flags override them.")] = None,
    reset: Reset = None,
    processes: Annotated[
        int | None, typer.Option(metavar="N", help="Parse processes. The default is one a core.")
    ] = None,
    single: Annotated[bool | None, typer.Option("--single/--no-single", help="Only these URLs, with no links.")] = None,
    force: Annotated[bool | None, typer.Option("--force/--no-force", help="Fetch pages that are not due too.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would add, cut off and extract, from stored pages.")
    ] = False,
    fail_on: FailOn = None,
    baseline: BaselineFile = None,
    detach: Detach = None,
    data: Data = None,
    format: Format = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Crawl a site. The same command resumes an unfinished run, or follows a live one."""
    if seeds and _is_large_file(seeds):
        say(f"Reading {seeds}. A million seeds take a minute or two.")
    if fail_on and detach:
        raise UsageError("--fail-on must wait for the crawl, so it does not go with --detach.")
    gate = prepare_gate(fail_on, baseline, data) if fail_on or baseline is not None else None
    as_json = wants_json(format, json)

    arguments = dict(
        name=name,
        seeds=seeds,
        sync_seeds=sync_seeds,
        drop_seed=drop_seed or None,
        config=config,
        reset=reset,
        processes=processes,
        detach=detach,
        single=single,
        force=force,
        data=data,
        **given_options(options),
    )
    if dry_run:
        _print_preview(lambda: crawler.crawl(urls, dry_run=True, **arguments), as_json=as_json)
    else:
        _follow(lambda: crawler.crawl(urls, **arguments), data, as_json=as_json, gate=gate)


@commands.command()
def pause(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """Stop asking for pages until the crawl is resumed."""
    as_json = wants_json(format, json)
    _print_summary(crawler.pause(name, data=data), data, as_json=as_json)


@commands.command()
def resume(
    name: SoleName = None, detach: Detach = None, data: Data = None, format: Format = None, json: Json = False
) -> None:
    """Go on with a paused, interrupted, blocked or limited run."""
    work = partial(crawler.resume, name, detach=bool(detach), data=data)
    _follow(work, data, as_json=wants_json(format, json))


@commands.command()
def cancel(name: SoleName = None, data: Data = None, format: Format = None, json: Json = False) -> None:
    """End the run and keep its pages."""
    as_json = wants_json(format, json)
    _print_summary(crawler.cancel(name, data=data), data, as_json=as_json)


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
    work = partial(crawler.retry, name, status=status, match=match, detach=bool(detach), data=data)
    _follow(work, data, as_json=wants_json(format, json))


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
    work = partial(crawler.release, pattern, name, detach=bool(detach), data=data)
    _follow(work, data, as_json=wants_json(format, json))


def _is_large_file(path: str) -> bool:
    if path == "-" or not os.path.isfile(path):  # noqa: PTH113  Path.is_file can raise.
        return False
    return Path(path).stat().st_size > _LARGE_SEED_FILE


def _print_preview(work: Callable[[], "Preview"], *, as_json: bool) -> None:
    from crawler.ui.terminal.previews import preview_lines

    with redirect_stdout(sys.stderr):  # What a URL hook prints must not spoil --json.
        preview = work()
    if as_json:
        show_json(preview)
    else:
        show(*preview_lines(preview))


def _follow(
    work: Callable[[], "Status"], data: Path | None, *, as_json: bool, gate: Callable[[str], int] | None = None
) -> None:
    """Show progress while `work` runs a crawl, then print the summary and exit with the status that the run earned."""
    from crawler.ui.terminal.progress import ProgressDisplay

    display = ProgressDisplay()
    try:
        with display:
            status = work()
    except KeyboardInterrupt:
        _say_how_to_go_on(display, data)
        raise typer.Exit(130) from None

    from crawler.api.run_end import failure_of

    _print_summary(status, data, as_json=as_json)
    has_succeeded = not failure_of(status)
    if has_succeeded and gate:
        raise typer.Exit(gate(status["name"]))
    if not has_succeeded and status["state"] != "running":  # One that was detached is still running.
        raise typer.Exit(1)


def _say_how_to_go_on(display: "ProgressDisplay", data: Path | None) -> None:
    name = display.crawl_name
    if not name:
        return
    if display.is_following:
        command = summaries.command_line(["status", name, "--watch"], data)
        say(f"Stopped. The crawl goes on. To follow it: {command}")
    else:
        command = summaries.command_line(["resume", name], data)
        say(f"Stopped. Nothing is lost. To go on: {command}")


def _print_summary(status: "Status", data: Path | None, *, as_json: bool) -> None:
    say(*summaries.summary(status), *next_commands(status, data))
    if as_json:
        show_json(status)
