"""Keep a fetcher's site queues in step with the database: which crawls run on its hosts, and what they allow."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from crawler.core.runs import Run
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.host_slots import HostSlot, SiteQueue
from crawler.engine.run_context import RunContext
from crawler.models import hosts, runs, sites
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.robots import Robots


class QueueSync:
    """Gives each host slot a queue for every running crawl's site on it, and drops the queues that are out of date."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self.dropped: list[SiteQueue] = []  # They may still hold URLs, which the scheduler must hand back.

    def update(self, db: Session, host_slots: Mapping[int, HostSlot]) -> None:
        """Bring the slots, which are by host id, up to date with their sites, runs and robots.txt."""
        running_sites = sites.running_on(db, host_slots)
        run_contexts = self._run_contexts(db, {site.crawl_id for site in running_sites})
        unmatched = {site.id: site for site in running_sites if site.crawl_id in run_contexts}

        for slot in host_slots.values():
            kept: deque[SiteQueue] = deque()
            for queue in slot.queues:
                site = unmatched.get(queue.site.id)
                if site and _is_current(queue, site, run_contexts[site.crawl_id]):
                    del unmatched[site.id]
                    self._update_queue(db, queue, site)
                    kept.append(queue)
                else:
                    queue.is_open = False
                    self.dropped.append(queue)
            slot.queues = kept

        for site in unmatched.values():
            self._add_queue(db, host_slots[site.host_id], site, run_contexts[site.crawl_id])
        for slot in host_slots.values():
            slot.apply_strictest_limits()

    def serves(self, run: Run) -> bool:
        """Whether this process fetches for the run."""
        return self._context.crawl_filter.serves(run.crawl_id, is_local=run.is_local)

    def _run_contexts(self, db: Session, crawl_ids: set[int]) -> dict[int, RunContext]:
        """By crawl, the contexts of the runs that some worker is serving."""
        run_contexts = {}
        for run in runs.running(db, crawl_ids):
            is_abandoned = run.is_local and run.times.touched_at <= db.now - runs.RUNNER_GONE
            if self.serves(run) or not is_abandoned:
                with suppress(RunOverError):
                    run_contexts[run.crawl_id] = self._context.run_context(db, run)
        return run_contexts

    def _add_queue(self, db: Session, slot: HostSlot, site: Site, run_context: RunContext) -> None:
        queue = SiteQueue(slot, site, run_context)
        self._update_queue(db, queue, site)
        slot.queues.append(queue)
        queue.policy = run_context.policy_for(db, site)

    def _update_queue(self, db: Session, queue: SiteQueue, site: Site) -> None:
        run = queue.run_context.run
        queue.site = site
        queue.is_open = self.serves(run) and run.may_fetch

        run_has_room = run.pages_left > 0 and run.counts.fetched < hosts.MOST_UNPARSED
        is_due = site.due is not None and site.due <= db.now + hosts.SOON
        queue.has_more = queue.is_open and not queue.health.blocked and run_has_room and is_due

        if site.robots_read_at and site.robots_read_at != queue.robots_read_at:
            queue.robots = Robots(sites.robots(db, site.id), queue.run_context.extraction.agent)
            queue.robots_read_at = site.robots_read_at


def _is_current(queue: SiteQueue, site: Site, run_context: RunContext) -> bool:
    """Whether a queue can go on. Not after a new start, a change in its site's trust, or its site being unblocked."""
    is_unblocked = queue.is_given_up and not site.blocked
    return queue.run_context is run_context and site.seeded == queue.site.seeded and not is_unblocked
