"""The Python functions that audit a stored crawl, also while it runs, and the checks on their arguments."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from crawler.api.lookup import Data
from crawler.api.selection import Many, words_of
from crawler.core import logs
from crawler.core.errors import UsageError
from crawler.core.textfiles import FilePath
from crawler.features.audit.audit import Audit, open_audit
from crawler.features.audit.findings import Finding
from crawler.features.audit.formats.writers import write_audit
from crawler.features.audit.gate.baseline import Baseline
from crawler.features.audit.kinds import ALL, KINDS_BY_NAME
from crawler.features.audit.reports import Report, reports_of
from crawler.output.files import Output, path_of, refuse_foreign_suffix, whole_file

FORMATS = ("text", "csv", "json", "html", "junit", "github")
_FORMAT_ALIASES = {"table": "text", "htm": "html"}
_FORMATS_BY_SUFFIX = {"csv": "csv", "json": "json", "html": "html", "htm": "html", "xml": "junit"}
_TOO_HIGH_A_LIMIT = 2**62  # SQLite's integers have 64 bits.


def report(
    kind: str,
    name: str | None = None,
    *,
    url: str | None = None,
    slower_than: float | str = 1,
    baseline: FilePath | None = None,
    data: Data = None,
) -> Iterator[Finding]:
    """The findings of one kind, such as `broken`, with the worst first. `inlinks` needs a `url`.

    With a `baseline`, which is an earlier report in JSON, each says whether it is `new`, and those that are come first.
    """
    kinds = kinds_of([kind])
    if len(kinds) > 1:
        raise UsageError("Ask for one kind at a time, or write them all with crawler.write_report.")

    known = read_baseline(baseline)

    # The audit is opened here, so that a wrong name or argument is refused now and not at the first finding.
    with ExitStack() as opening:
        audit = opening.enter_context(open_audit(kinds, name, url=url, slower_than=slower_than, data=data))
        (only_report,) = reports_of(audit, known).values()
        _warn_if_untested(audit, only_report)
        stack = opening.pop_all()

    def stream() -> Iterator[Finding]:
        with stack:
            yield from only_report.read()
        audit.raise_if_lost(data)

    return stream()


def write_report(
    kind: str,
    name: str | None = None,
    *,
    output: Output,
    format: str | None = None,
    url: str | None = None,
    slower_than: float | str = 1,
    limit: int | None = None,
    baseline: FilePath | None = None,
    data: Data = None,
) -> dict[str, int]:
    """Write one kind or `all` to a path or a binary file, and give the number of findings of each kind."""
    format = format_of(kind, format, output=output)
    check_limit(limit)
    known = read_baseline(baseline, output=output, format=format)
    with whole_file(output) as file:
        kinds = kinds_of([kind])
        with open_audit(kinds, name, url=url, slower_than=slower_than, data=data) as audit:
            reports = list(reports_of(audit, known).values())
            write_audit(audit, reports, file, format=format, limit=limit)
            for written in reports:
                _warn_if_untested(audit, written)
    audit.raise_if_lost(data)
    return {findings.kind.name: findings.total for findings in audit.findings.values()}


def kinds_of(names: Many) -> list[str]:
    """The distinct kinds that a list, or words with commas between them, name. `all` is spelled out."""
    words = words_of(names)
    if names and not words:  # Such as a lone comma.
        raise _no_such_kind("")

    kinds: list[str] = []
    for word in words:
        if word == "all":
            kinds += ALL
        elif word in KINDS_BY_NAME:
            kinds.append(word)
        else:
            raise _no_such_kind(word)
    return list(dict.fromkeys(kinds))


def read_baseline(path: FilePath | None, *, output: Output = "-", format: str = "json") -> Baseline | None:
    """It is read whole, so the `output` may replace it, but only with what can be the next baseline."""
    if path is None:
        return None
    baseline = Baseline(path)
    replaced = path_of(output) if output != "-" else None
    with suppress(OSError):  # One of them is no file.
        if replaced and format != "json" and replaced.samefile(Path(path)):
            raise UsageError(f"{replaced} is the baseline, which only JSON may replace. Name another with -o.")
    return baseline


def format_of(kind: str, format: str | None, *, output: Output = "") -> str:
    """Check the format that was asked for. With none, it goes by the output's suffix, and is otherwise text."""
    if format:
        format = _FORMAT_ALIASES.get(format, format)
    else:
        refuse_foreign_suffix(output, FORMATS)
        format = _format_by_suffix(output)

    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format == "csv" and len(kinds_of([kind])) > 1:
        raise UsageError("A CSV file holds one kind of report. Name one, or use --format html or json.")
    return format


def check_limit(limit: int | None) -> None:
    if limit is None:
        return
    if type(limit) is not int or not 0 < limit < _TOO_HIGH_A_LIMIT:
        raise UsageError("Bad --limit: it should be a whole number from 1 up.")


def _format_by_suffix(output: Output) -> str:
    if not isinstance(output, str | os.PathLike):
        return "text"
    suffix = os.fspath(output).lower().rpartition(".")[2]
    return _FORMATS_BY_SUFFIX.get(suffix, "text")


def _warn_if_untested(audit: Audit, report: Report) -> None:
    """A program that gets no findings could not tell that otherwise."""
    if report.is_untested:
        for gap in report.total_gaps(None):
            logs.about(audit.status["name"], logging.WARNING, gap.sentence)


def _no_such_kind(word: str) -> UsageError:
    return UsageError(f"There is no report {word!r}. Choose from all, {', '.join(KINDS_BY_NAME)}.")
