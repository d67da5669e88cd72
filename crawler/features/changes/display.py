"""Print changes, for the change feed's commands and for watches."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from crawler.core.errors import UsageError
from crawler.core.results import Change
from crawler.ui.terminal.output import show

Lines = Annotated[str | None, typer.Option(metavar="jsonl|text", help="How to print the changes.")]
AsLines = Annotated[bool, typer.Option("--json", help="Short for --format jsonl.")]


def is_text(format: str | None, as_json: bool, *, default: str) -> bool:
    """Whether --format and --json ask for changes as text, rather than as JSON lines."""
    if format not in (None, "text", "json", "jsonl"):
        raise UsageError(f"There is no format {format!r}. Choose from jsonl, text.")
    return not as_json and (format or default) == "text"


def show_changes(found: Iterable[Change], *, as_text: bool, is_live: bool = False) -> int:
    """Print changes, and give their number. If they come live, each is flushed as it comes."""
    from crawler.output.lines import write_jsonl

    count = 0
    for change in found:
        count += 1
        if as_text:
            show(*change_lines(change))
        else:
            write_jsonl([change], sys.stdout.buffer)
        if is_live:
            sys.stdout.flush()
    sys.stdout.flush()
    return count


def change_lines(found: Change) -> list[str]:
    """The lines for one change to a page or a watch: a heading, the values that changed, and the diff."""
    heading = f"{found['kind']:<8}{found['watch'] or found['url']}"
    request = found["request"]
    if request and request["method"] != "GET":
        heading += f" [{request['method']} {request['id']}]"
    if found["pages"] > 1:
        heading += f" and {found['pages'] - 1:,} other pages"
    detail = found["reason"] or ", ".join(found["parts"])
    if detail:
        heading += f" ({detail})"

    values = [*found["fields"].items(), *found["values"].items()]
    fields = [f"  {name}: {value['old']!r} -> {value['new']!r}" for name, value in values]
    diff = [f"  {line}" for line in (found["diff"] or "").splitlines()]
    return [heading, *fields, *diff]
