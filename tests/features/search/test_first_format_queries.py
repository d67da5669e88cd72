"""An index of 0.1.0 has stems where a new one has words, and must answer well until it is replaced."""

import shutil

import pytest

from crawler.store.folder import FolderStore
from tests.features.search.indexes import Reader
from tests.released.freeze import FORMATS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-format")
    shutil.unpack_archive(FORMATS / "0.1.0" / "laptop.zip", folder)
    reader = Reader(FolderStore(folder / "crawl-data" / "store"), folder / "reader")
    reader.refresh()
    return reader


@pytest.mark.parametrize(
    ("query", "typing", "correction", "marked"),
    [
        ("kettles", False, None, "kettle"),
        ('"soft waters"', False, None, "Soft water"),
        ("leave*", False, None, "leaves"),
        ("kettel", False, "kettle", "kettle"),
        ("warrnty", False, "warranty", "warranty"),
        ("warrant", True, None, "warranty"),
    ],
)
def test_its_words_are_found_completed_and_corrected(site, query, typing, correction, marked):
    found = site.search(query, typing=typing)
    assert found["did_you_mean"] == correction
    assert f"<mark>{marked}</mark>".lower() in found["results"][0]["snippet_html"].lower()
