"""The URL table's batch verbs: insert, read, pick what is due, and move from one state to another."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import msgpack

from crawler.core.records import UrlId, UrlRow, Via
from crawler.core.states import HELD, Kind, State
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

_TYPED = """
    site_id int, key bytea, url text, kind int, state int, run int, due float8, reason text, status int, depth int,
    parent_site int, parent_key bytea, staleness int, via bytea, attempts int, spared int, losses int"""
_NAMES = [column.split()[0] for column in _TYPED.split(",")]
COLUMNS = ", ".join(f"urls.{name}" for name in _NAMES)
REF = "site_id int, key bytea"
_SAME = "urls.site_id = batch.site_id AND urls.key = batch.key"
_KINDS, _STATES = list(Kind), list(State)
_LAST = 0.999  # URLs that go last have a due time within a depth level.
_via = msgpack.Decoder(Via)


def row_from(values: tuple[Any, ...]) -> UrlRow:
    site, key, url, kind, state, run, due, reason, status, depth, parent_site, parent_key, staleness, via, *tries = (
        values
    )
    return UrlRow(
        UrlId(site, key),
        url,
        _KINDS[kind],
        _STATES[state],
        run,
        due,
        reason,
        status,
        depth,
        UrlId(parent_site or site, parent_key) if parent_key else None,
        staleness,
        _via.decode(via) if via else None,
        tries[0],
        tries[1] or 0,
        tries[2] or 0,
    )


def _values(row: UrlRow) -> tuple[Any, ...]:
    """The usual parent's site, `spared` and `losses` are stored as NULL, which saves 8 bytes of every row."""
    parent = row.parent
    return (
        row.url_id.site,
        row.url_id.key,
        row.url,
        int(row.kind),
        int(row.state),
        row.run,
        row.due,
        row.reason,
        row.status,
        row.depth,
        parent.site if parent and parent.site != row.url_id.site else None,
        parent.key if parent else None,
        row.staleness,
        msgpack.encode(row.via) if row.via else None,
        row.attempts,
        row.spared or None,
        row.losses or None,
    )


def pairs(url_ids: Iterable[UrlId]) -> list[tuple[int, bytes]]:
    return sorted((url_id.site, url_id.key) for url_id in url_ids)


def insert(transaction: RunTransaction, rows: Mapping[UrlId, UrlRow]) -> set[UrlId]:
    """Add the URLs that are new, and give those that were known. The unique key decides."""
    sql = f"""
        INSERT INTO urls ({", ".join(_NAMES)}) SELECT * FROM batch WHERE true
        ON CONFLICT DO NOTHING RETURNING site_id, key"""
    known = set(rows)
    for site, key in transaction.db.bulk(sql, _TYPED, sorted(map(_values, rows.values()))):
        known.remove(url_id := UrlId(site, key))
        transaction.moved(None, rows[url_id])
    return known


def read(db: Session, url_ids: Collection[UrlId]) -> list[UrlRow]:
    sql = f"SELECT {COLUMNS} FROM batch CROSS JOIN urls WHERE {_SAME}"
    return [row_from(values) for values in db.bulk(sql, REF, pairs(url_ids))]


def awaiting_parse(db: Session, rows: Collection[UrlRow]) -> dict[tuple[UrlId, int], int | None]:
    """The depth of each of these URLs that is `fetched`, by its key and token."""
    sql = f"SELECT urls.site_id, urls.key, attempts, depth, state FROM batch CROSS JOIN urls WHERE {_SAME}"
    found = db.bulk(sql, REF, pairs(row.url_id for row in rows))
    return {(UrlId(site, key), token): depth for site, key, token, depth, state in found if state == State.FETCHED}


def has_all(db: Session, url_ids: Collection[UrlId], run: int) -> bool:
    """Whether that run, or a later one, has reached each of these URLs."""
    sql = f"SELECT count(*) FROM batch CROSS JOIN urls WHERE {_SAME} AND urls.run >= :run"
    return sum(count for (count,) in db.bulk(sql, REF, pairs(url_ids), run=run)) == len(url_ids)


def lock(db: Session, url_ids: Collection[UrlId]) -> None:
    if db.postgres:
        db.each(f"SELECT 1 FROM urls WHERE {_SAME} FOR UPDATE", REF, pairs(url_ids))


def due(db: Session, wants: Mapping[int, int], *, pages: bool, level: int = 0) -> list[UrlRow]:
    """Up to the wanted number from each site, in the order they fell due. The caller holds the sites' hosts.

    Gives either robots.txt rows, or with `pages` the pages and sitemaps, which must wait for them.
    """
    rows: list[UrlRow] = []
    left = dict(wants)
    sql = f"""
        SELECT {COLUMNS} FROM urls WHERE state = 0 AND kind {"!=" if pages else "="} 1 AND site_id = batch.id
        AND due >= :low AND due <= :high ORDER BY due LIMIT batch.want"""
    for low, high in [(0, db.now), (HELD, HELD + level + _LAST)] if pages else [(0, db.now)]:
        for values in db.each(
            sql, "id int, want int", [item for item in left.items() if item[1] > 0], low=low, high=high
        ):
            rows.append(row_from(values))
            left[values[0]] -= 1
    return rows


def waiting(db: Session, site_ids: Collection[int], *, robots: bool = False) -> list[UrlRow]:
    """All that is queued on these sites, whenever it is due."""
    sql = f"SELECT {COLUMNS} FROM urls WHERE state = 0 AND kind {'=' if robots else '!='} 1 AND site_id = batch.id"
    return [row_from(values) for values in db.each(sql, "id int", [(each,) for each in site_ids])]


def move(
    transaction: RunTransaction, changes: Iterable[tuple[UrlRow, UrlRow]], lease: int | None = None
) -> dict[UrlId, int | None]:
    """Change each URL's state, unless its state or token has changed since `before` was read.

    Gives the URLs that were moved, each with its depth, which a link may have changed meanwhile.
    """
    by_ref = {before.url_id: (before, after) for before, after in changes}
    sql = f"""
        UPDATE urls SET state = batch.state, due = batch.due, reason = batch.reason, status = batch.status,
            attempts = batch.attempts, spared = batch.spared, losses = batch.losses,
            lease_id = CASE WHEN batch.state = 1 THEN CAST(:lease AS bigint) END
        FROM batch WHERE {_SAME} AND urls.state + 0 = batch.was AND urls.attempts = batch.token AND urls.run = batch.run
        RETURNING urls.site_id, urls.key, urls.depth"""
    columns = f"""
        {REF}, run int, was int,
        token int, state int, due float8, reason text, status int, attempts int, spared int, losses int
    """
    rows = [
        (
            *(
                url_id.site,
                url_id.key,
                transaction.run.number,
                int(before.state),
                before.attempts,
                int(after.state),
                after.due,
            ),
            *(after.reason, after.status, after.attempts, after.spared or None, after.losses or None),
        )
        for url_id, (before, after) in by_ref.items()
    ]
    moved = {}
    for site, key, depth in transaction.db.bulk(sql, columns, sorted(rows), lease=lease):
        moved[url_id := UrlId(site, key)] = depth
        transaction.moved(*by_ref[url_id])
    return moved


def drop_done(db: Session, url_ids: Collection[UrlId]) -> None:
    """Not for pages, which the run counts."""
    sql = "DELETE FROM urls WHERE (site_id, key) IN (SELECT site_id, key FROM batch) AND state + 0 = :done"
    db.bulk(sql, REF, pairs(url_ids), done=State.DONE.value)


def overwrite(transaction: RunTransaction, changes: Collection[tuple[UrlRow, UrlRow]]) -> None:
    """Replace whole rows, which the caller has locked."""
    sql = f"UPDATE urls SET {', '.join(f'{name} = batch.{name}' for name in _NAMES[2:])} FROM batch WHERE {_SAME}"
    transaction.db.bulk(sql, _TYPED, [_values(after) for _, after in changes])
    for before, after in changes:
        transaction.moved(before, after)


def leased(db: Session, lease: int) -> dict[int, list[UrlRow]]:
    """The URLs held under a lease, by crawl."""
    sql = f"""
        SELECT (SELECT crawl_id FROM sites WHERE id = site_id), {COLUMNS} FROM urls
        WHERE state = 1 AND lease_id = :lease"""
    by_crawl: dict[int, list[UrlRow]] = {}
    for values in db.rows(sql, lease=lease):
        by_crawl.setdefault(values[0], []).append(row_from(values[1:]))
    return by_crawl
