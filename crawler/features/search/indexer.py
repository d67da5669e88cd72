"""The index stage: read on in a crawl's event log, and publish the next version of its search index.

An event says only which pages to look at. What is indexed is how they are now, so reading one twice does no harm.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from hashlib import blake2b

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core import logs
from crawler.core.chunks import chunks
from crawler.core.errors import CrawlerError, DiskFullError, LeaseLostError
from crawler.core.options import Options
from crawler.core.records import Content, UrlId
from crawler.engine.consumers import ConsumerError
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import Lease
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.runs import visibility
from crawler.features.search.index import documents, versions
from crawler.features.search.index.documents import Listing
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.duplicates import reconcile
from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.index.versions import DamagedError, IndexSnapshot, IndexVersion
from crawler.models import consumers, crawls, events, frontier, pages, sites
from crawler.models.consumers import Advance, ConsumerName, Cursor
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.rules.admission import Admission
from crawler.rules.searchable import is_listed
from crawler.rules.urls import is_web, key_of

_MOST = 2000  # Pages for one version.


class IndexConsumer:
    """Keeps a crawl's search index in line with its pages."""

    name: str = ConsumerName.INDEX

    def consume(self, context: WorkerContext, lease: Lease, crawl: Crawl, cursor: Cursor) -> Advance:
        try:
            with _as_consumer_error(crawl):
                return _Indexer(context, lease, cursor, crawl).run()
        finally:
            is_deleted = not context.db.read(consumers.get, crawl.id, self.name)
            if is_deleted:  # It must not be found again.
                versions.withdraw(context.store, crawl.uid)

    def withdraw(self, context: WorkerContext, crawl: Crawl) -> None:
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


def _catch_alls(db: Session, site_ids: Collection[int]) -> set[bytes]:
    return {site.catch_all for site in sites.get(db, site_ids).values() if site.catch_all}


class _Indexer:
    def __init__(self, context: WorkerContext, lease: Lease, taken: Cursor, crawl: Crawl) -> None:
        self._context, self._lease, self._taken, self._crawl = context, lease, taken, crawl
        self._index_cache = IndexCache(context.settings.cache, context.store, crawl.uid, lease.step)
        self._number = versions.newest(context.store).get(crawl.uid, 0)
        options = Options.model_validate(crawl.options)
        self._extraction = ExtractionConfig(options)
        self._admission = Admission(options)

    def run(self) -> Advance:
        taken = self._taken
        try:
            last = versions.read(self._context.store, self._crawl.uid, self._number) if self._number else None
            if last and last.closings > self._crawl.closings:
                self._lease.write(
                    lambda db: visibility.follow_store(db, self._crawl.id, last.closings, public=last.public)
                )
            if last and last.generation == taken.generation:
                # The database is behind after a crash, and the store after a restore.
                return self._extend(last.snapshot, min(last.position, taken.position), last.stand_in)
            return self._extend(IndexSnapshot(), 0, last.served if last else None)
        except DamagedError as error:
            if versions.newest(self._context.store).get(self._crawl.uid, 0) != self._number:
                raise LeaseLostError(f"Another worker is writing the index of {self._crawl.name}.") from None
            logs.about(self._crawl.name, logging.WARNING, f"its index is built again, because {error}")
            return self._extend(IndexSnapshot(), 0, None)

    def _extend(self, base: IndexSnapshot, position: int, stand_in: IndexSnapshot | None) -> Advance:
        database = self._context.db
        url_ids, position, is_last = database.read(events.after, self._crawl.id, position, _MOST)
        with self._index_cache.desk() as folder:
            draft = Draft(self._index_cache, folder, base, self._lease.step)
            # Pages may have been indexed before their site was known to answer every path alike.
            catch_alls = database.read(_catch_alls, {url_id.site for url_id in url_ids})
            url_ids = {url_id for url_id in url_ids if url_id.key}
            url_ids |= {UrlId(each.site, each.key) for each in draft.find("fingerprint", catch_alls)}
            now = {key: each for chunk in chunks(url_ids, 500) for key, each in database.read(self._listings, chunk)}
            deleted, added = reconcile(now, draft.find)
            draft.delete(deleted)
            if added:
                draft.add(self._documents(added))
            version = self._publish(draft, position, None if is_last else stand_in)
            while not self._context.stopping() and draft.merge():  # Afterwards, so that new pages do not wait for it.
                version = self._publish(draft, position, version.stand_in)
        return Advance(position=position, has_more=not is_last, pages=version.served.pages)

    def _listings(self, db: Session, url_ids: Collection[UrlId]) -> list[tuple[bytes, Listing | None]]:
        stored, found = pages.live(db, url_ids, with_content=False), sites.get(db, {url_id.site for url_id in url_ids})
        listings: dict[bytes, Listing | None] = dict.fromkeys(url_id.key for url_id in url_ids)
        for row in frontier.read(db, stored):
            page, meta = stored[row.url_id], stored[row.url_id].read_meta()
            catch_all = found[row.url_id.site].catch_all
            if is_listed(row, page.fingerprint, meta, catch_all, self._admission) and self._extraction.keeps(row.url):
                named = (
                    key_of(self._extraction.normalise(meta.canonical))
                    if meta.canonical and is_web(meta.canonical)
                    else None
                )
                said = (page.fingerprint, page.title, named, meta.description, meta.language, meta.type)
                listings[row.url_id.key] = Listing(
                    row.url_id.site,
                    row.url_id.key,
                    row.url,
                    page.fingerprint if page.fingerprint != pages.NO_TEXT else None,
                    named if named != row.url_id.key else None,
                    blake2b(msgpack.encode(said), digest_size=8).digest(),
                )
        return list(listings.items())

    def _documents(self, listings: list[Listing]) -> Iterator[documents.Indexed]:
        for chunk in chunks(listings, 50):
            stored = self._context.db.read(pages.live, [UrlId(each.site, each.key) for each in chunk if each.shown])
            for listing in chunk:
                if not (page := stored.get(UrlId(listing.site, listing.key))):
                    yield documents.hidden(listing)
                    continue
                if page.fingerprint != (listing.fingerprint or pages.NO_TEXT):  # Its next event must not look stale.
                    listing = replace(listing, stamp=b"?")
                yield documents.shown(listing, page.title, page.read_meta(), page.read_content() or Content("", []))

    def _publish(self, draft: Draft, position: int, stand_in: IndexSnapshot | None) -> IndexVersion:
        snapshot, context = draft.snapshot(self._number + 1), self._context
        # Read after the pages, so that none from behind a sign-in or a firewall is ever published as public.
        if not (crawl := self._lease.write(lambda db: crawls.get(db, self._crawl.id))):
            raise LeaseLostError(f"{self._crawl.name} has been deleted.")
        version = IndexVersion(
            format=versions.FORMAT,
            uid=crawl.uid,
            number=self._number + 1,
            name=crawl.name,
            public=crawl.is_public,
            published_at=context.db.now(),
            generation=self._taken.generation,
            position=position,
            snapshot=snapshot,
            stand_in=stand_in,
            closings=crawl.closings,
        )
        versions.publish(context.store, version)
        self._number += 1
        self._index_cache.tidy(version)
        return version
