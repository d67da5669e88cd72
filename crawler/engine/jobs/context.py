"""Work on the parse queue can be too big for one transaction. It is done in steps, each of them safe to do twice."""

from collections.abc import Callable, Iterable

from crawler.core.records import UrlId
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.frontier.leases import Lease
from crawler.engine.run_context import RunContext
from crawler.models import sites
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.urls import key_of, origin_of


class InterruptedJobError(Exception):
    """The options have changed or the worker is stopping, so the batch goes back to be done again."""


class JobContext:
    """What any job of one run works with."""

    def __init__(self, context: WorkerContext, lease: Lease, run_context: RunContext) -> None:
        self.context, self.lease, self.run_context = context, lease, run_context

    def step(self) -> None:
        if self.context.stopping():
            raise InterruptedJobError
        self.lease.step()

    def commit(self, work: Callable[[RunTransaction], object]) -> None:
        def write(db: Session) -> None:
            work(transaction := RunTransaction(db, self.run_context.run))
            if transaction.close().epoch != self.run_context.run.epoch:
                raise InterruptedJobError

        self.lease.write(write)

    def enqueue(self, candidates: CandidateBatch) -> None:
        """Commit some offers ahead of the batch that they belong to."""
        self.step()
        candidates.prepare(self.lease.step)
        self.commit(candidates.write)
        candidates.committed()
        self.run_context.trim()
        self.context.bus.notify(Stage.FETCH)

    def url_ids(self, urls: Iterable[str]) -> dict[UrlId, str]:
        """Of those whose sites the crawl knows."""
        origins = {url: origin_of(url) for url in urls}
        ids = self.context.db.read(sites.find, self.run_context.crawl.id, set(origins.values()))
        return {UrlId(ids[origin], key_of(url)): url for url, origin in origins.items() if origin in ids}
