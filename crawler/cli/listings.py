"""What `crawler list` and `crawler why` print."""

import textwrap
from typing import TYPE_CHECKING

from crawler.ui.terminal.tables import table_lines

if TYPE_CHECKING:
    from crawler.api.status import Status
    from crawler.api.why import Attempt, Explanation
    from crawler.engine.pages.records import RequestRecord

_ADVICE_WIDTH = 84
_LONGEST_WHOLE_PATH = 12
_PATH_ENDS = 5  # How many URLs are shown at each end of a longer path.


def crawl_table(statuses: list["Status"]) -> list[str]:
    rows = []
    for status in statuses:
        counts = [f"{status['counts'][state]:,}" for state in ("done", "failed", "queued")]
        rows.append([status["name"], status["state"], str(status["run"]), *counts, status["started_at"] or ""])

    numeric = ["RUN", "DONE", "FAILED", "QUEUED"]
    return table_lines(["NAME", "STATE", *numeric, "STARTED"], rows, numeric=numeric)


def explanation_text(explanation: "Explanation") -> str:
    state = explanation["state"] or "not known"
    if explanation["reason"]:
        state += f" ({explanation['reason']})"
    request = explanation["request"]
    method = f"{request['method']} " if request and request["method"] != "GET" else ""
    lines = [f"{method}{explanation['url']} in {explanation['crawl']}: {state}"]

    if explanation["normalised"]:
        changes = ", ".join(explanation["normalised"])
        lines += _labelled("Normalised", f"from {explanation['given']}: {changes}")
    lines += _labelled("Because", explanation["rule"])
    if request:
        lines += _labelled("Asked for", _purpose(request))
    if explanation["priority"]:
        lines += _labelled("Priority", str(explanation["priority"]))
    if explanation["redirect_to"] and not explanation["redirects"]:
        lines += _labelled("Redirects to", explanation["redirect_to"])
    lines += _labelled("Redirects", *_shortened(explanation["redirects"]))
    advice = textwrap.wrap(explanation["advice"] or "", _ADVICE_WIDTH, break_long_words=False, break_on_hyphens=False)
    lines += _labelled("Advice", *advice)
    if explanation["remedy"]:
        lines += _labelled("Changed by", explanation["remedy"])
    lines += _labelled("Path", *_shortened(explanation["path"]))
    lines += _labelled("Attempts", *map(_attempt_line, explanation["attempts"]))
    return "\n".join(lines)


def _purpose(request: "RequestRecord") -> str:
    purpose = "by a hook"
    if request["download"]:
        purpose += ", as a download"
    if request["callback"]:
        purpose += f", with the callback {request['callback']}"
    return purpose


def _labelled(label: str, *values: str) -> list[str]:
    """A line for each value, with the label before the first."""
    lines = []
    for value in values:
        lines.append(f"  {label:<14}{value}")
        label = ""
    return lines


def _shortened(path: list[str]) -> list[str]:
    if len(path) <= _LONGEST_WHOLE_PATH:
        return path
    return [*path[:_PATH_ENDS], "...", *path[-_PATH_ENDS:]]


def _attempt_line(attempt: "Attempt") -> str:
    when = f"{attempt['at']} run {attempt['run']}"
    if attempt["reason"]:
        return f"{when}: {attempt['reason']}, {attempt['detail']}"
    return f"{when}: HTTP {attempt['status']}"
