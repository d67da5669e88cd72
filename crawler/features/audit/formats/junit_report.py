"""Findings as JUnit XML, with a suite for each kind and a test for each finding.

CI servers follow a test from build to build by its `classname` and `name`, and GitLab drops one that repeats both. So a
name has no count in it, and not the preview's origin.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import BinaryIO, Literal, NamedTuple

from crawler.core.ci_logs import escape_hash_commands
from crawler.core.logs import one_line
from crawler.features.audit.findings import Finding
from crawler.features.audit.identity import describe, link_target_of, problem_of, subjects_of
from crawler.features.audit.reports import Report
from crawler.output.lines import XML_PROLOG, xml_of

_PAGES_PER_FINDING = 20


class _Test(NamedTuple):
    name: str
    result: Literal["failure", "error", "skipped"] | None = None  # The element. One that passes has none.
    message: str = ""


def write_junit(reports: Sequence[Report], file: BinaryIO, *, limit: int | None, home: str | None) -> None:
    """URLs on the origin `home` are named by their paths."""
    suites = {report.kind.name: list(_tests_of(report, limit, home)) for report in reports}
    every_test = [test for tests in suites.values() for test in tests]

    file.write(f'{XML_PROLOG}<testsuites name="audit" {_totals(every_test, with_skipped=False)}>\n'.encode())
    for kind, tests in suites.items():
        file.write(f'  <testsuite name="{kind}" {_totals(tests, with_skipped=True)}>\n'.encode())
        for test in _with_distinct_names(tests):
            file.write(f"    {_element_of(kind, test)}\n".encode())
        file.write(b"  </testsuite>\n")
    file.write(b"</testsuites>\n")


def _tests_of(report: Report, limit: int | None, home: str | None) -> Iterator[_Test]:
    if report.gaps:
        name = "not tested" if report.is_untested else "not tested in full"
        yield _Test(name, "error" if report.unmet_targets else "skipped", " ".join(report.gap_sentences))
    if not report.failure_count and not report.is_untested and not report.unmet_targets:
        yield _Test("no failure in what was tested")  # Some servers fail a build whose file has no test.

    yield from _tests_of_findings(report, limit, home)
    if report.comparison:
        for finding in report.comparison.mended:
            yield _Test(_name_of(finding, home))
        for finding in report.comparison.untested:
            yield _Test(_name_of(finding, home), "skipped", f"Known, and not tested this time: {describe(finding)}")


def _tests_of_findings(report: Report, limit: int | None, home: str | None) -> Iterator[_Test]:
    listed_failures = 0
    for finding in report.read(limit, max_listed=_PAGES_PER_FINDING):
        name = _name_of(finding, home)
        description = describe(finding, _PAGES_PER_FINDING)
        if report.is_failure(finding):
            listed_failures += 1
            yield _Test(name, "failure", f"New: {description}" if finding.get("new") else description)
        elif finding.get("new") is False:
            yield _Test(name, "skipped", f"Known: {description}")
        elif report.kind.is_fault or report.is_fault(finding):
            prefix = "New, but does not count" if finding.get("new") else "Does not count"
            yield _Test(name, "skipped", f"{prefix}: {description}")
    if report.failure_count > listed_failures:
        yield _Test("past the limit", "failure", f"{report.failure_count - listed_failures:,} more. Raise --limit.")


def _name_of(finding: Finding, home: str | None) -> str:
    """A group is named after its first page."""
    words = [problem_of(finding)]
    for url in (min(subjects_of(finding), default=""), link_target_of(finding)):
        words.append(url.removeprefix(home) if home and url.startswith(f"{home}/") else url)
    return " ".join(words).strip()


def _with_distinct_names(tests: list[_Test]) -> Iterator[_Test]:
    counts: Counter[str] = Counter()
    for test in tests:
        counts[test.name] += 1
        if counts[test.name] == 1:
            yield test
        else:
            yield test._replace(name=f"{test.name} ({counts[test.name]})")


def _totals(tests: list[_Test], *, with_skipped: bool) -> str:
    """Jenkins's schema allows `skipped` only on a suite."""
    counts = Counter(test.result for test in tests)
    totals = f'tests="{len(tests)}" failures="{counts["failure"]}" errors="{counts["error"]}" time="0"'
    return f'{totals} skipped="{counts["skipped"]}"' if with_skipped else totals


def _element_of(kind: str, test: _Test) -> str:
    start = f'<testcase classname="{kind}" name="{_xml(test.name)}" time="0"'
    if not test.result:
        return f"{start}/>"
    message = _xml(test.message)  # Some readers show only the attribute, and others only the text.
    return f'{start}><{test.result} message="{message}">{message}</{test.result}></testcase>'


def _xml(text: str) -> str:
    return escape_hash_commands(xml_of(one_line(text)), "&#35;")
