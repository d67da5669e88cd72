"""For each kind of furniture, the evidence that a suspect must show before it is removed. Sizes are in characters."""

import re
from collections.abc import Callable
from itertools import islice

from turbohtml import Element

from crawler.extract.content.furniture.boxes import Box, elements_among, is_as_long_as, size_of
from crawler.extract.content.furniture.evidence import (
    HEADINGS,
    MAX_EXAMINED,
    count_prices,
    has_bare_words,
    has_list_of_its_own,
    has_paragraph,
    has_sentence,
    is_hero,
    own_parts,
    states_facts,
)
from crawler.extract.content.furniture.names import CONTENTS_TITLE, KEPT_IN_TAIL, Suspect

_LABEL = 100
_SENTENCE = 60
_ADVERT = 300
_CALL_TO_ACTION = 300
_SMALL_BOX = 1000
_CONSENT_BAR = 1500
_FEW_LINKS = 6  # As many as a box of facts has.
_SHORT_PAGE = 600  # No less than gates.py allows a sign-in page, whose form it must still find.

_QUOTATIONS = "blockquote, figure"
_CONTENT_TAGS = ("article", "blockquote", "figure")
_OWNERS = "article, blockquote, figure, li, details, [class*=card i]:not(body, html)"  # Of a header or a footer.
_AUTHORS = ":is([class*=author i], [id*=author i], [class*=contributor i]):not(body, html)"
_POSTS = ":is([class*=post i], [class*=message i], [class*=comment i]):not(body, html)"
_BUTTONS = "button, input[type=submit], input[type=button], [role=button], [onclick]"
_FIELDS = "input:not([type=hidden]), textarea"
_ASKING_FIELDS = "input:is([type=email], [type=search], [type=password], [name*=mail i]), textarea"

_ACCEPT = re.compile(
    r"(?i)\W*(?:(?:i|yes,? i|alles?|tout) |j.)?"
    r"(?:accept|agree|allow|got it|ok(?:ay)?\b|understand|dismiss|akzept|zustimm|einverstanden|acept|accett|aceit)"
)


# A name is all that speaks against these, so facts in the content outweigh it.
_NAMED = {
    Suspect.MENU,
    Suspect.RELATED,
    Suspect.CONTROLS,
    Suspect.BUTTONS,
    Suspect.BIOGRAPHY,
    Suspect.ADVERT,
    Suspect.NEWSLETTER,
    Suspect.FORM,
}


def is_furniture(box: Box, suspect: Suspect) -> bool:
    if not RULES[suspect](box):
        return False
    return suspect not in _NAMED or box.is_outside or not states_facts(box)


def _is_navigation(box: Box) -> bool:
    """In the content, a <nav> may hold a book's chapters, or the answer that a question drops down."""
    if box.element.matches(".toc, [role=doc-toc]"):
        is_content = bool(box.links) and not box.has("a[href*='#']")
    else:
        is_content = not box.has("li > a") and box.link_share < 0.3 and has_sentence(box)
    return not is_content or box.is_outside or box.is_before_heading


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
        return not is_hero(box)
    may_be_a_sections = not box.frame.mains and box.element.parent not in box.frame.spine
    if may_be_a_sections and not box.has_links(0.6, count=4):
        return False
    return not is_hero(box) and not box.may_wrap_content


def _is_site_footer(box: Box) -> bool:
    if _has_owner(box):
        return box.has_links(0.5, count=3) and not box.element.closest(_QUOTATIONS)
    if box.is_in_main or _closes_a_section(box):
        is_the_sites = "©" in box.text or "rights reserved" in box.text or box.has_links(0.5, count=4)
        return is_the_sites and not box.may_wrap_content
    return box.element.tag == "footer" or box.is_outside or not box.may_wrap_content


def _is_sidebar(box: Box) -> bool:
    if box.element.matches("[role=note], [class*=footnote], [class*=infobox]"):
        return False
    if box.size < _SENTENCE and not box.frame.gaps.isdisjoint(box.element.descendants):
        return not states_facts(box)  # No more than the title of its menu is left.
    if has_paragraph(box):
        is_links = len(box.element.select("a[href]:not(p *)")) >= 6 and box.has_links(0.15)
    else:
        is_links = box.has_links(0.1 if box.is_outside or not box.has("p, table, dl") else 0.3)
    if not is_links or box.may_wrap_content:
        return False
    return len(box.links) > _FEW_LINKS or not states_facts(box)


def _is_related(box: Box) -> bool:
    """Links, or entries that each have a link and an excerpt. A link within a sentence is no entry."""
    if len(box.links) < 2 or (box.link_share < 0.05 and not box.has("img")) or box.may_wrap_content:
        return False
    if box.link_share >= 0.6:
        return True
    holders = elements_among(link.parent for link in box.links[:MAX_EXAMINED])
    entries = [each for each in holders if not (each.tag == "p" and has_bare_words(each))]
    return len(entries) > 2 or len(set(entries)) == 2  # Two in one place are the buttons of an offer.


def _is_controls(box: Box) -> bool:
    if box.size < _LABEL:
        is_beside_content = box.is_outside or box.element.parent == box.frame.body
        return is_beside_content or box.element.tag == "a" or box.has(f"a, {_BUTTONS}")
    return box.has_links(0.5, count=1) and not box.may_wrap_content


def _is_row_of_buttons(box: Box) -> bool:
    """In the content, links and buttons must have most of its words."""
    if not _is_controls(box):
        return False
    if box.is_outside or box.element.tag == "a" or box.link_share >= 0.5:
        return True
    buttons = box.element.select(_BUTTONS)[:MAX_EXAMINED]
    return len(buttons) > 1 or box.link_share + sum(map(size_of, buttons)) / box.size >= 0.5


def _is_biography(box: Box) -> bool:
    """Of the author of something much longer. On the author's own page, it follows the heading and is in no post."""
    if box.size > _SMALL_BOX or not box.frame.has_more_content_than(box.size * 4):
        return False
    if not box.is_outside and not box.element.closest(_AUTHORS):  # A speaker's, or a member of staff's.
        return False
    is_beside_heading = box.frame.heading is not None and box.frame.heading.parent == box.element.parent
    return not is_beside_heading or box.element.closest(f"article, {_POSTS}") is not None


def _is_signature(box: Box) -> bool:
    """In one of a thread's posts. A post that has the page's heading is an article."""
    parent = box.element.parent
    if box.size > _SMALL_BOX or not isinstance(parent, Element) or box.has("pre, code"):
        return False
    post = parent.closest(_POSTS)
    return post is not None and post not in box.frame.spine


def _is_advert(box: Box) -> bool:
    """A script fills one, so in the content it has only a label. A classified ad has more to say."""
    if box.is_outside:
        return box.size < _ADVERT
    return box.size < _SENTENCE and not box.has(HEADINGS) and not has_sentence(box)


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
    if not box.is_outside and has_sentence(box):
        return False
    return box.has(f"a, {_BUTTONS}") and box.frame.has_more_content_than(box.size * 10)


def _is_side_form(box: Box) -> bool:
    """On a short page, a form is what the page is for. A list that a field filters is no part of a form."""
    if not box.has(_ASKING_FIELDS if box.element.tag == "form" else _FIELDS):
        return False
    if not box.frame.has_more_content_than(box.size * 2 + _SHORT_PAGE):
        return False
    if box.element.tag == "form" or box.size < _LABEL or box.is_outside:
        return True
    return box.size < _LABEL * len(box.element.select("input, textarea, option, button"))


def _is_stray_branch(box: Box) -> bool:
    if not box.has(f"a, input, {_BUTTONS}"):
        return False
    if _asks_for_consent(box):
        return True
    if box.element.tag in _CONTENT_TAGS or _lists_products(box):
        return False
    if not box.is_outside:
        return box.is_before_heading and _is_menu_above_heading(box)
    if is_hero(box) or box.may_wrap_content:
        return False
    if box.has_links(0.5, count=1):
        return box.is_before_heading or box.frame.has_more_content_than(box.size)
    return not has_paragraph(box) and not _is_notice(box) and box.frame.has_more_content_than(box.size * 2)


def _is_notice(box: Box) -> bool:
    """Words of its own, such as a recall or opening hours, with a link or two to the details."""
    if len(box.links) > 2 or box.has(f"{_FIELDS}, select") or _speaks_of_cookies(box):
        return False
    return has_sentence(box) or has_list_of_its_own(box) or states_facts(box)


def _is_menu_above_heading(box: Box) -> bool:
    """An H1 that is a link, above the page's own, is the site's name."""
    links = 1 if box.has("h1") else 2
    return box.has_links(0.4, links) and not any(own_parts(box, HEADINGS))


def _is_tail(box: Box) -> bool:
    """Links to elsewhere, but not what readers have added, notes, or an offer."""
    if not box.has(f"a[href], {_ASKING_FIELDS}") or count_prices(box.text):
        return False
    if not box.has_links(0.1, count=1) and (box.size > _CALL_TO_ACTION or has_paragraph(box)):
        return False
    if is_hero(box) or box.has(KEPT_IN_TAIL) or has_list_of_its_own(box):
        return False
    return box.frame.has_more_content_than(box.size * 2.5)


def _lists_products(box: Box) -> bool:
    """A shop may put its heading and a long text below them."""
    return box.has("img") and count_prices(box.text) >= 6


def _has_owner(box: Box) -> bool:
    parent = box.element.parent
    return isinstance(parent, Element) and parent.closest(_OWNERS) is not None


def _closes_a_section(box: Box) -> bool:
    """Whether a footer follows a heading in a lesser part of the page, such as a plan in a price list."""
    if box.element.parent in box.frame.spine:
        return False
    siblings = islice(box.element.previous_siblings, MAX_EXAMINED)
    return any(isinstance(each, Element) and each.matches(f"header, .header, {HEADINGS}") for each in siblings)


def _speaks_of_cookies(box: Box) -> bool:
    """Most languages call them so."""
    return "ookie" in box.text or "OOKIE" in box.text


def _asks_for_consent(box: Box) -> bool:
    if not _speaks_of_cookies(box) or is_as_long_as(box.element, _CONSENT_BAR):
        return False
    buttons = box.element.select(f"a, {_BUTTONS}")[:MAX_EXAMINED]
    return any(_ACCEPT.match(button.text or button.attr("value") or "") for button in buttons)


RULES: dict[Suspect, Callable[[Box], bool]] = {
    Suspect.NAVIGATION: _is_navigation,
    Suspect.MENU: _is_menu,
    Suspect.CONTENTS: _is_table_of_contents,
    Suspect.HEADER: _is_site_header,
    Suspect.FOOTER: _is_site_footer,
    Suspect.SIDEBAR: _is_sidebar,
    Suspect.RELATED: _is_related,
    Suspect.CONTROLS: _is_controls,
    Suspect.BUTTONS: _is_row_of_buttons,
    Suspect.BIOGRAPHY: _is_biography,
    Suspect.SIGNATURE: _is_signature,
    Suspect.ADVERT: _is_advert,
    Suspect.CONSENT: _is_consent_bar,
    Suspect.POPUP: _is_popup,
    Suspect.NEWSLETTER: _is_newsletter_box,
    Suspect.FORM: _is_side_form,
    Suspect.BRANCH: _is_stray_branch,
    Suspect.COPY: lambda box: True,
    Suspect.TAIL: _is_tail,
}
