"""Make each table a plain grid, or else a line for each row, before it is turned into Markdown.

turbohtml would copy the markup of any other table into the Markdown, scripts and all.
"""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from turbohtml import Element, Text

from crawler.extract.tables import MAX_COLUMNS, SPANNING_CELLS, children_of, remove_spans, row_groups_of, span_of

_SHIFTING_CELL = "[rowspan]:not([rowspan='1']), [colspan]:not([colspan='1'], :last-child)"
_MAX_SPANNED_CELLS = 1000  # That one cell may stand for.
_MAX_ADDED_CELLS = 20_000  # To all the tables of a page.


class _Row(NamedTuple):
    element: Element
    cells: list[Element]


class _Gap(NamedTuple):
    """A place where a grid needs an empty cell."""

    row: Element
    next_cell: Element | None  # None at the end of the row.


def pad_spanning_cells(tables: Iterable[Element]) -> None:
    """Keep each cell in its column in the text too, where a row may end early."""
    cells_left = _MAX_ADDED_CELLS
    for table in tables:
        if not table.select_one(_SHIFTING_CELL):
            continue
        gaps = _find_gaps([_rows_of(group) for group in row_groups_of(table)], max_gaps=cells_left)
        if gaps is None:
            return
        remove_spans(table.select(SPANNING_CELLS))
        _fill([gap for gap in gaps if gap.next_cell])
        cells_left -= len(gaps)


def simplify_tables(tables: Iterable[Element]) -> None:
    cells_left = _MAX_ADDED_CELLS
    for table in tables:
        groups = [_rows_of(group) for group in row_groups_of(table)]
        rows = list(chain.from_iterable(groups))
        spanning_cells = table.select(SPANNING_CELLS)
        is_rectangular = len({len(row.cells) for row in rows}) == 1
        if is_rectangular and not spanning_cells:
            continue

        gaps = _find_gaps(groups, max_gaps=cells_left)
        if gaps is None:
            _turn_into_lines(table, rows)
            cells_left = 0  # The search took as much work as adding them would have.
        else:
            remove_spans(spanning_cells)
            _fill(gaps)
            cells_left -= len(gaps)


def _rows_of(group: Element) -> list[_Row]:
    return [_Row(row, children_of(row, "td", "th")) for row in children_of(group, "tr")]


def _turn_into_lines(table: Element, rows: list[_Row]) -> None:
    for row in rows:
        row.element.tag = "div"
        for cell in row.cells:
            cell.tag = "span"
            cell.append(Text(" "))
    for element in (*row_groups_of(table), table):
        element.tag = "div"


def _find_gaps(groups: list[list[_Row]], *, max_gaps: int) -> list[_Gap] | None:
    """The places that spans cover, and those at the ends of short rows. None if there are too many."""
    gaps: list[_Gap] = []
    widths: dict[Element, int] = {}
    for group in groups:
        covered_until: dict[int, int] = {}  # By column: the number of the first row that is free again.
        for number, row in enumerate(group):
            row_gaps = _gaps_in_row(row, number, len(group), covered_until)
            gaps += row_gaps
            if len(gaps) > max_gaps:
                return None
            widths[row.element] = len(row.cells) + len(row_gaps)

    widest = max(widths.values(), default=0)
    missing_at_ends = sum(widest - width for width in widths.values())
    if len(gaps) + missing_at_ends > max_gaps:
        return None
    for element, width in widths.items():
        for _ in range(widest - width):
            gaps.append(_Gap(element, next_cell=None))
    return gaps


def _gaps_in_row(row: _Row, number: int, rows_in_group: int, covered_until: dict[int, int]) -> list[_Gap]:
    """The covered places before each of a row's cells. The row's own spans are added to `covered_until`."""
    gaps = []
    column = 0
    for cell in row.cells:
        while covered_until.get(column, 0) > number:
            gaps.append(_Gap(row.element, next_cell=cell))
            column += 1

        colspan = span_of(cell, "colspan") or 1
        rowspan = span_of(cell, "rowspan") or rows_in_group
        rowspan = min(rowspan, rows_in_group - number)
        if column + colspan <= MAX_COLUMNS and 1 < colspan * rowspan <= _MAX_SPANNED_CELLS:
            for covered in range(column, column + colspan):
                covered_until[covered] = number + rowspan
        column += 1
    return gaps


def _fill(gaps: list[_Gap]) -> None:
    for gap in gaps:
        if gap.next_cell:
            gap.next_cell.insert_before(Element("td"))
        else:
            gap.row.append(Element("td"))
