"""Make a page's tree hold what a visitor can see, and nothing else.

Being hidden is not enough to be removed: closed tabs and folded answers are hidden too, and a click shows them.
"""

import re
from collections.abc import Container

from turbohtml import Element, Node, Text

from crawler.extract.content.assembly import flatten_shadow_roots, place_streamed_segments
from crawler.extract.content.nodes import by_tag, has_text, is_hidden, is_within, parents_of, replace, short_text
from crawler.extract.content.repairs import controls, formulas, icons, tabs

_NEVER_TEXT = "script, style, template, title, svg, iframe, noframes, noembed, datalist, video, audio"
_TAGS = ("template", "noscript", "dialog", "input", "textarea", "select", "iframe", "svg")
# One selector, because each walk of the tree counts.
_MARKED = (
    "[role], script[type^='math/tex'], "
    "div:is([hidden], [aria-hidden=true], [style*=none], [tabindex='-1'], [popover], .tab-pane)"
)

_POP_UP_ROLES = ("dialog", "alertdialog", "alert", "status")
_POP_UP_NAME = re.compile(r"(?i)(?<!has-)(?<!no-)(?:modal(?!it)|pop-?up|lightbox)(?![-_]+(?:open|trigger|button|link))")
_CLOSED_BOOTSTRAP_MODAL = ".modal.fade:not(.show, .in), .modal[tabindex='-1']:not(.show, .in, [style*=block])"
_POP_UP_WRAPPERS = 3

_TYPED_FIELDS = ("text", "email", "url", "tel", "")
_TRAP_NAME = re.compile(r"(?i)honey-?pot|gform_validation_container")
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
    if found["template"]:
        place_streamed_segments(body, found["template"])
        flatten_shadow_roots(found["template"])

    pop_ups = [dialog for dialog in found["dialog"] if dialog.attr("open") is None]
    tab_labels = []
    panels = []
    for element in body.select(_MARKED):
        role = element.attr("role")
        if element.tag == "script":
            formulas.read_script(element)
        elif role == "tab":
            tab_labels.append(element)
        elif role == "tabpanel" or element.has_class("tab-pane"):
            panels.append(element)
        elif _is_closed_pop_up(element, role):
            pop_ups.append(element)

    # These say something that is lost with them.
    icons.read_drawings(found["svg"])
    controls.read_menus(found["select"])
    for frame in found["iframe"]:
        replace(frame)
    body.remove(_NEVER_TEXT)

    tabs.name_panels(body, tab_labels, panels)  # Before a row of tabs is taken for a menu.
    _remove_honeypots(found["input"] + found["textarea"])
    _remove_pop_ups(body, pop_ups)
    _remove_script_notices(body, found["noscript"])


def _is_closed_pop_up(element: Element, role: str | None) -> bool:
    if role in ("dialog", "alertdialog"):
        boxes = [element, *parents_of(element, _POP_UP_WRAPPERS)]
        return any(is_hidden(box) or box.matches(_CLOSED_BOOTSTRAP_MODAL) for box in boxes)
    if role in _POP_UP_ROLES:  # A message for when something has happened.
        return is_hidden(element)
    if element.tag != "div":
        return False
    if element.attr("popover") is not None:
        return True
    if not _POP_UP_NAME.search(f"{element.attr('class', '')} {element.attr('id', '')}"):
        return False
    return is_hidden(element) or element.matches(_CLOSED_BOOTSTRAP_MODAL)


def _remove_pop_ups(body: Element, pop_ups: list[Element]) -> None:
    """Unless they are all that the page has: a script then opens them, as it does a wall or a quick view."""
    if not pop_ups or not _says_more_than(0, body, apart_from=set(pop_ups)):
        return
    title = body.select_one("h1")
    holders = set(title.ancestors) if title and len(body.select("h1")) == 1 else set()
    for pop_up in pop_ups:
        is_the_article = pop_up in holders and _says_more_than(_SHORTEST_ARTICLE, pop_up, apart_from=())
        if not is_the_article:
            replace(pop_up)


def _remove_honeypots(fields: list[Element]) -> None:
    """A field that is there for spam robots to fill in. Its label may be new on every load."""
    for field in fields:
        if (field.attr("type") or "").lower() not in _TYPED_FIELDS:
            continue
        for box in parents_of(field, _TRAP_WRAPPERS):
            if box.tag == "form":
                break
            if _hides_a_trap(box, field) and short_text(box, _LONGEST_TRAP) is not None:
                replace(box)
                break


def _hides_a_trap(box: Element, field: Element) -> bool:
    if _TRAP_NAME.search(box.attr("class") or "") or _OFF_SCREEN.search(box.attr("style") or ""):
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
