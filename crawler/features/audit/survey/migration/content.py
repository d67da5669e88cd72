"""Say whether the page that an old path leads to has the old page's content."""

import re
from typing import NamedTuple

from crawler.features.audit.survey.migration.coverage import Untested
from crawler.features.audit.survey.migration.likeness import Profile, cosine, share_within, similarity
from crawler.features.audit.survey.migration.matches import Matcher
from crawler.features.audit.survey.migration.trails import StoredSite, Trail, place_of
from crawler.features.audit.survey.shells import is_placeholder
from crawler.models.pages import PageVersion

# The share of the old page's weight that the new one has,
_WHOLLY_WITHIN = 0.8  # from which it may have been merged into that,
_LARGELY_WITHIN = 0.35  # and from which it is taken for an edit.
_SAME_TEXT = 0.75  # Under the old title, a text so like the old one needs no search for a better.
_SAME_TITLE = 0.6  # A page that is rewritten under a title so like its old one is still that page.
_BETTER_BY = 0.3  # Another page is the old one's successor if it is so much more like it.
_LANGUAGE_HOME = re.compile(r"/[a-z]{2}([-_][a-z]{2,4})?", re.IGNORECASE)
NO_SUCH_PAGE = "it answers 200, but with no such page"


class Fault(NamedTuple):
    """One thing that is wrong."""

    problem: str
    detail: str | None = None
    fragment: str | None = None


class OldPage(NamedTuple):
    """A page of the old site."""

    url: str
    page: PageVersion
    is_home: bool


class ContentJudge:
    """`home` is the trail of the new site's home page."""

    def __init__(self, old_site: StoredSite, new_site: StoredSite, matcher: Matcher, home: Trail) -> None:
        self._old_site = old_site
        self._new_site = new_site
        self._matcher = matcher
        self._home = home

    def judge(self, old: OldPage, trail: Trail, page: PageVersion) -> Fault | Untested | None:
        """None if the `page` at the end of the trail is the old one's successor."""
        if page.read_meta().soft_404 and not self._has_text_of_home(page):
            return Fault("missing", NO_SUCH_PAGE)
        if trail.hops and self.is_home(trail.final_url) and not old.is_home:
            return None if self._is_merged_into(old, trail, page) else Fault("home_page")
        if _needs_scripts(old.url, old.page) or _needs_scripts(trail.final_url, page):
            return Untested.SCRIPTS
        if old.page.page_fingerprint == page.page_fingerprint and self._has_old_title(old, page):
            return None

        fault = self._fault_in(old, trail, page)
        if fault and (self._old_site.may_hide_refresh(old.page) or self._new_site.may_hide_refresh(page)):
            return Untested.NO_BODY
        return fault

    def is_home(self, url: str) -> bool:
        return place_of(url) in ("", place_of(self._home.final_url))

    def _fault_in(self, old: OldPage, trail: Trail, page: PageVersion) -> Fault | None:
        if self._has_text_of_home(page) and page.read_page_text():
            return None if old.is_home or self._is_merged_into(old, trail, page) else Fault("home_page")
        if trail.row and self._new_site.is_soft_404(trail.row, page):
            return Fault("missing", NO_SUCH_PAGE)
        if old.is_home:
            return None
        return self._fault_by_likeness(old, trail, page)

    def _fault_by_likeness(self, old: OldPage, trail: Trail, page: PageVersion) -> Fault | None:
        """A page at its old path may be rewritten at will. Under its old title, it may be a list that has moved on."""
        has_old_title = self._has_old_title(old, page)
        if has_old_title and not trail.has_moved and self._matcher.title_words(old.page):
            return None
        profile = self._matcher.profile(old.url, old.page)
        new_profile = self._matcher.profile(trail.final_url, page)
        if has_old_title and cosine(profile.text, new_profile.text) >= _SAME_TEXT:
            return None

        if not _is_related(profile, new_profile, page):
            if trail.has_moved:
                return Fault("home_page") if _LANGUAGE_HOME.fullmatch(place_of(trail.final_url)) else _different(page)
            if trail.row and self._matcher.is_stock(trail.row, page):
                return Fault("missing", "it answers 200, but as other paths do")
        return _different(page) if self._is_elsewhere(old, profile, new_profile, page) else None

    def _is_merged_into(self, old: OldPage, trail: Trail, page: PageVersion) -> bool:
        if _needs_scripts(old.url, old.page):
            return False
        profile = self._matcher.profile(old.url, old.page)
        if share_within(profile, page.read_page_text()) < _WHOLLY_WITHIN:
            return False
        return not self._is_elsewhere(old, profile, self._matcher.profile(trail.final_url, page), page)

    def _is_elsewhere(self, old: OldPage, profile: Profile, new_profile: Profile, page: PageVersion) -> bool:
        """Whether another page of the new site is clearly the old one's successor."""
        rival = self._matcher.best(profile)
        if not rival:
            return False
        lead = rival.similarity - similarity(profile, new_profile)
        within = share_within(profile, page.read_page_text())
        within_rival = share_within(profile, rival.page.read_page_text())
        if lead >= _BETTER_BY:
            return within_rival >= min(within, _WHOLLY_WITHIN)

        # Siblings may differ in nothing but a name or a number, which their titles have.
        is_named_by_rival = self._has_old_title(old, rival.page) and not self._has_old_title(old, page)
        return is_named_by_rival and lead > 0 and round(within_rival, 2) >= round(within, 2)

    def _has_old_title(self, old: OldPage, page: PageVersion) -> bool:
        return self._matcher.title_words(old.page) <= self._matcher.title_words(page)

    def _has_text_of_home(self, page: PageVersion) -> bool:
        home = self._home.page
        return home is not None and page.page_fingerprint == home.page_fingerprint


def _is_related(profile: Profile, new_profile: Profile, page: PageVersion) -> bool:
    if not profile.text and not profile.title:  # Nothing can speak against it.
        return True
    if cosine(profile.title, new_profile.title) >= _SAME_TITLE:
        return True
    return share_within(profile, page.read_page_text()) >= _LARGELY_WITHIN


def _needs_scripts(url: str, page: PageVersion) -> bool:
    meta = page.read_meta()
    return meta.thin and not meta.rendered and is_placeholder(url, page.read_page_text())


def _different(page: PageVersion) -> Fault:
    return Fault("different", f"its title is {page.title!r}" if page.title else None)
