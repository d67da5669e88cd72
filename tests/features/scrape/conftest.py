import pytest

import crawler
from crawler.features.scrape.caches import MemoryCache
from crawler.features.scrape.process_state import process_state


@pytest.fixture(autouse=True)
def restart(monkeypatch):
    """Empties the memory cache, as a new process would find it."""

    def empty():
        monkeypatch.setattr(process_state(), "answers", MemoryCache())

    empty()
    return empty


@pytest.fixture
def scrape(laptop):
    usual = {"data": laptop.data, "rate": 0, "retries": 0}
    return lambda url, extract="text", **options: crawler.scrape(url, extract, **usual | options)
