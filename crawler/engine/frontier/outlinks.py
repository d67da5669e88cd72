"""Gather the URLs that a batch's answers lead to: links, requests, redirects, sitemaps, feeds, checks and assets."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Candidate, Content, DataMarks, FetchResult, Link, Meta, SeedPage, UrlId, UrlRow, Via
from crawler.core.states import Kind, Seeded, State
from crawler.engine.context import WorkerContext
from crawler.engine.frontier import link_checks
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.frontier.new_rows import robots_candidate
from crawler.engine.frontier.requests import handed_on, requests_in
from crawler.engine.frontier.seed_redirects import move_scope
from crawler.engine.frontier.trap_scores import TrapScores
from crawler.engine.replacement import depth_after_redirect
from crawler.engine.run_context import RunContext
from crawler.models import frontier, sites
from crawler.models.pages import PageVersion
from crawler.models.sites import Site
from crawler.rules import actions, preferences, redirects, robots, traps
from crawler.rules.addresses import grant_of
from crawler.rules.hook_requests import becomes_get
from crawler.rules.links import followed, is_insecure, secured
from crawler.rules.novelty import Sighting, figure_lines
from crawler.rules.urls import is_file, is_web, key_of, origin_of, resolve

_MOST_NESTING = 4  # Of style sheets that import each other.


class Outlinks:
    """Turns one batch's answers into `candidates` for the URL table. Readers give it each answer as they go."""

    def __init__(self, context: WorkerContext, run_context: RunContext, sites_by_id: Mapping[int, Site]) -> None:
        self._context = context
        self._run_context = run_context
        self._options = run_context.options
        self._sites = sites_by_id
        self.candidates = CandidateBatch(context, run_context)
        self.trap_scores = TrapScores(run_context)
        self.seed_pages: dict[int, SeedPage] = {}  # By site, those that the sites are to remember.

    def add_page(
        self,
        result: FetchResult,
        *,
        content: Content,
        meta: Meta,
        fingerprint: bytes | None,
        media_type: str | None,
        data_marks: Callable[[], DataMarks | None],
    ) -> None:
        """Add all that a page leads to. One with no `fingerprint` has neither text nor links."""
        row = result.row
        is_single = self._run_context.run.plan.single
        for kind, urls in link_checks.checks_and_assets(self._options, content, is_single=is_single):
            self.candidates.add_checks(urls, Candidate("", kind, parent=row.url_id, grant=grant_of(result.address)))
        if is_single or is_dead_end(row, self._options):
            return

        if row.depth == 0:
            is_feed = not fingerprint and "xml" in (media_type or "")
            self._note_seed_page(row, content.page_text)
            self._add_sitemaps_of_seed(result)
            if self._options.follow:
                self._add_feeds_of_seed(result, meta, is_feed=is_feed)

        if fingerprint and self._options.follow:
            is_nofollow = meta.nofollow and self._options.robots
            page = Sighting(
                url=row.url,
                at=result.at,
                text=content.page_text,
                fingerprint=meta.default_fingerprint or fingerprint,
                links=[] if is_nofollow else content.links,
                data_marks=data_marks,
            )
            self._add_links(result, page, meta)

        if content.more:  # The user's hook has asked for these, so they are never taken for a trap.
            self.candidates.link(content.more, _link_from(result))
        for candidate in requests_in(row, content.requests, grant_of(result.address)):
            self.candidates.request(candidate)

    def add_redirect(self, result: FetchResult, target: str, headers: Headers, status: int | None) -> bool:
        """Add a redirect's target, at the same depth. Returns False for a loop or too long a chain."""
        row = result.row
        admission = self._run_context.admission
        hop = self._next_hop(row, self._run_context.normalise.with_all_parameters(target), headers, status)
        if not hop:
            return False

        is_awaited_robots = row.kind == Kind.ROBOTS and self._options.robots
        candidate = Candidate(
            url=hop.url,
            kind=row.kind,
            depth=depth_after_redirect(self._options, row, hop.url),
            parent=row.url_id,
            staleness=row.staleness,
            via=handed_on(row, hop.via, status=status, target=hop.url),
            grant=grant_of(result.address),
            seed=row.seed,
            priority=row.priority,
            again=hop.is_back or is_awaited_robots,
        )
        if candidate.depth == 0 and not admission.judge(hop.url, depth=0, staleness=0):
            site = self._sites[row.url_id.site]
            move_scope(self._context, self._run_context, site, source=row.url, target=candidate)

        is_check = row.kind in (Kind.CHECK, Kind.ASSET)
        if not is_check or (admission.may_test(hop.url) and not self._is_tested_as_page(candidate)):
            self.candidates.force(candidate)
        return True

    def add_asset(self, result: FetchResult, asset: PageVersion) -> None:
        """Add the assets or the checks that a style sheet calls for in turn."""
        row = result.row
        nesting = row.via.nesting if row.via else 0
        if nesting >= _MOST_NESTING:
            return
        content = asset.read_content()
        if not content:
            return

        kind, urls = link_checks.embeds_to_request(self._options, content)
        via = Via(nesting=nesting + 1)
        like = Candidate("", kind, parent=row.url_id, via=via, grant=grant_of(result.address))
        self.candidates.add_checks(urls, like)

    def add_robots(self, result: FetchResult, site_id: int, rules: bytes) -> None:
        """Add the sitemaps that a robots.txt names, unless that is left to the site's seed."""
        site = self._sites[site_id]
        is_unseeded_subdomain = self._options.scope == "domain" and site.seeded == Seeded.NO
        if not self._options.robots or is_unseeded_subdomain:
            self._add_sitemaps(result, site.origin, rules)

    def normaliser(self, row: UrlRow) -> Callable[[str], str]:
        """How to spell a URL that the row redirects to. An asset keeps every parameter, for replay."""
        normalise = self._run_context.normalise
        return normalise.with_all_parameters if row.kind == Kind.ASSET else normalise

    def _add_links(self, result: FetchResult, page: Sighting, meta: Meta) -> None:
        row = result.row
        like = _link_from(result)
        if self._options.traps:
            staleness = self.trap_scores.weigh(row, self._sites[row.url_id.site], page, meta)
            if staleness:
                like = replace(like, staleness=staleness, via=Via(pattern=traps.pattern_of(row.url)))

        plain_urls = add_marked_links(self.candidates, row, page.links, like)
        self.candidates.link(plain_urls, like)

    def _next_hop(self, row: UrlRow, target: str, headers: Headers, status: int | None) -> redirects.Hop | None:
        # A switch of language was asked for without cookies, so a second request would differ too.
        has_set_cookie = bool(headers.all("set-cookie")) or preferences.is_switch(row)
        return redirects.next_hop(
            row.url,
            row.via,
            target,
            limit=redirects.redirect_limit(self._options, row.kind),
            has_set_cookie=has_set_cookie,
            normalise=self.normaliser(row),
            is_seed=row.depth == 0,
            changes_method=becomes_get(row.method, status),
        )

    def _is_tested_as_page(self, candidate: Candidate) -> bool:
        """Whether a check would only ask again for a page of this run. One that looks like a file may be skipped."""
        if candidate.kind != Kind.CHECK or is_file(candidate.url):
            return False
        run = self._run_context.run
        site_ids = self._context.db.read(sites.find, run.crawl_id, {origin_of(candidate.url)})
        url_ids = [UrlId(site_id, key_of(candidate.url)) for site_id in site_ids.values()]
        rows = self._context.db.read(frontier.read, url_ids)
        return any(row.run == run.number and row.state != State.SKIPPED for row in rows)

    def _note_seed_page(self, row: UrlRow, text: str) -> None:
        """Have the site remember its seed's page. A site with several seeds keeps the first."""
        site = self._sites[row.url_id.site]
        known = self.seed_pages.get(site.id) or site.read_seed_page()
        page = SeedPage(row.url, figure_lines(text))
        if known is None or (known.url == row.url and known != page):
            self.seed_pages[site.id] = page
            self.candidates.seed_pages[site.origin] = row.url

    def _add_sitemaps_of_seed(self, result: FetchResult) -> None:
        """Only a seed that gave a page has its sitemaps read: one that redirects or is refused needs none."""
        site = self._sites[result.row.url_id.site]
        if self._options.robots:
            rules = self._context.db.read(sites.robots, site.id)
            self._add_sitemaps(result, site.origin, rules)
        elif wants_sitemaps(self._options):  # robots.txt is not obeyed, and is fetched only for its sitemaps.
            self.candidates.force(replace(robots_candidate(site.origin, site.id, again=False), seed=result.row.seed))

    def _add_feeds_of_seed(self, result: FetchResult, meta: Meta, *, is_feed: bool) -> None:
        if is_feed:
            self._add_sitemap(result, result.row.url)
        if self._options.refresh:
            for feed in meta.feeds:
                self._add_sitemap(result, self._run_context.normalise(feed))

    def _add_sitemaps(self, result: FetchResult, origin: str, rules: bytes) -> None:
        plan = self._run_context.run.plan
        if not wants_sitemaps(self._options) or plan.single or plan.endless:
            return
        for url in _sitemap_urls(origin, rules):
            self._add_sitemap(result, self._run_context.normalise(url))

    def _add_sitemap(self, source: FetchResult, url: str) -> None:
        self.candidates.force(Candidate(url, Kind.SITEMAP, grant=grant_of(source.address), seed=source.row.seed))


def wants_sitemaps(options: Options) -> bool:
    """A sitemap's entries have no depth, so a limit on depth would refuse them all."""
    return options.sitemaps and options.follow and options.max_depth is None


def add_marked_links(candidates: CandidateBatch, page: UrlRow, links: Sequence[Link], like: Candidate) -> list[str]:
    """Add the links that need a mark, because their page shows something that their URLs alone do not.

    Returns the URLs of the other links, for the caller to add.
    """
    urls = followed(links)

    # A link that may act, such as one to add to a cart, is taken to do so if it is also nofollow.
    acting = followed(link for link in links if link.nofollow and is_web(link.url) and actions.may_act(link.url))
    if acting:
        candidates.link(acting, replace(like, via=Via(nofollow=True)))
        urls = [url for url in urls if url not in acting]

    # A link that names a language or currency is no switch if most links beside it name the same.
    usual = preferences.with_usual_setting(urls)
    if usual and not preferences.is_switch(page):
        via = replace(like.via or Via(), usual_setting=True)
        candidates.link(usual, replace(like, via=via))
        marked = set(usual)
        urls = [url for url in urls if url not in marked]
    return urls


def is_dead_end(row: UrlRow, options: Options) -> bool:
    """Whether a page's links are left alone, because nothing links to it and so a limit on depth cannot judge them."""
    return row.is_recheck and options.max_depth is not None


def _link_from(page: FetchResult) -> Candidate:
    """What all of a page's links have in common."""
    row = page.row
    return Candidate(
        "", Kind.PAGE, depth=row.link_depth, parent=row.url_id, grant=grant_of(page.address), seed=row.seed
    )


def _sitemap_urls(origin: str, rules: bytes) -> Iterator[str]:
    """Those that robots.txt names, and the usual one."""
    for address in [*robots.Robots(rules).sitemaps, "/sitemap.xml"]:
        url = resolve(origin, address)
        if not url or not is_web(url):
            continue
        yield secured(url) if is_insecure(url, origin) else url
