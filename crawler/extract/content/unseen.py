"""Make a page's tree hold what a visitor can see, and nothing else.

Being hidden is not enough to be removed: closed tabs and folded answers are hidden too, and a click shows them.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping

from turbohtml import Element, Node, Text

from crawler.extract.content.assembly import flatten_shadow_roots, place_streamed_segments
from crawler.extract.content.nodes import by_tag, has_text, is_hidden, is_within, parents_of, replace, short_text
from crawler.extract.content.repairs import controls, formulas, icons, spacing, tabs

_NEVER_TEXT = ("script", "style", "template", "title", "svg", "noframes", "noembed", "datalist")
_PLAYERS = ("iframe", "video", "audio")  # What they hold is for browsers that do not know them.
_TAGS = (*_NEVER_TEXT, *_PLAYERS, "noscript", "dialog", "input", "textarea", "select")
# One selector, because each walk of the tree counts.
_MARKED = "[role], div:is([hidden], [aria-hidden=true], [style*=none], [tabindex='-1'], [popover], .tab-pane)"

_CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
_DIALOG_ROLES = ("dialog", "alertdialog")
_MESSAGE_ROLES = ("alert", "status")
_POP_UP_NAME = re.compile(r"(?:modal(?!it)|pop-?up|lightbox)(?![-_]+(?:open|trigger|button|link))")
_CLOSED_BOOTSTRAP_MODAL = ".modal.fade:not(.show, .in), .modal[tabindex='-1']:not(.show, .in, [style*=block])"
_POP_UP_WRAPPERS = 3

_TYPED_FIELDS = ("text", "email", "url", "tel", "")
_TRAP_NAME = re.compile(r"(?i)honey-?pot|gform_validation_container|\bbot-field")
_OFF_SCREEN = re.compile(r"(?i)(?:left|top)\s*:\s*-\d{4}")
_TRAP_WRAPPERS = 3

_FRAME_TAGS = ("nav", "header", "footer", "a", "button")
_SCRIPT_NOTICE = re.compile(r"(?i)javascript|\b(?:enable|without) js\b")
# In characters.
_LONGEST_TRAP = 150
_LONGEST_NOTICE = 300
_LONGEST_SHELL = 40
_SHORTEST_ARTICLE = 500


def remove_unseen(body: Element) -> None:
    found = by_tag(body, _TAGS)
    place_streamed_segments(body, found["template"])
    flatten_shadow_roots(found["template"])

    # These say something that would be lost with them.
    formulas.read_scripts(found["script"])
    icons.read_drawings(body, found["svg"])
    controls.read_menus(found["select"])
    for tag in _NEVER_TEXT:
        for element in found[tag]:
            element.extract()
    for tag in _PLAYERS:
        for element in found[tag]:
            replace(element)

    _remove_honeypots(found["input"] + found["textarea"])
    marked = _by_role(body.select(_MARKED))
    tabs.name_panels(body, marked["tab"], marked["tabpanel"])  # Before a row of tabs is taken for a menu.
    icons.read_ratings(marked["img"])
    controls.read_drawn_checkboxes(marked["checkbox"])
    for role in _CELL_ROLES:
        spacing.part_cells(marked[role])
    _remove_pop_ups(body, _closed_pop_ups(found["dialog"], marked))
    _remove_script_notices(body, found["noscript"])


def _by_role(elements: list[Element]) -> defaultdict[str, list[Element]]:
    """Those that have none are under ""."""
    found = defaultdict(list)
    for element in elements:
        role = element.attr("role") or ("tabpanel" if element.has_class("tab-pane") else "")
        found[role].append(element)
    return found


def _closed_pop_ups(dialogs: list[Element], marked: Mapping[str, list[Element]]) -> list[Element]:
    closed = [dialog for dialog in dialogs if dialog.attr("open") is None]
    for role in _DIALOG_ROLES:
        if marked[role]:
            closed += _closed_dialogs(marked[role])
    for role in _MESSAGE_ROLES:  # They wait for something to happen.
        closed += filter(is_hidden, marked[role])
    for box in marked[""]:
        names = f"{box.attr('class', '')} {box.attr('id', '')}".lower()
        if box.attr("popover") is not None or (_POP_UP_NAME.search(names) and _is_closed(box)):
            closed.append(box)
    return closed


def _closed_dialogs(dialogs: list[Element]) -> list[Element]:
    boxes = {dialog: (dialog, *parents_of(dialog, _POP_UP_WRAPPERS)) for dialog in dialogs}
    closed = set(filter(_is_closed, set().union(*boxes.values())))  # Many may share a wrapper.
    return [dialog for dialog in dialogs if not closed.isdisjoint(boxes[dialog])]


def _is_closed(pop_up: Element) -> bool:
    return is_hidden(pop_up) or (pop_up.has_class("modal") and pop_up.matches(_CLOSED_BOOTSTRAP_MODAL))


def _remove_pop_ups(body: Element, pop_ups: list[Element]) -> None:
    """Unless they are all that the page has: a script then opens them, as it does a wall or a quick view."""
    closed = set(pop_ups)
    if not closed or not _says_more_than(0, body, apart_from=closed):
        return
    title = body.select_one("h1")
    around_title = closed.intersection(title.ancestors) if title else set()
    if around_title and len(body.select("h1")) == 1:  # An article that is shown over a list, as a post may be.
        closed -= {box for box in around_title if _says_more_than(_SHORTEST_ARTICLE, box, apart_from=())}
    for pop_up in closed:
        replace(pop_up)


def _remove_honeypots(fields: list[Element]) -> None:
    """A field that is there for spam robots to fill in. Its label may be new on every load."""
    judged = set()
    for field in fields:
        if (field.attr("type") or "").lower() not in _TYPED_FIELDS:
            continue
        for box in parents_of(field, _TRAP_WRAPPERS):
            if box.tag == "form" or box in judged:
                break
            judged.add(box)
            if _hides_a_trap(box, field) and short_text(box, _LONGEST_TRAP) is not None:
                replace(box)
                break


def _hides_a_trap(box: Element, field: Element) -> bool:
    if _TRAP_NAME.search(box.attr("class") or "") or _OFF_SCREEN.search(box.attr("style") or ""):
        return True
    if box.tag == "label" and _TRAP_NAME.search(field.attr("name") or ""):
        return True
    if not is_hidden(box) or box.attr("role") in ("tabpanel", "region"):
        return False
    is_for_typing = field.attr("readonly") is None and is_within(box, "form")
    return is_for_typing or field.attr("tabindex") == "-1"


def _remove_script_notices(body: Element, noscripts: list[Element]) -> None:
    """A page that has nothing else keeps its "Please enable JavaScript", by which it is known for a shell."""
    notices = []
    for noscript in noscripts:
        if not has_text(noscript):
            if noscript.parent == body and not noscript.select_one("img[alt]:not([alt=''], [width='1'])"):
                noscript.extract()  # A tracking pixel.
        elif _SCRIPT_NOTICE.search(short_text(noscript, _LONGEST_NOTICE) or ""):
            notices.append(noscript)

    if notices and _says_more_than(_LONGEST_SHELL, body, apart_from=set(notices)):
        for notice in notices:
            replace(notice)


def _says_more_than(characters: int, root: Element, *, apart_from: Container[Element]) -> bool:
    """Whether it has so much text of its own, outside links, menus and the like."""
    stack: list[Node] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, Text):
            characters -= len(node.data.strip())
            if characters < 0:
                return True
        elif isinstance(node, Element) and node.tag not in _FRAME_TAGS and node not in apart_from:
            stack += reversed(node.children)
    return False
