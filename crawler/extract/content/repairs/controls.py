"""Give a form's controls the words that a visitor reads on them."""

import re

from turbohtml import Element, Text

from crawler.extract.content.nodes import element_after, has_text, is_hidden, replace, short_text
from crawler.extract.layout import VERBATIM_TAG

_MAX_OPTIONS = 12  # A longer menu is of countries, months or the like, and shows only its choice.
_LONGEST_OPTION = 200
_VIEW_MENU_NAME = re.compile(r"(?i)sort|order-?by|per[-_]?page|limit|lang|locale|currency")  # They say nothing.
_BUTTON_TYPES = ("submit", "button", "reset")
_TEXT_TYPES = ("text", "url", "email", "tel", "number", "")
# A checkbox that is never shown can open a menu or an accordion by styles alone.
_SWITCH_NAME = re.compile(
    r"(?i)toggle|menu|nav|accordion|collaps|expand|drawer|trigger|modal|\btab|more|hidden|toctree"
)


def read_menus(menus: list[Element]) -> None:
    for menu in menus:
        options = menu.select("option")
        if len(options) > _MAX_OPTIONS:
            options = menu.select("option[selected]")[:1]
        if is_hidden(menu) or _VIEW_MENU_NAME.search(f"{menu.attr('name', '')} {menu.attr('id', '')}"):
            options = []
        labels = filter(None, (short_text(option, _LONGEST_OPTION) for option in options))
        replace(menu, f" {', '.join(labels)} ")


def read_inputs(inputs: list[Element]) -> None:
    """Fields to fill in stay in the tree, since walls are known by them."""
    for field in inputs:
        kind = (field.attr("type") or "").lower()
        if kind == "hidden" or field.parent is None or is_hidden(field):
            continue
        if kind == "checkbox":
            _read_checkbox(field)
        elif kind in _BUTTON_TYPES or (kind in _TEXT_TYPES and field.matches("[readonly], [disabled]")):
            value = field.attr("value") or ""
            field.insert_after(Text(" " if value.startswith("<") else f" {value} "))  # Not code to embed a player.
        else:
            field.insert_after(Text(" "))


def _read_checkbox(box: Element) -> None:
    if box.attr("disabled") is None and not _is_a_choice(box):
        replace(box)  # Markdown would make a task of it.
        return
    _write_state(box, is_checked=bool(box.checked))


def read_drawn_checkboxes(boxes: list[Element]) -> None:
    for box in boxes:
        state = box.attr("aria-checked")
        if (
            state in ("true", "false")
            and box.tag in ("span", "div", "button")
            and not has_text(box)
            and _is_a_choice(box)
        ):
            _write_state(box, is_checked=state == "true")


def _write_state(box: Element, *, is_checked: bool) -> None:
    state = "[x]" if is_checked else "[ ]"
    box.replace_with(Text(" "), Element(VERBATIM_TAG, None, [Text(state)]), Text(" "))


def _is_a_choice(box: Element) -> bool:
    if box.attr("role") == "button" or _SWITCH_NAME.search(f"{box.attr('class', '')} {box.attr('id', '')}"):
        return False
    label = element_after(box)
    if label is not None and label.tag == "label" and has_text(label):
        return True
    holder = box.closest("li, td, p") or box.parent
    return isinstance(holder, Element) and (holder.tag == "td" or short_text(holder, _LONGEST_OPTION) != "")
