"""Write an audit in any of its formats. CSV and JSON are made here, and the others have modules of their own."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from crawler.core.ci_logs import escape_hash_commands
from crawler.features.audit.audit import Audit
from crawler.features.audit.findings import Finding
from crawler.features.audit.formats.flat_rows import flat_columns, page_cells, seed_cells
from crawler.features.audit.formats.github_report import write_annotations
from crawler.features.audit.formats.html_report import InDashboard, render_page
from crawler.features.audit.formats.junit_report import write_junit
from crawler.features.audit.formats.text_report import write_tables
from crawler.features.audit.gate.origins import home_origin
from crawler.features.audit.reports import Report
from crawler.output import lines


def write_audit(
    audit: Audit,
    reports: Sequence[Report],
    file: BinaryIO,
    *,
    format: str,
    limit: int | None,
    dashboard: InDashboard | None = None,
) -> None:
    """Write these of the audit's reports."""
    if format == "html":
        page = render_page(audit, reports, limit=limit, dashboard=dashboard)
        file.write(page.encode(errors="replace"))
    elif format == "text":
        write_tables(reports, file, limit)
    elif format == "junit":
        write_junit(_judged(reports), file, limit=limit, home=home_origin(audit.survey))
    elif format == "github":
        write_annotations(_judged(reports), file, limit=limit)
    elif format == "csv":
        lines.write_csv(_csv_rows(reports[0], limit), file, flat_columns(reports[0]))
    elif len(reports) == 1:
        _write_json_array(reports[0], file, limit)
    else:
        _write_json_object(reports, file, limit)


def _judged(reports: Sequence[Report]) -> Sequence[Report]:
    """Beside kinds that can fail, those that only list things are left out."""
    return [report for report in reports if report.kind.is_fault or report.targets] or reports


def _csv_rows(report: Report, limit: int | None) -> Iterator[Finding]:
    for finding in report.read(limit):
        if "chain" in finding:
            finding["chain"] = " ".join(finding["chain"])
        for cells in page_cells(finding):
            yield finding | cells | seed_cells(report.findings, finding)


def _write_json_array(report: Report, file: BinaryIO, limit: int | None) -> None:
    """With a finding on each line."""
    if not report.total:
        file.write(b"[]\n")
        return
    separator = "[\n"
    for finding in report.read(limit):
        line = escape_hash_commands(lines.json_of(finding).decode(), r"\u0023")
        file.write(f"{separator}{line}".encode())
        separator = ",\n"
    file.write(b"\n]\n")


def _write_json_object(reports: Sequence[Report], file: BinaryIO, limit: int | None) -> None:
    """With an array for each kind."""
    separator = "{"
    for report in reports:
        file.write(f'{separator}"{report.kind.name}": '.encode())
        _write_json_array(report, file, limit)
        separator = ","
    file.write(b"}\n")
