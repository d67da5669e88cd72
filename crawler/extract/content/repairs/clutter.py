"""Remove what helps a visitor to get about a page but says nothing, and what the page says twice."""

import re
from itertools import chain, islice

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import (
    element_after,
    element_before,
    names_in,
    replace,
    set_apart,
    short_text,
    with_class,
    words_of,
)
from crawler.extract.content.repairs.inline import mark_note_link
from crawler.extract.layout import HEADING_TAGS

PERMALINK = "data-crawler-permalink"  # On a heading, the fragment that its permalink had.

_SIGNS = re.compile(r"[\s¶#§🔗⚓↩↑⬆▲^\u200b\ufe0e\ufe0f\ue000-\uf8ff]*")
_PERMALINK_CLASSES = frozenset(
    {"headerlink", "header-anchor", "hash-link", "sl-anchor-link", "anchor-link", "anchorjs-link"}
)
_NOTE_CLASSES = frozenset({"footnote-anchor", "footnote-ref"})
_JUMP_CLASS = re.compile(r"(?i)\bskip(?!-lazy)|to[-_]?top\b|scroll[-_]?top\b")
_JUMP_TEXT = re.compile(
    r"""(?ix) \W* (?:
        (?:skip|jump) \ (?:to\ )? (?:the\ )? (?:main\ |primary\ )? (?:content|navigation|main|search|footer|sidebar)
        | (?:back|go|return|scroll) \ (?:back\ )? to \ (?:the\ )? top (?:\ of\ (?:the\ )?page)?
        | to\ top | top\ of\ page
        | (?:zurück\ )?nach\ oben | zum\ inhalt\ springen | (?:retour\ en\ )?haut\ de\ page | aller\ au\ contenu
        | volver\ arriba | saltar\ al\ contenido | torna\ su | naar\ boven
        | наверх | 返回顶部 | ページの?(?:先頭|トップ)へ
    ) \W*"""
)
_COPY_TEXT = re.compile(
    r"""(?ix) (?: \W* (?:
        copy (?:\ (?:the\ )?(?:code|link|url|text|command|snippet|page))? (?:\ to\ clipboard)?
        | copied (?:\ to\ clipboard)?
        | kopieren | copier | copiar | copia | копировать | 复制(?:代码)? | コピー | 복사
    ) ){1,2} \W*"""
)
_LONGEST_CONTROL = 60

_SCREEN_READER_CLASSES = names_in(
    "sr-only visually-hidden visuallyhidden screen-reader-text screen-reader-only element-invisible show-for-sr "
    "a-offscreen usa-sr-only govuk-visually-hidden"
)
_HINT = re.compile(
    r"(?i)\(.*\)\.?|.*\b(?:opens? in|external (?:link|site)|link is external)\b.*|.*new (?:tab|window)\W*|loading\W*"
)
_LONGEST_LABEL = 200

# Carousels' copies of their slides, Webflow's unused branches and form messages, Twoslash's hints within code,
# MediaWiki's [edit] and Sphinx's [docs].
_CLUTTER_CLASSES = names_in(
    "slick-cloned swiper-slide-duplicate splide__slide--clone w-condition-invisible w-form-done w-form-fail "
    "twoslash-popup-container mw-editsection viewcode-back"
)
_SMALL_SCREEN_CLASSES = names_in(
    "sm:hidden md:hidden lg:hidden xl:hidden d-sm-none d-md-none d-lg-none d-xl-none visible-xs visible-xs-block "
    "hidden-md-up hidden-lg-up show-for-small-only is-hidden-desktop is-hidden-tablet elementor-hidden-desktop "
    "mobile-only only-mobile show-mobile show-on-mobile hide-desktop hide-on-desktop hidden-desktop"
)
_LARGE_SCREEN_NAME = re.compile(r"hid(?:e|den)|d-none|desktop|show-for")
_MAX_SMALL_SCREEN_PARTS = 20
_MAX_TWIN_DISTANCE = 4  # In sibling nodes.


def remove_clutter(root: Element, classes: ClassNames, buttons: list[Element]) -> None:
    for element in with_class(root, classes, _CLUTTER_CLASSES):
        replace(element, "")
    for element in with_class(root, classes, _SMALL_SCREEN_CLASSES)[:_MAX_SMALL_SCREEN_PARTS]:
        if _repeats_a_sibling(element):
            replace(element)

    named = classes.selector(_PERMALINK_CLASSES | _NOTE_CLASSES)
    for link in root.select(f"a[href*='#']:is([href^='#'], {named})" if named else "a[href^='#']"):
        _read_jump(link)
    for button in buttons:
        text = short_text(button, _LONGEST_CONTROL)
        is_clutter = text and (text == "×" or _COPY_TEXT.fullmatch(text) or _JUMP_TEXT.fullmatch(text))
        if is_clutter and not _is_amid_sentence(button):
            button.clear()
    for label in with_class(root, classes, _SCREEN_READER_CLASSES):
        if label.parent is not None:
            _read_hidden_label(label)


def _repeats_a_sibling(element: Element) -> bool:
    """What only small screens show stays if it has words of its own."""
    words = words_of(element)
    if not words:
        return False
    before = islice(element.previous_siblings, _MAX_TWIN_DISTANCE)
    after = islice(element.next_siblings, _MAX_TWIN_DISTANCE)
    for sibling in chain(before, after):
        if isinstance(sibling, Element) and _is_for_large_screens(sibling) and words <= words_of(sibling):
            return True
    return False


def _is_for_large_screens(element: Element) -> bool:
    names = (element.attr("class") or "").split()
    return _SMALL_SCREEN_CLASSES.isdisjoint(names) and any(map(_LARGE_SCREEN_NAME.search, names))


def _read_jump(link: Element) -> None:
    """Remove a link to a place in the page, if it is a permalink's sign or only saves scrolling. Mark a footnote's."""
    href = link.attr("href") or ""
    names = link.attr("class") or ""
    is_named = not _PERMALINK_CLASSES.isdisjoint(names.split())
    text = short_text(link, _LONGEST_LABEL)
    if text is None:
        return

    if _SIGNS.fullmatch(text) or (is_named and _has_only_a_hidden_label(link, text)):
        if not link.select_one("img") or is_named:
            _remove_permalink(link, href.partition("#")[2])
    elif text.isdigit():
        mark_note_link(link, text, href.partition("#")[2])
    elif len(text) <= _LONGEST_CONTROL:
        is_to_top = text.lower() == "top" and href in ("#", "#top")
        is_clutter = is_to_top or _JUMP_TEXT.fullmatch(text) or _JUMP_CLASS.search(names) or _COPY_TEXT.fullmatch(text)
        if is_clutter and not _is_amid_sentence(link):
            replace(link)


def _is_amid_sentence(control: Element) -> bool:
    before, after = control.previous_sibling, control.next_sibling
    last = before.data.rstrip()[-1:] if isinstance(before, Text) else ""
    first = after.data.lstrip()[:1] if isinstance(after, Text) else ""
    return first.islower() or (last.isalpha() and (first.isalnum() or first in tuple(".,;:!?)。、")))


def _has_only_a_hidden_label(link: Element, text: str) -> bool:
    label = link.select_one(".sr-only, .visually-hidden, .screen-reader-text")
    return label is not None and bool(_SIGNS.fullmatch(text.replace(" ".join(label.text.split()), "")))


def _remove_permalink(link: Element, fragment: str) -> None:
    heading = link.parent
    if not isinstance(heading, Element):
        return
    if heading.tag not in HEADING_TAGS:
        heading = element_before(link) or heading  # GitHub and Starlight put it after the heading.
    if heading.tag in HEADING_TAGS:
        heading.attrs[PERMALINK] = fragment

    if link.attr("id") or link.attr("name"):  # It is also the place that it links to.
        link.clear()
        del link.attrs["href"]
    else:
        link.extract()


def _read_hidden_label(label: Element) -> None:
    """Text for screen readers often says what an icon or a style shows to others, so most of it stays."""
    text = short_text(label, _LONGEST_LABEL)
    if not text:
        return
    is_skip_link = label.matches("a[href^='#']")
    if is_skip_link or (_HINT.fullmatch(text) and (label.closest("a, button") or not text.startswith("("))):
        replace(label, "")
        return

    for twin in (element_after(label), element_before(label)):
        if (
            twin
            and twin.attr("aria-hidden") == "true"
            and _letters_of(short_text(twin, _LONGEST_LABEL)) == _letters_of(text)
        ):
            twin.extract()  # The label is the plainer of the two: "$19.99" beside a drawn "$", "19" and "99".
    set_apart(label)


def _letters_of(text: str | None) -> str:
    return "".join(filter(str.isalnum, text or ""))
