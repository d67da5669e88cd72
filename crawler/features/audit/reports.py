"""The findings of one kind as every format shows them: with what is new, what fails, and what was not tested."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice

from crawler.core.errors import UsageError
from crawler.core.logs import one_line
from crawler.features.audit.audit import Audit
from crawler.features.audit.findings import MAX_LISTED, Finding, Findings
from crawler.features.audit.gate.baseline import Baseline
from crawler.features.audit.gate.comparison import Comparison
from crawler.features.audit.gate.fail_on import Target, is_harmless, kinds_in
from crawler.features.audit.gate.origins import Moves
from crawler.features.audit.identity import PAGES_NAMED, problem_of
from crawler.features.audit.kinds.base import Gap


class Report:
    """`gate` is all that `--fail-on` names, of any kind. With none, every fault counts as a failure."""

    def __init__(self, findings: Findings, comparison: Comparison | None, gate: Sequence[Target]) -> None:
        self.findings = findings
        self.kind = findings.kind
        self.total = findings.total
        self.gaps = findings.gaps
        self.comparison = comparison
        self.targets = [target for target in gate if target.kind == self.kind.name]
        self._has_gate = bool(gate)

    @property
    def is_untested(self) -> bool:
        """Whether nothing at all was tested."""
        return not self.total and bool(self.total_gaps(None))

    @property
    def gap_sentences(self) -> list[str]:
        """If nothing was tested, only the reasons for that."""
        gaps = self.total_gaps(None) if self.is_untested else self.gaps
        return list(dict.fromkeys(gap.sentence for gap in gaps))

    @property
    def number(self) -> int:
        """How many findings there are, less the harmless ones of a kind that finds faults."""
        return self.findings.faults if self.kind.is_fault else self.total

    @property
    def new(self) -> int:
        """How many of that `number` the baseline does not have."""
        if not self.comparison:
            return self.number
        return self.comparison.new - (self.comparison.new_and_harmless if self.kind.is_fault else 0)

    @property
    def is_clean(self) -> bool:
        return not self.total and not self.gaps

    @property
    def count(self) -> str:
        """The `number` in words, which never take what was not tested for having no faults."""
        if self.number:
            return f"{self.number:,}"
        if self.is_untested:
            return "not tested"
        return "none" if self.is_clean else "0 in what was tested"

    @property
    def summary(self) -> str:
        """Such as "Broken links: 3 (missing 2, error 1), 1 new"."""
        groups = self.findings.groups
        if self.number < self.total:
            groups = {name: count for name, count in groups.items() if not is_harmless({"problem": name})}

        summary = f"{self.kind.title}: {self.count}"
        if groups:
            summary += f" ({', '.join(f'{name} {count:,}' for name, count in groups.items())})"
        if self.comparison and self.number:
            summary += f", {self.new:,} new"
        if self.number < self.total:
            summary += f", and {self.total - self.number:,} that turned the crawler away"
        return one_line(summary)

    def own_gaps(self, general: Collection[str]) -> list[str]:
        """Sentences about what it has not tested, less the `general` ones that are said once for all kinds."""
        return [sentence for sentence in self.gap_sentences if sentence not in general]

    def total_gaps(self, problem: str | None) -> list[Gap]:
        """Why a problem, or with None the whole kind, was not tested at all. There is no reason if it was."""
        gaps = [gap for gap in self.gaps if gap.is_total]
        if problem:
            return [gap for gap in gaps if not gap.problems or problem in gap.problems]
        if self.kind.problems and all(self.total_gaps(each) for each in self.kind.problems):
            return gaps
        return [gap for gap in gaps if not gap.problems]

    @property
    def unmet_targets(self) -> list[Target]:
        """Those that were named outright, and cannot pass because they were not tested."""
        return [target for target in self.targets if target.is_named and self.total_gaps(target.problem)]

    def is_fault(self, finding: Finding) -> bool:
        """Whether it is something to mend, and not just an entry in a list."""
        return (self.kind.is_fault or "outcome" in finding) and not is_harmless(finding)

    def is_failure(self, finding: Finding) -> bool:
        if not finding.get("new", True):
            return False
        if self._has_gate:
            return any(target.counts(finding) for target in self.targets)
        return self.is_fault(finding)

    def failures(self) -> Iterator[Finding]:
        return filter(self.is_failure, self.read(max_listed=PAGES_NAMED))

    @cached_property
    def failure_count(self) -> int:
        return sum(map(self.is_failure, self.read(max_listed=0)))

    def read(
        self, limit: int | None = None, *, max_listed: int = MAX_LISTED, limit_each_problem: bool = False
    ) -> Iterator[Finding]:
        """As `Findings.read`. With a baseline each says whether it is `new`, and those that are come first."""
        if not self.comparison:
            return self.findings.read(limit, max_listed=max_listed, limit_each_problem=limit_each_problem)
        findings = self._new_first(self.comparison, max_listed)
        if limit and limit_each_problem:
            return _first_of_each_problem(findings, limit)
        return islice(findings, limit)

    def _new_first(self, comparison: Comparison, max_listed: int) -> Iterator[Finding]:
        if comparison.new:
            yield from (finding for finding in self._marked(comparison, max_listed) if finding["new"])
        yield from (finding for finding in self._marked(comparison, max_listed) if not finding["new"])

    def _marked(self, comparison: Comparison, max_listed: int) -> Iterator[Finding]:
        are_groups = "urls" in self.findings.columns
        for finding in self.findings.read(max_listed=MAX_LISTED if are_groups else max_listed):
            finding["new"] = comparison.is_new(finding)
            if are_groups:  # The pages that have joined one must not be cut off.
                known = {url for url in finding["urls"] if comparison.knows(finding, url)}
                finding["urls"] = sorted(finding["urls"], key=known.__contains__)[:max_listed]
            yield finding


def reports_of(audit: Audit, baseline: Baseline | None = None, gate: Sequence[Target] = ()) -> dict[str, Report]:
    """A report for each of the audit's kinds, by its name."""
    for target in gate:
        if target.is_named and target.kind not in audit.findings:
            raise UsageError(f"Bad --fail-on: {target} needs a crawl that was made with --replaces OLD-CRAWL.")
    comparisons = _compare(audit, baseline, gate) if baseline else {}
    return {name: Report(findings, comparisons.get(name), gate) for name, findings in audit.findings.items()}


def general_gaps(reports: Sequence[Report]) -> list[str]:
    """Sentences about what most of several kinds have not tested, such as the rest of an unfinished run."""
    counts = Counter(sentence for report in reports for sentence in report.gap_sentences)
    return [sentence for sentence, count in counts.items() if count > max(1, len(reports) / 2)]


def _compare(audit: Audit, baseline: Baseline, gate: Sequence[Target]) -> dict[str, Comparison]:
    """Beside other kinds, one that only lists things is compared only if `--fail-on` names it."""
    moves = Moves(baseline, audit.survey)
    comparisons = {}
    for name, findings in audit.findings.items():
        if not findings.kind.is_fault and name not in kinds_in(gate) and len(audit.findings) > 1:
            continue
        known = baseline.known(findings)
        if known is not None:
            comparisons[name] = Comparison(findings, known, moves, audit.survey)

    for target in gate:
        if target.is_named and target.kind not in comparisons:
            raise baseline.lacks([target.kind])
    if not comparisons:
        raise baseline.lacks(list(audit.findings))
    return comparisons


def _first_of_each_problem(findings: Iterator[Finding], limit: int) -> Iterator[Finding]:
    counts: Counter[str] = Counter()
    for finding in findings:
        counts[problem_of(finding)] += 1
        if counts[problem_of(finding)] <= limit:
            yield finding
