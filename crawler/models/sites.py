"""Sites: one crawl's queue for one origin."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct, msgpack

from crawler.core.notes import Note, read_note, stored
from crawler.core.records import SeedPage
from crawler.core.states import HELD, Seeded
from crawler.models.session import Session
from crawler.rules.site_health import SiteHealth
from crawler.rules.urls import host_of

_TYPES = {
    "health": "bytea",
    "blocked": "text",
    "robots": "bytea",
    "robots_asked_at": "float8",
    "robots_read_at": "float8",
    "catch_all": "bytea",
    "seed_page": "bytea",
}


class Outcomes(Struct):
    """What one transaction adds to a site's counters."""

    seeds: int = 0
    good_seeds: int = 0
    walls: int = 0


class SeedSites(Struct, frozen=True):
    """How the sites on which a run's seeds ended up have fared."""

    total: int
    good: int  # They gave a page, and were not given up.
    given_up: int


class Site(Struct, frozen=True):
    id: int
    crawl_id: int
    origin: str
    host_id: int
    due: float | None
    seeded: int
    address_grant: str | None
    spent: int
    robots_asked_at: float | None
    robots_read_at: float | None
    catch_all: bytes | None
    health: bytes | None
    blocked: Note | None
    renders: int
    helped: int
    seed_page: bytes | None
    compared: bool
    twin_of: str | None

    def read_seed_page(self) -> SeedPage | None:
        return msgpack.decode(self.seed_page, type=SeedPage) if self.seed_page else None

    def read_health(self) -> SiteHealth:
        health = msgpack.decode(self.health, type=SiteHealth) if self.health else SiteHealth()
        health.blocked = self.blocked  # It has a column of its own.
        return health


_COLUMNS = ", ".join(f"sites.{name}" for name in Site.__struct_fields__)


def _site_from(row: tuple[Any, ...]) -> Site:
    fields = dict(zip(Site.__struct_fields__, row, strict=True))
    fields["blocked"] = read_note(fields["blocked"])
    return Site(**fields)


def find(db: Session, crawl_id: int, origins: Collection[str]) -> dict[str, int]:
    sql = "SELECT origin, id FROM sites WHERE crawl_id = :id AND origin = batch.origin"
    return dict(db.each(sql, "origin text", [(origin,) for origin in origins], id=crawl_id))


def create(db: Session, crawl_id: int, grants: Mapping[str, str | None]) -> dict[str, int]:
    """The ids of these origins, each made with its address grant if it is new."""
    sql = "INSERT INTO hosts (name) SELECT name FROM batch WHERE true ON CONFLICT DO NOTHING"
    db.bulk(sql, "name text", sorted({(host_of(origin),) for origin in grants}))
    sql = """
        INSERT INTO sites (crawl_id, origin, host_id, address_grant)
        SELECT :id, origin, (SELECT id FROM hosts WHERE name = batch.host), address FROM batch WHERE true
        ON CONFLICT DO NOTHING"""
    rows = [(origin, host_of(origin), grants[origin]) for origin in sorted(grants)]
    db.bulk(sql, "origin text, host text, address text", rows, id=crawl_id)
    return find(db, crawl_id, grants)


def get(db: Session, ids: Collection[int]) -> dict[int, Site]:
    rows = db.each(f"SELECT {_COLUMNS} FROM sites WHERE id = batch.id", "id int", [(each,) for each in ids])
    return {row[0]: _site_from(row) for row in rows}


def running_on(db: Session, host_ids: Collection[int]) -> list[Site]:
    """The sites on these hosts, of every crawl that is running."""
    sql = f"""
        SELECT {_COLUMNS} FROM sites WHERE host_id = batch.id
        AND EXISTS (SELECT 1 FROM runs WHERE state = 'running' AND runs.crawl_id = sites.crawl_id)"""
    return [_site_from(row) for row in db.each(sql, "id int", [(each,) for each in host_ids])]


def given_up(db: Session, crawl_id: int) -> dict[int, str]:
    """Some of them, each with a sentence that says why."""
    rows = db.rows("SELECT id, blocked FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL LIMIT 100", id=crawl_id)
    return {site_id: str(read_note(blocked)) for site_id, blocked in rows}


def robots(db: Session, site_id: int) -> bytes:
    return db.value("SELECT robots FROM sites WHERE id = :id", id=site_id) or b""


def mark_seeded(db: Session, marks: Mapping[int, tuple[Seeded, str | None]]) -> None:
    """Raise each site's standing, and note the URL that redirected to it."""
    sql = """
        UPDATE sites SET seeded = batch.seeded, moved_from = batch.source FROM batch
        WHERE sites.id = batch.id AND sites.seeded < batch.seeded"""
    rows = [(site, seeded.value, source) for site, (seeded, source) in sorted(marks.items())]
    db.bulk(sql, "id int, seeded int, source text", rows)


def lock(db: Session, ids: Collection[int]) -> None:
    if db.postgres:
        db.each("SELECT 1 FROM sites WHERE id = batch.id FOR UPDATE", "id int", [(each,) for each in sorted(ids)])


def edit(db: Session, column: str, values: Mapping[int, Any]) -> None:
    if column == "blocked":
        values = {site_id: stored(note) for site_id, note in values.items()}
    sql = f"UPDATE sites SET {column} = batch.value FROM batch WHERE sites.id = batch.id"
    db.bulk(sql, f"id int, value {_TYPES[column]}", list(values.items()))


def schedule(db: Session, spent: Mapping[int, int], level: int) -> None:
    """Work out when each site is next due, and add to the pages that it has had.

    The rows are locked already, in a statement of its own, so this one sees the URLs of whoever held them before.
    """
    pages = "SELECT min(due) FROM urls WHERE state = 0 AND kind != 1 AND site_id = sites.id"
    sql = f"""
        SELECT sites.id, blocked, robots_asked_at IS NOT NULL AND robots_read_at IS NULL, last_start, not_before,
            (SELECT min(due) FROM urls WHERE state = 0 AND kind = 1 AND site_id = sites.id),
            ({pages}), ({pages} AND due >= {HELD})
        FROM sites JOIN hosts ON hosts.id = sites.host_id WHERE sites.id = batch.id"""
    rows = []
    for site, blocked, awaits_robots, last_start, not_before, robots_due, page, held in db.each(
        sql, "id int", [(each,) for each in spent]
    ):
        if held is not None and held < HELD + level + 1:
            held = db.now
        dues = [due for due in ((robots_due,) if awaits_robots else (robots_due, page, held)) if due is not None]
        # A host that was asked lately goes to the back of the line.
        rows.append((site, None if blocked or not dues else max(min(dues), last_start, not_before), spent[site]))
    sql = "UPDATE sites SET due = batch.due, spent = spent + batch.more FROM batch WHERE sites.id = batch.id"
    db.bulk(sql, "id int, due float8, more int", rows)


def count_outcomes(db: Session, outcomes: Mapping[int, Outcomes]) -> None:
    """The caller has locked the sites."""
    sql = """
        UPDATE sites SET seeds = sites.seeds + batch.seeds, good_seeds = sites.good_seeds + batch.good_seeds,
            walls = sites.walls + batch.walls
        FROM batch WHERE sites.id = batch.id"""
    rows = [(site, each.seeds, each.good_seeds, each.walls) for site, each in outcomes.items()]
    db.bulk(sql, "id int, seeds int, good_seeds int, walls int", rows)


def of_seeds(db: Session, crawl_id: int) -> SeedSites:
    sql = """
        SELECT count(*), count(CASE WHEN good_seeds > 0 AND blocked IS NULL THEN 1 END), count(blocked)
        FROM sites WHERE crawl_id = :id AND seeds > 0"""
    return SeedSites(*db.rows(sql, id=crawl_id)[0])


def with_walls(db: Session, crawl_id: int) -> list[tuple[int, int, int]]:
    """Each one's id, its walls, and all the pages that it was asked for."""
    return db.rows("SELECT id, walls, spent FROM sites WHERE crawl_id = :id AND walls > 0", id=crawl_id)


def never_reached(db: Session, crawl_id: int) -> list[Site]:
    """The seeds' sites that were given up before any seed gave a page."""
    sql = f"SELECT {_COLUMNS} FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL AND seeds > 0 AND good_seeds = 0"
    return [_site_from(row) for row in db.rows(sql, id=crawl_id)]


def count_render(db: Session, site_id: int, *, has_helped: bool) -> None:
    sql = "UPDATE sites SET renders = renders + 1, helped = helped + :helped WHERE id = :id"
    db.rows(sql, id=site_id, helped=int(has_helped))


def reset(db: Session, crawl_id: int) -> None:
    """For a new run."""
    sql = """
        UPDATE sites SET due = NULL, spent = 0, robots_asked_at = NULL, robots_read_at = NULL, catch_all = NULL,
            health = NULL, blocked = NULL, seeds = 0, good_seeds = 0, walls = 0
        WHERE crawl_id = :id"""
    db.rows(sql, id=crawl_id)


def unblock(db: Session, crawl_id: int) -> None:
    sql = "UPDATE sites SET blocked = NULL, health = NULL, due = :now WHERE crawl_id = :id AND blocked IS NOT NULL"
    db.rows(sql, id=crawl_id, now=db.now)


def stop_awaiting_robots(db: Session, crawl_id: int) -> None:
    sql = """
        UPDATE sites SET robots_asked_at = NULL, due = :now
        WHERE crawl_id = :id AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL"""
    db.rows(sql, id=crawl_id, now=db.now)
