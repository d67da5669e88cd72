"""Send links to a seed's `www.` twin to the seed's own site, once the two are known to serve the same.

The first such link queues a request for the twin's copy of the seed's page. Until that has been compared, links to the
twin are held back.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from crawler.core.records import Candidate, Via
from crawler.core.states import Kind, Seeded
from crawler.engine.run_context import RunContext
from crawler.models import crawls, sites, twins
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import redirects
from crawler.rules.twins import moved_to, twins_of
from crawler.rules.urls import origin_of


class TwinLinks:
    """For one transaction's offers. `seed_pages` has, by origin, those that the same transaction is to store."""

    def __init__(
        self, database: Database, run_context: RunContext, offers: Collection[Candidate], seed_pages: Mapping[str, str]
    ) -> None:
        self._database = database
        self._run_context = run_context
        self._homes: dict[str, str | None] = {}  # By twin. None while its links are held back.
        self.comparisons: list[Candidate] = []
        by_origin = {origin_of(offer.url): offer for offer in offers}
        unknown = by_origin.keys() - run_context.own_origins
        for origin, home in database.read(self._candidates, unknown).items() if unknown else ():
            stored = home.read_seed_page()
            seed_page = stored.url if stored else seed_pages.get(home.origin)
            if seed_page:
                self._consider(origin, seed_page, by_origin[origin].grant)

    def __bool__(self) -> bool:
        return bool(self._homes)

    @property
    def holds_back(self) -> bool:
        return None in self._homes.values()

    def placed(self, offer: Candidate) -> Candidate | None:
        """None if it is held back."""
        origin = origin_of(offer.url)
        if origin not in self._homes:
            return offer
        home = self._homes[origin]
        if home is None:
            return None
        url = moved_to(offer.url, home)
        if redirects.has_passed(offer.via, url):  # The site itself sends this page to its twin.
            return offer
        return replace(offer, url=url)

    def _candidates(self, db: Session, origins: Collection[str]) -> dict[str, Site]:
        """The seed's site of which each origin may be a twin. One query rules out nearly all."""
        crawl_id = self._run_context.crawl.id
        names = {origin: twins_of(origin) for origin in origins}
        roots = crawls.roots_among(db, crawl_id, {*origins, *(each for some in names.values() for each in some)})
        suspects = {origin for origin in origins if not roots.isdisjoint(names[origin])}
        self._run_context.own_origins |= roots.intersection(origins) - suspects
        wanted = {*suspects, *(each for origin in suspects for each in names[origin])}
        found = sites.get(db, sites.find(db, crawl_id, wanted).values()).values()
        seeded = {site.origin: site for site in found if site.seeded != Seeded.NO}
        self._run_context.own_origins |= seeded.keys()
        return {
            origin: seeded[each]
            for origin in suspects - seeded.keys()
            for each in names[origin][::-1]
            if each in seeded
        }

    def _consider(self, origin: str, seed_page: str, grant: str | None) -> None:
        database = self._database
        crawl_id = self._run_context.crawl.id
        ids = database.read(sites.find, crawl_id, [origin]) or database.write(sites.create, crawl_id, {origin: grant})
        site = database.read(sites.get, ids.values())[ids[origin]]
        # Each run compares them again. The last verdict stands meanwhile.
        self.comparisons.append(Candidate(moved_to(seed_page, origin), Kind.TWIN, via=Via(twin=(origin, seed_page))))
        if not site.compared:
            database.write(twins.await_comparison, site.id, origin_of(seed_page), self._run_context.run.id)
            self._homes[origin] = None
        elif site.twin_of:
            self._homes[origin] = site.twin_of
