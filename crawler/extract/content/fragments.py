"""Find the fragment that opens a page at each of its headings and defined terms."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import cast
from urllib.parse import unquote

from turbohtml import Element, Node

from crawler.extract.content.nodes import element_after, has_text, parents_of
from crawler.extract.content.repairs.clutter import PERMALINK

_MARKER = "a, span, p, div[class*=anchor]"  # What is put, empty, before a heading to be linked to.
# These hold a whole page or column, and a heading comes first in them only once the menus have gone.
_LAYOUT_ID = re.compile(
    r"(?i)(?:_*(?:root|app|next|nuxt|gatsby|site|page|body|main|primary|secondary|content|sidebar|footer"
    r"|wrapper|wrap|container|inner|outer|area|column|left|right)-?)+"
)
_MAX_WRAPPERS = 4
_MAX_SIBLINGS = 8
_LONGEST_FRAGMENT = 200


def settle_fragments(root: Element, titles: list[Element]) -> list[str]:
    """Each title's fragment, or "" if it has none. That also becomes its id, where the Markdown's blocks find it."""
    if not titles:
        return []
    owners = _owners_of_ids(root)
    fragments = []
    for title in titles:
        fragment = title.attr("id")
        if not fragment or owners.get(fragment, title) != title or len(fragment) > _LONGEST_FRAGMENT:
            fragment = _find_fragment(title, owners)
        fragments.append(fragment)

    for title, fragment in zip(titles, fragments, strict=True):  # Only now, so that none is found on another's behalf.
        if fragment != title.attr("id", ""):
            title.attrs["id"] = fragment
    return fragments


def _owners_of_ids(root: Element) -> dict[str, Element]:
    """The first element with each id, which is where a browser goes. Empty if no id is repeated."""
    ids = cast("list[str]", root.xpath(".//@id"))
    if len(set(ids)) == len(ids):
        return {}
    owners: dict[str, Element] = {}
    for element in root.select("[id]"):
        owners.setdefault(element.attr("id") or "", element)
    return owners


def _find_fragment(title: Element, owners: dict[str, Element]) -> str:
    """The one that its permalink names, if that lands there, or else the nearest."""
    wanted = unquote(title.attr(PERMALINK) or "")
    nearest = ""
    for target in _targets_at(title):
        name = target.attr("id") or (target.attr("name") if target.tag == "a" else None)
        if not name or len(name) > _LONGEST_FRAGMENT or owners.get(name, target) != target:
            continue
        if not wanted or name == wanted:
            return name
        nearest = nearest or name
    return nearest


def _targets_at(title: Element) -> Iterator[Element]:
    """The elements that begin where the title does, as far as a reader can tell."""
    yield title
    yield from islice(title.iter_elements(), _MAX_SIBLINGS)
    if title.attr(PERMALINK) and (after := element_after(title)) and after.tag == "a" and not has_text(after):
        yield after

    node: Node = title
    for parent in (*parents_of(title, _MAX_WRAPPERS), None):
        for count, sibling in enumerate(node.previous_siblings):
            if count == _MAX_SIBLINGS or has_text(sibling):
                return
            if isinstance(sibling, Element) and sibling.matches(_MARKER):
                yield sibling
                yield from islice(sibling.iter_elements(("a", "span")), _MAX_SIBLINGS)
        if parent is None or _is_for_layout(parent, title):
            return
        yield parent
        node = parent


def _is_for_layout(wrapper: Element, title: Element) -> bool:
    name = wrapper.attr("id") or ""
    if wrapper.tag == "section" or name == title.attr(PERMALINK):
        return False
    return wrapper.tag == "main" or bool(_LAYOUT_ID.fullmatch(name[:_LONGEST_FRAGMENT]))
