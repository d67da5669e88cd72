"""A page's main content as GitHub-flavoured Markdown, with none of the page's own markup in it."""

import re
from collections import defaultdict
from functools import cache
from itertools import islice
from urllib.parse import quote

from turbohtml import Element, Markdown, Text

from crawler.extract.tables import MOST_COLUMNS, children_of, groups_of, span_of
from crawler.rules.urls import resolve

_STYLE = Markdown(tables=Markdown.Tables(cell_blocks="text"), inline=Markdown.Inline(sup="^"))  # 10² is not 102.
_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight(?:-source)?)-([\w+#.-]{1,30})")
_PERMALINKS = ("¶", "#", "§", "🔗", "\u200b", "")
_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_UNSAFE = re.compile(r'[\0- <>"`\\]+')
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_TITLE_HOLDERS = ", ".join((*_HEADINGS, "summary", "dt", "th"))  # A button in one holds a title, as in an accordion.
_UNSEEN = "[hidden]:not([hidden=until-found], [role=tabpanel]), noscript"
_MOST_SPANNED = 1000  # Cells that one cell may stand for.
_MOST_ADDED = 20_000  # Empty cells that may be added to a page's tables.
_MOST_ADDRESSES = 10_000_000  # Characters. A short link to a long base would otherwise multiply a page's size.


def markdown_of(root: Element, base: str) -> str:
    """It spoils the tree for any other use, which saves a copy."""
    if root.tag not in ("main", "body", "div"):  # A link or a table may have the role of main, and needs the same care.
        root = root.wrap(Element("div"))
    root.remove(_UNSEEN)
    _resolve_links(root, base)
    found = defaultdict[str, list[Element]](list)
    for element in root.iter_elements(("button", "sup", "pre", "table", *_HEADINGS)):
        found[element.tag].append(element)
    for button in found["button"]:
        if not button.closest(_TITLE_HOLDERS):
            button.extract()
    for mark in found["sup"]:
        if mark.select_one("a"):  # A footnote's.
            mark.unwrap()
    for heading in (each for tag in _HEADINGS for each in found[tag]):
        if (card := heading.closest("a[href]")) and root in card.ancestors:
            # A link cannot hold blocks, so its heading takes it.
            heading.wrap_children(Element("a", {"href": card.attr("href") or ""}))
            card.unwrap()
    _name_languages(found["pre"])
    room = _MOST_ADDED
    for table in found["table"]:
        room -= _simplify(table, room)
    return _plainer(root.to_markdown(_STYLE), root)


def _plainer(text: str, root: Element) -> str:
    """The library uses entities and tags more than it must. They stay if the page quotes any, as code might."""
    if "&#160;" in text and "&#160;" not in root.text:
        text = text.replace("&#160;", "\xa0")
    for tag, mark in (("em", "*"), ("strong", "**")):
        if "<" in text and f"<{tag}>" in text and f"<{tag}>" not in root.text:
            apart = rf"<{tag}>(?<![^\s(]<{tag}>)(?!\s)([^<*\n]+)(?<![\s\\])</{tag}>(?![^\s.,;:)])"
            text = re.sub(apart, rf"{mark}\1{mark}", text)
    return text


def _resolve_links(root: Element, base: str) -> None:
    resolved, room = dict[str, str | None](), _MOST_ADDRESSES
    for element in root.select("a[href], img"):
        if is_link := element.tag == "a":
            written, text = element.attr("href") or "", element.text.strip()
        elif not (written := element.attr("src") or "") or written.startswith("data:"):
            written = element.attr("data-src") or "data:"  # Where lazy loaders keep the real one.
        path, mark, fragment = written.strip().partition("#")
        is_blank = is_link and (text in _PERMALINKS if mark and not path else not text)
        if is_blank and not element.select_one("img"):
            element.replace_with(Text(" " if element.text.isspace() else ""))
            continue
        if room > 0 and path not in resolved:
            resolved[path] = resolve(base, path)
        if room > 0 and (url := resolved[path]) and url.startswith(_SCHEMES):
            url += mark + fragment
            room -= len(url) + (len(text) if is_link else 0)
            element.attrs["href" if is_link else "src"] = _UNSAFE.sub(_quoted, url)
            if element.attr("title") is not None:
                del element.attrs["title"]
        elif is_link:
            room -= len(text) + len(resolved.get(path) or "")
            element.unwrap()
        else:
            element.replace_with(Text(element.attr("alt") or ""))


def _quoted(found: re.Match[str]) -> str:
    return quote(found[0])


def _name_languages(blocks: list[Element]) -> None:
    """Highlighters put it on the block, on its code, or on a wrapper or two around it."""
    named = cache(_language_of)
    for block in blocks:
        own = [block, *block.select("code")[:1]]
        nearby = (each for each in (*reversed(own), *islice(block.ancestors, 2)) if isinstance(each, Element))
        language = next(filter(None, map(named, nearby)), "none")
        for each in own:
            each.attrs["class"] = "" if language in ("default", "none") else f"language-{language}"


def _language_of(element: Element) -> str | None:
    said = element.attr("data-lang") or element.attr("data-language") or ""
    return found[1] if (found := _LANGUAGE.search(f"{element.attr('class') or ''} lang-{said}")) else None


def _simplify(table: Element, room: int) -> int:
    """Make it a plain grid, or else plain blocks: the library would copy the markup of any other, scripts and all.

    Gives the number of cells that it added.
    """
    groups = [[(row, children_of(row, "td", "th")) for row in children_of(each, "tr")] for each in groups_of(table)]
    is_layout = table.attr("role") in ("presentation", "none") or table.select_one("table, h1, h2, h3, pre")
    spanning = [] if is_layout else table.select("[colspan], [rowspan]")
    if not (is_layout or spanning) and len({len(cells) for group in groups for _, cells in group}) == 1:
        return 0
    gaps = None if is_layout else _gaps(groups, room)
    if gaps is None:
        parts = [part for group in groups for row, cells in group for part in (row, *cells)]
        for part in (*parts, *children_of(table, "caption", "thead", "tbody", "tfoot"), table):
            part.tag = "div"
        return 0 if is_layout else room
    for cell in spanning:
        cell.attrs.pop("colspan", None)
        cell.attrs.pop("rowspan", None)
    for row, before in gaps:
        before.insert_before(Element("td")) if before else row.append(Element("td"))
    return len(gaps)


def _gaps(groups: list[list[tuple[Element, list[Element]]]], room: int) -> list[tuple[Element, Element | None]] | None:
    """Where a grid needs an empty cell: its row, and the cell that follows. None if that is too many."""
    gaps, widths = list[tuple[Element, Element | None]](), list[tuple[Element, int]]()
    for group in groups:
        covered: dict[int, int] = {}  # By column: the first row that is free again.
        for number, (row, cells) in enumerate(group):
            column = 0
            for cell in cells:
                while covered.get(column, 0) > number:
                    gaps.append((row, cell))
                    column += 1
                across, down = span_of(cell, "colspan") or 1, span_of(cell, "rowspan") or len(group)
                if across > 1 or down > 1:
                    down = min(down, len(group) - number)
                    if column + across <= MOST_COLUMNS and across * down <= _MOST_SPANNED:
                        covered |= dict.fromkeys(range(column, column + across), number + down)
                column += 1
            if len(gaps) > room:
                return None
            widths.append((row, column))
    widest = max((width for _, width in widths), default=0)
    if len(gaps) + sum(widest - width for _, width in widths) > room:
        return None
    return gaps + [(row, None) for row, width in widths for _ in range(widest - width)]
