"""Cut a crawl's stored pages into chunks. Whatever is cut is noted in the ledger before anyone is given it."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from crawler.api.lookup import Data, OpenCrawl
from crawler.api.selection import UrlFilter
from crawler.core.chunks import chunks as batches
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.segment_check import note_damage
from crawler.engine.pages.site_templates import template_of
from crawler.engine.pages.stored_blocks import stored_blocks
from crawler.features.chunks import sql
from crawler.features.chunks.chunker import chunks_of
from crawler.features.chunks.listings import Lister
from crawler.features.chunks.records import Chunk
from crawler.features.chunks.sql import LedgerId
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.site_templates import SiteTemplate

PAGES_PER_CUT = 50
_CACHED_TEMPLATES = 64


class Cut(NamedTuple):
    """Some pages' chunks as they are now. The ledger's entries after `since`, up to `last`, say what was new."""

    chunks: dict[UrlId, list[Chunk]]
    since: int
    last: int


class Corpus:
    """One reader's view of a crawl's chunks of one size."""

    def __init__(self, source: OpenCrawl, size: int) -> None:
        self.database = source.database
        self.ledger = LedgerId(source.crawl.id, size)
        self._source = source
        self._store = find_store(source.settings, source.database)
        self._options = Options.model_validate(source.crawl.options)
        self._lister = Lister(self.database, self._store, self.ledger, self._options)
        self._template_of = lru_cache(_CACHED_TEMPLATES)(self._learn_template)
        self._epoch = 0  # The ledger's, when the templates were learnt.
        self._losses = Losses(self._store, source.crawl)
        self._lost: set[UrlId] = set()

    def catch_up(self) -> int:
        """Take in what has happened to the crawl's pages, and give the place in the event log that this reaches."""
        if self.ledger.size not in self.database.read(sql.sizes, self.ledger.crawl_id):
            self.database.write(sql.create, self.ledger)
        return self._lister.catch_up()

    def export(self, choice: UrlFilter) -> Iterator[Chunk]:
        """The chunks of the chosen pages, page by page. A whole export leaves a checkpoint for the feed."""
        position = self.catch_up()
        has_all_upto = self.database.read(sql.state, self.ledger).last
        rows = (row for rows in choice.rows(self.database, self.ledger.crawl_id) for row in rows)
        for batch in batches(rows, PAGES_PER_CUT):
            cut = self.cut([row.url_id for row in batch])
            if cut.since == has_all_upto:  # Or else another reader has noted what this one may have missed.
                has_all_upto = cut.last
            for chunks in cut.chunks.values():
                yield from chunks
        if choice.takes_all:
            self.database.write(sql.add_checkpoint, self.ledger, position, has_all_upto)

    def stale(self, *, only_cut: bool = False) -> Iterator[list[UrlId]]:
        """The pages whose chunks may differ from the ledger's, in one pass and a few at a time."""
        after = UrlId(0, b"")
        while url_ids := self.database.read(sql.stale, self.ledger, after, PAGES_PER_CUT, only_cut=only_cut):
            yield url_ids
            after = url_ids[-1]

    def cut(self, url_ids: Collection[UrlId]) -> Cut:
        """Cut these pages, and bring the ledger into line with the result."""
        epoch = self.database.read(sql.state, self.ledger).epoch
        if epoch != self._epoch:
            self._template_of.cache_clear()
            self._epoch = epoch

        urls = self.database.read(sql.shown, self.ledger, url_ids)
        live = self.database.read(pages.live, urls)
        chunks: dict[UrlId, list[Chunk]] = {url_id: [] for url_id in url_ids}
        templates: dict[UrlId, str | None] = dict.fromkeys(url_ids)
        for url_id, page in live.items():
            templates[url_id] = self._template_of(url_id.site).mark
            chunks[url_id] = self._chunks_of(urls[url_id], page)
        return self.database.write(self._note, chunks, templates)

    def report_losses(self, outcome: str, data: Data) -> None:
        """Raise LostResponsesError if a page had to be cut without its body."""
        note_damage(self.database, self._losses.segments, self._source.run.number)
        self._losses.raise_if_any(outcome, data)

    def _learn_template(self, site_id: int) -> SiteTemplate:
        return self.database.read(template_of, site_id, self._store)

    def _chunks_of(self, url: str, page: PageVersion) -> list[Chunk]:
        stored = stored_blocks(self._store, self._options, url, page, self._template_of(page.site_id))
        if stored.lacks_body and page.url_id not in self._lost:
            count_before = self._losses.count
            self._losses.add(url, page.segment)
            if self._losses.count > count_before:
                self._lost.add(page.url_id)
        return chunks_of(url, page.title, stored.blocks, self.ledger.size)

    def _note(self, db: Session, chunks: dict[UrlId, list[Chunk]], templates: dict[UrlId, str | None]) -> Cut:
        state = sql.lock(db, self.ledger)
        changes: list[tuple[UrlId, str, str | None]] = []
        for url_id, old in sql.hashes(db, self.ledger, chunks).items():
            new = {chunk["id"]: chunk["hash"] for chunk in chunks[url_id]}
            # Upserts go first, so that a store never lacks words that have only moved.
            changes += [(url_id, chunk_id, new[chunk_id]) for chunk_id in new if new[chunk_id] != old.get(chunk_id)]
            changes += [(url_id, chunk_id, None) for chunk_id in old if chunk_id not in new]
        if changes:
            sql.append(db, self.ledger, state.last, changes)

        # Another reader may have passed events that this cut is older than. And no event tells of a restored body.
        is_outdated = state.epoch != self._epoch or state.mark != self._lister.mark
        sql.note_cut(db, self.ledger, templates, still_stale=chunks if is_outdated else self._lost)
        return Cut(chunks, since=state.last, last=state.last + len(changes))
