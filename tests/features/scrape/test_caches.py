import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx

from crawler.core.compression import decompress
from crawler.features.scrape.caches import CachedAnswer, DiskCache, MemoryCache
from tests.features.scrape.support import feed, picked, with_feed
from tests.support.site import Reply, page, redirect, words


def counting(hit):
    return page(text=f"Visit {hit.nth}")


def files_of(laptop):
    return list((laptop.data / "cache" / "scrapes").iterdir())


def test_a_fresh_hit_makes_no_request_and_cannot_be_spoilt(serve, scrape):
    site = serve({"/": page("/a", "/b")})
    for _ in range(3):
        found = scrape(site.url, "links")
        assert [link["text"] for link in found["links"]] == ["more", "more"]
        found["links"].pop()["text"] = found["links"][0]["text"] = "spoilt"
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/"]


def test_the_memory_keeps_the_most_recently_used(serve, scrape, laptop, monkeypatch):
    monkeypatch.setenv("CRAWLER_SCRAPE_ENTRIES", "2")
    site = serve({"*": counting})
    for name in "abac":
        scrape(site.url + name)
    for file in files_of(laptop):
        file.unlink()
    assert [scrape(site.url + name)["cached"] for name in "acb"] == [True, True, False]


def test_forgetting_a_page_leaves_the_order_of_the_others():
    cache = MemoryCache()
    for name in "abc":
        cache.put(name, CachedAnswer(name, time.time(), b"{}"), max_entries=3)
    cache.get("a", max_age=60)
    cache.forget("c")
    cache.put("d", CachedAnswer("d", time.time(), b"{}"), max_entries=2)
    assert [name for name in "abcd" if cache.get(name, max_age=60)] == ["a", "d"]


def test_the_memory_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr("crawler.features.scrape.caches._MEMORY_BYTES", 10)
    cache = MemoryCache()
    for name, size in {"a": 4, "b": 4, "c": 4, "d": 11}.items():
        cache.put(name, CachedAnswer(name, time.time(), b"x" * size), max_entries=100)
    assert [name for name in "abcd" if cache.get(name, max_age=60)] == ["b", "c"]


def test_an_old_page_is_asked_for_conditionally(serve, scrape, monkeypatch):
    def tagged(hit):
        return Reply(status=304) if "if-none-match" in hit.headers else Reply(counting(hit), headers={"ETag": '"a"'})

    site = serve({"/": tagged})
    scrape(site.url)
    monkeypatch.setenv("CRAWLER_SCRAPE_MAX_AGE", "0")
    assert picked(scrape(site.url), "status", "text", "cached") == (200, "Visit 1", False)
    assert all(scrape(site.url, max_age=age)["cached"] for age in ("1h", 1e20, timedelta(hours=1)))
    assert scrape(site.url, force_refresh=True)["text"] == "Visit 3"


def test_a_forced_refresh_replaces_every_answer_about_the_page(serve, scrape):
    site = serve({"/": counting})
    scrape(site.origin, "markdown")
    scrape(site.url + "#top", force_refresh=True)
    assert scrape(site.origin, "markdown")["markdown"].strip() == "Visit 2"


def test_another_process_uses_the_disk(serve, scrape, laptop):
    site = serve({"/": counting})
    scrape(site.url, "links")
    found = json.loads(laptop.cli("scrape", site.url, "--extract", "text").stdout)
    assert picked(found, "text", "cached") == ("Visit 1", True)


def test_damaged_files_are_misses(serve, scrape, laptop, restart):
    site = serve({"/": page(text=words(1, 3))})
    scrape(site.url)
    for damage in (lambda _: b"", lambda data: data[:30], lambda data: data.replace(words(1, 1).encode(), b"spoilt")):
        for file in files_of(laptop):
            file.write_bytes(damage(file.read_bytes()))
        restart()
        assert scrape(site.url)["text"] == words(1, 3)


def test_the_disk_is_bounded(tmp_path):
    cache = DiskCache(tmp_path, max_bytes=20_000)
    for number in range(10):
        cache.put(number, number)
    cache.evict()
    assert len(list(tmp_path.iterdir())) == 4


def test_a_folder_that_cannot_be_written_does_not_stop_it(serve, scrape, tmp_path):
    (tmp_path / "file").touch()  # Permissions would not stop root.
    site = serve({"/": counting, "/busy": Reply(status=429, headers={"Retry-After": "600"})})
    found = [scrape(site.url + path, data=tmp_path / "file" / "data") for path in ("", "", "busy", "next")]
    assert [each["reason"] for each in found] == [None, None, "throttled", "cooldown"]
    assert site.paths == ["/", "/busy"]


def test_each_user_has_their_own_copy_and_no_secret_is_stored(serve, scrape, laptop, tmp_path, monkeypatch):
    site = serve({"/": lambda hit: Reply(counting(hit), headers={"Set-Cookie": "session=secret-from-site"})})
    jar, seen = tmp_path / "cookies.txt", [scrape(site.url)["text"]]
    for user in ("ann", "bob"):
        monkeypatch.setenv("TOKEN", f"secret-env-{user}")
        jar.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tsecret-{user}\n")
        for options in (
            {"auth": f"{user}:secret"},
            {"header": f"X-Key: secret-{user}"},
            {"header": httpx.Headers({"Authorization": f"secret-{user}"})},  # Its repr hides the value.
            {"header": "X-Key: env:TOKEN"},
            {"cookies": jar},
        ):
            seen.append(scrape(site.url, **options)["text"])
            assert picked(scrape(site.url, **options), "text", "cached") == (seen[-1], True)
    assert seen == [f"Visit {n}" for n in range(1, 12)]
    for file in files_of(laptop):
        assert b"secret" not in decompress(file.read_bytes()[4:])
        assert file.stat().st_mode & 0o077 == 0


def test_credentials_stay_with_their_origin(serve, scrape, tmp_path):
    other = serve({"/": page(text="Elsewhere")})
    other.routes["/rss"] = feed(other.origin)
    site = serve({"/": redirect(other.url), "/news": with_feed(other.url + "rss")})
    (jar := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tsecret\n")
    options = {"auth": "ann:secret", "header": "X-Key: secret", "cookies": jar}
    assert scrape(site.url, **options)["text"] == "Elsewhere"
    assert scrape(site.url + "news", "headlines", **options)["source"] == "feed"
    names = {"authorization", "x-key", "cookie"}
    assert all(names <= hit.headers.keys() for hit in site.hits)
    assert not any(names & hit.headers.keys() for hit in other.hits)


def test_threads_and_event_loops_share_one_request(serve, scrape):
    site = serve({"*": counting}, delay=0.05)
    with ThreadPoolExecutor(8) as threads:
        assert {each["text"] for each in threads.map(scrape, [site.url] * 8)} == {"Visit 1"}

    async def inside():
        return [scrape(site.url + "a"), *scrape([site.url + "b"] * 3, force_refresh=True)]

    assert {each["text"] for each in asyncio.run(inside())} == {"Visit 1"}
    assert site.paths == ["/", "/a", "/b"]
