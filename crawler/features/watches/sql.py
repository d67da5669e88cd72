"""Watches. Each has a row in the URL table too, whose due time makes a fetcher ask for it."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from crawler.core.compression import compress, decompress
from crawler.core.records import UrlId, Validators
from crawler.core.states import Kind
from crawler.features.watches.target import Target
from crawler.models.session import Session
from crawler.rules.jars import SIGNED
from crawler.rules.urls import key_of


class Watch(NamedTuple):
    id: int
    name: str
    target: str
    site_id: int
    seconds: float
    next_at: float
    polled_at: float | None
    changed_at: float | None
    polls: int
    changes: int
    failures: int
    note: str | None
    fingerprint: bytes | None
    etag: str | None
    last_modified: str | None
    digest: bytes | None  # Of its last response, which need not be read again.
    has_outline: bool

    def read_target(self) -> Target:
        return Target.model_construct(**json.loads(self.target))

    @property
    def url_id(self) -> UrlId:
        return UrlId(self.site_id, key_of(f"{self.id} 0", Kind.WATCH))

    @property
    def validators(self) -> Validators:
        if not self.has_outline:  # It takes a whole answer to make one.
            return Validators(None, None, None)
        return Validators(self.etag, self.last_modified, self.digest)


def jar_of(watch_id: int) -> str:
    """A watch that signs in keeps its cookies apart, because a session is as good as the credentials."""
    return f"{SIGNED}watch {watch_id}"


_COLUMNS = ", ".join((*Watch._fields[:-1], "outline IS NOT NULL"))
_STATE = """
    id int, seconds float8, next_at float8, polled_at float8, changed_at float8, polls int8, changes int8,
    failures int8, note text, fingerprint bytea, etag text, last_modified text, digest bytea"""


def get(db: Session, ids: Collection[int]) -> dict[int, Watch]:
    rows = db.each(f"SELECT {_COLUMNS} FROM watches WHERE id = batch.id", "id int", [(each,) for each in ids])
    return {row[0]: Watch(*row) for row in rows}


def named(db: Session, names: Collection[str]) -> dict[str, Watch]:
    rows = db.each(f"SELECT {_COLUMNS} FROM watches WHERE name = batch.name", "name text", [(each,) for each in names])
    return {row[1]: Watch(*row) for row in rows}


def after(db: Session, name: str, limit: int) -> list[Watch]:
    sql = f"SELECT {_COLUMNS} FROM watches WHERE name > :name ORDER BY name LIMIT :limit"
    return [Watch(*row) for row in db.rows(sql, name=name, limit=limit)]


def of_site(db: Session, site_id: int) -> list[Watch]:
    sql = f"SELECT {_COLUMNS} FROM watches WHERE site_id = :site ORDER BY id"
    return [Watch(*row) for row in db.rows(sql, site=site_id)]


def create(db: Session, rows: Sequence[tuple[str, str, int, float, float]]) -> list[Watch]:
    sql = f"""
        INSERT INTO watches (name, target, site_id, seconds, next_at) SELECT * FROM batch WHERE true
        ON CONFLICT DO NOTHING RETURNING {_COLUMNS}"""
    return [Watch(*row) for row in db.bulk(sql, "name text, target text, site int, seconds float8, at float8", rows)]


def retarget(db: Session, watch: Watch) -> None:
    sql = "UPDATE watches SET target = :target, seconds = :seconds, next_at = :at WHERE id = :id"
    db.rows(sql, id=watch.id, target=watch.target, seconds=watch.seconds, at=watch.next_at)


def save(db: Session, watches: Collection[Watch]) -> None:
    changes = ", ".join(f"{name} = batch.{name}" for name in Watch._fields[4:-1])
    rows = sorted((watch.id, *watch[4:-1]) for watch in watches)
    db.bulk(f"UPDATE watches SET {changes} FROM batch WHERE watches.id = batch.id", _STATE, rows)


def content(db: Session, watch: Watch) -> str:
    packed = db.value("SELECT content FROM watches WHERE id = :id", id=watch.id)
    return decompress(packed).decode() if packed else ""


def save_contents(db: Session, contents: dict[int, str]) -> None:
    rows = [(watch, compress(text.encode())) for watch, text in sorted(contents.items())]
    db.bulk(
        "UPDATE watches SET content = batch.content FROM batch WHERE watches.id = batch.id",
        "id int, content bytea",
        rows,
    )


def outline(db: Session, watch: Watch) -> bytes | None:
    packed: bytes | None = db.value("SELECT outline FROM watches WHERE id = :id", id=watch.id)
    return packed


def save_outlines(db: Session, outlines: dict[int, bytes]) -> None:
    sql = "UPDATE watches SET outline = batch.outline FROM batch WHERE watches.id = batch.id"
    db.bulk(sql, "id int, outline bytea", sorted(outlines.items()))


def drop_cookies(db: Session, crawl_id: int, watches: Collection[Watch]) -> None:
    sql = "DELETE FROM cookies WHERE crawl_id = :id AND jar IN (SELECT jar FROM batch)"
    db.bulk(sql, "jar text", [(jar_of(each.id),) for each in watches], id=crawl_id)


def delete(db: Session, watches: Collection[Watch]) -> None:
    db.bulk("DELETE FROM watches WHERE id IN (SELECT id FROM batch)", "id int", sorted((each.id,) for each in watches))
