"""Send links to a seed's `www.` twin to the seed's own site, once the two are known to serve the same.

The first such link queues a request for the twin's copy of the seed's page. Until that has been compared, links to the
twin are held back.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from crawler.core.records import Candidate, Via
from crawler.core.states import Kind, Seeded
from crawler.engine.run_context import RunContext
from crawler.models import seeds, sites, twins
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import redirects
from crawler.rules.twins import moved_to, twins_of
from crawler.rules.urls import origin_of


class TwinLinks:
    """Finds the twins among one transaction's candidates, and says where links to them go.

    A twin's home is the seed's site that it stands for. `seed_pages` has, by origin, the seeds' pages that the same
    transaction is to store.
    """

    def __init__(
        self,
        database: Database,
        run_context: RunContext,
        candidates: Collection[Candidate],
        seed_pages: Mapping[str, str],
    ) -> None:
        self._database = database
        self._run_context = run_context
        self._homes: dict[str, str] = {}  # By twin, the origin of its home.
        self._undecided: set[str] = set()  # Twins that await their comparison.
        self.comparisons: list[Candidate] = []  # The requests that will decide.

        grants = {origin_of(candidate.url): candidate.grant for candidate in candidates}
        unknown = grants.keys() - run_context.known_sites.not_twins
        if not unknown:
            return
        for origin, home in database.read(self._possible_homes, unknown).items():
            stored = home.read_seed_page()
            seed_url = stored.url if stored else seed_pages.get(home.origin)
            if seed_url:
                self._add_twin(origin, seed_url, grants[origin])

    @property
    def affects_links(self) -> bool:
        """Whether `place` may change anything."""
        return bool(self._homes or self._undecided)

    @property
    def holds_back(self) -> bool:
        return bool(self._undecided)

    def place(self, candidate: Candidate) -> Candidate | None:
        """The candidate as it is to be queued, or None if it is held back."""
        origin = origin_of(candidate.url)
        if origin in self._undecided:
            return None
        if origin not in self._homes:
            return candidate

        url = moved_to(candidate.url, self._homes[origin])
        if redirects.has_passed(candidate.via, url):  # The site itself sends this page to its twin.
            return candidate
        return replace(candidate, url=url)

    def _possible_homes(self, db: Session, origins: set[str]) -> dict[str, Site]:
        """The seed's site of which each origin may be a twin. One query rules out nearly all."""
        not_twins = self._run_context.known_sites.not_twins
        other_names = {origin: twins_of(origin) for origin in origins}

        roots = seeds.roots_among(db, self._run_context.crawl.id, origins.union(*other_names.values()))
        suspects = {origin for origin in origins if not roots.isdisjoint(other_names[origin])}
        not_twins.update((roots & origins) - suspects)

        names_of_suspects = [other_names[origin] for origin in suspects]
        seeded = self._seeded_sites(db, suspects.union(*names_of_suspects))
        not_twins.update(seeded)

        homes = {}
        for origin in suspects - seeded.keys():
            seeded_names = [name for name in other_names[origin] if name in seeded]
            if seeded_names:
                homes[origin] = seeded[seeded_names[0]]
        return homes

    def _seeded_sites(self, db: Session, origins: set[str]) -> dict[str, Site]:
        site_ids = sites.find(db, self._run_context.crawl.id, origins).values()
        return {site.origin: site for site in sites.get(db, site_ids).values() if site.seeded != Seeded.NO}

    def _add_twin(self, origin: str, seed_url: str, grant: str | None) -> None:
        site = self._find_or_create_site(origin, grant)

        # Each run compares them again. The last verdict stands meanwhile.
        via = Via(twin=(origin, seed_url))
        self.comparisons.append(Candidate(moved_to(seed_url, origin), Kind.TWIN, via=via))

        if not site.compared:
            self._database.write(twins.await_comparison, site.id, origin_of(seed_url), self._run_context.run.id)
            self._undecided.add(origin)
        elif site.twin_of:
            self._homes[origin] = site.twin_of

    def _find_or_create_site(self, origin: str, grant: str | None) -> Site:
        crawl_id = self._run_context.crawl.id
        ids_by_origin = self._database.read(sites.find, crawl_id, [origin])
        if not ids_by_origin:
            ids_by_origin = self._database.write(sites.create, crawl_id, {origin: grant})
        site_id = ids_by_origin[origin]
        return self._database.read(sites.get, [site_id])[site_id]
