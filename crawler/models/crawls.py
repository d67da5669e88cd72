"""Crawls, their seeds and the roots of their scope."""

import json
import uuid
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from crawler.models.session import Session
from crawler.rules.scope import roots_of_seed
from crawler.rules.urls import digest, key_of

_LISTED = "NOT is_standing AND EXISTS (SELECT 1 FROM runs WHERE crawl_id = crawls.id)"
_FLAGS = ("signed_in", "internal", "seeds_published", "declared_public", "is_standing")


class Crawl(Struct, frozen=True):
    """A named, lasting crawl. `engine/runs/visibility.py` keeps the fields that decide who may search it."""

    id: int
    name: str
    uid: str
    options: dict[str, Any]  # Only those that were given, so that the rest follow the defaults.
    ca_pem: str | None
    signed_in: bool  # At any time, because the pages of earlier runs stay.
    next_at: float | None
    internal: bool  # It has got a page from a private address, also at any time.
    seeds_published: bool  # --public came with its seeds, so they may turn out to be at such addresses.
    declared_public: bool  # The last file that configured it said `public = true`.
    closings: int  # The times that it has turned from public to private.
    is_standing: bool  # A feature puts URLs in it and takes them out. It has no seeds, and one run that goes on.

    @property
    def is_public(self) -> bool:
        return bool(self.options.get("public", not (self.signed_in or self.internal)))


def _crawls(db: Session, where: str, **values: Any) -> list[Crawl]:
    found = []
    for row in db.rows(f"SELECT {', '.join(Crawl.__struct_fields__)} FROM crawls WHERE {where}", **values):
        columns = dict(zip(Crawl.__struct_fields__, row, strict=True))
        columns["options"] = json.loads(columns["options"])
        for name in _FLAGS:  # SQLite gives 0 or 1.
            columns[name] = bool(columns[name])
        found.append(Crawl(**columns))
    return found


def _crawl(db: Session, where: str, **values: Any) -> Crawl | None:
    return next(iter(_crawls(db, where, **values)), None)


def get(db: Session, crawl_id: int, *, lock: bool = False) -> Crawl | None:
    return _crawl(db, "id = :id" + " FOR UPDATE" * lock, id=crawl_id)


def named(db: Session, name: str) -> Crawl | None:
    return _crawl(db, "name = :name", name=name)


def with_uid(db: Session, uid: str) -> Crawl | None:
    return _crawl(db, "uid = :uid", uid=uid)


def names(db: Session) -> list[str]:
    """Of the crawls that have been started, the latest first."""
    sql = f"SELECT name FROM crawls WHERE {_LISTED} ORDER BY started_at DESC"
    return [row[0] for row in db.rows(sql)]


def before(db: Session, crawl_id: int, limit: int) -> list[Crawl]:
    """Those that have been started, the newest first."""
    where = f"id < :id AND {_LISTED} ORDER BY id DESC LIMIT :limit"
    return _crawls(db, where, id=crawl_id, limit=limit)


def due(db: Session, limit: int) -> list[Crawl]:
    """Those whose time has come, unless their last run goes on. Then it is not lost, but waits."""
    where = """
        next_at IS NOT NULL AND next_at <= :now AND (SELECT latest AND state NOT IN ('running', 'paused') FROM runs
            WHERE crawl_id = crawls.id ORDER BY number DESC LIMIT 1)
        ORDER BY next_at LIMIT :limit"""
    return _crawls(db, where, now=db.now, limit=limit)


def running_on_schedule(db: Session) -> list[Crawl]:
    """On one machine. Their runners may have gone."""
    return _crawls(db, "id IN (SELECT crawl_id FROM runs WHERE state = 'running' AND is_local) AND next_at IS NOT NULL")


def set_next_run(db: Session, crawl_id: int, at: float) -> None:
    db.rows("UPDATE crawls SET next_at = :at WHERE id = :id AND next_at IS NOT NULL", id=crawl_id, at=at)


def ensure(db: Session, name: str, uid: str | None = None, *, is_standing: bool = False) -> Crawl:
    sql = """
        INSERT INTO crawls (name, uid, options, started_at, is_standing) VALUES (:name, :uid, '{}', :now, :is_standing)
        ON CONFLICT DO NOTHING"""
    db.rows(sql, name=name, uid=uid or uuid.uuid4().hex, now=db.now, is_standing=is_standing)
    crawl = named(db, name)
    assert crawl
    return crawl


def save(db: Session, crawl: Crawl, started_at: float | None) -> None:
    sql = """
        UPDATE crawls SET options = :options, ca_pem = :ca_pem, signed_in = :signed_in, next_at = :next_at,
            internal = :internal, seeds_published = :seeds_published, declared_public = :declared_public,
            closings = :closings, started_at = coalesce(:started_at, started_at)
        WHERE id = :id"""
    values = asdict(crawl) | {"options": json.dumps(crawl.options)}
    db.rows(sql, started_at=started_at, **values)


def add_seeds(db: Session, crawl_id: int, urls: Collection[str]) -> int:
    """Gives the number that are new."""
    sql = """
        INSERT INTO seeds (crawl_id, key, url) SELECT :id, key, url FROM batch WHERE true
        ON CONFLICT DO NOTHING RETURNING 1"""
    added = db.bulk(sql, "key bytea, url text", sorted((key_of(url), url) for url in urls), id=crawl_id)
    add_roots(db, crawl_id, urls)
    return len(added)


def any_seed(db: Session, crawl_id: int) -> str:
    return db.value("SELECT url FROM seeds WHERE crawl_id = :id ORDER BY key LIMIT 1", id=crawl_id) or ""


def unloaded_seeds(db: Session, crawl_id: int, run: int, after: bytes, limit: int) -> list[tuple[bytes, str]]:
    sql = "SELECT key, url FROM seeds WHERE crawl_id = :id AND key > :after AND loaded < :run ORDER BY key LIMIT :limit"
    return db.rows(sql, id=crawl_id, run=run, after=after, limit=limit)


def mark_loaded(db: Session, crawl_id: int, run: int, keys: Iterable[bytes]) -> None:
    sql = "UPDATE seeds SET loaded = :run FROM batch WHERE crawl_id = :id AND seeds.key = batch.key"
    db.bulk(sql, "key bytea", [(key,) for key in keys], id=crawl_id, run=run)


def add_roots(db: Session, crawl_id: int, seeds: Iterable[str]) -> None:
    """A sole seed moves before any page is parsed, so only a crawl with several has links to look at again."""
    keys = sorted((digest(root),) for root in {root for seed in seeds for root in roots_of_seed(seed)})
    sql = "INSERT INTO roots SELECT :id, key FROM batch WHERE true ON CONFLICT DO NOTHING RETURNING key"
    if db.bulk(sql, "key bytea", keys, id=crawl_id):
        sql = """
            UPDATE runs SET widened_at = :now WHERE crawl_id = :id AND latest
            AND EXISTS (SELECT 1 FROM seeds WHERE crawl_id = :id LIMIT 1 OFFSET 1)"""
        db.rows(sql, id=crawl_id, now=db.now)


def roots_among(db: Session, crawl_id: int, candidates: Iterable[str]) -> set[str]:
    by_key = {digest(root): root for root in candidates}
    sql = "SELECT roots.key FROM batch CROSS JOIN roots WHERE crawl_id = :id AND roots.key = batch.key"
    return {by_key[key] for (key,) in db.bulk(sql, "key bytea", [(key,) for key in by_key], id=crawl_id)}
