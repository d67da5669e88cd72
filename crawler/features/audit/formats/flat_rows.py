"""Findings as flat rows, for CSV and the terminal. A finding that names several pages takes a row for each."""

from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.reports import Report


def flat_columns(report: Report) -> list[str]:
    """The findings' columns, with each list of pages replaced by the columns of one page, and a seed by its own."""
    findings = report.findings
    columns = []
    for name in findings.columns:
        if name == "linked_from" and findings.are_broken_links:
            columns += ["linked_from", "text", "via"]
        elif name == "linked_from":
            columns += ["linked_from", "text"]
        elif name == "urls":
            columns.append("url")
        elif name == "seed":
            columns += findings.seed_columns
        else:
            columns.append(name)
    if report.comparison:
        columns.append("new")
    return columns


def seed_cells(findings: Findings, finding: Finding) -> Finding:
    """The cells for the columns of a finding's seed, if it has one."""
    return {heading: finding["seed"].get(name) for heading, name in findings.seed_columns.items()}


def page_cells(finding: Finding) -> list[Finding]:
    """The cells for each page that a finding names. One that names none still gets a row."""
    if finding.get("linked_from"):
        return [
            {"linked_from": page["url"], "text": page["text"], "via": page.get("via")}
            for page in finding["linked_from"]
        ]
    if finding.get("urls"):
        return [{"url": url} for url in finding["urls"]]
    return [{"linked_from": None}]
