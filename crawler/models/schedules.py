"""Why a crawl's schedule could not start its run. Any start that succeeds clears it."""

from crawler.models.session import Session


def note_fault(db: Session, crawl_id: int, fault: str | None) -> None:
    db.rows("UPDATE crawls SET start_fault = :fault WHERE id = :id", id=crawl_id, fault=fault)


def fault(db: Session, crawl_id: int) -> str | None:
    return db.value("SELECT start_fault FROM crawls WHERE id = :id", id=crawl_id)  # type: ignore[no-any-return]
