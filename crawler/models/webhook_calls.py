"""The queue of webhook calls. A call is added in the transaction that it reports, under its run's lock."""

import json
import uuid
from collections.abc import Mapping
from typing import NamedTuple

from crawler.core.notes import worded
from crawler.core.runs import Run
from crawler.core.states import State
from crawler.models import events, removals
from crawler.models.session import Session

_GATHER_SECONDS = 1.0  # For other watches' changes to join a call.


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
