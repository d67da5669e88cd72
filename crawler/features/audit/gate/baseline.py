"""Read an earlier `report --format json`, and work out which kinds it holds."""

import json
import os
from collections.abc import Iterator, Sequence

import msgspec

from crawler.core.errors import UsageError
from crawler.core.textfiles import FilePath, file_error, read_text
from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.gate.fail_on import Target, kinds_in
from crawler.features.audit.identity import problem_of, subjects_of
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.audit.kinds.base import ReportKind

_MAX_MEGABYTES = 500
_REMEDY = "write it with `crawler report all -o FILE.json`"


class _LinkingPage(msgspec.Struct):
    url: str
    text: str | None = None
    via: str | None = None


class _Shape(msgspec.Struct):
    """The parts of a finding that a comparison reads."""

    url: str | None = None
    urls: list[str] = []
    host: str | None = None
    target: str | None = None
    problem: str | None = None
    same: str | None = None
    outcome: str | None = None
    reason: str | None = None
    sitemap: str | None = None
    found_on: str | None = None
    links: int | None = None
    pages: int | None = None
    linked_from: list[_LinkingPage] = []


class Baseline:
    """The findings that are known already. The file has an array for each kind, or one that does not name its kind."""

    def __init__(self, path: FilePath) -> None:
        self.path = os.fspath(path)
        self._by_kind: dict[str, list[Finding]] = {}
        self._unnamed: list[Finding] | None = None

        report = self._decode()
        if isinstance(report, dict) and report.keys() & KINDS_BY_NAME.keys():
            self._by_kind = {kind: self._checked(report[kind]) for kind in report if kind in KINDS_BY_NAME}
        else:
            self._unnamed = self._checked(report)

    def __iter__(self) -> Iterator[Finding]:
        """The findings of every kind."""
        yield from self._unnamed or []
        for findings in self._by_kind.values():
            yield from findings

    def check(self, targets: Sequence[Target]) -> None:
        """Raise if it lacks a kind that `--fail-on` needs, as far as can be told with no crawl.

        For `all` it may lack some, or each release that adds a kind would void every baseline.
        """
        targets = [each for each in targets if each.is_named or not KINDS_BY_NAME[each.kind].needs_old_crawl]
        if self._unnamed and len(kinds_in(targets)) > 1:
            raise self._error("it holds one kind of report, and --fail-on needs several")
        for target in targets:
            is_needed = target.is_named or self._unnamed
            if is_needed and not self._may_hold(KINDS_BY_NAME[target.kind]):
                raise self.lacks([target.kind])

    def known(self, findings: Findings) -> list[Finding] | None:
        """Its findings of the same kind, or None if it has no such report."""
        kind = findings.kind
        if not self._may_hold(kind):
            return None
        if self._unnamed is None:
            return self._by_kind[kind.name]
        columns = {"new", *findings.columns}
        if any(finding.keys() - columns for finding in self._unnamed if problem_of(finding) not in kind.problems):
            return None
        return self._unnamed

    def lacks(self, kinds: Sequence[str]) -> UsageError:
        return self._error(f"it holds no report of {' or '.join(kinds)}")

    def _may_hold(self, kind: ReportKind) -> bool:
        """An empty array may be of any kind. Findings that name no problem are told apart only by their columns."""
        if self._unnamed is None:
            return kind.name in self._by_kind
        for finding in self._unnamed:
            if ("linked_from" in finding) != bool(kind.link_topic):
                return False
            problem = problem_of(finding)
            if problem and kind.is_fault and problem not in kind.problems:
                return False
        return True

    def _decode(self) -> object:
        text = read_text(self.path, max_megabytes=_MAX_MEGABYTES)
        if not text.strip():
            raise self._error("it is empty")
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if not text.lstrip().startswith(("[", "{")):
                raise self._error("it is not a report in JSON") from None
            raise self._error("its JSON is cut short or damaged", error.lineno) from None
        except (RecursionError, ValueError):
            raise self._error("it is not a report in JSON") from None

    def _checked(self, findings: object) -> list[Finding]:
        try:
            msgspec.json.decode(msgspec.json.encode(findings), type=list[_Shape])
        except (msgspec.ValidationError, UnicodeEncodeError):  # JSON can spell half a character.
            raise self._error("it is JSON, but not a report") from None
        assert isinstance(findings, list)
        if not all(subjects_of(finding) for finding in findings):
            raise self._error("it is JSON, but not a report")
        return findings

    def _error(self, cause: str, line: int | None = None) -> UsageError:
        return file_error(self.path, f"it cannot be the baseline, as {cause}; {_REMEDY}", line)
