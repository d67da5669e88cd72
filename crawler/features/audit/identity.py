"""What a finding of any kind is about, and how it is put in one line."""

from crawler.core.logs import one_line
from crawler.features.audit.findings import Finding

_PROBLEM_COLUMNS = ("problem", "same", "outcome", "reason")  # A kind has one of these at most.
_SUBJECT_COLUMNS = ("url", "urls", "host")
_NOT_DETAILS = (*_PROBLEM_COLUMNS, *_SUBJECT_COLUMNS, "links", "pages", "new", "old_url", "from_path", "to_path")
_LONGEST_DETAIL = 300
PAGES_NAMED = 3  # In a line.


def problem_of(finding: Finding) -> str:
    """Its sort, such as `missing`. It is empty for a kind that has only one."""
    return next((finding[name] for name in _PROBLEM_COLUMNS if finding.get(name)), "")


def subjects_of(finding: Finding) -> list[str]:
    """Its URL or host, or the pages of a group."""
    for name in _SUBJECT_COLUMNS:
        value = finding.get(name)
        if value:
            return value if isinstance(value, list) else [value]
    return []


def link_target_of(finding: Finding) -> str:
    """For a finding about one of a page's links, where that leads. The page may have the problem once for each."""
    return finding.get("target") or ""


def linking_pages_of(finding: Finding) -> list[str]:
    return [page["url"] for page in finding.get("linked_from", [])]


def describe(finding: Finding, most_pages: int = PAGES_NAMED) -> str:
    """Such as "missing https://example.org/pond (status 404), linked from https://example.org/about"."""
    subjects = subjects_of(finding)
    total = finding.get("pages") if "urls" in finding else None
    line = f"{problem_of(finding)} {_some_of(subjects[:most_pages], total)}".lstrip()

    details = [
        f"{name.replace('_', ' ')} {str(value)[:_LONGEST_DETAIL]}"
        for name, value in finding.items()
        if name not in _NOT_DETAILS and isinstance(value, str | int | float)
    ]
    if details:
        line += f" ({', '.join(details)})"
    pages = linking_pages_of(finding)
    if pages:
        line += f", linked from {_some_of(pages[:most_pages], finding.get('links'))}"
    return one_line(line)


def _some_of(urls: list[str], total: int | None) -> str:
    text = ", ".join(urls)
    if total and total > len(urls):
        text += f" and {total - len(urls):,} more"
    return text
