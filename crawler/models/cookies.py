"""Cookies are rows of the crawl, so that every worker sends the same ones."""

from collections.abc import Collection, Mapping

from crawler.models.session import Session
from crawler.rules.jars import SIGNED
from crawler.rules.urls import digest


def load(db: Session, crawl_id: int, jars: Collection[str]) -> list[tuple[str, str]]:
    sql = "SELECT jar, line FROM cookies WHERE crawl_id = :id AND jar = batch.jar"
    return db.each(sql, "jar text", [(jar,) for jar in jars], id=crawl_id)


def save(db: Session, crawl_id: int, changes: Mapping[tuple[str, str], str | None]) -> None:
    """Changes are by jar and cookie identity. None removes a cookie."""
    rows = sorted((jar, digest(identity), line or "") for (jar, identity), line in changes.items())
    sql = """
        INSERT INTO cookies SELECT :id, jar, key, line FROM batch WHERE true
        ON CONFLICT (crawl_id, jar, key) DO UPDATE SET line = excluded.line"""
    db.bulk(sql, "jar text, key bytea, line text", rows, id=crawl_id)
    sql = "DELETE FROM cookies WHERE crawl_id = :id AND (jar, key) IN (SELECT jar, key FROM batch)"
    db.bulk(sql, "jar text, key bytea", [row[:2] for row in rows if not row[2]], id=crawl_id)


def announce(db: Session, run_id: int) -> None:
    """Until this, fetchers save themselves the query."""
    db.rows("UPDATE runs SET has_cookies = true WHERE id = :id", id=run_id)


def clear(db: Session, crawl_id: int, *, signed: bool) -> None:
    sql = "DELETE FROM cookies WHERE crawl_id = :id AND (jar LIKE :prefix) = :signed"
    db.rows(sql, id=crawl_id, prefix=f"{SIGNED}%", signed=signed)
