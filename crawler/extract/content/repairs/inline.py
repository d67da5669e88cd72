"""Write raised and struck-out text so that it means the same on a plain line."""

import re

from turbohtml import Element, Node, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import BLOCKS, set_apart, short_text, with_class
from crawler.extract.layout import VERBATIM_TAG

_CENTS_CLASSES = frozenset({"cents", "price-cents", "price__cents", "price-fraction", "price__fraction"})
_STRUCK_CLASSES = frozenset({"line-through", "text-decoration-line-through", "strikethrough", "a-text-strike"})
_CURRENCY = r"(?:[$€£¥₹₽₩₺₪]|\b(?:USD|EUR|GBP|CHF|kr|zł|Kč)\b)"
_AMOUNT = re.compile(rf"{_CURRENCY}\s?\d[\d,.' ]*(?<=\d)$")
_STARTS_WITH_CURRENCY = re.compile(rf"\s?{_CURRENCY}")
_CENTS = re.compile(r"\d\d")
_CENTS_BEFORE_CURRENCY = re.compile(rf"\d\d ?{_CURRENCY}")
_CENTS_AFTER_CURRENCY = re.compile(rf"{_CURRENCY} ?\d\d")  # 19€99, as the French write it.
_ENDING = re.compile(r"(?i)st|nd|rd|th|[eè]re?s?|i?[eè]mes?|es?|[oaºª]s?|m?mes?|lles?|de|r")  # 1st, 2ème, Mme, nº
_NOTE_NUMBERS = re.compile(r"\d{1,3}(?:[,–-] ?\d{1,3})*")
_NOTE_FOLLOWS = re.compile(r"""(?:[^\W\d_]{4}|[^\W\d_a-zA-Zα-ωµ]|[.,;:!?"”’%])\s?$""")  # But not x², cm³ or 10⁶.
_NOTE_NAME = re.compile(r"(?i)note|(?<![a-z])(?:fn|ftn|cite)")
_METRES = re.compile(r"(?:(?<![^\W\d])(?:[кдсм]?м|[كس]?م)|\d\s?[千分厘毫]?米)$")
_SIMPLE_POWER = re.compile(r"[-−+]?\w+|\(.*\)")
_SIGNS = {"TM": "™", "SM": "℠"}
_CONTEXT = 20  # Characters on each side.
_MAX_STEPS = 4
_LONGEST_RAISED = 30
_LONGEST_STRUCK = 300


def lower_raised_text(root: Element, classes: ClassNames, superscripts: list[Element]) -> None:
    for element in superscripts + with_class(root, classes, _CENTS_CLASSES):
        is_superscript = element.tag == "sup"
        text = short_text(element, _LONGEST_RAISED)
        if is_superscript:
            element.tag = "span"
        if text is None and element.parent is not None:
            set_apart(element)
        if not text:
            continue

        before = _text_beside(element, is_before=True)
        if _CENTS.fullmatch(text) and before[-1:] in (".", ",") and _AMOUNT.search(before[:-1]):
            continue  # The page has the point.
        if _are_cents(element, text, before):
            element.text = f",{text}" if re.search(r"\d\.\d{3}$", before) else f".{text}"
        elif is_superscript and _is_numerator(element, text):
            element.insert(0, Text(" " if before[-1:].isdigit() else ""))
        elif is_superscript:
            _lower(element, text, before)


def mark_note_link(link: Element, text: str, fragment: str) -> None:
    """A footnote's number that only a style raises would join the word or the number before it."""
    if not _NOTE_NUMBERS.fullmatch(text) or link.closest("sup, pre") or link.select_one("sup"):
        return
    if not _NOTE_NAME.search(f"{link.attr('class', '')} {fragment}"):
        return
    if _text_beside(link, is_before=True)[-1:].strip() not in ("", "[", "("):
        link.text = f"[{text}]"


def _are_cents(element: Element, text: str, before: str) -> bool:
    if not before[-1:].isdigit() or element.select_one("a"):
        return False
    if not _CENTS.fullmatch(text):
        return bool(_CENTS_BEFORE_CURRENCY.fullmatch(text))
    if _AMOUNT.search(before) or element.closest("[class*=price i]"):
        return True
    return bool(_STARTS_WITH_CURRENCY.match(_text_beside(element, is_before=False)))


def _lower(element: Element, text: str, before: str) -> None:
    if text in _SIGNS:
        element.text = _SIGNS[text]
        return
    if text.startswith("[") or not any(map(str.isalnum, text)):  # Such as [1], *, ® or $.
        return

    link = element.select_one("a[href]")
    is_in_link = isinstance(element.parent, Element) and element.parent.tag == "a" and len(element.parent) == 1
    if link and len(element.select("a[href]")) > 1:
        _enclose(element, "[", "]")
    elif link or is_in_link or _is_note(text, before):
        if not before.endswith("["):
            _enclose(link or element, "[", "]")
    elif not before.strip() or before[-1].isspace():  # A note's own number, or a verse's.
        element.append(Text(" "))
    elif before[-1] in ".," or text[0] in ".," or _ENDING.fullmatch(text) or _CENTS_AFTER_CURRENCY.fullmatch(text):
        return
    elif _SIMPLE_POWER.fullmatch(text):
        _enclose(element, "^", " " if _text_beside(element, is_before=False)[:1].isalnum() else "")
    else:
        _enclose(element, "^(", ")")


def _is_numerator(element: Element, text: str) -> bool:
    """A plain slash may also divide a power, so the number after it must be lowered."""
    slash = element.next_sibling
    if not text.isdigit() or not isinstance(slash, Text | Element) or element.select_one("a"):
        return False
    sign = (slash.data if isinstance(slash, Text) else short_text(slash, _LONGEST_RAISED) or "").strip()
    if sign.startswith("\N{FRACTION SLASH}"):
        return True
    denominator = slash.next_sibling
    return sign == "/" and isinstance(denominator, Element) and denominator.tag == "sub"


def _is_note(text: str, before: str) -> bool:
    if text in ("2", "3") and _METRES.search(before):
        return False
    return bool(_NOTE_NUMBERS.fullmatch(text) and _NOTE_FOLLOWS.search(before))


def _enclose(element: Element, opening: str, closing: str) -> None:
    if not element.select_one("a, math"):
        element.text = opening + element.text.strip() + closing
        return
    element.insert(0, Text(opening))
    element.append(Text(closing))


def _text_beside(element: Element, *, is_before: bool) -> str:
    """The few characters next to it on its line."""
    text = ""
    node: Node = element
    for _ in range(_MAX_STEPS):
        sibling = node.previous_sibling if is_before else node.next_sibling
        node = sibling or node.parent or node
        if len(text) >= _CONTEXT or (isinstance(node, Element) and node.matches(f"{BLOCKS}, td, th, dt, dd, br")):
            break
        if isinstance(sibling, Text | Element):
            piece = sibling.data if isinstance(sibling, Text) else short_text(sibling, _LONGEST_STRUCK) or ""
            text = piece + text if is_before else text + piece
    return text[-_CONTEXT:] if is_before else text[:_CONTEXT]


def mark_struck_text(root: Element, classes: ClassNames, struck: list[Element]) -> None:
    """Without marks, an old price reads as the price. They are Markdown's, and the text gets them too."""
    for element in struck + with_class(root, classes, _STRUCK_CLASSES):
        text = short_text(element, _LONGEST_STRUCK) or ""
        if not _is_visible(text):
            continue
        if "~~" in text or element.closest("pre, code") or element.select_one("a, img, code, li, td"):
            continue
        if element.tag in ("del", "s", "strike"):
            element.tag = "span"
        element.clear()
        element.extend((Text(" "), _strike(), Text(text), _strike()))
        if _text_beside(element, is_before=False)[:1] not in tuple(".,;:!?)"):
            element.append(Text(" "))


def _is_visible(text: str) -> bool:
    """Characters of no width are not printable."""
    return any(map(str.isprintable, text.replace(" ", "")))


def _strike() -> Element:
    return Element(VERBATIM_TAG, None, [Text("~~")])
