"""The kinds of furniture, and the tags, roles, names and titles that suggest them.

These only raise a suspicion, which `rules.py` then tests.
"""

import re
import string
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import lru_cache
from itertools import compress, pairwise
from operator import not_

_MAX_NAMES_LENGTH = 300


class Suspect(IntEnum):
    """What a part of a page may be."""

    NAVIGATION = auto()  # By its tag or role.
    MENU = auto()  # By its name, which a restaurant's has too.
    CONTENTS = auto()
    HEADER = auto()
    FOOTER = auto()
    SIDEBAR = auto()
    RELATED = auto()
    CONTROLS = auto()  # Such as breadcrumbs, pagers and share bars.
    BUTTONS = auto()  # By a word that content has too, as in "next-event" and "client-feedback".
    BIOGRAPHY = auto()
    SIGNATURE = auto()  # Under a forum's post. A function and a chef have one too.
    ADVERT = auto()
    CONSENT = auto()
    POPUP = auto()
    NEWSLETTER = auto()
    FORM = auto()
    BRANCH = auto()  # By its place beside the content.
    COPY = auto()  # Of another box, for another size of screen.
    TAIL = auto()  # By its place after a long article.


BY_TAG = {
    "nav": Suspect.NAVIGATION,
    "header": Suspect.HEADER,
    "footer": Suspect.FOOTER,
    "aside": Suspect.SIDEBAR,
    "dialog": Suspect.POPUP,
    "form": Suspect.FORM,
}
BY_ROLE = {
    "navigation": Suspect.NAVIGATION,
    "menubar": Suspect.NAVIGATION,
    "menu": Suspect.MENU,
    "search": Suspect.FORM,
    "banner": Suspect.HEADER,
    "contentinfo": Suspect.FOOTER,
    "complementary": Suspect.SIDEBAR,
    "dialog": Suspect.POPUP,
    "alertdialog": Suspect.POPUP,
}

# Words of class names and ids, which are English nearly everywhere.
_WORDS = {
    Suspect.MENU: "nav navigation menu menus submenu subnav sidenav quick-links quicklinks",
    Suspect.CONTENTS: "toc",
    Suspect.HEADER: "header masthead topbar top-bar navbar megamenu topnav announcement",
    Suspect.FOOTER: "footer colophon",
    Suspect.SIDEBAR: "sidebar aside",
    Suspect.RELATED: (
        "related recommend recommended recommendation recommendations suggested similar trending popular recent"
        " upsell upsells"
    ),
    Suspect.CONTROLS: (
        "breadcrumb breadcrumbs crumbs pagination pager paging navheader navfooter"
        " share sharing sharedaddy social socials copyright"
    ),
    Suspect.BUTTONS: "prev next toolbar actions feedback reactions edit",
    Suspect.BIOGRAPHY: "bio author-box author-card author-description author-info about-author",
    Suspect.SIGNATURE: "signature user-extras",
    Suspect.ADVERT: "ad ads advert adverts advertisement adsbygoogle adslot outbrain taboola",
    Suspect.CONSENT: (
        "cookie cookies cookiebanner cookiebar cookieconsent cookienotice consent gdpr"
        " borlabs cky cmplz cookiebot didomi iubenda klaro onetrust osano termly truste usercentrics"  # Vendors.
    ),
    Suspect.POPUP: "modal popup popover dialog drawer offcanvas flyout minicart mini-cart",
    Suspect.NEWSLETTER: "newsletter subscribe signup sign-up optin mailchimp respond",
    Suspect.FORM: "login search filter filters facet facets",
}
_BY_WORD = {word: suspect for suspect, words in _WORDS.items() for word in words.split()}

# To sift names quickly, capitals are taken for separators like any other, so "siteFooter" has "site" and "ooter".
_FIRST_WORDS = [word.partition("-")[0].encode() for word in _BY_WORD]
_CLUES = frozenset(_FIRST_WORDS + [word[1:] for word in _FIRST_WORDS if len(word) > 2])
_SEPARATORS = (string.punctuation + string.ascii_uppercase).encode()
_SPACES_FOR_SEPARATORS = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))

_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])")  # With its digits, or there would be an "ad" in many a hash.
_INCIDENTAL = re.compile(
    r"""(?ix)
      (?:^|[-_]) (?:has|with|without|no|is|category|tag|topic) [-_]  # What the element has, or a post's subject.
    | [-_] (?:open|enabled|free|item|steps?) $                       # A state, or a mere part.
    | [:\[]                                                          # A utility class.
    | (?:card|panel|modal|post|entry|article|product|table|accordion) [-_]* (?:header|footer)
    | option | variant | swatch | price | pricing | plan | hero | layout
    """
)

# What is content even if it follows a long article. A name may begin with a capital.
KEPT_IN_TAIL = (
    "table, dl, pre, details, blockquote, [id^=comment], [id^=review], [class*=omment], [class*=Review], "
    "[class^=review], [class*=-review], [class*=faq], [class*=footnote], .review, .reviews, .reply, .answer, "
    ".message, .references, [role=doc-endnotes]"
)

RELATED_TITLE = re.compile(
    r"""(?ix) \s* (?:
      (?:(?:explore|discover|read|see|shop|our) [ ])?
      (?:related|similar|recommended|suggested|popular|recent|trending|more|latest|other) [ ] (?:blog[ ])?
      (?:posts|articles|stories|news|content|products|items|threads|topics|reads|blogs|insights|for[ ]you)
    | (?:related|trending) \W* $ | you [ ] (?:may|might) [ ] (?:also|like) | (?:read|up) [ ] next | more [ ] from
    | (?:keep|continue) [ ] (?:reading|exploring) | recently [ ] viewed
    | (?:customers|people) [ ] (?:who|also) [ ] (?:bought|viewed)
    )"""
)
NEWSLETTER_TITLE = re.compile(r"(?i)\s*(?:subscribe|sign up|join our|newsletter|leave a (?:reply|comment))")
CONTENTS_TITLE = re.compile(r"(?i)\s*(?:on this page|in this article|table of contents)")


def suspicious_names(attributes: Iterable[str | None]) -> dict[str | None, tuple[Suspect, ...]]:
    """Those of a page's `class` and `id` attributes that suggest furniture, and what each suggests."""
    distinct = list(filter(None, set(attributes)))
    # Few do, and sifting them all at once costs a tenth of reading each. No attribute holds a NUL.
    words = "\0".join(distinct).encode().translate(_SPACES_FOR_SEPARATORS).split(b"\0")
    is_likely = map(not_, map(_CLUES.isdisjoint, map(bytes.split, words)))
    return {names: suspects for names in compress(distinct, is_likely) if (suspects := suspects_named(names))}


def suspects_named(names: str) -> tuple[Suspect, ...]:
    """What one `class` or `id` suggests."""
    return sum(map(_suspects_of, names[:_MAX_NAMES_LENGTH].split()), ())


@lru_cache(maxsize=4096)  # A site's pages share their names.
def _suspects_of(name: str) -> tuple[Suspect, ...]:
    words = [word.lower() for word in _WORD.findall(name)]
    words += [f"{first}-{second}" for first, second in pairwise(words)]
    suspects = tuple(_BY_WORD[word] for word in words if word in _BY_WORD)
    return () if suspects and _INCIDENTAL.search(name) else suspects
