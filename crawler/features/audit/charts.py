"""The geometry of a report's bar plots and of its map of a site's sections, for a template to draw as SVG."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawler.features.audit.schema import WAS_FETCHED
from crawler.rules.urls import origin_of

_MAX_BARS = 12
_DEEPEST_BAR = 8
_TIME_BOUNDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5)  # Seconds.
_STATUS_TONES = {"2": "good", "3": "warn"}  # By first digit. Any other is bad.

_MAX_SECTIONS = 60
_MAX_SECTION_DEPTH = 3  # In folders.
_DOMINANT_SHARE = 0.8  # A section with this share of the pages is split by its folders.


class Bar(NamedTuple):
    """A bar of a plot."""

    label: str
    total: int
    share: float  # Of the longest.
    tone: str = ""  # A class of the style sheet.


class Rectangle(NamedTuple):
    """An area of the map, in SVG's units."""

    x: float
    y: float
    width: float
    height: float


class SiteSection(NamedTuple):
    """A host or a folder, with its numbers of pages."""

    name: str
    pages: int
    broken: int


class Tile(NamedTuple):
    """A section's place on the map. Its area is in proportion to its pages."""

    section: SiteSection
    area: Rectangle


MAP_AREA = Rectangle(x=0, y=0, width=1100, height=400)


def bar_plots(db: sqlite3.Connection) -> dict[str, list[Bar]]:
    """The plots of a survey's pages, by title."""
    return {
        "HTTP status": _status_bars(db),
        "Clicks from the start": _depth_bars(db),
        "Response time": _time_bars(db),
    }


def site_map(db: sqlite3.Connection) -> list[Tile]:
    """A treemap of a survey's pages, with the biggest section first."""
    sections = _without_common_host(_sections_of(db))
    sections.sort(key=lambda section: section.pages, reverse=True)
    return list(_lay_out(sections, MAP_AREA)) if sections else []


def _status_bars(db: sqlite3.Connection) -> list[Bar]:
    label = "coalesce(CAST(status AS TEXT), 'no answer')"
    commonest = _bars(db, label=label, where=WAS_FETCHED, order="total DESC")
    return [bar._replace(tone=_STATUS_TONES.get(bar.label[0], "bad")) for bar in sorted(commonest)]


def _depth_bars(db: sqlite3.Connection) -> list[Bar]:
    label = f"""
        CASE WHEN depth >= {_DEEPEST_BAR} THEN '{_DEEPEST_BAR} or more'
        ELSE coalesce(CAST(depth AS TEXT), 'no path') END"""
    return _bars(db, label=label, where=WAS_FETCHED, order="label")


def _time_bars(db: sqlite3.Connection) -> list[Bar]:
    cases = " ".join(f"WHEN seconds < {bound} THEN 'under {bound} s'" for bound in _TIME_BOUNDS)
    return _bars(db, label=f"CASE {cases} ELSE 'longer' END", where="seconds IS NOT NULL", order="min(seconds)")


def _bars(db: sqlite3.Connection, *, label: str, where: str, order: str) -> list[Bar]:
    """Count pages by a label. Each argument is a piece of SQL."""
    sql = f"""
        SELECT {label} AS label, count(*) AS total FROM urls WHERE is_page AND {where}
        GROUP BY label ORDER BY {order} LIMIT {_MAX_BARS}"""
    totals = dict(db.execute(sql))
    longest = max(totals.values(), default=0)
    return [Bar(name, total, share=total / longest) for name, total in totals.items()]


def _sections_of(db: sqlite3.Connection) -> list[SiteSection]:
    """The pages by host, or by their first folder if nearly all are on one host, and so on down."""
    fetched_pages = f"urls WHERE is_page AND {WAS_FETCHED}"
    all_pages, all_broken = db.execute(f"SELECT count(*), count(problem) FROM {fetched_pages}").fetchone()
    if not all_pages:
        return []

    db.create_function("section", 2, _section_name, deterministic=True)
    sql = f"""
        SELECT section(url, :depth) AS name, count(*) AS pages, count(problem) FROM {fetched_pages}
        GROUP BY name ORDER BY pages DESC, name LIMIT {_MAX_SECTIONS}"""
    sections: list[SiteSection] = []
    for depth in range(_MAX_SECTION_DEPTH + 1):
        at_depth = [SiteSection(*row) for row in db.execute(sql, {"depth": depth})]
        if len(at_depth) > len(sections):
            sections = at_depth
        if at_depth[0].pages < _DOMINANT_SHARE * all_pages:
            break

    other_pages = all_pages - sum(section.pages for section in sections)
    other_broken = all_broken - sum(section.broken for section in sections)
    if other_pages:
        sections.append(SiteSection("the rest", other_pages, other_broken))
    return sections


def _section_name(url: str, depth: int) -> str:
    """The URL's host and its first `depth` folders, such as "example.org/docs/"."""
    origin = origin_of(url)
    host = origin.partition("://")[2]
    path = url[len(origin) + 1 :].partition("?")[0]
    folders = path.split("/")[:-1]
    name = "/".join([host, *folders[:depth]]) + "/"
    readable = unquote(name)
    return readable if readable.isprintable() else name


def _without_common_host(sections: list[SiteSection]) -> list[SiteSection]:
    hosts = {section.name.partition("/")[0] for section in sections if "/" in section.name}
    if len(hosts) != 1:
        return sections
    (host,) = hosts
    return [section._replace(name=section.name.removeprefix(host)) for section in sections]


def _lay_out(sections: Sequence[SiteSection], area: Rectangle) -> Iterator[Tile]:
    """Halve the pages and the longer side, again and again, which keeps the tiles near to square."""
    if len(sections) == 1:
        yield Tile(sections[0], Rectangle(*(round(measure, 1) for measure in area)))
        return

    all_pages = sum(section.pages for section in sections)
    cut = 1
    pages_before_cut = sections[0].pages
    while cut < len(sections) - 1 and pages_before_cut + sections[cut].pages <= all_pages / 2:
        pages_before_cut += sections[cut].pages
        cut += 1

    first, second = _split(area, share=pages_before_cut / all_pages)
    yield from _lay_out(sections[:cut], first)
    yield from _lay_out(sections[cut:], second)


def _split(area: Rectangle, *, share: float) -> tuple[Rectangle, Rectangle]:
    """Cut across the longer side, so that the first part has this share of the area."""
    if area.width >= area.height:
        width = area.width * share
        return area._replace(width=width), area._replace(x=area.x + width, width=area.width - width)
    height = area.height * share
    return area._replace(height=height), area._replace(y=area.y + height, height=area.height - height)
