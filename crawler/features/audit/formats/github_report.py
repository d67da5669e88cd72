"""Findings as GitHub Actions workflow commands, which become a run's annotations.

GitHub shows ten annotations of each level for a step, and the rest only in the log. So only a failure gets one of its
own. Other findings are summed up for each kind.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import BinaryIO

from crawler.core.ci_logs import without_commands
from crawler.core.logs import one_line
from crawler.features.audit.findings import Finding
from crawler.features.audit.identity import PAGES_NAMED, describe
from crawler.features.audit.reports import Report, general_gaps

_MOST_SHOWN = 10
_FINDINGS_IN_SUMMARY = 10
_LONGEST_MESSAGE = 4000  # The runner cuts one at 4,096 characters.
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_TITLE_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def write_annotations(reports: Sequence[Report], file: BinaryIO, *, limit: int | None) -> None:
    for line in _commands(reports, limit):
        file.write(f"{line}\n".encode())


def _commands(reports: Sequence[Report], limit: int | None) -> Iterator[str]:
    failures = sum(report.failure_count for report in reports)
    if failures > _MOST_SHOWN:
        counts = [f"{report.kind.title}: {report.failure_count:,}" for report in reports if report.failure_count]
        yield _command("error", f"{failures:,} findings fail", [*counts, "The step's log names those not shown here."])

    general = general_gaps(reports)
    if general:
        yield _command("warning", "Not tested in full", general)
    for report in reports:
        title = report.kind.title
        for finding in islice(report.failures(), limit):
            yield _command("error", f"{title} (new)" if finding.get("new") else title, [describe(finding)])
        extent = "not tested" if report.is_untested else "not tested in full"
        if report.unmet_targets:
            yield _command("error", f"{title}: {extent}", report.gap_sentences)
        elif report.own_gaps(general):
            yield _command("warning", f"{title}: {extent}", report.own_gaps(general))

    for report in reports:
        yield from _summaries(report)


def _summaries(report: Report) -> Iterator[str]:
    """Of the faults that do not fail, and of what became of the baseline's."""
    known = []
    uncounted = []
    for finding in report.read(max_listed=PAGES_NAMED):
        if finding.get("new") is False:
            known.append(finding)
        elif not report.is_failure(finding) and (report.kind.is_fault or report.is_fault(finding)):
            uncounted.append(finding)

    comparison = report.comparison
    yield from _summary(report, "warning", "new, not counted" if comparison else "not counted", uncounted)
    if comparison:
        yield from _summary(report, "notice", "mended", comparison.mended)
        yield from _summary(report, "notice", "known", known)
        yield from _summary(report, "notice", "known, not tested this time", comparison.untested)


def _summary(report: Report, level: str, label: str, findings: list[Finding]) -> Iterator[str]:
    if not findings:
        return
    lines = [describe(finding) for finding in findings[:_FINDINGS_IN_SUMMARY]]
    if len(findings) > len(lines):
        lines.append(f"and {len(findings) - len(lines):,} more")
    yield _command(level, f"{report.kind.title}: {len(findings):,} {label}", lines)


def _command(level: str, title: str, lines: list[str]) -> str:
    message = without_commands("\n".join(map(one_line, lines)))[:_LONGEST_MESSAGE]
    return f"::{level} title={title.translate(_TITLE_ESCAPES)}::{message.translate(_MESSAGE_ESCAPES)}"
