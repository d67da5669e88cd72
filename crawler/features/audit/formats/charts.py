"""The geometry of a report's bar plots and of its map of a site's sections, for a template to draw as SVG."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawler.features.audit.schema import IS_GOOD_PAGE
from crawler.rules.urls import origin_of

_MAX_BARS = 12
_DEEPEST_BAR = 8
_TIME_BOUNDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5)  # Seconds.

_MAX_SECTIONS = 60
_MAX_SECTION_DEPTH = 3  # In folders.
_DOMINANT_SHARE = 0.8  # A section with this share of the pages is split by its folders.

_STATUS_TOTALS = """
    SELECT label, count(*) AS total, tone FROM (
        SELECT CAST(status AS TEXT) AS label, CASE WHEN is_good THEN 'good' ELSE 'warn' END AS tone FROM urls
        WHERE is_page AND (is_good OR (redirect_to IS NOT NULL AND problem IS NULL))
        UNION ALL
        SELECT
            CASE
                WHEN status >= 400 THEN CAST(status AS TEXT)
                WHEN status IS NULL AND problem = 'error' THEN 'no answer'
                ELSE replace(problem, '_', ' ')
            END,
            'bad'
        FROM broken_links)
    GROUP BY label, tone
    ORDER BY tone = 'bad', total DESC, label"""

# A broken link to a host that has no pages is in no section.
_SECTIONS = f"""
    SELECT section(url, :depth) AS name, sum(is_page) AS pages, sum(NOT is_page) AS broken FROM (
        SELECT url, TRUE AS is_page FROM urls WHERE {IS_GOOD_PAGE}
        UNION ALL
        SELECT url, FALSE FROM broken_links WHERE host IN (SELECT host FROM urls WHERE {IS_GOOD_PAGE}))
    GROUP BY name
    ORDER BY pages DESC, broken DESC, name
    LIMIT {_MAX_SECTIONS}"""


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
    """A host or a folder, with its numbers of good pages and of broken links."""

    name: str
    pages: int
    broken: int

    @property
    def size(self) -> int:
        return self.pages + self.broken


class Tile(NamedTuple):
    """A section's place on the map. Its area is in proportion to its size."""

    section: SiteSection
    area: Rectangle


MAP_AREA = Rectangle(x=0, y=0, width=1100, height=400)


def bar_plots(db: sqlite3.Connection) -> dict[str, list[Bar]]:
    """The plots of a survey's good pages, by title. The first also has its redirects and its broken links."""
    return {
        "HTTP status": _status_bars(db) if _has_broken_links(db) else [],
        "Clicks from the start": _depth_bars(db),
        "Response time": _time_bars(db),
    }


def site_map(db: sqlite3.Connection) -> list[Tile]:
    """A treemap of a survey's good pages and broken links, with the biggest section first."""
    if not _has_broken_links(db):
        return []
    sections = _without_common_host(_sections_of(db))
    sections.sort(key=lambda section: section.size, reverse=True)
    return list(_lay_out(sections, MAP_AREA)) if sections else []


def _has_broken_links(db: sqlite3.Connection) -> bool:
    """Whether they were looked for. If not, a chart would seem to say that there are none."""
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = 'broken_links'").fetchone() is not None


def _status_bars(db: sqlite3.Connection) -> list[Bar]:
    rows = db.execute(_STATUS_TOTALS).fetchall()
    if len(rows) > _MAX_BARS:  # The rarest errors come last.
        others = sum(total for _, total, _ in rows[_MAX_BARS - 1 :])
        rows[_MAX_BARS - 1 :] = [("other", others, "bad")]
    longest = max((total for _, total, _ in rows), default=0)
    return sorted(Bar(label, total, share=total / longest, tone=tone) for label, total, tone in rows)


def _depth_bars(db: sqlite3.Connection) -> list[Bar]:
    label = f"""
        CASE WHEN depth >= {_DEEPEST_BAR} THEN '{_DEEPEST_BAR} or more'
        ELSE coalesce(CAST(depth AS TEXT), 'no path') END"""
    return _bars(db, label=label, order="label")


def _time_bars(db: sqlite3.Connection) -> list[Bar]:
    cases = " ".join(f"WHEN seconds < {bound} THEN 'under {bound} s'" for bound in _TIME_BOUNDS)
    return _bars(db, label=f"CASE {cases} ELSE 'longer' END", order="min(seconds)")


def _bars(db: sqlite3.Connection, *, label: str, order: str) -> list[Bar]:
    """Count the good pages by a label. Each argument is a piece of SQL."""
    sql = f"SELECT {label} AS label, count(*) FROM urls WHERE {IS_GOOD_PAGE} GROUP BY label ORDER BY {order}"
    totals = dict(db.execute(sql))
    longest = max(totals.values(), default=0)
    return [Bar(name, total, share=total / longest) for name, total in totals.items()]


def _sections_of(db: sqlite3.Connection) -> list[SiteSection]:
    """The pages by host, or by their first folder if nearly all are on one host, and so on down."""
    (all_pages,) = db.execute(f"SELECT count(*) FROM urls WHERE {IS_GOOD_PAGE}").fetchone()
    (all_broken,) = db.execute("SELECT count(*) FROM broken_links").fetchone()
    if not all_pages:
        return []

    db.create_function("section", 2, _section_name, deterministic=True)
    sections: list[SiteSection] = []
    for depth in range(_MAX_SECTION_DEPTH + 1):
        at_depth = [SiteSection(*row) for row in db.execute(_SECTIONS, {"depth": depth})]
        if len(at_depth) > len(sections):
            sections = at_depth
        if at_depth[0].pages < _DOMINANT_SHARE * all_pages:
            break

    other_pages = all_pages - sum(section.pages for section in sections)
    other_broken = all_broken - sum(section.broken for section in sections)
    if other_pages or other_broken:
        sections.append(SiteSection("elsewhere", other_pages, other_broken))
    return sections


def _section_name(url: str, depth: int) -> str:
    """The URL's host and its first `depth` folders, such as "example.org/docs/"."""
    origin = origin_of(url)
    host = origin.partition("://")[2]
    path = url[len(origin) + 1 :].partition("#")[0].partition("?")[0]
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
    """Halve the size and the longer side, again and again, which keeps the tiles near to square."""
    if len(sections) == 1:
        yield Tile(sections[0], Rectangle(*(round(measure, 1) for measure in area)))
        return

    whole_size = sum(section.size for section in sections)
    cut = 1
    size_before_cut = sections[0].size
    while cut < len(sections) - 1 and size_before_cut + sections[cut].size <= whole_size / 2:
        size_before_cut += sections[cut].size
        cut += 1

    first, second = _split(area, share=size_before_cut / whole_size)
    yield from _lay_out(sections[:cut], first)
    yield from _lay_out(sections[cut:], second)


def _split(area: Rectangle, *, share: float) -> tuple[Rectangle, Rectangle]:
    """Cut across the longer side, so that the first part has this share of the area."""
    if area.width >= area.height:
        width = area.width * share
        return area._replace(width=width), area._replace(x=area.x + width, width=area.width - width)
    height = area.height * share
    return area._replace(height=height), area._replace(y=area.y + height, height=area.height - height)
