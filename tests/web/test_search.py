"""What the public sees."""

import re
from html import unescape
from html.parser import HTMLParser
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from crawler.features.search.index import searcher
from tests.features.search.indexes import Writer, new_store
from tests.web.support import BEARER, HERE, MARKUP, ODD_NAME, client_of

ODD = quote(ODD_NAME)


def search(client, q, **parameters):
    response = client.get("/api/search", params={"q": q, **parameters})
    assert response.status_code == 200, response.text
    return response.json()


def result_links(response):
    return [unescape(each) for each in re.findall(r'<h2 dir="auto"><a href="([^"]+)"', response.text)]


def words_on(response):
    return unescape(re.sub("<[^>]+>", "", response.text))


def tags(response):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, dict(attributes)))
    parser.feed(response.text)
    return found


def test_the_site_list_has_the_public_crawls_and_each_link_works(visitor):
    sites = visitor.get("/api/sites").json()
    assert [(site["name"], site["pages"]) for site in sites] == [(ODD_NAME, 2), ("manual", 27)]
    links = [each["href"] for name, each in tags(visitor.get("/")) if name == "a" and "/search/" in each["href"]]
    assert links == [f"/search/{ODD}", "/search/manual"]
    assert [visitor.get(link).status_code for link in links] == [200, 200]


def test_the_query_may_go_by_its_name_in_python(visitor):
    assert visitor.get("/api/search", params={"query": "page"}).json() == search(visitor, "page")


def test_a_result_has_its_title_address_and_marked_snippet(visitor, crawled):
    first = search(visitor, "chapter 7 watering")["results"][0]
    assert (first["url"], first["title"], first["crawl"]) == (f"{crawled.manual[0]}/guide/7", "Chapter 7", "manual")
    assert "<mark>Watering</mark> tomatoes" in first["snippet_html"]


def test_paging_gives_each_result_once_in_the_api_and_on_the_page(visitor):
    answers = [search(visitor, "tomatoes", name="manual", offset=offset) for offset in (0, 10, 20, 30)]
    assert [(each["total"], len(each["results"])) for each in answers] == [(24, 10), (24, 10), (24, 4), (24, 0)]
    urls = [result["url"] for each in answers for result in each["results"]]
    assert len(set(urls)) == 24

    shown, following = [], ["/search/manual?q=tomatoes"]
    while following:
        shown += result_links(response := visitor.get(following[0]))
        following = [each["href"] for _, each in tags(response) if each.get("rel") == "next"]
    assert shown == [result["section_url"] for each in answers for result in each["results"]]


@pytest.mark.parametrize(
    ("asked", "shown"), [("0", 1), ("-2", 1), ("x", 1), ("", 1), ("2.5", 1), ("4", 3), ("1002", 3), ("9" * 30, 3)]
)
def test_a_page_out_of_range_gives_the_nearest(visitor, asked, shown):
    nearest = visitor.get(f"/search/manual?q=tomatoes&page={shown}")
    assert result_links(nearest)
    assert visitor.get(f"/search/manual?q=tomatoes&page={asked}").text == nearest.text


@pytest.mark.parametrize("path", ["/api/search?name=manual&", "/api/search?", "/search/manual?"])
def test_exact_and_typing_reach_the_searcher(visitor, monkeypatch, path):
    modes = []

    def noting(*arguments, find=searcher.find, **options):
        modes.append((options["exact"], options["typing"]))
        return find(*arguments, **options)

    monkeypatch.setattr(searcher, "find", noting)
    for mode in ("", "exact=true", "typing=1"):
        visitor.get(f"{path}q=tomatoes&{mode}")
    assert modes == [(False, False), (True, False), (False, True)]


@pytest.mark.parametrize("mode", ["exact=true", "typing=true"])
def test_the_next_page_is_of_the_same_search(visitor, mode):
    response = visitor.get(f"/search?q=tomatoes&path=/guide/&{mode}")
    (following,) = [each["href"] for _, each in tags(response) if each.get("rel") == "next"]
    assert following == f"/search?q=tomatoes&page=2&path=%2Fguide%2F&{mode}"


def test_the_page_has_the_sections_that_the_api_gives(visitor):
    (result,) = search(visitor, "compost")["results"]
    response = visitor.get("/search?q=compost")
    links = [each["href"] for name, each in tags(response) if name == "a" and each["href"].startswith("http")]
    assert links == [place["section_url"] for place in (result, *result["other_sections"])]
    assert all(place["section"] in response.text for place in (result, *result["other_sections"]) if place["section"])


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("tomatoes compost", "1 result with all the words, and 23 with some"),
        ("shed barn", "2 results with only some of the words"),
        ('tomatoes -compost -"second shed"', "Leaving out pages with compost or"),
    ],
)
def test_the_page_tells_of_partial_matches_and_exclusions(visitor, query, said):
    assert said in words_on(visitor.get("/search", params={"q": query}))


@pytest.mark.parametrize(
    ("filters", "total"),
    [
        ({"path": "/guide/"}, 23),
        ({"path": " /guide/ ", "site": " 127.0.0.1 "}, 23),
        ({"path": " ", "site": " "}, 24),
        ({"type": "text"}, 1),
        ({"type": "pdf"}, 0),
        ({"site": "127.0.0.1"}, 24),
        ({"site": "elsewhere.test"}, 0),
        ({"site": "", "path": "", "type": "", "name": ""}, 24),
    ],
)
def test_filters_narrow_the_api_and_the_page_alike(visitor, filters, total):
    assert search(visitor, "tomatoes", **filters)["total"] == total
    response = visitor.get("/search", params={"q": "tomatoes", **filters})
    assert (f">{total} result" if total else "No page matches") in response.text


def test_fewer_filters_are_advised_only_if_there_are_any(visitor):
    assert "No page matches. Try other words.<" in visitor.get("/search?q=zzzzzz").text
    assert "Try other words, or fewer filters.<" in visitor.get("/search?q=zzzzzz&path=/guide/").text


def test_a_typo_is_corrected_and_the_words_as_typed_are_on_offer(visitor):
    corrected = visitor.get("/search/manual?q=waterimg+")
    assert "Showing results for watering. Search instead for waterimg." in words_on(corrected)
    assert "23 results" in corrected.text

    (link,) = re.findall(r'Search instead for <a href="([^"]+)"', corrected.text)
    as_typed = visitor.get(unescape(link))
    assert "No page matches" in as_typed.text

    (link,) = re.findall(r'Did you mean <a href="([^"]+)"', as_typed.text)
    assert result_links(visitor.get(unescape(link))) == result_links(corrected)


@pytest.mark.parametrize(
    "text", ["", "%00", "a%00b", "%ff%fe", "%ed%a0%80", "%", "%22", "-", "*", "site:", "(%5B%5C", "a+" * 5000], ids=len
)
def test_no_query_or_filter_is_an_error(visitor, text):
    for path in ("/api/search", "/search", "/search/manual"):
        for query in (f"q={text}", f"q=tomatoes&site={text}", f"q=tomatoes&path={text}"):
            assert visitor.get(f"{path}?{query}").status_code == 200
    assert visitor.get(f"/api/search?name=x{text}").status_code == 404
    assert visitor.get(f"/search/x{text}").status_code == 404


@pytest.mark.parametrize("bad", ["limit=0", "limit=101", "limit=x", "offset=-1", "offset=10001", "type=doc", "exact=x"])
def test_a_bad_parameter_is_named(visitor, bad):
    response = visitor.get(f"/api/search?q=a&{bad}")
    assert response.status_code == 400
    assert response.json()["error"].startswith(f"Bad {bad.partition('=')[0]}: ")


def test_a_crawl_that_signed_in_is_found_only_by_name_and_with_the_key(visitor, operator, crawled):
    assert search(visitor, "salaries")["total"] == search(operator, "salaries")["total"] == 0
    assert search(visitor, "salariez")["did_you_mean"] is None
    assert "staff" not in visitor.get("/").text
    (payroll,) = search(operator, "salaries", name="staff")["results"]
    assert (payroll["title"], payroll["url"]) == ("Payroll", f"{crawled.staff}/")
    assert result_links(operator.get("/search/staff?q=salaries")) == [payroll["section_url"]]
    assert "Put this search box" not in operator.get("/search/staff").text


@pytest.mark.parametrize("path", ["/api/search?q=salaries&name={}", "/search/{}", "/search?q=a&name={}"])
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_a_private_crawl_looks_just_like_a_missing_one(visitor, path, headers):
    private, missing = (visitor.get(path.format(name), headers=headers) for name in ("staff", "stuff"))
    assert (private.status_code, private.headers) == (404, missing.headers)
    assert private.text.replace("staff", "stuff") == missing.text


def test_scripts_of_listed_origins_can_read_answers_and_refusals_of_search_alone(crawled):
    def allowed(path, origin="https://blog.test"):
        return client.get(path, headers={"Origin": origin}).headers.get("access-control-allow-origin")

    with client_of(crawled.data, allow_origin=("https://blog.test",)) as client:
        assert allowed("/api/search?q=a") == allowed("/api/search?limit=0") == "https://blog.test"
        assert allowed("/api/search?q=a", "https://other.test") is allowed("/api/crawls") is None
        assert client.get("/api/search?name=staff", headers={"Origin": "https://blog.test"}).status_code == 404


@pytest.fixture(scope="module")
def sites_folder(tmp_path_factory):
    """The data of three public crawls and a private one, each page of which says "tea"."""
    folder = tmp_path_factory.mktemp("sites")
    store = new_store(folder)
    crawls = {
        "docs": ["https://docs.example.org/", "https://www.shop.test/", "http://old.test/", "https://dev.test:8443/"],
        "blog": ["https://blog.test/"],
        "news": ["https://blog.test/news"],
        "wiki": ["https://wiki.test/", "https://blog.test/drafts"],
    }
    for name, urls in crawls.items():
        writer = Writer(store, folder / "writer", name)
        writer.public = name != "wiki"
        writer.write({url: f"tea at {url}" for url in urls})
    return folder


@pytest.fixture(scope="module")
def ask(sites_folder):
    """Searches as a script of some origin would."""
    with client_of(sites_folder) as client:
        yield lambda origin, query, **headers: client.get(
            f"/api/search?q=tea&{query}", headers={"Origin": origin} | headers
        )


def may_read(response):
    assert response.headers["vary"] == "Origin"
    return response.headers.get("access-control-allow-origin") == response.request.headers["origin"]


@pytest.mark.parametrize(
    ("origin", "is_own"),
    [
        ("https://docs.example.org", True),
        ("https://www.docs.example.org", True),
        ("https://shop.test", True),
        ("http://old.test", True),
        ("https://old.test", True),
        ("https://dev.test:8443", True),
        ("http://docs.example.org", False),
        ("https://docs.example.org:8443", False),
        ("https://dev.test", False),
        ("https://example.org", False),
        ("https://user.docs.example.org", False),
        ("https://docs.example.org.other.test", False),
        ("https://blog.test", False),
        ("null", False),
    ],
)
def test_a_public_crawl_s_own_origins_may_read_it(ask, origin, is_own):
    response = ask(origin, "name=docs")
    assert (response.status_code, may_read(response)) == (200, is_own)


def test_a_site_s_script_that_names_no_crawl_searches_its_own_public_ones(ask, sites_folder):
    def crawls(response):
        return {result["crawl"] for result in response.json()["results"]}

    own, stranger = ask("https://blog.test", ""), ask("https://wiki.test", "")
    assert (crawls(own), may_read(own), may_read(stranger)) == ({"blog", "news"}, True, False)
    with client_of(sites_folder, allow_origin=("*",)) as client:
        listed = client.get("/api/search?q=tea", headers={"Origin": "https://blog.test"})
    assert (crawls(listed), listed.headers["access-control-allow-origin"]) == ({"blog", "docs", "news"}, "*")


def test_a_site_may_read_refusals_but_nothing_of_a_private_crawl(ask):
    assert may_read(ask("https://blog.test", "name=blog&limit=0"))
    for origin, is_public_site in (("https://blog.test", True), ("https://wiki.test", False)):
        private, missing = ask(origin, "name=wiki"), ask(origin, "name=wika")
        assert (private.status_code, private.headers, may_read(private)) == (404, missing.headers, is_public_site)
        with_key = ask(origin, "name=wiki", **BEARER)
        assert (with_key.status_code, may_read(with_key)) == (200, False)


def test_the_box_s_script_is_cached_and_revalidated(visitor):
    script = visitor.get("/search.js")
    assert script.headers["content-type"] == "text/javascript; charset=utf-8"
    assert script.headers["cache-control"] == "public, max-age=600"
    etag = script.headers["etag"]
    for known, status in ((etag, 304), (f'"other", W/{etag}', 304), ('"other"', 200)):
        assert visitor.get("/search.js", headers={"If-None-Match": known}).status_code == status


def test_the_tag_to_copy_names_the_crawl(visitor):
    tag = unescape(re.search("<code>(&lt;script.*?)</code>", visitor.get(f"/search/{ODD}").text)[1])
    expected = {"src": f"{HERE}/search.js", "data-name": ODD_NAME, "defer": None}
    assert tags(SimpleNamespace(text=tag)) == [("script", expected)]


def test_hostile_names_pages_and_queries_stay_text_on_every_page(operator, crawled):
    typed, root = quote(MARKUP), f"/dashboard/{ODD}"
    urls = [item["url"] for item in operator.get(f"/api/crawls/{ODD}/pages").json()["items"]]
    assert len(urls) >= 4
    paths = [
        *("/", "/dashboard", root, f"{root}/urls", f"/search/{ODD}", f"/search/{ODD}?q=gremlin", "/search?q=onerror"),
        *(f"/search?q=gremlin+{typed}", f"/search?q={typed}&site={typed}&path={typed}", f"/search?name={typed}"),
        *(f"{root}/urls?{name}={typed}" for name in ("contains", "reason", "state", "status", "cursor")),
        *(f"{root}/{page}" for page in ("options", f"seeds?contains={typed}", "cancel", "delete", "resume")),
        *(f"{root}/why?url={quote(url)}" for url in (*urls, f"{crawled.hostile}/{MARKUP}", "javascript:alert(1)")),
    ]
    fields = dict.fromkeys(("url", "name", "scope", "exclude", "rate", "max_pages", "max_depth"), MARKUP)
    for response in (*map(operator.get, paths), operator.post("/dashboard", data=fields)):
        assert response.status_code in (200, 400, 404), response.url
        assert "default-src 'self'" in response.headers["content-security-policy"]
        for name, attributes in tags(response):
            assert not any(each.startswith("on") for each in attributes), response.url
            assert name not in ("script", "img") or attributes["src"].startswith("/static/"), response.url
            assert re.match("/(?!/)|#|http://", attributes.get("href", "/")), response.url
    assert MARKUP in unescape(operator.get(f"/search/{ODD}?q=gremlin").text)


def test_an_empty_server_says_so_and_leaves_no_folder(tmp_path):
    with client_of(tmp_path / "none", BEARER) as client:
        assert "nothing to search yet" in client.get("/").text
        assert "no crawls yet" in client.get("/dashboard").text
        assert search(client, "anything")["total"] == 0
        assert client.get("/healthz").json() == {"status": "ok"}
        assert client.get("/api/crawls").json() == {"items": [], "cursor": None}
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("path", ["/", "/healthz", "/search", "/search/manual", "/search.js"])
def test_a_monitor_may_ask_with_head(visitor, path):
    assert visitor.head(path).status_code == 200
