"""Read the seeds in a plain list or in a spreadsheet's CSV. The first lines decide the layout; the rest streams."""

import re
from collections.abc import Iterator
from itertools import chain

from crawler.core.seed_cells import ONE_COLUMN, SPACE, Row, has_comment, is_blank, is_url, split_rows, trim
from crawler.core.seed_layout import Layout, find_layout
from crawler.core.textfiles import MEGABYTE, FilePath, NumberedLine, file_error, read_lines

_SAMPLE_LINES = 500
_LONGEST_ROW_SHOWN = 120
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)  # Excel reads such a first line.
_ROW_NUMBER_HEADERS = ("#,", "#;", "#\t")  # A first column headed "#" is no comment.


def read_seeds(path: FilePath) -> Iterator[NumberedLine]:
    """Yield each seed's line number and text. Below the title and header, a row without a URL is an error."""
    lines = read_lines(path)
    sample = _take_sample(lines)
    delimiter = _declared_delimiter(sample)
    if delimiter:
        sample = sample[1:]
    layout = find_layout(path, sample, delimiter)

    has_seeds = False
    for row in split_rows(path, chain(sample, lines), layout.delimiter):
        seed = _seed_in(path, row, layout)
        if seed:
            has_seeds = True
            yield row.line_number, seed
    if not has_seeds:
        raise file_error(path, "there are no seeds in it; write one URL per line, such as https://example.org/")


def _take_sample(lines: Iterator[NumberedLine]) -> list[NumberedLine]:
    """The first lines, less any blank lines and comments at the very top."""
    sample: list[NumberedLine] = []
    size = 0
    for number, line in lines:
        if sample or trim(line) or line.startswith(_ROW_NUMBER_HEADERS):
            sample.append((number, line))
            size += len(line)
        if len(sample) == _SAMPLE_LINES or size > MEGABYTE:
            break
    return sample


def _declared_delimiter(sample: list[NumberedLine]) -> str | None:
    if not sample:
        return None
    _, first_line = sample[0]
    declaration = _DECLARED_DELIMITER.fullmatch(first_line)
    return declaration[1] if declaration else None


def _seed_in(path: FilePath, row: Row, layout: Layout) -> str | None:
    """The row's seed, or None for a title, a header, a comment or a blank row."""
    cells = row.cells
    if row.line_number < layout.first_line or cells[0].lstrip(SPACE).startswith("#"):
        return None

    seed = trim(cells[layout.column]) if layout.column < len(cells) else ""
    if not is_url(seed):
        if all(is_blank(trim(cell)) for cell in cells):
            return None
        where = "" if layout.delimiter == ONE_COLUMN else f" in column {layout.column + 1}"
        problem = f"{_quote(cells, layout)} has no http(s) URL or domain{where}"
        raise file_error(path, f"{problem}; correct it, or start the line with # to skip it", row.line_number)

    if _may_be_cut(cells, layout):
        problem = f"{_quote(cells, layout)} has more than {layout.width} cells"
        fix = f"put double quotes round a cell that holds {layout.delimiter!r}"
        raise file_error(path, f"{problem}; {fix}", row.line_number)
    return seed


def _may_be_cut(cells: list[str], layout: Layout) -> bool:
    """Whether the cells beyond the table's width could come from a delimiter in the URL's path or query."""
    if len(cells) <= layout.width or layout.delimiter == "\t":
        return False
    has_path = re.search(r"[^:/][/?]", cells[layout.column]) is not None
    has_extra_text = any(trim(cell) for cell in cells[layout.width :])
    is_in_comment = any(has_comment(cell) for cell in cells[layout.column : layout.width])
    return has_path and has_extra_text and not is_in_comment


def _quote(cells: list[str], layout: Layout) -> str:
    text = layout.delimiter.join(cells).strip()
    if len(text) > _LONGEST_ROW_SHOWN:
        text = text[:_LONGEST_ROW_SHOWN] + "..."
    return repr(text)
