from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.features.scrape.support import PRODUCT, feed, front, picked, with_feed
from tests.support.deployment import wait_until
from tests.support.site import Gate, Reply, page, redirect
from tests.web.support import BEARER, KEY, client_of


@pytest.fixture
def client(laptop):
    with client_of(laptop.data, BEARER, key=KEY, allow_private=True) as made:
        yield made


def post(client, url, **body):
    return client.post("/api/scrape", json={"url": url, "rate": 0} | body)


def test_it_gives_what_python_gives(serve, client, scrape):
    site, kinds = serve({"/": PRODUCT}), ["structured", "tables", "markdown", "article", "links"]
    first, second = post(client, [site.url, site.url + "gone"], extract=kinds, field={"p": "p"}).json()["results"]
    assert first | {"cached": True} == scrape(site.url, kinds, field={"p": "p"})
    assert picked(second, "status", "source") == (404, None)
    assert client.post("/api/scrape", json={"url": site.url}, headers={"Authorization": ""}).status_code == 401


def test_a_changed_list_is_a_conflict(serve, client):
    site = serve({"/": front(130)})
    first = post(client, site.url, extract="links").json()
    rest = post(client, site.url, extract="links", cursor=first["cursor"]).json()
    assert (len(first["links"]), len(rest["links"]), rest["cursor"]) == (100, 30, None)
    site.routes["/"] = front(131)
    assert post(client, site.url, extract="links", cursor=first["cursor"], max_age=0).status_code == 409


def test_bad_requests_fetch_nothing(serve, client):
    site = serve({})
    bodies = [{"url": each} for each in (None, [], {}, 5, [[site.url]], {site.url: 1}, [site.url] * 101, "\x00")]
    bodies += [{"extract": each} for each in ("pictures", 5, {"text": 1}, [["text"]], False)]
    bodies += [{"field": each} for each in ("p", {"a": "p["}, {"a": 5}, {"a": None}, {"a": ["p"]}, [5])]
    bodies += [{"limit": 0}, {"limit": 1.5}, {"max_age": {}}, {"cursor": []}, {"header": {"a": 5}}, {"render": True}]
    bodies += [{"urls": [site.url]}, {"data": "/"}, {"config": "a"}, {"page_hook": "os:getcwd"}, {"may_ask": 1}]
    for body in bodies:
        answer = post(client, **{"url": site.url} | body)
        assert (answer.status_code, list(answer.json())) == (400, ["error"]), body
    for text in ("[]", "{", '"a"', f'{{"url": "{site.url}", "extract": "\\ud800"}}'):
        assert client.post("/api/scrape", content=text, headers={"Content-Type": "application/json"}).status_code == 400
    assert site.hits == []


def test_powers_need_the_servers_leave(serve, client, laptop, tmp_path, monkeypatch):
    site = serve({"/": page(text="Hello")})
    monkeypatch.setenv("TOKEN", "ann:secret")
    (jar := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tsecret\n")
    powers = [{"auth": "env:TOKEN"}, {"header": {"X-Key": " env:TOKEN"}}, {"cookies": str(jar)}]
    for body in [*powers, {"ca_file": str(jar)}, {"proxy": "env:TOKEN"}]:
        assert post(client, site.url, **body).status_code == 403, body
    with client_of(laptop.data, BEARER) as strict:
        for url in (site.url, site.url.replace("127.0.0.1", "localhost")):
            assert "--allow-private" in post(strict, url).json()["error"]
    assert site.hits == []
    with client_of(laptop.data, BEARER, allow_private=True, allow_env=True, allow_files=True) as lax:
        assert [post(lax, site.url, extract="text", **body).json()["text"] for body in powers] == ["Hello"] * 3


def test_crawl_host_holds_through_redirects_feeds_and_the_cache(serve, client, laptop):
    other = serve({"/": front(6)}, address="127.0.0.2")
    other.routes["/rss"] = feed(other.origin)
    site = serve({"/": redirect(other.url), "/news": with_feed(other.url + "rss")})
    urls, options = [site.url, site.url + "news"], {"extract": "headlines", "allow_private": True}
    assert [each["source"] for each in post(client, urls, **options).json()["results"]] == ["http", "feed"]
    other.hits.clear()
    with client_of(laptop.data, BEARER, allow_private=True, crawl_host=("127.0.0.1",)) as confined:
        assert post(confined, [site.url, other.url]).status_code == 403
        led, news = post(confined, urls, **options).json()["results"]
    assert (led["reason"], news["headlines"], other.hits) == ("scope", [], [])


def test_it_holds_for_scripts_too_and_a_half_made_page_says_so(serve, laptop):
    other = serve({}, address="127.0.0.2")
    script = f"fetch('{other.url}'); fetch('/away'); fetch('/more'); app.innerHTML = `{front(6)}`"
    routes = {"/away": redirect(other.url), "/more": Reply(status=500)}
    site = serve({"/": f"<div id=app></div><script>{script}</script>"} | routes)
    with client_of(laptop.data, BEARER, allow_private=True, crawl_host=("127.0.0.1",)) as confined:
        found = post(confined, site.url, extract="headlines", allow_private=True).json()
    assert (found["source"], len(found["headlines"]), other.hits) == ("browser", 6, [])
    assert "/more gave HTTP 500" in found["error"]


def test_slow_scrapes_leave_the_rest_of_the_server_free(serve, client):
    site = serve(routes := {f"/{n}": page() for n in range(45)})
    gate = Gate(routes, *routes)
    with ThreadPoolExecutor(45) as threads:
        for path in routes:
            threads.submit(post, client, site.origin + path, extract="text", host_concurrency=45, timeout=100)
        try:
            wait_until(lambda: len(site.paths) >= 32, "the scrapes")
            assert client.get("/api/crawls").status_code == 200
            assert len(site.paths) == 32
        finally:
            gate.open()


def test_it_is_described(client):
    schema = client.get("/openapi.json").json()
    route = schema["paths"]["/api/scrape"]["post"]
    asked = route["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert {"url", "extract", "cursor", "field", "auth"} <= asked.keys()
    assert asked["retries"]["default"] == 1
    assert "default" not in asked["render"]
    assert "Scrapes" in str(route["responses"]["200"])
    assert "headlines" in schema["components"]["schemas"]["Scrape"]["properties"]
    assert "/api/scrape" in client.get("/docs").text
