import pytest

from tests.support.site import Reply, page, plain, redirect
from tests.support.web import gaps, hits_on, hub, leaves, outcome

RULES = "User-agent: *\nDisallow: /b"
ROBOTS = {
    "plain": (plain(RULES), ["/a"]),
    "BOM and CRLF": (plain("\ufeffuser-agent : *\r\ndisallow:/b # no\r\n"), ["/a"]),
    "our own group": (plain("User-agent: *\nDisallow: /\n\nUser-agent: Crawler-Cluster\nDisallow: /a"), ["/b"]),
    "another's group": (plain("User-agent: crawler\nDisallow: /"), ["/a", "/b"]),
    "longest rule": (plain("User-agent: *\nDisallow: /*\nAllow: /$\nAllow: /a$"), ["/a"]),
    "called HTML": (Reply(RULES), ["/a"]),
    "huge": (plain(RULES + "\n# padding" * 200_000), ["/a"]),
    "moved": (redirect("/rules"), ["/a", "/rules"]),
    "loop": (redirect("/robots.txt"), ["/a", "/b"]),
    "forbidden": (Reply(RULES, 403), ["/a", "/b"]),
    "failing at first": (lambda hit: plain(RULES) if hit.nth > 1 else Reply(status=500), ["/a"]),
}
NOFOLLOW = {
    "meta": page("/a", head='<meta name="ROBOTS" content="NoIndex, NoFollow">'),
    "meta for us": page("/a", head='<meta name="crawler-cluster" content="none">'),
    "header": Reply(page("/a"), headers={"X-Robots-Tag": ["noindex", "nofollow"]}),
}


@pytest.fixture(scope="module")
def crawled(module_web):
    web = module_web
    for name, (answer, _) in ROBOTS.items():
        web.add(name, hub(leaves("/a", "/b")) | {"/robots.txt": answer, "/rules": plain(RULES)})
    for name, home in NOFOLLOW.items():
        web.add(name, {"/": home})
    web.add("header for another", {"/": Reply(page("/a"), headers={"X-Robots-Tag": "otherbot: noindex, nofollow"})})
    web.add("delay", hub(leaves("/a", "/b", "/c")) | {"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.4")})
    return web.crawl()


@pytest.mark.parametrize("name", ROBOTS)
def test_only_allowed_pages_are_requested(crawled, name):
    assert crawled[name].hits[0].path == "/robots.txt"
    assert sorted(crawled[name].paths) == ["/", *ROBOTS[name][1]]


def test_it_is_read_once_and_a_refusal_is_recorded(crawled):
    assert len(hits_on(crawled["plain"], "/robots.txt")) == 1
    assert outcome(crawled.records("plain")["/b"]) == ("skipped", "robots")


@pytest.mark.parametrize("name", NOFOLLOW)
def test_a_page_can_forbid_following_and_indexing(crawled, name):
    record = crawled.records(name)["/"]

    assert crawled[name].paths == ["/"]
    assert record["noindex"] and record["nofollow"]


def test_a_header_for_another_crawler_does_not_apply(crawled):
    assert crawled["header for another"].paths == ["/", "/a"]


def test_crawl_delay_spaces_the_requests(crawled):
    assert len(crawled["delay"].paths) == 4
    assert min(gaps(crawled["delay"].hits)) > 0.3


def test_while_it_answers_5xx_nothing_is_fetched_and_nothing_is_lost(web):
    site = web.add("site", hub(leaves("/a", "/b")) | {"/robots.txt": Reply(status=500)})

    web.crawl("--retries", 0, "--cooldown", 0.2, "--give-up-after", 0.5, status=1)
    assert (web.status["state"], site.paths) == ("blocked", [])
    assert "robots.txt" in web.status["note"]

    site.routes["/robots.txt"] = plain(RULES)
    web.laptop.cli("resume")
    assert site.paths == ["/", "/a"]


def test_refusing_every_seed_blocks_the_run_and_an_owner_can_turn_it_off(web):
    site = web.add("site", {"/": NOFOLLOW["meta"], "/robots.txt": plain("User-agent: *\nDisallow: /")})

    web.crawl(status=1)
    assert (web.status["state"], site.paths) == ("blocked", [])
    assert "--no-robots" in web.status["note"]

    web.crawl("--no-robots")
    assert site.paths == ["/", "/a"]
