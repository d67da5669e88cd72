"""Put the parts of a page where a browser shows them: streamed segments, and declarative shadow DOM."""

import re
from collections import defaultdict
from itertools import islice

from turbohtml import Comment, Element, Node

from crawler.extract.content.nodes import is_within

# React sends <template id="B:1"> or "P:1" at once, then its content as the segment "S:1", then a script to swap them.
_PLACEHOLDER_ID = re.compile(r"(.*)[BP]:([0-9a-f]+)")
_SWAP = re.compile(r"""\$R[CRS]\(\s*["']([^"']{1,100})["']\s*,\s*["']([^"']{1,100})["']""")
_SEGMENT = "[id*='S:']:is([hidden], [hidden] > *)"
# It puts comments around a boundary's fallback.
_BOUNDARY_STARTS = ("$", "$?", "$!", "$~")
_BOUNDARY_END = "/$"
_MAX_DEPTH = 256  # The parser bounds a tree's depth, and swaps must not undo that.


def place_streamed_segments(body: Element, templates: list[Element]) -> None:
    """Do what React's scripts would. The ids say enough if those have been stripped."""
    pending = [template for template in templates if _PLACEHOLDER_ID.fullmatch(template.attr("id") or "")]
    if not pending:
        return
    segments = {segment.attr("id"): segment for segment in body.select(_SEGMENT)}
    partners = _partners_in_scripts(body)

    pending = [template for template in pending if not is_within(template, _SEGMENT)]
    while pending:
        placeholder = pending.pop()
        name = placeholder.attr("id") or ""
        match = _PLACEHOLDER_ID.fullmatch(name)
        if not match or not _has_room(placeholder):
            continue
        segment = segments.pop(partners.get(name, f"{match[1]}S:{match[2]}"), None)
        if segment is None or body not in segment.ancestors or segment in placeholder.ancestors:
            continue
        pending += segment.select("template[id]")
        _remove_fallback(placeholder)
        placeholder.replace_with(*segment.extract().children)


def _partners_in_scripts(body: Element) -> dict[str, str]:
    """Each id in a swap, with the other. $RC names the placeholder first, and $RS the segment."""
    partners = {}
    for script in body.iter_elements("script"):
        for first, second in _SWAP.findall(script.text):
            partners[first] = second
            partners[second] = first
    return partners


def _has_room(placeholder: Element) -> bool:
    """Whether it is still in the page, and not too deep."""
    return placeholder.closest("body") is not None and not any(islice(placeholder.ancestors, _MAX_DEPTH, None))


def _remove_fallback(placeholder: Element) -> None:
    start = placeholder.previous_sibling
    if not isinstance(start, Comment) or start.data != "$?" or "B:" not in (placeholder.attr("id") or ""):
        return
    depth = 1
    while (node := placeholder.next_sibling) is not None:
        if isinstance(node, Comment) and node.data in _BOUNDARY_STARTS:
            depth += 1
        elif isinstance(node, Comment) and node.data == _BOUNDARY_END:
            depth -= 1
        if depth == 0:
            break
        node.extract()
    start.data = "$"


def flatten_shadow_roots(templates: list[Element]) -> None:
    """Give each host the content of its shadow root, with its own children in their slots."""
    for template in reversed(templates):  # Inner ones first, so that any slot within a template is its own.
        host = template.parent
        if template.attr("shadowrootmode") not in ("open", "closed") or not isinstance(host, Element):
            continue
        template.extract()
        for element in template.select("[id]"):  # No fragment leads into a shadow root.
            del element.attrs["id"]
        _fill_slots(template.select("slot"), host)
        host.clear()
        for content in template.children:  # A template has one fragment.
            host.extend(content.children)


def _fill_slots(slots: list[Element], host: Element) -> None:
    assigned: defaultdict[str, list[Node]] = defaultdict(list)
    for child in host.children:
        name = child.attr("slot") if isinstance(child, Element) else None
        assigned[name or ""].append(child)

    for slot in slots:
        nodes = assigned.pop(slot.attr("name") or "", None)
        if nodes:
            slot.clear()
            slot.extend(nodes)
        slot.tag = "span"  # It may itself be meant for a slot of another host.
