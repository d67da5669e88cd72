"""Rewrite markup that only styles or scripts explain, so that its text and Markdown say what a visitor reads.

characters.py   Characters that show as nothing. text.py calls it, as only the text shows cheaply if there are any.
clutter.py      Permalink signs, skip links, copy buttons, and copies for other screens.
code_blocks.py  Line numbers, and lines that are elements.
controls.py     Checkboxes, buttons, menus and fields.
formulas.py     Each formula once, as TeX.
icons.py        Ticks and crosses, and the names of icons.
inline.py       Raised and struck-out text.
line_breaks.py  Newlines that a style shows. spacing.py calls it, to save a walk of the tree.
spacing.py      Words that would run together, and tables that only lay a page out.
tabs.py         Each tab's label before its panel.
"""

from turbohtml import Element

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import by_tag
from crawler.extract.content.repairs import clutter, code_blocks, controls, formulas, icons, inline, spacing, tabs

_TAGS = (
    *("math", "pre", "table", "input", "button", "label", "textarea", "noscript", "img"),
    *("sup", "rt", "rp", "del", "s", "strike"),
    *icons.LIGATURE_TAGS,
    *spacing.UNKNOWN_BLOCKS,
)


def repair(root: Element, classes: ClassNames) -> None:
    found = by_tag(root, _TAGS)
    formulas.read_formulas(root, classes, found["math"])
    tabs.name_styled_panels(root, classes)
    code_blocks.mend(root, classes, found["pre"])

    icons.read_fonts(root, classes, [icon for tag in icons.LIGATURE_TAGS for icon in found[tag]])
    icons.read_images(root, found["img"])
    clutter.remove_clutter(root, classes, found["button"])
    controls.read_inputs(found["input"])

    for reading in found["rt"] + found["rp"]:  # Ruby, which would come between the characters of a word.
        reading.extract()
    inline.lower_raised_text(root, classes, found["sup"])
    inline.mark_struck_text(root, classes, found["del"] + found["s"] + found["strike"])

    icons.read_empty_cells(found["table"])
    spacing.mend_tables(found["table"])
    spacing.separate_words(root, classes, found)
