"""Tables as lines of plain text."""

from collections.abc import Collection, Sequence


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]], *, numeric: Collection[str]) -> list[str]:
    """Pad each column to one width. Those whose headings are in `numeric` are aligned to the right."""
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]

    lines = []
    for row in table:
        cells = []
        for cell, heading, width in zip(row, header, widths, strict=True):
            cells.append(cell.rjust(width) if heading in numeric else cell.ljust(width))
        lines.append("  ".join(cells).rstrip())
    return lines
