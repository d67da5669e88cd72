"""The queue of webhook calls. A call is added in the transaction that it reports, under its run's lock."""

import json
import uuid
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from crawler.core.notes import worded
from crawler.core.runs import Run
from crawler.core.states import State
from crawler.models import events, removals
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session

CLAIM = 60.0  # Seconds after which a call whose sender has said nothing is made again.
_GATHER_SECONDS = 1.0  # For other watches' changes to join a call.
_MOST_GIVEN_UP = 100  # Of one crawl's calls, that are kept. Watches could add one a second for ever.

_IS_DUE = f"""
    due IS NOT NULL AND due <= :now
    AND (SELECT {SERVED} FROM runs WHERE runs.crawl_id = calls.crawl_id ORDER BY number DESC LIMIT 1)
"""


class Call(Struct, frozen=True):
    """A webhook call that is to be made."""

    id: int
    crawl_id: int
    uid: str  # The id that the receiver sees, the same at each attempt.
    summary: str  # JSON that says what has happened.
    first: int  # It covers the events after this one.
    last: int  # The last event that it covers.
    attempts: int


class CallCounts(NamedTuple):
    """The state of a crawl's calls that have not been accepted."""

    unanswered: int  # They have not failed yet.
    waiting: int  # They are still to be made, whether or not they have failed.
    given_up: int
    fault: str | None  # Of the latest call that has failed.


def add_ending(db: Session, run: Run) -> None:
    """Queue a call that says how a run has ended, if it has a webhook. A standing crawl reports no endings."""
    if run.webhook_cursor is None or _is_standing(db, run):
        return
    payload = {
        "type": "run.ended",
        "run": run.number,
        "state": run.state,
        "note": worded(run.note),
        "counts": {state.word: getattr(run.counts, state.word) for state in State},
        "held_removals": removals.count_held(db, run.crawl_id),
    }
    _add(db, run, payload, due=db.now)


def add_changes(db: Session, run: Run) -> None:
    """Queue a call about the events that have just been logged, or add them to a call that has not been tried yet.

    Only a standing crawl reports its changes as they come. Any other waits for the end of its run.
    """
    if run.webhook_cursor is None or not _is_standing(db, run):
        return

    last_event = events.last(db, run.crawl_id)
    sql = """
        UPDATE calls
        SET last = :last_event
        WHERE crawl_id = :crawl_id AND attempts = 0 AND last = :cursor
        RETURNING id
    """
    has_joined = db.exists(sql, crawl_id=run.crawl_id, cursor=run.webhook_cursor, last_event=last_event)
    if has_joined:
        _move_cursor(db, run, last_event)
    else:
        _add(db, run, {"type": "watches.changed"}, due=db.now + _GATHER_SECONDS)


def any_due(db: Session, crawl_filter: CrawlFilter) -> bool:
    """Whether a sender would find a call to take."""
    return db.exists(f"SELECT 1 FROM calls WHERE {_IS_DUE} LIMIT 1", now=db.now, **crawl_filter.parameters)


def take(db: Session, crawl_filter: CrawlFilter, limit: int) -> list[Call]:
    """Claim the calls that have been due longest, and count an attempt. Nobody else gets them for CLAIM seconds."""
    sql = f"""
        SELECT id
        FROM calls
        WHERE {_IS_DUE}
        ORDER BY due
        LIMIT :limit
        FOR UPDATE SKIP LOCKED
    """
    chosen = db.rows(sql, now=db.now, limit=limit, **crawl_filter.parameters)

    columns = ", ".join(f"calls.{name}" for name in Call.__struct_fields__)
    sql = f"""
        UPDATE calls
        SET due = :due, attempts = attempts + 1
        FROM batch
        WHERE calls.id = batch.id
        RETURNING {columns}
    """
    return [Call(*row) for row in db.bulk(sql, "id int8", chosen, due=db.now + CLAIM)]


def accepted(db: Session, call: Call) -> None:
    """Delete a call that its receiver has accepted."""
    db.execute("DELETE FROM calls WHERE id = :id", id=call.id)


def failed(db: Session, call: Call, fault: str, wait: float | None) -> None:
    """Note why a call failed. It is made again after `wait` seconds, or given up if that is None."""
    due = None if wait is None else db.now + wait
    db.execute("UPDATE calls SET due = :due, fault = :fault WHERE id = :id", id=call.id, fault=fault, due=due)
    if wait is None:
        _prune_given_up(db, call.crawl_id)


def summary(db: Session, crawl_id: int) -> CallCounts:
    """Count a crawl's calls that have not been accepted."""
    sql = """
        SELECT count(*) - count(fault),
            count(due),
            count(*) - count(due),
            (SELECT fault FROM calls WHERE crawl_id = :crawl_id AND fault IS NOT NULL ORDER BY id DESC LIMIT 1)
        FROM calls
        WHERE crawl_id = :crawl_id
    """
    (row,) = db.rows(sql, crawl_id=crawl_id)
    return CallCounts(*row)


def _is_standing(db: Session, run: Run) -> bool:
    return bool(db.value("SELECT is_standing FROM crawls WHERE id = :id", id=run.crawl_id))


def _add(db: Session, run: Run, payload: Mapping[str, object], due: float) -> None:
    """Queue a call that covers every event since the run's last call."""
    last_event = events.last(db, run.crawl_id)
    sql = """
        INSERT INTO calls (crawl_id, uid, summary, first, last, due)
        VALUES (:crawl_id, :uid, :summary, :first, :last, :due)
    """
    db.execute(
        sql,
        crawl_id=run.crawl_id,
        uid=f"msg_{uuid.uuid4().hex}",
        summary=json.dumps({**payload, "at": db.now}),
        first=run.webhook_cursor,
        last=last_event,
        due=due,
    )
    _move_cursor(db, run, last_event)


def _move_cursor(db: Session, run: Run, last_event: int) -> None:
    db.execute("UPDATE runs SET webhook_cursor = :last_event WHERE id = :id", id=run.id, last_event=last_event)


def _prune_given_up(db: Session, crawl_id: int) -> None:
    """Delete all but the newest of the calls that have been given up."""
    sql = f"""
        DELETE FROM calls
        WHERE crawl_id = :crawl_id AND due IS NULL AND id <= (
            SELECT id
            FROM calls
            WHERE crawl_id = :crawl_id AND due IS NULL
            ORDER BY id DESC
            LIMIT 1 OFFSET {_MOST_GIVEN_UP}
        )
    """
    db.execute(sql, crawl_id=crawl_id)
