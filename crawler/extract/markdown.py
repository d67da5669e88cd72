"""A page's main content as GitHub-flavoured Markdown."""

import copy
import re

from turbohtml import Element, Markdown, Text

from crawler.extract.tables import MOST_COLUMNS, span_of
from crawler.rules.urls import resolve

_STYLE = Markdown(tables=Markdown.Tables(cell_blocks="text"))
_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight(?:-source)?)-([\w+#.-]{1,30})")
_PERMALINKS = ("¶", "#", "§", "🔗", "\u200b", "")
_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_MOST_SPANNED = 1000  # Cells that one cell may stand for.


def markdown_of(content: Element, base: str) -> str:
    """It works on a copy, so that asking for Markdown never changes a page's text."""
    root = copy.deepcopy(content)
    root.remove("[hidden], noscript, button")
    _resolve_links(root, base)
    for block in root.select("pre"):
        _name_language(block)
    for table in reversed(root.select("table")):
        _simplify(table)
    return root.to_markdown(_STYLE)


def _resolve_links(root: Element, base: str) -> None:
    resolved: dict[str, str | None] = {}
    for element in root.select("a[href], img"):
        name = "href" if element.tag == "a" else "src"
        written = element.attr(name) or ""
        if name == "src" and (not written or written.startswith("data:")):
            written = element.attr("data-src") or "data:"  # Where lazy loaders keep the real one.
        path, mark, fragment = written.strip().partition("#")
        if name == "href" and mark and not path and element.text.strip() in _PERMALINKS:
            element.decompose()
            continue
        if path not in resolved:
            resolved[path] = resolve(base, path)
        if (url := resolved[path]) and url.startswith(_SCHEMES):
            element.attrs[name] = url + mark + fragment
            element.attrs.pop("title", None)
        elif name == "href":
            element.unwrap()
        else:
            element.replace_with(Text(element.attr("alt") or ""))


def _name_language(block: Element) -> None:
    """Highlighters put it on the block, on its code, or on a wrapper or two around it."""
    nearby = [block.select_one("code"), block, block.parent, block.parent and block.parent.parent]
    classes = " ".join(each.attr("class") or "" for each in nearby if isinstance(each, Element))
    if (found := _LANGUAGE.search(classes)) and found[1] not in ("default", "none"):
        block.attrs["class"] = f"language-{found[1]}"


def _simplify(table: Element) -> None:
    """The library would copy the markup of a table that Markdown cannot hold, scripts and all."""
    if table.select_one("table, h1, h2, h3, pre") or table.attr("role") == "presentation":  # It is for layout.
        for part in [table, *table.select("caption, thead, tbody, tfoot, tr, td, th")]:
            if part == table or part.closest("table") in (table, None):
                part.tag = "div"
        return
    for cell in table.select("[colspan], [rowspan]"):
        columns, rows = span_of(cell, "colspan"), span_of(cell, "rowspan")
        if columns > MOST_COLUMNS or columns * rows > _MOST_SPANNED:
            cell.attrs.pop("colspan", None)
            cell.attrs.pop("rowspan", None)
