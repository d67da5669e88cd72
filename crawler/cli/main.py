"""The `crawler` command. Faults become one line and an exit status here."""

import os
import shutil
import signal
import sys
import textwrap
from typing import Annotated, Any

import typer

from crawler import __version__
from crawler.cli import crawl_commands, server_commands, status_commands
from crawler.cli.examples import EXAMPLES
from crawler.core.errors import CrawlerError, UsageError
from crawler.features.audit.commands import commands as audit_commands
from crawler.features.autoscale.commands import commands as autoscale_commands
from crawler.features.changes.commands import commands as changes_commands
from crawler.features.exports.commands import commands as exports_commands
from crawler.features.recovery.commands import commands as recovery_commands
from crawler.features.retention.commands import commands as retention_commands
from crawler.features.schedules.commands import commands as schedules_commands
from crawler.features.scrape.commands import commands as scrape_commands
from crawler.features.search.commands import commands as search_commands
from crawler.features.watches.commands import commands as watches_commands
from crawler.ui.terminal.flags import add_flags, take_name_as_option
from crawler.ui.terminal.output import guard_standard_output, say, show

_HELP = ["-h", "--help"]
_GROUPS = {
    "Crawl": ("crawl", "scrape", "status", "list", "why"),
    "Use a crawl": ("export", "report", "search", "serve", "mcp", "reparse"),
    "Stay fresh": ("changes", "diff", "watch", "apply", "unschedule", "confirm", "prune"),
    "Control": ("pause", "resume", "cancel", "retry", "release", "publish", "unpublish", "delete"),
    "Operate": ("doctor", "reindex", "rebuild", "autoscale"),
}

app = typer.Typer(context_settings={"help_option_names": _HELP})
for commands in (
    crawl_commands.commands,
    status_commands.commands,
    server_commands.commands,
    audit_commands,
    autoscale_commands,
    changes_commands,
    exports_commands,
    recovery_commands,
    retention_commands,
    schedules_commands,
    scrape_commands,
    search_commands,
):
    app.add_typer(commands)
app.add_typer(watches_commands, name="watch")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A fast, polite web crawler that never loses a URL. Begin with: crawler crawl example.org"""
    if version:
        show(f"crawler-cluster {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        show(*_overview())


def _overview() -> list[str]:
    """The commands, without Typer's parser or Rich, which take longer to load than all the rest."""
    groups = [group.typer_instance for group in app.registered_groups if group.typer_instance and group.name != "watch"]
    commands = [(each.name, each.callback) for group in groups for each in group.registered_commands if each.callback]
    helps = {name or work.__name__: work.__doc__ for name, work in commands} | {"watch": watches_commands.info.help}
    lines = ["Usage: crawler COMMAND [ARGS]...", "", _root.__doc__ or ""]
    width = max(shutil.get_terminal_size().columns, 60)
    for group, members in _GROUPS.items():
        lines += ["", f"{group}:"]
        for name in members:
            lines += textwrap.wrap(helps[name] or "", width, initial_indent=f"  {name:<12}", subsequent_indent=" " * 14)
    return [*lines, "", "Options: --version, --install-completion, --show-completion. Each command has its own --help."]


def _command(words: list[str] | None = None) -> Any:
    """Typer's help would show a switch as if it took a value, <bool>."""
    add_flags(words)
    root: Any = typer.main.get_command(app)
    for name, lines in EXAMPLES.items():
        root.commands[name].epilog = "\n".join(["Examples:", *lines])
    take_name_as_option(root.commands.values())
    for command in (root, *root.commands.values(), *root.commands["watch"].commands.values()):
        names = command.context_settings.get("help_option_names", _HELP)
        for parameter in command.get_params(typer.Context(command, help_option_names=names)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
    return root


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    guard_standard_output()
    try:
        if (words := sys.argv[1:]) in (["-h"], ["--help"], ["help"]):
            show(*_overview())
            return
        status = _command(None if "_CRAWLER_COMPLETE" in os.environ else words[:2]).main(
            prog_name="crawler", standalone_mode=False
        )
    except CrawlerError as error:
        say(f"crawler: {error}")
        status = 2 if isinstance(error, UsageError) else 1
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the class of its usage errors.
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "crawler")
        cause = error.format_message().rstrip(".")
        say(f"crawler: {cause}{'' if cause.endswith('?') else '.'} See `{command} --help`.")
        status = 2
    sys.exit(status)
