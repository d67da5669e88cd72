"""Set each answer beside its URL's last: is it a new version, a change to announce, or nothing?"""

from collections.abc import Collection

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.records import UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Job
from crawler.engine.pages.changes import edits_between
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.news import News
from crawler.engine.pages.parse import ParsedPage
from crawler.engine.pages.tallies import tally_page
from crawler.models import batches, doubts, pages, removals
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import schedules
from crawler.rules.searchable import MAX_NOTICE_LENGTH, reason_if_gone, says_down
from crawler.rules.walls import are_alike, has_lost_its_words, words_of


class PageVersions:
    """The stored versions of one batch's URLs, and the changes to them that its answers call for.

    A URL's `latest` version is its last answer of any sort. Its `live` version is the good page that the site is taken
    to have, which is older if errors have come since. The changes are collected in memory until `write`.
    """

    def __init__(self, db: Session, run: Run, extraction: ExtractionConfig, rows: Collection[UrlRow]) -> None:
        # In a first run, only a URL that is asked for again can have a page.
        self.latest = pages.latest(db, [row.url_id for row in rows if row.run > 1 or row.attempts > 1])
        self.live = pages.live_from_latest(db, self.latest)

        self._options = extraction.options
        self._kept = {row.url_id for row in rows if extraction.keeps(row.url)}  # Hooks and extractors see only these.
        # Answers that this run has had and tallied already, to URLs that it is asking for again.
        self._tallied = {
            url_id: page for url_id, page in self.latest.items() if page.checked_at >= run.times.started_at
        }

        self._answers: list[PageVersion] = []  # To be stored.
        self._reused: list[PageVersion] = []  # Stored versions that stand in for an answer.
        self._confirmed: list[PageVersion] = []  # Those with a new time of checking, or new validators.
        self._reparsed: list[PageVersion] = []
        self._retired: list[PageVersion] = []  # Live until now.
        self._news = News()
        self._vanished: dict[UrlId, str] = {}  # With the reason.
        self._present: list[UrlId] = []  # Any pending removal of these is called off.
        self._doubts: list[UrlId] = []  # The end of the run decides whether these are behind a wall.
        self._has_new_options = False

    def was_rendered(self, url_id: UrlId) -> bool:
        """Whether the URL's live version came from a browser."""
        return url_id in self.live and self.live[url_id].read_meta().rendered

    def is_outage(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page, or what a seed now leads to, has given way to a notice that the site is down."""
        if row.run == 1 or not says_down(page.title, page.content.page_text):
            return False
        live = self.live.get(row.url_id)
        if not live:
            return row.depth == 0 and row.parent is not None

        if live.title and live.title == page.title:
            is_still_on_its_subject = not words_of(live.title).isdisjoint(words_of(page.content.page_text))
            if is_still_on_its_subject:
                return False
        return not says_down(live.title, live.read_page_text())

    def is_still_gone(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page has the text by which an earlier run found it gone."""
        latest = self.latest.get(row.url_id)
        if not latest or latest.version == 1 or latest.page_fingerprint != page.page_fingerprint:
            return False
        return latest.read_meta().soft_404 and (row.url_id in self.live or row.depth != 0)

    def is_in_doubt(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page may be a wall, which only the rest of its site can show."""
        live = self.live.get(row.url_id)
        if not live:
            return _may_be_new_wall(row, page)
        if live.page_fingerprint in (page.page_fingerprint, None) or page.meta.digest is None:
            return False

        return page.fingerprint is None or has_lost_its_words(live.read_page_text(), page.content.page_text)

    def is_known_wall(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether an earlier run found this wall in the place of the page."""
        latest = self.latest.get(row.url_id)
        if not latest or not latest.read_meta().wall:
            return False
        return are_alike(words_of(latest.read_page_text()), words_of(page.content.page_text))

    def reread(self, page: PageVersion) -> None:
        """Replace a live version with what its body gives under new options. That is no change of the site's."""
        url_id = page.url_id
        if self.live[url_id].read_meta().config_mark != page.read_meta().config_mark:
            self._has_new_options = True
        self.live[url_id] = page
        if self.latest[url_id].version == page.version:
            self.latest[url_id] = page
        self._reparsed.append(page)
        self._news.add_reread(url_id)

    def unchanged(self, page: PageVersion, at: float, etag: str | None, last_modified: str | None) -> None:
        """Note that the site has confirmed a stored version."""
        meta = page.read_meta()
        meta = replace(meta, etag=etag or meta.etag, last_modified=last_modified or meta.last_modified)
        period = self._period_after(page, has_changed=False)
        self._confirmed.append(page._replace(checked_at=at, period=period, meta=msgpack.encode(meta)))
        self._present.append(page.url_id)
        self._reused.append(page)

    def distrust(self, page: PageVersion) -> None:
        """Drop a version's validators, so that the next request for it is unconditional."""
        meta = replace(page.read_meta(), etag=None, last_modified=None)
        self._confirmed.append(page._replace(meta=msgpack.encode(meta)))

    def not_due(self, page: PageVersion) -> None:
        """Let a stored version stand for this run, in which its URL is not asked for."""
        if page.until is None:
            self._present.append(page.url_id)
        self._reused.append(page)

    def answered(self, row: UrlRow, page: PageVersion) -> None:
        """Take in a new answer. It comes as version 1, and is numbered here: one like the last replaces that."""
        if page.until is None:
            self._add_good_page(row, page)
        else:
            self._add_other_answer(row, page)

    def _add_good_page(self, row: UrlRow, page: PageVersion) -> None:
        latest = self.latest.get(page.url_id)
        live = self.live.get(page.url_id)
        edits = []
        if live and not _differs_only_in_options(live, page):
            edits = edits_between(row.url, live, page)
        if latest:
            self._present.append(page.url_id)

        follows_good_page = latest is not None and latest.until is None
        is_new_version = bool(edits) or not follows_good_page
        if live and is_new_version:
            self._retired.append(live)
        if live and not edits:  # Errors may have come in between, but the page is as it was.
            page = page._replace(changed_at=live.changed_at)
        page = self._add_answer(page, is_new_version=is_new_version)
        is_second_answer = page.url_id in self._tallied
        calm_period = None if is_second_answer else self._period_after(latest, has_changed=False)
        self._news.add(row, live, page, edits, calm_period)

    def _add_other_answer(self, row: UrlRow, page: PageVersion) -> None:
        """An error, a redirect or a possible wall."""
        was_live = page.url_id in self.live
        reason = reason_if_gone(row, page.status)
        if was_live and reason:
            self._vanished[page.url_id] = reason
        elif (was_live and page.redirect_to) or page.read_meta().in_doubt:
            self._doubts.append(page.url_id)

        latest = self.latest.get(page.url_id)
        is_repeat = latest is not None and not latest.is_good and _is_same_answer(latest, page)
        self._add_answer(page, is_new_version=not is_repeat)

    def _add_answer(self, page: PageVersion, *, is_new_version: bool) -> PageVersion:
        latest = self.latest.get(page.url_id)
        if latest:
            version = latest.version + 1 if is_new_version else latest.version
            page = page._replace(version=version, period=self._period_after(latest, has_changed=is_new_version))
        self._answers.append(page)
        return page

    def _period_after(self, latest: PageVersion | None, *, has_changed: bool) -> float | None:
        if not latest:
            return None
        if latest.url_id in self._tallied:  # A second answer within a run says nothing of how often it changes.
            return latest.period
        return schedules.adapted(self._options, latest.period, has_changed=has_changed)

    def discard(self, url_id: UrlId) -> None:
        """Forget an answer whose parsing broke off."""
        self._answers = [page for page in self._answers if page.url_id != url_id]
        self._retired = [page for page in self._retired if page.url_id != url_id]
        self._news.discard(url_id)
        self._vanished.pop(url_id, None)

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        """Store the changes, but only for the URLs that were `moved`: the others have been queued again meanwhile."""
        self._write_removals_and_doubts(transaction, moved)
        self._write_pages(transaction, moved)
        self._write_tallies(transaction, moved)
        self._news.write(transaction, moved)
        if self._has_new_options:
            _reparse_unreached_pages(transaction)

    def _write_removals_and_doubts(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        db = transaction.db
        crawl_id = transaction.run.crawl_id
        removals.take(db, crawl_id, [url_id for url_id in self._present if url_id in moved])
        removals.add(db, crawl_id, {url_id: reason for url_id, reason in self._vanished.items() if url_id in moved})
        doubts.add(db, crawl_id, [url_id for url_id in self._doubts if url_id in moved])

    def _write_pages(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        db = transaction.db
        pages.revise(db, _among(self._reparsed, moved))
        pages.retire(db, _among(self._retired, moved), transaction.run.number)
        pages.confirm(db, _among(self._confirmed, moved))

        answers = _among(self._answers, moved)
        pages.record(db, [page for page in answers if page.url_id in self.latest])
        pages.record_firsts(db, [page for page in answers if page.url_id not in self.latest])

    def _write_tallies(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        for page in _among(self._answers + self._reused, moved):
            earlier = self._tallied.get(page.url_id)
            tally_page(transaction, earlier, page)
            if page.url_id in self._kept:
                transaction.totals.tallies["page:kept"] += _live_count(page) - _live_count(earlier)


def _live_count(page: PageVersion | None) -> int:
    return 1 if page and page.until is None else 0


def _among(versions: list[PageVersion], url_ids: Collection[UrlId]) -> list[PageVersion]:
    return [page for page in versions if page.url_id in url_ids]


def _reparse_unreached_pages(transaction: RunTransaction) -> None:
    """If the run may stop short of some pages, add a job that gives them the new options too."""
    run = transaction.run
    may_stop_short = run.budgets or run.plan.horizon or run.plan.single
    if may_stop_short and not batches.count_left(transaction.db, run.id, Job.REREAD, most=1):
        batches.add(transaction, Job.REREAD)


def _may_be_new_wall(row: UrlRow, page: ParsedPage) -> bool:
    """For a URL that has no live version to compare with."""
    was_redirected_to = bool(row.via and row.via.chain)
    is_notice = len(page.content.page_text) < MAX_NOTICE_LENGTH
    if row.run > 1 and was_redirected_to and is_notice:  # Many pages may have been sent here.
        return True
    return page.meta.gate is not None and not row.staleness


def _differs_only_in_options(old: PageVersion, new: PageVersion) -> bool:
    """Whether these are the same bytes under other options, as when the old ones were not kept to be parsed again."""
    before = old.read_meta()
    after = new.read_meta()
    return before.config_mark != after.config_mark and after.digest is not None and before.digest == after.digest


def _is_same_answer(old: PageVersion, new: PageVersion) -> bool:
    """Of two errors or redirects. A redirect to a sign-in page may have a new token in its query each time."""
    return old.status == new.status and _without_query(old.redirect_to) == _without_query(new.redirect_to)


def _without_query(url: str | None) -> str | None:
    return None if url is None else url.partition("?")[0]
