"""Which sites are the `www.` twins of a seed's site.

A site with `twin_of` waits for its comparison until it is `compared`. One that then differs loses its `twin_of`.
"""

from crawler.models.session import Session


def await_comparison(db: Session, site_id: int, home: str, run_id: int) -> None:
    """Links to it are held back meanwhile, so the run must offer its pages' links again before it ends."""
    db.rows("UPDATE sites SET twin_of = :home WHERE id = :id AND NOT compared", id=site_id, home=home)
    db.rows("UPDATE runs SET widened_at = :now WHERE id = :id", id=run_id, now=db.now)


def record(db: Session, site_id: int, home: str | None) -> None:
    db.rows("UPDATE sites SET twin_of = :home, compared = true WHERE id = :id", id=site_id, home=home)


def stop_waiting(db: Session, crawl_id: int) -> None:
    """Those that could not be compared are taken for other sites."""
    sql = (
        "UPDATE sites SET twin_of = NULL, compared = true WHERE crawl_id = :id AND twin_of IS NOT NULL AND NOT compared"
    )
    db.rows(sql, id=crawl_id)


def of_crawl(db: Session, crawl_id: int) -> dict[str, str]:
    """The origin that each twin stands for."""
    sql = "SELECT origin, twin_of FROM sites WHERE crawl_id = :id AND twin_of IS NOT NULL AND compared"
    return dict(db.rows(sql, id=crawl_id))
