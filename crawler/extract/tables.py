"""Each table as rows of text, with a spanning cell's text in every place that it covers."""

import re

from turbohtml import Document, Element

from crawler.core.extracts import Table
from crawler.extract.selectors import line_of

MOST_COLUMNS = 200
_MOST_TABLES = 500
_MOST_CELLS, _MOST_CHARACTERS = 200_000, 5_000_000  # For a table. All of a page's get twice that.
_GROUPS = ("thead", "tbody", "tfoot")
_NUMBER = re.compile(r"\s*\+?(\d+)", re.A)


def tables_of(document: Document) -> list[Table]:
    found, cells, characters = list[Table](), 2 * _MOST_CELLS, 2 * _MOST_CHARACTERS
    for table in document.select("table:not([role=presentation], [role=none])")[:_MOST_TABLES]:
        if table.closest("template") or table.select_one(":scope table table"):  # That deep, it is for layout.
            continue
        rows, is_whole = _grid(table, min(cells, _MOST_CELLS), min(characters, _MOST_CHARACTERS))
        if any(map(any, rows)) or not is_whole:
            caption = " ".join(map(line_of, children_of(table, "caption")))
            found.append(Table(caption=caption or None, rows=rows, partial=not is_whole))
            cells -= sum(map(len, rows))
            characters -= sum(len(cell) for row in rows for cell in row)
    return found


def span_of(cell: Element, name: str) -> int:
    written = cell.attr(name)
    return int(found[1][:9]) if written and (found := _NUMBER.match(written)) else 1


def children_of(element: Element, *tags: str) -> list[Element]:
    return [each for each in element.children if isinstance(each, Element) and each.tag in tags]


def groups_of(table: Element) -> list[Element]:
    """Its groups of rows, as a browser shows them."""
    return sorted(children_of(table, *_GROUPS), key=lambda group: _GROUPS.index(group.tag))


def _grid(table: Element, cells: int, characters: int) -> tuple[list[list[str]], bool]:
    """And whether that is all of it."""
    rows, width = list[list[str]](), 0
    has_spans = table.select_one("[colspan], [rowspan]") is not None
    for group in groups_of(table):
        above: dict[int, tuple[str, int]] = {}  # By column: a text, and the rows that it has yet to cover.
        for line in children_of(group, "tr"):
            row = _row(line, above) if has_spans else list(map(line_of, children_of(line, "td", "th")))
            width, characters = max(width, len(row)), characters - sum(map(len, row))
            if width * (len(rows) + 1) > cells or characters < 0:
                return _padded(rows), False
            rows += [row] if row else []
    return _padded(rows), True


def _row(line: Element, above: dict[int, tuple[str, int]]) -> list[str]:
    placed = {column: text for column, (text, _) in above.items()}
    for column, (text, left) in list(above.items()):
        above[column] = text, left - 1
        if left == 1:
            del above[column]
    column = 0
    for cell in children_of(line, "td", "th"):
        while column in placed:
            column += 1
        text, across, down = line_of(cell), span_of(cell, "colspan") or 1, span_of(cell, "rowspan")
        # Pages write a huge colspan to mean "the whole row", and a rowspan of 0 for the rest of the group.
        for _ in range(across if column + across <= MOST_COLUMNS else 1):
            placed.setdefault(column, text)
            if down != 1:
                above[column] = text, down - 1
            column += 1
    return [placed.get(column, "") for column in range(max(placed, default=-1) + 1)]


def _padded(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]
