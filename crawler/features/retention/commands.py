"""Commands that drop stored data."""

import sys
from typing import Annotated

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.core.quantities import show_size
from crawler.ui.terminal import summaries
from crawler.ui.terminal.flags import Data, SoleName
from crawler.ui.terminal.output import say

commands = typer.Typer()


@commands.command()
def prune(
    name: SoleName = None,
    keep_versions: Annotated[int, typer.Option(metavar="N", help="Versions of each page to keep.")] = 1,
    older_than: Annotated[
        str | None, typer.Option(metavar="TIME", help="Keep those seen within this time too, such as 6mo.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run/--no-dry-run", help="Only say what would go.")] = False,
    data: Data = None,
) -> None:
    """Drop old versions of pages, and the stored responses that only they needed."""
    pruned = crawler.prune(name, keep_versions=keep_versions, older_than=older_than, dry_run=dry_run, data=data)
    versions = summaries.plural(pruned["versions"], "version")
    amount = f"{versions}, and {show_size(pruned['bytes'])} of the store"
    if dry_run:
        say(f"Would drop {amount}. Nothing was changed.")
    else:
        say(f"Dropped {amount}.")


@commands.command()
def delete(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    data: Data = None,
) -> None:
    """Remove a crawl with all its pages, stored bodies and search index."""
    pages = crawler.status(name, data=data)["counts"]["done"]
    if not yes and not _user_agrees(f"Delete {name} and its {pages:,} pages for good?"):
        raise UsageError("Nothing was deleted. Answer y, or add --yes.")
    crawler.delete(name, data=data)
    say(f"Deleted {name}.")


def _user_agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip().lower() in ("y", "yes")
