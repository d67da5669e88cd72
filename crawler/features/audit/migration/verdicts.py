"""Say what is wrong with the new site's answer for one old page."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from crawler.core.states import Kind, State
from crawler.features.audit.migration.anchors import LinkedAnchors
from crawler.features.audit.migration.likeness import cosine, share_within, similarity
from crawler.features.audit.migration.matches import Matcher
from crawler.features.audit.migration.trails import StoredSite, Trail, place_of
from crawler.features.audit.schema import OUR_OWN_REASONS
from crawler.models import attempts
from crawler.models.pages import PageVersion
from crawler.rules.urls import is_web, site_name_of

# The share of the old page's weight that the new one has,
_WHOLLY_WITHIN = 0.8  # from which no other page can be a better place for it,
_LARGELY_WITHIN = 0.35  # and from which it is taken for an edit.
_SAME_TITLE = 0.6  # A page that is rewritten under a title so like its old one is still that page.
_BETTER_BY = 0.3  # Another page is the old one's successor if it is so much more like it.


class Untested(StrEnum):
    """Why an old page could not be judged, or not wholly. Each has a place for the number of such pages."""

    NOT_ASKED = "Old pages that the run has not asked for: {}. Let it finish, with no budget."
    SKIPPED = "Old pages whose new URLs were skipped: {}. `crawler why` says which rule did that."
    UNREAD = "Old pages whose new URLs could not be read: {}."
    ELSEWHERE = "Old pages that redirect out of the scope: {}. Crawl with --alias or --check-external for those."
    ANCHORS = "Old pages whose anchors could not be compared, for want of a body or its scripts: {}."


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


class Judge:
    """`home` is the trail of the new site's home page."""

    def __init__(
        self, old_site: StoredSite, new_site: StoredSite, matcher: Matcher, anchors: LinkedAnchors, home: Trail
    ) -> None:
        self._old_site = old_site
        self._new_site = new_site
        self._matcher = matcher
        self._anchors = anchors
        self._home = home

    def loss(self, old: OldPage, trail: Trail) -> Fault | None:
        """What keeps a visitor from reaching the old page's content, if anything is known to."""
        if not is_web(trail.final_url):
            return Fault("error", "it redirects to something that is no web address")
        if site_name_of(trail.final_url) in self._new_site.old_site_names:
            return Fault("old_host")
        row, page = trail.row, trail.page
        if trail.is_loop or (row and row.reason == "redirects"):
            return Fault("error", "it redirects in a loop, or too often")
        if row and row.state == State.FAILED and row.reason not in OUR_OWN_REASONS:
            failures = self._new_site.database.read(attempts.failures, [row.url_id], limit=1)
            return Fault("error", failures[0].detail if failures else row.reason)
        if not row or not page:
            return None

        if page.status in (404, 410):
            return Fault("missing")
        if page.status >= 300:
            return Fault("error", f"HTTP {page.status}")
        if row.kind == Kind.CHECK:  # Its body was not read.
            is_html_for_a_file = page.content_type == "text/html" and old.page.content_type != "text/html"
            return Fault("different", "it is a web page, and was a file") if is_html_for_a_file else None
        return self._wrong_content(old, trail, page)

    def flaws(self, old: OldPage, trail: Trail) -> Iterator[Fault | Untested]:
        """What is wrong with the way to a page that is not lost, or with that page."""
        temporary = [hop.how for hop in trail.hops if not hop.is_permanent]
        if temporary:
            yield Fault("temporary", f"by a {temporary[0]}")
        if len(trail.hops) > 1:
            yield Fault("chain", f"{len(trail.hops)} redirects, first to {trail.hops[0].url}")

        obstacle = self._obstacle_to_indexing(old, trail)
        if obstacle:
            yield Fault("not_indexable", obstacle)
        if not trail.page:
            yield _why_untested(trail)
        elif trail.row and trail.row.kind == Kind.PAGE:
            yield from self._lost_anchors(old, trail.final_url, trail.page)

    def _wrong_content(self, old: OldPage, trail: Trail, page: PageVersion) -> Fault | None:
        if old.page.page_fingerprint == page.page_fingerprint:
            return None
        if self._is_home(trail, page):
            return None if old.is_home or self._is_within(old, page) else Fault("home_page")
        if trail.row and self._new_site.is_soft_404(trail.row, page):
            return Fault("missing", "it answers 200, but with no such page")
        if old.is_home or self._is_successor(old, trail, page):
            return None
        return Fault("different", f"its title is {page.title!r}" if page.title else None)

    def _is_home(self, trail: Trail, page: PageVersion) -> bool:
        """Whether it ends at the home page, or is answered with that page's text."""
        if trail.hops and place_of(trail.final_url) in ("", place_of(self._home.final_url)):
            return True
        home = self._home.page
        return home is not None and bool(page.read_page_text()) and page.page_fingerprint == home.page_fingerprint

    def _is_within(self, old: OldPage, page: PageVersion) -> bool:
        return share_within(self._matcher.profile(old.url, old.page), page.read_page_text()) >= _WHOLLY_WITHIN

    def _is_successor(self, old: OldPage, trail: Trail, page: PageVersion) -> bool:
        """A page that has stayed at its path may be rewritten at will, as long as its text has not gone to another."""
        profile = self._matcher.profile(old.url, old.page)
        within = share_within(profile, page.read_page_text())
        if within >= _WHOLLY_WITHIN or not profile.text or page.read_meta().shell:
            return True

        new_profile = self._matcher.profile(trail.final_url, page)
        has_moved = place_of(trail.final_url) != place_of(trail.url)
        if has_moved and within < _LARGELY_WITHIN and cosine(profile.title, new_profile.title) < _SAME_TITLE:
            return False
        rival = self._matcher.best(profile)
        return not rival or rival.similarity < similarity(profile, new_profile) + _BETTER_BY

    def _obstacle_to_indexing(self, old: OldPage, trail: Trail) -> str | None:
        if old.page.read_meta().noindex:
            return None
        if trail.row and trail.row.reason == "robots":
            return "robots.txt forbids it"
        if not trail.page:
            return None
        if trail.page.read_meta().noindex:
            return "it says noindex"
        if self._old_site.other_canonical(old.url, old.page):
            return None

        canonical = self._new_site.canonical_of(trail.page)
        if canonical and site_name_of(canonical) in self._new_site.old_site_names:
            return f"its canonical URL is on the old site: {canonical}"
        if self._new_site.other_canonical(trail.final_url, trail.page):
            return f"its canonical URL is {canonical}"
        return None

    def _lost_anchors(self, old: OldPage, url: str, page: PageVersion) -> Iterator[Fault | Untested]:
        lost = self._anchors.lost(old.url, old.page, url, page)
        if lost is None:
            yield Untested.ANCHORS
            return
        for fragment in lost:
            yield Fault("lost_anchor", fragment=fragment)


def _why_untested(trail: Trail) -> Untested:
    row = trail.row
    if trail.hops and (not row or row.reason == "scope"):
        return Untested.ELSEWHERE
    if row and row.state == State.FAILED:
        return Untested.UNREAD
    if row and row.state == State.SKIPPED and row.reason not in ("unreached", "host_budget"):
        return Untested.SKIPPED
    return Untested.NOT_ASKED
