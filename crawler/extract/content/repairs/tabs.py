"""Put each tab's label before its own panel. On the page, all the labels come first and only one panel shows."""

from collections import defaultdict
from itertools import islice

from turbohtml import Element, Node

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import BLOCKS, child_elements, element_after, has_text, with_class

_BOOTSTRAP_TABS = ":is([data-toggle], [data-bs-toggle]):not([role=tab])"
_TARGET_ATTRIBUTES = ("aria-controls", "data-bs-target", "data-target", "href")
_MAX_WRAPPERS = 5  # Between a tab or a panel and the element that holds its whole set.

# Tabs that work by styles alone. MkDocs Material, VitePress and Webflow have a box of labels, then one of panels.
_LABEL_BOXES = frozenset({"tabbed-labels", "vp-code-group", "w-tab-menu"})
# sphinx-design and sphinx-inline-tabs have each label before its panel.
_LABELS = frozenset({"sd-tab-label", "tab-label"})


def name_panels(body: Element, tabs: list[Element], panels: list[Element]) -> None:
    """Pair ARIA's and Bootstrap's tabs with their panels: by their ids, or else in order."""
    if not panels:
        return
    tabs = tabs + body.select(_BOOTSTRAP_TABS)
    by_id = {panel.attr("id"): panel for panel in panels if panel.attr("id")}
    by_label = {panel.attr("aria-labelledby"): panel for panel in panels if panel.attr("aria-labelledby")}

    pairs: dict[Element, Element] = {}
    unpaired = []
    for tab in tabs:
        panel = by_id.get(_target_of(tab)) or by_label.get(tab.attr("id"))
        is_tab = tab.attr("role") == "tab"
        if panel is None and is_tab:
            unpaired.append(tab)
        elif panel and (is_tab or tab.matches("[data-toggle=tab], [data-toggle=pill], [data-bs-toggle]")):
            pairs.setdefault(panel, tab)
    if unpaired:
        pairs |= _pair_in_order(unpaired, [panel for panel in panels if panel not in pairs])

    for panel, tab in pairs.items():
        _move_label(tab, panel)


def _target_of(tab: Element) -> str:
    target = next(filter(None, map(tab.attr, _TARGET_ATTRIBUTES)), "")
    return target.rpartition("#")[2]


def _pair_in_order(tabs: list[Element], panels: list[Element]) -> dict[Element, Element]:
    """A panel belongs to the row of tabs with which it shares its nearest ancestor."""
    rows: defaultdict[Node | None, list[Element]] = defaultdict(list)
    for tab in tabs:
        rows[tab.closest("[role=tablist]") or tab.parent].append(tab)
    outer_panels = set(panels)
    row_within: dict[Node, Node | None] = {}
    for row, its_tabs in rows.items():
        for holder in islice(its_tabs[0].ancestors, _MAX_WRAPPERS):
            if holder in outer_panels:
                break
            row_within.setdefault(holder, row)

    panels_of: defaultdict[Node | None, list[Element]] = defaultdict(list)
    for panel in panels:
        holders = (holder for holder in islice(panel.ancestors, _MAX_WRAPPERS) if holder in row_within)
        if nearest := next(holders, None):
            panels_of[row_within[nearest]].append(panel)

    pairs: dict[Element, Element] = {}
    for row, its_panels in panels_of.items():
        if len(its_panels) == len(rows[row]):  # Otherwise scripts make some, and a wrong label is worse than none.
            pairs.update(zip(its_panels, rows[row], strict=True))
    return pairs


def name_styled_panels(root: Element, classes: ClassNames) -> None:
    for element in with_class(root, classes, _LABEL_BOXES):
        box = next(iter(child_elements(element)), element) if element.has_class("vp-code-group") else element
        labels = [child for child in child_elements(box) if child.matches("label, .w-tab-link")]
        content = element_after(box)
        panels = child_elements(content) if content else []
        if len(labels) == len(panels):
            for label, panel in zip(labels, panels, strict=True):
                _move_label(label, panel)

    for label in with_class(root, classes, _LABELS):
        following = element_after(label)
        if label.tag == "label" and following and following.tag == "div":
            _move_label(label, following)


def _move_label(tab: Element, panel: Element) -> None:
    if panel.parent is None or not has_text(tab) or tab in panel.ancestors or tab.closest("h1, h2, h3, h4, h5, h6"):
        return
    holds_blocks = tab.select_one(BLOCKS) is not None
    label = tab.wrap_children(Element("div" if holds_blocks else "strong"))
    panel.insert_before(label)
    if not holds_blocks:
        label.wrap(Element("p"))
    tab.extract()
