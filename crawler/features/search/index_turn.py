"""What one turn does to a draft of the index: take in the parts that are finished, and hand out more.

Splits are taken in in the order in which they were planned. A page that changes after its builder has read it has a
later event, and so is in a later split: the index ends as one writer would have left it.
"""

import math
from collections.abc import Collection

from msgspec import Struct, msgpack

from crawler.core.chunks import chunks
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.core.states import RunState
from crawler.engine.context import WorkerContext
from crawler.features.search.index import merges, versions
from crawler.features.search.index.draft import Draft, MergedSegments
from crawler.features.search.index.index_cache import Heartbeat
from crawler.features.search.index.versions import HandedOut
from crawler.features.search.page_source import PageSource
from crawler.features.search.splits import Split, SplitBuilder, SplitPlan
from crawler.features.search.templates import IndexTemplates
from crawler.models import consumer_parts, events, runs
from crawler.models.consumer_parts import NewPart, PartState
from crawler.models.crawls import Crawl
from crawler.models.events import LogSpan

_FEW_PAGES = 300  # So many are indexed in the turn itself, which spares a slow crawl the cost of parts.
_PAGES_PER_SPLIT = 1000
_FEWEST_SPLITS = 2  # Of one turn, so that even a crawl which one worker could keep up with is shared.
_SPLITS_PER_TURN = 8
_MOST_SPLITS = 32  # That are out at a time.
_CHECKS_PER_TURN = 2000  # Of pages against a new template, while new pages may be waiting behind them.
_MERGE_ATTEMPTS = 2  # In a row. The segments are then left as they are until the next turn.


class MergePlan(Struct, frozen=True, tag=True):
    """Some segments that are to become one."""

    segment_ids: list[str]
    attempt: int = 1


class PartsDroppedError(Exception):
    """The index has been deleted or asked to start again during the turn, which therefore counts for nothing."""


class IndexTurn:
    """Brings a draft forward, for the version with this `number`."""

    def __init__(self, context: WorkerContext, crawl: Crawl, draft: Draft, number: int, heartbeat: Heartbeat) -> None:
        self._database = context.db
        self._crawl = crawl
        self._draft = draft
        self._number = number
        self._templates = IndexTemplates(context, crawl, draft, heartbeat)
        pages = PageSource(context, Options.model_validate(crawl.options), heartbeat)
        self._builder = SplitBuilder(pages, draft, self._templates.of)

        self._parts: list[PartState] = []  # Those that are out.
        self._position = 0  # The last event that the draft holds.
        self._planned = 0  # The last that it holds once it has every split.
        self._checked_sites: list[int] = []
        self._is_final = False  # No more pages are on their way.
        self._owes_checks = False  # The log has ended, but the work on templates has not.
        self.new_parts: list[NewPart] = []
        self.has_more = False  # Work is owed that did not fit in this turn.
        self.has_caught_up = False  # The draft has come to where the log ended not long ago.

    @property
    def position(self) -> int:
        """Only a consumer that is behind gets another turn, so the last event does not count until all is done."""
        if self._parts or self._owes_checks:
            return min(self._position, self._planned - 1)
        return self._planned

    @property
    def handed_out(self) -> HandedOut:
        checked_sites = self._checked_sites if self._splits else []
        return HandedOut([part.token for part in self._parts], self._planned, checked_sites)

    @property
    def indexed_pages(self) -> int:
        """The pages that the turn has indexed itself."""
        return self._builder.indexed_pages

    def go_on(self, position: int, handed_out: HandedOut, parts: list[PartState]) -> None:
        """Go on from a version whose parts these are."""
        self._parts = list(parts)
        self._planned = handed_out.position
        self._position = position if self._splits else self._planned
        self._checked_sites = handed_out.checked_sites
        self._take_in_splits()
        self._read_on()
        self._merge()

    def go_back(self, position: int, given_up: HandedOut) -> None:
        """Read the log again from a position, and do without any parts that were handed out."""
        self._templates.check_again(given_up.checked_sites)
        self.go_on(position, HandedOut(position=position), parts=[])

    @property
    def _splits(self) -> list[PartState]:
        return [part for part in self._parts if part.is_awaited]

    @property
    def _merges(self) -> list[PartState]:
        return [part for part in self._parts if not part.is_awaited]

    def _take_in_splits(self) -> None:
        for part in self._splits:
            if not part.is_finished:
                return
            encoded_plan, result = self._contents(part)
            plan = msgpack.decode(encoded_plan, type=SplitPlan)
            self._builder.update(plan.url_ids, msgpack.decode(result, type=Split) if result else None)
            self._parts.remove(part)
            self._position = plan.position
            self.has_caught_up = self.has_caught_up or plan.ends_log
            if not result:  # It took long, so it is published before any other is made up for.
                self.has_more = True
                return

    def _read_on(self) -> None:
        """Deal with the next events, and with the sites whose templates have changed."""
        room = min(_MOST_SPLITS - len(self._splits), _SPLITS_PER_TURN)
        if room < _FEWEST_SPLITS:
            self.has_more = True
            return
        span = self._database.read(events.after, self._crawl.id, self._planned, room * _PAGES_PER_SPLIT)
        if self._splits and len(span.url_ids) <= _FEW_PAGES:  # They would have to wait for those splits anyway.
            return

        run = self._database.read(runs.latest, self._crawl.id)  # After the log, in which a run's end is marked.
        is_running = run is not None and run.state == RunState.RUNNING
        self._is_final = span.is_last and not is_running
        self._templates.update({url_id.site for url_id in span.url_ids}, is_final=self._is_final)

        url_ids = span.url_ids | self._pages_to_check()
        if len(url_ids) > _FEW_PAGES:
            self._hand_out_splits(url_ids, span)
        else:
            self._builder.update(url_ids)
            self._position = span.position
            self.has_caught_up = self.has_caught_up or span.is_last
        self._planned = span.position
        self._templates.save()
        self._owes_checks = span.is_last and self._templates.has_more
        self.has_more = self.has_more or not span.is_last or self._owes_checks

    def _pages_to_check(self) -> set[UrlId]:
        if self._splits:  # They may yet bring pages that were cut by an old template.
            return set()
        most = _SPLITS_PER_TURN * _PAGES_PER_SPLIT if self._is_final else _CHECKS_PER_TURN
        url_ids = self._templates.pages_to_check(most)
        self._checked_sites = sorted({url_id.site for url_id in url_ids})
        return url_ids

    def _hand_out_splits(self, url_ids: set[UrlId], span: LogSpan) -> None:
        count = max(math.ceil(len(url_ids) / _PAGES_PER_SPLIT), _FEWEST_SPLITS)
        *others, last = chunks(sorted(url_ids), math.ceil(len(url_ids) / count))
        for share in others:
            self._hand_out_split(share, self._planned, ends_log=False)
        self._hand_out_split(last, span.position, ends_log=span.is_last)

    def _hand_out_split(self, url_ids: Collection[UrlId], position: int, *, ends_log: bool) -> None:
        indexed = self._draft.find("key", [url_id.key for url_id in url_ids])
        templates = {site_id: self._templates.of(site_id) for site_id in {url_id.site for url_id in url_ids}}
        plan = SplitPlan(
            url_ids=list(url_ids),
            indexed={listing.key: listing for listing in indexed},
            templates={site_id: template for site_id, template in templates.items() if template},
            position=position,
            ends_log=ends_log,
        )
        self._hand_out(plan, size=len(url_ids), is_awaited=True)

    def _merge(self) -> None:
        """Take in the finished merges, and start others. A merge only speeds up searches, so no page waits for one."""
        failed = self._take_in_merges()
        for plan in failed:
            if plan.attempt < _MERGE_ATTEMPTS:
                self._hand_out_merge(MergePlan(plan.segment_ids, plan.attempt + 1))
        if not failed:
            self._start_merges()

    def _take_in_merges(self) -> list[MergePlan]:
        """Returns the plans of those that have come to nothing."""
        failed = []
        for part in self._merges:
            if not part.is_finished:
                continue
            encoded_plan, result = self._contents(part)
            merged = msgpack.decode(result, type=MergedSegments) if result else None
            if merged and self._draft.fetch(merged.snapshot):
                self._draft.adopt_merged(merged)
            else:
                failed.append(msgpack.decode(encoded_plan, type=MergePlan))
            self._parts.remove(part)
        return failed

    def _start_merges(self) -> None:
        """Make the cheap ones, and hand out one other."""
        busy_ids: set[str] = set()
        for part in self._merges:
            encoded_plan, _ = self._contents(part)
            busy_ids.update(msgpack.decode(encoded_plan, type=MergePlan).segment_ids)

        is_final = self._is_final and not self._parts and not self.has_more
        while True:
            idle = [segment for segment in self._draft.segments if segment["segment_id"] not in busy_ids]
            group = merges.worth_merging(idle, is_final=is_final)
            if not group:
                return
            segment_ids = [segment["segment_id"] for segment in group]
            is_merged = merges.is_cheap(group) and self._try_to_merge(segment_ids)
            if not is_merged:
                self._hand_out_merge(MergePlan(segment_ids))
                return

    def _try_to_merge(self, segment_ids: list[str]) -> bool:
        try:
            self._draft.merge(segment_ids)
        except ValueError:  # Any fault of tantivy's. The worker that tries it next will log that.
            return False
        return True

    def _hand_out_merge(self, plan: MergePlan) -> None:
        self._hand_out(plan, size=1, is_awaited=False)  # It is work for one worker.

    def _hand_out(self, plan: SplitPlan | MergePlan, *, size: int, is_awaited: bool) -> None:
        token = versions.new_token(self._number)
        self.new_parts.append(NewPart(token, msgpack.encode(plan), size, is_awaited))
        self._parts.append(PartState(token, is_awaited))

    def _contents(self, part: PartState) -> tuple[bytes, bytes | None]:
        contents = self._database.read(consumer_parts.contents, part.token)
        if not contents:
            raise PartsDroppedError
        return contents
