"""The command that audits a crawl."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawler.core.errors import UsageError
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.ui.terminal.flags import Data, FailOn, Json, Name, Output
from crawler.ui.terminal.output import file_or_standard_output, say
from crawler.ui.terminal.summaries import command_line, plural

if TYPE_CHECKING:
    from crawler.features.audit.audit import Audit

commands = typer.Typer()

_KIND_HELP = f"{', '.join(KINDS_BY_NAME)} or all."
_TITLE_WITHIN = 4096  # Bytes from the start of an HTML report.

# Exit statuses.
_PASSED = 0
_NO_PAGES = 1
_HAS_FAULTS = 3


def _kind_names() -> list[str]:
    return [*KINDS_BY_NAME, "all"]


@commands.command()
def report(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KIND_HELP, autocompletion=_kind_names)],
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
    from crawler.features.audit.api import check_limit, faults_of, format_of, kinds_of
    from crawler.features.audit.audit import open_audit
    from crawler.features.audit.writers import write_audit
    from crawler.output.files import whole_file

    if json:
        if format not in (None, "json"):
            raise UsageError(f"--json does not go with --format {format}.")
        format = "json"
    if not url and _is_url_in_place_of_name(kind, name):
        url = name
        name = None

    shown_kinds = kinds_of([kind])
    failing_kinds = faults_of(fail_on)
    kinds = list(dict.fromkeys(shown_kinds + failing_kinds))
    format = format_of(kind, format, output=output)
    check_limit(limit)
    if format == "html" and output == "-" and sys.stdout.isatty():
        output = _default_report_name()

    with (
        whole_file(file_or_standard_output(output)) as file,
        open_audit(kinds, name, url=url, slower_than=slower_than, data=data) as audit,
    ):
        try:
            write_audit(audit, shown_kinds, file, format=format, limit=limit)
            file.flush()
        except SystemExit:  # The reader of the pipe has had enough, which must not hide a failure.
            raise typer.Exit(_judge(audit, failing_kinds, data)) from None
        _say_summaries(audit, shown_kinds, format)
        _say_caveats(audit)
        exit_status = _judge(audit, failing_kinds, data)

    if output != "-":
        say(f"Wrote {output}.")
    audit.raise_if_lost(data)
    raise typer.Exit(exit_status)


def fail_on_findings(kinds: list[str], name: str, data: Path | None) -> int:
    """Audit a crawl for `crawler crawl --fail-on`, say what fails, and give the exit status."""
    from crawler.features.audit.audit import open_audit

    with open_audit(kinds, name, data=data) as audit:
        _say_caveats(audit)
        exit_status = _judge(audit, kinds, data)
    audit.raise_if_lost(data)
    return exit_status


def _is_url_in_place_of_name(kind: str, name: str | None) -> bool:
    """As in `crawler report inlinks example.org/page`. No crawl's name has a slash."""
    return kind in KINDS_BY_NAME and KINDS_BY_NAME[kind].needs_url and "/" in (name or "")


def _say_summaries(audit: "Audit", kinds: list[str], format: str) -> None:
    from crawler.features.audit.text_report import summary_of

    if format == "text" and len(kinds) > 1:  # The tables have these as their headings.
        return
    for kind in kinds:
        say(summary_of(audit.findings[kind]))


def _say_caveats(audit: "Audit") -> None:
    for caveat in audit.caveats():
        say(caveat)
    if "broken" not in audit.findings:
        return
    options = audit.status["options"]
    if not options.get("check_files") and not options.get("assets"):
        say("Files and images were not tested. Crawl with --check-files for that.")
    if not options.get("check_external"):
        say("Outside links were not tested. Crawl with --check-external for that.")


def _judge(audit: "Audit", failing_kinds: list[str], data: Path | None) -> int:
    """Say which of the kinds that `--fail-on` names have faults, and give the exit status."""
    has_faults = False
    for kind in failing_kinds:
        faults = audit.findings[kind].faults
        if faults:
            has_faults = True
            command = command_line(["report", kind, audit.status["name"]], data)
            say(f"Failed on {kind}: {plural(faults, 'finding')}. See `{command}`.")

    if has_faults:
        return _HAS_FAULTS
    if failing_kinds and not audit.survey.good_pages:
        say("Failed, because the crawl has no page to judge.")
        return _NO_PAGES
    return _PASSED


def _default_report_name() -> str:
    """The user has named no file, so only an earlier report may be replaced."""
    path = Path("report.html")
    with suppress(OSError), path.open("rb") as file:
        if b"<title>Audit of " not in file.read(_TITLE_WITHIN):
            raise UsageError(f"{path} is not an earlier report, and is left as it is. Name a file with -o.")
    return str(path)
