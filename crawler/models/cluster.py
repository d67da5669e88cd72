"""What the workers know of each other: who is alive, and the facts that they agree on, such as where the store is."""

import uuid
from collections.abc import Collection

from crawler.models.conditions import IS_RUNNING
from crawler.models.session import Session

# Seconds since a worker's last heartbeat.
_DEAD_AFTER = 15.0
_FORGOTTEN_AFTER = 3600


def beat(db: Session, name: str, queues: Collection[str]) -> None:
    """Record that a worker is alive, and which queues it serves."""
    sql = """
        INSERT INTO workers
        VALUES (:name, :queues, :now)
        ON CONFLICT (name) DO UPDATE
        SET queues = excluded.queues, seen_at = excluded.seen_at
    """
    db.execute(sql, name=name, queues=",".join(queues), now=db.now)


def leave(db: Session, name: str) -> None:
    """Forget a worker that is stopping, and any that died long ago."""
    sql = """
        DELETE FROM workers
        WHERE name = :name OR seen_at < :long_ago
    """
    db.execute(sql, name=name, long_ago=db.now - _FORGOTTEN_AFTER)


def served_queues(db: Session) -> set[str]:
    """The queues that a live worker serves."""
    served: set[str] = set()
    for queues in db.column("SELECT queues FROM workers WHERE seen_at > :lately", lately=db.now - _DEAD_AFTER):
        served.update(queue for queue in queues.split(",") if queue)
    return served


def is_anyone_up(db: Session) -> bool:
    """Whether a worker or a server is alive. Either starts scheduled runs."""
    return db.exists("SELECT 1 FROM workers WHERE seen_at > :lately LIMIT 1", lately=db.now - _DEAD_AFTER)


def is_idle(db: Session) -> bool:
    """Whether maintenance has nothing to look at, in one query."""
    sql = f"""
        SELECT EXISTS (SELECT 1 FROM runs WHERE {IS_RUNNING})
            OR EXISTS (SELECT 1 FROM leases)
            OR EXISTS (SELECT 1 FROM batches)
            OR EXISTS (SELECT 1 FROM consumers WHERE logged > position)
            OR EXISTS (SELECT 1 FROM calls WHERE due IS NOT NULL AND due <= :now)
            OR EXISTS (SELECT 1 FROM crawls WHERE next_at IS NOT NULL AND next_at <= :now)
    """
    return not db.value(sql, now=db.now)


def first_worker(db: Session) -> str | None:
    """The name of the live worker that does what only one should. A server, which has no queues, is never chosen."""
    sql = """
        SELECT min(name)
        FROM workers
        WHERE seen_at > :lately AND queues != ''
    """
    name: str | None = db.value(sql, lately=db.now - _DEAD_AFTER)
    return name


def fact(db: Session, name: str) -> str | None:
    """The value of a fact, if it has been established."""
    value: str | None = db.value("SELECT value FROM facts WHERE name = :name", name=name)
    return value


def establish(db: Session, name: str, value: str) -> bool:
    """Record a fact, or give False if another process has. A rival waits here until the first one commits."""
    sql = """
        INSERT INTO facts
        VALUES (:name, :value)
        ON CONFLICT DO NOTHING
        RETURNING name
    """
    return db.exists(sql, name=name, value=value)


def identity(db: Session) -> str:
    """A random name for this database, the same by whatever URL it is reached. The first call makes it."""
    establish(db, "id", uuid.uuid4().hex)
    return fact(db, "id") or ""
