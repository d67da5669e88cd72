"""Tell a wall from an edit. A wall is a bot check, sign-in form, waiting room or consent page in a page's place.

One page cannot show which it is, unless a vendor's mark is on it. So a page that has lost its words is in doubt until
it can be set beside others: pages that differed, and have collapsed into nearly one text, are behind a wall.
"""

import re
from urllib.parse import unquote_plus

from crawler.core.headers import Headers
from crawler.core.records import Gate
from crawler.rules.urls import origin_of, path_and_query

WALL = "wall"  # The reason with which such a page fails.
LOCKED = "locked"  # The reason for a page that is only for those who sign in.
DESCRIPTIONS: dict[Gate | None, str] = {
    "challenge": "a bot check stands in its place",
    "sign_in": "a sign-in form stands in its place",
    "interstitial": "a waiting room or a consent form stands in its place",
    None: "it has turned into the same text as other pages",
}

_LONGEST = 6000  # Characters. A longer text is no wall, unless most of it is the site's template.
_MOST_ADDED = 60  # Words that a wall adds to a template.
_LEAST_LOST = 20
_MOST_DIFFERENT = 12  # Words by which two copies of a wall may differ.
_MANY = 10  # Walled pages, from which a twentieth of a site is enough to give it up.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
_TOKEN = re.compile(r"[^\W_]+")
_SIGN_IN = re.compile(
    r"(?i)log[-_]?[io]n|sign[-_]?[io]n|(?<![a-z])sso|saml|auth(?!or(?!i[sz]))|session|account(?!ing|a)|anmeld|connexion"
)
_SIGN_IN_PAGE = re.compile(
    r"(?i)(?:(?<!b)log|(?<!de)(?<!as)sign)[-_]?[io]n(?![a-z])|anmeld|connexion|\b(?:sso|saml2?|o?auth2?|authori[sz]e)\b"
    r"|account/?$|sessions?/new"
)
# Phrases are the last resort, for a page that there is nothing to compare with. These tell on any short page.
_PROOF_PHRASES = re.compile(
    r"(?i)(?:verify|confirm|prove) (?:that )?you(?: are|.re) (?:a )?human|are you (?:a human|a robot)|not a robot"
    r"|\b(?:are|re|now|place|position|number) (?:\w+ ){0,2}in (?:the|a|our) queue|you(?: are|.re) (?:now )?in line"
    r"|ein mensch sind|kein roboter|in der warteschlange|pas un robot|dans la file d.attente|no (?:eres|es) un robot"
    r"|non sei un robot|sei in coda|geen robot|in de wachtrij|não é um robô|jesteś w kolejce|вы не робот"
)
# These tell only with an interstitial's markup.
_WALL_PHRASES = re.compile(
    r"(?i)waiting room|\b(?:are|re|now|place|position|number) (?:\w+ ){0,2}in (?:the |a |our )?(?:line|queue)"
    r"|before you continue|\bconsent\b|(?:use|uses|accept|allow|of) (?:all )?cookies|accept all"
    r"|your privacy|(?:verify|confirm) (?:that )?you|are you over"
    r"|warteschlange|warteraum|zustimm|einwillig|alle akzeptieren|(?:file|salle) d.attente|tout accepter"
    r"|sala de espera|aceptar tod|accetta tutt|prima di continuare|alles accepteren|aceitar tod|akceptuj wszyst"
)
_COMES_BACK = re.compile(r"(?i)(^|&)(next|return|redir|continue|goto|dest|back)\w*=")


def is_challenge(headers: Headers) -> bool:
    """Whether a firewall says that it has answered in the site's place."""
    return any(headers.first(name) for name in _CHALLENGE_HEADERS)


def sign_in_page(url: str, redirect: str) -> str | None:
    """The sign-in page, less its query, if that is what the URL seems to redirect to."""
    page, _, query = redirect.partition("#")[0].partition("?")
    is_named = _SIGN_IN.search(page.removeprefix(origin_of(url)))
    return page if _COMES_BACK.search(query) or is_named else None


def names_sign_in(url: str, redirect: str) -> bool:
    """Whether the path that the URL redirects to is surely named so, or its host if that is another."""
    page, _, query = redirect.partition("?")
    name = page.removeprefix(origin_of(url))
    return bool(_SIGN_IN_PAGE.search(name) or (_SIGN_IN.search(name) and _COMES_BACK.search(query)))


def is_sign_in_url(url: str) -> bool:
    """A sign-in form at such an address is the page itself."""
    path, _, query = path_and_query(url).partition("?")
    return bool(_SIGN_IN_PAGE.search(path) or _SIGN_IN_PAGE.search(query) or _COMES_BACK.search(query))


def speaks_as_wall(title: str | None, text: str) -> bool:
    """In its title or its first lines. An ordinary page may have a notice about cookies further down."""
    return asks_for_proof(title, text) or _WALL_PHRASES.search(_opening(title, text)) is not None


def asks_for_proof(title: str | None, text: str) -> bool:
    """Whether it opens as a bot check or a queue does."""
    return _PROOF_PHRASES.search(_opening(title, text)) is not None


def tokens_of(text: str) -> list[str]:
    """Its words and figures, in lower case."""
    return _TOKEN.findall(text.lower())


def words_of(text: str) -> frozenset[str]:
    """Anything with a digit in it is left out, because walls carry request ids, times and places in a queue."""
    return frozenset(token for token in tokens_of(text) if token.isalpha())


def has_lost_its_words(old: str, new: str) -> bool:
    before = words_of(old)
    after = words_of(new)
    lost = len(before - after)
    if lost and lost * 2 >= len(before) and len(new) < _LONGEST:
        return True
    return lost >= _LEAST_LOST and len(after - before) <= _MOST_ADDED


def outline(url: str, text: str, old_title: str | None) -> frozenset[str]:
    """A text's words, less those with which a wall may name the page behind it."""
    echoes = words_of(unquote_plus(path_and_query(url))) | words_of(old_title or "")
    return words_of(text) - echoes


def first_outline(url: str, text: str) -> frozenset[str]:
    """For a page that was never seen before. Its figures count, since they may be all that tells it from others."""
    echoes = set(tokens_of(unquote_plus(path_and_query(url))))
    return frozenset(token for token in tokens_of(text) if token not in echoes and not _is_request_id(token))


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one ^ other) <= min(len(one & other) // 3, _MOST_DIFFERENT)


def is_widespread(collapsed: int, pages: int) -> bool:
    """Whether so many of a site's pages have collapsed that it is a wall, and not its way to say that they are gone."""
    if collapsed * 2 >= pages:
        return True
    return collapsed >= 3 and is_walled(collapsed, pages)


def is_walled(walls: int, pages: int) -> bool:
    """Whether a site is given up, with so many walls among the pages that were asked for."""
    return walls * 5 > pages or (walls >= _MANY and walls * 20 > pages)


def _opening(title: str | None, text: str) -> str:
    return f"{title or ''}\n{text[:300]}"


def _is_request_id(token: str) -> bool:
    return len(token) >= 7 and not token.isalpha() and not token.isdigit()
