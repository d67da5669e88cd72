"""Read and write a host's throttle, in the row that crawls and watches use too. A scrape needs no lease for it."""

from crawler.core.notes import read_note, stored
from crawler.models.session import Session
from crawler.rules.throttle import Throttle


def add_host(db: Session, host: str) -> None:
    db.rows("INSERT INTO hosts (name) VALUES (:name) ON CONFLICT DO NOTHING", name=host)


def lock_throttle(db: Session, host: str) -> Throttle:
    """A host's throttle, which nobody else can change until the transaction ends."""
    row = db.row("SELECT last_start, not_before, gap, waiting FROM hosts WHERE name = :name FOR UPDATE", name=host)
    if row is None:
        return Throttle()
    last_start, not_before, gap, waiting = row
    return Throttle(
        last_start=last_start,
        not_before=not_before,
        gap=gap,
        # The row does not say when the host last throttled us. The end of the pause serves as well, because no request
        # starts between the two.
        throttled_at=not_before,
        note=read_note(waiting),
    )


def save_throttle(db: Session, host: str, throttle: Throttle) -> None:
    sql = """
        UPDATE hosts SET last_start = :last_start, not_before = :not_before, gap = :gap, waiting = :waiting
        WHERE name = :name"""
    db.rows(
        sql,
        name=host,
        last_start=throttle.last_start,
        not_before=throttle.not_before,
        gap=throttle.gap,
        waiting=stored(throttle.note),
    )
