"""Group one site's doubtful pages by what they have turned into, and give each its verdict."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from crawler.core.records import Gate
from crawler.rules import walls
from crawler.rules.searchable import is_too_many
from crawler.rules.urls import path_and_query

_COMPARED = 200  # Groups that are searched for a near match. A wall is common, so it is among the first.
_FEW_PAGES = 4  # Beside a sign-in form there may be a page for lost passwords, and the terms.


class Verdict(Enum):
    AS_ANSWERED = "as_answered"
    SOFT_404 = "soft_404"
    LOCKED = walls.LOCKED
    WALL = walls.WALL


@dataclass(frozen=True)
class SiteFacts:
    """What the verdicts need to know of the site as a whole."""

    live_pages: int
    asked_pages: int  # In this run.
    catch_all: bytes | None
    home: bytes | None  # The fingerprint of its seed's last good text.
    is_signed_in: bool  # A sign-in form then means that our own sign-in has lapsed.


@dataclass(frozen=True)
class Suspect:
    """A page that has lost its words or redirects for now, or a new one that looks like a gate."""

    url: str
    is_seed: bool
    is_given: bool  # It is a seed as the user wrote it, and not one's target.
    is_linked: bool  # A link or a sitemap led to it in this run.
    title: str | None
    text: str
    fingerprint: bytes | None
    gate: Gate | None
    links: int  # To other pages of its site.
    is_hidden_shell: bool  # It has scripts and little else, and asks not to be indexed.
    was_wall: bool  # An earlier run found this text to be one.
    redirect_to: str | None
    leads_to_form: bool  # What it redirects to is a sign-in form.
    old_title: str | None
    old_text: str | None  # None if the page has no good version.

    @cached_property
    def outline(self) -> frozenset[str]:
        words = f"{self.title or ''}\n{self.text}"
        if self.old_text is not None:
            return walls.outline(self.url, words, self.old_title)
        if self.gate == "interstitial" and self.shows_a_wall:
            return walls.outline(self.url, words, None)
        # A product's name echoes its address too, but a wall does not put that in its title.
        title = (self.title or "").replace(path_and_query(self.url), "")
        return walls.first_outline(self.url, self.text) | {title}

    @cached_property
    def old_outline(self) -> frozenset[str]:
        return walls.outline(self.url, self.old_text or "", self.old_title)

    @property
    def shows_a_wall(self) -> bool:
        """Whether it does so by itself. A product has a bare form too, and a status page reloads itself."""
        if self.gate == "interstitial":
            return walls.speaks_as_wall(self.title, self.text) or (self.is_hidden_shell and not self.links)
        return self.gate is not None

    @property
    def keeps_its_name(self) -> bool:
        return bool(self.title) and self.title == self.old_title

    @property
    def is_real_sign_in_page(self) -> bool:
        """Many addresses may lead to it, each with its own way back."""
        return self.old_text is None and walls.is_sign_in_url(self.url)


@dataclass
class _Group:
    first: Suspect
    size: int = 0
    linked: int = 0  # A site that retires a page takes its links away too.
    has_own_titles: bool = False  # Its pages have kept titles that differ.
    has_seed: bool = False
    has_gate: bool = False
    has_collapsed: bool = False  # Some of its pages used to differ.

    def add(self, suspect: Suspect) -> None:
        self.size += 1
        self.linked += suspect.is_linked
        self.has_own_titles |= (
            suspect.keeps_its_name and self.first.keeps_its_name and suspect.title != self.first.title
        )
        self.has_seed |= suspect.is_seed
        self.has_gate |= suspect.shows_a_wall or suspect.was_wall
        self.has_collapsed |= self.size > 1 and _used_to_differ(self.first, suspect)


class Collapses:
    """Add every suspect of the site, and then ask for the verdicts."""

    def __init__(self, site: SiteFacts) -> None:
        self._site = site
        self._of_known: dict[int, _Group] = {}  # By the hash of an outline. Several may lead to one group.
        self._compared: list[_Group] = []
        self._of_new: dict[int, _Group] = {}
        self._of_redirects: dict[str, _Group] = {}
        self._locked = 0  # Known pages that have turned into sign-in forms.

    def add(self, suspect: Suspect) -> None:
        if suspect.redirect_to:
            group = self._of_redirects.setdefault(_without_query(suspect.redirect_to), _Group(suspect))
        elif suspect.old_text is not None:
            group = self._group_of_known(suspect)
            self._locked += suspect.gate == "sign_in"
        elif suspect.gate and not suspect.is_real_sign_in_page:
            group = self._of_new.setdefault(hash(suspect.outline), _Group(suspect))
        else:
            return
        group.add(suspect)

    def verdict(self, suspect: Suspect) -> Verdict:
        if suspect.redirect_to:
            return self._of_redirect(self._of_redirects[_without_query(suspect.redirect_to)])
        if suspect.old_text is None:
            return self._of_new_page(suspect)
        return self._of_known_page(suspect, self._of_known[hash(suspect.outline)])

    def _group_of_known(self, suspect: Suspect) -> _Group:
        mark = hash(suspect.outline)
        if mark not in self._of_known:
            alike = (each for each in self._compared if walls.are_alike(each.first.outline, suspect.outline))
            group = self._of_known[mark] = next(alike, None) or _Group(suspect)
            if not group.size and len(self._compared) < _COMPARED:
                self._compared.append(group)
        return self._of_known[mark]

    def _of_redirect(self, group: _Group) -> Verdict:
        live_pages = self._site.live_pages
        if group.first.leads_to_form or walls.names_sign_in(group.first.url, group.first.redirect_to or ""):
            is_whole_site = (group.has_seed and group.size > 1) or is_too_many(group.size, live_pages)
            return Verdict.WALL if is_whole_site else Verdict.LOCKED
        if group.has_collapsed and walls.is_widespread(group.linked, live_pages):
            return Verdict.WALL
        return Verdict.AS_ANSWERED

    def _of_known_page(self, suspect: Suspect, group: _Group) -> Verdict:
        live_pages = self._site.live_pages
        if suspect.gate == "sign_in" and not suspect.is_seed and not self._site.is_signed_in:
            return Verdict.WALL if self._are_too_many_locked() else Verdict.LOCKED
        if suspect.shows_a_wall or suspect.was_wall:
            return Verdict.WALL
        if group.has_own_titles and not group.has_gate and group.size * 2 < live_pages:  # Such as "Sold".
            return Verdict.AS_ANSWERED
        is_home = suspect.fingerprint is not None and suspect.fingerprint == self._site.home
        if group.has_collapsed and not is_home:
            is_wall = group.has_gate or walls.is_widespread(group.linked, live_pages)
            return Verdict.WALL if is_wall else Verdict.SOFT_404
        if group.has_collapsed or suspect.fingerprint is None or self._is_catch_all(suspect):
            return Verdict.SOFT_404
        return Verdict.AS_ANSWERED

    def _are_too_many_locked(self) -> bool:
        live_pages = self._site.live_pages
        return self._locked * 2 >= live_pages or is_too_many(self._locked, live_pages)

    def _of_new_page(self, suspect: Suspect) -> Verdict:
        redirects = self._of_redirects.get(_without_query(suspect.url))
        if redirects and (suspect.was_wall or self._of_redirect(redirects) is Verdict.WALL):
            return Verdict.WALL
        is_meant = suspect.is_given and suspect.is_real_sign_in_page
        has_little_else = max(suspect.links, self._site.live_pages) <= _FEW_PAGES
        is_lone_gate = suspect.shows_a_wall and suspect.is_seed and has_little_else and not is_meant
        if is_lone_gate and not self._is_on_any_page(suspect):
            return Verdict.WALL
        group = self._of_new.get(hash(suspect.outline))
        if group and group.has_collapsed and not suspect.is_real_sign_in_page:
            has_public_part = self._site.live_pages > _FEW_PAGES and not self._site.is_signed_in
            is_for_members = suspect.gate == "sign_in" and has_public_part
            if group.size * 2 > self._site.asked_pages and not is_for_members:
                return Verdict.WALL
            if suspect.gate == "sign_in":
                return Verdict.LOCKED
        if suspect.gate == "sign_in" and suspect.was_wall and not is_meant:
            return Verdict.LOCKED
        return Verdict.SOFT_404 if self._is_catch_all(suspect) else Verdict.AS_ANSWERED

    def _is_on_any_page(self, suspect: Suspect) -> bool:
        """Whether its form is part of the site's template: several other pages have one, each with its own text."""
        others = [group for group in self._of_new.values() if group.first.gate == suspect.gate and not group.has_seed]
        return len(others) > 2

    def _is_catch_all(self, suspect: Suspect) -> bool:
        return not suspect.is_seed and suspect.fingerprint is not None and suspect.fingerprint == self._site.catch_all


def _used_to_differ(one: Suspect, other: Suspect) -> bool:
    """Products that keep their names, and all go from "in stock" to "sold out", have not collapsed."""
    if one.old_text is None:
        return True
    if one.old_text == other.old_text:
        return False
    return not other.keeps_its_name or not walls.are_alike(one.old_outline, other.old_outline)


def _without_query(url: str) -> str:
    return url.partition("?")[0]
