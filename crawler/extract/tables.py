"""Each table as rows of text, with a spanning cell's text in every place that it covers."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from turbohtml import Document, Element

from crawler.core.extracts import Table
from crawler.extract.layout import line_of

MAX_COLUMNS = 200
SPANNING_CELLS = "[colspan], [rowspan]"

_MAX_TABLES = 500
_MAX_TABLE_CELLS = 200_000
_MAX_TABLE_CHARACTERS = 5_000_000
_MAX_PAGE_CELLS = 2 * _MAX_TABLE_CELLS
_MAX_PAGE_CHARACTERS = 2 * _MAX_TABLE_CHARACTERS

_ROW_GROUPS = ("thead", "tbody", "tfoot")
_SPAN = re.compile(r"\s*\+?(\d{1,9})", re.A)


class _Grid(NamedTuple):
    rows: list[list[str]]
    is_cut: bool


class _RowSpan(NamedTuple):
    """A cell that reaches down into later rows."""

    text: str
    rows_left: int  # Negative if it covers all the rest of its group.


def tables_of(document: Document) -> list[Table]:
    """The page's tables of data. One that is too big is cut, and marked as partial."""
    tables = []
    cells_left = _MAX_PAGE_CELLS
    characters_left = _MAX_PAGE_CHARACTERS
    for table in document.select("table:not([role=presentation], [role=none])")[:_MAX_TABLES]:
        if table.closest("template") or table.select_one(":scope table table"):  # That deep, it is for layout.
            continue
        grid = _grid_of(
            table,
            max_cells=min(cells_left, _MAX_TABLE_CELLS),
            max_characters=min(characters_left, _MAX_TABLE_CHARACTERS),
        )
        has_text = any(any(row) for row in grid.rows)
        if not has_text and not grid.is_cut:
            continue

        caption = " ".join(map(line_of, children_of(table, "caption")))
        tables.append(Table(caption=caption or None, rows=grid.rows, partial=grid.is_cut))
        for row in grid.rows:
            cells_left -= len(row)
            characters_left -= sum(map(len, row))
    return tables


def span_of(cell: Element, attribute: str) -> int:
    """A cell's colspan or rowspan, read as leniently as a browser reads it. It may be 0."""
    number = _SPAN.match(cell.attr(attribute) or "")
    return int(number[1]) if number else 1


def remove_spans(cells: Iterable[Element]) -> None:
    for cell in cells:
        cell.attrs.pop("colspan", None)
        cell.attrs.pop("rowspan", None)


def children_of(element: Element, *tags: str) -> list[Element]:
    """The element's direct children that have one of these tags."""
    return [child for child in element.children if isinstance(child, Element) and child.tag in tags]


def row_groups_of(table: Element) -> list[Element]:
    """The table's head, bodies and foot, in the order in which a browser shows them."""
    groups = children_of(table, *_ROW_GROUPS)
    return sorted(groups, key=lambda group: _ROW_GROUPS.index(group.tag))


def _grid_of(table: Element, *, max_cells: int, max_characters: int) -> _Grid:
    has_spans = table.select_one(SPANNING_CELLS) is not None
    rows: list[list[str]] = []
    width = 0
    characters = 0
    for group in row_groups_of(table):
        row_spans: dict[int, _RowSpan] = {}
        for row_element in children_of(group, "tr"):
            cells = children_of(row_element, "td", "th")
            row = _expand_row(cells, row_spans) if has_spans else list(map(line_of, cells))
            width = max(width, len(row))
            characters += sum(map(len, row))
            if width * (len(rows) + 1) > max_cells or characters > max_characters:
                return _Grid(_padded(rows), is_cut=True)
            if row:
                rows.append(row)
    return _Grid(_padded(rows), is_cut=False)


def _expand_row(cells: list[Element], row_spans: dict[int, _RowSpan]) -> list[str]:
    """The text in each column of a row. `row_spans` has the cells from above, by column, and is kept up to date."""
    texts = _advance(row_spans)
    column = 0
    for cell in cells:
        while column in texts:
            column += 1
        text = line_of(cell)
        rowspan = span_of(cell, "rowspan")  # 0 means the rest of the group.
        colspan = span_of(cell, "colspan") or 1
        if column + colspan > MAX_COLUMNS:  # Pages write a huge one to mean "the whole row".
            colspan = 1
        for _ in range(colspan):
            texts.setdefault(column, text)
            if rowspan != 1:
                row_spans[column] = _RowSpan(text, rows_left=rowspan - 1)
            column += 1

    width = max(texts, default=-1) + 1
    return [texts.get(column, "") for column in range(width)]


def _advance(row_spans: dict[int, _RowSpan]) -> dict[int, str]:
    """Move down one row. Returns the texts that reach into it from above, by column."""
    texts = {}
    for column, span in list(row_spans.items()):
        texts[column] = span.text
        if span.rows_left == 1:
            del row_spans[column]
        else:
            row_spans[column] = _RowSpan(span.text, span.rows_left - 1)
    return texts


def _padded(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]
