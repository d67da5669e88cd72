"""Go through a survey's pages once for all the checks that need them, so that no body is read or parsed twice."""

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from crawler.core.options import Options
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.bodies import StoredAnswer, stored_answer
from crawler.extract.markup import Markup
from crawler.features.audit.survey.stored_pages import StoredPage, stored_pages
from crawler.models.database import Database
from crawler.store.base import Store


class Body:
    """A page's stored answer. It is read, and parsed, only when some check asks for that."""

    def __init__(self, page: StoredPage, store: Store, options: Options) -> None:
        self._page = page
        self._store = store
        self._options = options
        self.is_absent = False  # It was asked for, and the store does not have it.

    @cached_property
    def answer(self) -> StoredAnswer | None:
        if not self._options.keep_bodies:
            return None
        answer = stored_answer(self._store, self._options, self._page.version)
        self.is_absent = answer is None
        return answer

    @cached_property
    def markup(self) -> Markup | None:
        return Markup(self._page.url, *self.answer) if self.answer else None


class PageCheck(Protocol):
    """What fills some tables of a survey from one page at a time."""

    where: str  # The pages that it wants, as a condition on `urls`.

    def read(self, page: StoredPage, body: Body) -> None: ...

    def finish(self) -> None: ...


def run_checks(
    db: sqlite3.Connection,
    database: Database,
    store: Store,
    options: Options,
    checks: Sequence[PageCheck],
    losses: Losses,
) -> None:
    """A body that a check needs and that is lost is added to `losses`."""
    db.execute("CREATE TABLE wanted (id INTEGER, check_number, PRIMARY KEY (id, check_number)) WITHOUT ROWID")
    for number, check in enumerate(checks):
        db.execute(f"INSERT INTO wanted SELECT id, ? FROM urls WHERE {check.where}", [number])

    for page in stored_pages(db, database, "id IN (SELECT id FROM wanted)", with_content=True):
        body = Body(page, store, options)
        for (number,) in db.execute("SELECT check_number FROM wanted WHERE id = ?", [page.id]):
            checks[number].read(page, body)
        if body.is_absent:
            losses.add(page.url, page.version.segment)

    for check in checks:
        check.finish()
