"""Make each block of code one <pre> that holds its lines and nothing else."""

import re

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import element_after, element_before, is_within, names_in, with_class

# Pygments, Chroma, Prism, highlight.js, Expressive Code, react-syntax-highlighter, CodeRay, Torchlight and others.
_NUMBER_CLASSES = names_in(
    "linenos lineno ln lnt linenum linenumber line-number line-numbers line-numbers-rows hljs-ln-numbers gutter "
    "code-line-number react-syntax-highlighter-line-number select-none"
)
# What stands beside a <pre>: the numbers of VitePress and VuePress, and the name of the language.
_SIDE_CLASSES = frozenset({"line-numbers-wrapper", "line-numbers", "lang"})
# Code with no <pre>: GitHub's table has a cell for each line, and SyntaxHighlighter's has a <div>.
_TABLE_CLASSES = frozenset({"blob-code", "syntaxhighlighter"})
_TABLE_LINES = "td.blob-code, td.code div.line"
# Doxygen and CodeMirror have a box with a <div> for each line.
_BOX_CLASSES = frozenset({"fragment", "cm-editor", "CodeMirror"})
_BOX_LINES = ".fragment > div.line, .cm-line, .CodeMirror-line"
_LINE_SPANS = "span:is(.line, .code-line, .token-line, [data-line])"
_LINE_BLOCKS = "div, p, li, tr, pre"
_STRUCTURE = f"{_LINE_BLOCKS}, table, tbody, td, ol, ul"
_UNSELECTABLE = "span:is([style*='user-select:none'], [style*='user-select: none'])"  # Hugo's numbers have no class.
_NUMBERS = re.compile(r"\d[\d\s.:|]*")


def mend(root: Element, classes: ClassNames, blocks: list[Element]) -> None:
    if not classes.names.isdisjoint(_TABLE_CLASSES):
        for table in root.select("table"):
            _read_table_of_lines(table)
    for box in with_class(root, classes, _BOX_CLASSES):
        _read_box_of_lines(box)
    if not blocks:
        return

    _remove_numbers(root, classes, blocks)
    for block in blocks:
        if not is_within(block, "pre"):
            _end_lines(block)


def _remove_numbers(root: Element, classes: ClassNames, blocks: list[Element]) -> None:
    for cell in {block.closest("td") for block in blocks}:
        if cell:
            _remove_gutter_before(cell)
    for element in with_class(root, classes, _NUMBER_CLASSES):
        if is_within(element, "pre") and not element.select_one("code") and _is_numbers(element):
            element.extract()
    for block in blocks:
        if _NUMBERS.fullmatch(next(block.stripped_strings, "")) and not is_within(block, "pre"):
            for element in filter(_is_numbers, block.select(_UNSELECTABLE)):
                element.extract()
    for element in with_class(root, classes, _SIDE_CLASSES):
        if _is_beside_code(element):
            element.extract()


def _is_numbers(element: Element) -> bool:
    pieces = element.stripped_strings
    first = next(pieces, "")
    return bool(_NUMBERS.fullmatch(first)) and all(map(_NUMBERS.fullmatch, pieces))


def _is_beside_code(element: Element) -> bool:
    if element.has_class("lang"):
        block = element_after(element)
        return element.tag == "span" and block is not None and block.matches("pre.shiki")
    block = element_before(element)
    return element.tag == "div" and block is not None and block.tag == "pre" and _is_numbers(element)


def _remove_gutter_before(cell: Element) -> None:
    """Many highlighters make a row of two cells, whatever they name them: the numbers, and the code."""
    gutter = element_before(cell)
    if gutter is None or element_before(gutter) or element_after(cell):
        return
    is_set_as_code = gutter.matches(".gutter, .linenos") or gutter.select_one("pre") is not None
    row = gutter.parent
    if not is_set_as_code or not isinstance(row, Element) or element_after(row) or not _is_numbers(gutter):
        return
    gutter.extract()


def _read_table_of_lines(table: Element) -> None:
    if table.select_one("table"):
        return
    lines = [line for line in table.select(_TABLE_LINES) if not line.select_one(_TABLE_LINES)]
    if not lines:
        return
    code = "\n".join(_sign_of(line) + line.text.strip("\n") for line in lines)
    table.tag = "pre"
    table.text = code.replace("\xa0", " ")


def _read_box_of_lines(box: Element) -> None:
    lines = [line for line in box.select(_BOX_LINES) if not line.select_one(_BOX_LINES)]
    if not lines:
        return
    for number in box.select(".lineno"):
        number.extract()
    code = "\n".join(line.text.strip("\n") for line in lines)
    box.tag = "pre"
    box.text = code.replace("\xa0", " ")


def _sign_of(line: Element) -> str:
    """In GitHub's diffs, a style draws it."""
    if line.has_class("blob-code-addition"):
        return "+"
    return "-" if line.has_class("blob-code-deletion") else ""


def _end_lines(block: Element) -> None:
    """Within a <pre>, only a newline ends a line for turbohtml."""
    for element in list(block.iter_elements(("br", "button"))):
        element.replace_with(Text("\n" if element.tag == "br" else ""))

    if block.select_one(_LINE_BLOCKS):
        lines = [line for line in block.select(_LINE_BLOCKS) if not line.select_one(_LINE_BLOCKS)]
    elif "\n" not in block.text.strip():
        lines = [line for line in block.select(_LINE_SPANS) if not line.select_one(_LINE_SPANS)]
    else:
        return

    for line in lines:
        _end_line(line)
    for element in block.select(_STRUCTURE):
        element.tag = "span"


def _end_line(line: Element) -> None:
    before = line.previous_sibling
    if isinstance(before, Text) and before.data.rpartition("\n")[2].strip():
        before.data += "\n"
    after = line.next_sibling
    if after is None and line.parent is not None:
        after = line.parent.next_sibling
    is_followed_by_newline = isinstance(after, Text) and after.data.startswith("\n")
    if not is_followed_by_newline and not line.text.endswith("\n"):
        line.append(Text("\n"))
