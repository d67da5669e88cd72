"""Sites. A site is one crawl's queue for one origin."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Struct, msgpack

from crawler.core.notes import Note, read_note
from crawler.core.records import SeedPage
from crawler.core.states import Seeded
from crawler.models.batch_table import one_column
from crawler.models.conditions import IS_RUNNING
from crawler.models.session import Row, Session
from crawler.rules.site_health import SiteHealth
from crawler.rules.urls import host_of

_MOST_GIVEN_UP = 100  # Sites that are listed at once.


class Site(Struct, frozen=True):
    """A row of the table `sites`, where its columns are explained. Its robots.txt is read apart, being large."""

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


class SeedSites(Struct, frozen=True):
    """How the sites on which a run's seeds ended up have fared."""

    total: int
    good: int  # They gave a page, and were not given up.
    given_up: int


class WallCount(NamedTuple):
    """How often a wall has stood in for a site's pages, in this run."""

    site_id: int
    walls: int
    pages_asked: int


_COLUMNS = ", ".join(f"sites.{name}" for name in Site.__struct_fields__)


def _site_from(row: Row) -> Site:
    fields = dict(zip(Site.__struct_fields__, row, strict=True))
    fields["blocked"] = read_note(fields["blocked"])
    return Site(**fields)


def find(db: Session, crawl_id: int, origins: Collection[str]) -> dict[str, int]:
    """The site id of each of these origins that the crawl knows."""
    sql = """
        SELECT origin, id
        FROM sites
        WHERE crawl_id = :crawl_id AND origin = batch.origin
    """
    return dict(db.each(sql, "origin text", one_column(origins), crawl_id=crawl_id))


def create(db: Session, crawl_id: int, grants: Mapping[str, str | None]) -> dict[str, int]:
    """Add the sites and hosts that are new, and give every origin's site id. `grants` has their address grants."""
    sql = """
        INSERT INTO hosts (name)
        SELECT name FROM batch WHERE true
        ON CONFLICT DO NOTHING
    """
    host_names = {host_of(origin) for origin in grants}
    db.bulk(sql, "name text", one_column(sorted(host_names)))

    sql = """
        INSERT INTO sites (crawl_id, origin, host_id, address_grant)
        SELECT :crawl_id, origin, (SELECT id FROM hosts WHERE name = batch.host), address FROM batch WHERE true
        ON CONFLICT DO NOTHING
    """
    rows = [(origin, host_of(origin), grants[origin]) for origin in sorted(grants)]
    db.bulk(sql, "origin text, host text, address text", rows, crawl_id=crawl_id)
    return find(db, crawl_id, grants)


def get(db: Session, ids: Collection[int]) -> dict[int, Site]:
    """Those of these sites that exist, by their ids."""
    rows = db.each(f"SELECT {_COLUMNS} FROM sites WHERE id = batch.id", "id int", one_column(ids))
    return {site.id: site for site in map(_site_from, rows)}


def at(db: Session, crawl_id: int, origin: str) -> Site | None:
    """The crawl's site at this origin, if it knows one."""
    matches = get(db, find(db, crawl_id, [origin]).values())
    return next(iter(matches.values()), None)


def running_on(db: Session, host_ids: Collection[int]) -> list[Site]:
    """The sites on these hosts, of every crawl that is running."""
    # Not EXISTS, for which Postgres may compare every site with every running run.
    sql = f"""
        SELECT {_COLUMNS}
        FROM sites
        WHERE host_id = batch.id
            AND (SELECT 1 FROM runs WHERE {IS_RUNNING} AND runs.crawl_id = sites.crawl_id LIMIT 1) IS NOT NULL
    """
    return [_site_from(row) for row in db.each(sql, "id int", one_column(host_ids))]


def given_up(db: Session, crawl_id: int) -> dict[int, str]:
    """Some of the sites that a crawl has given up: a sentence that says why, by site id."""
    sql = f"""
        SELECT id, blocked
        FROM sites
        WHERE crawl_id = :crawl_id AND blocked IS NOT NULL
        LIMIT {_MOST_GIVEN_UP}
    """
    return {site_id: str(read_note(blocked)) for site_id, blocked in db.rows(sql, crawl_id=crawl_id)}


def with_catch_all(db: Session, crawl_id: int) -> dict[int, str]:
    """The origins of the sites that are known to answer any path with one page, by id."""
    sql = "SELECT id, origin FROM sites WHERE crawl_id = :crawl_id AND catch_all IS NOT NULL"
    return dict(db.rows(sql, crawl_id=crawl_id))


def with_pages(db: Session, crawl_id: int, limit: int) -> list[str]:
    """The origins of some of the sites of which a crawl has pages now."""
    sql = """
        SELECT origin
        FROM sites
        WHERE crawl_id = :crawl_id AND (SELECT 1 FROM pages WHERE site_id = sites.id AND until IS NULL LIMIT 1) = 1
        ORDER BY origin
        LIMIT :limit
    """
    return [origin for (origin,) in db.rows(sql, crawl_id=crawl_id, limit=limit)]


def seeded(db: Session, crawl_id: int, limit: int) -> list[Site]:
    """The first of the sites on which seeds are, or have ended up. Those where a seed gave a page come first."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM sites
        WHERE crawl_id = :crawl_id AND seeded > :not_seeded
        ORDER BY seed_page IS NULL, id
        LIMIT :limit
    """
    return [_site_from(row) for row in db.rows(sql, crawl_id=crawl_id, not_seeded=Seeded.NO.value, limit=limit)]


def robots(db: Session, site_id: int) -> bytes:
    """A site's robots.txt, which is empty if none has been read."""
    return db.value("SELECT robots FROM sites WHERE id = :id", id=site_id) or b""


def mark_seeded(db: Session, marks: Mapping[int, tuple[Seeded, str | None]]) -> None:
    """Record how each site stands to the seeds, and the URL that redirected to it. `seeded` only ever rises."""
    sql = """
        UPDATE sites
        SET seeded = batch.seeded, moved_from = batch.moved_from
        FROM batch
        WHERE sites.id = batch.id AND sites.seeded < batch.seeded
    """
    rows = [(site_id, seeded.value, moved_from) for site_id, (seeded, moved_from) in sorted(marks.items())]
    db.bulk(sql, "id int, seeded int, moved_from text", rows)


def grant_address(db: Session, site_id: int, address: str) -> None:
    """Let a site be at this private address, unless it has a grant already."""
    sql = "UPDATE sites SET address_grant = :address WHERE id = :id AND address_grant IS NULL"
    db.execute(sql, id=site_id, address=address)


def lock(db: Session, ids: Collection[int]) -> None:
    """Lock these sites, in the order of their ids. On SQLite, a writer has the whole database already."""
    if db.postgres:
        db.each("SELECT 1 FROM sites WHERE id = batch.id FOR UPDATE", "id int", one_column(sorted(ids)))


def of_seeds(db: Session, crawl_id: int) -> SeedSites:
    """Count the sites on which the latest run's seeds ended up."""
    sql = """
        SELECT count(*), count(CASE WHEN good_seeds > 0 AND blocked IS NULL THEN 1 END), count(blocked)
        FROM sites
        WHERE crawl_id = :crawl_id AND seeds > 0
    """
    (row,) = db.rows(sql, crawl_id=crawl_id)
    return SeedSites(*row)


def with_walls(db: Session, crawl_id: int) -> list[WallCount]:
    """The sites on which the latest run has met a wall."""
    sql = """
        SELECT id, walls, spent
        FROM sites
        WHERE crawl_id = :crawl_id AND walls > 0
    """
    return [WallCount(*row) for row in db.rows(sql, crawl_id=crawl_id)]


def never_reached(db: Session, crawl_id: int) -> list[Site]:
    """The seeds' sites that were given up before any seed gave a page."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM sites
        WHERE crawl_id = :crawl_id AND blocked IS NOT NULL AND seeds > 0 AND good_seeds = 0
    """
    return [_site_from(row) for row in db.rows(sql, crawl_id=crawl_id)]


def count_render(db: Session, site_id: int, *, has_helped: bool) -> None:
    """Count a page that a browser was tried on, and whether it found more there."""
    sql = """
        UPDATE sites
        SET renders = renders + 1, helped = helped + :helped
        WHERE id = :id
    """
    db.execute(sql, id=site_id, helped=int(has_helped))


def reset(db: Session, crawl_id: int) -> None:
    """Clear all that a crawl's sites hold for one run only, before a new one."""
    sql = """
        UPDATE sites
        SET due = NULL, spent = 0, robots_asked_at = NULL, robots_read_at = NULL, catch_all = NULL,
            health = NULL, blocked = NULL, seeds = 0, good_seeds = 0, walls = 0
        WHERE crawl_id = :crawl_id
    """
    db.execute(sql, crawl_id=crawl_id)


def unblock(db: Session, crawl_id: int) -> None:
    """Make the sites that were given up due now, and forget their trouble."""
    sql = """
        UPDATE sites
        SET blocked = NULL, health = NULL, due = :now
        WHERE crawl_id = :crawl_id AND blocked IS NOT NULL
    """
    db.execute(sql, crawl_id=crawl_id, now=db.now)


def stop_awaiting_robots(db: Session, crawl_id: int) -> None:
    """Make the sites that wait for their robots.txt due now, as if it had not been asked for."""
    sql = """
        UPDATE sites
        SET robots_asked_at = NULL, due = :now
        WHERE crawl_id = :crawl_id AND robots_asked_at IS NOT NULL AND robots_read_at IS NULL
    """
    db.execute(sql, crawl_id=crawl_id, now=db.now)
