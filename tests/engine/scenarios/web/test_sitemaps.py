import gzip

import pytest

from tests.support.site import Reply, page, plain, redirect, words
from tests.support.web import leaves


def urlset(*urls, outer="urlset", inner="url"):
    entries = "".join(f"<{inner}><loc>{url}</loc></{inner}>" for url in urls)
    return f'<{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{outer}>'


def xml(body):
    return Reply(body, headers={"Content-Type": "application/xml"})


def index(*urls):
    return xml(urlset(*urls, outer="sitemapindex", inner="sitemap"))


# Each gives routes that list the page /lone of the origin `o`.
FORMS = {
    "usual place": lambda o: {"/sitemap.xml": xml(urlset(f"{o}/lone"))},
    "called HTML": lambda o: {"/sitemap.xml": urlset(f"{o}/lone")},
    "named in robots": lambda o: {"/robots.txt": plain(f"sitemap: {o}/map"), "/map": xml(urlset(f"{o}/lone"))},
    "moved": lambda o: {"/sitemap.xml": redirect("/map"), "/map": xml(urlset(f"{o}/lone"))},
    "index that lists itself": lambda o: {
        "/sitemap.xml": index(f"{o}/sitemap.xml", f"{o}/gone.xml", f"{o}/map.xml.gz"),
        "/map.xml.gz": Reply(gzip.compress(urlset(f"{o}/lone").encode()), headers={"Content-Type": "application/gzip"}),
    },
    "text": lambda o: {"/sitemap.xml": plain(f"{o}/lone\r\n")},
    "RSS": lambda o: {"/sitemap.xml": xml(f"<rss><channel><item><link>{o}/lone</link></item></channel></rss>")},
    "Atom": lambda o: {"/sitemap.xml": xml(f'<feed><entry><link href="{o}/lone"/></entry></feed>')},
    "cut off": lambda o: {"/sitemap.xml": xml(urlset(f"{o}/lone", f"{o}/other")[:-25])},
}
CHAIN = ["/", *(f"/step/{number}" for number in range(1, 9))]


def linked_and_listed(site):
    for at, path in enumerate(CHAIN):
        site.routes[path] = page(*CHAIN[at + 1 : at + 2], text=words(path))
    site.routes["/sitemap.xml"] = xml(urlset(*(site.origin + path for path in ["/lone", *reversed(CHAIN)])))


@pytest.fixture(scope="module")
def crawled(module_web):
    web = module_web
    for name, form in FORMS.items():
        site = web.add(name, leaves("/", "/lone"))
        site.routes |= form(site.origin)
    linked_and_listed(web.add("both", {}))
    outside = web.add("outside", leaves("/"), seed=None)
    site = web.add("strays", leaves("/") | {"/robots.txt": plain("User-agent: *\nDisallow: /secret")})
    site.routes["/sitemap.xml"] = xml(urlset(outside.url, site.origin + "/secret"))
    web.add("broken", leaves("/") | {"/sitemap.xml": Reply(status=500)})
    return web.crawl("--retries", 0)


@pytest.mark.parametrize("name", FORMS)
def test_a_listed_page_is_fetched_and_has_no_depth(crawled, name):
    record = crawled.records(name)["/lone"]

    assert (record["status"], record["depth"]) == (200, None)


def test_a_page_that_is_linked_and_listed_is_fetched_once_and_has_its_depth(crawled):
    assert sorted(crawled["both"].paths) == sorted([*CHAIN, "/lone"])
    assert [crawled.records("both")[path]["depth"] for path in CHAIN] == list(range(len(CHAIN)))


def test_scope_and_robots_apply_to_listed_pages(crawled):
    assert (crawled["strays"].paths, crawled["outside"].hits) == (["/"], [])


def test_a_broken_sitemap_is_no_failure_of_the_crawl(crawled):
    assert (crawled.status["state"], crawled.status["counts"]["failed"]) == ("complete", 0)


@pytest.mark.parametrize(("options", "expected"), [(["--max-depth", 2], CHAIN[:3]), (["--no-sitemaps"], CHAIN)])
def test_sitemaps_can_be_left_out(laptop, serve, options, expected):
    linked_and_listed(site := serve({}))

    laptop.crawl(site.url, *options)

    assert [hit.path for hit in site.hits] == ["/robots.txt", *expected]
