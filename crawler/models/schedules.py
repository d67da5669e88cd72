"""Why a crawl's schedule could not start its run. Any start that succeeds clears it."""

from crawler.models.session import Session


def note_fault(db: Session, crawl_id: int, fault: str | None) -> None:
    """Store why the scheduled start failed, or clear that with None."""
    db.execute("UPDATE crawls SET start_fault = :fault WHERE id = :id", id=crawl_id, fault=fault)


def fault(db: Session, crawl_id: int) -> str | None:
    """Why the last scheduled start failed, if it did."""
    message: str | None = db.value("SELECT start_fault FROM crawls WHERE id = :id", id=crawl_id)
    return message
