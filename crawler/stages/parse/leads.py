"""What a batch's answers lead to: links, redirects, sitemaps, feeds, checks and assets."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from crawler.core.headers import Headers
from crawler.core.records import Content, Entry, Link, Meta, Offer, Row, Via
from crawler.core.states import Kind, Seeded
from crawler.models import sites
from crawler.models.pages import Page
from crawler.models.sites import Site
from crawler.rules import redirects, robots, traps
from crawler.rules.addresses import grant_of
from crawler.rules.links import followed
from crawler.rules.urls import as_requested, is_web, resolve
from crawler.stages.context import Context
from crawler.stages.interpreting import redirect_limit
from crawler.stages.offering import Offering, robots_offer
from crawler.stages.parse import checking, seeding
from crawler.stages.view import View


class Leads:
    def __init__(self, context: Context, view: View, known: Mapping[int, Site]) -> None:
        self._context, self._view, self._sites = context, view, known
        self.offering = Offering(context, view)
        self.trap_scores: defaultdict[str, float] = defaultdict(float)

    def of_page(self, entry: Entry, mark: bytes | None, meta: Meta, content: Content, media_type: str | None) -> None:
        row, view = entry.row, self._view
        for kind, urls in checking.needed(view.options, content, is_single=bool(view.run.single)):
            self.offering.need(urls, Offer("", kind, parent=row.ref, grant=grant_of(entry.address)))
        if view.run.single:
            return
        if row.depth == 0:
            self._offer_sitemaps_of_seed(entry)
        if row.depth == 0 and not mark and "xml" in (media_type or ""):  # The seed is a feed.
            self.offering.insist(Offer(row.url, Kind.SITEMAP, grant=grant_of(entry.address)))
        for feed in meta.feeds if row.depth == 0 and view.options.refresh else ():
            self.offering.insist(Offer(view.normalise(feed), Kind.SITEMAP, grant=grant_of(entry.address)))
        if mark:
            self._follow(entry, content.text, mark, [] if meta.nofollow and view.options.robots else content.links)
        if content.more:  # The user has asked for these, so they are never taken for a trap.
            depth = None if row.depth is None else row.depth + 1
            self.offering.link(content.more, Offer("", Kind.PAGE, depth, row.ref, grant=grant_of(entry.address)))

    def of_redirect(self, entry: Entry, target: str, headers: Headers) -> bool:
        """False for a loop, or too long a chain."""
        row, view = entry.row, self._view
        limit = redirect_limit(view.options, row.kind)
        if not (hop := redirects.hop(row, target, bool(headers.all("set-cookie")), self.normaliser(row), limit)):
            return False
        url, via, is_back = hop
        again = is_back or (row.kind == Kind.ROBOTS and view.options.robots)
        offer = Offer(url, row.kind, row.depth, row.ref, row.barren, via, grant_of(entry.address), again)
        if row.depth == 0:
            seeding.move_scope(self._context, view, self._sites[row.ref.site], row.url, offer)
        if row.kind not in checking.TESTED or view.admission.may_test(url):
            self.offering.insist(offer)
        return True

    def of_asset(self, entry: Entry, answer: Page) -> None:
        """A style sheet needs assets of its own."""
        row, nesting = entry.row, entry.row.via.nesting if entry.row.via else 0
        if nesting < checking.MOST_NESTING and (content := answer.read_content()):
            like = Offer("", Kind.ASSET, parent=row.ref, via=Via(nesting=nesting + 1), grant=grant_of(entry.address))
            self.offering.need((link.url for link in content.embeds), like)

    def of_robots(self, entry: Entry, site_id: int, rules: bytes) -> None:
        site, options = self._sites[site_id], self._view.options
        if not options.robots or (options.scope == "domain" and site.seeded == Seeded.NO):
            self._offer_sitemaps(entry, site.origin, rules)

    def normaliser(self, row: Row) -> Callable[[str], str]:
        return as_requested if row.kind == Kind.ASSET else self._view.normalise

    def _follow(self, entry: Entry, text: str, mark: bytes, links: list[Link]) -> None:
        row, barren, via = entry.row, 0, None
        if self._view.options.traps:
            pattern, whole_site = traps.pattern_of(row.url), traps.site_pattern(row.url)
            if self._view.novelty.is_fresh(row.url, text, mark):
                # A listing with nothing new of its own is no trap if it leads to pages that have.
                for credited in {pattern, whole_site, (row.via and row.via.pattern) or pattern}:
                    self.trap_scores[credited] -= traps.CREDIT
            else:
                barren, via = row.barren + 1, Via(pattern=pattern)
                weight = traps.weight(row.url, row.barren, self._sites[row.ref.site].catch_all is not None)
                self.trap_scores[pattern] += weight
                self.trap_scores[whole_site] += weight
        depth = None if row.depth is None else row.depth + 1
        self.offering.link(followed(links), Offer("", Kind.PAGE, depth, row.ref, barren, via, grant_of(entry.address)))

    def _offer_sitemaps_of_seed(self, entry: Entry) -> None:
        """Only a seed that gave a page has its sitemaps read: one that redirects or is refused needs none."""
        site, options = self._sites[entry.row.ref.site], self._view.options
        if options.robots:
            self._offer_sitemaps(entry, site.origin, self._context.db.read(sites.robots, site.id))
        elif options.sitemaps and options.max_depth is None:
            self.offering.insist(robots_offer(site.origin, site.id, again=False))

    def _offer_sitemaps(self, entry: Entry, origin: str, rules: bytes) -> None:
        options, run = self._view.options, self._view.run
        if options.sitemaps and options.max_depth is None and not run.single and not run.endless:
            for url in _sitemap_urls(origin, rules):
                self.offering.insist(Offer(self._view.normalise(url), Kind.SITEMAP, grant=grant_of(entry.address)))


def _sitemap_urls(origin: str, rules: bytes) -> Iterator[str]:
    for text in [*robots.Robots(rules).sitemaps, "/sitemap.xml"]:
        if (url := resolve(origin, text)) and is_web(url):
            yield url
