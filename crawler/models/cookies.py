"""Cookies are rows of the crawl, so that every worker sends the same ones."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from crawler.models.batch_table import one_column
from crawler.models.session import Session
from crawler.rules.jars import SIGNED
from crawler.rules.urls import digest


class Cookie(NamedTuple):
    """A stored cookie."""

    jar: str
    line: str  # In the Netscape format, as libcurl takes it.


def load(db: Session, crawl_id: int, jars: Collection[str]) -> list[Cookie]:
    """The cookies in these jars."""
    sql = """
        SELECT jar, line
        FROM cookies
        WHERE crawl_id = :crawl_id AND jar = batch.jar
    """
    return [Cookie(*row) for row in db.each(sql, "jar text", one_column(jars), crawl_id=crawl_id)]


def save(db: Session, crawl_id: int, changes: Mapping[tuple[str, str], str | None]) -> None:
    """Set and remove cookies. `changes` has a line, or None for a removal, by jar and cookie identity."""
    # Those to be removed are written too, so that one statement takes all the locks in order.
    sql = """
        INSERT INTO cookies
        SELECT :crawl_id, jar, key, line FROM batch WHERE true
        ON CONFLICT (crawl_id, jar, key) DO UPDATE
        SET line = excluded.line
    """
    rows = sorted((jar, digest(identity), line or "") for (jar, identity), line in changes.items())
    db.bulk(sql, "jar text, key bytea, line text", rows, crawl_id=crawl_id)

    sql = """
        DELETE FROM cookies
        WHERE crawl_id = :crawl_id AND (jar, key) IN (SELECT jar, key FROM batch)
    """
    removed = [(jar, key) for jar, key, line in rows if not line]
    db.bulk(sql, "jar text, key bytea", removed, crawl_id=crawl_id)


def announce(db: Session, run_id: int) -> None:
    """Tell fetchers that a run has cookies. Until then, they save themselves the query."""
    db.execute("UPDATE runs SET has_cookies = true WHERE id = :id", id=run_id)


def clear(db: Session, crawl_id: int, *, signed: bool) -> None:
    """Empty either the jars that hold a crawl's sign-in, or all the others."""
    sql = """
        DELETE FROM cookies
        WHERE crawl_id = :crawl_id AND (jar LIKE :signed_jars) = :signed
    """
    db.execute(sql, crawl_id=crawl_id, signed_jars=f"{SIGNED}%", signed=signed)
