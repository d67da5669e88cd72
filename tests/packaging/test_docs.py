import re
from pathlib import Path

from crawler.api.status import Status
from crawler.core.options import Options, flag
from crawler.engine.pages.records import Record

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def test_the_reference_has_every_option_in_its_own_words():
    rows = dict(re.findall(r"(?m)^\| `(--[\w-]+)[^`]*` \|[^|]*\| (.*?)(?: Repeatable\.)? \|$", REFERENCE))
    assert rows == {flag(name): field.description for name, field in Options.model_fields.items()}


def test_the_reference_has_every_field():
    assert [name for name in (*Record.__annotations__, *Status.__annotations__) if f"`{name}`" not in REFERENCE] == []


def test_links_between_the_docs_lead_somewhere():
    links = [
        (page.parent / path, anchor)
        for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md"))
        for path, anchor in re.findall(r"\]\(([\w/.]+\.md)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links
    for path, anchor in links:
        headings = [line.lower().replace(" ", "-") for line in re.findall(r"(?m)^#+ (.*)", path.read_text())]
        assert not anchor or anchor in headings, (path, anchor)
