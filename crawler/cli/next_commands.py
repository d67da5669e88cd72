"""The commands that a run's summary suggests."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.ui.terminal.summaries import command_line

if TYPE_CHECKING:
    from crawler.api.status import Status

_TRAPS_SHOWN = 3


def next_commands(status: "Status", data: Path | None) -> list[str]:
    """The lines that end a summary. Each command runs as printed."""
    commands = [*_to_read_results(status), *_to_carry_on(status)]
    if not commands:
        return []
    return ["Next:", *(f"  {command_line(words, data)}" for words in commands)]


def _to_read_results(status: "Status") -> Iterator[list[str]]:
    name = status["name"]
    if status["counts"]["done"]:
        yield ["export", name, "--format", "jsonl", "-o", "pages.jsonl"]
    if _has_added_a_list(status):
        yield ["report", "seeds", name]
    if "replaces" in status["options"]:
        yield ["report", "migration", name]
    if _may_have_broken_links(status):
        yield ["report", "broken", name]
    if status["index"] and status["index"]["pages"]:
        yield ["search", "WORDS", "--name", name]
    if status["run"] > 1 and any(status["changes"].values()):
        yield ["diff", name]


def _to_carry_on(status: "Status") -> Iterator[list[str]]:
    name = status["name"]
    state = status["state"]
    if status["held_removals"]:
        yield ["confirm", name]

    has_urls_left = status["counts"]["queued"] > 0 and state != "cancelled"
    if state == "running":
        yield ["status", name, "--watch"]
    elif state == "paused" or has_urls_left:
        yield ["resume", name]

    if status["counts"]["failed"] and state != "running":
        yield ["retry", name]
    for pattern in status["traps"][:_TRAPS_SHOWN]:
        yield ["release", pattern, "--name", name]


def _has_added_a_list(status: "Status") -> bool:
    start = status.get("start")
    return start is not None and start["seeds"]["added"] > 1


def _may_have_broken_links(status: "Status") -> bool:
    has_error_status = any(code >= "400" for code in status["statuses"])
    tests_links = "check_external" in status["options"] or "check_files" in status["options"]
    return status["counts"]["failed"] > 0 or has_error_status or tests_links
