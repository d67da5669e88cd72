"""The geometry of a report's bar plots and of its map of a site's sections, for a template to draw as SVG."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawler.rules.urls import origin_of

WIDTH, HEIGHT = 1100, 400
_SECONDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5)
_DEEPEST, _MOST_SECTIONS = 8, 60


class Bar(NamedTuple):
    label: str
    total: int
    share: float  # Of the longest.
    tone: str


class Tile(NamedTuple):
    name: str
    pages: int
    broken: int
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


def bars(db: sqlite3.Connection) -> dict[str, list[Bar]]:
    def counted(label: str, where: str, order: str) -> list[tuple[str, int]]:
        sql = f"SELECT {label}, count(*) FROM urls WHERE is_page AND {where} GROUP BY 1 ORDER BY {order} LIMIT 12"
        return db.execute(sql).fetchall()

    answered = "state IN ('done', 'failed')"
    statuses = counted("coalesce(CAST(status AS TEXT), 'no answer')", answered, "2 DESC")
    deep = f"CASE WHEN depth >= {_DEEPEST} THEN '{_DEEPEST} or more' ELSE coalesce(CAST(depth AS TEXT), 'no path') END"
    times = " ".join(f"WHEN seconds < {most} THEN 'under {most} s'" for most in _SECONDS)
    tones = {"2": "good", "3": "warn"}
    return {
        "HTTP status": _scaled([(label, count, tones.get(label[0], "bad")) for label, count in sorted(statuses)]),
        "Clicks from the start": _scaled([(*each, "") for each in counted(deep, answered, "1")]),
        "Response time": _scaled(
            [(*each, "") for each in counted(f"CASE {times} ELSE 'longer' END", "seconds IS NOT NULL", "min(seconds)")]
        ),
    }


def _scaled(counts: list[tuple[str, int, str]]) -> list[Bar]:
    return [Bar(label, count, count / max(each[1] for each in counts), tone) for label, count, tone in counts]


def sections(db: sqlite3.Connection) -> list[Tile]:
    """By host, or by the first folder, or the next if nearly all lies in one."""
    db.create_function("section", 2, _section, deterministic=True)
    sql = """
        SELECT section(url, ?), count(*), count(problem) FROM urls WHERE is_page AND state IN ('done', 'failed')
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"""
    _, total, broken = db.execute(sql, [-1, 1]).fetchone() or ("", 0, 0)
    tiles: list[Tile] = []
    for depth in range(4):
        found = [Tile(*each) for each in db.execute(sql, [depth, _MOST_SECTIONS])]
        tiles = found if len(found) > len(tiles) else tiles
        if not found or found[0].pages < 0.8 * total:
            break
    if rest := total - sum(tile.pages for tile in tiles):
        tiles.append(Tile("the rest", rest, broken - sum(tile.broken for tile in tiles)))
    if len(hosts := {tile.name.partition("/")[0] for tile in tiles if "/" in tile.name}) == 1:
        tiles = [tile._replace(name=tile.name.removeprefix(next(iter(hosts)))) for tile in tiles]
    return list(_laid_out(sorted(tiles, key=lambda tile: -tile.pages), 0, 0, WIDTH, HEIGHT))


def _section(url: str, depth: int) -> str:
    origin = origin_of(url)
    folders = url[len(origin) + 1 :].partition("?")[0].split("/")[:-1]
    name = "/".join([origin.partition("://")[2], *folders[:depth], ""]) if depth >= 0 else ""
    return plain if (plain := unquote(name)).isprintable() else name


def _laid_out(tiles: Sequence[Tile], x: float, y: float, width: float, height: float) -> Iterator[Tile]:
    """Halve the pages and the longer side, again and again, which keeps the tiles near to square."""
    if len(tiles) < 2:
        yield from (
            tile._replace(x=round(x, 1), y=round(y, 1), width=round(width, 1), height=round(height, 1))
            for tile in tiles
        )
        return
    total, cut, before = sum(tile.pages for tile in tiles), 1, tiles[0].pages
    while cut < len(tiles) - 1 and before + tiles[cut].pages <= total / 2:
        cut, before = cut + 1, before + tiles[cut].pages
    across, down = (width * before / total, 0.0) if width >= height else (0.0, height * before / total)
    yield from _laid_out(tiles[:cut], x, y, across or width, down or height)
    yield from _laid_out(tiles[cut:], x + across, y + down, width - across, height - down)
