"""Give a form's controls the words that a visitor reads on them."""

import re

from turbohtml import Element, Text

from crawler.extract.content.nodes import element_after, is_hidden, replace, short_text
from crawler.extract.layout import VERBATIM_TAG

_MAX_OPTIONS = 12  # A longer menu is of countries, months or the like, and shows only its choice.
_LONGEST_OPTION = 200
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
        if is_hidden(menu):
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
            field.insert_after(Text(f" {field.attr('value') or ''} "))
        else:
            field.insert_after(Text(" "))


def _read_checkbox(box: Element) -> None:
    label = element_after(box)
    has_label = label is not None and label.tag == "label"
    is_switch = bool(_SWITCH_NAME.search(f"{box.attr('class', '')} {box.attr('id', '')}"))
    is_shown = box.attr("disabled") is not None or (not is_switch and (has_label or box.closest("label, li, td, p")))
    if not is_shown:
        replace(box)  # Markdown would make a task of it.
        return
    state = "[x]" if box.checked else "[ ]"
    box.replace_with(Text(" "), Element(VERBATIM_TAG, None, [Text(state)]), Text(" "))
