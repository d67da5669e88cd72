"""Learn a site's template from a sample of its stored pages.

The sample is the live pages with the lowest keys, which are hashes of their URLs. So the template depends only on the
pages that the site has now, and not on the order in which they came. Nothing is learnt until somebody asks.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.stored_blocks import stored_blocks
from crawler.models import crawls, frontier, pages, site_samples, sites
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import common_lines
from crawler.rules.admission import Admission
from crawler.rules.common_lines import FEWEST_PAGES, SampledPage
from crawler.rules.searchable import is_listed
from crawler.rules.site_templates import SiteTemplate
from crawler.rules.urls import key_of, path_and_query, without_query
from crawler.store.base import Store

_SAMPLE_SIZE = 64  # Pages that are read of the whole site, and of each of its editions.
_MOST_CANDIDATES = 400  # Pages that those are chosen from.
_ROWS_PER_READ = 400
_MOST_READS = 10  # --keep may leave out nearly every page.
_HOME_NAMES = ("", "index.html")


class TemplatePage(Struct, frozen=True):
    """The page that a search for a template's words finds."""

    url: str
    title: str | None
    language: str | None
    text: str  # The template's.


class LearntTemplate(Struct, frozen=True):
    """A template, and the page that stands for it unless all are marked noindex. Search indexes store it."""

    template: SiteTemplate = SiteTemplate()
    page: TemplatePage | None = None


class _Candidate(NamedTuple):
    url: str
    page: PageVersion  # Without its content.
    language: str | None
    is_noindex: bool


def template_of(db: Session, site_id: int, store: Store | None = None) -> SiteTemplate:
    """A site's template. Give the `store` if it is to be used on blocks that are read from the stored bodies.

    The text of a page that was stored by an older release, or under other options, may differ from those blocks.
    """
    if site_samples.sizes(db, [site_id]).get(site_id, 0) < FEWEST_PAGES:
        return SiteTemplate()
    site = sites.get(db, [site_id]).get(site_id)
    crawl = crawls.get(db, site.crawl_id) if site else None
    if not site or not crawl:
        return SiteTemplate()
    return TemplateLearner(Options.model_validate(crawl.options), store).learn(db, site).template


def has_templates(options: Options) -> bool:
    """Whoever asks for the whole page, or names a part of it, has said what the content is."""
    return options.content in ("auto", "main")


class TemplateLearner:
    """Learns the templates of one crawl's sites."""

    def __init__(self, options: Options, store: Store | None = None, tick: Callable[[], object] = lambda: None) -> None:
        self._options = options
        self._store = store
        self._tick = tick  # Called for each body that is read.
        self._extraction = ExtractionConfig(options)
        self._admission = Admission(options)

    def learn(self, db: Session, site: Site) -> LearntTemplate:
        if not has_templates(self._options):
            return LearntTemplate()
        candidates = _distinct(list(islice(self._candidates(db, site), _MOST_CANDIDATES)))

        read: dict[_Candidate, SampledPage] = {}
        templates = []
        for group in _groups(candidates):
            sample = group[:_SAMPLE_SIZE]
            home = self._home(db, site, group)
            wanted = [home, *sample] if home else sample
            read |= self._read(db, [candidate for candidate in wanted if candidate not in read])
            compared = [read[candidate] for candidate in sample]
            templates.append(common_lines.learn(compared, read[home] if home else None))

        template = common_lines.combined(templates)
        return LearntTemplate(template, _page_for(template, read)) if template else LearntTemplate()

    def _candidates(self, db: Session, site: Site) -> Iterator[_Candidate]:
        after = b""
        for _ in range(_MOST_READS):
            live = site_samples.live_pages(db, site.id, after, _ROWS_PER_READ)
            yield from self._eligible(db, site, live)
            if len(live) < _ROWS_PER_READ:
                return
            after = live[-1].key

    def _eligible(self, db: Session, site: Site, live: list[PageVersion]) -> Iterator[_Candidate]:
        """Those that are pages of the site as a visitor sees it, and that the crawl wants."""
        rows = {row.url_id: row for row in frontier.read(db, [page.url_id for page in live])}
        for page in live:
            row = rows.get(page.url_id)
            meta = page.read_meta()
            if not row or not row.is_site_page or meta.type != "html" or page.fingerprint == pages.NO_TEXT:
                continue
            is_page = is_listed(row, page.fingerprint, replace(meta, noindex=False), site.catch_all, self._admission)
            if is_page and self._extraction.keeps(row.url):
                yield _Candidate(row.url, page, meta.language, meta.noindex)

    def _home(self, db: Session, site: Site, group: list[_Candidate]) -> _Candidate | None:
        """The index page of the folder that all these pages are in."""
        folders = [posixpath.dirname(path_and_query(without_query(candidate.url))) for candidate in group]
        folder = posixpath.commonpath(folders).rstrip("/")
        url_ids = [UrlId(site.id, key_of(f"{site.origin}{folder}/{name}")) for name in _HOME_NAMES]
        live = pages.live(db, url_ids, with_content=False)
        return next(self._eligible(db, site, [live[url_id] for url_id in url_ids if url_id in live]), None)

    def _read(self, db: Session, candidates: list[_Candidate]) -> dict[_Candidate, SampledPage]:
        live = pages.live(db, {candidate.page.url_id for candidate in candidates})
        return {each: self._sampled(each.url, live.get(each.page.url_id)) for each in candidates}

    def _sampled(self, url: str, page: PageVersion | None) -> SampledPage:
        content = page.read_content() if page else None
        if not page or not content:  # It has just been removed.
            return SampledPage(None, "", [])
        if self._store and page.read_meta().config_mark != self._extraction.mark:
            self._tick()
            blocks = stored_blocks(self._store, self._options, url, page, SiteTemplate()).blocks
            return SampledPage(page.title, "\n".join(block.text for block in blocks), content.links)
        return SampledPage(page.title, content.text, content.links)


def _distinct(candidates: list[_Candidate]) -> list[_Candidate]:
    """One page for each text. Those marked noindex, such as lists of tags, count only if there are too few others."""
    indexable = [candidate for candidate in candidates if not candidate.is_noindex]
    by_text: dict[bytes | None, _Candidate] = {}
    for candidate in indexable if len(indexable) >= FEWEST_PAGES else candidates:
        by_text.setdefault(candidate.page.fingerprint, candidate)
    return list(by_text.values())


def _groups(candidates: list[_Candidate]) -> list[list[_Candidate]]:
    """The whole site, and each of its editions if it has several, as far as they have pages enough."""
    editions = defaultdict(list)
    for candidate in candidates:
        editions[common_lines.edition_of(candidate.url, candidate.language)].append(candidate)
    groups = [candidates, *editions.values()] if len(editions) > 1 else [candidates]
    return [group for group in groups if len(group) >= FEWEST_PAGES]


def _page_for(template: SiteTemplate, read: dict[_Candidate, SampledPage]) -> TemplatePage | None:
    """Of the pages that have much of the template, the home page or else the nearest to it."""
    shares = {candidate: len(template.lines.intersection(page.lines)) for candidate, page in read.items()}
    most = max(shares.values())
    findable = [candidate for candidate, share in shares.items() if 2 * share >= most and not candidate.is_noindex]
    if not findable:
        return None
    chosen = min(findable, key=_distance_from_home)
    text = common_lines.text_of(template, [read[chosen], *read.values()])
    return TemplatePage(chosen.url, chosen.page.title, chosen.language, text)


def _distance_from_home(candidate: _Candidate) -> tuple[int, bool, int, str]:
    url = candidate.url
    is_index = url.rpartition("/")[2] in _HOME_NAMES
    return url.count("/"), not is_index, len(url), url
