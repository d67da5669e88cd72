"""Trap scores, shared by all parsers of a run."""

from collections.abc import Collection, Mapping

from crawler.models.session import Session
from crawler.rules import files


def scored(db: Session, run_id: int, patterns: Collection[str]) -> set[str]:
    sql = "SELECT pattern FROM patterns WHERE run_id = :id AND pattern = batch.pattern AND score > 0"
    return {row[0] for row in db.each(sql, "pattern text", [(each,) for each in patterns], id=run_id)}


def add(db: Session, run_id: int, changes: Mapping[str, float]) -> list[tuple[str, float]]:
    """Gives the new scores of the patterns that are not parked."""
    sql = """
        INSERT INTO patterns (run_id, pattern, score) SELECT :id, pattern, change FROM batch WHERE true
        ON CONFLICT (run_id, pattern) DO UPDATE
        SET score = CASE WHEN patterns.score + excluded.score > 0 THEN patterns.score + excluded.score ELSE 0 END
        RETURNING pattern, score, parked"""
    rows = db.bulk(sql, "pattern text, change float8", sorted(changes.items()), id=run_id)
    return [(pattern, score) for pattern, score, is_parked in rows if not is_parked]


def park(db: Session, run_id: int, pattern: str) -> None:
    db.rows("UPDATE patterns SET parked = true WHERE run_id = :id AND pattern = :pattern", id=run_id, pattern=pattern)


def note(db: Session, run_id: int, patterns: Collection[str]) -> None:
    """Record that URLs of these patterns have been skipped, so that the summary can name them."""
    sql = """
        INSERT INTO patterns (run_id, pattern, score, has_skips) SELECT :id, pattern, 0, true FROM batch WHERE true
        ON CONFLICT (run_id, pattern) DO UPDATE SET has_skips = true"""
    db.bulk(sql, "pattern text", sorted((each,) for each in patterns), id=run_id)


def parked(db: Session, run_id: int) -> set[str]:
    return {row[0] for row in db.rows("SELECT pattern FROM patterns WHERE parked AND run_id = :id", id=run_id)}


def named(db: Session, run_id: int, limit: int) -> list[str]:
    sql = """
        SELECT pattern FROM patterns WHERE (parked OR has_skips) AND run_id = :id AND pattern NOT LIKE :files
        ORDER BY length(pattern), pattern LIMIT :limit"""
    return [row[0] for row in db.rows(sql, id=run_id, files=f"%{files.MARK}", limit=limit)]
