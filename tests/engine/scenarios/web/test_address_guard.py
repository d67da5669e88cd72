"""A seed on one loopback address stands in for a public site, and servers on another for a private network."""

from tests.support.site import page, plain, redirect
from tests.support.web import leaves, outcome


def test_no_road_leads_to_another_private_address_until_it_is_allowed(web):
    roads = ("link", "redirect", "listed", "number", "mapped", "sitemap", "robots", "seed")
    inner = {road: web.add(road, leaves("/"), seed=None, address="127.0.0.2") for road in roads}
    number = inner["number"].url.replace("127.0.0.2", "0x7f000002")
    mapped = inner["mapped"].url.replace("127.0.0.2", "[::ffff:127.0.0.2]")
    routes = {
        "/": page(inner["link"].url, number, mapped, "/hop"),
        "/hop": redirect(inner["redirect"].url),
        "/robots.txt": plain(f"Sitemap: {inner['sitemap'].url}map.xml"),
        "/sitemap.xml": plain(inner["listed"].url),
    }
    web.add("start", routes)
    web.add("moved robots", leaves("/") | {"/robots.txt": redirect(inner["robots"].url + "robots.txt")})
    web.add("moved seed", {"/": redirect(inner["seed"].url)})

    web.crawl("--scope", "any", "--retries", 0)

    assert [road for road in roads if inner[road].hits] == []
    for road in ("link", "redirect", "listed", "number", "seed"):
        assert outcome(web.records(road)["/"]) == ("skipped", "private"), road
    assert "--allow-private" in web.laptop.cli("why", inner["link"].url).stdout

    web.crawl("--allow-private")

    assert {road for road in roads if inner[road].hits} >= set(roads) - {"mapped"}  # That one needs IPv6.


def test_a_name_is_judged_by_the_address_that_it_resolves_to(laptop, serve):
    inner = serve({"/": page(text="inner")})
    link = inner.url.replace("127.0.0.1", "localhost")
    site = serve({"/": page(link)}, address="127.0.0.2")

    laptop.crawl(site.url, "--scope", "any")

    assert laptop.records()[link]["reason"] == "private"
    assert inner.hits == []
