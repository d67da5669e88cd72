"""Find the fragment that opens a page at each of its headings and defined terms."""

import re
from collections.abc import Iterator
from itertools import islice, repeat
from typing import cast
from urllib.parse import unquote

from turbohtml import Element

from crawler.extract.content.nodes import element_after, has_text
from crawler.extract.content.repairs.clutter import PERMALINK

_MARKER = "a, span, p, div[class*=anchor]"  # What is put, empty, before a heading to be linked to.
# These hold a whole page or column, and a heading comes first in them only once the menus have gone.
_LAYOUT_ID = re.compile(
    r"(?i)(?:_*(?:root|app|next|nuxt|gatsby|site|page|body|main|primary|secondary|content|sidebar|footer"
    r"|wrapper|wrap|container|inner|outer|area|column|left|right)-?)+"
)
_MAX_WRAPPERS = 4
_MAX_NEIGHBOURS = 8
_LONGEST_FRAGMENT = 200


def settle_fragments(root: Element, titles: list[Element]) -> list[str]:
    """Each title's fragment, or "" if it has none. That also becomes its id, where the Markdown's blocks find it."""
    if not titles:
        return []
    ids = [title.attr("id") or "" for title in titles]
    if all(ids) and max(map(len, ids)) <= _LONGEST_FRAGMENT and _has_unique_ids(root):
        return ids

    owners = _owners_of_ids(root)
    fragments = []
    for title, own_id in zip(titles, ids, strict=True):
        fragment = own_id
        if not own_id or owners[own_id] != title or len(own_id) > _LONGEST_FRAGMENT:
            fragment = _find_fragment(title, owners)
            if fragment or own_id:
                title.attrs["id"] = fragment
        fragments.append(fragment)
    return fragments


def _has_unique_ids(root: Element) -> bool:
    ids = cast("list[str]", root.xpath(".//@id"))
    return len(set(ids)) == len(ids)


def _owners_of_ids(root: Element) -> dict[str | None, Element]:
    """The first element with each id, which is where a browser goes. This is on the hot path."""
    last_first = root.select("[id]")[::-1]
    return dict(zip(map(Element.attr, last_first, repeat("id")), last_first, strict=True))


def _find_fragment(title: Element, owners: dict[str | None, Element]) -> str:
    """The one that its permalink names, if that lands there, or else the nearest."""
    permalink = title.attr(PERMALINK)
    wanted = unquote(permalink) if permalink else None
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
    """The elements that begin where the title does, as far as a reader can tell. The nearest come first."""
    yield title
    yield from islice(title.iter_elements(), _MAX_NEIGHBOURS)
    if title.attr(PERMALINK) and (after := element_after(title)) and after.tag == "a" and not has_text(after):
        yield after

    opener = title
    for _ in range(_MAX_WRAPPERS):
        for count, sibling in enumerate(opener.previous_siblings):
            if count == _MAX_NEIGHBOURS:
                return
            if has_text(sibling):
                return
            if isinstance(sibling, Element) and sibling.matches(_MARKER):
                yield from islice(sibling.iter_elements(include_self=True), _MAX_NEIGHBOURS)
        wrapper = opener.parent
        if not isinstance(wrapper, Element) or _is_for_layout(wrapper, title):
            return
        yield wrapper
        opener = wrapper


def _is_for_layout(wrapper: Element, title: Element) -> bool:
    if wrapper.tag in ("main", "body"):
        return True
    name = wrapper.attr("id")
    if not name or wrapper.tag == "section" or name == title.attr(PERMALINK):
        return False
    return bool(_LAYOUT_ID.fullmatch(name[:_LONGEST_FRAGMENT]))
