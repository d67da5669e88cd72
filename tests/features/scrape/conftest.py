import pytest

import crawler
from crawler.features.scrape import api as scraping
from crawler.features.scrape.caches import MemoryCache


@pytest.fixture(autouse=True)
def restart(monkeypatch):
    """Empties the memory cache, as a new process would find it."""

    def empty():
        monkeypatch.setattr(scraping, "_memory", MemoryCache())

    empty()
    return empty


@pytest.fixture
def scrape(laptop):
    usual = {"data": laptop.data, "rate": 0, "retries": 0}
    return lambda url, extract="text", **options: crawler.scrape(url, extract, **usual | options)
