"""Crawls, their seeds and the roots of their scope."""

import json
import uuid
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from crawler.models.session import Session
from crawler.rules.scope import roots_of_seed
from crawler.rules.urls import digest, key_of


class Crawl(Struct, frozen=True):
    id: int
    name: str
    uid: str
    options: dict[str, Any]  # Only those that were given, so that the rest follow the defaults.
    ca_pem: str | None
    signed_in: bool  # At any time, because the pages of earlier runs stay.

    @property
    def is_public(self) -> bool:
        return bool(self.options.get("public", not self.signed_in))


def _crawls(db: Session, where: str, **values: Any) -> list[Crawl]:
    rows = db.rows(f"SELECT id, name, uid, options, ca_pem, signed_in FROM crawls WHERE {where}", **values)
    return [Crawl(row[0], row[1], row[2], json.loads(row[3]), row[4], bool(row[5])) for row in rows]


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
    sql = (
        "SELECT name FROM crawls WHERE EXISTS (SELECT 1 FROM runs WHERE crawl_id = crawls.id) ORDER BY started_at DESC"
    )
    return [row[0] for row in db.rows(sql)]


def before(db: Session, crawl_id: int, limit: int) -> list[Crawl]:
    """Those that have been started, the newest first."""
    where = "id < :id AND EXISTS (SELECT 1 FROM runs WHERE crawl_id = crawls.id) ORDER BY id DESC LIMIT :limit"
    return _crawls(db, where, id=crawl_id, limit=limit)


def ensure(db: Session, name: str, uid: str | None = None) -> Crawl:
    sql = "INSERT INTO crawls (name, uid, options, started_at) VALUES (:name, :uid, '{}', :now) ON CONFLICT DO NOTHING"
    db.rows(sql, name=name, uid=uid or uuid.uuid4().hex, now=db.now)
    crawl = named(db, name)
    assert crawl
    return crawl


def save(db: Session, crawl: Crawl, started_at: float | None = None) -> None:
    sql = """
        UPDATE crawls SET options = :options, ca_pem = :pem, signed_in = :signed_in, started_at = :now WHERE id = :id"""
    values = {"options": json.dumps(crawl.options), "pem": crawl.ca_pem, "signed_in": crawl.signed_in}
    db.rows(sql, id=crawl.id, now=started_at or db.now, **values)


def set_option(db: Session, crawl_id: int, name: str, value: object) -> Crawl | None:
    """For one that no fetcher or parser reads."""
    if crawl := get(db, crawl_id, lock=True):
        crawl.options[name] = value
        db.rows("UPDATE crawls SET options = :options WHERE id = :id", id=crawl_id, options=json.dumps(crawl.options))
    return crawl


def add_seeds(db: Session, crawl_id: int, urls: Collection[str]) -> None:
    sql = "INSERT INTO seeds (crawl_id, key, url) SELECT :id, key, url FROM batch WHERE true ON CONFLICT DO NOTHING"
    db.bulk(sql, "key bytea, url text", sorted((key_of(url), url) for url in urls), id=crawl_id)
    add_roots(db, crawl_id, urls)


def any_seed(db: Session, crawl_id: int) -> str:
    return str(db.value("SELECT url FROM seeds WHERE crawl_id = :id ORDER BY key LIMIT 1", id=crawl_id))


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
