"""The command that audits a crawl."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawler.core.errors import UsageError
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.ui.terminal.flags import BaselineFile, Data, FailOn, Json, Name, Output
from crawler.ui.terminal.output import file_or_standard_output, say

if TYPE_CHECKING:
    from crawler.features.audit.gate.baseline import Baseline
    from crawler.features.audit.gate.fail_on import Target

commands = typer.Typer()

_KIND_HELP = f"{', '.join(KINDS_BY_NAME)} or all."
_FORMAT_HELP = "text, csv, json, html, junit or github. The default goes by -o."
_TITLE_WITHIN = 4096  # Bytes from the start of an HTML report.


def _kind_names() -> list[str]:
    return [*KINDS_BY_NAME, "all"]


@commands.command()
def report(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KIND_HELP, autocompletion=_kind_names)],
    name: Name = None,
    format: Annotated[str | None, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)] = None,
    output: Output = "-",
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="For inlinks.")] = None,
    slower_than: Annotated[str, typer.Option(metavar="TIME", help="What counts as slow.")] = "1s",
    limit: Annotated[int | None, typer.Option(metavar="N", help="Most findings of each kind.")] = None,
    fail_on: FailOn = None,
    baseline: BaselineFile = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Say what is broken, and more about a crawled site."""
    from crawler.features.audit.api import check_limit, format_of, kinds_of, read_baseline
    from crawler.features.audit.audit import open_audit
    from crawler.features.audit.formats.writers import write_audit
    from crawler.features.audit.gate.fail_on import kinds_in, targets_of
    from crawler.features.audit.reports import reports_of
    from crawler.features.audit.verdict import judge, say_caveats, say_comparisons
    from crawler.output.files import whole_file

    if json:
        if format not in (None, "json"):
            raise UsageError(f"--json does not go with --format {format}.")
        format = "json"
    if not url and _is_url_in_place_of_name(kind, name):
        url = name
        name = None

    shown_kinds = kinds_of([kind])
    gate = targets_of(fail_on, shown_kinds)
    kinds = list(dict.fromkeys(shown_kinds + kinds_in(gate)))
    format = format_of(kind, format, output=output)
    check_limit(limit)
    if format == "html" and output == "-" and sys.stdout.isatty():
        output = _default_report_name()
    known = read_baseline(baseline, output=output, format=format)
    if known:
        known.check(gate)

    with (
        whole_file(file_or_standard_output(output)) as file,
        open_audit(kinds, name, url=url, slower_than=slower_than, data=data) as audit,
    ):
        reports = list(reports_of(audit, known, gate).values())
        shown = [each for each in reports if each.kind.name in shown_kinds]
        in_table = shown if format == "text" and output == "-" else []
        try:
            write_audit(audit, shown, file, format=format, limit=limit)
            file.flush()
        except SystemExit:  # The reader of the pipe has had enough, which must not hide a failure.
            raise typer.Exit(judge(audit, reports, baseline=known, data=data, in_table=in_table)) from None

        if len(in_table) > 1:  # Each table has its summary and its gaps above it.
            say_caveats(audit, shown_with_gaps=in_table)
        else:
            say(*(each.summary for each in shown))
            say_caveats(audit)
        if known:
            say_comparisons(reports)
        exit_status = judge(audit, reports, baseline=known, data=data, in_table=in_table)

    if output != "-":
        say(f"Wrote {output}.")
    audit.raise_if_lost(data)
    raise typer.Exit(exit_status)


def prepare_gate(fail_on: list[str] | None, baseline: str | None, data: Path | None) -> Callable[[str], int]:
    """Check the flags of `crawler crawl --fail-on` before it starts.

    The result audits the crawl that it is given the name of, says what fails, and gives the exit status.
    """
    from crawler.features.audit.api import read_baseline
    from crawler.features.audit.gate.fail_on import targets_of

    gate = targets_of(fail_on)
    if not gate:
        raise UsageError("--baseline goes with --fail-on, such as --fail-on broken.")
    known = read_baseline(baseline)
    if known:
        known.check(gate)
    return partial(_judge_crawl, gate, known, data)


def _judge_crawl(gate: list["Target"], baseline: "Baseline | None", data: Path | None, name: str) -> int:
    from crawler.features.audit.audit import open_audit
    from crawler.features.audit.gate.fail_on import kinds_in
    from crawler.features.audit.reports import reports_of
    from crawler.features.audit.verdict import judge, say_caveats, say_comparisons

    with open_audit(kinds_in(gate), name, data=data) as audit:
        reports = list(reports_of(audit, baseline, gate).values())
        say_caveats(audit)
        if baseline:
            say_comparisons(reports)
        exit_status = judge(audit, reports, baseline=baseline, data=data)
    audit.raise_if_lost(data)
    return exit_status


def _is_url_in_place_of_name(kind: str, name: str | None) -> bool:
    """As in `crawler report inlinks example.org/page`. No crawl's name has a slash."""
    return kind in KINDS_BY_NAME and KINDS_BY_NAME[kind].needs_url and "/" in (name or "")


def _default_report_name() -> str:
    """The user has named no file, so only an earlier report may be replaced."""
    path = Path("report.html")
    with suppress(OSError), path.open("rb") as file:
        if b"<title>Audit of " not in file.read(_TITLE_WITHIN):
            raise UsageError(f"{path} is not an earlier report, and is left as it is. Name a file with -o.")
    return str(path)
