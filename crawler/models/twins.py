"""Which sites are the `www.` twins of a seed's site.

A site with `twin_of` waits for its comparison until it is `compared`. One that then differs loses its `twin_of`.
"""

from crawler.models.session import Session


def await_comparison(db: Session, site_id: int, home: str, run_id: int) -> None:
    """Mark a site as a possible twin of the origin `home`, unless it has been compared already.

    Links to it are held back meanwhile, so the run must enqueue its pages' links again before it ends.
    """
    sql = """
        UPDATE sites
        SET twin_of = :home
        WHERE id = :id AND NOT compared
    """
    db.execute(sql, id=site_id, home=home)
    db.execute("UPDATE runs SET widened_at = :now WHERE id = :id", id=run_id, now=db.now)


def record(db: Session, site_id: int, home: str | None) -> None:
    """Store the verdict of a comparison: the origin that the site is a twin of, or None if the two differ."""
    db.execute("UPDATE sites SET twin_of = :home, compared = true WHERE id = :id", id=site_id, home=home)


def stop_waiting(db: Session, crawl_id: int) -> None:
    """Take the sites that could not be compared for sites of their own."""
    sql = """
        UPDATE sites
        SET twin_of = NULL, compared = true
        WHERE crawl_id = :crawl_id AND twin_of IS NOT NULL AND NOT compared
    """
    db.execute(sql, crawl_id=crawl_id)


def of_crawl(db: Session, crawl_id: int) -> dict[str, str]:
    """The origin that each twin stands for, by the twin's own."""
    sql = """
        SELECT origin, twin_of
        FROM sites
        WHERE crawl_id = :crawl_id AND twin_of IS NOT NULL AND compared
    """
    return dict(db.rows(sql, crawl_id=crawl_id))
