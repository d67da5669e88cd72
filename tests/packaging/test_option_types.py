"""The typed options: they match their definitions, mypy checks calls by them, and what they allow really works."""

import re
import subprocess
import sys
from datetime import time, timedelta
from pathlib import Path

import pytest

import crawler
from crawler.cli import main
from crawler.engine.runs.submission import submit
from scripts import generate_option_types

ROOT = Path(__file__).parents[2]
IMPORTS = ["from datetime import time, timedelta", "from pathlib import Path", "import crawler"]
ACCEPTED = [
    'crawler.crawl(["a.test"], name="a", seeds=Path("seeds.txt"), config="a.toml", reset=["rate"], detach=True)',
    'crawler.crawl("a.test", max_time="10m", timeout=2.5, cooldown=timedelta(minutes=1), max_bytes="2GB")',
    'crawler.crawl("a.test", every="daily", at=time(2), exclude="/cart", include=("/a", "/b"), max_pages=None)',
    'crawler.crawl("a.test", header={"Accept": "text/html"}, field=["price=.price"], cookies=Path("cookies.txt"))',
    'crawler.crawl("a.test", page_hook="hooks.py:product", hook_path=Path("hooks"), login_hook=dict)',
    'polite: crawler.CrawlOptions = {"rate": 1, "scope": "prefix"}',
    'crawler.crawl("a.test", data="folder", **polite)',
    'crawler.crawl("a.test", dry_run=True, **polite)["added"]',
    'extraction: crawler.ReparseOptions = {"extract": ["markdown", "tables"]}',
    'crawler.reparse("a", reset=["field"], **extraction)',
    'fresh: crawler.ScrapeOptions = {"max_age": 0, "limit": 5, "field": {"price": ".price"}}',
    'crawler.scrape("a.test", "markdown", **fresh)["title"]',
    'price: crawler.WatchOptions = {"selector": ".price", "interval": "5m"}',
    'crawler.add_watch("a.test", **price)',
    'shared: crawler.SharedWatchOptions = {"rate": 2, "reset": "proxy"}',
    "crawler.watch(once=True, **shared)",
]
REJECTED = {
    'crawler.crawl("a.test", max_page=5)': "call-overload",
    'crawler.crawl("a.test", max_pages="many")': "call-overload",
    'crawler.crawl("a.test", scope="everything")': "call-overload",
    'crawler.crawl("a.test", url_hook=divmod)': "arg-type",
    'crawler.crawl("a.test", dry_run=True)["state"]': "typeddict-item",
    'not_for_stored_pages: crawler.ReparseOptions = {"rate": 1}': "typeddict-unknown-key",
    'not_for_one_page: crawler.ScrapeOptions = {"max_pages": 1}': "typeddict-unknown-key",
    'not_a_duration: crawler.WatchOptions = {"interval": [60]}': "typeddict-item",
    'not_shared: crawler.SharedWatchOptions = {"selector": "h1"}': "typeddict-unknown-key",
}


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """mypy's error codes by file name and line, from one run over the calls above, the docs and the examples."""
    folder = tmp_path_factory.mktemp("typed")
    (folder / "accepted.py").write_text("\n".join([*IMPORTS, *ACCEPTED]))
    (folder / "rejected.py").write_text("\n".join([*REJECTED, *IMPORTS]))
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for number, code in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text())):
            if re.search(r"crawler\.(crawl|reparse|scrape|add_watch|watch)\(", code):
                (folder / f"docs_{page.stem}_{number}.py").write_text(f"import crawler\n{code}")

    # The types of other packages take most of mypy's time, and no option has one.
    settings = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    files = [*folder.glob("*.py"), *(ROOT / "examples").glob("*.py")]
    command = [sys.executable, "-m", "mypy", *settings, f"--cache-dir={folder / 'cache'}", *files]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1 and not result.stderr, result

    errors = re.findall(r"(?m)(\w+\.py):(\d+): error: .*\[([\w-]+)\]$", result.stdout)
    return {(file, int(line)): code for file, line, code in errors}


def test_the_file_is_what_the_generator_writes():
    """If not, run `python -m scripts.generate_option_types`."""
    assert generate_option_types.OUTPUT.read_text(encoding="utf-8") == generate_option_types.generate()


def test_mypy_accepts_the_documented_calls(complaints):
    assert {place: code for place, code in complaints.items() if place[0] != "rejected.py"} == {}


def test_mypy_rejects_a_misspelt_option_and_a_wrong_type(complaints):
    assert {call: complaints.get(("rejected.py", line)) for line, call in enumerate(REJECTED, 1)} == REJECTED


@pytest.mark.parametrize(
    ("words", "options", "other_flags"),
    [
        (["crawl"], crawler.CrawlOptions, {"data", "dry_run", "fail_on", "baseline", "format", "json"}),
        (["reparse"], crawler.ReparseOptions, {"name", "named", "reset", "data"}),
        (["scrape"], crawler.ScrapeOptions, {"urls", "extract", "format", "json"}),
        (["watch", "add"], crawler.WatchOptions, {"url", "targets", "data", "format", "json"}),
        (["watch", "run"], crawler.SharedWatchOptions, {"targets", "once", "only_due", "data", "format", "json"}),
    ],
)
def test_a_function_is_typed_with_the_options_of_its_command(words, options, other_flags):
    command = main._command()
    for word in words:
        command = command.commands[word]

    assert set(options.__annotations__) == {parameter.name for parameter in command.params} - other_flags


@pytest.mark.parametrize(
    ("name", "values", "stored"),
    [
        ("max_time", [90, 90.0, "90s", timedelta(seconds=90)], 90),
        ("every", [86400, "daily", timedelta(days=1)], 86400),
        ("max_bytes", [2000, "2kB"], 2000),
        ("at", ["02:00", time(2)], "02:00"),
        ("exclude", ["/a", ["/a"], {"/a"}, iter(["/a"])], ["/a"]),
        ("extract", ["tables", ["tables"], ("tables",), {"tables"}], ["tables"]),
        ("header", ["X-Try: 1", ["X-Try: 1"], {"X-Try": "1"}, {"X-Try": 1}], ["X-Try: 1"]),
        ("hook_path", [ROOT, str(ROOT), [ROOT]], [str(ROOT)]),
    ],
)
def test_each_form_that_the_types_allow_is_taken(name, values, stored):
    for value in values:
        assert submit("a.test", {name: value}).options == {name: stored}


def test_none_is_taken_for_every_option():
    assert submit("a.test", dict.fromkeys(crawler.CrawlOptions.__annotations__)).options == {}
