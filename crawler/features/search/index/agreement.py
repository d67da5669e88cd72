"""Decide whether a page says only what the page that it names as canonical says, noise aside.

Dates, clocks and a page's own address are always noise. A box that rotates cannot be told from a product variant's own
sentence by its words, so the two URLs decide what else may be. That is only a guess, so such a page is kept in reserve.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from urllib.parse import parse_qsl, unquote

from crawler.features.search.index.listings import DedupRecord
from crawler.rules.template_lines import undated
from crawler.rules.urls import host_of, origin_of, path_of

# A page has no more noise than this share of its characters, nor than this number of them.
_NOISE_SHARE = 1 / 3
_MOST_NOISE = 600
_STAMP = 100  # Characters. Even the shortest page has room for a line with a date or its address.

# In a URL these ask for the same content in another form,
_FORMS = frozenset({"print", "printable", "printerfriendly", "amp"})
# and these words in a parameter's name say who is asking.
_VISITORS = frozenset(
    {"ref", "referer", "referrer", "source", "src", "from", "via", "utm", "campaign", "cmp", "aff", "affiliate"}
    | {"share", "trk", "track", "tracking", "session", "sessionid", "sid"}
)
_HOST_PREFIX = re.compile(r"^(?:www|m|amp)\.")
_FILE_ENDING = re.compile(r"(?:/index)?\.(?:html?|php|aspx?)$")
_URL_WORD = re.compile(r"[^\W_]+")
_PAGE_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,4}$")

_CLOCK = re.compile(r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?")
_PUNCTUATION = ".,:;!?()[]<>\"'“”‘’«»|/-–—·•›…\0"  # `undated` leaves the last in place of a date.


class Agreement(Enum):
    """How far a page says what its canonical page does."""

    FULL = auto()
    NEAR = auto()  # It has a few words of its own, which are likely to be noise.
    NONE = auto()


class _Relation(Enum):
    """What a page's URL says of it, beside its canonical URL."""

    VIEW = auto()  # It is the same page, for print or for another visitor. Any few lines may be noise.
    NUMBERED = auto()  # It may be a later page of a list, whose links are its content.
    OTHER = auto()  # A few links may be noise, such as breadcrumbs or related products.


@dataclass(frozen=True)
class PageText:
    """What is compared of a page."""

    url: str
    text: str  # All that is indexed: its title and description are its first lines.
    link_texts: Collection[str] = ()

    @cached_property
    def lines(self) -> set[str]:
        return set(self.text.split("\n"))


def agree_by_listings(page: DedupRecord, canonical: DedupRecord) -> Agreement | None:
    """The verdict, if it needs no texts. That is so for exact copies, and for a site that names one page everywhere."""
    if page.copy_key and page.copy_key == canonical.copy_key:
        return Agreement.FULL
    if page.title_hash != canonical.title_hash and _relation(page.url, canonical.url) != _Relation.VIEW:
        return Agreement.NONE
    return None


def agree_by_texts(page: PageText, canonical: PageText) -> Agreement:
    """What a search would lose if the canonical page were shown in place of this one."""
    differing = page.lines - canonical.lines
    if _length(differing) > max(_length(page.lines) / 2, _STAMP):
        return Agreement.NONE

    relation = _relation(page.url, canonical.url)
    is_excerpt = len(canonical.text) > 2 * len(page.text) + _STAMP  # As a post is of the home page that shows ten.
    if is_excerpt and relation != _Relation.VIEW:
        return Agreement.NONE

    # Only the lines that differ are cut into words, because the whole text would cost several times as much.
    title, _, _ = canonical.text.partition("\n")
    known_words = _words(" ".join([title, *(canonical.lines - page.lines)]))
    own_lines = [line for line in differing if not _lasting_words(line, page.url) <= known_words]
    if own_lines:
        return Agreement.NEAR if _may_be_noise(own_lines, page, relation, known_words) else Agreement.NONE

    # The number in its URL may choose a day, whose date is then its content.
    if relation == _Relation.NUMBERED and any(undated(line, previous="") for line in differing):
        return Agreement.NEAR
    return Agreement.FULL


def _may_be_noise(own_lines: list[str], page: PageText, relation: _Relation, known_words: set[str]) -> bool:
    if _length(own_lines) > min(_length(page.lines) * _NOISE_SHARE, _MOST_NOISE):
        return False
    if relation == _Relation.OTHER:
        known_words = known_words | _words(" ".join(page.link_texts))
        return all(_lasting_words(line, page.url) <= known_words for line in own_lines)
    return relation == _Relation.VIEW


def _lasting_words(line: str, url: str) -> set[str]:
    """The words of a page's line, less dates, clocks and the page's own address."""
    timeless = _CLOCK.sub(" ", undated(line, previous="") or line)
    path = unquote(path_of(url)).casefold().rstrip("/")
    return {word for word in _words(timeless) if not _is_address(word, path)}


def _is_address(word: str, path: str) -> bool:
    # A word has lost any slash at its start, and one that is a whole path of a single step is only a word.
    return bool(path) and ("/" in word or "?" in word) and path in f"/{unquote(word)}"


def _words(text: str) -> set[str]:
    """They are cut only at spaces, so that 1.5 is not 5.1, and C++ is not C#."""
    return {word.strip(_PUNCTUATION) for word in text.casefold().split()} - {""}


def _length(lines: Collection[str]) -> int:
    return sum(map(len, lines))


def _relation(url: str, canonical_url: str) -> _Relation:
    differences = _telling_parts(url) ^ _telling_parts(canonical_url)
    if not differences or (_is_other_form(url) and not _is_other_form(canonical_url)):
        return _Relation.VIEW
    if any(_PAGE_NUMBER.search(part) for part in differences):
        return _Relation.NUMBERED
    return _Relation.OTHER


def _is_other_form(url: str) -> bool:
    """Such a URL may have nothing else of its canonical one, as /print.php?id=7 has nothing of /teapot."""
    steps = _FILE_ENDING.sub("", path_of(url).lower()).split("/")
    return not _FORMS.isdisjoint(steps)


def _telling_parts(url: str) -> set[str]:
    """A URL's host, path and parameters, less what chooses no other content."""
    address, _, query = url.lower().partition("?")
    path_words = _URL_WORD.findall(_FILE_ENDING.sub("", path_of(address)))
    path = "/".join(word for word in path_words if word not in _FORMS)
    telling = {_HOST_PREFIX.sub("", host_of(origin_of(address))), f"/{path}"}
    for name, value in parse_qsl(query, keep_blank_values=True):
        is_form = name in _FORMS or value in _FORMS
        if not is_form and _VISITORS.isdisjoint(_URL_WORD.findall(name)):
            telling.add(f"{name}={value}")
    return telling
