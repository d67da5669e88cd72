"""Work on the parse queue can be too big for one transaction. It is done in steps, each of them safe to do twice."""

from collections.abc import Callable, Iterable

from crawler.core.records import Ref
from crawler.core.states import Stage
from crawler.engine.context import Context
from crawler.engine.frontier.enqueue import Offering
from crawler.engine.frontier.leases import Lease
from crawler.engine.run_context import View
from crawler.models import sites
from crawler.models.session import Session
from crawler.models.transaction import Ledger
from crawler.rules.urls import key_of, origin_of


class InterruptedJobError(Exception):
    """The options have changed or the worker is stopping, so the batch goes back to be done again."""


class Jobs:
    """What any job of one run works with."""

    def __init__(self, context: Context, lease: Lease, view: View) -> None:
        self.context, self.lease, self.view = context, lease, view

    def step(self) -> None:
        if self.context.stopping():
            raise InterruptedJobError
        self.lease.step()

    def commit(self, work: Callable[[Ledger], object]) -> None:
        def write(db: Session) -> None:
            work(ledger := Ledger(db, self.view.run))
            if ledger.close().epoch != self.view.run.epoch:
                raise InterruptedJobError

        self.lease.write(write)

    def offer(self, offering: Offering) -> None:
        """Commit some offers ahead of the batch that they belong to."""
        self.step()
        offering.prepare(self.lease.step)
        self.commit(offering.write)
        offering.committed()
        self.view.trim()
        self.context.bus.ring(Stage.FETCH)

    def refs(self, urls: Iterable[str]) -> dict[Ref, str]:
        """Of those whose sites the crawl knows."""
        origins = {url: origin_of(url) for url in urls}
        ids = self.context.db.read(sites.find, self.view.crawl.id, set(origins.values()))
        return {Ref(ids[origin], key_of(url)): url for url, origin in origins.items() if origin in ids}
