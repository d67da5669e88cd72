"""The index stage: read on in a crawl's event log, and publish the next version of its search index.

An event says only which pages to look at. What is indexed is how they are now, so reading one twice does no harm.

One worker at a time has the turn, and publishes. Unless there is little to do, it hands the building out in parts,
which any parser may take: see index_turn.py.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import msgpack

from crawler.core import logs
from crawler.core.errors import CrawlerError, DiskFullError, LeaseLostError
from crawler.core.options import Options
from crawler.engine.consumers import ConsumerError
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease
from crawler.engine.runs import visibility
from crawler.features.search.index import versions
from crawler.features.search.index.draft import Draft, MergedSegments
from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.index.segments import segments_of, with_only
from crawler.features.search.index.versions import DamagedError, HandedOut, IndexSnapshot, IndexVersion
from crawler.features.search.index_turn import IndexTurn, MergePlan, PartsDroppedError
from crawler.features.search.page_source import PageSource
from crawler.features.search.splits import Split, SplitBuilder, SplitPlan
from crawler.models import consumer_parts, consumers, crawls
from crawler.models.consumer_parts import Part
from crawler.models.consumers import Advance, ConsumerName, Cursor
from crawler.models.crawls import Crawl
from crawler.models.session import Session

_decode_plan = msgpack.Decoder(SplitPlan | MergePlan).decode


class IndexConsumer:
    """Keeps a crawl's search index in line with its pages."""

    name: str = ConsumerName.INDEX

    def consume(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> Advance:
        """Take in the parts that are finished, read on in the log, and publish the result."""
        with _writing(context, crawl):
            return _Publisher(context, lease, crawl, cursor).run()

    def do_part(self, context: WorkerContext, lease: Lease, crawl: Crawl, part: Part) -> bytes | None:
        """Build a split or make a merge, and put its files in the store."""
        with _writing(context, crawl):
            result = _PartWorker(context, lease, crawl, part).run()
        return msgpack.encode(result) if result else None

    def withdraw(self, context: WorkerContext, crawl: Crawl) -> None:
        """Remove the crawl's index from the store."""
        with _as_consumer_error(crawl):
            versions.withdraw(context.store, crawl.uid)


@contextmanager
def _writing(context: WorkerContext, crawl: Crawl) -> Iterator[None]:
    """Around all that writes to the store, which must not bring back an index that has been removed meanwhile."""
    try:
        with _as_consumer_error(crawl):
            yield
    finally:
        if not context.db.read(_has_index, crawl.id):
            versions.withdraw(context.store, crawl.uid)


def _has_index(db: Session, crawl_id: int) -> bool:
    crawl = crawls.get(db, crawl_id)
    if not crawl or not consumers.get(db, crawl_id, ConsumerName.INDEX):
        return False
    return Options.model_validate(crawl.options).index


@contextmanager
def _as_consumer_error(crawl: Crawl) -> Iterator[None]:
    try:
        yield
    except (LeaseLostError, DiskFullError):
        raise
    except (CrawlerError, OSError, ValueError) as error:  # tantivy raises the last for any fault.
        logs.about(crawl.name, logging.WARNING, f"its index waits: {error}")
        raise ConsumerError(str(error)) from error


def _log_work(crawl: Crawl, kind: str, pages: int, began: float) -> None:
    """benchmarks/indexing.py reads these lines."""
    seconds = time.process_time() - began
    logs.about(crawl.name, logging.DEBUG, f"its index had a {kind}: {pages} pages, {seconds:.3f} s of CPU")


class _PartWorker:
    """Does one part of a crawl's index, under a lease."""

    def __init__(self, context: WorkerContext, lease: Lease, crawl: Crawl, part: Part) -> None:
        self._context = context
        self._lease = lease
        self._crawl = crawl
        self._part = part
        self._index_cache = IndexCache(context.settings.cache, context.store, crawl.uid, heartbeat=lease.step)
        self._began = time.process_time()

    def run(self) -> Split | MergedSegments | None:
        result = self._carry_out(_decode_plan(self._part.plan))
        if result and not self._context.db.read(consumer_parts.contents, self._part.token):
            self._index_cache.discard(result.snapshot)  # It has been given up, and no later version may come to tidy.
            return None
        return result

    def _carry_out(self, plan: SplitPlan | MergePlan) -> Split | MergedSegments | None:
        if isinstance(plan, SplitPlan):
            return self._build(plan)
        try:
            return self._merge(plan)
        except DamagedError:  # A newer version may have replaced it. Any real damage is for the publisher to find.
            return None

    def _build(self, plan: SplitPlan) -> Split:
        pages = PageSource(self._context, Options.model_validate(self._crawl.options), heartbeat=self._lease.step)
        with self._index_cache.workdir() as workdir:
            draft = Draft(self._index_cache, workdir, IndexSnapshot(), heartbeat=self._lease.step)
            builder = SplitBuilder(pages, draft, plan.template_of)
            split = builder.build(plan, self._part.token)
        _log_work(self._crawl, "split", builder.indexed_pages, self._began)
        return split

    def _merge(self, plan: MergePlan) -> MergedSegments | None:
        """It takes the segments as the newest version has them, because older files of deletions are not kept."""
        store = self._context.store
        newest = versions.read(store, self._crawl.uid, versions.newest_of(store, self._crawl.uid))
        if self._part.token not in newest.handed_out.tokens:
            return None

        sources = with_only(newest.snapshot, plan.segment_ids)
        with self._index_cache.workdir() as workdir:
            draft = Draft(self._index_cache, workdir, sources, heartbeat=self._lease.step)
            draft.merge(plan.segment_ids)
            merged = draft.snapshot(self._part.token)
        _log_work(self._crawl, "merge", merged.pages, self._began)
        return MergedSegments(segments_of(sources.meta), merged)


class _Publisher:
    """One turn at writing a crawl's index, under a lease."""

    def __init__(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> None:
        self._context = context
        self._lease = lease
        self._crawl = crawl
        self._cursor = cursor
        self._began = time.process_time()
        self._index_cache = IndexCache(context.settings.cache, context.store, crawl.uid, heartbeat=lease.step)
        self._last_number = self._newest_number()
        self._parts = context.db.read(consumer_parts.states, crawl.id, cursor.name)

    def run(self) -> Advance:
        try:
            return self._go_on_from_last_version()
        except PartsDroppedError:
            return Advance(position=self._cursor.position, has_more=True, pages=self._cursor.pages)
        except DamagedError as error:
            if self._newest_number() != self._last_number:
                raise LeaseLostError(f"Another worker is writing the index of {self._crawl.name}.") from None
            logs.about(self._crawl.name, logging.WARNING, f"its index is built again, because {error}")
            return self._extend(None, fallback=None)

    def _newest_number(self) -> int:
        """The number of the store's newest version, or 0 if it has none."""
        return versions.newest_of(self._context.store, self._crawl.uid)

    def _go_on_from_last_version(self) -> Advance:
        if not self._last_number:
            return self._extend(None, fallback=None)

        last = versions.read(self._context.store, self._crawl.uid, self._last_number)
        if last.closings > self._crawl.closings:  # The database has been restored to before the crawl turned private.
            self._lease.write(lambda db: visibility.follow_store(db, self._crawl.id, last.closings, public=last.public))
        if last.generation != self._cursor.generation or last.snapshot.format != versions.FORMAT:
            return self._extend(None, fallback=last.served)
        return self._extend(last, fallback=last.fallback)

    def _extend(self, last: IndexVersion | None, *, fallback: IndexSnapshot | None) -> Advance:
        """Go on from a version, or else start afresh. Searches use the `fallback` until the log's end is reached."""
        number = self._last_number + 1
        with self._index_cache.workdir() as workdir:
            base = last.snapshot if last else IndexSnapshot()
            draft = Draft(self._index_cache, workdir, base, heartbeat=self._lease.step)
            turn = IndexTurn(self._context, self._crawl, draft, number, heartbeat=self._lease.step)
            if not last:
                turn.go_back(0, given_up=HandedOut())
            elif self._are_parts_of(last):
                turn.go_on(last.position, last.handed_out, self._parts)
            else:  # The database is behind after a crash, and the store after a restore.
                turn.go_back(min(last.position, self._cursor.position), given_up=last.handed_out)
            snapshot = draft.snapshot(versions.new_token(number))

        version = self._publish(number, snapshot, turn, None if turn.has_caught_up else fallback)
        _log_work(self._crawl, "turn", turn.indexed_pages, self._began)
        return Advance(
            position=version.position,
            has_more=turn.has_more,
            pages=version.served.pages,
            new_parts=turn.new_parts,
            ended_parts=[part.token for part in self._parts if part.token not in version.handed_out.tokens],
        )

    def _are_parts_of(self, version: IndexVersion) -> bool:
        """Whether the database has parts, and is just as the turn that published this version left it."""
        tokens = [part.token for part in self._parts]
        return bool(tokens) and tokens == version.handed_out.tokens and version.position == self._cursor.position

    def _publish(
        self, number: int, snapshot: IndexSnapshot, turn: IndexTurn, fallback: IndexSnapshot | None
    ) -> IndexVersion:
        # Read after the pages, so that none from behind a sign-in or a firewall is ever published as public.
        crawl = self._lease.write(lambda db: crawls.get(db, self._crawl.id))
        if not crawl:
            raise LeaseLostError(f"{self._crawl.name} has been deleted.")

        version = IndexVersion(
            format=versions.FORMAT,
            uid=crawl.uid,
            number=number,
            name=crawl.name,
            public=crawl.is_public,
            published_at=self._context.db.now(),
            generation=self._cursor.generation,
            position=turn.position,
            handed_out=turn.handed_out,
            snapshot=snapshot,
            fallback=fallback,
            closings=crawl.closings,
            synonyms=crawl.options.get("synonyms", []),
        )
        versions.publish(self._context.store, version)
        self._index_cache.tidy(version)
        return version
