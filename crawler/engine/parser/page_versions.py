"""Set each answer beside its URL's last: is it a new version, a change to announce, or nothing?"""

from collections.abc import Collection

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.records import Event, Ref, Row
from crawler.engine.pages.extraction_config import Recipe
from crawler.engine.pages.parse import Interpreted
from crawler.models import batches, doubts, pages, removals
from crawler.models.batches import Job
from crawler.models.pages import Page
from crawler.models.runs import Run
from crawler.models.session import Session
from crawler.models.transaction import Ledger
from crawler.rules import schedules
from crawler.rules.diffs import diff
from crawler.rules.searchable import BRIEF, GONE, says_down
from crawler.rules.walls import are_alike, has_lost_its_words, words_of


class Revisions:
    """For one batch."""

    def __init__(self, db: Session, run: Run, recipe: Recipe, rows: Collection[Row]) -> None:
        self._options = recipe.options
        self._kept = {row.ref for row in rows if recipe.keeps(row.url)}  # Hooks and extractors see only these.
        # In a first run, only a URL that is asked for again can have a page.
        self.latest = pages.latest(db, [row.ref for row in rows if row.run > 1 or row.attempts > 1])
        self.live = pages.standing(db, self.latest)
        # What the run has counted of those that it is asking for again.
        self._counted = {ref: page for ref, page in self.latest.items() if page.checked_at >= run.started_at}
        self._standing: list[Page] = []
        self.recorded: list[Page] = []
        self._confirmed: list[Page] = []
        self._revised: list[Page] = []
        self._has_new_options = False
        self._retired: list[Page] = []
        self._events: list[Event] = []
        self._vanished: dict[Ref, str] = {}
        self._present: list[Ref] = []
        self._doubts: list[Ref] = []

    def was_rendered(self, ref: Ref) -> bool:
        return ref in self.live and self.live[ref].read_meta().rendered

    def is_outage(self, row: Row, page: Interpreted) -> bool:
        """Whether a page, or what a seed now leads to, has given way to a notice that the site is down."""
        if row.run == 1 or not says_down(page.title, page.content.text):
            return False
        live = self.live.get(row.ref)
        if not live:
            return row.depth == 0 and row.parent is not None
        keeps_its_name = bool(live.title) and live.title == page.title
        if keeps_its_name and not words_of(live.title or "").isdisjoint(words_of(page.content.text)):
            return False
        return not says_down(live.title, live.read_text())

    def is_still_gone(self, row: Row, page: Interpreted) -> bool:
        """Whether a page has the text by which an earlier run found it gone."""
        latest = self.latest.get(row.ref)
        if not latest or latest.version == 1 or latest.fingerprint != page.fingerprint:
            return False
        return latest.read_meta().soft_404 and (row.ref in self.live or row.depth != 0)

    def is_in_doubt(self, row: Row, page: Interpreted) -> bool:
        """Whether a page may be a wall, which only the rest of its site can show."""
        live = self.live.get(row.ref)
        if not live:
            # Many pages may have been sent to one that is new.
            is_target = row.run > 1 and bool(row.via and row.via.chain) and len(page.content.text) < BRIEF
            return is_target or (page.meta.gate is not None and not row.barren)
        if live.fingerprint in (page.fingerprint, None) or page.meta.digest is None:
            return False
        if live.read_meta().recipe != page.meta.recipe and page.meta.gate is None:  # The options may be the cause.
            return False
        return page.fingerprint is None or has_lost_its_words(live.read_text(), page.content.text)

    def is_known_wall(self, row: Row, page: Interpreted) -> bool:
        """Whether an earlier run found this in the place of the page."""
        latest = self.latest.get(row.ref)
        if not latest or not latest.read_meta().wall:
            return False
        return are_alike(words_of(latest.read_text()), words_of(page.content.text))

    def reread(self, page: Page) -> None:
        """The live version has been read again with new options. That is no change of the site's."""
        self._has_new_options |= self.live[page.ref].read_meta().recipe != page.read_meta().recipe
        self.live[page.ref] = page
        if self.latest[page.ref].version == page.version:
            self.latest[page.ref] = page
        self._revised.append(page)
        self._events.append(Event(page.ref))

    def unchanged(self, page: Page, at: float, etag: str | None, last_modified: str | None) -> None:
        meta = page.read_meta()
        meta = replace(meta, etag=etag or meta.etag, last_modified=last_modified or meta.last_modified)
        period = schedules.adapted(self._options, page.period, has_changed=False)
        self._confirmed.append(page._replace(checked_at=at, period=period, meta=msgpack.encode(meta)))
        self._present.append(page.ref)
        self._standing.append(page)

    def distrust(self, page: Page) -> None:
        """Its next request is to be unconditional."""
        meta = replace(page.read_meta(), etag=None, last_modified=None)
        self._confirmed.append(page._replace(meta=msgpack.encode(meta)))

    def not_due(self, page: Page) -> None:
        self._present += [page.ref] if page.until is None else []
        self._standing.append(page)

    def answered(self, url: str, page: Page) -> None:
        """`page` has version 1, as if it were the first."""
        ref, latest, live = page.ref, self.latest.get(page.ref), self.live.get(page.ref)
        if page.until is None:
            event = Event(ref) if live and _is_reread(live, page) else change(url, live, page)
            is_same = not event.kind and latest is not None and latest.until is None
            if live and not event.kind:  # Errors may have come in between, but the page is as it was.
                page = page._replace(changed_at=live.changed_at)
            self._events.append(event)
            self._retired += [live] if live and not is_same else []
            self._present += [ref] if latest else []
        else:
            is_same = latest is not None and not latest.is_good and _verdict(latest) == _verdict(page)
            if live and page.status in GONE:
                self._vanished[ref] = GONE[page.status]
            elif (live and page.redirect_to) or page.read_meta().in_doubt:
                self._doubts.append(ref)
        if latest:
            period = schedules.adapted(self._options, latest.period, has_changed=not is_same)
            page = page._replace(version=latest.version + (not is_same), period=period)
        self.recorded.append(page)

    def discard(self, ref: Ref) -> None:
        """Forget an answer whose reading broke off."""
        self.recorded = [page for page in self.recorded if page.ref != ref]
        self._retired = [page for page in self._retired if page.ref != ref]
        self._events = [event for event in self._events if event.ref != ref]
        self._vanished.pop(ref, None)

    def write(self, ledger: Ledger, moved: Collection[Ref]) -> None:
        """Only for the URLs that were `moved`: the others have been queued again meanwhile."""
        db, run = ledger.db, ledger.run

        def kept(some: list[Page]) -> list[Page]:
            return [page for page in some if page.ref in moved]

        removals.take(db, run.crawl_id, [ref for ref in self._present if ref in moved])
        removals.add(db, run.crawl_id, {ref: reason for ref, reason in self._vanished.items() if ref in moved})
        doubts.add(db, run.crawl_id, [ref for ref in self._doubts if ref in moved])
        pages.revise(db, kept(self._revised))
        pages.retire(db, kept(self._retired), run.number)
        pages.confirm(db, kept(self._confirmed))
        pages.record(db, [page for page in kept(self.recorded) if page.ref in self.latest])
        pages.record_firsts(db, [page for page in kept(self.recorded) if page.ref not in self.latest])
        for page in kept(self.recorded + self._standing):
            counted = self._counted.get(page.ref)
            tally(ledger, counted, page)
            if page.ref in self._kept:
                ledger.tallies["page:kept"] += (page.until is None) - (counted is not None and counted.until is None)
        ledger.events += [event for event in self._events if event.ref in moved]
        may_stop_short = run.budgets or run.horizon or run.single
        if self._has_new_options and may_stop_short and not batches.left(db, run.id, Job.REREAD, 1):
            batches.add(ledger, Job.REREAD)


def tally(ledger: Ledger, old: Page | None, new: Page) -> None:
    """For the summary: what became of the run's good pages, and how many had each field."""
    for page, sign in ((old, -1), (new, 1)):
        if page and page.until is None:
            meta = page.read_meta()
            traits = {"thin": meta.thin and not meta.rendered, "rendered": meta.rendered}
            traits |= {"error": bool(meta.error or meta.render_error), "fault": bool(meta.error), "shell": meta.shell}
            if meta.error:
                ledger.count_fault(meta.error, sign)
            for label in (label for label, is_so in traits.items() if is_so):
                ledger.tallies[f"page:{label}"] += sign
            for name, value in meta.fields.items():
                ledger.tallies[f"asked:{name}"] += sign
                ledger.tallies[f"filled:{name}"] += sign * (value is not None)


def change(url: str, old: Page | None, new: Page) -> Event:
    """It has no kind if the text, the title and the fields that both have are the same."""
    if not old:
        return Event(new.ref, "added", url, new.title)
    before, after = ({"title": page.title} | page.read_meta().fields for page in (old, new))
    fields = {name: (before[name], value) for name, value in after.items() if before.get(name, value) != value}
    if not fields and old.fingerprint == new.fingerprint:
        return Event(new.ref)
    texts = (content.text if (content := page.read_content()) else "" for page in (old, new))
    text_diff = diff(*texts) if old.fingerprint != new.fingerprint else None
    if not fields and not text_diff:  # Only white space has moved.
        return Event(new.ref)
    return Event(new.ref, "changed", url, new.title, diff=text_diff or None, fields=fields)


def _is_reread(old: Page, new: Page) -> bool:
    """The same bytes under other options, where the old ones were not kept to be read again."""
    before, after = old.read_meta(), new.read_meta()
    return before.recipe != after.recipe and after.digest is not None and before.digest == after.digest


def _verdict(page: Page) -> tuple[int, str | None]:
    """A redirect to a sign-in page may have a new token in its query each time."""
    return page.status, page.redirect_to and page.redirect_to.partition("?")[0]
