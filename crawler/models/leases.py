"""Leases. Every write begins by renewing its lease, so a worker that was taken for dead can change nothing."""

from crawler.core.errors import LeaseLostError
from crawler.core.states import Stage
from crawler.models.session import Session

SECONDS = 30.0


def take(db: Session, owner: str, stage: Stage) -> int:
    sql = "INSERT INTO leases (owner, stage, expires_at) VALUES (:owner, :stage, :at) RETURNING id"
    return int(db.value(sql, owner=owner, stage=stage.value, at=db.now + SECONDS))


def renew(db: Session, lease: int) -> None:
    if not db.rows("UPDATE leases SET expires_at = :at WHERE id = :id RETURNING id", id=lease, at=db.now + SECONDS):
        raise LeaseLostError("This worker was silent for too long, and its work has been given to another.")


def expired(db: Session) -> list[int]:
    return [row[0] for row in db.rows("SELECT id FROM leases WHERE expires_at < :now", now=db.now)]


def owners(db: Session, prefix: str) -> dict[int, str]:
    sql = "SELECT id, owner FROM leases WHERE substr(owner, 1, :length) = :prefix"
    return dict(db.rows(sql, prefix=prefix, length=len(prefix)))


def end(db: Session, lease: int, *, if_expired: bool = False) -> bool:
    sql = "DELETE FROM leases WHERE id = :id AND (expires_at < :now OR NOT :if_expired) RETURNING id"
    return bool(db.rows(sql, id=lease, now=db.now, if_expired=if_expired))
