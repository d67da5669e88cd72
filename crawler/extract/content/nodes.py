"""Small questions about a tree, and small changes to it, that stay cheap on a page of any size or depth."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from turbohtml import Element, Node, Text

from crawler.extract.content.class_names import ClassNames

# These mean something only directly within their parents, so no <div> may wrap one or stand for it.
MEMBER_TAGS = frozenset({"li", "dt", "dd", "caption", "thead", "tbody", "tfoot", "tr", "td", "th"})
BLOCKS = "div, p, ul, ol, li, dl, table, pre, blockquote, section, h1, h2, h3, h4, h5, h6"

_MAX_SHORT_NODES = 61
_MAX_GAP = 4  # Comments and blank texts between neighbours.
_HIDING_STYLE = re.compile(r"(?i)(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)")
_CLOSING_PUNCTUATION = tuple(".,;:!?)")


def names_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


def by_tag(root: Element, tags: Iterable[str]) -> defaultdict[str, list[Element]]:
    """The elements with each of these tags, from one walk."""
    found = defaultdict(list)
    for element in root.iter_elements(tags):
        found[element.tag].append(element)
    return found


def with_class(root: Element, classes: ClassNames, wanted: frozenset[str]) -> list[Element]:
    """The elements that have any of these classes. It costs nothing on a page that has none."""
    present = classes.names & wanted
    if not present:
        return []
    return root.select(", ".join(f'[class~="{name}"]' for name in present))


def short_text(element: Element, limit: int) -> str | None:
    """The element's text on one line, or None if it is longer than `limit` or has many parts."""
    if any(islice(element.descendants, _MAX_SHORT_NODES, None)):
        return None
    text = element.text
    if len(text) > limit * 20:  # It may be mostly indentation.
        return None
    text = " ".join(text.split())
    return text if len(text) <= limit else None


def has_text(node: Node) -> bool:
    if isinstance(node, Text):  # It has no strings within it.
        return bool(node.data.strip())
    return any(node.stripped_strings)


def words_of(element: Element) -> set[str]:
    return set(" ".join(element.strings).split())


def is_hidden(element: Element) -> bool:
    """Whether its own attributes hide it for now. A script may yet show it."""
    if element.attr("hidden") is not None or element.attr("aria-hidden") == "true":
        return True
    return bool(_HIDING_STYLE.search(element.attr("style") or ""))


def is_within(element: Element, selector: str) -> bool:
    parent = element.parent
    return isinstance(parent, Element) and parent.closest(selector) is not None


def parents_of(node: Node, most: int) -> list[Element]:
    """Its nearest ancestors within the body."""
    ancestors = islice(node.ancestors, most)
    return [parent for parent in ancestors if isinstance(parent, Element) and parent.tag not in ("body", "html")]


def child_elements(element: Element) -> list[Element]:
    return [child for child in element if isinstance(child, Element)]


def element_before(node: Node) -> Element | None:
    """The previous sibling element, unless words stand between them."""
    return _first_element(node.previous_siblings)


def element_after(node: Node) -> Element | None:
    """The next sibling element, unless words stand between them."""
    return _first_element(node.next_siblings)


def _first_element(siblings: Iterable[Node]) -> Element | None:
    for sibling in islice(siblings, _MAX_GAP):
        if isinstance(sibling, Element):
            return sibling
        if has_text(sibling):
            break
    return None


def set_apart(element: Element) -> None:
    """Keep its words from running into those around it."""
    element.insert_before(Text(" "))
    following = element.next_sibling
    if not isinstance(following, Text) or not following.data.startswith(_CLOSING_PUNCTUATION):
        element.insert_after(Text(" "))


def replace(element: Element, text: str = " ") -> None:
    """Put text in its place, unless it has been removed already."""
    if element.parent is not None:
        element.replace_with(Text(text))
