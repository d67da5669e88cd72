"""The command that audits a crawl."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawler.core.errors import UsageError
from crawler.ui.terminal.flags import Data, FailOn, Json, Name, Output
from crawler.ui.terminal.output import file_or_standard_output, say
from crawler.ui.terminal.summaries import command_line, plural

if TYPE_CHECKING:
    from crawler.features.audit.api import Audit

commands = typer.Typer()
_KINDS = (
    "broken, redirects, insecure, orphans, duplicates, metadata, slow, skipped, hosts, contacts, files, inlinks or all."
)


def _kinds() -> list[str]:
    from crawler.features.audit.findings import QUERIES

    return [*QUERIES, "all"]


@commands.command()
def report(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KINDS, autocompletion=_kinds)],
    name: Name = None,
    format: Annotated[str | None, typer.Option(metavar="text|csv|json|html", help="The default goes by -o.")] = None,
    output: Output = "-",
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="For inlinks.")] = None,
    slower_than: Annotated[str, typer.Option(metavar="TIME", help="What counts as slow.")] = "1s",
    limit: Annotated[int | None, typer.Option(metavar="N", help="Most findings of each kind.")] = None,
    fail_on: FailOn = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Say what is broken, and more about a crawled site."""
    from crawler.features.audit import api as auditing
    from crawler.features.audit.writers import tally
    from crawler.output.files import whole_file

    if json and format not in (None, "json"):
        raise UsageError(f"--json does not go with --format {format}.")
    if kind == "inlinks" and not url and "/" in (name or ""):
        name, url = None, name
    kinds, faults = auditing.kinds_of([kind]), auditing.faults_of(fail_on)
    format = auditing.format_of(kind, output, "json" if json else format, limit)
    if format == "html" and output == "-" and sys.stdout.isatty():
        output = _default_report_name()
    wanted = list(dict.fromkeys(kinds + faults))
    with (
        whole_file(file_or_standard_output(output)) as file,
        auditing.auditing(wanted, name, url, slower_than, data) as audit,
    ):
        try:
            auditing.write(audit, kinds, file, format, limit)
            file.flush()
        except SystemExit:  # Its reader has had enough, which must not hide a failure.
            raise typer.Exit(_verdict(audit, faults, data)) from None
        for each in kinds if len(kinds) == 1 or format != "text" else ():
            say(f"{audit.findings[each].query.title}: {tally(audit.findings[each])}")
        _say_caveats(audit)
        status = _verdict(audit, faults, data)
    if output != "-":
        say(f"Wrote {output}.")
    auditing.raise_if_lost(audit, data)
    raise typer.Exit(status)


def fail_on_findings(kinds: list[str], name: str, data: Path | None) -> int:
    from crawler.features.audit.api import auditing, raise_if_lost

    with auditing(kinds, name, None, 1, data) as audit:
        _say_caveats(audit)
        status = _verdict(audit, kinds, data)
    raise_if_lost(audit, data)
    return status


def _say_caveats(audit: "Audit") -> None:
    from crawler.features.audit.writers import caveats

    lines, options = caveats(audit.survey, audit.status), audit.status["options"]
    if "broken" in audit.findings:
        if not options.get("check_files") and not options.get("assets"):
            lines.append("Files and images were not tested. Crawl with --check-files for that.")
        if not options.get("check_external"):
            lines.append("Outside links were not tested. Crawl with --check-external for that.")
    for line in lines:
        say(line)


def _verdict(audit: "Audit", kinds: list[str], data: Path | None) -> int:
    failed = {kind: count for kind in kinds if (count := audit.findings[kind].faults)}
    for kind, count in failed.items():
        command = command_line(["report", kind, audit.status["name"]], data)
        say(f"Failed on {kind}: {plural(count, 'finding')}. See `{command}`.")
    if kinds and not failed and not audit.survey.good_pages:
        say("Failed, because the crawl has no page to judge.")
        return 1
    return 3 * bool(failed)


def _default_report_name() -> str:
    """The user has named no file, so only an earlier report may be replaced."""
    path = Path("report.html")
    with suppress(OSError), path.open("rb") as file:
        if b"<title>Audit of " not in file.read(4096):
            raise UsageError(f"{path} is not an earlier report, and is left as it is. Name a file with -o.")
    return str(path)
