"""The real command: its sockets, its processes, and a cluster behind it."""

import re
import socket
import sys
from contextlib import closing, suppress
from urllib.parse import quote, urlsplit

import httpx
import pytest

from tests.support.deployment import Deployment, one_line, wait_until
from tests.support.site import page
from tests.web.support import BEARER, KEY, ODD_NAME, launch

POST = f"POST /api/crawls HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {KEY}\r\n".encode()


@pytest.fixture(scope="module")
def url(crawled, tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("server"), CRAWLER_API_KEY=KEY)) as deployment:
        process, url = launch(deployment, "--data", crawled.data, "--processes", 2)
        yield url
        process.kill()
        wait_until(lambda: not process.family(), "the other processes to notice")
        assert "Traceback" not in process.output


def first_status(url, start, repeated=b""):
    """Sends far more than any limit, and never finishes the request."""
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60) as connection:
        connection.sendall(start)
        with suppress(ConnectionError):
            connection.sendall(repeated * (1_200_000 // len(repeated)) if repeated else b"")
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize(
    ("start", "repeated", "status"),
    [
        (b"GET /api/search?q=" + b"a" * 40_000 + b" HTTP/1.1\r\n\r\n", b"", 414),
        (b"GET / HTTP/1.1\r\nCookie: " + b"a" * 70_000 + b"\r\n\r\n", b"", 431),
        (b"GET /", b"a", 431),
        (b"GET / HTTP/1.1\r\n", b"X-More: " + b"a" * 100 + b"\r\n", 431),
        (POST + b"Content-Length: 1000001\r\n\r\n", b"", 413),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n", b"400\r\n" + b" " * 1024 + b"\r\n", 413),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X-More: " + b"a" * 100 + b"\r\n", 431),
        (POST + b"Content-Length: -1\r\n\r\n", b"", 400),
        (b"GET /search?q=\xff\xfe HTTP/1.1\r\n\r\n", b"", 400),
    ],
    ids=["url", "header", "endless url", "endless headers", "body", "chunks", "endless trailers", "length", "bytes"],
)
def test_an_oversized_or_broken_request_is_refused_before_its_end(url, start, repeated, status):
    assert first_status(url, start, repeated) == status


def test_a_large_body_within_the_limit_is_read_each_time(url):
    with httpx.Client(base_url=url, headers=BEARER | {"Content-Type": "application/json"}) as client:
        for _ in range(3):
            assert "Give a URL" in client.post("/api/crawls", content=b" " * 999_000 + b"{}").json()["error"]


def test_an_odd_name_survives_the_wire(url):
    assert "gremlin" in httpx.get(f"{url}/search/{quote(ODD_NAME)}?q=gremlin").text
    assert "'a%20b'" in httpx.get(f"{url}/api/crawls/a%2520b", headers=BEARER).json()["error"]


def test_behind_an_https_proxy_the_cookie_and_the_search_box_are_https(url):
    elsewhere = httpx.HTTPTransport(local_address="127.0.0.2" if sys.platform == "linux" else None)
    with httpx.Client(base_url=url, headers={"X-Forwarded-Proto": "https"}, transport=elsewhere) as client:
        assert "; Secure" in client.post("/sign-in", data={"key": KEY}).headers["set-cookie"]
        assert f"{url.replace('http', 'https')}/search/manual" in client.get("/search/manual").text


def test_searches_are_counted_across_processes(url):
    for _ in range(12):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60) as connection:
            connection.sendall(b"GET /api/search?q=tomatoes&name=manual HTTP/1.1\r\n\r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
    text = httpx.get(f"{url}/metrics", headers=BEARER).text
    assert re.findall(r'crawler_searches_total{crawl="manual",outcome="found"} (.*)', text) == ["12.0"]


def test_a_port_that_is_taken_is_explained(url, laptop):
    assert "Choose another --port" in one_line(laptop.cli("serve", "--port", urlsplit(url).port, status=1))


def test_a_cluster_s_search_outlives_postgres_and_redis(cluster, postgres, redis_server, serve, tmp_path):
    def total(url):
        return httpx.get(f"{url}/api/search?q=quince&name=orchard").json().get("total")

    site = serve({"/": page("/jam", text="Quince trees"), "/jam": page(text="Quince jam")})
    worker = cluster.worker("fetch,parse", "--concurrency", 2, wait=False)
    process, url = launch(cluster, "--allow-private", CRAWLER_API_KEY=KEY)
    cluster.wait_for(worker)
    with httpx.Client(base_url=url, headers=BEARER, timeout=90) as api:
        assert api.post("/api/crawls", json={"url": site.url, "name": "orchard", "public": True}).status_code == 202
        wait_until(lambda: total(url) == 2, "the pages to be found")
        assert 'href="http://127.0.0.1:5555">Flower' in api.get("/dashboard/orchard").text

        worker.kill_all()
        postgres.stop()
        redis_server.stop()
        _, second = launch(cluster, "--data", tmp_path / "empty")
        assert (total(url), total(second), api.get("/healthz").json()) == (2, 2, {"status": "ok"})
        for response in (api.get("/api/crawls"), api.post("/api/crawls", json={"name": "orchard"})):
            assert (response.status_code, "Cannot use Postgres" in response.json()["error"]) == (503, True), (
                response.text
            )
        assert api.get("/dashboard").status_code == 503
        assert "crawler_database_up 0.0" in api.get("/metrics").text
    process.terminate()
    wait_until(lambda: not process.family(), "the server to stop")
    assert "Traceback" not in process.output
