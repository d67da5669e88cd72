"""A worker's lease, and giving back what was held under one."""

import logging
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import CrawlerError, DiskFullError, LeaseLostError, UnavailableError
from crawler.core.notes import Cause, Note
from crawler.core.records import UrlRow
from crawler.core.states import Kind, Stage, State
from crawler.engine.context import WorkerContext
from crawler.models import batches, consumers, frontier, hosts, leases, runs
from crawler.models.database import Database
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
_FETCH_LOSSES = 10
_KEEP_EVERY = 1.0
WATCHDOG = 90.0  # Seconds that one step may take before the process is taken to hang.
HOOK_SECONDS = 300.0  # The same for a login or sink hook.


class Lease:
    def __init__(self, context: WorkerContext, stage: Stage) -> None:
        self._context = context
        self.renewed_at = self._stepped_at = context.db.now()
        self.id = context.db.write(leases.take, context.owner, stage)

    def write(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction that commits only if the lease still stands, and renews it."""

        def fenced(db: Session) -> T:
            leases.renew(db, self.id)
            return work(db, *args, **kwargs)

        began = self._context.db.now()
        result = self._context.db.write(fenced)
        self.renewed_at = began
        return result

    def keep(self) -> bool:
        """Renew it if that is due, and say whether it was."""
        if is_due := self._context.db.now() - self.renewed_at > leases.SECONDS / 6:
            self.write(lambda _: None)
        return is_due

    @contextmanager
    def kept_alive(self, seconds: float = HOOK_SECONDS) -> Iterator[None]:
        """Around the user's code, which takes no steps. The watchdog still ends a call that hangs."""
        is_over = threading.Event()

        def keep() -> None:
            while not is_over.wait(_KEEP_EVERY):
                with suppress(CrawlerError):
                    self.keep()

        self._context.watchdog(seconds)
        (keeper := threading.Thread(target=keep, daemon=True)).start()
        try:
            yield
        finally:
            is_over.set()
            keeper.join()
            self._context.watchdog(WATCHDOG)

    def step(self) -> None:
        """Call it often in long work, so that the worker is taken neither for dead nor for hung."""
        self.keep()
        if abs((now := self._context.db.now()) - self._stepped_at) > 1:  # Each call starts a thread.
            self._stepped_at = now
            self._context.watchdog(WATCHDOG)


@contextmanager
def holding(context: WorkerContext, stage: Stage) -> Iterator[Lease]:
    """On the way out, hand back all that is still held. If the database is away, the lease will run out instead."""
    lease, lost = Lease(context, stage), False
    try:
        yield lease
    except LeaseLostError as error:
        log.warning("%s", error)
    except DiskFullError as error:
        with suppress(UnavailableError):
            for name in context.db.write(runs.pause_all, context.crawl_filter, Note(Cause.DISK_FULL, str(error))):
                logs.about(name, logging.WARNING, "paused, because a disk is full")
        raise
    except CrawlerError:
        raise
    except Exception:
        lost = True  # Or a page that always raises would be handed round for ever.
        raise
    finally:
        with suppress(UnavailableError):
            end_lease(context.db, lease.id, lost=lost)


def end_lease(database: Database, lease: int, *, lost: bool, if_expired: bool = False) -> None:
    def write(db: Session) -> None:
        if not leases.end(db, lease, if_expired=if_expired):
            return
        batches.take_back(db, lease, lost=lost)
        transactions = []
        for crawl_id, rows in sorted(frontier.leased(db, lease).items()):
            if run := runs.latest(db, crawl_id):
                transactions.append(transaction := RunTransaction(db, run))
                frontier.move(transaction, [(row, _lost(row, db.now) if lost else handed_back(row)) for row in rows])
        hosts.take_back(db, lease)
        for transaction in transactions:
            with suppress(RunOverError):
                transaction.close()
        consumers.take_back(db, lease, "its worker died" if lost else None)

    database.write(write)


def set_aside(context: WorkerContext, lease: Lease, run_id: int, cause: str) -> None:
    """Pause a run for a fault that only the user can mend, and that would spoil every page alike."""

    def write(db: Session) -> str | None:
        batches.set_aside(db, lease.id)
        return runs.pause(db, run_id, Note(Cause.BAD_SETUP, cause))

    if (name := lease.write(write)) and context.crawl_filter.is_cluster:
        logs.about(name, logging.WARNING, f"paused. {cause}")


def handed_back(row: UrlRow) -> UrlRow:
    return replace(row, state=State.QUEUED)


def _lost(row: UrlRow, now: float) -> UrlRow:
    """URLs that keep being lost together are spread out, until one that kills its fetcher is alone in doing so."""
    if row.losses + 1 >= _FETCH_LOSSES and row.kind == Kind.PAGE:
        return replace(row, state=State.FAILED, reason="crashed")
    due = row.due if row.losses < 3 else now + random.uniform(0, 5 * min(row.losses, _FETCH_LOSSES))
    return replace(row, state=State.QUEUED, due=due, losses=min(row.losses + 1, _FETCH_LOSSES))
