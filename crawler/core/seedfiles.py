"""Finds the seeds in a plain list or in a spreadsheet's CSV. The first lines decide the layout; the rest streams."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, takewhile

from crawler.core.errors import UsageError
from crawler.core.textfiles import MEGABYTE, file_error, read_lines, split_rows

_Row = tuple[int, list[str]]

_SAMPLE_LINES = 500
_ONE_COLUMN = "\0"  # A delimiter that no text holds.
_SPACE = " \t\n\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u202f\u2060\u3000\ufeff"
_COMMENT = re.compile(r"(?:^|\s)#.*", re.S)
_EMPTY = re.compile(r"[\s,;|:=`-]*")  # Also Markdown's rules and fences.
_URL = re.compile(
    r"""(?: (?i:https?)://(?:[^\s/@]++@)?[^\s/?\#,;|"<>]++
          | (?: (?>[\w-]++\.)++(?!url\b)(?:[^\W\d_]{2,}+|xn--[\w-]++)\.? | (?i:localhost) | \d{1,3}(?:\.\d{1,3}){3}
              | \[[\da-fA-F]*+:[\da-fA-F:.]++] | [a-z][a-z\d-]*+(?=:\d\d) ) (?::\d++)? )
        # A space may be part of a file's name, but not lead to a note or to another URL.
        (?: [/?\#] (?> \S++ | (?<![/,;|])[ ](?!https?:|www\.|[ -]) )*+ )?""",
    re.X,
)
_MISTYPED = re.compile(r"://|^(?:h+t+p+s?[:;/ ]+\S+\.|www\b)|^\S*(?:\w\.+[^\W\d]|//|\d\.\d+\.\d+\.|,(?:com|org|net)\b)")
_NAMES = "url|uri|seed|address|link|href|web ?site|home ?page"
# Headers that announce URLs, from the vaguest to the plainest.
_HEADERS = [
    re.compile(pattern, re.I)
    for pattern in (rf".*\b(?:{_NAMES}|site|domain|host|web)(?:e?s)?\b.*", rf"(?:{_NAMES})(?:e?s)?", "urls?")
]


def read_seeds(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield each seed's line number and text. Below the title and header, a row without a URL is an error."""
    lines = read_lines(path)
    sample = list(_sample(lines))
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?[\s,;]*', sample[0][1], re.I)):
        delimiter, sample = declared[1], sample[1:]
    else:
        delimiter = max((_ONE_COLUMN, *"\t;,|"), key=lambda candidate: _fit(sample, candidate))
    rows = _sample_rows(sample, delimiter)
    titles, data = _leading(rows), [cells for _, cells in rows if any(map(_URL.fullmatch, cells))]
    header_line, header = _header(titles)
    column = _column(path, header_line, header, data)
    start = _start(titles, header_line, header)
    width = len(header) if len(header) > 1 else min((len(cells) for cells in data if len(cells) > 1), default=1)

    found = False
    for number, cells in split_rows(path, chain(sample, lines), delimiter):
        if number < start or cells[0].lstrip(_SPACE).startswith("#"):
            continue
        seed = _trim(cells[column]) if column < len(cells) else ""
        if not _URL.fullmatch(seed):
            if all(_EMPTY.fullmatch(_trim(cell)) for cell in cells):
                continue
            where = "" if delimiter == _ONE_COLUMN else f" in column {column + 1}"
            problem = f"{_show(cells, delimiter)} has no http(s) URL or domain{where}"
            raise file_error(path, f"{problem}; correct it, or start the line with # to skip it", number)
        if len(cells) > width and delimiter != "\t" and _may_be_cut(cells, column, width):
            problem = f"{_show(cells, delimiter)} has more than {width} cells"
            raise file_error(path, f"{problem}; put double quotes round a cell that holds {delimiter!r}", number)
        found = True
        yield number, seed
    if not found:
        raise file_error(path, "there are no seeds in it; write one URL per line, such as https://example.org/")


def _sample(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    count = size = 0
    for number, line in lines:
        if count or _trim(line) or line.startswith(("#,", "#;", "#\t")):
            yield number, line
            count, size = count + 1, size + len(line)
            if count == _SAMPLE_LINES or size > MEGABYTE:
                return


def _sample_rows(sample: list[tuple[int, str]], delimiter: str) -> list[_Row]:
    rows: list[_Row] = []
    # The sample may end inside a quoted cell. A real fault is reported when the row is read for its seed.
    with suppress(UsageError):
        for number, raw in split_rows("", sample, delimiter):
            # What follows "URL # note" is more of the note.
            end = next((i + 1 for i, cell in enumerate(raw) if _COMMENT.search(cell) and _is_seed(cell)), None)
            cells, first = [_trim(cell) for cell in raw[:end]], raw[0].strip(_SPACE)
            numbered = first == "#" and not rows and not any(map(_is_seed, cells))  # A column headed "#".
            if (numbered or not first.startswith("#")) and not all(map(_EMPTY.fullmatch, cells)):
                rows.append((number, cells))
    return rows


def _fit(sample: list[tuple[int, str]], delimiter: str) -> tuple[bool, int]:
    """Whether a header vouches for this delimiter, and how many rows do. URLs may hold commas, so it takes proof."""
    rows, text = _sample_rows(sample, delimiter), dict(sample)
    data = [(_trim(text[number]), cells) for number, cells in rows if any(map(_URL.fullmatch, cells))]
    wide = [(line, cells) for line, cells in data if len(cells) > 1 and (delimiter in line or line.count('"') == 1)]
    proven = sum(not _may_be_one_url(line, cells) for line, cells in wide)
    number, header = _header(_leading(rows))
    # "Seeds, May" above a list is prose, unless the rows are spaced in the same way.
    prose = f"{delimiter} " in text.get(number, "") and not any(f"{delimiter} " in line for line, _ in wide)
    if len(header) > 1 and (max(map(_rank, header)) == len(_HEADERS) or (wide and not prose)):
        return True, len(wide)
    is_table = proven and (delimiter == "\t" or len(wide) == len(data) or (proven == len(wide) >= len(data) / 2))
    return False, len(wide) if is_table else 0


def _may_be_one_url(line: str, cells: list[str]) -> bool:
    ends_early = cells[0].endswith("/") or not cells[-1] or ("://" in cells[1] and "?" not in cells[0])
    return not ends_early and " " not in line and _URL.fullmatch(line) is not None


def _leading(rows: list[_Row]) -> list[_Row]:
    return list(takewhile(lambda row: not any(map(_URL.fullmatch, row[1])), rows))


def _header(titles: list[_Row]) -> _Row:
    """The leading row most like a header: one with several labels, or a lone one such as "url"."""
    best, header = (False, 1, 0), (0, list[str]())
    for number, cells in titles:
        labels = [cell for cell in cells if cell]
        score = (len(labels) > 1, max(map(_rank, labels)), len(labels))
        is_title = len(labels) == 1 and (score[1] < 2 or re.search("[^s]s$", labels[0].lower()))  # Such as "Seeds".
        is_seed = score[1] < 2 and any(map(_MISTYPED.search, labels))
        if score > best and not is_title and not is_seed:
            best, header = score, (number, cells)
    return header


def _start(titles: list[_Row], header_line: int, header: list[str]) -> int:
    """The first line that must hold a seed. A mistyped URL is no title, but prose above a header may cite one."""
    has_header = any(map(_rank, header))
    for number, cells in titles:
        if any(_MISTYPED.search(cell) and (not has_header or re.match(r"\S*//", cell)) for cell in cells):
            return number
        if number == header_line:
            return number + 1
    return titles[-1][0] + 1 if titles else 0


def _column(path: str | os.PathLike[str], header_line: int, header: list[str], data: list[list[str]]) -> int:
    labels, ranks = dict(enumerate(header)), {}
    counts: dict[int, list[bool]] = {}
    for cells in data:
        for index, cell in enumerate(cells):
            if cell:
                counts.setdefault(index, []).append(bool(_URL.fullmatch(cell)))
    for index in sorted(counts.keys() | labels.keys()):
        rank, hits = _rank(labels.get(index, "")), counts.get(index, [])
        if rank == len(_HEADERS) or (any(hits) and (rank or sum(hits) * 2 >= len(hits))):
            ranks[index] = rank
    top = max(ranks.values(), default=0)
    best = [index for index, rank in ranks.items() if rank == top]
    if len(best) > 1:
        names = ", ".join(f"{i + 1} ({labels[i][:40]!r})" if labels.get(i) else str(i + 1) for i in best[:10])
        raise file_error(path, f"columns {names} each hold URLs; give just one the header 'url'", header_line)
    return best[0] if best else max(counts, key=lambda index: sum(counts[index]), default=0)


def _rank(label: str) -> int:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=U)", " ", label[:80]).strip()
    return max((rank for rank, pattern in enumerate(_HEADERS, 1) if pattern.fullmatch(words)), default=0)


def _may_be_cut(cells: list[str], column: int, width: int) -> bool:
    """Whether the cells beyond the table's width could come from a delimiter in the URL's path or query."""
    has_path = re.search(r"[^:/][/?]", cells[column]) is not None
    return has_path and any(map(_trim, cells[width:])) and not any(map(_COMMENT.search, cells[column:width]))


def _trim(cell: str) -> str:
    cell = cell.strip(_SPACE)
    return _COMMENT.sub("", cell).rstrip(_SPACE) if "#" in cell else cell


def _is_seed(cell: str) -> bool:
    return _URL.fullmatch(_trim(cell)) is not None


def _show(cells: list[str], delimiter: str) -> str:
    text = delimiter.join(cells).strip()
    return repr(text if len(text) <= 120 else text[:120] + "...")
