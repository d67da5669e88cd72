"""The kinds of furniture, and the tags, roles, names and titles that suggest them.

These only raise a suspicion, which `furniture_rules.py` then tests.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import chain
from operator import add

MAX_NAMES_LENGTH = 300


class Suspect(Enum):
    """What a part of a page may be."""

    NAVIGATION = auto()  # By its tag or role.
    MENU = auto()  # By its name, which a restaurant's has too.
    CONTENTS = auto()
    HEADER = auto()
    FOOTER = auto()
    SIDEBAR = auto()
    RELATED = auto()
    CONTROLS = auto()  # Such as breadcrumbs, pagers and share bars.
    BIOGRAPHY = auto()
    ADVERT = auto()
    CONSENT = auto()
    POPUP = auto()
    NEWSLETTER = auto()
    FORM = auto()
    BRANCH = auto()  # By its place beside the content.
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
    Suspect.MENU: "nav navigation menu menus submenu subnav sidenav links",
    Suspect.CONTENTS: "toc",
    Suspect.HEADER: "header masthead topbar navbar megamenu topnav announcement",
    Suspect.FOOTER: "footer colophon",
    Suspect.SIDEBAR: "sidebar aside",
    Suspect.RELATED: "related recommended recommendations suggested similar trending popular recent upsell upsells",
    Suspect.CONTROLS: (
        "breadcrumb breadcrumbs crumbs pagination pager paging prev next navheader navfooter"
        " share sharing sharedaddy social socials copyright toolbar actions feedback reactions edit"
    ),
    Suspect.BIOGRAPHY: "bio signature authorbox aboutauthor authorinfo userextras",
    Suspect.ADVERT: "ad ads advert adverts advertisement adsbygoogle adslot outbrain taboola",
    Suspect.CONSENT: (
        "cookie cookies cookiebanner cookiebar cookieconsent cookienotice consent gdpr"
        " borlabs cky cmplz cookiebot didomi iubenda klaro onetrust osano termly truste usercentrics"  # Vendors.
    ),
    Suspect.POPUP: "modal popup popover dialog drawer offcanvas flyout minicart",
    Suspect.NEWSLETTER: "newsletter subscribe signup optin mailchimp respond",
    Suspect.FORM: "login search filter filters facet facets",
}
_BY_WORD = {word: suspect for suspect, words in _WORDS.items() for word in words.split()}

_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])")  # With its digits, or there would be an "ad" in many a hash.
_INCIDENTAL = re.compile(
    r"""(?ix)
      (?:^|[-_]) (?:has|with|without|no|is|category|tag|topic) [-_]  # What the element has, or a post's subject.
    | [-_] (?:open|enabled|free|item|steps?) $                       # A state, or a mere part.
    | [:\[]                                                          # A utility class.
    | (?:card|panel|modal|post|entry|article|product|table|accordion) [-_]* (?:header|footer)
    | option | variant | swatch | price | pricing | plan | hero
    """
)

RELATED_TITLE = re.compile(
    r"""(?ix) \s* (?:
      (?:related|similar|recommended|suggested|popular|recent|trending|more) [ ]
      (?:posts|articles|stories|news|content|products|items|threads|reads|for[ ]you)
    | related \W* $ | you [ ] (?:may|might) [ ] also | read [ ] next | more [ ] from
    )"""
)
CONTENTS_TITLE = re.compile(r"(?i)\s*(?:on this page|in this article|table of contents)")


@lru_cache(maxsize=4096)  # A site's pages share their names.
def suspects_named(names: str) -> tuple[Suspect, ...]:
    """What a `class` or an `id` suggests. Cut it to MAX_NAMES_LENGTH first."""
    suspects = []
    for name in names.split():
        words = _WORD.findall(name)
        pairs = map(add, words, words[1:])  # As in "side-bar".
        for word in chain(words, pairs):
            suspect = _BY_WORD.get(word.lower())
            if suspect and suspect not in suspects and not _INCIDENTAL.search(name):
                suspects.append(suspect)
    return tuple(suspects)
