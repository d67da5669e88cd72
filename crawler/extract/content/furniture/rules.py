"""For each kind of furniture, the evidence that a suspect must show before it is removed. Sizes are in characters."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from turbohtml import Element

from crawler.extract.content.furniture.boxes import Box, has_text, is_all_link, is_as_long_as
from crawler.extract.content.furniture.names import CONTENTS_TITLE, KEPT_IN_TAIL, Suspect

_LABEL = 100
_SENTENCE = 60
_ADVERT = 300
_CALL_TO_ACTION = 300
_SMALL_BOX = 1000
_CONSENT_BAR = 1500
_SHORT_PAGE = 600  # No less than gates.py allows a sign-in page, whose form it must still find.
_MAX_EXAMINED = 20  # Paragraphs, buttons or siblings of one box.

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_TITLES = "h1, h2, h3"
_QUOTATIONS = "blockquote, figure"
_CONTENT_TAGS = ("article", "blockquote", "figure")
_OWNERS = "article, blockquote, figure, li, details, [class*=card i]:not(body, html)"  # Of a header or a footer.
_BUTTONS = "button, input[type=submit], input[type=button], [role=button], [onclick]"
_FIELDS = "input:not([type=hidden]), textarea"
_ASKING_FIELDS = "input:is([type=email], [type=search], [type=password], [name*=mail i]), textarea"

_CURRENCY_SIGNS = "$€£¥₹"
_ACCEPT = re.compile(
    r"(?i)\W*(?:(?:i|yes,? i|alles?|tout) |j.)?"
    r"(?:accept|agree|allow|got it|ok(?:ay)?\b|understand|dismiss|akzept|zustimm|einverstanden|acept|accett|aceit)"
)


def _is_menu(box: Box) -> bool:
    share = 0.2 if box.is_outside else 0.6
    return box.has_links(share, count=1) and not box.may_wrap_content


def _is_table_of_contents(box: Box) -> bool:
    """Of this page. One that leads to other pages is what a chapter's first page has to say."""
    if not box.links:  # A script fills it.
        return box.size < _SENTENCE and CONTENTS_TITLE.match(box.text) is not None
    return box.has("a[href^='#']") and box.has_links(0.4, count=1)


def _is_site_header(box: Box) -> bool:
    if box.is_in_main:
        return box.is_before_heading and box.has_links(0.6, count=4) and not _has_owner(box)
    if _has_owner(box):
        return False
    if box.is_before_heading:
        return not _is_hero(box)
    may_be_a_sections = not box.frame.mains and box.element.parent not in box.frame.spine
    if may_be_a_sections and not box.has_links(0.6, count=4):
        return False
    return not _is_hero(box) and not box.may_wrap_content


def _is_site_footer(box: Box) -> bool:
    if _has_owner(box):
        return box.has_links(0.5, count=3) and not box.element.closest(_QUOTATIONS)
    if box.is_in_main or _closes_a_section(box):
        is_the_sites = "©" in box.text or "rights reserved" in box.text or box.has_links(0.5, count=4)
        return is_the_sites and not box.may_wrap_content
    return box.element.tag == "footer" or box.is_outside or not box.may_wrap_content


def _is_sidebar(box: Box) -> bool:
    if _has_sentence(box):
        listed_links = box.element.select("a[href]:not(p *)")
        return len(listed_links) >= 6 and box.has_links(0.15) and not box.may_wrap_content
    if box.element.matches("[role=note], [class*=footnote]"):
        return False
    if box.size < _SENTENCE and not box.frame.gaps.isdisjoint(box.element.descendants):
        return True  # No more than the title of its menu is left.
    share = 0.1 if box.is_outside or not box.has("p, table, dl") else 0.3
    return box.has_links(share) and not box.may_wrap_content


def _is_related(box: Box) -> bool:
    """Each link may come with an excerpt."""
    return box.has_links(0.05) and not box.may_wrap_content


def _is_controls(box: Box) -> bool:
    if box.size < _LABEL:
        is_beside_content = box.is_outside or box.element.parent == box.frame.body
        return is_beside_content or box.element.tag == "a" or box.has(f"a, {_BUTTONS}")
    return box.has_links(0.5, count=1) and not box.may_wrap_content


def _is_biography(box: Box) -> bool:
    """Of the author of something much longer, and not one of several on a page about people."""
    return box.size < _SMALL_BOX and box.frame.has_more_content_than(box.size * 4)


def _is_advert(box: Box) -> bool:
    """A classified ad has a heading, and is what its page is for."""
    return box.size < _ADVERT and (box.is_outside or not box.has(_HEADINGS))


def _is_consent_bar(box: Box) -> bool:
    if _asks_for_consent(box):
        return True
    if box.is_in_main or box.element.closest("article"):
        return False
    return box.is_outside or (box.has(_BUTTONS) and not box.may_wrap_content)


def _is_popup(box: Box) -> bool:
    """One in the content, such as a size guide, belongs to it unless it asks for something."""
    return (box.is_outside or box.has(_ASKING_FIELDS)) and not box.may_wrap_content


def _is_newsletter_box(box: Box) -> bool:
    if box.size > _SMALL_BOX:
        return False
    if box.has(_ASKING_FIELDS):
        return True
    return box.has(f"a, {_BUTTONS}") and box.frame.has_more_content_than(box.size * 10)


def _is_side_form(box: Box) -> bool:
    """On a short page, a form is what the page is for."""
    if not box.has(_ASKING_FIELDS if box.element.tag == "form" else _FIELDS):
        return False
    return box.frame.has_more_content_than(box.size * 2 + _SHORT_PAGE)


def _is_stray_branch(box: Box) -> bool:
    if not box.has(f"a, input, {_BUTTONS}"):
        return False
    if _asks_for_consent(box):
        return True
    if box.element.tag in _CONTENT_TAGS or _lists_products(box):
        return False
    if not box.is_outside:
        return box.is_before_heading and _is_menu_above_heading(box)
    if _is_hero(box) or box.may_wrap_content:
        return False
    if box.has_links(0.5, count=1):
        return box.is_before_heading or box.frame.has_more_content_than(box.size)
    return not _has_sentence(box) and box.frame.has_more_content_than(box.size * 3)


def _is_menu_above_heading(box: Box) -> bool:
    """An H1 that is a link, above the page's own, is the site's name."""
    links = 1 if box.has("h1") else 2
    return box.has_links(0.4, links) and not any(_own_text(box, _HEADINGS))


def _is_tail(box: Box) -> bool:
    """Links to elsewhere, but not what readers have added, notes, or an offer."""
    if not box.has(f"a[href], {_ASKING_FIELDS}") or box.has(KEPT_IN_TAIL) or _count_prices(box):
        return False
    if not box.has_links(0.1, count=1) and (box.size > _CALL_TO_ACTION or _has_sentence(box)):
        return False
    return not _is_hero(box) and box.frame.has_more_content_than(box.size * 2.5)


def _lists_products(box: Box) -> bool:
    """A shop may put its heading and a long text below them."""
    return box.has("img") and _count_prices(box) >= 6


def _count_prices(box: Box) -> int:
    return sum(map(box.text.count, _CURRENCY_SIGNS))


def _has_owner(box: Box) -> bool:
    parent = box.element.parent
    return isinstance(parent, Element) and parent.closest(_OWNERS) is not None


def _closes_a_section(box: Box) -> bool:
    """Whether a footer follows a heading in a lesser part of the page, such as a plan in a price list."""
    if box.element.parent in box.frame.spine:
        return False
    siblings = islice(box.element.previous_siblings, _MAX_EXAMINED)
    return any(isinstance(each, Element) and each.matches(f"header, .header, {_HEADINGS}") for each in siblings)


def _has_sentence(box: Box) -> bool:
    return any(is_as_long_as(paragraph, _SENTENCE) for paragraph in _own_text(box, "p"))


def _is_hero(box: Box) -> bool:
    """Whether it has a heading and words of its own, and no more links than a call to action takes."""
    has_words = any(_own_text(box, "p"))
    if not box.has("a[href]"):
        return has_words or any(_own_text(box, _TITLES))
    if box.frame.heading and not has_words:
        return False
    return any(_own_text(box, _TITLES)) and len(box.element.select("a[href]:not(nav *, li *)")) <= 4


def _own_text(box: Box, selector: str) -> Iterator[Element]:
    """The box's headings or paragraphs, other than those of its menus and links."""
    for part in box.element.select(selector)[:_MAX_EXAMINED]:
        if not part.closest("nav, li, [role=navigation]") and has_text(part) and not is_all_link(part):
            yield part


def _asks_for_consent(box: Box) -> bool:
    """Whether it speaks of cookies, which most languages call so, and has a button to accept them."""
    if not ("ookie" in box.text or "OOKIE" in box.text) or is_as_long_as(box.element, _CONSENT_BAR):
        return False
    buttons = box.element.select(f"a, {_BUTTONS}")[:_MAX_EXAMINED]
    return any(_ACCEPT.match(button.text or button.attr("value") or "") for button in buttons)


RULES: dict[Suspect, Callable[[Box], bool]] = {
    Suspect.NAVIGATION: lambda box: True,
    Suspect.MENU: _is_menu,
    Suspect.CONTENTS: _is_table_of_contents,
    Suspect.HEADER: _is_site_header,
    Suspect.FOOTER: _is_site_footer,
    Suspect.SIDEBAR: _is_sidebar,
    Suspect.RELATED: _is_related,
    Suspect.CONTROLS: _is_controls,
    Suspect.BIOGRAPHY: _is_biography,
    Suspect.ADVERT: _is_advert,
    Suspect.CONSENT: _is_consent_bar,
    Suspect.POPUP: _is_popup,
    Suspect.NEWSLETTER: _is_newsletter_box,
    Suspect.FORM: _is_side_form,
    Suspect.BRANCH: _is_stray_branch,
    Suspect.COPY: lambda box: True,
    Suspect.TAIL: _is_tail,
}
