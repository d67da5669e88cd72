"""Set each answer beside its URL's last: is it a new version, a change to announce, or nothing?"""

from collections.abc import Collection

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Job
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import ParsedPage
from crawler.models import batches, doubts, pages, removals
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import schedules
from crawler.rules.diffs import diff
from crawler.rules.searchable import BRIEF, GONE, says_down
from crawler.rules.walls import are_alike, has_lost_its_words, words_of


class PageVersions:
    """For one batch."""

    def __init__(self, db: Session, run: Run, extraction: ExtractionConfig, rows: Collection[UrlRow]) -> None:
        self._options = extraction.options
        self._kept = {row.url_id for row in rows if extraction.keeps(row.url)}  # Hooks and extractors see only these.
        # In a first run, only a URL that is asked for again can have a page.
        self.latest = pages.latest(db, [row.url_id for row in rows if row.run > 1 or row.attempts > 1])
        self.live = pages.standing(db, self.latest)
        # What the run has counted of those that it is asking for again.
        self._counted = {
            url_id: page for url_id, page in self.latest.items() if page.checked_at >= run.times.started_at
        }
        self._standing: list[PageVersion] = []
        self.recorded: list[PageVersion] = []
        self._confirmed: list[PageVersion] = []
        self._revised: list[PageVersion] = []
        self._has_new_options = False
        self._retired: list[PageVersion] = []
        self._events: list[Event] = []
        self._vanished: dict[UrlId, str] = {}
        self._present: list[UrlId] = []
        self._doubts: list[UrlId] = []

    def was_rendered(self, url_id: UrlId) -> bool:
        return url_id in self.live and self.live[url_id].read_meta().rendered

    def is_outage(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page, or what a seed now leads to, has given way to a notice that the site is down."""
        if row.run == 1 or not says_down(page.title, page.content.text):
            return False
        live = self.live.get(row.url_id)
        if not live:
            return row.depth == 0 and row.parent is not None
        keeps_its_name = bool(live.title) and live.title == page.title
        if keeps_its_name and not words_of(live.title or "").isdisjoint(words_of(page.content.text)):
            return False
        return not says_down(live.title, live.read_text())

    def is_still_gone(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page has the text by which an earlier run found it gone."""
        latest = self.latest.get(row.url_id)
        if not latest or latest.version == 1 or latest.fingerprint != page.fingerprint:
            return False
        return latest.read_meta().soft_404 and (row.url_id in self.live or row.depth != 0)

    def is_in_doubt(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether a page may be a wall, which only the rest of its site can show."""
        live = self.live.get(row.url_id)
        if not live:
            # Many pages may have been sent to one that is new.
            is_target = row.run > 1 and bool(row.via and row.via.chain) and len(page.content.text) < BRIEF
            return is_target or (page.meta.gate is not None and not row.staleness)
        if live.fingerprint in (page.fingerprint, None) or page.meta.digest is None:
            return False
        if (
            live.read_meta().config_mark != page.meta.config_mark and page.meta.gate is None
        ):  # The options may be the cause.
            return False
        return page.fingerprint is None or has_lost_its_words(live.read_text(), page.content.text)

    def is_known_wall(self, row: UrlRow, page: ParsedPage) -> bool:
        """Whether an earlier run found this in the place of the page."""
        latest = self.latest.get(row.url_id)
        if not latest or not latest.read_meta().wall:
            return False
        return are_alike(words_of(latest.read_text()), words_of(page.content.text))

    def reread(self, page: PageVersion) -> None:
        """The live version has been read again with new options. That is no change of the site's."""
        self._has_new_options |= self.live[page.url_id].read_meta().config_mark != page.read_meta().config_mark
        self.live[page.url_id] = page
        if self.latest[page.url_id].version == page.version:
            self.latest[page.url_id] = page
        self._revised.append(page)
        self._events.append(Event(page.url_id))

    def unchanged(self, page: PageVersion, at: float, etag: str | None, last_modified: str | None) -> None:
        meta = page.read_meta()
        meta = replace(meta, etag=etag or meta.etag, last_modified=last_modified or meta.last_modified)
        period = schedules.adapted(self._options, page.period, has_changed=False)
        self._confirmed.append(page._replace(checked_at=at, period=period, meta=msgpack.encode(meta)))
        self._present.append(page.url_id)
        self._standing.append(page)

    def distrust(self, page: PageVersion) -> None:
        """Its next request is to be unconditional."""
        meta = replace(page.read_meta(), etag=None, last_modified=None)
        self._confirmed.append(page._replace(meta=msgpack.encode(meta)))

    def not_due(self, page: PageVersion) -> None:
        self._present += [page.url_id] if page.until is None else []
        self._standing.append(page)

    def answered(self, url: str, page: PageVersion) -> None:
        """`page` has version 1, as if it were the first."""
        url_id, latest, live = page.url_id, self.latest.get(page.url_id), self.live.get(page.url_id)
        if page.until is None:
            event = Event(url_id) if live and _is_reread(live, page) else change(url, live, page)
            is_same = not event.kind and latest is not None and latest.until is None
            if live and not event.kind:  # Errors may have come in between, but the page is as it was.
                page = page._replace(changed_at=live.changed_at)
            self._events.append(event)
            self._retired += [live] if live and not is_same else []
            self._present += [url_id] if latest else []
        else:
            is_same = latest is not None and not latest.is_good and _verdict(latest) == _verdict(page)
            if live and page.status in GONE:
                self._vanished[url_id] = GONE[page.status]
            elif (live and page.redirect_to) or page.read_meta().in_doubt:
                self._doubts.append(url_id)
        if latest:
            period = schedules.adapted(self._options, latest.period, has_changed=not is_same)
            page = page._replace(version=latest.version + (not is_same), period=period)
        self.recorded.append(page)

    def discard(self, url_id: UrlId) -> None:
        """Forget an answer whose reading broke off."""
        self.recorded = [page for page in self.recorded if page.url_id != url_id]
        self._retired = [page for page in self._retired if page.url_id != url_id]
        self._events = [event for event in self._events if event.url_id != url_id]
        self._vanished.pop(url_id, None)

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:
        """Only for the URLs that were `moved`: the others have been queued again meanwhile."""
        db, run = transaction.db, transaction.run

        def kept(some: list[PageVersion]) -> list[PageVersion]:
            return [page for page in some if page.url_id in moved]

        removals.take(db, run.crawl_id, [url_id for url_id in self._present if url_id in moved])
        removals.add(db, run.crawl_id, {url_id: reason for url_id, reason in self._vanished.items() if url_id in moved})
        doubts.add(db, run.crawl_id, [url_id for url_id in self._doubts if url_id in moved])
        pages.revise(db, kept(self._revised))
        pages.retire(db, kept(self._retired), run.number)
        pages.confirm(db, kept(self._confirmed))
        pages.record(db, [page for page in kept(self.recorded) if page.url_id in self.latest])
        pages.record_firsts(db, [page for page in kept(self.recorded) if page.url_id not in self.latest])
        for page in kept(self.recorded + self._standing):
            counted = self._counted.get(page.url_id)
            tally(transaction, counted, page)
            if page.url_id in self._kept:
                transaction.totals.tallies["page:kept"] += (page.until is None) - (
                    counted is not None and counted.until is None
                )
        transaction.events += [event for event in self._events if event.url_id in moved]
        may_stop_short = run.budgets or run.plan.horizon or run.plan.single
        if self._has_new_options and may_stop_short and not batches.left(db, run.id, Job.REREAD, 1):
            batches.add(transaction, Job.REREAD)


def tally(transaction: RunTransaction, old: PageVersion | None, new: PageVersion) -> None:
    """For the summary: what became of the run's good pages, and how many had each field."""
    for page, sign in ((old, -1), (new, 1)):
        if page and page.until is None:
            meta = page.read_meta()
            traits = {"thin": meta.thin and not meta.rendered, "rendered": meta.rendered}
            traits |= {"error": bool(meta.error or meta.render_error), "fault": bool(meta.error), "shell": meta.shell}
            if meta.error:
                transaction.totals.count_fault(meta.error, sign)
            for label in (label for label, is_so in traits.items() if is_so):
                transaction.totals.tallies[f"page:{label}"] += sign
            for name, value in meta.fields.items():
                transaction.totals.tallies[f"asked:{name}"] += sign
                transaction.totals.tallies[f"filled:{name}"] += sign * (value is not None)


def change(url: str, old: PageVersion | None, new: PageVersion) -> Event:
    """It has no kind if the text, the title and the fields that both have are the same."""
    if not old:
        return Event(new.url_id, "added", url, new.title)
    before, after = ({"title": page.title} | page.read_meta().fields for page in (old, new))
    fields = {name: (before[name], value) for name, value in after.items() if before.get(name, value) != value}
    if not fields and old.fingerprint == new.fingerprint:
        return Event(new.url_id)
    texts = (content.text if (content := page.read_content()) else "" for page in (old, new))
    text_diff = diff(*texts) if old.fingerprint != new.fingerprint else None
    if not fields and not text_diff:  # Only white space has moved.
        return Event(new.url_id)
    return Event(new.url_id, "changed", url, new.title, diff=text_diff or None, fields=fields)


def _is_reread(old: PageVersion, new: PageVersion) -> bool:
    """The same bytes under other options, where the old ones were not kept to be read again."""
    before, after = old.read_meta(), new.read_meta()
    return before.config_mark != after.config_mark and after.digest is not None and before.digest == after.digest


def _verdict(page: PageVersion) -> tuple[int, str | None]:
    """A redirect to a sign-in page may have a new token in its query each time."""
    return page.status, page.redirect_to and page.redirect_to.partition("?")[0]
