"""What the table of pages says about changes: which made each version, and which were none after all."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import msgpack

from crawler.core.edits import Revision
from crawler.core.records import UrlId
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS

VersionId = tuple[UrlId, int]

_KEY_COLUMNS = f"{ID_COLUMNS}, version int"
_SAME_URL = "pages.site_id = batch.site_id AND pages.key = batch.key"
_SAME_VERSION = f"{_SAME_URL} AND pages.version = batch.version"
_decoder = msgpack.Decoder(Revision)


class Origin(NamedTuple):
    """When and how a version came to be."""

    run: int
    changed_at: float
    revision: Revision


def origins(db: Session, version_ids: Collection[VersionId]) -> dict[VersionId, Origin]:
    """Of those of these versions that are still stored."""
    sql = f"SELECT site_id, key, version, run, changed_at, revision FROM pages WHERE {_SAME_VERSION}"
    found = {}
    for site_id, key, version, run, changed_at, packed in db.each(sql, _KEY_COLUMNS, _key_rows(version_ids)):
        revision = _decoder.decode(packed) if packed else Revision()
        found[UrlId(site_id, key), version] = Origin(run, changed_at, revision)
    return found


def between(db: Session, spans: Mapping[UrlId, Sequence[int]]) -> dict[UrlId, list[Revision]]:
    """The revisions of each URL's versions, from one number to another."""
    sql = f"""
        SELECT site_id, key, revision
        FROM pages
        WHERE {_SAME_URL} AND version BETWEEN batch.first AND batch.last AND revision IS NOT NULL
    """
    rows = sorted((url_id.site, url_id.key, first, last) for url_id, (first, last) in spans.items())
    found: dict[UrlId, list[Revision]] = {}
    for site_id, key, packed in db.each(sql, f"{ID_COLUMNS}, first int, last int", rows):
        found.setdefault(UrlId(site_id, key), []).append(_decoder.decode(packed))
    return found


def save(db: Session, revisions: Mapping[VersionId, Revision]) -> None:
    sql = f"UPDATE pages SET revision = batch.revision FROM batch WHERE {_SAME_VERSION}"
    rows = [(url_id.site, url_id.key, version, msgpack.encode(each)) for (url_id, version), each in revisions.items()]
    db.bulk(sql, f"{_KEY_COLUMNS}, revision bytea", sorted(rows))


def take_over(db: Session, successors: Mapping[VersionId, Origin]) -> None:
    """Let each of these versions take the place of the one before it, whose origin it is given."""
    sql = f"""
        UPDATE pages
        SET run = batch.run, changed_at = batch.changed_at, revision = batch.revision
        FROM batch
        WHERE {_SAME_VERSION}
    """
    rows = [
        (url_id.site, url_id.key, version, origin.run, origin.changed_at, msgpack.encode(origin.revision))
        for (url_id, version), origin in successors.items()
    ]
    db.bulk(sql, f"{_KEY_COLUMNS}, run int, changed_at float8, revision bytea", sorted(rows))

    sql = "DELETE FROM pages WHERE (site_id, key, version) IN (SELECT * FROM batch)"
    db.bulk(sql, _KEY_COLUMNS, _key_rows([(url_id, version - 1) for url_id, version in successors]))


def set_periods(db: Session, periods: Mapping[VersionId, float]) -> None:
    """Set the interval of each of these versions, and of any that has followed it."""
    sql = f"UPDATE pages SET period = batch.period FROM batch WHERE {_SAME_URL} AND pages.version >= batch.version"
    rows = [(url_id.site, url_id.key, version, period) for (url_id, version), period in periods.items()]
    db.bulk(sql, f"{_KEY_COLUMNS}, period float8", sorted(rows))


def count_compared(db: Session, site_id: int, run: int, since: float) -> dict[str | None, int]:
    """By content type, how many of a site's pages a run has set beside an earlier version since that time."""
    sql = """
        SELECT content_type, count(*)
        FROM pages
        WHERE site_id = :site_id AND until IS NULL AND checked_at >= :since AND (version > 1 OR run < :run)
        GROUP BY content_type
    """
    return dict(db.rows(sql, site_id=site_id, run=run, since=since))


def added_by(db: Session, run: int, url_ids: Collection[UrlId]) -> set[UrlId]:
    """Those of these URLs whose first answers were good pages, and came in that run."""
    sql = f"SELECT site_id, key FROM pages WHERE {_SAME_VERSION} AND run = :run AND (until IS NULL OR until > run)"
    rows = db.each(sql, _KEY_COLUMNS, _key_rows([(url_id, 1) for url_id in url_ids]), run=run)
    return {UrlId(site_id, key) for site_id, key in rows}


def _key_rows(version_ids: Collection[VersionId]) -> list[tuple[int, bytes, int]]:
    return sorted((url_id.site, url_id.key, version) for url_id, version in version_ids)
