"""Giving watches: one by one, in a file, and over HTTP. Nothing here is fetched."""

import pytest

import crawler
from crawler.core.errors import NotFoundError, UsageError
from crawler.features.watches.watch_config import checked_target, read_targets
from tests.web.support import BEARER, KEY, client_of

URL = "https://a.test/"
YAML = """
interval: 5m
rate: 2
robots: no
targets:
  - https://a.test/feed.xml
  - &kettle
    name: kettle
    url: https://a.test/kettle
    selector: '#price'
    header: {X-Key: sesame}
  - {<<: *kettle, name: no, max-interval: 30m}
"""
TOML = """
interval = "5m"
rate = 2
robots = false
[[targets]]
url = "https://a.test/feed.xml"
[[targets]]
name = "kettle"
url = "https://a.test/kettle"
selector = "#price"
header = { X-Key = "sesame" }
[[targets]]
name = "no"
url = "https://a.test/kettle"
selector = "#price"
header = ["X-Key: sesame"]
max_interval = 1800
"""


def aliases(levels, width):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, levels + 1)]
    return "\n".join(["a0: &a0 lol", *lines, f"targets: [{{url: a.test, header: {{X: *a{levels}}}}}]"])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"interval": "soon"}, "Bad --interval: 'soon'"),
        ({"interval": 0.01}, "at least 0.1 s"),
        ({"min_interval": "1h", "max_interval": "1m"}, "in that order of size"),
        ({"faster": 2}, "Bad --faster"),
        ({"jitter": "full"}, "'decorrelated', 'equal' or 'none'"),
        ({"selector": "p["}, "is not a selector"),
        ({"selector": "//p["}, "is not a selector"),
        ({"json_path": "$.a["}, "is not a path such as"),
        ({"json_path": "$.a", "selector": "p"}, "goes only with JSON"),
        ({"selecter": "p"}, "Did you mean 'selector'"),
        ({"rate": 1}, "rate is shared by all watches"),
        ({"auth": "hunter2"}, "USER:PASSWORD"),
        ({"url": "https://ann:hunter2@a.test/"}, "use --auth"),
    ],
)
def test_a_bad_option_is_refused_with_the_reason_before_anything_is_stored(tmp_path, options, reason):
    with pytest.raises(UsageError, match=reason) as refusal:
        crawler.add_watch(**{"url": URL, **options}, data=tmp_path)
    assert "hunter2" not in str(refusal.value)
    assert not any(tmp_path.iterdir())


def test_long_urls_get_names_of_their_own():
    assert len({checked_target({"url": URL + "x" * 2000 + end})["name"] for end in "ab"}) == 2


def test_yaml_and_toml_say_the_same(tmp_path):
    (tmp_path / "t.yaml").write_text(YAML)
    (tmp_path / "t.toml").write_text(TOML)
    assert read_targets(tmp_path / "t.yaml").targets == read_targets(tmp_path / "t.toml").targets
    added = crawler.add_watches(tmp_path / "t.yaml", data=tmp_path)
    assert [(each["name"], each["interval"]) for each in added] == [
        (f"{URL}feed.xml", 300),
        ("kettle", 300),
        ("no", 300),
    ]
    assert added[1]["options"]["header"] == ["X-Key: ***"]
    assert crawler.add_watches(tmp_path / "t.toml", data=tmp_path) == added == crawler.list_watches(data=tmp_path)
    assert crawler.status("watches", data=tmp_path)["options"].items() >= {"rate": 2, "robots": False}.items()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("targets:\n- a.test\n- {url: b.test, interval: soon}", "target 2: Bad --interval"),
        ("targets:\n- url: a.test\n  selector: #price", "line 3.*in quotes"),
        ("targets:\n- {url: a.test, name: x}\n- {url: b.test, name: x}", "Another is named 'x'"),
        ("rate: fast\ntargets: [a.test]", "Bad --rate"),
        ("rate:\xa02\ntargets: [a.test]", "non-breaking"),
        ("```yaml\ntargets: [a.test]\n```", "remove the ```"),
        ("url: a.test", "it needs one list of targets"),
        (aliases(12, 9), "its aliases repeat too much"),
        (aliases(2000, 1), "too deeply nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_adds_nothing(tmp_path, text, reason):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(UsageError, match=reason):
        crawler.add_watches(tmp_path / "t.yaml", data=tmp_path)
    assert crawler.list_watches(data=tmp_path) == []


def test_any_name_that_can_be_given_can_be_removed(tmp_path):
    crawler.add_watch(URL, name="prix\xa0: thé", data=tmp_path)
    with pytest.raises(NotFoundError, match="no watch named"):
        crawler.remove_watch("prix\xa0: thé", "\0\ud800", data=tmp_path)
    crawler.remove_watch("prix\xa0: thé", data=tmp_path)
    assert crawler.list_watches(data=tmp_path) == []


def test_over_http_watches_need_the_key_and_obey_the_servers_policy(watcher, serve):
    site = serve({"/": "<p>Tea"})
    watcher.add(site.url, "local")
    watcher.work()
    with client_of(watcher.settings.data, key=KEY, crawl_host=("a.test",)) as client:
        assert {client.request(verb, "/api/watches").status_code for verb in ("GET", "POST", "DELETE")} == {401}
        client.headers.update(BEARER)

        def add(**body):
            return client.post("/api/watches", json={"url": URL, **body})

        added = add(name="a/b?c", auth="ann:hunter2")
        assert (added.status_code, added.json()["options"]["auth"]) == (201, "***")
        forbidden = [add(url=site.url), add(url="https://b.test/"), add(auth="env:HOME"), add(header="X: env:HOME")]
        assert [each.status_code for each in forbidden] == [403] * 4
        bad = [add(selector="p["), add(url=[URL]), add(interval=[1]), add(proxy="p:1"), add(name="\0"), add(name=5)]
        assert {each.status_code // 100 for each in bad} == {4}

        assert client.get("/api/watches", params={"limit": 1}).json()["items"] == [added.json()]
        assert [each["watch"] for each in client.get("/api/crawls/watches/changes").json()["items"]] == ["local"]
        assert [client.delete("/api/watches", params={"name": "a/b?c"}).status_code for _ in "12"] == [204, 404]

        watcher.share(allow_private=True)
        assert (add().status_code, "--allow-private" in add().text) == (403, True)
