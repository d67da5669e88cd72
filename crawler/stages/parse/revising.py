"""Set each answer beside its URL's last: is it a new version, a change to announce, or nothing?"""

from collections.abc import Collection

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import Event, Ref, Row
from crawler.models import batches, pages, removals, sites
from crawler.models.batches import Job
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.pages import Page
from crawler.models.runs import Run
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.diffs import diff
from crawler.rules.listing import BRIEF, GONE, says_down
from crawler.rules.urls import key_of, origin_of
from crawler.stages.interpreting import Interpreted


class Revisions:
    """For one batch."""

    def __init__(self, db: Session, run: Run, options: Options, rows: Collection[Row]) -> None:
        self._options = options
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
        self._turned: dict[tuple[bytes, str | None], bytes | None] = {}  # A new text and title, and the text before.

    def was_rendered(self, ref: Ref) -> bool:
        return ref in self.live and self.live[ref].read_meta().rendered

    def is_outage(self, row: Row, page: Interpreted) -> bool:
        """Whether a page, or what a seed now leads to, has given way to a notice that the site is down."""
        if row.run == 1 or not says_down(page.title, page.content.text):
            return False
        if not (live := self.live.get(row.ref)):
            return row.depth == 0 and row.parent is not None
        return not says_down(live.title, content.text if (content := live.read_content()) else "")

    def is_stand_in(self, database: Database, run: Run, row: Row, page: Interpreted) -> bool:
        """Whether a page has gone blank, or has turned into the same few words as one that it used to differ from."""
        latest, live, mark = self.latest.get(row.ref), self.live.get(row.ref), page.fingerprint
        if latest and latest.fingerprint == mark and latest.read_meta().soft_404 and (live or row.depth != 0):
            return True
        if not live or live.fingerprint in (mark, None) or len(page.content.text) >= BRIEF:
            return False
        if not mark:
            return page.meta.digest is not None and live.read_meta().recipe == page.meta.recipe
        if (said := (mark, page.title)) not in self._turned:
            self._turned[said] = database.read(_text_before, run, *said) or live.fingerprint
        return self._turned[said] != live.fingerprint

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
        if latest:
            period = schedules.adapted(self._options, latest.period, has_changed=not is_same)
            page = page._replace(version=latest.version + (not is_same), period=period)
        self.recorded.append(page)

    def write(self, ledger: Ledger, moved: Collection[Ref]) -> None:
        """Only for the URLs that were `moved`: the others have been queued again meanwhile."""
        db, run = ledger.db, ledger.run

        def kept(some: list[Page]) -> list[Page]:
            return [page for page in some if page.ref in moved]

        removals.take(db, run.crawl_id, [ref for ref in self._present if ref in moved])
        removals.add(db, run.crawl_id, {ref: reason for ref, reason in self._vanished.items() if ref in moved})
        pages.revise(db, kept(self._revised))
        pages.retire(db, kept(self._retired), run.number)
        pages.confirm(db, kept(self._confirmed))
        pages.record(db, [page for page in kept(self.recorded) if page.ref in self.latest])
        pages.record_firsts(db, [page for page in kept(self.recorded) if page.ref not in self.latest])
        for page in kept(self.recorded + self._standing):
            tally(ledger, self._counted.get(page.ref), page)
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
            traits |= {"error": bool(meta.error or meta.render_error)}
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


def _text_before(db: Session, run: Run, mark: bytes, title: str | None) -> bytes | None:
    """The fingerprint that a page had before it turned to this text and title in this run, if one has."""
    for url in pages.originals(db, run.crawl_id, [(run.number, mark)]).values():
        refs = [Ref(site, key_of(url)) for site in sites.find(db, run.crawl_id, [origin_of(url)]).values()]
        now = pages.latest(db, refs, with_content=False)
        for ref, old in pages.as_of(db, refs, run.number - 1, with_content=False).items():
            if now[ref].title == title and old.fingerprint != mark:
                return old.fingerprint
    return None


def _verdict(page: Page) -> tuple[int, str | None]:
    """A redirect to a sign-in page may have a new token in its query each time."""
    return page.status, page.redirect_to and page.redirect_to.partition("?")[0]
