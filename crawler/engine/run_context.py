"""One process's picture of a run: its options, made ready for use, and bounded caches. A new start discards it."""

from collections.abc import Iterable

from crawler.core.credentials import signed_in
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.core.runs import Run
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.models import crawls, patterns
from crawler.models.database import Database
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.admission import Admission
from crawler.rules.links import secured
from crawler.rules.novelty import Novelty
from crawler.rules.scope import roots_for
from crawler.rules.site_health import RetryPolicy
from crawler.rules.urls import origin_of

_CACHED = 200_000
_LONGEST_WAIT = 6 * 3600.0  # For a Retry-After, unless the user has said how patient to be.


class RunContext:
    def __init__(self, db: Session, run: Run) -> None:
        if not (crawl := crawls.get(db, run.crawl_id)):
            raise RunOverError
        self.crawl, self.run, self._revision = crawl, run, -1
        self.options = options = Options.model_validate(crawl.options)
        patience = options.give_up_after or (600 if crawl.is_standing else 1800 if run.is_local else 86400)
        self.policy = RetryPolicy(
            retries=options.retries,
            cooldown=options.cooldown,
            give_up_after=patience,
            longest_wait=options.give_up_after or min(patience, _LONGEST_WAIT),
            signed_in=signed_in(options),
            can_sign_in=bool(options.login_hook),
        )
        self.extraction = ExtractionConfig(options)
        self.normalise = self.extraction.normalise
        self.admission = Admission(options)
        self.novelty = Novelty()
        self.site_ids: dict[str, int] = {}
        self.stored_site_ids: dict[int, int] = {}  # While rebuilding: the id in a record, and the site's id here.
        self.seen: list[set[str]] = [set() for _ in range(6)]  # By the grade of the offer: see `offering.grade`.
        self.witnesses: set[UrlId] = set()  # If the table lacks one of these, it lacks others that are `seen`.
        self.needed: set[str] = set()  # Checks and assets that are in the table, each after the number of its kind.
        self.signed: set[int] = set()  # The sites for which this process has called the login hook.
        self.own_origins: set[str] = set()  # They are known to be no twins.
        self._roots: set[str] = set()

    def refresh(self, db: Session, run: Run) -> None:
        if run.revision != self._revision:
            self.admission = Admission(self.options, patterns.parked(db, run.id))
        self.run, self._revision, self.used_at = run, run.revision, db.now
        self.trim()

    def trim(self) -> None:
        caches: list[dict[str, int] | set[str]] = [
            self.site_ids,
            self._roots,
            self.own_origins,
            self.needed,
            *self.seen,
        ]
        for cache in caches:
            if len(cache) > _CACHED:
                cache.clear()

    def policy_for(self, db: Session, site: Site) -> RetryPolicy:
        """A host that is only asked for links and assets, or to be compared, must not keep the run waiting."""
        options = self.options
        has_errands = options.check_external or options.check_files or options.assets or site.twin_of or site.compared
        if not has_errands or options.scope == "any":
            return self.policy
        roots = roots_for(site.origin + "/", "domain" if options.scope == "domain" else "site")
        if crawls.roots_among(db, self.crawl.id, set(roots)) and not site.twin_of:
            return self.policy
        return RetryPolicy(
            retries=min(self.policy.retries, 1),
            cooldown=min(self.policy.cooldown, 5),
            give_up_after=min(self.policy.give_up_after, 30),
            longest_wait=min(self.policy.longest_wait, 30),
            signed_in=False,
        )

    def upgraded(self, database: Database, urls: Iterable[str]) -> dict[str, str]:
        """The https forms of those http URLs whose host has a seed, or a seed's target, on https."""
        secure = {url: secured(url) for url in urls if url.startswith("http:")}
        if not secure:
            return {}
        seeded = database.read(crawls.roots_among, self.crawl.id, set(map(origin_of, secure.values())))
        return {url: https for url, https in secure.items() if origin_of(https) in seeded}

    def in_scope(self, db: Session, urls: Iterable[str]) -> set[str]:
        """Only a yes is cached, because a seed's redirect can widen the scope at any moment."""
        if self.options.scope == "any":
            return set(urls)
        candidates = {url: roots_for(url, self.options.scope) for url in urls}
        unknown = {root for roots in candidates.values() if self._roots.isdisjoint(roots) for root in roots}
        self._roots |= crawls.roots_among(db, self.crawl.id, unknown)
        return {url for url, roots in candidates.items() if not self._roots.isdisjoint(roots)}
