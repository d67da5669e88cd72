"""What one process knows of a run: its options, made ready for use, and its caches. A new start discards it all."""

from collections.abc import Hashable, Iterable
from typing import Any

from crawler.core.credentials import signed_in
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.core.runs import Run
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.segment_check import SegmentCheck
from crawler.engine.replacement import old_site_names
from crawler.models import crawls, patterns, seed_changes, seeds
from crawler.models.crawls import Crawl
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.admission import Admission
from crawler.rules.novelty import Novelty
from crawler.rules.priorities import Priorities
from crawler.rules.request_merging import Rank
from crawler.rules.scope import roots_for
from crawler.rules.site_health import RetryPolicy

GRADES = 6  # Of a link: see `frontier.seen.grade`.
_MOST_CACHED = 200_000  # Entries in any one cache of a run.
_MOST_CONTEXTS = 1000
_CONTEXT_LIFETIME = 120.0  # Seconds without use.

# Seconds for which a site may keep failing, unless the user has said how patient to be.
_STANDING_PATIENCE = 600
_LOCAL_PATIENCE = 1800
_CLUSTER_PATIENCE = 86_400
_LONGEST_WAIT = 6 * 3600.0  # For a Retry-After, likewise.

# The most that a site outside the crawl is allowed.
_OUTSIDE_RETRIES = 1
_OUTSIDE_COOLDOWN = 5
_OUTSIDE_PATIENCE = 30


class RunContext:
    """A run with its crawl, the rules that its options make, and what this process has learnt of it."""

    def __init__(self, db: Session, run: Run, crawl: Crawl | None = None) -> None:
        """A dry run gives the `crawl` as it would be, in place of the stored one."""
        crawl = crawl or crawls.get(db, run.crawl_id)
        if not crawl:
            raise RunOverError
        self.crawl = crawl
        self.run = run
        self.used_at = db.now
        self._revision: int | None = None  # The run's, when its parked patterns were last read.

        self.options = Options.model_validate(crawl.options)
        self.policy = _retry_policy(self.options, crawl, run)
        self.extraction = ExtractionConfig(self.options)
        self.normalise = self.extraction.normalise
        self.old_sites = old_site_names(db, crawl)
        self.admission = Admission(self.options, old_sites=self.old_sites)
        self.priorities = Priorities(self.options.priority)
        self.novelty = Novelty()
        self.has_sent_secrets = crawl.signed_in

        self.is_dropping_seeds = seed_changes.any_pending(db, crawl.id, dropped=True)  # The epoch changes with it.
        self.seen = SeenUrls()
        self.known_sites = KnownSites()
        self._scope = Scope(crawl.id, self.options)
        self.segment_check: SegmentCheck | None = None  # Made on first use, so that a new start looks afresh.

    def refresh(self, db: Session, run: Run) -> None:
        """Take up the run as it now is, with any traps that have been parked since."""
        if run.revision != self._revision:
            self.admission = Admission(self.options, patterns.parked(db, run.id), self.old_sites)
            self._revision = run.revision
        self.run = run
        self.used_at = db.now
        self.trim()

    def trim(self) -> None:
        """Empty the caches that have grown too big. The database still has all that they held."""
        self.seen.trim()
        self.known_sites.trim()
        self._scope.trim()

    def in_scope(self, db: Session, urls: Iterable[str]) -> set[str]:
        """Those of the URLs that lie within the crawl's scope."""
        return self._scope.select(db, urls)

    def policy_for(self, db: Session, site: Site) -> RetryPolicy:
        """How patient to be with a site. One outside the crawl must not keep the run waiting."""
        if not self._is_outside(db, site):
            return self.policy
        return RetryPolicy(
            retries=min(self.policy.retries, _OUTSIDE_RETRIES),
            cooldown=min(self.policy.cooldown, _OUTSIDE_COOLDOWN),
            give_up_after=min(self.policy.give_up_after, _OUTSIDE_PATIENCE),
            longest_wait=min(self.policy.longest_wait, _OUTSIDE_PATIENCE),
            signed_in=False,
        )

    def _is_outside(self, db: Session, site: Site) -> bool:
        """Whether the site is asked only for link checks and assets, or to be compared with its twin."""
        options = self.options
        tests_links = options.check_external or options.check_files or options.assets
        may_be_twin = site.twin_of or site.compared
        if options.scope == "any" or not (tests_links or may_be_twin):
            return False

        roots = roots_for(site.origin + "/", "domain" if options.scope == "domain" else "site")
        is_in_scope = bool(seeds.roots_among(db, self.crawl.id, set(roots)))
        return not is_in_scope or bool(site.twin_of)


class RunContextCache:
    """The contexts of the runs that a process has lately worked on."""

    def __init__(self) -> None:
        self._by_run: dict[int, RunContext] = {}  # The least recently used come first.

    def get(self, db: Session, run: Run) -> RunContext:
        """The run's context, brought up to date. A run with a new epoch gets a new one."""
        run_context = self._by_run.pop(run.id, None)
        if run_context is None or run_context.run.epoch != run.epoch:
            run_context = RunContext(db, run)
        run_context.refresh(db, run)
        self._by_run[run.id] = run_context
        self._evict(db.now)
        return run_context

    def _evict(self, now: float) -> None:
        while self._by_run:
            run_id, run_context = next(iter(self._by_run.items()))
            is_recent = run_context.used_at > now - _CONTEXT_LIFETIME
            if is_recent and len(self._by_run) <= _MOST_CONTEXTS:
                return
            del self._by_run[run_id]


class SeenUrls:
    """The URLs that this process knows to be in the URL table, so that most links cost it one look in a set."""

    def __init__(self) -> None:
        self.pages: list[set[str]] = [set() for _ in range(GRADES)]  # By the grade of the link that led there.
        self.checks: set[str] = set()  # Link checks and assets, each as the number of its kind and then its URL.
        self.requests: dict[Hashable, Rank] = {}  # The best for each row, apart by what else they may change in it.
        self.witnesses: set[UrlId] = set()  # If the table lacks one of these, it lacks other URLs that are seen.

    def trim(self) -> None:
        _clear_oversized(self.checks, self.requests, *self.pages)


class KnownSites:
    """What this process has looked up about the crawl's sites."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}  # By origin.
        self.not_twins: set[str] = set()  # These are known not to be the `www.` twin of a seed's site.
        self.signed_in: set[int] = set()  # The ids of those for which this process has called the login hook.
        self.stored_ids: dict[int, int] = {}  # While rebuilding: the id in a record, and the site's id here.

    def trim(self) -> None:
        _clear_oversized(self.ids, self.not_twins)


class Scope:
    """Tests URLs against a crawl's roots. Only a yes is cached, because a seed's redirect can add a root any time."""

    def __init__(self, crawl_id: int, options: Options) -> None:
        self._crawl_id = crawl_id
        self._options = options
        self._roots: set[str] = set()

    def select(self, db: Session, urls: Iterable[str]) -> set[str]:
        """Those of the URLs that lie under a root."""
        scope = self._options.scope
        if scope == "any":
            return set(urls)

        roots_by_url = {url: roots_for(url, scope) for url in urls}
        unknown: set[str] = set()
        for roots in roots_by_url.values():
            if self._roots.isdisjoint(roots):
                unknown.update(roots)
        self._roots |= seeds.roots_among(db, self._crawl_id, unknown)
        return {url for url, roots in roots_by_url.items() if not self._roots.isdisjoint(roots)}

    def trim(self) -> None:
        _clear_oversized(self._roots)


def _clear_oversized(*caches: dict[Any, Any] | set[str]) -> None:
    for cache in caches:
        if len(cache) > _MOST_CACHED:
            cache.clear()


def _retry_policy(options: Options, crawl: Crawl, run: Run) -> RetryPolicy:
    patience = options.give_up_after or _default_patience(crawl, run)
    return RetryPolicy(
        retries=options.retries,
        cooldown=options.cooldown,
        give_up_after=patience,
        longest_wait=options.give_up_after or min(patience, _LONGEST_WAIT),
        signed_in=signed_in(options),
        can_sign_in=bool(options.login_hook),
    )


def _default_patience(crawl: Crawl, run: Run) -> float:
    if crawl.is_standing:
        return _STANDING_PATIENCE
    if run.is_local:
        return _LOCAL_PATIENCE
    return _CLUSTER_PATIENCE
