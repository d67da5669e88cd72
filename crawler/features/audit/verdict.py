"""What a command says after an audit: what was not tested, what is mended, and why it fails."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from crawler.features.audit.audit import Audit
from crawler.features.audit.findings import Finding
from crawler.features.audit.gate.baseline import Baseline
from crawler.features.audit.identity import describe
from crawler.features.audit.reports import Report
from crawler.ui.terminal.output import say
from crawler.ui.terminal.summaries import command_line, plural

_MOST_NAMED = 10
_MOST_NEW_NAMED = 100

# Exit statuses.
_PASSED = 0
_NOT_TESTED = 1
_HAS_FAULTS = 3


def say_caveats(audit: Audit, shown_with_gaps: Collection[Report] = ()) -> None:
    """The output has the gaps of `shown_with_gaps` already."""
    shown = {sentence for report in shown_with_gaps for sentence in report.gap_sentences}
    for sentence in audit.caveats():
        if sentence not in shown:
            say(sentence)


def say_comparisons(reports: Sequence[Report]) -> None:
    """Say what became of a baseline's findings."""
    for report in reports:
        kind = report.kind.name
        comparison = report.comparison
        if not comparison:
            if report.targets and report.total:
                say(f"The baseline has no report of {kind}, so all of its findings count.")
            continue
        if report.total > comparison.new:
            say(f"Known in {kind}: {plural(report.total - comparison.new, 'finding')}.")
        if comparison.mended:
            say(f"Mended in {kind}: {plural(len(comparison.mended), 'finding')}.")
            _name(comparison.mended, len(comparison.mended), _MOST_NEW_NAMED)
        if comparison.untested:
            say(f"Known in {kind}, but not tested this time: {plural(len(comparison.untested), 'finding')}.")
            _name(comparison.untested, len(comparison.untested), _MOST_NAMED)


def judge(
    audit: Audit,
    reports: Sequence[Report],
    *,
    baseline: Baseline | None,
    data: Path | None,
    in_table: Collection[Report] = (),
) -> int:
    """Say what fails `--fail-on`, and give the exit status. The findings of `in_table` have just been printed."""
    gated = [report for report in reports if report.targets]
    failed = [report for report in gated if report.failure_count]
    for report in failed:
        _say_failure(audit, report, baseline, data)
        if report.comparison:
            _name(report.failures(), report.failure_count, _MOST_NEW_NAMED)
        elif report not in in_table:
            _name(report.failures(), report.failure_count, _MOST_NAMED)

    if gated and not failed and not audit.survey.good_pages:
        say("Failed, because the crawl has no page to judge.")
        return _NOT_TESTED
    for report in gated:
        _say_untested(report)

    if failed:
        return _HAS_FAULTS
    return _NOT_TESTED if any(report.unmet_targets for report in gated) else _PASSED


def _say_failure(audit: Audit, report: Report, baseline: Baseline | None, data: Path | None) -> None:
    words = ["report", report.kind.name, audit.status["name"]]
    if baseline and report.comparison:
        words += ["--baseline", baseline.path]
    targets = ", ".join(dict.fromkeys(map(str, report.targets)))
    count = plural(report.failure_count, "new finding" if report.comparison else "finding")
    say(f"Failed on {targets}: {count}. See `{command_line(words, data)}`.")


def _say_untested(report: Report) -> None:
    for target in report.unmet_targets:
        reasons = " ".join(gap.sentence for gap in report.total_gaps(target.problem))
        say(f"Failed on {target}, which was not tested. {reasons}")
    if report.is_untested and not report.unmet_targets:
        say(f"Passed over {report.kind.name}, which was not tested.")


def _name(findings: Iterable[Finding], total: int, most: int) -> None:
    for finding in islice(findings, most):
        say(f"  {describe(finding)}")
    if total > most:
        say(f"  and {total - most:,} more")
