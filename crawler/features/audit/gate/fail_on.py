"""Which findings count for `--fail-on`."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from crawler.api.selection import Many, words_of
from crawler.core.errors import UsageError
from crawler.features.audit.findings import Finding
from crawler.features.audit.identity import problem_of
from crawler.features.audit.kinds import ALL, KINDS_BY_NAME, REPORT_KINDS
from crawler.features.audit.kinds.base import ReportKind
from crawler.features.audit.kinds.migration import MIGRATION
from crawler.features.audit.schema import REFUSED, Outcome


class Target(NamedTuple):
    """A kind of report, or one of its problems, that `--fail-on` stands for."""

    kind: str
    problem: str | None = None
    is_named: bool = True  # Rather than implied by `all`. It then cannot pass untested.

    def __str__(self) -> str:
        return f"{self.kind}:{self.problem}" if self.problem else self.kind

    def counts(self, finding: Finding) -> bool:
        """Whether a finding of its kind fails it."""
        if self.problem:
            return problem_of(finding) == self.problem
        return not is_harmless(finding)


def is_harmless(finding: Finding) -> bool:
    """Such a finding counts only if its problem is named. A site that turns robots away may be quite well."""
    if "outcome" in finding:
        return finding["outcome"] not in (Outcome.DEAD, Outcome.BLOCKED)
    return problem_of(finding) == REFUSED


def targets_of(given: Many, shown_kinds: Sequence[str] = ()) -> list[Target]:
    """Read `--fail-on`. A problem that several kinds have is that of the first, or of the first that is shown."""
    words = words_of(given)
    if given and not words:  # Such as a lone comma, or a variable that is not set.
        raise _no_such_target("")

    kinds = [*(KINDS_BY_NAME[name] for name in shown_kinds), *REPORT_KINDS]
    targets = []
    for word in words:
        if word == "all":
            targets += [Target(name, is_named=False) for name in ALL if KINDS_BY_NAME[name].is_fault]
        else:
            targets.append(_target_of(word, kinds))
    # Whoever checks a migration and fails on `missing` means the old site's pages too.
    named = set(targets)
    for word in words:
        if word in MIGRATION.problems and Target(MIGRATION.name, word) not in named:
            targets.append(Target(MIGRATION.name, word, is_named=False))
    return list(dict.fromkeys(targets))


def kinds_in(targets: Sequence[Target]) -> list[str]:
    return list(dict.fromkeys(target.kind for target in targets))


def _target_of(word: str, kinds: list[ReportKind]) -> Target:
    if word in KINDS_BY_NAME:
        if KINDS_BY_NAME[word].needs_url:
            raise UsageError(f"Bad --fail-on: {word} is about one URL, and finds no fault.")
        return Target(word)

    kind_name, _, problem = word.rpartition(":")
    for kind in kinds:
        if kind_name in ("", kind.name) and problem in kind.problems:
            return Target(kind.name, problem)

    if kind_name in KINDS_BY_NAME:
        choices = [f"{kind_name}:{each}" for each in KINDS_BY_NAME[kind_name].problems]
        remedy = f"Choose from {', '.join(choices)}." if choices else f"Give {kind_name} alone."
        raise UsageError(f"Bad --fail-on: {kind_name} has no problem {problem!r}. {remedy}")
    raise _no_such_target(word)


def _no_such_target(word: str) -> UsageError:
    problems = [problem for kind in REPORT_KINDS for problem in kind.problems]
    spelt_out = [f"{kind.name}:{problem}" for kind in REPORT_KINDS for problem in kind.problems]
    names = ["all", *ALL, *problems]
    nearest = difflib.get_close_matches(word.lower(), spelt_out if ":" in word else names, n=1)
    cause = f"Bad --fail-on: there is no report or problem {word!r}."
    if nearest:
        return UsageError(f"{cause} Did you mean {nearest[0]}?")
    return UsageError(f"{cause} Choose from {', '.join(dict.fromkeys(names))}.")
