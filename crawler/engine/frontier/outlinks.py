"""What a batch's answers lead to: links, redirects, sitemaps, feeds, checks and assets."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Candidate, Content, DataMarks, FetchResult, Link, Meta, SeedPage, UrlRow, Via
from crawler.core.states import Kind, Seeded
from crawler.engine.context import WorkerContext
from crawler.engine.frontier import link_checks
from crawler.engine.frontier.enqueue import CandidateBatch, robots_offer
from crawler.engine.frontier.seed_redirects import move_scope
from crawler.engine.frontier.trap_scores import TrapScores
from crawler.engine.run_context import RunContext
from crawler.models import sites
from crawler.models.pages import PageVersion
from crawler.models.sites import Site
from crawler.rules import actions, preferences, redirects, robots, traps
from crawler.rules.addresses import grant_of
from crawler.rules.links import followed, is_insecure, secured
from crawler.rules.novelty import Sighting, figure_lines
from crawler.rules.redirects import redirect_limit
from crawler.rules.urls import as_requested, is_web, resolve


class Outlinks:
    def __init__(self, context: WorkerContext, run_context: RunContext, known: Mapping[int, Site]) -> None:
        self._context, self._run_context, self._sites = context, run_context, known
        self.candidates = CandidateBatch(context, run_context)
        self.trap_scores = TrapScores(run_context)
        self.seed_pages: dict[int, SeedPage] = {}  # Those that their sites are to remember.

    def of_page(
        self,
        entry: FetchResult,
        mark: bytes | None,
        meta: Meta,
        content: Content,
        media_type: str | None,
        data_marks: Callable[[], DataMarks] | None = None,
    ) -> None:
        """Without `data_marks`, the page is a stored one."""
        row, run_context = entry.row, self._run_context
        for kind, urls in link_checks.needed(run_context.options, content, is_single=bool(run_context.run.plan.single)):
            self.candidates.need(urls, Candidate("", kind, parent=row.url_id, grant=grant_of(entry.address)))
        if run_context.run.plan.single or is_dead_end(row, run_context.options):
            return
        if row.depth == 0:
            self._note_seed_page(row, content.text)
            self._offer_sitemaps_of_seed(entry)
        if row.depth == 0 and not mark and "xml" in (media_type or ""):  # The seed is a feed.
            self.candidates.force(Candidate(row.url, Kind.SITEMAP, grant=grant_of(entry.address)))
        for feed in meta.feeds if row.depth == 0 and run_context.options.refresh else ():
            self.candidates.force(Candidate(run_context.normalise(feed), Kind.SITEMAP, grant=grant_of(entry.address)))
        if mark:
            links = [] if meta.nofollow and run_context.options.robots else content.links
            seen = Sighting(row.url, entry.at, content.text, mark, links, data_marks or (lambda: meta.data_marks))
            self._follow(entry, seen, meta)
        if content.more:  # The user has asked for these, so they are never taken for a trap.
            depth = None if row.depth is None else row.depth + 1
            self.candidates.link(
                content.more, Candidate("", Kind.PAGE, depth, row.url_id, grant=grant_of(entry.address))
            )

    def of_redirect(self, entry: FetchResult, target: str, headers: Headers) -> bool:
        """False for a loop, or too long a chain."""
        row, run_context = entry.row, self._run_context
        limit = redirect_limit(run_context.options, row.kind)
        # A switch of language was asked for without cookies, so a second request would differ too.
        has_cookie = bool(headers.all("set-cookie")) or preferences.is_switch(row)
        if not (
            hop := redirects.next_hop(
                row.url,
                row.via,
                target,
                limit=limit,
                has_set_cookie=has_cookie,
                normalise=self.normaliser(row),
                is_seed=row.depth == 0,
            )
        ):
            return False
        url, via, is_back = hop
        again = is_back or (row.kind == Kind.ROBOTS and run_context.options.robots)
        offer = Candidate(url, row.kind, row.depth, row.url_id, row.staleness, via, grant_of(entry.address), again)
        if row.depth == 0 and not run_context.admission.judge(url, 0, 0):
            move_scope(self._context, run_context, self._sites[row.url_id.site], row.url, offer)
        if row.kind not in link_checks.TESTED or run_context.admission.may_test(url):
            self.candidates.force(offer)
        return True

    def of_asset(self, entry: FetchResult, answer: PageVersion) -> None:
        """A style sheet needs assets of its own."""
        row, nesting = entry.row, entry.row.via.nesting if entry.row.via else 0
        if nesting < link_checks.MOST_NESTING and (content := answer.read_content()):
            like = Candidate(
                "", Kind.ASSET, parent=row.url_id, via=Via(nesting=nesting + 1), grant=grant_of(entry.address)
            )
            self.candidates.need((link.url for link in content.embeds), like)

    def of_robots(self, entry: FetchResult, site_id: int, rules: bytes) -> None:
        site, options = self._sites[site_id], self._run_context.options
        if not options.robots or (options.scope == "domain" and site.seeded == Seeded.NO):
            self._offer_sitemaps(entry, site.origin, rules)

    def normaliser(self, row: UrlRow) -> Callable[[str], str]:
        return as_requested if row.kind == Kind.ASSET else self._run_context.normalise

    def _follow(self, entry: FetchResult, page: Sighting, meta: Meta) -> None:
        row = entry.row
        staleness = 0
        if self._run_context.options.traps:
            staleness = self.trap_scores.weigh(row, self._sites[row.url_id.site], page, meta)
        like = Candidate(
            "",
            depth=None if row.depth is None else row.depth + 1,
            parent=row.url_id,
            staleness=staleness,
            via=Via(pattern=traps.pattern_of(row.url)) if staleness else None,
            grant=grant_of(entry.address),
        )
        self.candidates.link(offer_marked(self.candidates, row, page.links, like), like)

    def _note_seed_page(self, row: UrlRow, text: str) -> None:
        """A site with several seeds keeps the first."""
        site = self._sites[row.url_id.site]
        known = self.seed_pages.get(site.id) or site.read_seed_page()
        page = SeedPage(row.url, figure_lines(text))
        if known is None or (known.url == row.url and known != page):
            self.seed_pages[site.id] = page
            self.candidates.seed_pages[site.origin] = row.url

    def _offer_sitemaps_of_seed(self, entry: FetchResult) -> None:
        """Only a seed that gave a page has its sitemaps read: one that redirects or is refused needs none."""
        site, options = self._sites[entry.row.url_id.site], self._run_context.options
        if options.robots:
            self._offer_sitemaps(entry, site.origin, self._context.db.read(sites.robots, site.id))
        elif options.sitemaps and options.max_depth is None:
            self.candidates.force(robots_offer(site.origin, site.id, again=False))

    def _offer_sitemaps(self, entry: FetchResult, origin: str, rules: bytes) -> None:
        options, run = self._run_context.options, self._run_context.run
        if options.sitemaps and options.max_depth is None and not run.plan.single and not run.plan.endless:
            for url in _sitemap_urls(origin, rules):
                url = secured(url) if is_insecure(url, origin) else url
                self.candidates.force(
                    Candidate(self._run_context.normalise(url), Kind.SITEMAP, grant=grant_of(entry.address))
                )


def offer_marked(candidates: CandidateBatch, page: UrlRow, links: Sequence[Link], like: Candidate) -> list[str]:
    """Offer the links of which their page shows what their addresses do not, so marked. Gives where the others lead."""
    urls = followed(links)
    acting = followed(link for link in links if link.nofollow and is_web(link.url) and actions.may_act(link.url))
    if acting:
        candidates.link(acting, replace(like, via=Via(nofollow=True)))
        urls = [url for url in urls if url not in acting]
    usual = preferences.with_usual_setting(urls)
    if usual and not preferences.is_switch(page):
        candidates.link(usual, replace(like, via=replace(like.via or Via(), usual_setting=True)))
        marked = set(usual)
        urls = [url for url in urls if url not in marked]
    return urls


def is_dead_end(row: UrlRow, options: Options) -> bool:
    """What a page links to has no depth if nothing links to the page, so a limit on depth cannot judge it."""
    return row.is_recheck and options.max_depth is not None


def _sitemap_urls(origin: str, rules: bytes) -> Iterator[str]:
    for text in [*robots.Robots(rules).sitemaps, "/sitemap.xml"]:
        if (url := resolve(origin, text)) and is_web(url):
            yield url
