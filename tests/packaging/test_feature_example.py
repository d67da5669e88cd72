"""Apply the diffs of docs/adding-a-feature.md to a copy of the package, and use what they add."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

from tests.support.site import page, words

ROOT = Path(__file__).parents[2]
ASK_THE_SERVER = """
from tests.web.support import BEARER, client_of
with client_of("crawl-data", BEARER) as client:
    print(client.get("/api/crawls/site/largest?limit=1").text)
"""


def apply(diff, folder):
    header, _, body = diff.partition("\n")
    file = folder / header.removeprefix("--- ")
    file.parent.mkdir(parents=True, exist_ok=True)
    text = file.read_text() if file.exists() else ""
    for hunk in body.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if line[0] in " -")
        after = "".join(line[1:] for line in lines if line[0] in " +")
        assert text.count(before) == 1, (file, before)
        text = text.replace(before, after)
    file.write_text(text)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(ROOT / "crawler", folder / "crawler")
    for diff in re.findall(r"(?ms)^```diff\n(.*?)^```", (ROOT / "docs/adding-a-feature.md").read_text()):
        apply(diff, folder)
    return folder


@pytest.fixture
def site(laptop, serve, extended):
    long = page(text=words("long", 500))
    site = serve({"/": page("/long", head="<title>Home</title>"), "/long": long})
    laptop.crawl(site.url, "--name", "site")
    laptop.environment["PYTHONPATH"] = f"{extended}:{ROOT}"
    return site


def test_the_new_kind_of_report_passes_the_pages_own_test(laptop, serve, extended):
    laptop.environment["PYTHONPATH"] = str(extended)
    example = runpy.run_path(extended / "tests/features/audit/test_long_titles.py")

    example["test_only_long_titles_are_reported"](laptop, serve)


def test_the_new_command_and_route(laptop, site):
    listed = [line.split()[1] for line in laptop.cli("largest").stdout.splitlines()]
    (largest,) = json.loads(laptop.python(ASK_THE_SERVER).stdout)

    assert listed == [f"{site.origin}/long", site.url]
    assert largest == {"url": f"{site.origin}/long", "size": len(site.routes["/long"])}
    assert "largest" in laptop.cli("--help").stdout
