import pytest

import crawler
from tests.support.site import Reply, page, plain
from tests.support.web import leaves


@pytest.fixture(scope="module")
def web(module_web):
    routes = {
        "/": page("/a", "/secret", "/draft", "/broken"),
        "/a": page("/b"),
        "/b": page("/c"),
        "/broken": Reply(status=500),
        "/robots.txt": plain("User-agent: *\nDisallow: /secret"),
    }
    module_web.add("site", routes)
    module_web.add("outside", leaves("/"), seed=None)
    return module_web.crawl("--exclude", "draft", "--max-depth", 2, "--retries", 1)


def why(web, path, name="site"):
    (answer,) = crawler.why(web[name].origin + path, data=web.laptop.data)
    return answer


def test_it_shows_the_normalising_and_the_path_from_the_seed(web):
    origin = web["site"].origin

    answer = why(web, "/b?utm_source=x#top")

    assert answer["path"] == [origin + "/", origin + "/a", origin + "/b"]
    assert answer["normalised"] == ["fragment removed", "parameter utm_source removed (see --keep-param)"]


def test_it_lists_each_attempt(web):
    assert [attempt["status"] for attempt in why(web, "/broken")["attempts"]] == [500, 500]


@pytest.mark.parametrize(
    ("name", "path", "rule", "remedy"),
    [
        ("site", "/secret", "line 2", "--no-robots"),
        ("site", "/draft", "--exclude draft", "--reset exclude"),
        ("site", "/c", "3 clicks", "--max-depth 3"),
        ("site", "/unheard-of", "no followed link", "seed"),
        ("outside", "/", "--scope site", "seed"),
    ],
)
def test_it_names_the_rule_and_what_would_change_it(web, name, path, rule, remedy):
    answer = why(web, path, name)

    assert rule in answer["rule"]
    assert remedy in answer["remedy"]


def test_it_says_that_a_depth_limit_turns_sitemaps_off(laptop, serve):
    site = serve({"/": page(), "/listed": page()})
    site.routes["/sitemap.xml"] = plain(f"{site.origin}/listed")
    laptop.crawl(site.url, "--max-depth", 2)

    assert "--reset max-depth" in laptop.cli("why", f"{site.origin}/listed").stdout

    laptop.crawl(site.url, "--reset", "max_depth")
    assert laptop.records(site)["/listed"]["state"] == "done"
