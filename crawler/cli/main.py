"""The `crawler` command. Faults become one line and an exit status here."""

import os
import signal
import sys
from typing import Annotated

import typer

from crawler import __version__
from crawler.cli import reading, running
from crawler.cli.output import say, show
from crawler.core.errors import CrawlerError, UsageError

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
app.add_typer(running.commands)
app.add_typer(reading.commands)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A fast, polite web crawler that never loses a URL. Begin with: crawler crawl example.org"""
    if version:
        show(f"crawler-cluster {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        show(context.get_help())


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = typer.main.get_command(app).main(prog_name="crawler", standalone_mode=False)
    except CrawlerError as error:
        say(f"crawler: {error}")
        status = 2 if isinstance(error, UsageError) else 1
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would fail too.
        status = 0
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the class of its usage errors.
            raise
        say(f"crawler: {error.format_message().rstrip('.')}. See `crawler --help`.")
        status = 2
    sys.exit(status)
