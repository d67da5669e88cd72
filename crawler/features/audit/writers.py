"""Findings as a table for a terminal, as CSV, as JSON, and as one HTML page."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import chain, islice
from typing import Any, BinaryIO
from unicodedata import east_asian_width

from crawler import __version__
from crawler.api.status import Status
from crawler.features.audit import charts
from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.survey import Survey
from crawler.output import lines
from crawler.output.templates import environment
from crawler.rules.urls import origin_of

_IN_TABLE, _IN_PAGE = 10, 200  # Findings of each kind.
_LISTED = 5  # Pages shown for one finding.
_MEASURED = 1000  # Rows that decide a table's widths.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")
_UNSHOWN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029]")


def write_json(found: Findings, file: BinaryIO, limit: int | None) -> None:
    for number, finding in enumerate(found.read(limit)):
        file.write((b",\n" if number else b"[\n") + lines.json_of(finding))
    file.write(b"\n]\n" if found.total else b"[]\n")


def write_all_json(audit: Sequence[Findings], file: BinaryIO, limit: int | None) -> None:
    for number, found in enumerate(audit):
        file.write(b'%s"%s": ' % (b"," if number else b"{", found.kind.encode()))
        write_json(found, file, limit)
    file.write(b"}\n")


def write_csv(found: Findings, file: BinaryIO, limit: int | None) -> None:
    """A row for each page that a finding names."""
    rows = (finding | part for finding in found.read(limit) for part in _parts(finding))
    lines.write_csv(({**row, "chain": " ".join(row.get("chain", ()))} for row in rows), file, _flat_columns(found))


def write_tables(audit: Sequence[Findings], file: BinaryIO, limit: int | None) -> None:
    for found in audit:
        most = limit or (_IN_TABLE if len(audit) > 1 else None)
        heading = [f"{found.query.title}: {tally(found)}"] if len(audit) > 1 else []
        rest = [f"... and {found.total - most:,} more"] if most and found.total > most else []
        for line in chain(heading, _table(found, most) if found.total else (), rest, [""] * len(heading)):
            file.write(f"{line}\n".encode())


def tally(found: Findings) -> str:
    groups = ", ".join(f"{_plain(name)} {count:,}" for name, count in found.groups.items())
    return f"{found.total:,}" + f" ({groups})" * bool(groups) if found.total else "none"


def caveats(survey: Survey, status: Status) -> list[str]:
    found = []
    if status["state"] != "complete":
        found.append(f"The run is {status['state']}, so this covers only a part of the site.")
    if untested := survey.untested:
        found.append(f"Links and files not yet tested: {untested:,}.")
    if skipped := [f"{reason} {count:,}" for reason, count in status["skipped"].items() if reason != "file"]:
        found.append(f"URLs that were skipped, and so not tested: {', '.join(skipped)}.")
    if dead_ends := survey.dead_ends:
        found.append(f"Pages marked nofollow, whose links were not followed: {dead_ends:,}. See --no-robots.")
    return found


def page_of(audit: Sequence[Findings], survey: Survey, status: Status, limit: int | None, root: str | None) -> str:
    """`root` is the crawl's page in the dashboard, if this one is shown there."""
    db = survey.db
    broken = next((found for found in audit if found.kind == "broken"), None)
    sql = "SELECT url FROM urls WHERE is_page AND is_good AND depth = 0 ORDER BY id LIMIT 1"
    home = next((origin_of(url) for (url,) in db.execute(sql).fetchall()), None)
    values = {"audit": audit, "status": status, "limit": limit or _IN_PAGE, "listed": _LISTED, "root": root}
    values |= {"of_each": not limit}
    values |= {"pages": survey.good_pages, "broken": broken, "bars": charts.bars(db), "tiles": charts.sections(db)}
    values |= {"caveats": caveats(survey, status), "home": home}
    about = {"style": _style(), "policy": policy(), "version": __version__, "map": (charts.WIDTH, charts.HEIGHT)}
    page = environment("crawler.features.audit").get_template("report.html").render(**values, **about)
    return _CONTROLS.sub("\ufffd", page)


def policy() -> str:
    """The page may load and run nothing."""
    digest = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'"


def _style() -> str:
    return files("crawler.features.audit").joinpath("templates/report.css").read_text(encoding="utf-8")


def _flat_columns(found: Findings) -> list[str]:
    parts = {"linked_from": ["linked_from", "text", *["via"] * (found.kind == "broken")], "urls": ["url"]}
    return [each for name in found.columns for each in parts.get(name, [name])]


def _parts(finding: Finding) -> list[Finding]:
    sources = [
        {"linked_from": each["url"], "text": each["text"], "via": each.get("via")}
        for each in finding.get("linked_from", ())
    ]
    return sources or [{"url": url} for url in finding.get("urls", ())] or [{"linked_from": None}]


def _table(found: Findings, limit: int | None) -> Iterator[str]:
    def rows() -> Iterator[Finding]:
        for finding in found.read(limit, _LISTED):
            first, *rest = _parts(finding)
            if found.kind == "broken" and not finding["links"]:
                first = {"linked_from": finding["sitemap"]}
            yield from (finding | first, *rest)
            key, total = ("url", finding["pages"]) if "urls" in finding else ("linked_from", finding.get("links", 0))
            if rest and total > _LISTED:
                yield {key: f"and {total - _LISTED:,} more"}

    stream = rows()
    start = list(islice(stream, _MEASURED))  # The widths come from these, so that the rest need not be held.
    left_out = ("chain", "sitemap") if found.kind == "broken" else ("chain",)
    is_whole = len(start) < _MEASURED
    names = [name for name in _flat_columns(found) if name not in left_out]
    names = [name for name in names if not is_whole or any(row.get(name) is not None for row in start)]
    names.sort(key=lambda name: name == "error")  # It is long, and most have none.
    head = [name.replace("_", " ").upper() for name in names]
    cells = [[_plain(row.get(name), name) for name in names] for row in start]
    widths = [min(max(map(_width, column)), 70) for column in zip(head, *cells, strict=True)]
    later: Iterable[list[str]] = ([_plain(row.get(name), name) for name in names] for row in stream)
    for row in chain([head], cells, later):
        yield "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()


def _plain(value: Any, column: str = "") -> str:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    text = f"{text[:59]}…" if len(text) > 60 and column in ("title", "text", "error") else text
    return _UNSHOWN.sub(lambda found: ascii(found[0])[1:-1], text)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(each) in "WF") for each in text)
