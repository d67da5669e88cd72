"""The index stage: read on in a crawl's event log, and publish the next version of its search index.

An event says only which pages to look at. What is indexed is how they are now, so reading one twice does no harm.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from crawler.core import logs
from crawler.core.errors import CrawlerError, DiskFullError, LeaseLostError
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.core.states import RunState
from crawler.engine.consumers import ConsumerError
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease
from crawler.engine.runs import visibility
from crawler.features.search.index import versions
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.duplicates import reconcile
from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.index.schema import default_text_tag
from crawler.features.search.index.versions import DamagedError, IndexSnapshot, IndexVersion
from crawler.features.search.page_source import PageSource
from crawler.features.search.page_texts import read_texts
from crawler.features.search.templates import IndexTemplates
from crawler.models import consumers, crawls, events, runs
from crawler.models.consumers import Advance, ConsumerName, Cursor
from crawler.models.crawls import Crawl

_PAGES_PER_VERSION = 2000  # Pages for one version.


class IndexConsumer:
    """Keeps a crawl's search index in line with its pages."""

    name: str = ConsumerName.INDEX

    def consume(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> Advance:
        """Index the pages of the next events, and publish the result."""
        try:
            with _as_consumer_error(crawl):
                return _Indexer(context, lease, crawl, cursor).run()
        finally:
            is_deleted = not context.db.read(consumers.get, crawl.id, self.name)
            if is_deleted:  # What has just been published must not bring the index back.
                versions.withdraw(context.store, crawl.uid)

    def withdraw(self, context: WorkerContext, crawl: Crawl) -> None:
        """Remove the crawl's index from the store."""
        with _as_consumer_error(crawl):
            versions.withdraw(context.store, crawl.uid)


@contextmanager
def _as_consumer_error(crawl: Crawl) -> Iterator[None]:
    try:
        yield
    except (LeaseLostError, DiskFullError):
        raise
    except (CrawlerError, OSError, ValueError) as error:  # tantivy raises the last for any fault.
        logs.about(crawl.name, logging.WARNING, f"its index waits: {error}")
        raise ConsumerError(str(error)) from error


class _Indexer:
    """One turn at writing a crawl's index, under a lease."""

    def __init__(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> None:
        self._context = context
        self._lease = lease
        self._crawl = crawl
        self._cursor = cursor
        self._index_cache = IndexCache(context.settings.cache, context.store, crawl.uid, heartbeat=lease.step)
        self._last_number = self._newest_number()
        self._pages = PageSource(context.db, Options.model_validate(crawl.options))

    def run(self) -> Advance:
        try:
            return self._go_on_from_last_version()
        except DamagedError as error:
            if self._newest_number() != self._last_number:
                raise LeaseLostError(f"Another worker is writing the index of {self._crawl.name}.") from None
            logs.about(self._crawl.name, logging.WARNING, f"its index is built again, because {error}")
            return self._start_afresh(fallback=None)

    def _newest_number(self) -> int:
        """The number of the store's newest version, or 0 if it has none."""
        return versions.newest_of(self._context.store, self._crawl.uid)

    def _go_on_from_last_version(self) -> Advance:
        if not self._last_number:
            return self._start_afresh(fallback=None)

        last = versions.read(self._context.store, self._crawl.uid, self._last_number)
        if last.closings > self._crawl.closings:  # The database has been restored to before the crawl turned private.
            self._lease.write(lambda db: visibility.follow_store(db, self._crawl.id, last.closings, public=last.public))
        if last.generation != self._cursor.generation:
            return self._start_afresh(fallback=last.served)

        # The database is behind after a crash, and the store after a restore.
        position = min(last.position, self._cursor.position)
        return self._extend(last.snapshot, position, fallback=last.fallback)

    def _start_afresh(self, *, fallback: IndexSnapshot | None) -> Advance:
        return self._extend(IndexSnapshot(), position=0, fallback=fallback)

    def _extend(self, base: IndexSnapshot, position: int, *, fallback: IndexSnapshot | None) -> Advance:
        """Add to `base` the events after `position`. Searches use the `fallback` until the log's end is reached."""
        url_ids, new_position, is_caught_up = self._context.db.read(
            events.after, self._crawl.id, position, _PAGES_PER_VERSION
        )
        run = self._context.db.read(runs.latest, self._crawl.id)  # After the log, in which a run's end is marked.
        is_running = run is not None and run.state == RunState.RUNNING

        with self._index_cache.workdir() as workdir:
            draft = Draft(self._index_cache, workdir, base, heartbeat=self._lease.step)
            templates = IndexTemplates(self._context.db, self._crawl, draft, heartbeat=self._lease.step)
            templates.update({url_id.site for url_id in url_ids}, is_final=is_caught_up and not is_running)
            self._update(draft, url_ids, templates)
            if is_caught_up and templates.has_more:  # Only a consumer that is behind gets another turn.
                new_position -= 1
                is_caught_up = False
            if is_caught_up:
                fallback = None

            version = self._publish(draft, new_position, fallback)
            while not self._context.stopping() and draft.merge():  # Afterwards, so that new pages do not wait for it.
                version = self._publish(draft, new_position, fallback)
        return Advance(position=new_position, has_more=not is_caught_up, pages=version.served.pages)

    def _update(self, draft: Draft, event_url_ids: set[UrlId], templates: IndexTemplates) -> None:
        """Bring the draft into line with the pages that some events name, and with their sites' templates."""
        url_ids = {url_id for url_id in event_url_ids if url_id.key}  # One with no key stands for its site.

        # Pages may have been indexed before their site was known to answer every path alike.
        catch_alls = self._pages.catch_all_fingerprints({url_id.site for url_id in event_url_ids})
        url_ids |= {listing.url_id for listing in draft.find("fingerprint", catch_alls)}
        url_ids |= {listing.url_id for listing in draft.find("tags", [*map(default_text_tag, catch_alls)])}

        texts_of = partial(read_texts, self._context.db, self._lease.step)
        edits = reconcile(self._pages.listings(url_ids), draft.find, texts_of)
        keys_to_check = {url_id.key for url_id in url_ids | templates.pages_to_check()}.difference(edits.deleted)
        redone = list(self._pages.with_other_words(draft.find("key", keys_to_check), templates.of))

        draft.delete([*edits.deleted, *(listing.key for listing in redone), *templates.outdated_keys()])
        if edits.added or redone:
            draft.add(self._pages.documents([*edits.added, *redone], templates.of))
        records = templates.documents()
        if records:  # In a segment of their own, or those that are replaced would linger in BM25's statistics.
            draft.add(records)

    def _publish(self, draft: Draft, position: int, fallback: IndexSnapshot | None) -> IndexVersion:
        number = self._last_number + 1
        snapshot = draft.snapshot(number)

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
            position=position,
            snapshot=snapshot,
            fallback=fallback,
            closings=crawl.closings,
            synonyms=crawl.options.get("synonyms", []),
        )
        versions.publish(self._context.store, version)
        self._last_number = number
        self._index_cache.tidy(version)
        return version
