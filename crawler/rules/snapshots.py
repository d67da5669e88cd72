"""Judge whether a watched or scraped page is a wall: by its markup, by its past, and beside its site's other pages."""

import re

from msgspec import Struct

from crawler.core.records import Gate
from crawler.rules import walls
from crawler.rules.urls import path_and_query

_STATUS_WORDS = 3  # As many as "Out of stock" has.
_STATUS_BYTES = 24  # Some scripts put no spaces between words.
_BRIEF_WORDS = 8
_BRIEF_BYTES = 64
_LONGEST_SHELL = 120  # Characters with which an application asks for JavaScript.
_SIGN_IN_PATH = re.compile(r"(?i)log[-_]?[io]n|sign[-_]?[io]n|anmeld|connexion")


class PageSnapshot(Struct, frozen=True, omit_defaults=True):
    """What a URL showed at one time."""

    url: str  # As it was asked for.
    final_url: str
    text: str  # Its beginning, if it is long.
    title: str | None = None
    gate: Gate | None = None
    is_html: bool = True
    has_scripts: bool = False
    signs_in_here: bool = False  # Its sign-in form names this very page as its action.


class Transition(Struct, frozen=True, omit_defaults=True):
    """What a URL shows now, beside the last that it showed and was believed."""

    before: PageSnapshot | None
    now: PageSnapshot


def is_marked_as_wall(turn: Transition) -> bool:
    """Whether this page alone shows that it is a wall."""
    before = turn.before
    now = turn.now
    if before and before.gate == now.gate == "challenge":  # The user has accepted it.
        return False
    if now.gate == "challenge":
        return True
    if not now.is_html:
        return False
    if before is None:
        return _is_wall_at_first_sight(now)
    if not has_lost_its_words(turn):
        return False
    if _leads_to_sign_in(now) and not _leads_to_sign_in(before):
        return True
    if now.gate == "sign_in":
        return before.gate != "sign_in" and not _is_named_sign_in(now)
    if now.gate != "interstitial":
        return False
    if _speaks_as_wall(now) and not _speaks_as_wall(before):
        return True
    # A product that is back in stock gains a bare form too, but its title still begins with its name.
    return before.gate != now.gate and _first_word(before) != _first_word(now) and not _is_brief(before)


def is_in_doubt(turn: Transition) -> bool:
    """Whether only the site's other pages can show that it is no wall."""
    if not turn.now.is_html:
        return False
    if turn.before is None:
        return turn.now.gate is not None and not _is_shell(turn.now) and not _is_status(turn)
    if _is_status(turn) and _is_brief(turn.before):
        return False
    return has_lost_its_words(turn)


def has_lost_its_words(turn: Transition) -> bool:
    before = turn.before
    if before is None:
        return False
    if not before.is_html:
        return turn.now.is_html
    if not walls.words_of(before.text):  # It had only figures, or nothing.
        return not _tokens(before) & _tokens(turn.now) and before.text != turn.now.text
    return walls.has_lost_its_words(before.text, turn.now.text)


def have_collapsed(one: Transition, other: Transition) -> bool:
    """Whether two pages that should differ show nearly one text."""
    if one.now.url == other.now.url or not show_the_same(one, other):
        return False
    if one.before and other.before:
        return _have_lost_their_difference(one, other, one.before, other.before)
    if _is_status(one) or _path(one.now.url) == _path(other.now.url):
        return False
    if one.now.final_url == other.now.url or other.now.final_url == one.now.url:  # One has moved to the other.
        return False
    if one.before or other.before:
        return not _keeps_its_name(one, other) and not _keeps_its_name(other, one)
    return _are_gated_twins(one.now, other.now)


def show_the_same(one: Transition, other: Transition) -> bool:
    return walls.are_alike(_outline(one), _outline(other))


def describe(wall: PageSnapshot) -> str:
    gate = wall.gate
    if gate is None and _leads_to_sign_in(wall):
        gate = "sign_in"
    return f"it is behind a wall: {walls.DESCRIPTIONS[gate]}"


def _is_wall_at_first_sight(now: PageSnapshot) -> bool:
    if now.gate == "interstitial":
        return _speaks_as_wall(now) or _leads_to_sign_in(now)
    if now.gate != "sign_in":
        return False
    if _path(now.url) != _path(now.final_url):
        return not _is_named_sign_in(now)
    return not now.signs_in_here and not walls.is_sign_in_url(now.url)


def _have_lost_their_difference(one: Transition, other: Transition, was: PageSnapshot, other_was: PageSnapshot) -> bool:
    difference = _tokens(was) ^ _tokens(other_was)
    if not difference or was.final_url == other_was.final_url:
        return False
    if not (_keeps_its_name(one, other) and _keeps_its_name(other, one)):
        return True
    # Each still has its own name or price. A paywall leaves that much, and so does "Sold out".
    if _is_status(one):
        return False
    return not walls.are_alike(_outline(Transition(was, was)), _outline(Transition(other_was, other_was)))


def _keeps_its_name(turn: Transition, other: Transition) -> bool:
    """Whether some of what it used to say still tells it from the other."""
    if turn.before is None:
        return False
    kept = _tokens(turn.before) & _tokens(turn.now)
    return bool(kept - _tokens(other.now))


def _are_gated_twins(one: PageSnapshot, other: PageSnapshot) -> bool:
    """Two products may differ in one figure, so pages with no past must match in full."""
    if not one.gate or one.gate != other.gate or one.title != other.title:
        return False
    if walls.is_sign_in_url(one.url) and walls.is_sign_in_url(other.url):
        return False
    return walls.first_outline(one.url, one.text) == walls.first_outline(other.url, other.text)


def _leads_to_sign_in(page: PageSnapshot) -> bool:
    if _path(page.url) == _path(page.final_url) or _is_named_sign_in(page):
        return False
    return walls.sign_in_page(page.url, page.final_url) is not None


def _is_named_sign_in(page: PageSnapshot) -> bool:
    """Stricter than `is_sign_in_url`, which also takes /account and any address with a way back."""
    return _SIGN_IN_PATH.search(_path(page.url)) is not None


def _speaks_as_wall(page: PageSnapshot) -> bool:
    return walls.speaks_as_wall(page.title, page.text)


def _is_status(turn: Transition) -> bool:
    """Whether it says no more than "Down", "Sold out" or a figure."""
    words = _outline(turn)
    return bool(turn.now.text) and len(words) <= _STATUS_WORDS and _size(words) <= _STATUS_BYTES


def _is_brief(page: PageSnapshot) -> bool:
    words = walls.words_of(page.text)
    return len(words) <= _BRIEF_WORDS and _size(words) <= _BRIEF_BYTES


def _is_shell(page: PageSnapshot) -> bool:
    return page.has_scripts and len(page.text) < _LONGEST_SHELL


def _outline(turn: Transition) -> frozenset[str]:
    old_title = turn.before.title if turn.before else None
    return walls.outline(turn.now.url, turn.now.text, old_title)


def _first_word(page: PageSnapshot) -> list[str]:
    """Of its title, if it has one."""
    return walls.tokens_of(page.title or "")[:1]


def _tokens(page: PageSnapshot) -> set[str]:
    return set(walls.tokens_of(f"{page.title or ''} {page.text}"))


def _size(words: frozenset[str]) -> int:
    return len("".join(words).encode())


def _path(url: str) -> str:
    return path_and_query(url).partition("?")[0].rstrip("/")
