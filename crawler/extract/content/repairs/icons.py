"""Write ticks and crosses as characters, and remove the names that icon fonts draw as icons."""

import re
from functools import lru_cache
from itertools import product

from turbohtml import Element

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import has_text, names_in, replace, short_text, with_class

TICK = "✓"
CROSS = "✗"

_TICK_NAMES = ("check", "checkmark", "tick", "done", "yes", "ok")
_CROSS_NAMES = ("x", "xmark", "times", "cross", "close", "cancel", "clear", "no", "remove")
_BY_NAME = dict.fromkeys(_TICK_NAMES, TICK) | dict.fromkeys(_CROSS_NAMES, CROSS)
_BY_LABEL = {
    **dict.fromkeys(("yes", "included", "available", "supported", "true", "check mark", "ja", "oui", "sí"), TICK),
    **dict.fromkeys(("not included", "not available", "not supported", "unavailable", "unsupported"), CROSS),
    **dict.fromkeys(("no", "excluded", "false", "cross mark", "nein", "non"), CROSS),
}
# A name such as "bi-check-circle-fill" or "CheckIcon" is a mark. "calendar-check" has a word that is none of these.
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ICON_SETS = ("fa", "bi", "icon", "glyphicon", "mdi", "ti", "ri", "la", "pi", "ph", "bx", "dashicons", "ion")
_SHAPE_WORDS = names_in(
    "icons ico svg png gif webp lucide feather octicon tabler heroicon e fas far md sm lg o mark circle circled square "
    "fill filled solid outline outlined line bold thick alt big small rounded green red grey gray"
).union(_ICON_SETS)
_SHAPES = (
    "{}",
    "{}2",
    "{}-circle",
    "circle-{}",
    "{}-circle-fill",
    "{}-circle-o",
    "{}-square",
    "square-{}",
    "{}-lg",
    "{}-line",
)
_FONT_CLASSES = frozenset(
    f"{icon_set}-{shape.format(name)}" for icon_set, shape, name in product(_ICON_SETS, _SHAPES, _BY_NAME)
) | {"checkmark", "tick", "cross"}
# These fonts draw an icon in the place of its name.
_LIGATURE_CLASSES = frozenset(
    f"{font}{style}"
    for font in ("material-icons", "material-symbols", "google-symbols")
    for style in ("", "-outlined", "-round", "-rounded", "-sharp", "-two-tone")
)
_LIGATURE = re.compile(r"[a-z0-9_]+")
LIGATURE_TAGS = ("mat-icon", "md-icon")
_HASH = re.compile(r"(?i)(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{4,}|\?.*")  # What a build adds to a file's name.
_RATING = re.compile(r"(?i)\b\d\b.*\b(?:5|10)\b|\b\d\W?(?:star|stern|étoile|estrella|stell)")
_LONGEST_NAME = 60
_LONGEST_NAMES = 300
_LONGEST_ALT = 20

# An inline drawing often has no name, so the common ones are known by how their paths begin.
_TICK_PATHS = (
    *("M21 7 9 19l-5.5-5.5", "m9 20.42-6.21-6.21", "M9 16.17", "M9 16.2"),  # Material
    *("M13.78 4.22a.75", "M21.03 5.72a.75"),  # Octicons
    *("M5 13l4 4L19 7", "m4.5 12.75 6 6 9-13.5", "M4.5 12.75l6 6 9-13.5", "M16.707 5.293a1"),  # Heroicons
    *("M20 6 9 17l-5-5", "M20 6L9 17l-5-5"),  # Lucide
)
_CROSS_PATHS = (
    *("M19 6.41 17.59 5", "M19 6.41L17.59 5", "M20 6.91 17.09 4"),
    *("M3.72 3.72a.75", "M5.72 5.72a.75"),
    *("M6 18L18 6M6 6l12 12", "M6 18 18 6M6 6l12 12", "M4.293 4.293a1"),
    *("M18 6 6 18", "M18 6L6 18"),
)

_CONTROL = "a, button, label, summary, nav, [role=button]"  # A cross there closes something, and a tick is a state.
_ITEM = "td, th, li, dd, [role=cell], [role=gridcell], [role=listitem]"
_NOT_SHOWN = "[hidden], .hidden, .invisible, .d-none, .opacity-0, [style*='display:none'], [style*='display: none']"
_EMOJI = "img:is(.emoji, .wp-smiley, .twemoji, .emojione, .gemoji)"


def read_drawings(root: Element, drawings: list[Element]) -> None:
    """Call it before they are removed."""
    marks = {}
    for svg in drawings:
        if svg.closest(_CONTROL):
            continue
        title = svg.select_one("svg > title")
        label = _label_of(svg) or (title and short_text(title, _LONGEST_NAME)) or ""
        if mark := _mark_of(svg, label) or _mark_of_drawing(svg):
            marks[svg] = mark
        elif label and (cell := svg.closest("td")) and not cell.attr("aria-label"):
            cell.attrs["aria-label"] = label  # For read_empty_cells.
    _write(root, marks)


def _mark_of_drawing(svg: Element) -> str | None:
    shape = svg.select_one("use, path:not([fill=none])")
    if shape is None:
        return None
    if shape.tag == "use":
        address = shape.attr("href") or shape.attr("xlink:href") or ""
        return _mark_named(address.rpartition("#")[2])
    path = shape.attr("d") or ""
    if path.startswith(_TICK_PATHS):
        return TICK
    return CROSS if path.startswith(_CROSS_PATHS) else None


def read_fonts(root: Element, classes: ClassNames, ligatures: list[Element]) -> None:
    marks = {}
    for icon in with_class(root, classes, _FONT_CLASSES):
        if not has_text(icon) and (mark := _mark_of(icon, _label_of(icon))):
            marks[icon] = mark
    for icon in ligatures + with_class(root, classes, _LIGATURE_CLASSES):
        name = short_text(icon, _LONGEST_NAME) or ""
        if _LIGATURE.fullmatch(name):
            icon.text = " "
            if mark := _mark_labelled(_label_of(icon)) or _mark_named(name):
                marks[icon] = mark
    _write(root, {icon: mark for icon, mark in marks.items() if not icon.closest(_CONTROL)})


def read_images(root: Element, images: list[Element]) -> None:
    marks = {}
    for image in images:
        label = image.attr("alt") or image.attr("title")
        if not label or len(label) > _LONGEST_ALT:
            continue
        if label in ("✓", "✔", "✔️", "✅", "✗", "✘", "❌") or (not label.isascii() and image.matches(_EMOJI)):
            replace(image, label)
        elif (mark := _mark_labelled(label)) and image.closest(_ITEM) and not image.closest(_CONTROL):
            marks[image] = mark
    _write(root, marks)


def read_ratings(pictures: list[Element]) -> None:
    """A row of stars has its number only in its label. The labels of other pictures are like an image's alt."""
    for picture in pictures:
        label = picture.attr("aria-label") or ""
        if len(label) <= _LONGEST_NAME and _RATING.search(label) and picture.tag != "img" and not has_text(picture):
            picture.text = f" {label} "


def read_empty_cells(tables: list[Element]) -> None:
    """A cell that shows only an icon says what its label says."""
    for table in tables:
        if table.select_one("table"):
            continue
        for cell in table.select("td:is([class], [title], [aria-label], :has(*))"):
            if not has_text(cell) and not cell.select_one("a, button, input"):
                _read_empty_cell(cell)


def _read_empty_cell(cell: Element) -> None:
    for element in cell.iter_elements(include_self=True):
        label = _label_of(element)
        if element.tag == "img":
            file_name = (element.attr("src") or "").rpartition("/")[2]
            text = None if label else _mark_named(file_name) or _mark_named(_HASH.sub("", file_name[:_LONGEST_NAMES]))
        elif element == cell and cell.select_one("img"):
            continue
        else:
            text = _mark_of(element, label) or label
        if text:
            cell.text = text
            return


def _label_of(element: Element) -> str:
    return (element.attr("aria-label") or element.attr("alt") or element.attr("title") or "").strip()


def _mark_of(element: Element, label: str) -> str | None:
    """The label counts for more than the shape: a grey tick may stand for "not included"."""
    if label and (mark := _mark_labelled(label)):
        return mark
    names = f"{element.attr('class', '')} {element.attr('data-icon', '')} {element.attr('data-testid', '')}"
    return _mark_among(names[:_LONGEST_NAMES])


@lru_cache(maxsize=4096)  # A site has few icons, and shows each many times.
def _mark_among(names: str) -> str | None:
    return next(filter(None, map(_mark_named, names.split())), None)


def _mark_labelled(label: str) -> str | None:
    return _BY_LABEL.get(label.lower()) or _mark_named(label)


def _mark_named(name: str) -> str | None:
    if len(name) > _LONGEST_NAME:
        return None
    words = {word.lower() for word in _NAME_WORD.findall(name)} - _SHAPE_WORDS
    return _BY_NAME.get(words.pop()) if len(words) == 1 else None


def _write(root: Element, marks: dict[Element, str]) -> None:
    """On a page without ticks, a cross outside a list or a table is more likely a way to close something."""
    if not marks:
        return
    has_ticks = TICK in marks.values()
    closers = set(root.select("[class*=close i]")) if has_ticks and CROSS in marks.values() else set()
    for icon, mark in marks.items():
        is_meant = mark == TICK or icon.closest(_ITEM) or (has_ticks and closers.isdisjoint(icon.ancestors))
        if is_meant and not icon.matches(_NOT_SHOWN):
            replace(icon, f" {mark} ")
