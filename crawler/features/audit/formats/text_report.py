"""Findings as tables for a terminal."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import BinaryIO
from unicodedata import east_asian_width

from crawler.core.ci_logs import without_commands
from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.formats.flat_rows import flat_columns, page_cells, seed_cells
from crawler.features.audit.reports import Report, general_gaps

_FINDINGS_OF_EACH_KIND = 10  # When there are several kinds, and no limit is given.
_PAGES_PER_FINDING = 5
_MEASURED_ROWS = 1000  # These decide a table's widths, so that the others need not be held.
_MAX_COLUMN_WIDTH = 70
_PROSE_COLUMNS = ("title", "description", "text", "error")
_MAX_PROSE_LENGTH = 60
_MOST_SEED_COLUMNS = 3  # The other formats have all, and in full.
_MAX_SEED_CELL = 30
# Control characters, and those that reorder or break a line. They are shown as escapes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029]")


def write_tables(reports: Sequence[Report], file: BinaryIO, limit: int | None) -> None:
    """Write one kind's table, or for several kinds the start of each under a heading and what was not tested."""
    for line in _lines_of(reports, limit):
        file.write(f"{without_commands(line)}\n".encode())


def _lines_of(reports: Sequence[Report], limit: int | None) -> Iterator[str]:
    if len(reports) == 1:
        yield from _table(reports[0], limit)
        return
    general = general_gaps(reports)
    if general:
        yield from map(_cell_text, general)
        yield ""
    for report in reports:
        yield report.summary
        yield from map(_cell_text, report.own_gaps(general))
        yield from _table(report, limit or _FINDINGS_OF_EACH_KIND)
        yield ""


def _table(report: Report, limit: int | None) -> Iterator[str]:
    if not report.total:
        return
    yield from _table_lines(report, limit)
    if limit and report.total > limit:
        yield f"... and {report.total - limit:,} more"


def _table_lines(report: Report, limit: int | None) -> Iterator[str]:
    rows = _rows_of(report, limit)
    first_rows = list(islice(rows, _MEASURED_ROWS))
    columns = _shown_columns(report, first_rows)

    header = [_cell_text(name.replace("_", " ").upper(), is_prose=True) for name in columns]
    measured = [header, *(_cells_of(row, columns) for row in first_rows)]
    widths = [min(max(map(_width_of, column)), _MAX_COLUMN_WIDTH) for column in zip(*measured, strict=True)]

    for cells in measured:
        yield _aligned(cells, widths)
    for row in rows:
        yield _aligned(_cells_of(row, columns), widths)


def _rows_of(report: Report, limit: int | None) -> Iterator[Finding]:
    """Each finding with the first page that it names, and under it a row for each further page."""
    findings = report.findings
    for finding in report.read(limit, max_listed=_PAGES_PER_FINDING):
        if "new" in finding:
            finding["new"] = "yes" if finding["new"] else "no"
        first_page, *other_pages = page_cells(finding)
        if findings.are_broken_links and not finding["links"]:
            first_page = {"linked_from": finding["sitemap"]}
        yield finding | first_page | _short_seed_cells(findings, finding)
        yield from other_pages
        if other_pages:
            yield from _row_for_unlisted_pages(finding)


def _short_seed_cells(findings: Findings, finding: Finding) -> Finding:
    """A seed's cells, as short as a table needs them. A final URL that is the seed's own says nothing."""
    if "seed" not in finding:
        return {}
    cells = {
        heading: _cut(" ".join(value.split()), _MAX_SEED_CELL) if value else None
        for heading, value in seed_cells(findings, finding).items()
    }
    if finding["final_url"] == finding["url"]:
        cells["final_url"] = None
    return cells


def _row_for_unlisted_pages(finding: Finding) -> Iterator[Finding]:
    if "urls" in finding:
        column = "url"
        unlisted = finding["pages"] - _PAGES_PER_FINDING
    else:
        column = "linked_from"
        unlisted = finding["links"] - _PAGES_PER_FINDING
    if unlisted > 0:
        yield {column: f"and {unlisted:,} more"}


def _shown_columns(report: Report, first_rows: list[Finding]) -> list[str]:
    findings = report.findings
    hidden = {"chain", "sitemap"} if findings.are_broken_links else {"chain"}
    if "seed" in findings.columns:  # Its cause names any status that matters.
        hidden = {"status", *list(findings.seed_columns)[_MOST_SEED_COLUMNS:]}
    columns = [name for name in flat_columns(report) if name not in (*hidden, *report.kind.data_columns)]
    if report.comparison:  # It is last in CSV, so that the others keep their places.
        columns.insert(0, columns.pop())

    is_whole_table = len(first_rows) < _MEASURED_ROWS
    if is_whole_table:  # Only then is it known which columns are empty.
        columns = [name for name in columns if _has_values(name, first_rows)]
    if "error" in columns and "error" in findings.columns:  # It goes last, as it is long and most rows have none.
        columns.remove("error")
        columns.append("error")
    return columns


def _has_values(column: str, rows: list[Finding]) -> bool:
    return any(row.get(column) is not None for row in rows)


def _cells_of(row: Finding, columns: list[str]) -> list[str]:
    return [_cell_text(row.get(name), is_prose=name in _PROSE_COLUMNS) for name in columns]


def _cell_text(value: object, *, is_prose: bool = False) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    text = _cut(str(value), _MAX_PROSE_LENGTH) if is_prose else str(value)
    return _UNSAFE.sub(_escape, text)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _escape(character: re.Match[str]) -> str:
    return character[0].encode("unicode_escape").decode()


def _aligned(cells: list[str], widths: list[int]) -> str:
    padded = [cell + " " * (width - _width_of(cell)) for cell, width in zip(cells, widths, strict=True)]
    return "  ".join(padded).rstrip()


def _width_of(text: str) -> int:
    """In a terminal's columns, of which a wide East Asian character takes two."""
    if text.isascii():
        return len(text)
    wide = sum(east_asian_width(character) in ("W", "F") for character in text)
    return len(text) + wide
