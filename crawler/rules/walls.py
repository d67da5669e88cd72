"""Tell a wall from an edit.

/kettle described a kettle yesterday, and today it answers 200 with "Checking your browser". That is a *wall*: a bot
check, sign-in form, waiting room or consent page in a page's place. Taken for an edit, it would replace the real text.

One page cannot show which it is, unless a vendor's mark is on it. So a page that has lost its words is in doubt until
it can be set beside others: pages that differed, and have collapsed into nearly one text, are behind a wall.
This module has the signs. `collapses` gives the verdicts for a crawl, and `snapshots` for watches and scrapes.
"""

import re
from urllib.parse import unquote_plus

from crawler.core.headers import Headers
from crawler.core.records import Gate
from crawler.rules import wall_phrases
from crawler.rules.urls import origin_of, path_and_query

WALL = "wall"  # The reason with which such a page fails.
LOCKED = "locked"  # The reason for a page that is only for those who sign in.
DESCRIPTIONS: dict[Gate | None, str] = {
    "challenge": "a bot check stands in its place",
    "sign_in": "a sign-in form stands in its place",
    "interstitial": "a waiting room or a consent form stands in its place",
    None: "it has turned into the same text as other pages",
}

_MAX_WALL_LENGTH = 6000  # Characters. A longer text is no wall, unless most of it is the site's template.
_OPENING_LENGTH = 300  # The characters of a text in which a wall's phrases are sought.
_MAX_ADDED_WORDS = 60  # That a wall adds to a template.
_MIN_LOST_WORDS = 20  # That a page loses to a wall inside its template.
_MAX_DIFFERENT_WORDS = 12  # Between two copies of a wall.
_MIN_COLLAPSED_PAGES = 3  # That make a wall, unless they are half of the site.
_MANY_WALLS = 10  # From so many on, a twentieth of a site is enough to give it up.
_MIN_REQUEST_ID_LENGTH = 7

_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
_TOKEN = re.compile(r"[^\W_]+")

# In a URL, these hint at a sign-in page.
_SIGN_IN_HINT = re.compile(
    r"""
    log[-_]?[io]n | sign[-_]?[io]n | (?<![a-z])sso | saml
    | auth(?!or(?!i[sz]))  # Also "authorize", but not "author".
    | session
    | account(?!ing|a)     # Not "accounting" or "accountant".
    | anmeld | connexion
    """,
    re.IGNORECASE | re.VERBOSE,
)
# And these name one for sure.
_SIGN_IN_NAME = re.compile(
    r"""
    (?: (?<!b)log | (?<!de)(?<!as)sign ) [-_]? [io]n (?![a-z])  # Not "blog-on", "design-in" or "assign-in".
    | anmeld | connexion
    | \b (?:sso|saml2?|o?auth2?|authori[sz]e) \b
    | account/?$
    | sessions?/new
    """,
    re.IGNORECASE | re.VERBOSE,
)
# With such a parameter, a sign-in page sends its visitor back afterwards.
_RETURN_PARAMETER = re.compile(r"(^|&)(next|return|redir|continue|goto|dest|back)\w*=", re.IGNORECASE)


def is_challenge(headers: Headers) -> bool:
    """Whether a firewall says that it has answered in the site's place."""
    return any(headers.first(name) for name in _CHALLENGE_HEADERS)


def sign_in_page(url: str, redirect: str) -> str | None:
    """The sign-in page, less its query, if that is what the URL seems to redirect to."""
    page, _, query = redirect.partition("#")[0].partition("?")
    name = page.removeprefix(origin_of(url))
    if _SIGN_IN_HINT.search(name) or _RETURN_PARAMETER.search(query):
        return page
    return None


def names_sign_in(url: str, redirect: str) -> bool:
    """Whether the URL surely redirects to a sign-in page, by the target's path, or by its host if that is another."""
    page, _, query = redirect.partition("?")
    name = page.removeprefix(origin_of(url))
    if _SIGN_IN_NAME.search(name):
        return True
    return bool(_SIGN_IN_HINT.search(name) and _RETURN_PARAMETER.search(query))


def is_sign_in_url(url: str) -> bool:
    """Whether the URL is that of a sign-in page. A sign-in form there is the page itself, and no wall."""
    path, _, query = path_and_query(url).partition("?")
    return bool(_SIGN_IN_NAME.search(path) or _SIGN_IN_NAME.search(query) or _RETURN_PARAMETER.search(query))


def speaks_as_wall(title: str | None, text: str) -> bool:
    """Whether a page opens with the words of any wall. An ordinary page may have a cookie notice further down."""
    return asks_for_proof(title, text) or bool(wall_phrases.INTERSTITIAL.search(_opening(title, text)))


def asks_for_proof(title: str | None, text: str) -> bool:
    """Whether a page opens as a bot check or a queue does."""
    return bool(wall_phrases.PROOF.search(_opening(title, text)))


def tokens_of(text: str) -> list[str]:
    """The text's words and figures, in lower case."""
    return _TOKEN.findall(text.lower())


def words_of(text: str) -> frozenset[str]:
    """The text's words, less any with a digit in it, because walls carry request ids, times and places in a queue."""
    return frozenset(token for token in tokens_of(text) if token.isalpha())


def has_lost_its_words(old: str, new: str) -> bool:
    """Whether so much of a page's text has gone that a wall may have taken its place."""
    old_words = words_of(old)
    new_words = words_of(new)
    lost = len(old_words - new_words)
    added = len(new_words - old_words)

    has_lost_half = lost > 0 and lost * 2 >= len(old_words)
    may_be_bare_wall = has_lost_half and len(new) < _MAX_WALL_LENGTH
    may_be_wall_in_template = lost >= _MIN_LOST_WORDS and added <= _MAX_ADDED_WORDS
    return may_be_bare_wall or may_be_wall_in_template


def outline(url: str, text: str, old_title: str | None) -> frozenset[str]:
    """A text's words, less those with which a wall may name the page behind it. Pages are compared by this."""
    url_words = words_of(unquote_plus(path_and_query(url)))
    title_words = words_of(old_title or "")
    return words_of(text) - url_words - title_words


def first_outline(url: str, text: str) -> frozenset[str]:
    """The outline of a page that was never seen before. Its figures count: they may be all that sets it apart."""
    url_tokens = set(tokens_of(unquote_plus(path_and_query(url))))
    return frozenset(token for token in tokens_of(text) if token not in url_tokens and not _is_request_id(token))


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether two outlines could be those of one wall: they differ by few words, and share three times as many."""
    different = len(one ^ other)
    shared = len(one & other)
    return different <= _MAX_DIFFERENT_WORDS and different * 3 <= shared


def is_widespread(collapsed: int, pages: int) -> bool:
    """Whether so many of a site's pages have collapsed that it is a wall, and not its way to say that they are gone."""
    if collapsed * 2 >= pages:
        return True
    return collapsed >= _MIN_COLLAPSED_PAGES and is_walled(collapsed, pages)


def is_walled(walls: int, pages: int) -> bool:
    """Whether a site is given up, with so many walls among the pages that were asked for."""
    is_over_a_fifth = walls * 5 > pages
    is_over_a_twentieth = walls * 20 > pages
    return is_over_a_fifth or (walls >= _MANY_WALLS and is_over_a_twentieth)


def _opening(title: str | None, text: str) -> str:
    return f"{title or ''}\n{text[:_OPENING_LENGTH]}"


def _is_request_id(token: str) -> bool:
    mixes_letters_and_digits = not token.isalpha() and not token.isdigit()
    return mixes_letters_and_digits and len(token) >= _MIN_REQUEST_ID_LENGTH
