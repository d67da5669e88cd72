"""Weigh a batch's pages as evidence of traps, and park the patterns that have passed their limit."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import json

from crawler.core.records import DataMarks, Meta, UrlRow
from crawler.engine.pages.parse import ParsedPage
from crawler.engine.run_context import RunContext
from crawler.extract.trap_evidence import data_and_images
from crawler.models import patterns, runs
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import echoes, files, traps
from crawler.rules.links import followed
from crawler.rules.novelty import Sighting, Worth, data_mark
from crawler.rules.urls import is_web

_LONGEST_IMAGE_URL = 500  # Characters that count towards an image's mark.


class LazyDataMarks:
    """Works out a new page's data marks when it is called. They are stored with the page only if they were needed."""

    def __init__(self, url: str, page: ParsedPage, body: bytes, charset: str | None) -> None:
        self._url = url
        self._page = page
        self._body = body
        self._charset = charset
        self.marks: DataMarks | None = None

    def __call__(self) -> DataMarks:
        url = self._url
        page = self._page
        data = ""
        images: Sequence[str] = []
        if page.meta.type == "html":
            data, images = data_and_images(self._body, self._charset)
        if page.meta.fields or "data" in page.extracted:
            data += json.encode([page.meta.fields, page.extracted.get("data")]).decode()

        numbers = echoes.echoed_numbers(url, (link.url for link in page.content.links))
        self.marks = DataMarks(
            data=data_mark(url, numbers, data),
            images=frozenset(data_mark(url, numbers, image[:_LONGEST_IMAGE_URL]) for image in images),
            has_own_image=any(echoes.names_its_number(url, image) for image in images),
        )
        return self.marks


class TrapScores:
    """What one batch adds to the scores of its run's URL patterns. rules/traps.py explains them."""

    def __init__(self, run_context: RunContext) -> None:
        self._run_context = run_context
        self._changes: defaultdict[str, float] = defaultdict(float)  # By pattern.

    def weigh(self, row: UrlRow, site: Site, page: Sighting, meta: Meta) -> int:
        """Count a page for or against its patterns, and give the `staleness` of its links."""
        novelty = self._run_context.novelty
        is_filtered = _is_filtered_list(page, meta)
        worth = novelty.judge_filtered_list(page) if is_filtered else novelty.judge_page(page, site.read_seed_page())
        if worth is Worth.CONTENT:
            self._credit(row)
            return 0

        is_strong = worth is Worth.STALE and (is_filtered or page.fingerprint == site.catch_all)
        if row.staleness >= traps.GENERATED:
            self._charge(row, _weight(worth, is_strong=is_strong), followed(page.links))
        if is_strong:
            return max(row.staleness + 1, traps.GENERATED)
        return row.staleness + 1

    def note_file(self, url: str, *, is_page: bool) -> None:
        """Count a URL that looked like a file's and has been tried."""
        pattern = files.pattern_of(url)
        if is_page:
            self._changes[pattern] -= files.WEIGHT * traps.CREDIT
        else:
            self._changes[pattern] += files.WEIGHT

    def save(self, database: Database) -> None:
        """Add the changes to the stored scores.

        This is outside the batch's transaction: scores are estimates, and need not be exact after a crash.
        """
        run_id = self._run_context.run.id
        changes = {pattern: change for pattern, change in self._changes.items() if change > 0}
        credited = self._changes.keys() - changes.keys()
        if credited:  # Most patterns have no score to take from, and need no write.
            for pattern in database.read(patterns.scored, run_id, credited):
                changes[pattern] = self._changes[pattern]

        def write(db: Session) -> None:
            for pattern, score in patterns.add(db, run_id, changes):
                if score >= traps.limit_for(pattern):
                    patterns.park(db, run_id, pattern)
                    runs.change(db, run_id)  # So that every worker reads the parked patterns again.

        if changes:
            database.write(write)

    def _credit(self, row: UrlRow) -> None:
        credited = {traps.pattern_of(row.url), traps.site_pattern(row.url)}
        if row.via and row.via.pattern:  # A list with nothing new of its own is no trap if it links to pages that have.
            credited.add(row.via.pattern)
        for pattern in credited:
            self._changes[pattern] -= traps.CREDIT

    def _charge(self, row: UrlRow, weight: float, links: Sequence[str]) -> None:
        pattern = traps.pattern_of(row.url)
        site_pattern = traps.site_pattern(row.url)
        source_pattern = row.via.pattern if row.via else None
        dead_end_weight = weight * traps.DEAD_END
        generates_more = traps.generates_more(row.url, links)

        if generates_more:
            self._changes[pattern] += weight
        if source_pattern and (source_pattern != pattern or not generates_more):
            self._changes[source_pattern] += dead_end_weight
        self._changes[site_pattern] += weight if generates_more else dead_end_weight


def _is_filtered_list(page: Sighting, meta: Meta) -> bool:
    if not traps.may_be_filtered(page.url):
        return False
    canonical = meta.canonical if meta.canonical and is_web(meta.canonical) else None
    return traps.is_filtered_list(page.url, canonical, followed(page.links))


def _weight(worth: Worth, *, is_strong: bool) -> float:
    """What a page with no sure content adds to a score."""
    if is_strong:
        return traps.STRONG
    if worth is Worth.DOUBTFUL:
        return traps.DOUBTFUL
    return 1.0
