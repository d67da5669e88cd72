"""The table of watches. Each has a row in the URL table too, whose due time makes a fetcher ask for it."""

import json
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import msgpack

from crawler.core.compression import compress, decompress
from crawler.core.readings import ReadingMark
from crawler.core.records import UrlId, UrlRow, Validators
from crawler.core.states import Kind
from crawler.features.watches.target import Target
from crawler.models.session import Session
from crawler.rules.jars import SIGNED
from crawler.rules.urls import key_of

NO_LIMIT = 2**31 - 1


class Watch(NamedTuple):
    """A row of the table, without its large columns."""

    id: int
    name: str
    target: str  # Its options, as JSON.
    site_id: int
    seconds: float  # Its interval, as it has adapted.
    next_at: float
    polled_at: float | None
    changed_at: float | None
    polls: int
    changes: int
    failures: int  # In a row.
    note: str | None
    fingerprint: bytes | None  # Of the watched part. None until a poll has succeeded.
    etag: str | None
    last_modified: str | None
    digest: bytes | None  # Of its last response, which need not be read again.
    reading: bytes | None  # How its text and its outline were read.
    has_outline: bool

    def read_target(self) -> Target:
        return Target.model_construct(**json.loads(self.target))

    def read_reading(self) -> ReadingMark:
        return msgpack.decode(self.reading, type=ReadingMark) if self.reading else ReadingMark()

    @property
    def is_read_otherwise(self) -> bool:
        """Whether what it remembers was read by an earlier release, or with another --content."""
        return self.fingerprint is not None and self.read_reading() != self.read_target().reading

    def as_read_now(self) -> "Watch":
        return self._replace(reading=msgpack.encode(self.read_target().reading))

    @property
    def url_id(self) -> UrlId:
        """That of its own row in the URL table. It is made from its id, since several watches may have one URL."""
        return UrlId(self.site_id, key_of(f"{self.id} 0", Kind.WATCH))

    @property
    def validators(self) -> Validators:
        if not self.has_outline or self.is_read_otherwise:  # It takes a whole answer to mend that.
            return Validators()
        return Validators(self.etag, self.last_modified, self.digest)

    def without_validators(self) -> "Watch":
        """A copy whose next poll asks for the whole answer, and reads it."""
        return self._replace(etag=None, last_modified=None, digest=None)


class NewWatch(NamedTuple):
    """The columns with which a watch begins."""

    name: str
    target: str
    site_id: int
    seconds: float
    next_at: float


_COLUMNS = ", ".join(Watch._fields).replace("has_outline", "outline IS NOT NULL")
# The columns that a poll may change, with their types.
_POLL_COLUMNS = {
    "seconds": "float8",
    "next_at": "float8",
    "polled_at": "float8",
    "changed_at": "float8",
    "polls": "int8",
    "changes": "int8",
    "failures": "int8",
    "note": "text",
    "fingerprint": "bytea",
    "etag": "text",
    "last_modified": "text",
    "digest": "bytea",
    "reading": "bytea",
}


def jar_of(watch_id: int) -> str:
    """The cookie jar of a watch that signs in. It has its own, because a session is as good as the credentials."""
    return f"{SIGNED}watch {watch_id}"


def get(db: Session, ids: Collection[int]) -> dict[int, Watch]:
    sql = f"SELECT {_COLUMNS} FROM watches WHERE id = batch.id"
    rows = db.each(sql, "id int", [(watch_id,) for watch_id in ids])
    return {watch.id: watch for watch in map(Watch._make, rows)}


def owners_of(db: Session, rows: Iterable[UrlRow]) -> dict[int, Watch]:
    """The watches that these rows of the URL table are fetched for, by id."""
    return get(db, {row.via.owner for row in rows if row.via and row.via.owner})


def named(db: Session, names: Collection[str]) -> dict[str, Watch]:
    sql = f"SELECT {_COLUMNS} FROM watches WHERE name = batch.name"
    rows = db.each(sql, "name text", [(name,) for name in names])
    return {watch.name: watch for watch in map(Watch._make, rows)}


def after(db: Session, name: str, limit: int) -> list[Watch]:
    """The next watches in the order of their names. An empty name comes before all."""
    sql = f"SELECT {_COLUMNS} FROM watches WHERE name > :name ORDER BY name LIMIT :limit"
    return [Watch(*row) for row in db.rows(sql, name=name, limit=limit)]


def exist(db: Session) -> bool:
    return bool(after(db, name="", limit=1))


def of_site(db: Session, site_id: int) -> list[Watch]:
    sql = f"SELECT {_COLUMNS} FROM watches WHERE site_id = :site ORDER BY id"
    return [Watch(*row) for row in db.rows(sql, site=site_id)]


def create(db: Session, watches: Sequence[NewWatch]) -> list[Watch]:
    """Add those whose names are free, and give them."""
    sql = f"""
        INSERT INTO watches (name, target, site_id, seconds, next_at) SELECT * FROM batch WHERE true
        ON CONFLICT DO NOTHING RETURNING {_COLUMNS}"""
    rows = db.bulk(sql, "name text, target text, site int, seconds float8, at float8", watches)
    return [Watch(*row) for row in rows]


def save_target(db: Session, watch: Watch) -> None:
    """Store a watch's new options, and the timing that follows from them."""
    sql = "UPDATE watches SET target = :target, seconds = :seconds, next_at = :at WHERE id = :id"
    db.rows(sql, id=watch.id, target=watch.target, seconds=watch.seconds, at=watch.next_at)


def save(db: Session, watches: Collection[Watch]) -> None:
    """Store what their polls have changed."""
    assignments = ", ".join(f"{name} = batch.{name}" for name in _POLL_COLUMNS)
    typed_columns = ", ".join(f"{name} {sql_type}" for name, sql_type in _POLL_COLUMNS.items())
    rows = sorted(map(attrgetter("id", *_POLL_COLUMNS), watches))
    sql = f"UPDATE watches SET {assignments} FROM batch WHERE watches.id = batch.id"
    db.bulk(sql, f"id int, {typed_columns}", rows)


def content(db: Session, watch: Watch) -> str:
    """The watched text, as it was at the last change."""
    packed = db.value("SELECT content FROM watches WHERE id = :id", id=watch.id)
    return decompress(packed).decode() if packed else ""


def save_contents(db: Session, contents: dict[int, str]) -> None:
    sql = "UPDATE watches SET content = batch.content FROM batch WHERE watches.id = batch.id"
    rows = [(watch_id, compress(text.encode())) for watch_id, text in sorted(contents.items())]
    db.bulk(sql, "id int, content bytea", rows)


def outline(db: Session, watch: Watch) -> bytes | None:
    """What the watch remembers of its whole page, as `Outline.pack` gave it."""
    packed: bytes | None = db.value("SELECT outline FROM watches WHERE id = :id", id=watch.id)
    return packed


def save_outlines(db: Session, outlines: dict[int, bytes]) -> None:
    sql = "UPDATE watches SET outline = batch.outline FROM batch WHERE watches.id = batch.id"
    db.bulk(sql, "id int, outline bytea", sorted(outlines.items()))


def drop_cookies(db: Session, crawl_id: int, watches: Collection[Watch]) -> None:
    sql = "DELETE FROM cookies WHERE crawl_id = :id AND jar IN (SELECT jar FROM batch)"
    db.bulk(sql, "jar text", [(jar_of(watch.id),) for watch in watches], id=crawl_id)


def delete(db: Session, watches: Collection[Watch]) -> None:
    sql = "DELETE FROM watches WHERE id IN (SELECT id FROM batch)"
    db.bulk(sql, "id int", sorted((watch.id,) for watch in watches))
