"""The trap scores of URL patterns, which all the parsers of a run share."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from crawler.models.batch_table import one_column
from crawler.models.session import Session
from crawler.rules import files


class PatternScore(NamedTuple):
    """How much a URL pattern looks like a trap."""

    pattern: str
    score: float


def scored(db: Session, run_id: int, patterns: Collection[str]) -> set[str]:
    """Those of these patterns whose score is above 0."""
    sql = """
        SELECT pattern
        FROM patterns
        WHERE run_id = :run_id AND pattern = batch.pattern AND score > 0
    """
    return {pattern for (pattern,) in db.each(sql, "pattern text", one_column(patterns), run_id=run_id)}


def add(db: Session, run_id: int, changes: Mapping[str, float]) -> list[PatternScore]:
    """Add to patterns' scores, which stop falling at 0. Returns the new scores of those that are not parked."""
    sql = """
        INSERT INTO patterns (run_id, pattern, score)
        SELECT :run_id, pattern, change FROM batch WHERE true
        ON CONFLICT (run_id, pattern) DO UPDATE
        SET score = CASE WHEN patterns.score + excluded.score > 0 THEN patterns.score + excluded.score ELSE 0 END
        RETURNING pattern, score, parked
    """
    rows = db.bulk(sql, "pattern text, change float8", sorted(changes.items()), run_id=run_id)
    return [PatternScore(pattern, score) for pattern, score, is_parked in rows if not is_parked]


def park(db: Session, run_id: int, pattern: str) -> None:
    """Stop following a pattern for the rest of the run."""
    sql = """
        UPDATE patterns
        SET parked = true
        WHERE run_id = :run_id AND pattern = :pattern
    """
    db.execute(sql, run_id=run_id, pattern=pattern)


def mark_skipped(db: Session, run_id: int, patterns: Collection[str]) -> None:
    """Record that URLs of these patterns have been skipped, so that the summary can name them."""
    sql = """
        INSERT INTO patterns (run_id, pattern, score, has_skips)
        SELECT :run_id, pattern, 0, true FROM batch WHERE true
        ON CONFLICT (run_id, pattern) DO UPDATE
        SET has_skips = true
    """
    db.bulk(sql, "pattern text", one_column(sorted(patterns)), run_id=run_id)


def parked(db: Session, run_id: int) -> set[str]:
    """The patterns that the run no longer follows."""
    return set(db.column("SELECT pattern FROM patterns WHERE parked AND run_id = :run_id", run_id=run_id))


def traps(db: Session, run_id: int, limit: int) -> list[str]:
    """The patterns to show as traps, the shortest first. A pattern of files is no trap."""
    sql = """
        SELECT pattern
        FROM patterns
        WHERE (parked OR has_skips) AND run_id = :run_id AND pattern NOT LIKE :of_files
        ORDER BY length(pattern), pattern
        LIMIT :limit
    """
    return db.column(sql, run_id=run_id, of_files=f"%{files.PATTERN_SUFFIX}", limit=limit)
