"""Have a URL's stored versions read as its new answer is. Otherwise an upgrade or a new option would seem an edit."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from crawler.core.records import UrlId, UrlRow
from crawler.engine.pages.bodies import StoredBody
from crawler.engine.pages.earlier_versions import beside_answer, is_read_otherwise
from crawler.engine.pages.hook_calls import is_outdated
from crawler.engine.pages.parse import ParsedPage
from crawler.engine.pages.provenance import Provenance
from crawler.engine.pages.stored import parse_stored
from crawler.engine.pages.versions import PageVersions
from crawler.engine.parse_batch import ParseBatch
from crawler.models.pages import PageVersion


class Baselines:
    """Keeps one batch's `versions` fit to be compared with its answers."""

    def __init__(self, batch: ParseBatch, versions: PageVersions, provenance: Mapping[UrlId, Provenance]) -> None:
        self._batch = batch
        self._extraction = batch.run_context.extraction
        self._versions = versions
        self._provenance = provenance

    def bring_up_to_date(self, row: UrlRow) -> None:
        """Parse the live version again if it was read by an earlier release or with other options.

        A hook runs again too if it raised, has been edited, or is due to be given other values.
        """
        live = self._versions.live.get(row.url_id)
        if not live:
            return
        meta = live.read_meta()
        has_old_mark = meta.config_mark != self._extraction.mark
        if has_old_mark or meta.error or is_outdated(self._extraction, row, meta, self._provenance_of(row)):
            page = self._parse_again(row, live)
            if page:
                self._versions.reread(page)

    def judge(
        self, row: UrlRow, page: ParsedPage, body: StoredBody, judge: Callable[[UrlRow, ParsedPage], ParsedPage]
    ) -> ParsedPage:
        """Have a 2xx answer judged beside versions in its own reading, even if their bodies are gone.

        What the answer shows of the live version's text is stored only once it is known to be the page, and no wall.
        """
        versions = self._versions
        url_id = row.url_id
        if url_id not in versions.latest or page.meta.type != "html":
            return judge(row, page)
        versions.latest[url_id] = self._comparable_refusal(row, versions.latest[url_id], page, body)
        live = versions.live.get(url_id)
        if not live or not is_read_otherwise(live, page.meta.reading):
            return judge(row, page)

        earlier = beside_answer(live, page, body)
        versions.live[url_id] = earlier
        try:
            page = judge(row, page)
        finally:
            versions.live[url_id] = live

        if page.meta.in_doubt:
            return page._replace(content=replace(page.content, earlier_text=earlier.read_text()))
        if not page.meta.soft_404:
            versions.reread(earlier)
        return page

    def _comparable_refusal(self, row: UrlRow, latest: PageVersion, page: ParsedPage, body: StoredBody) -> PageVersion:
        """A soft 404 or a wall is known again by its text."""
        if latest.status >= 300 or latest.is_good or not is_read_otherwise(latest, page.meta.reading):
            return latest
        parsed = self._parse_again(row, latest)
        if parsed:
            return parsed
        may_have_returned = len(page.content.page_text) > 2 * len(latest.read_page_text())  # Where little was.
        return latest if may_have_returned else beside_answer(latest, page, body)

    def _parse_again(self, row: UrlRow, version: PageVersion) -> PageVersion | None:
        store = self._batch.context.store
        tick = self._batch.job.lease.step
        return parse_stored(store, self._extraction, row, version, self._provenance_of(row), tick=tick)

    def _provenance_of(self, row: UrlRow) -> Provenance:
        return self._provenance.get(row.url_id, Provenance())
