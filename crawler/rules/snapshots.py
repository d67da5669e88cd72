"""Judge whether a watched or scraped page is a wall.

A watch of /kettle finds "Sold out" one day and "Bitte warten" the next. The first is the change that it waits for, and
the second is a wall. There is no run at whose end `collapses` could tell them apart.

So a page is judged in steps. Its markup and its last good snapshot may show a wall at once (`is_marked_as_wall`).
Otherwise, if it has lost its words, it `is_in_doubt`, and the caller sets it beside other pages of its site to see
whether they `have_collapsed` into one text.
"""

import re

from msgspec import Struct

from crawler.core.records import Gate
from crawler.rules import walls
from crawler.rules.urls import path_of

# A status is a text such as "Out of stock". Bytes are counted too, as some scripts put no spaces between words.
_STATUS_WORDS = 3
_STATUS_BYTES = 24
_BRIEF_WORDS = 8
_BRIEF_BYTES = 64
_MAX_SHELL_LENGTH = 120  # Characters with which an application asks for JavaScript.
_SIGN_IN_PATH = re.compile(r"log[-_]?[io]n|sign[-_]?[io]n|anmeld|connexion", re.IGNORECASE)


class PageSnapshot(Struct, frozen=True, omit_defaults=True):
    """What a URL showed at one time."""

    url: str  # As it was asked for.
    final_url: str  # After any redirects.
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
    if now.gate == "challenge":
        was_accepted_by_user = before is not None and before.gate == "challenge"
        return not was_accepted_by_user
    if not now.is_html:
        return False
    if before is None:
        return _is_wall_at_first_sight(now)
    return has_lost_its_words(turn) and _has_turned_into_wall(before, now)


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
    """Whether so much of what the page said has gone that a wall may have taken its place."""
    before = turn.before
    now = turn.now
    if before is None:
        return False
    if not before.is_html:
        return now.is_html
    if not walls.words_of(before.text):  # It had only figures, or nothing.
        return before.text != now.text and _tokens(before).isdisjoint(_tokens(now))
    return walls.has_lost_its_words(before.text, now.text)


def have_collapsed(one: Transition, other: Transition) -> bool:
    """Whether two pages that should differ show nearly one text."""
    if one.now.url == other.now.url or not show_the_same(one, other):
        return False
    if one.before and other.before:
        return _have_lost_their_difference(one, other, one.before, other.before)
    if _is_status(one) or _may_be_one_page(one.now, other.now):
        return False
    if one.before or other.before:
        return not _keeps_its_name(one, other) and not _keeps_its_name(other, one)
    return _show_the_same_gate(one.now, other.now)


def show_the_same(one: Transition, other: Transition) -> bool:
    """Whether two pages now show nearly one text, apart from their own names."""
    return walls.are_alike(_outline(one), _outline(other))


def describe(wall: PageSnapshot) -> str:
    """Why a page that is a wall has failed, in words for the user."""
    gate = wall.gate
    if gate is None and _redirects_to_sign_in(wall):
        gate = "sign_in"
    return f"it is behind a wall: {walls.DESCRIPTIONS[gate]}"


def _is_wall_at_first_sight(page: PageSnapshot) -> bool:
    if page.gate == "interstitial":
        return _speaks_as_wall(page) or _redirects_to_sign_in(page)
    if page.gate != "sign_in":
        return False
    if _was_redirected(page):
        return not _is_named_sign_in(page)
    return not page.signs_in_here and not walls.is_sign_in_url(page.url)


def _has_turned_into_wall(before: PageSnapshot, now: PageSnapshot) -> bool:
    """Whether a page that has lost its words has also gained a sign of a wall."""
    if _redirects_to_sign_in(now) and not _redirects_to_sign_in(before):
        return True
    if now.gate == "sign_in":
        return before.gate != "sign_in" and not _is_named_sign_in(now)
    if now.gate != "interstitial":
        return False
    if _speaks_as_wall(now) and not _speaks_as_wall(before):
        return True
    # A product that is back in stock gains a bare form too, but its title still begins with its name.
    is_renamed = _first_word_of_title(before) != _first_word_of_title(now)
    return before.gate != "interstitial" and is_renamed and not _is_brief(before)


def _have_lost_their_difference(
    one: Transition, other: Transition, one_before: PageSnapshot, other_before: PageSnapshot
) -> bool:
    """Whether two pages that now show the same used to differ in a way that is gone."""
    if _tokens(one_before) == _tokens(other_before) or one_before.final_url == other_before.final_url:
        return False
    if not _keeps_its_name(one, other) or not _keeps_its_name(other, one):
        return True

    # Each still has its own name or price. A paywall leaves that much, and so does "Sold out".
    if _is_status(one):
        return False
    old_outline = walls.outline(one_before.url, one_before.text, one_before.title)
    other_old_outline = walls.outline(other_before.url, other_before.text, other_before.title)
    return not walls.are_alike(old_outline, other_old_outline)


def _may_be_one_page(one: PageSnapshot, other: PageSnapshot) -> bool:
    """Whether they have the same path, or one has moved to the other."""
    return _path(one.url) == _path(other.url) or one.final_url == other.url or other.final_url == one.url


def _keeps_its_name(page: Transition, other: Transition) -> bool:
    """Whether some of what the page used to say still tells it from the other."""
    if page.before is None:
        return False
    kept = _tokens(page.before) & _tokens(page.now)
    return bool(kept - _tokens(other.now))


def _show_the_same_gate(one: PageSnapshot, other: PageSnapshot) -> bool:
    """Whether two pages with no past are one gate. Products may differ in a single figure, so all must match."""
    if not one.gate or one.gate != other.gate or one.title != other.title:
        return False
    if walls.is_sign_in_url(one.url) and walls.is_sign_in_url(other.url):
        return False
    return walls.first_outline(one.url, one.text) == walls.first_outline(other.url, other.text)


def _was_redirected(page: PageSnapshot) -> bool:
    """Whether it ended at another path."""
    return _path(page.url) != _path(page.final_url)


def _redirects_to_sign_in(page: PageSnapshot) -> bool:
    if not _was_redirected(page) or _is_named_sign_in(page):
        return False
    return walls.sign_in_page(page.url, page.final_url) is not None


def _is_named_sign_in(page: PageSnapshot) -> bool:
    """Whether a sign-in page was asked for. Unlike `is_sign_in_url`, it takes neither /account nor ?next= for one."""
    return _SIGN_IN_PATH.search(_path(page.url)) is not None


def _speaks_as_wall(page: PageSnapshot) -> bool:
    return walls.speaks_as_wall(page.title, page.text)


def _is_status(page: Transition) -> bool:
    """Whether it now says no more than "Down", "Sold out" or a figure."""
    words = _outline(page)
    return bool(page.now.text) and len(words) <= _STATUS_WORDS and _size_in_bytes(words) <= _STATUS_BYTES


def _is_brief(page: PageSnapshot) -> bool:
    words = walls.words_of(page.text)
    return len(words) <= _BRIEF_WORDS and _size_in_bytes(words) <= _BRIEF_BYTES


def _is_shell(page: PageSnapshot) -> bool:
    return page.has_scripts and len(page.text) < _MAX_SHELL_LENGTH


def _outline(page: Transition) -> frozenset[str]:
    old_title = page.before.title if page.before else None
    return walls.outline(page.now.url, page.now.text, old_title)


def _first_word_of_title(page: PageSnapshot) -> str | None:
    words = walls.tokens_of(page.title or "")
    return words[0] if words else None


def _tokens(page: PageSnapshot) -> set[str]:
    return set(walls.tokens_of(f"{page.title or ''} {page.text}"))


def _size_in_bytes(words: frozenset[str]) -> int:
    return len("".join(words).encode())


def _path(url: str) -> str:
    return path_of(url).rstrip("/")
