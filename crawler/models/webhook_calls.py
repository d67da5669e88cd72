"""The outbox of webhook calls. A call is added in the transaction that it tells of, under its run's lock."""

import json
import uuid
from typing import Any

from msgspec import Struct

from crawler.core.notes import worded
from crawler.core.runs import Run
from crawler.core.states import State
from crawler.models import events, removals
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

CLAIM = 60.0  # Seconds after which a call whose sender has said nothing is made again.
_GIVEN_UP = 100  # Of a crawl's, that are kept. Watches could add one a second for ever.
_GATHER = 1.0  # For other watches' changes to join a call.
_DUE = f"""
    FROM calls WHERE due IS NOT NULL AND due <= :now AND (SELECT {SERVED} FROM runs
        WHERE runs.crawl_id = calls.crawl_id ORDER BY number DESC LIMIT 1)"""


class Call(Struct, frozen=True):
    id: int
    crawl_id: int
    uid: str
    summary: str
    first: int
    last: int
    attempts: int


def add_ending(db: Session, run: Run) -> None:
    """A standing crawl has no endings to tell of."""
    if run.webhook_cursor is not None and not _is_standing(db, run):
        counts = {state.word: getattr(run.counts, state.word) for state in State}
        about = {"run": run.number, "state": run.state, "note": worded(run.note), "counts": counts}
        _add(db, run, {"type": "run.ended", **about, "held_removals": removals.count_held(db, run.crawl_id)}, db.now)


def add_changes(db: Session, run: Run) -> None:
    """Only a standing crawl tells of its changes as they come. Any other waits for the end of its run."""
    if run.webhook_cursor is None or not _is_standing(db, run):
        return
    sql = "UPDATE calls SET last = :last WHERE crawl_id = :id AND attempts = 0 AND last = :webhook_cursor RETURNING id"
    if db.rows(sql, id=run.crawl_id, webhook_cursor=run.webhook_cursor, last=(last := events.last(db, run.crawl_id))):
        db.rows("UPDATE runs SET webhook_cursor = :last WHERE id = :id", id=run.id, last=last)
    else:
        _add(db, run, {"type": "watches.changed"}, db.now + _GATHER)


def any_due(db: Session, crawl_filter: CrawlFilter) -> bool:
    return bool(db.rows(f"SELECT 1 {_DUE} LIMIT 1", now=db.now, **crawl_filter.parameters))


def take(db: Session, crawl_filter: CrawlFilter, limit: int) -> list[Call]:
    chosen = db.rows(
        f"SELECT id {_DUE} ORDER BY due LIMIT :limit FOR UPDATE SKIP LOCKED",
        now=db.now,
        limit=limit,
        **crawl_filter.parameters,
    )
    sql = f"""
        UPDATE calls SET due = :due, attempts = attempts + 1 FROM batch WHERE calls.id = batch.id
        RETURNING {", ".join(f"calls.{name}" for name in Call.__struct_fields__)}"""
    return [Call(*row) for row in db.bulk(sql, "id int8", chosen, due=db.now + CLAIM)]


def accepted(db: Session, call: Call) -> None:
    db.rows("DELETE FROM calls WHERE id = :id", id=call.id)


def failed(db: Session, call: Call, fault: str, wait: float | None) -> None:
    sql = "UPDATE calls SET due = :due, fault = :fault WHERE id = :id"
    db.rows(sql, id=call.id, fault=fault, due=None if wait is None else db.now + wait)
    if wait is None:
        given_up = "FROM calls WHERE crawl_id = :id AND due IS NULL"
        sql = f"DELETE {given_up} AND id <= (SELECT id {given_up} ORDER BY id DESC LIMIT 1 OFFSET {_GIVEN_UP})"
        db.rows(sql, id=call.crawl_id)


def summary(db: Session, crawl_id: int) -> tuple[int, int, int, str | None]:
    """How many have had no answer yet, how many wait in all, how many were given up, and the latest fault."""
    sql = """
        SELECT count(*) - count(fault), count(due), count(*) - count(due),
            (SELECT fault FROM calls WHERE crawl_id = :id AND fault IS NOT NULL ORDER BY id DESC LIMIT 1)
        FROM calls WHERE crawl_id = :id"""
    return db.rows(sql, id=crawl_id)[0]


def _is_standing(db: Session, run: Run) -> bool:
    return bool(db.value("SELECT is_standing FROM crawls WHERE id = :id", id=run.crawl_id))


def _add(db: Session, run: Run, about: dict[str, Any], due: float) -> None:
    last, text = events.last(db, run.crawl_id), json.dumps(about | {"at": db.now})
    sql = "INSERT INTO calls (crawl_id, uid, summary, first, last, due) VALUES (:id, :uid, :text, :first, :last, :due)"
    db.rows(
        sql, id=run.crawl_id, uid=f"msg_{uuid.uuid4().hex}", text=text, first=run.webhook_cursor, last=last, due=due
    )
    db.rows("UPDATE runs SET webhook_cursor = :last WHERE id = :id", id=run.id, last=last)
