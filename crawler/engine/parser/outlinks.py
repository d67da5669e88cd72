"""What a batch's answers lead to: links, redirects, sitemaps, feeds, checks and assets."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Content, DataMarks, Entry, Link, Meta, Offer, Row, SeedPage, Via
from crawler.core.states import Kind, Seeded
from crawler.engine.context import Context
from crawler.engine.frontier.enqueue import Offering, robots_offer
from crawler.engine.pages.parse import redirect_limit
from crawler.engine.parser import link_checks
from crawler.engine.parser import seeds as seeding
from crawler.engine.parser.trap_scores import TrapScores
from crawler.engine.run_context import View
from crawler.models import sites
from crawler.models.pages import Page
from crawler.models.sites import Site
from crawler.rules import actions, preferences, redirects, robots, traps
from crawler.rules.addresses import grant_of
from crawler.rules.links import followed, is_insecure, secured
from crawler.rules.novelty import Sighting, figure_lines
from crawler.rules.urls import as_requested, is_web, resolve


class Leads:
    def __init__(self, context: Context, view: View, known: Mapping[int, Site]) -> None:
        self._context, self._view, self._sites = context, view, known
        self.offering = Offering(context, view)
        self.trap_scores = TrapScores(view)
        self.seed_pages: dict[int, SeedPage] = {}  # Those that their sites are to remember.

    def of_page(
        self,
        entry: Entry,
        mark: bytes | None,
        meta: Meta,
        content: Content,
        media_type: str | None,
        data_marks: Callable[[], DataMarks] | None = None,
    ) -> None:
        """Without `data_marks`, the page is a stored one."""
        row, view = entry.row, self._view
        for kind, urls in link_checks.needed(view.options, content, is_single=bool(view.run.single)):
            self.offering.need(urls, Offer("", kind, parent=row.ref, grant=grant_of(entry.address)))
        if view.run.single or is_dead_end(row, view.options):
            return
        if row.depth == 0:
            self._note_seed_page(row, content.text)
            self._offer_sitemaps_of_seed(entry)
        if row.depth == 0 and not mark and "xml" in (media_type or ""):  # The seed is a feed.
            self.offering.insist(Offer(row.url, Kind.SITEMAP, grant=grant_of(entry.address)))
        for feed in meta.feeds if row.depth == 0 and view.options.refresh else ():
            self.offering.insist(Offer(view.normalise(feed), Kind.SITEMAP, grant=grant_of(entry.address)))
        if mark:
            links = [] if meta.nofollow and view.options.robots else content.links
            seen = Sighting(row.url, entry.at, content.text, mark, links, data_marks or (lambda: meta.data_marks))
            self._follow(entry, seen, meta)
        if content.more:  # The user has asked for these, so they are never taken for a trap.
            depth = None if row.depth is None else row.depth + 1
            self.offering.link(content.more, Offer("", Kind.PAGE, depth, row.ref, grant=grant_of(entry.address)))

    def of_redirect(self, entry: Entry, target: str, headers: Headers) -> bool:
        """False for a loop, or too long a chain."""
        row, view = entry.row, self._view
        limit = redirect_limit(view.options, row.kind)
        # A switch of language was asked for without cookies, so a second request would differ too.
        has_cookie = bool(headers.all("set-cookie")) or preferences.is_switch(row)
        if not (hop := redirects.hop(row, target, has_cookie, self.normaliser(row), limit)):
            return False
        url, via, is_back = hop
        again = is_back or (row.kind == Kind.ROBOTS and view.options.robots)
        offer = Offer(url, row.kind, row.depth, row.ref, row.barren, via, grant_of(entry.address), again)
        if row.depth == 0 and not view.admission.judge(url, 0, 0):
            seeding.move_scope(self._context, view, self._sites[row.ref.site], row.url, offer)
        if row.kind not in link_checks.TESTED or view.admission.may_test(url):
            self.offering.insist(offer)
        return True

    def of_asset(self, entry: Entry, answer: Page) -> None:
        """A style sheet needs assets of its own."""
        row, nesting = entry.row, entry.row.via.nesting if entry.row.via else 0
        if nesting < link_checks.MOST_NESTING and (content := answer.read_content()):
            like = Offer("", Kind.ASSET, parent=row.ref, via=Via(nesting=nesting + 1), grant=grant_of(entry.address))
            self.offering.need((link.url for link in content.embeds), like)

    def of_robots(self, entry: Entry, site_id: int, rules: bytes) -> None:
        site, options = self._sites[site_id], self._view.options
        if not options.robots or (options.scope == "domain" and site.seeded == Seeded.NO):
            self._offer_sitemaps(entry, site.origin, rules)

    def normaliser(self, row: Row) -> Callable[[str], str]:
        return as_requested if row.kind == Kind.ASSET else self._view.normalise

    def _follow(self, entry: Entry, page: Sighting, meta: Meta) -> None:
        row = entry.row
        barren = 0
        if self._view.options.traps:
            barren = self.trap_scores.weigh(row, self._sites[row.ref.site], page, meta)
        like = Offer(
            "",
            depth=None if row.depth is None else row.depth + 1,
            parent=row.ref,
            barren=barren,
            via=Via(pattern=traps.pattern_of(row.url)) if barren else None,
            grant=grant_of(entry.address),
        )
        self.offering.link(offer_marked(self.offering, row, page.links, like), like)

    def _note_seed_page(self, row: Row, text: str) -> None:
        """A site with several seeds keeps the first."""
        site = self._sites[row.ref.site]
        known = self.seed_pages.get(site.id) or site.read_seed_page()
        page = SeedPage(row.url, figure_lines(text))
        if known is None or (known.url == row.url and known != page):
            self.seed_pages[site.id] = page
            self.offering.seed_pages[site.origin] = row.url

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
                url = secured(url) if is_insecure(url, origin) else url
                self.offering.insist(Offer(self._view.normalise(url), Kind.SITEMAP, grant=grant_of(entry.address)))


def offer_marked(offering: Offering, page: Row, links: Sequence[Link], like: Offer) -> list[str]:
    """Offer the links of which their page shows what their addresses do not, so marked. Gives where the others lead."""
    urls = followed(links)
    acting = followed(link for link in links if link.nofollow and is_web(link.url) and actions.may_act(link.url))
    if acting:
        offering.link(acting, replace(like, via=Via(nofollow=True)))
        urls = [url for url in urls if url not in acting]
    usual = preferences.with_usual_setting(urls)
    if usual and not preferences.is_switch(page):
        offering.link(usual, replace(like, via=replace(like.via or Via(), usual_setting=True)))
        marked = set(usual)
        urls = [url for url in urls if url not in marked]
    return urls


def is_dead_end(row: Row, options: Options) -> bool:
    """What a page links to has no depth if nothing links to the page, so a limit on depth cannot judge it."""
    return row.is_recheck and options.max_depth is not None


def _sitemap_urls(origin: str, rules: bytes) -> Iterator[str]:
    for text in [*robots.Robots(rules).sitemaps, "/sitemap.xml"]:
        if (url := resolve(origin, text)) and is_web(url):
            yield url
