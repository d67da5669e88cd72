import socket
import time
from email.utils import formatdate

import pytest

from tests.support.site import Reply, page, tree, words
from tests.support.web import gaps, hits_on, hub, leaves, outcome

PAGES = [f"/p/{number}" for number in range(30)]
COOLDOWN = 0.8


def once(answer):
    return hub({"/a": lambda hit: answer() if hit.nth == 1 else page(text="at last")} | leaves("/b", "/c"))


def outage(web, name, answer, requests):
    """A site that gives `answer` to so many requests after its first few."""

    def route(hit):
        if 5 < len(site.hits) <= 5 + requests:
            return answer
        return page(*PAGES * (hit.path == "/"), text=words(hit.path))

    site = web.add(name, {"*": route})


@pytest.fixture(scope="module")
def crawled(module_web):
    web = module_web
    web.add("429", once(lambda: Reply(status=429)))
    web.add("503", once(lambda: Reply(status=503)))
    web.add("seconds", once(lambda: Reply(status=429, headers={"Retry-After": 2})))
    web.add("date", once(lambda: Reply(status=503, headers={"Retry-After": formatdate(time.time() + 3, usegmt=True)})))
    outage(web, "5xx", Reply(status=500), 6)
    outage(web, "403", Reply(status=403), 21)
    web.add("bad pages", hub(dict.fromkeys(PAGES[:8], Reply(status=500)) | leaves(*PAGES[8:])))
    web.add("closed area", hub(dict.fromkeys(PAGES[:25], Reply(status=403)) | leaves(*PAGES[25:])))
    web.add("404", {"/": page(*PAGES)})
    # A sitemap's request could fall anywhere in a streak.
    return web.crawl("--host-concurrency", 1, "--retries", 1, "--cooldown", COOLDOWN, "--no-sitemaps")


@pytest.mark.parametrize(("name", "seconds"), [("429", 1), ("503", 1), ("seconds", 2), ("date", 1.9)])
def test_the_whole_host_pauses_when_it_asks_us_to(crawled, name, seconds):
    hits = crawled[name].hits

    assert gaps(hits)[hits.index(hits_on(crawled[name], "/a")[0])] >= seconds - 0.01
    assert crawled.records(name)["/a"]["text"] == "at last"


@pytest.mark.parametrize(("name", "streak"), [("5xx", 5), ("403", 20)])
def test_a_streak_starts_a_cooldown_and_no_page_is_lost(crawled, name, streak):
    assert gaps(crawled[name].hits)[4 + streak] >= COOLDOWN - 0.01
    assert {record["status"] for record in crawled.records(name).values()} == {200}


@pytest.mark.parametrize(
    ("name", "bad", "expected"),
    [("bad pages", 8, ("failed", 500)), ("closed area", 25, ("done", 403)), ("404", 30, ("done", 404))],
)
def test_bad_pages_do_not_condemn_a_healthy_host(crawled, name, bad, expected):
    outcomes = [(record["state"], record["status"]) for record in map(crawled.records(name).get, PAGES)]

    assert outcomes == [expected] * bad + [("done", 200)] * (len(PAGES) - bad)
    assert crawled.status["state"] == "complete"


def test_hosts_that_never_answer_are_given_up_and_only_a_seeds_blocks_the_run(web):
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        dead = [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in (refusing, silent)]
        web.add("site", {"/": page(*dead)})

        web.crawl("--scope", "any", "--retries", 0, "--timeout", 1)
        assert (web.status["state"], set(web.status["blocked_sites"])) == ("complete", set(dead))

        status = web.laptop.crawl(dead[0], "--retries", 0, status=1)
        assert (status["state"], status["counts"]["queued"]) == ("blocked", 1)


def test_a_host_that_keeps_failing_is_given_up_and_a_resume_loses_nothing(web):
    def dying(hit):
        site.routes["/"] = Reply(status=500)
        return Reply(status=500)

    site = web.add("site", hub(dict.fromkeys(PAGES, dying)))

    web.crawl("--cooldown", 0.2, "--give-up-after", 3, "--host-concurrency", 1, status=1)
    assert (web.status["state"], web.status["counts"]["queued"]) == ("blocked", len(PAGES))
    cooldowns = [gap for gap in gaps(site.hits) if gap > 0.19]
    assert len(cooldowns) >= 3 and max(cooldowns) > 0.39

    site.routes |= leaves(*PAGES)
    web.laptop.cli("resume")
    assert web.laptop.status()["statuses"] == {"200": len(PAGES) + 1}


def test_an_error_from_every_seed_blocks_the_run(web):
    web.add("missing", {})
    web.add("forbidden", {"*": Reply(status=403)})
    web.add("broken", {"/": Reply(status=500)})

    web.crawl("--retries", 0, status=1)

    assert web.status["state"] == "blocked"
    assert "HTTP " in web.status["note"]


def test_hosts_share_the_global_rate_and_each_has_its_own_budget(web):
    sites = [web.add(name, tree(30)) for name in "abc"]

    web.crawl("--global-rate", 20, "--max-host-pages", 8)

    times = sorted(hit.at for site in sites for hit in site.hits)
    assert times[-1] - times[0] >= (len(times) - 3) / 20
    assert [len(site.paths) for site in sites] == [8, 8, 8]
    assert {outcome(record) for record in web.records("a").values()} == {("done", None), ("skipped", "host_budget")}
