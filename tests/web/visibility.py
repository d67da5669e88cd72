"""Crawls of a public site and of an intranet, and what a stranger can find of them.

Both sites are one server on loopback, which is reached as a proxy. Nothing connects to the addresses in their URLs.
"""

import os
import tempfile
from contextlib import contextmanager

import pytest

import crawler
from crawler.core.settings import Settings
from tests.support.site import page
from tests.web.support import BEARER, client_of

PUBLIC = "http://[3000::1]"  # A public address, in a range that nobody has been given.
INTRANET = "http://wiki.localhost"
NAME = "site"


def routes():
    def members_only(hit):
        has_credentials = "authorization" in hit.headers or "x-token" in hit.headers
        return page(text="salaries") if has_credentials else None

    return {
        f"{PUBLIC}/": page("/pay", f"{INTRANET}/", text="welcome"),
        f"{PUBLIC}/pay": members_only,
        f"{INTRANET}/": page("/pay", text="passwords"),
        f"{INTRANET}/pay": members_only,
    }


@contextmanager
def server_of(store):
    """A new server that has the store and nothing else."""
    with tempfile.TemporaryDirectory() as data, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRAWLER_STORE_URL", os.fspath(store))
        patch.delenv("CRAWLER_DATABASE_URL", raising=False)
        with client_of(data) as client:
            yield client


def found(client, query, name=NAME):
    """How many pages a stranger finds, and how many the owner does."""
    everywhere = client.get("/api/search", params={"q": query}).json()["total"]
    by_name = client.get("/api/search", params={"q": query, "name": name}).json().get("total", 0)
    with_key = client.get("/api/search", params={"q": query, "name": name}, headers=BEARER).json()["total"]
    assert by_name == everywhere
    return everywhere, with_key


class Owner:
    """Has one crawl, in the database of `settings`."""

    def __init__(self, settings: Settings, proxy, monkeypatch):
        self.settings = settings
        self.data = settings.data
        self.store = settings.data / "store"
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("CRAWLER_DATABASE_URL", settings.database_url or "")

    def crawl(self, url=None, **options):
        status = crawler.crawl(url, name=NAME, rate=0, processes=1, data=self.data, **options)
        assert status["state"] == "complete", status["note"]
        return status

    def apply(self, url, *lines):
        """Gives whether the crawl was new, changed or the same."""
        file = self.data / "crawls.toml"
        file.write_text("\n".join(["[[crawls]]", f'name = "{NAME}"', f'url = "{url}"', "rate = 0", *lines]))
        outcome = crawler.apply(file, data=self.data)
        return next(word for word in ("new", "changed", "same") if outcome[word])

    def is_public(self, word):
        """Whether a stranger finds a word that the owner finds. The status must say the same."""
        with server_of(self.store) as client:
            by_stranger, by_owner = found(client, word)
            is_listed = [each["name"] for each in client.get("/api/sites").json()] == [NAME]
        assert by_owner == 1
        assert crawler.status(NAME, data=self.data)["index"]["public"] == bool(by_stranger) == is_listed
        return is_listed
