"""Settings and credentials: where they come from, who gets them, and how they are shown."""

from pathlib import Path

import pytest

from crawler.core.credentials import masked, reveal, without_secrets
from crawler.core.errors import UsageError
from crawler.core.options import Options, check
from crawler.core.settings import Settings, without_password
from crawler.net.profile import profile_for

PROXY = "http://proxy.test:3128"


def profile(origin="https://a.test", trusted=True, **options):
    return profile_for(origin, Options(**options), None, trusted=trusted)


def test_with_no_settings_a_crawl_is_local(monkeypatch):
    monkeypatch.setenv("CRAWLER_REDIS_URL", " ")
    assert Settings.load() == Settings(Path.cwd() / "crawl-data")


def test_the_data_option_beats_its_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("CRAWLER_DATA", "~/crawls")
    assert (Settings.load().data, Settings.load(tmp_path).data) == (Path.home() / "crawls", tmp_path)


@pytest.mark.parametrize("name", ["CRAWLER_DATABASE_URL", "CRAWLER_REDIS_URL", "CRAWLER_SEEN_URL"])
def test_a_wrong_server_url_is_named_but_not_quoted(monkeypatch, name):
    monkeypatch.setenv(name, "mysql://me:hunter2@db.test/x")
    with pytest.raises(UsageError, match=name) as caught:
        Settings.load()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", ["hunter2", "a@b", "a/b:c#d?e", "//a"])
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{}@db.test:5432/x",
        "postgresql://me@corp:{}@db.test/x",
        "postgresql://db.test:5432/x?password={}&sslmode=require",
        "redis://:{}@db.test/0",
    ],
)
def test_a_servers_password_is_hidden(url, password):
    assert without_password(url.format(password)) == url.format("***")


def test_a_url_with_no_password_is_shown_whole():
    assert without_password("postgresql://me@db.test:5432/x") == "postgresql://me@db.test:5432/x"


def test_options_are_shown_without_their_secrets():
    headers = ["X-Key: hunter2", "X-Other: env:KEY", "Accept-Language: de"]
    stored = check({"auth": "me:hunter2", "proxy": "me:hunter2@proxy.test:1", "header": headers, "rate": 1})
    shown = {"auth": "***", "proxy": "me:***@proxy.test:1", "header": ["X-Key: ***", *headers[1:]], "rate": 1}
    assert masked(stored) == shown
    assert stored["auth"] == "me:hunter2"


@pytest.mark.parametrize("proxy", ["http://{}@proxy.test:1", "{}@proxy.test:1", "socks5h://{}@proxy.test"])
def test_a_proxys_token_is_hidden_and_kept_out_of_the_store(proxy):
    stored = check({"proxy": proxy.format("hunter2")})
    assert "hunter2" not in masked(stored)["proxy"] and "proxy.test" in masked(stored)["proxy"]
    assert without_secrets(stored) == {"proxy": "env:CRAWLER_PROXY"}


@pytest.mark.parametrize("value", ["", "a\nX-B: c"])
def test_an_unusable_variable_is_named(monkeypatch, value):
    monkeypatch.setenv("SITE_KEY", value)
    with pytest.raises(UsageError, match="SITE_KEY"):
        reveal("env:SITE_KEY")


def test_only_a_trusted_origin_gets_credentials(monkeypatch):
    monkeypatch.setenv("SITE_KEY", "hunter2\n")
    options = {"auth": "me:hunter2", "header": ["X-Key: env:SITE_KEY", "Accept-Language: de"]}
    seed, other = profile(**options), profile(trusted=False, **options)
    assert (seed.auth, other.auth) == (b"me:hunter2", None)
    assert set(seed.headers) - set(other.headers) == {b"X-Key: hunter2"}
    assert b"Accept-Language: de" in other.headers


def test_a_given_header_replaces_the_usual_one():
    assert any(line.startswith(b"User-Agent: crawler-cluster/") for line in profile().headers)
    agents = [line for line in profile(header="user-agent: me").headers if line.lower().startswith(b"user-agent")]
    assert agents == [b"user-agent: me"]


@pytest.mark.parametrize(
    ("origin", "proxy"),
    [
        ("https://a.test", PROXY),
        ("http://a.test", ""),
        ("https://www.near.test:8443", ""),
        ("https://notnear.test", PROXY),
        ("https://192.0.2.7", ""),
        ("https://[::1]:8443", ""),
    ],
)
def test_the_usual_proxy_variables_apply_unless_the_option_is_given(monkeypatch, origin, proxy):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("no_proxy", ".near.test, 192.0.2.0/24,::1")
    assert profile(origin).proxy == proxy
    assert profile(origin, proxy="socks5://other.test:1").proxy == "socks5://other.test:1"
