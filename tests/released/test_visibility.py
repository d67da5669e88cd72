"""Who may search the crawls of 0.1.0, whose indexes say `public` whatever addresses they came from."""

import json
import shutil

import pytest

import crawler
from crawler.features.search.index import documents
from crawler.features.search.index.languages import language
from crawler.features.search.index.page_words import PageWords
from tests.released.downgrade import downgrade
from tests.released.test_formats import thaw as thaw
from tests.support.deployment import wait_until
from tests.web.support import client_of
from tests.web.visibility import INTRANET, NAME, PUBLIC, Owner, found, routes, server_of

ADDED = ("internal", "seeds_published", "declared_public", "closings", "handed_out")


@pytest.fixture
def owner(settings, serve, monkeypatch):
    return Owner(settings, serve(routes()), monkeypatch)


def as_stems(text):
    return PageWords(language("en").stems(text), spellings=set(text.lower().split()))


def as_the_first_release_left_it(owner, *, public=True):
    """Turn a crawl's store and database into those of 0.1.0, for cases that the frozen crawls do not cover."""
    with pytest.MonkeyPatch.context() as patch:  # Its index had stems, and not words as they are written.
        patch.setattr(documents, "page_words", as_stems)
        crawler.reindex(NAME, data=owner.data)

    for file in (*owner.store.glob("crawls/*/runs/*/manifests/*"), *owner.store.glob("indexes/versions/*")):
        kept = {name: value for name, value in json.loads(file.read_text()).items() if name not in ADDED}
        kept["format"] = 1
        if "public" in kept:
            kept["public"] = public
        kept.get("snapshot", {}).pop("format", None)
        file.write_text(json.dumps(kept))
    downgrade(owner.settings)


@pytest.mark.no_tables
def test_the_frozen_crawl_of_a_private_address_is_its_owner_s_alone(thaw):
    old = thaw("0.1.0")
    before = old.files()

    with server_of(old.store) as client:
        assert found(client, "litre", "manual") == (0, 1)
        assert client.get("/api/sites").json() == []
    assert old.files() == before
    assert "/kettle" in old.deployment.cli("search", "litre").stdout
    assert [old.deployment.status(name)["index"]["public"] for name in ("manual", "shop")] == [False, False]

    old.deployment.cli("publish", "manual")
    with server_of(old.store) as client:
        assert found(client, "litre", "manual") == (1, 1)


@pytest.mark.no_tables
def test_a_rebuild_keeps_it_private(thaw):
    old = thaw("0.1.0")
    old.lose_database()

    old.deployment.cli("rebuild")

    assert old.deployment.status("manual")["index"]["public"] is False
    with server_of(old.store) as client:
        assert found(client, "litre", "manual") == (0, 1)


@pytest.mark.parametrize(
    ("url", "options", "word", "expected"),
    [
        (PUBLIC, {}, "welcome", True),
        (INTRANET, {"public": True}, "passwords", True),
        (INTRANET, {}, "passwords", False),
        (PUBLIC, {"scope": "any", "allow_private": True}, "passwords", False),
    ],
    ids=["public address", "published", "intranet", "led to an intranet"],
)
def test_the_store_the_database_and_a_rebuild_agree(owner, tmp_path, monkeypatch, url, options, word, expected):
    owner.crawl(url, **options)
    as_the_first_release_left_it(owner)

    assert owner.is_public(word) == expected

    monkeypatch.delenv("CRAWLER_DATABASE_URL")
    (rebuilt,) = crawler.rebuild(source=owner.data, data=tmp_path / "rebuilt")
    assert rebuilt["index"]["public"] == expected


def test_what_the_store_cannot_prove_public_waits_for_a_server_that_has_the_database(owner):
    owner.crawl(PUBLIC, keep_bodies=False)
    as_the_first_release_left_it(owner)
    shutil.rmtree(owner.store / "crawls")
    with server_of(owner.store) as client:
        assert found(client, "welcome") == (0, 1)

    with client_of(owner.data) as client:
        wait_until(lambda: client.get("/api/sites").json(), "the index to be published again")

    assert owner.is_public("welcome")


def test_an_unchanged_file_does_not_undo_an_old_unpublish(owner):
    owner.apply(PUBLIC, "public = true")
    owner.crawl()
    crawler.unpublish(NAME, data=owner.data)
    as_the_first_release_left_it(owner, public=False)

    assert owner.apply(PUBLIC, "public = true") == "same"
    assert not owner.is_public("welcome")
