"""How watches take part in the engine: each is one polled URL of a standing crawl."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from crawler.core.chunks import CHUNK
from crawler.core.options import WATCHES
from crawler.core.records import FetchResult, Response, UrlId, UrlRow, Via
from crawler.core.states import Kind, Stage
from crawler.engine.context import WorkerContext
from crawler.engine.jobs.context import JobContext
from crawler.engine.kinds import KindHandler, Reader, RequestExtras
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.features.watches import poll_queue, sql
from crawler.features.watches.blocked_sites import fail_blocked
from crawler.features.watches.polls import Polls
from crawler.features.watches.sql import Watch
from crawler.models import cookies, runs, sites
from crawler.models.runs import RunOverError
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.addresses import grant_of
from crawler.rules.links import is_trusted
from crawler.rules.urls import origin_of


class WatchHandler(KindHandler):
    """Handles the URLs of watches. A watch's row goes back into the queue after each poll, with its next time."""

    kind = Kind.WATCH
    is_polled = True

    def queue_at_start(self, job: JobContext) -> None:
        if job.run_context.crawl.name != WATCHES:
            return
        plan = job.run_context.run.plan
        # A run that polls once has a horizon if it is only for the watches that are due. Without one, all are due now.
        due = 0 if plan.single and plan.horizon is None else None

        last_name = ""
        while watches := job.context.db.read(sql.after, last_name, CHUNK):
            job.step()
            last_name = watches[-1].name
            not_due = set()
            if plan.single and plan.horizon:
                not_due = {watch for watch in watches if watch.next_at > plan.horizon}
            job.commit(partial(poll_queue.enqueue, watches=set(watches) - not_due, due=due))
            job.commit(partial(poll_queue.dequeue, watches=not_due))
            job.context.bus.notify(Stage.FETCH)

    def request_extras(
        self, db: Session, run_context: RunContext, rows: Sequence[UrlRow]
    ) -> dict[UrlId, RequestExtras]:
        watches = sql.owners_of(db, rows)
        extras = {}
        for row in rows:
            if row.via and row.via.owner in watches:
                extras[row.url_id] = _extras_for(db, run_context, watches[row.via.owner], row.url, row.via)
        return extras

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return WatchReader(db, batch, rows)

    def maintain(self, context: WorkerContext) -> None:
        run = context.db.read(runs.endless, context.crawl_filter)
        if run and context.db.read(sites.given_up, run.crawl_id):
            with suppress(RunOverError):
                context.db.write(fail_blocked, run)


class WatchReader(Reader):
    """Gives one batch's answers to `Polls`."""

    def __init__(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> None:
        self._batch = batch
        self._polls = Polls(db, batch.run_context.run, rows)

    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        batch = self._batch
        hop = self._polls.read(batch.context.db, batch.run_context, result, response)
        if hop:
            batch.outlinks.candidates.force(replace(hop, grant=grant_of(result.address)))

    def fail(self, result: FetchResult, status: int | None, reason: str, detail: str) -> None:
        self._polls.fail(result.row, result.at, detail)

    def pass_over(self, result: FetchResult) -> None:
        self._polls.fail(result.row, result.at, "a fault in the crawler kept it from being read; the log has more")

    def prepare(self) -> None:
        self._batch.moves += self._polls.moves

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        self._polls.write(transaction, moved)


def _extras_for(db: Session, run_context: RunContext, watch: Watch, url: str, via: Via) -> RequestExtras:
    """The validators and credentials for one request of a watch, which is to `url`."""
    is_redirect_hop = bool(via.chain)
    validators = None if is_redirect_hop else watch.validators  # They are true of its own URL only.

    target = watch.read_target()
    has_credentials = bool(target.header or target.auth)
    if not has_credentials or not is_trusted(origin_of(url), origin_of(target.url)):
        return RequestExtras(validators=validators)

    jar = sql.jar_of(watch.id)
    stored_cookies = []
    if run_context.run.has_cookies or via.cookie:
        stored_cookies = cookies.load(db, run_context.crawl.id, {jar})
    return RequestExtras(
        validators=validators,
        sign_in={"header": target.header, "auth": target.auth},
        jar=jar,
        cookies=tuple(line for _, line in stored_cookies),
    )
