"""What the workers know of each other: who is alive, and where the store is."""

import uuid
from collections.abc import Collection

from crawler.models.session import Session

_ALIVE = 15.0


def beat(db: Session, name: str, queues: Collection[str]) -> None:
    sql = """
        INSERT INTO workers VALUES (:name, :queues, :now)
        ON CONFLICT (name) DO UPDATE SET queues = excluded.queues, seen_at = excluded.seen_at"""
    db.rows(sql, name=name, queues=",".join(queues), now=db.now)


def leave(db: Session, name: str) -> None:
    db.rows("DELETE FROM workers WHERE name = :name OR seen_at < :long_ago", name=name, long_ago=db.now - 3600)


def served_queues(db: Session) -> set[str]:
    rows = db.rows("SELECT queues FROM workers WHERE seen_at > :lately", lately=db.now - _ALIVE)
    return {queue for (queues,) in rows for queue in queues.split(",") if queue}


def is_anyone_up(db: Session) -> bool:
    """A worker, or a server, which has no queues. Either starts scheduled runs."""
    return bool(db.rows("SELECT 1 FROM workers WHERE seen_at > :lately LIMIT 1", lately=db.now - _ALIVE))


def is_idle(db: Session) -> bool:
    """Whether upkeep has nothing to look at, in one query."""
    busy = (
        "runs WHERE state = 'running'",
        "leases",
        "batches",
        "consumers WHERE logged > position",
        "calls WHERE due IS NOT NULL AND due <= :now",
        "crawls WHERE next_at IS NOT NULL AND next_at <= :now",
    )
    return not db.value("SELECT " + " OR ".join(f"EXISTS (SELECT 1 FROM {each})" for each in busy), now=db.now)


def first_worker(db: Session) -> str | None:
    """The one that does what only one worker should."""
    return db.value("SELECT min(name) FROM workers WHERE seen_at > :lately AND queues != ''", lately=db.now - _ALIVE)  # type: ignore[no-any-return]


def fact(db: Session, name: str) -> str | None:
    return db.value("SELECT value FROM facts WHERE name = :name", name=name)  # type: ignore[no-any-return]


def establish(db: Session, name: str, value: str) -> bool:
    """Record a fact unless another process has. A rival waits here until the first one commits."""
    sql = "INSERT INTO facts VALUES (:name, :value) ON CONFLICT DO NOTHING RETURNING name"
    return bool(db.rows(sql, name=name, value=value))


def identity(db: Session) -> str:
    """A random name for this database, the same by whatever URL it is reached."""
    establish(db, "id", uuid.uuid4().hex)
    return fact(db, "id") or ""
