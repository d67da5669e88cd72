"""Weigh a batch's pages as evidence of traps, and park the patterns that have passed their limit."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import json

from crawler.core.records import DataMarks, Meta, UrlRow
from crawler.engine.pages.parse import ParsedPage
from crawler.engine.run_context import RunContext
from crawler.extract.unseen import data_and_images
from crawler.models import patterns, runs
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import echoes, files, traps
from crawler.rules.links import followed
from crawler.rules.novelty import Sighting, Worth, data_mark
from crawler.rules.urls import is_web


class LazyDataMarks:
    """The marks of a page that has just been read. They are stored with it only if they were needed."""

    def __init__(self, url: str, page: ParsedPage, body: bytes, charset: str | None) -> None:
        self._url = url
        self._page = page
        self._body = body
        self._charset = charset
        self.marks: DataMarks | None = None

    def __call__(self) -> DataMarks:
        page = self._page
        data, images = data_and_images(self._body, self._charset) if page.meta.type == "html" else ("", [])
        if page.meta.fields or "data" in page.extracted:
            data += json.encode([page.meta.fields, page.extracted.get("data")]).decode()
        numbers = echoes.echoed_numbers(self._url, (link.url for link in page.content.links))
        self.marks = DataMarks(
            data=data_mark(self._url, numbers, data),
            images=frozenset(data_mark(self._url, numbers, image[:500]) for image in images),
            has_own_image=any(echoes.names_its_number(self._url, image) for image in images),
        )
        return self.marks


class TrapScores:
    """What one batch adds to the scores of its run's patterns."""

    def __init__(self, run_context: RunContext) -> None:
        self._run_context = run_context
        self._changes: defaultdict[str, float] = defaultdict(float)

    def weigh(self, row: UrlRow, site: Site, page: Sighting, meta: Meta) -> int:
        """Gives the `staleness` of the page's links."""
        canonical = meta.canonical if meta.canonical and is_web(meta.canonical) else None
        is_filtered = traps.may_be_filtered(row.url) and traps.is_filtered_list(
            row.url, canonical, followed(page.links)
        )
        if is_filtered:
            worth = self._run_context.novelty.of_filtered_list(page)
        else:
            worth = self._run_context.novelty.of_page(page, site.read_seed_page())
        if worth is Worth.CONTENT:
            self._credit(row)
            return 0

        is_strong = worth is Worth.STALE and (is_filtered or page.fingerprint == site.catch_all)
        if row.staleness >= traps.GENERATED:
            weight = traps.DOUBTFUL if worth is Worth.DOUBTFUL else 1.0
            self._charge(row, traps.STRONG if is_strong else weight, followed(page.links))
        return max(row.staleness + 1, traps.GENERATED if is_strong else 0)

    def note_file(self, url: str, *, is_page: bool) -> None:
        """An address that looked like a file's has been tried."""
        self._changes[files.pattern_of(url)] += -files.WEIGHT * traps.CREDIT if is_page else files.WEIGHT

    def save(self, database: Database) -> None:
        """Outside the batch's transaction: scores are estimates, and need not be exact after a crash."""
        run_id = self._run_context.run.id
        changes = {pattern: change for pattern, change in self._changes.items() if change > 0}
        credited = self._changes.keys() - changes.keys()
        if credited:
            for pattern in database.read(patterns.scored, run_id, credited):
                changes[pattern] = self._changes[pattern]

        def write(db: Session) -> None:
            for pattern, score in patterns.add(db, run_id, changes):
                if score >= traps.limit_for(pattern):
                    patterns.park(db, run_id, pattern)
                    runs.change(db, run_id)

        if changes:
            database.write(write)

    def _credit(self, row: UrlRow) -> None:
        """A list with nothing new of its own is no trap if it leads to pages that have."""
        credited = {traps.pattern_of(row.url), traps.site_pattern(row.url)}
        if row.via and row.via.pattern:
            credited.add(row.via.pattern)
        for pattern in credited:
            self._changes[pattern] -= traps.CREDIT

    def _charge(self, row: UrlRow, weight: float, links: Sequence[str]) -> None:
        pattern = traps.pattern_of(row.url)
        source = row.via.pattern if row.via else None
        generates = traps.generates_more(row.url, links)
        if generates:
            self._changes[pattern] += weight
        if source and (source != pattern or not generates):
            self._changes[source] += weight * traps.DEAD_END
        self._changes[traps.site_pattern(row.url)] += weight if generates else weight * traps.DEAD_END
