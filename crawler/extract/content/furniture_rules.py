"""For each kind of furniture, the evidence that a suspect must show before it is removed. Sizes are in characters."""

import re
from collections.abc import Callable

from turbohtml import Element

from crawler.extract.content.boxes import Box, has_text, is_all_link
from crawler.extract.content.furniture_names import Suspect

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_OWNERS = "article, blockquote, figure, li, details, [class*=card i]:not(body, html)"  # Of headers and footers.
_TABS = "[role=tab], [data-toggle=tab], [data-toggle=pill], [data-bs-toggle=tab], [data-bs-toggle=pill]"
_BUTTONS = "button, input[type=submit], input[type=button], [role=button], [onclick]"
_FIELDS = "input:not([type=hidden]), textarea"
_ASKING_FIELDS = "input[type=email], input[type=search], input[type=password], textarea"

_ABOUT_COOKIES = re.compile(r"[Cc]ookie|COOKIE")
_ACCEPT = re.compile(
    r"(?i)\W*(?:(?:i|yes,? i|alles?|tout) |j.)?"
    r"(?:accept|agree|allow|got it|ok(?:ay)?\b|understand|dismiss|akzept|zustimm|einverstanden|acept|accett|aceit)"
)
_COPYRIGHT = re.compile(r"©|[Cc]opyright|rights reserved")
P = dict(side=0.4, sideout=0.1, rel=0.15, menu=0.6, menuout=0.2, out=0.25, pre=0.5, long=1000, para=80)


def _is_navigation(box: Box) -> bool:
    return not _names_tabs(box)


def _is_menu(box: Box) -> bool:
    share = P["menuout"] if box.is_outside else P["menu"]
    return box.is_links(share, count=1) and not _names_tabs(box) and not _is_wrapper(box)


def _is_list_of_links(box: Box) -> bool:
    return box.is_links(0.6)


def _is_table_of_contents(box: Box) -> bool:
    """Of this page. One that leads to other pages is what a chapter's first page has to say."""
    return box.is_links(0.6, count=1) and box.has("a[href^='#']")


def _is_site_header(box: Box) -> bool:
    if _has_owner(box):
        return False
    is_on_top = (
        box.is_before_heading
        or box.element.parent == box.frame.body
        or box.element.tag == "header"
        and not box.frame.heading
    )
    if box.is_in_main or not (is_on_top or box.frame.mains):
        return box.is_links(0.6, count=4) and box.is_before_heading
    return not _is_hero(box) and (box.is_before_heading or not _is_wrapper(box))


def _is_site_footer(box: Box) -> bool:
    if _has_owner(box):
        return box.is_links(0.7, count=8)
    if box.is_in_main or _closes_a_section(box):
        return box.is_links(0.5, count=4) or (bool(_COPYRIGHT.search(box.element.text)) and not _is_wrapper(box))
    return box.element.tag == "footer" or not _is_wrapper(box)


def _is_sidebar(box: Box) -> bool:
    if box.is_outside and box.is_links(P["sideout"]) and not _has_paragraph(box):
        return not _is_wrapper(box)
    return box.is_links(P["side"]) and not _is_wrapper(box)


def _is_related(box: Box) -> bool:
    return box.is_links(P["rel"]) and (box.link_share > 0.8 or not box.is_most_of_page)


def _is_widget(box: Box) -> bool:
    if box.is_links(0.5, count=1):
        return not _is_wrapper(box)
    return box.size < 100 and (box.has(f"a, {_BUTTONS}") or box.is_outside)


def _is_byline(box: Box) -> bool:
    return box.size < 800 and box.frame.is_content_longer_than(box.size * 4)


def _is_advert(box: Box) -> bool:
    """A classified ad has a heading, and is what its page is for."""
    return box.size < 300 and (box.is_outside or not box.has(_HEADINGS))


def _is_consent_bar(box: Box) -> bool:
    if _asks_for_consent(box):
        return True
    if box.is_in_main or box.element.closest("article"):
        return False
    return box.is_outside or (box.has(_BUTTONS) and not box.is_most_of_page)


def _is_popup(box: Box) -> bool:
    return (box.is_outside or box.has(_ASKING_FIELDS)) and not box.is_most_of_page


def _is_newsletter_box(box: Box) -> bool:
    return box.size < 800 and (box.has(_ASKING_FIELDS) or box.has("input[name*=mail i]") or box.is_outside)


def _is_side_form(box: Box) -> bool:
    """On a short page, a form is what the page is for."""
    if box.size > 1000 or not box.frame.is_content_longer_than(box.size + P["long"]):
        return False
    return box.has(_ASKING_FIELDS if box.element.tag == "form" else _FIELDS)


def _is_stray_branch(box: Box) -> bool:
    if _asks_for_consent(box):
        return True
    if not box.is_outside:
        return box.is_before_heading and box.is_links(P["pre"]) and not box.has(f"img, {_HEADINGS}")
    if _is_hero(box) or _is_wrapper(box):
        return False
    if box.is_links(P["out"], count=1):
        return box.is_before_heading or box.frame.is_content_longer_than(box.size)
    return (
        box.has(f"a, input, {_BUTTONS}") and not _has_paragraph(box) and box.frame.is_content_longer_than(box.size * 3)
    )


def _is_wrapper(box: Box) -> bool:
    return box.size >= 200 and box.is_most_of_page and box.prose > 200


def _names_tabs(box: Box) -> bool:
    return (box.is_in_main or not box.frame.mains) and box.has(_TABS) and not box.is_before_heading


def _has_owner(box: Box) -> bool:
    parent = box.element.parent
    return isinstance(parent, Element) and parent.closest(_OWNERS) is not None


def _closes_a_section(box: Box) -> bool:
    """Whether a footer follows a heading in a small part of the page, such as a plan in a price list."""
    if box.element.parent in box.frame.spine:
        return False
    siblings = list(box.element.previous_siblings)[:20]
    return any(isinstance(each, Element) and each.matches(f"header, .header, {_HEADINGS}") for each in siblings)


def _has_paragraph(box: Box) -> bool:
    return any(has_text(paragraph, P["para"]) for paragraph in box.element.select("p")[:20])


def _is_hero(box: Box) -> bool:
    """Whether it has a heading and words of its own, and no more links than a call to action takes."""
    parts = [part for part in box.element.select("h1, h2, h3, p")[:20] if _is_own_text(part)]
    if not parts or not box.links:
        return bool(parts)
    has_title = any(part.tag != "p" for part in parts)
    has_words = any(part.tag == "p" for part in parts)
    return has_title and (has_words or not box.frame.heading) and len(box.element.select("a[href]:not(nav *)")) <= 4


def _is_own_text(part: Element) -> bool:
    return not part.closest("nav, li, [role=navigation]") and has_text(part) and not is_all_link(part)


def _asks_for_consent(box: Box) -> bool:
    if has_text(box.element, 1500) or not _ABOUT_COOKIES.search(box.element.text):
        return False
    buttons = box.element.select(f"a, {_BUTTONS}")[:20]
    return any(_ACCEPT.match(button.attr("value") or button.text) for button in buttons)


RULES: dict[Suspect, Callable[[Box], bool]] = {
    Suspect.NAVIGATION: _is_navigation,
    Suspect.MENU: _is_menu,
    Suspect.LINKS: _is_list_of_links,
    Suspect.CONTENTS: _is_table_of_contents,
    Suspect.HEADER: _is_site_header,
    Suspect.FOOTER: _is_site_footer,
    Suspect.SIDEBAR: _is_sidebar,
    Suspect.RELATED: _is_related,
    Suspect.WIDGET: _is_widget,
    Suspect.BYLINE: _is_byline,
    Suspect.ADVERT: _is_advert,
    Suspect.CONSENT: _is_consent_bar,
    Suspect.POPUP: _is_popup,
    Suspect.NEWSLETTER: _is_newsletter_box,
    Suspect.FORM: _is_side_form,
    Suspect.BRANCH: _is_stray_branch,
}
