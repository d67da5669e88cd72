"""The names that a page defines: in its headings, its terms, its lists of flags and its tables."""

import re
from collections.abc import Iterator

from crawler.core.blocks import Span
from crawler.core.records import Content
from crawler.features.search.index.words import FLAG, folded, lowered

_LONGEST_NAME = 150  # Characters.
_NAME = re.compile(r"[\w.:+#-]+")
_SIGNATURE = re.compile(r"(?:[\w*&:<>,]++ ){0,5}[*&]*+@?(?P<name>[\w.:]+)[(\[]")  # As in "int *open(".
_LEADING_NAME = re.compile(r"(?P<name>[\w.:-]+?)(?:$|: |, [\w.]+[_.]| [(=<\[])")  # As in "work_mem (integer)".
_TRAILING_NAME = re.compile(r"(?:\S+ ){1,4}[*&]*(?P<name>[\w.:]+)")  # As in "class Model".
# A line such as "-m <msg>, --message=<msg>", which has no anchor in most manuals.
_FLAG_LINE = re.compile(r"\n(--?[A-Za-z][\w-]*(?:(?:[=,\[]| [<\[-])[^\n]{0,80}| \S{1,30})?)(?=\n)")
# The key of a table's row: a name or a function's, and not just any word.
_ROW_KEY = re.compile(r"(?m)^(?:((?>[A-Za-z]\w*[_.]\w[\w.]*))(?=\t|$| ?\()|([A-Za-z]\w*) ?\((?= |\)))")
_FLAG_START = re.compile(r"(?<![^\s,])-")
_QUALIFIER_END = re.compile(r"(?<=\w)(?:\.|::)(?=[^\W\d])")


def names_in_heading(words: str) -> list[str]:
    """A heading defines a name if it is nothing else."""
    if words.startswith("-"):
        return _flags_in(words)
    if " " in words:
        return []
    name = words.removesuffix("()")
    return _with_endings(name) if _NAME.fullmatch(name) else []


def names_in_term(label: str, anchor: str) -> tuple[str, list[str]]:
    """The words of a term that say what it defines, and its names."""
    flags = _flags_in(label) if label.startswith("-") else []
    if flags:
        return " ".join(flags), flags
    name = _defined_name(label, anchor)
    if name:
        return name, _with_endings(name)
    return label, []


def flag_lines(content: Content) -> Iterator[Span]:
    """The lines, other than those of code, that define flags."""
    if "-" not in content.text:
        return
    code = [range(span.start, span.end) for span in reversed(content.spans) if span.role == "code"]
    for line in _FLAG_LINE.finditer(content.text):
        start, end = line.span(1)
        while code and code[-1].stop <= start:
            code.pop()
        if not code or start not in code[-1]:
            yield Span(start, end, "term")


def row_names(content: Content) -> set[str]:
    """The names with which the rows of tables begin. Such a table lists settings, fields or functions."""
    names: set[str] = set()
    for span in content.spans:
        if span.role == "table":
            names.update(name or function for name, function in _ROW_KEY.findall(content.text[span.start : span.end]))
    return {folded(lowered(name)) for name in names if len(name) <= _LONGEST_NAME}


def _defined_name(label: str, anchor: str) -> str | None:
    """The name in a term, which may be a whole signature. Its anchor often has it in full, with its class."""
    match = _SIGNATURE.match(label) or _LEADING_NAME.match(label)
    if not match:
        match = _TRAILING_NAME.fullmatch(label.partition(" = ")[0].partition(": ")[0])
        if not match or not anchor.endswith(match["name"]):
            return None
    name = match["name"]
    return anchor if anchor.endswith(f".{name}") and "\n" not in anchor else name


def _flags_in(label: str) -> list[str]:
    flags = (FLAG.match(label, dash.start()) for dash in _FLAG_START.finditer(label))
    return [flag[0].lower() for flag in flags if flag]


def _with_endings(name: str) -> list[str]:
    """Such as os.path.join, path.join and join."""
    name = folded(lowered(name)).rstrip(".:").replace(" ", "")
    names = [name]
    for separator in _QUALIFIER_END.finditer(name):
        names.append(name[separator.end() :])
    return names
