"""Say what is wrong with the new site's answer for one old page."""

from collections.abc import Iterator

from crawler.core.states import Kind, State
from crawler.features.audit.schema import OUR_OWN_REASONS
from crawler.features.audit.survey.migration.anchors import LinkedAnchors
from crawler.features.audit.survey.migration.content import NO_SUCH_PAGE, ContentJudge, Fault, OldPage
from crawler.features.audit.survey.migration.coverage import Untested
from crawler.features.audit.survey.migration.trails import StoredSite, Trail, place_of
from crawler.models import attempts
from crawler.models.pages import PageVersion
from crawler.rules.twins import moved_to
from crawler.rules.urls import is_web, origin_of, site_name_of


class Judge:
    """A page that is lost has that one fault. Any other may have several flaws."""

    def __init__(
        self, old_site: StoredSite, new_site: StoredSite, content: ContentJudge, anchors: LinkedAnchors
    ) -> None:
        self._old_site = old_site
        self._new_site = new_site
        self._content = content
        self._anchors = anchors

    def loss(self, old: OldPage, trail: Trail) -> Fault | Untested | None:
        """What keeps a visitor from reaching the old page's content, or why that cannot be known."""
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
            return self._why_no_answer(trail)

        if page.status in (404, 410):
            return Fault("missing")
        if page.status >= 300:
            return Fault("error", f"HTTP {page.status}")
        if row.kind == Kind.CHECK:
            return _fault_in_check(old, trail, page)
        return self._content.judge(old, trail, page)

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
        if trail.page and trail.row and trail.row.kind == Kind.PAGE:
            yield from self._lost_anchors(old, trail.final_url, trail.page)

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
        other = self._new_site.other_canonical(trail.final_url, trail.page)
        if other and not self._was_copy_of(old, other):
            return f"its canonical URL is {other}"
        return None

    def _was_copy_of(self, old: OldPage, new_url: str) -> bool:
        """Whether the old site had the same text at that URL's path."""
        original = self._old_site.follow(moved_to(new_url, origin_of(old.url)))
        if not original.page or place_of(original.final_url) == place_of(old.url):
            return False
        return original.page.page_fingerprint == old.page.page_fingerprint

    def _why_no_answer(self, trail: Trail) -> Untested:
        row = trail.row
        if trail.hops and (not row or row.reason == "scope"):
            is_own_site = site_name_of(trail.final_url) == site_name_of(trail.url)
            return Untested.NOT_FOLLOWED if is_own_site else Untested.ELSEWHERE
        if row and row.state == State.FAILED:
            return Untested.UNREAD
        if row and row.state == State.SKIPPED and row.reason not in ("unreached", "host_budget"):
            return Untested.SKIPPED
        site = self._new_site.site_at(origin_of(trail.final_url))
        return Untested.GIVEN_UP if site and site.blocked else Untested.NOT_ASKED

    def _lost_anchors(self, old: OldPage, url: str, page: PageVersion) -> Iterator[Fault | Untested]:
        lost = self._anchors.lost(old.url, old.page, url, page)
        if lost is None:
            yield Untested.ANCHORS
            return
        for fragment in lost:
            yield Fault("lost_anchor", fragment=fragment)


def _fault_in_check(old: OldPage, trail: Trail, page: PageVersion) -> Fault | None:
    """A file, or a page outside the scope. Its text was not read."""
    if page.content_type == "text/html" and old.page.content_type != "text/html":
        return Fault("different", "it is a web page, and was a file")
    if page.read_meta().soft_404:
        return Fault("missing", NO_SUCH_PAGE)
    if not place_of(trail.final_url) and not old.is_home and page.title != old.page.title:
        return Fault("home_page")
    return None
