"""Rewrite markup that only styles or scripts explain, so that its text and Markdown say what a visitor reads."""

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames

# Unless these get a space on each side, the words around them run together.
_SEPARATING_TAGS = ("button", "textarea", "noscript")


def repair(root: Element, classes: ClassNames) -> None:
    for element in list(root.iter_elements(_SEPARATING_TAGS)):
        element.insert_before(Text(" "))
        element.insert_after(Text(" "))
