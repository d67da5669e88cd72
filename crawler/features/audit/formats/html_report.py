"""Findings as one HTML page, which needs no other file."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import urlencode

from crawler import __version__
from crawler.core.ci_logs import escape_hash_commands
from crawler.features.audit.audit import Audit
from crawler.features.audit.findings import MAX_LISTED, Finding
from crawler.features.audit.formats import charts
from crawler.features.audit.gate.origins import home_origin
from crawler.features.audit.identity import describe
from crawler.features.audit.reports import Report, general_gaps
from crawler.output.templates import environment
from crawler.ui.server.crawl_links import TABS, linked

_PACKAGE = "crawler.features.audit"
_FINDINGS_OF_EACH_PROBLEM = 200  # When no limit is given.
_PAGES_PER_FINDING = 5  # Any further ones are folded away.
# A file stands alone, so it has all the broken links, up to what a browser still opens.
_BROKEN_LINKS_OF_EACH_PROBLEM = 20_000
_MOST_LINKING_PAGES = 50_000
_MOST_FINDINGS_UNFOLDED = 20
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")


class Section(NamedTuple):
    """What the page shows of one kind of report."""

    report: Report
    rows: list[Finding]
    columns: list[str]
    number_columns: set[str]
    tone: str  # A class of the style sheet.
    is_unfolded: bool


class InDashboard(NamedTuple):
    """Where the page is shown, if it is not a file."""

    crawl_path: str
    arguments: dict[str, str | int | None]  # Of its query, which its downloads must repeat.

    def download(self, **changes: str | None) -> str:
        arguments = {name: value for name, value in (self.arguments | changes).items() if value}
        return f"{self.crawl_path}/report?{urlencode(arguments, errors='replace')}"

    def why(self, url: str) -> str:
        return f"{self.crawl_path}/why?{urlencode({'url': url.partition('#')[0]})}"


def render_page(audit: Audit, reports: Sequence[Report], *, limit: int | None, dashboard: InDashboard | None) -> str:
    survey = audit.survey
    broken = next((report for report in reports if report.findings.are_broken_links), None)
    template = environment(_PACKAGE).get_template("report.html")
    page = template.render(
        sections=[_section_of(report, limit, is_file=not dashboard) for report in reports],
        broken=broken,
        chosen_url=survey.url,
        describe=describe,
        status=audit.status,
        general_gaps=general_gaps(reports),
        good_pages=survey.good_pages,
        home=home_origin(survey),
        plots=charts.bar_plots(survey.db),
        tiles=charts.site_map(survey.db),
        map_area=charts.MAP_AREA,
        pages_per_finding=_PAGES_PER_FINDING,
        dashboard=dashboard,
        tabs=TABS,
        linked=linked,
        style=_style_sheet(),
        policy=content_security_policy(),
        version=__version__,
    )
    return escape_hash_commands(_CONTROL_CHARACTERS.sub("\ufffd", page), "&#35;")


def content_security_policy() -> str:
    """It lets the page use its own style sheet, and load and run nothing."""
    digest = hashlib.sha256(_style_sheet().encode()).digest()
    style_hash = base64.b64encode(digest).decode()
    return f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; base-uri 'none'; form-action 'none'"


def _style_sheet() -> str:
    return files(_PACKAGE).joinpath("templates/report.css").read_text(encoding="utf-8")


def _rows_of(report: Report, limit: int | None, *, is_file: bool) -> list[Finding]:
    most = limit or _FINDINGS_OF_EACH_PROBLEM
    max_listed = _PAGES_PER_FINDING
    if is_file and report.findings.are_broken_links:
        most = limit or _BROKEN_LINKS_OF_EACH_PROBLEM
        max_listed = _pages_that_fit(report.read(most, max_listed=0, limit_each_problem=not limit))
    return list(report.read(most, max_listed=max_listed, limit_each_problem=not limit))


def _pages_that_fit(findings: Iterable[Finding]) -> int:
    """How many pages each may list. Only the longest lists are cut, which are those of links in a template."""
    counts = [finding["links"] for finding in findings]
    most = MAX_LISTED
    while most > _PAGES_PER_FINDING and sum(min(count, most) for count in counts) > _MOST_LINKING_PAGES:
        most //= 2
    return max(most, _PAGES_PER_FINDING)


def _section_of(report: Report, limit: int | None, *, is_file: bool) -> Section:
    findings = report.findings
    rows = _rows_of(report, limit, is_file=is_file)
    hidden = {"chain", "error", *report.kind.data_columns}  # An error is shown under its URL.
    if findings.are_broken_links:
        hidden.add("sitemap")  # It is shown among the linking pages.
    if not findings.seed_columns:
        hidden.add("seed")

    columns = ["new"] if report.comparison else []
    number_columns = set()
    for name in findings.columns:
        values = [row[name] for row in rows if row[name] is not None]
        if name in hidden or not values:
            continue
        columns.append(name)
        if all(type(value) in (int, float) for value in values):
            number_columns.add(name)

    is_urgent = findings.are_broken_links or any(row.get("new") for row in rows)
    is_urgent_or_short = is_urgent or findings.total <= _MOST_FINDINGS_UNFOLDED
    return Section(
        report=report,
        rows=rows,
        columns=columns,
        number_columns=number_columns,
        tone=_tone_of(report),
        is_unfolded=findings.kind.needs_url or (findings.kind.is_fault and is_urgent_or_short),
    )


def _tone_of(report: Report) -> str:
    if not report.kind.is_fault:
        return ""
    if not report.number:
        return "good" if report.is_clean else ""
    return "bad" if report.findings.are_broken_links else "warn"
