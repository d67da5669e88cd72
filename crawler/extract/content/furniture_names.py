"""The kinds of furniture, and the words in class names and ids that suggest them.

Markup is written in English nearly everywhere. A name is only a suspicion, which `furniture_rules.py` then tests.
"""

import re
from enum import Enum, auto
from functools import lru_cache


class Suspect(Enum):
    """What a part of a page may be."""

    NAVIGATION = auto()  # By its tag or role.
    MENU = auto()  # By its name, which a restaurant's has too.
    LINKS = auto()
    CONTENTS = auto()
    HEADER = auto()
    FOOTER = auto()
    SIDEBAR = auto()
    RELATED = auto()
    WIDGET = auto()
    BYLINE = auto()
    ADVERT = auto()
    CONSENT = auto()
    POPUP = auto()
    NEWSLETTER = auto()
    FORM = auto()
    BRANCH = auto()  # It has no name, but lies beside the content.


_WORDS = {
    Suspect.MENU: "nav navigation menu menus submenu subnav sidenav",
    Suspect.LINKS: "links tags categories archives actions",
    Suspect.CONTENTS: "toc",
    Suspect.HEADER: "header masthead topbar hd navbar megamenu topnav announcement",
    Suspect.FOOTER: "footer colophon",
    Suspect.SIDEBAR: "sidebar aside rail",
    Suspect.RELATED: "related recommended recommendations suggested similar trending popular recent upsell upsells",
    Suspect.WIDGET: (
        "breadcrumb breadcrumbs pagination pager paging prev previous next navheader navfooter"
        " share sharing sharedaddy social socials copyright toolbar feedback edit"
    ),
    Suspect.BYLINE: "bio signature",
    Suspect.ADVERT: "ad ads advert adverts advertisement advertising adsbygoogle sponsored outbrain taboola",
    Suspect.CONSENT: (
        "cookie cookies cookiebanner cookiebar cookieconsent cookienotice consent gdpr"
        " cookiebot onetrust cmplz cky didomi usercentrics iubenda truste osano termly klaro"
    ),
    Suspect.POPUP: "modal popup popover dialog drawer offcanvas flyout minicart",
    Suspect.NEWSLETTER: "newsletter subscribe signup optin mailchimp respond",
    Suspect.FORM: "login signin search filter filters facets",
}
_SUSPECT_OF_WORD = {word: suspect for suspect, words in _WORDS.items() for word in words.split()}

# A name that tells what an element has, the state that it is in or a post's subject, and not what the element is.
_INCIDENTAL = re.compile(
    r"(?i)(?:^|[-_])(?:has|with|without|no|is|category|tag|topic)[-_]|[-_](?:open|enabled|free)$|[:\[]"
    r"|(?:card|panel|modal|post|entry|article|product|table|accordion)[-_]*(?:header|footer)"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
MAX_NAMES_LENGTH = 300


@lru_cache(maxsize=4096)  # A site's pages share their names.
def suspects_named(names: str) -> tuple[Suspect, ...]:
    """What a `class` or `id` attribute suggests."""
    suspects = []
    for name in names.split():
        for word in _WORD.findall(name):
            suspect = _SUSPECT_OF_WORD.get(word.lower())
            if suspect and not _INCIDENTAL.search(name):
                suspects.append(suspect)
    return tuple(dict.fromkeys(suspects))
