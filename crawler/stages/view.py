"""One process's picture of a run: its options, made ready for use, and bounded caches. A new start discards it."""

from collections.abc import Iterable

from crawler.core.credentials import signed_in
from crawler.core.options import WATCHES, Options
from crawler.models import crawls, patterns
from crawler.models.runs import Run, RunOverError
from crawler.models.session import Session
from crawler.rules.admission import Admission
from crawler.rules.backoff import Policy
from crawler.rules.scope import roots_for
from crawler.rules.traps import Novelty
from crawler.stages.recipe import Recipe

_CACHED = 200_000


class View:
    def __init__(self, db: Session, run: Run) -> None:
        if not (crawl := crawls.get(db, run.crawl_id)):
            raise RunOverError
        self.crawl, self.run, self._revision = crawl, run, -1
        self.options = options = Options.model_validate(crawl.options)
        patience = options.give_up_after or (600 if crawl.name == WATCHES else 1800 if run.is_local else 86400)
        self.policy = Policy(options.retries, options.cooldown, patience, signed_in(options), bool(options.login_hook))
        self.recipe = Recipe(options)
        self.normalise = self.recipe.normalise
        self.admission = Admission(options)
        self.novelty = Novelty()
        self.site_ids: dict[str, int] = {}
        self.stored_site_ids: dict[int, int] = {}  # While rebuilding: the id in a record, and the site's id here.
        self.seen: list[set[str]] = [set() for _ in range(4)]  # By the grade of the offer: see `offering.grade`.
        self.needed: set[str] = set()  # Checks and assets that are in the table, each after the number of its kind.
        self.signed: set[int] = set()  # The sites for which this process has called the login hook.
        self._roots: set[str] = set()

    def refresh(self, db: Session, run: Run) -> None:
        if run.revision != self._revision:
            self.admission = Admission(self.options, patterns.parked(db, run.id))
        self.run, self._revision, self.used_at = run, run.revision, db.now
        self.trim()

    def trim(self) -> None:
        caches: list[dict[str, int] | set[str]] = [self.site_ids, self._roots, self.needed, *self.seen]
        for cache in caches:
            if len(cache) > _CACHED:
                cache.clear()

    def policy_for(self, db: Session, origin: str) -> Policy:
        """A host that is only asked for links and assets must not keep the run waiting."""
        options = self.options
        if not (options.check_external or options.check_files or options.assets) or options.scope == "any":
            return self.policy
        roots = roots_for(origin + "/", "domain" if options.scope == "domain" else "site")
        if crawls.roots_among(db, self.crawl.id, set(roots)):
            return self.policy
        brief = (min(self.policy.retries, 1), min(self.policy.cooldown, 5), min(self.policy.give_up_after, 30))
        return Policy(*brief, signed_in=False)

    def in_scope(self, db: Session, urls: Iterable[str]) -> set[str]:
        """Only a yes is cached, because a seed's redirect can widen the scope at any moment."""
        if self.options.scope == "any":
            return set(urls)
        candidates = {url: roots_for(url, self.options.scope) for url in urls}
        unknown = {root for roots in candidates.values() if self._roots.isdisjoint(roots) for root in roots}
        self._roots |= crawls.roots_among(db, self.crawl.id, unknown)
        return {url for url, roots in candidates.items() if not self._roots.isdisjoint(roots)}
