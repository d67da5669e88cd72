import re
from pathlib import Path

from crawler.api.status import Status
from crawler.core.options import Options, flag
from crawler.engine.pages.records import Record
from crawler.features.audit.kinds import REPORT_KINDS

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "docs" / "reference"
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def test_the_reference_has_every_option_in_its_own_words():
    text = (REFERENCE / "options.md").read_text()
    rows = dict(re.findall(r"(?m)^\| `(--[\w-]+)[^`]*` \|[^|]*\| (.*?)(?: Repeatable\.)? \|$", text))
    assert rows == {flag(name): field.description for name, field in Options.model_fields.items()}


def test_the_reference_has_every_field():
    text = (REFERENCE / "records.md").read_text()
    assert [name for name in (*Record.__annotations__, *Status.__annotations__) if f"`{name}`" not in text] == []


def test_the_reference_has_every_kind_of_report():
    rows = dict(re.findall(r"(?m)^\| `(\w+)` \| (Yes|No) \|", (REFERENCE / "audits.md").read_text()))
    assert rows == {kind.name: "Yes" if kind.is_fault else "No" for kind in REPORT_KINDS}


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_leads_to_a_file_or_a_heading():
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links
    for page, target, anchor in links:
        assert target.exists(), (page, target)
        assert not anchor or anchor in anchors_of(target), (page, target, anchor)


def test_the_readme_or_the_reference_leads_to_every_page():
    lists = (ROOT / "README.md").read_text() + (REFERENCE / "README.md").read_text()
    assert [page for page in (ROOT / "docs").rglob("*.md") if f"{page.name})" not in lists] == []
