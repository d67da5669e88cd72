"""The key that a server makes for itself, and sessions that end when they are told to."""

import os
import shutil
import stat
import time
from contextlib import closing

import httpx
import pytest

from crawler.core.settings import Settings
from crawler.ui.server import keys
from crawler.ui.server.sessions import COOKIE, LIFETIME
from tests.engine.contract.rig import race
from tests.support.deployment import Deployment, one_line
from tests.support.site import page
from tests.web.support import KEY, client_of, launch, printed_link


def sign_in(url, key):
    return httpx.post(f"{url}/sign-in", data={"key": key}).cookies[COOKIE]


def statuses(url, path, cookie):
    """Over many connections, so that each of a server's processes is asked."""
    with httpx.Client(headers={"Cookie": f"{COOKIE}={cookie}", "Connection": "close"}) as client:
        return {client.get(url + path).status_code for _ in range(20)}


def sign_out(url, cookie):
    return httpx.post(f"{url}/sign-out", headers={"Cookie": f"{COOKIE}={cookie}"})


def with_key(url, key):
    return httpx.get(f"{url}/api/crawls", headers={"Authorization": f"Bearer {key}"}).status_code


def token_of(process):
    return printed_link(process).partition("?token=")[2]


def follow_link(process):
    return httpx.get(printed_link(process)).cookies[COOKIE]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def store(crawled, tmp_path):
    return shutil.copytree(f"{crawled.data}/store", tmp_path / "store")


def test_a_server_makes_a_key_and_keeps_it_for_its_owner(laptop, serve):
    laptop.crawl(serve({"/": page(text="Mine")}).url, "--name", "mine")
    first, url = launch(laptop, "--processes", 2)
    file = laptop.data / "api-key"
    key = file.read_text().strip()

    assert httpx.delete(f"{url}/api/crawls/mine").status_code == 401
    assert (mode_of(file), with_key(url, key)) == (0o600, 200)
    assert (str(file) in first.output, key in first.output) == (True, False)
    cookie = follow_link(first)
    assert statuses(url, "/api/crawls/mine", cookie) == {200}
    assert with_key(url, token_of(first)) == 401
    assert [each for each in laptop.data.rglob("*") if each.is_file() and key.encode() in each.read_bytes()] == [file]

    first.kill_all()
    second, url = launch(laptop)
    assert (with_key(url, key), statuses(url, "/api/crawls", cookie)) == (200, {200})
    assert httpx.get(f"{url}/sign-in", params={"token": token_of(first)}).status_code == 403

    second.kill_all()
    file.unlink()
    _, url = launch(laptop)
    assert (with_key(url, key), statuses(url, "/api/crawls", cookie)) == (401, {401})


def test_a_given_key_is_neither_kept_nor_linked(laptop):
    process, url = launch(laptop, CRAWLER_API_KEY=KEY)

    assert with_key(url, KEY) == 200
    assert ("token" in process.output, (laptop.data / "api-key").exists()) == (False, False)


def test_servers_that_start_together_agree_on_one_key(tmp_path):
    for attempt in range(20):
        settings = Settings(tmp_path / str(attempt))
        made = race(8, lambda _, settings=settings: keys.kept_key(settings))
        assert set(made) == {keys.key_file(settings).read_text().strip()}


@pytest.mark.parametrize("content", ["", "from-a-copied-folder\n"])
def test_a_key_file_that_others_can_read_is_closed_to_them(tmp_path, content):
    file = tmp_path / "api-key"
    file.write_text(content)
    file.chmod(0o644)

    key = keys.kept_key(Settings(tmp_path))

    assert (file.read_text(), mode_of(file)) == (content or f"{key}\n", 0o600)
    assert len(key) >= 20


def test_a_damaged_key_file_is_named(laptop):
    laptop.data.mkdir()
    (laptop.data / "api-key").write_bytes(b"\xff\0")

    result = laptop.cli("serve", "--port", 0, status=2)

    assert f"The key in {laptop.data / 'api-key'} goes in a header" in one_line(result)


def test_no_key_is_kept_in_the_store(laptop, store):
    process, url = launch(laptop, "--data", store / "data", CRAWLER_STORE_URL=str(store))

    assert "inside the store" in process.output
    assert list(store.rglob("api-key")) == []
    assert statuses(url, "/search/staff", follow_link(process)) == {200}


def test_a_data_folder_that_takes_no_key_still_has_a_guard_and_a_link(laptop, store):
    if os.geteuid() == 0:  # No mode stops root.
        (laptop.data / "api-key").mkdir(parents=True)
    (laptop.data / "cache").mkdir(parents=True)
    laptop.data.chmod(0o555)

    process, url = launch(laptop, "--processes", 2, CRAWLER_STORE_URL=str(store))

    assert "No API key can be kept" in process.output and "set CRAWLER_API_KEY" in process.output
    assert statuses(url, "/search/staff", "") == {404}
    assert statuses(url, "/search/staff", follow_link(process)) == {200}


def test_signing_out_ends_the_session_on_every_replica_even_with_no_database(store, tmp_path):
    with closing(Deployment(tmp_path / "servers", CRAWLER_API_KEY=KEY, CRAWLER_STORE_URL=str(store))) as servers:
        _, one = launch(servers, "--data", "one", "--processes", 2)
        _, other = launch(servers, "--data", "other")
        stolen = sign_in(one, KEY)
        colleague = sign_in(other, KEY)
        assert [statuses(url, "/search/staff", stolen) for url in (one, other)] == [{200}, {200}]

        assert sign_out(other, stolen).status_code == 303

        assert [statuses(url, "/search/staff", stolen) for url in (one, other)] == [{404}, {404}]
        assert statuses(one, "/search/staff", colleague) == {200}


def test_before_there_is_a_store_a_server_s_processes_share_its_sessions(laptop):
    _, url = launch(laptop, "--processes", 2, CRAWLER_API_KEY=KEY)
    stolen = sign_in(url, KEY)
    assert statuses(url, "/docs", stolen) == {200}

    sign_out(url, stolen)

    assert statuses(url, "/docs", stolen) == {303}


def test_signing_in_again_ends_the_earlier_session_and_clears_expired_ones(store, monkeypatch):
    with client_of(store.parent) as client:
        shutil.rmtree(store / "sessions", ignore_errors=True)
        earlier = client.post("/sign-in", data={"key": KEY}).cookies[COOKIE]
        client.post("/sign-in", data={"key": KEY})
        assert client.get("/docs", headers={"Cookie": f"{COOKIE}={earlier}"}).status_code == 303

        later = time.time() + LIFETIME + 1
        monkeypatch.setattr(time, "time", lambda: later)
        cookie = client.post("/sign-in", data={"key": KEY}).cookies[COOKIE]

    assert [each.name for each in (store / "sessions").iterdir()] == [cookie.partition(".")[0]]


def test_a_sign_out_that_cannot_reach_the_store_does_not_claim_success(store):
    with client_of(store.parent) as client:
        client.post("/sign-in", data={"key": KEY})
        away = store.rename(store.with_name("away"))

        assert client.get("/docs").status_code == 303
        refused = client.post("/sign-out")
        assert (refused.status_code, "cannot be ended" in refused.text) == (503, True)

        away.rename(store)
        assert client.post("/sign-out").status_code == 303


def test_with_nowhere_to_keep_a_session_signing_in_says_so(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    with client_of(tmp_path) as client:
        refused = client.post("/sign-in", data={"key": KEY})

        assert (refused.status_code, "can write to neither" in refused.text) == (503, True)
        assert dict(client.cookies) == {}
