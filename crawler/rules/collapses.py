"""Decide, at the end of a run, which of a site's doubtful pages are walls.

Yesterday /kettle and /toaster described two products, and today both say "Einen Moment bitte". Either alone could be
an edit. Together they have *collapsed*: pages that differed now show nearly one text, or redirect to one page.

So the doubtful pages, or suspects, are grouped by what they have turned into. A collapse is a wall if it looks like
one or takes in much of the site. Otherwise it is the site's way to say that those pages are gone: a soft 404.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from crawler.core.records import Gate
from crawler.rules import walls
from crawler.rules.searchable import is_too_many
from crawler.rules.urls import path_and_query, without_query

_MAX_COMPARED_GROUPS = 200  # That are searched for a near match. A wall is common, so it is among the first.
_FEW_PAGES = 4  # Beside a sign-in form there may be a page for lost passwords, and the terms.
_TEMPLATE_PAGES = 3  # Different pages with a form that show it to be part of the site's template.


class Verdict(Enum):
    """What a doubtful page turns out to be."""

    AS_ANSWERED = "as_answered"  # Its answer stands.
    SOFT_404 = "soft_404"
    LOCKED = walls.LOCKED  # It is only for those who sign in.
    WALL = walls.WALL


@dataclass(frozen=True)
class SiteFacts:
    """What the verdicts need to know of the site as a whole."""

    live_pages: int
    asked_pages: int  # In this run.
    catch_all: bytes | None  # The fingerprint of the text that it gives for any path.
    home: bytes | None  # The fingerprint of its seed's last good text.
    is_signed_in: bool  # A sign-in form then means that our own sign-in has lapsed.


@dataclass(frozen=True)
class Suspect:
    """A page that has lost its words or redirects for now, or a new one that looks like a gate."""

    url: str
    is_seed: bool
    is_given: bool  # It is a seed as the user wrote it, and not the target of a seed's redirect.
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
        """The words by which it is compared with other suspects."""
        title_and_text = f"{self.title or ''}\n{self.text}"
        if self.old_text is not None:
            return walls.outline(self.url, title_and_text, self.old_title)
        if self.gate == "interstitial" and self.shows_a_wall:
            return walls.outline(self.url, title_and_text, old_title=None)
        # A product's name echoes its address too, but a wall does not put that in its title.
        title = (self.title or "").replace(path_and_query(self.url), "")
        return walls.first_outline(self.url, self.text) | {title}

    @cached_property
    def old_outline(self) -> frozenset[str]:
        return walls.outline(self.url, self.old_text or "", self.old_title)

    @property
    def shows_a_wall(self) -> bool:
        """Whether it looks like a wall even with no other page to compare."""
        if self.gate != "interstitial":
            return self.gate is not None
        # This markup is not enough: a product has a bare form too, and a status page reloads itself.
        is_dead_end = self.is_hidden_shell and not self.links
        return walls.speaks_as_wall(self.title, self.text) or is_dead_end

    @property
    def keeps_its_title(self) -> bool:
        return bool(self.title) and self.title == self.old_title

    @property
    def is_real_sign_in_page(self) -> bool:
        """Whether it is the site's own sign-in page, which has a URL for every page that it can send one back to."""
        return self.old_text is None and walls.is_sign_in_url(self.url)

    @property
    def is_requested_sign_in_page(self) -> bool:
        """Whether the user gave the sign-in page itself as a seed."""
        return self.is_given and self.is_real_sign_in_page


@dataclass
class _Group:
    """Suspects that show nearly one text, or redirect to one page."""

    first: Suspect
    size: int = 0
    linked: int = 0  # A site that retires a page takes its links away too.
    has_own_titles: bool = False  # Its pages have kept titles that differ.
    has_seed: bool = False
    has_gate: bool = False
    has_collapsed: bool = False  # Some of its pages used to differ.

    def add(self, suspect: Suspect) -> None:
        self.size += 1
        if suspect.is_linked:
            self.linked += 1
        if suspect.keeps_its_title and self.first.keeps_its_title and suspect.title != self.first.title:
            self.has_own_titles = True
        if suspect.is_seed:
            self.has_seed = True
        if suspect.shows_a_wall or suspect.was_wall:
            self.has_gate = True
        if self.size > 1 and _used_to_differ(self.first, suspect):
            self.has_collapsed = True


class Collapses:
    """The suspects of one site, in groups. `add` them all, and then ask for the `verdict` on each."""

    def __init__(self, site: SiteFacts) -> None:
        self._site = site
        # Pages are grouped by the hash of their outlines. For known pages, several hashes may lead to one group.
        self._known_groups: dict[int, _Group] = {}
        self._new_groups: dict[int, _Group] = {}
        self._redirect_groups: dict[str, _Group] = {}  # By their target, less its query.
        self._compared_groups: list[_Group] = []  # Those of known pages that a near match may join.
        self._locked_pages = 0  # Known pages that have turned into sign-in forms.

    def add(self, suspect: Suspect) -> None:
        if suspect.redirect_to:
            target = without_query(suspect.redirect_to)
            self._redirect_groups.setdefault(target, _Group(suspect)).add(suspect)
        elif suspect.old_text is not None:
            self._add_known_page(suspect)
        elif suspect.gate and not suspect.is_real_sign_in_page:
            self._new_groups.setdefault(hash(suspect.outline), _Group(suspect)).add(suspect)

    def verdict(self, suspect: Suspect) -> Verdict:
        if suspect.redirect_to:
            target = without_query(suspect.redirect_to)
            return self._judge_redirects(self._redirect_groups[target])
        if suspect.old_text is None:
            return self._judge_new_page(suspect)
        return self._judge_known_page(suspect)

    def _add_known_page(self, suspect: Suspect) -> None:
        key = hash(suspect.outline)
        if key not in self._known_groups:
            self._known_groups[key] = self._similar_or_new_group(suspect)
        self._known_groups[key].add(suspect)
        if suspect.gate == "sign_in":
            self._locked_pages += 1

    def _similar_or_new_group(self, suspect: Suspect) -> _Group:
        for group in self._compared_groups:
            if walls.are_alike(group.first.outline, suspect.outline):
                return group
        group = _Group(suspect)
        if len(self._compared_groups) < _MAX_COMPARED_GROUPS:
            self._compared_groups.append(group)
        return group

    def _judge_redirects(self, group: _Group) -> Verdict:
        live_pages = self._site.live_pages
        first = group.first
        if first.leads_to_form or walls.names_sign_in(first.url, first.redirect_to or ""):
            is_whole_site = (group.has_seed and group.size > 1) or is_too_many(group.size, live_pages)
            return Verdict.WALL if is_whole_site else Verdict.LOCKED
        if group.has_collapsed and walls.is_widespread(group.linked, live_pages):
            return Verdict.WALL
        return Verdict.AS_ANSWERED

    def _judge_known_page(self, suspect: Suspect) -> Verdict:
        group = self._known_groups[hash(suspect.outline)]
        if suspect.gate == "sign_in" and not suspect.is_seed and not self._site.is_signed_in:
            return Verdict.WALL if self._are_too_many_locked() else Verdict.LOCKED
        if suspect.shows_a_wall or suspect.was_wall:
            return Verdict.WALL
        if self._is_common_edit(group):
            return Verdict.AS_ANSWERED
        if group.has_collapsed:
            return self._judge_collapsed_page(suspect, group)
        if suspect.fingerprint is None or self._is_catch_all(suspect):
            return Verdict.SOFT_404
        return Verdict.AS_ANSWERED

    def _are_too_many_locked(self) -> bool:
        live_pages = self._site.live_pages
        return self._locked_pages * 2 >= live_pages or is_too_many(self._locked_pages, live_pages)

    def _is_common_edit(self, group: _Group) -> bool:
        """Whether a minority of the site's pages have kept their titles above one new text, such as "Sold"."""
        return group.has_own_titles and not group.has_gate and group.size * 2 < self._site.live_pages

    def _judge_collapsed_page(self, suspect: Suspect, group: _Group) -> Verdict:
        shows_home_page = suspect.fingerprint is not None and suspect.fingerprint == self._site.home
        if shows_home_page:
            return Verdict.SOFT_404
        if group.has_gate or walls.is_widespread(group.linked, self._site.live_pages):
            return Verdict.WALL
        return Verdict.SOFT_404

    def _judge_new_page(self, suspect: Suspect) -> Verdict:
        if self._is_target_of_wall(suspect) or self._is_gated_seed(suspect):
            return Verdict.WALL

        is_sign_in_form = suspect.gate == "sign_in"
        group = self._new_groups.get(hash(suspect.outline))
        if group and group.has_collapsed and not suspect.is_real_sign_in_page:
            if self._walls_off_site(suspect, group):
                return Verdict.WALL
            if is_sign_in_form:
                return Verdict.LOCKED

        if is_sign_in_form and suspect.was_wall and not suspect.is_requested_sign_in_page:
            return Verdict.LOCKED
        return Verdict.SOFT_404 if self._is_catch_all(suspect) else Verdict.AS_ANSWERED

    def _is_target_of_wall(self, suspect: Suspect) -> bool:
        """Whether it is the wall to which other pages redirect."""
        redirects = self._redirect_groups.get(without_query(suspect.url))
        if redirects is None:
            return False
        return suspect.was_wall or self._judge_redirects(redirects) is Verdict.WALL

    def _is_gated_seed(self, suspect: Suspect) -> bool:
        """Whether it is a seed that shows a wall, on a site that has little else."""
        if not suspect.is_seed or not suspect.shows_a_wall or suspect.is_requested_sign_in_page:
            return False
        has_little_else = max(suspect.links, self._site.live_pages) <= _FEW_PAGES
        return has_little_else and not self._is_in_template(suspect.gate)

    def _is_in_template(self, gate: Gate | None) -> bool:
        """Whether several pages besides the seeds have this kind of form, each with its own text."""
        groups = [group for group in self._new_groups.values() if group.first.gate == gate and not group.has_seed]
        return len(groups) >= _TEMPLATE_PAGES

    def _walls_off_site(self, suspect: Suspect, group: _Group) -> bool:
        """Whether a group of new pages is most of the site, and not merely its part for members."""
        has_public_part = self._site.live_pages > _FEW_PAGES and not self._site.is_signed_in
        is_for_members = suspect.gate == "sign_in" and has_public_part
        return group.size * 2 > self._site.asked_pages and not is_for_members

    def _is_catch_all(self, suspect: Suspect) -> bool:
        return not suspect.is_seed and suspect.fingerprint is not None and suspect.fingerprint == self._site.catch_all


def _used_to_differ(one: Suspect, other: Suspect) -> bool:
    """Whether two pages that now show the same were different before. New pages are taken to have been."""
    if one.old_text is None:
        return True
    if one.old_text == other.old_text:
        return False
    # Products that keep their titles, and all go from "in stock" to "sold out", have not collapsed.
    return not other.keeps_its_title or not walls.are_alike(one.old_outline, other.old_outline)
