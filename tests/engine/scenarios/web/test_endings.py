"""Sites that could keep a run from ending, or make its pages depend on timing."""

import threading

from tests.support.site import Reply, page, plain, redirect, words


def test_a_robots_txt_that_redirects_to_an_error_is_given_up(laptop, serve):
    site = serve({"/robots.txt": redirect("/en/robots.txt"), "/en/robots.txt": Reply(status=500), "/": page()})

    status = laptop.crawl(site.url, "--retries", 0, "--cooldown", 0.2, "--give-up-after", 1, status=1)

    assert status["state"] == "blocked" and "robots.txt gave HTTP 500" in status["note"]
    assert "/" not in site.paths


def test_an_endless_crawl_delay_blocks_its_crawl_and_no_later_one(laptop, serve):
    site = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 999999999"), "/": page(text="home")})

    assert "Crawl-delay" in laptop.crawl(site.url, status=1)["note"]
    assert laptop.crawl(site.url, "--name", "mine", "--no-robots")["state"] == "complete"


def test_a_sitemap_on_another_origin_obeys_that_origins_robots_txt(laptop, serve):
    other = serve({"/robots.txt": plain("User-agent: *\nDisallow: /no"), "/yes": lambda _: plain(site.url + "listed")})
    rules = plain(f"Sitemap: {other.url}no\nSitemap: {other.url}yes")
    site = serve({"/robots.txt": rules, "/": page(text="home"), "/listed": page(text="listed")})

    laptop.crawl(site.url)

    assert (other.paths, site.paths) == (["/yes"], ["/", "/listed"])


def test_a_link_into_a_site_is_followed_even_if_a_seed_moves_there_later(laptop, serve):
    parsed = threading.Event()
    new = serve({"*": lambda hit: page(text=words(hit.path))})
    old = serve({"/": lambda _: (parsed.wait(25), redirect(new.url))[1]})
    early = serve({"/": page(new.url + "deep", "/next"), "/next": lambda _: (parsed.set(), page(text="next"))[1]})

    laptop.crawl(early.url, old.url)

    assert sorted(new.paths) == ["/", "/deep"]
