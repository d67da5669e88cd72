"""What the public sees."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import quote

import pytest

from tests.web.support import BEARER, MARKUP, ODD_NAME, client_of

ODD = quote(ODD_NAME)


def search(client, q, **parameters):
    response = client.get("/api/search", params={"q": q, **parameters})
    assert response.status_code == 200, response.text
    return response.json()


def result_links(response):
    return [unescape(each) for each in re.findall(r'<h2 dir="auto"><a href="([^"]+)"', response.text)]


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
    assert shown == urls


@pytest.mark.parametrize(
    ("filters", "total"),
    [
        ({"path": "/guide/"}, 23),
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


def test_a_typo_offers_a_link_that_finds_the_pages(visitor):
    (link,) = re.findall(r'Did you mean <a href="([^"]+)"', visitor.get("/search/manual?q=waterimg").text)
    assert "23 results" in visitor.get(unescape(link)).text


@pytest.mark.parametrize(
    "text", ["", "%00", "a%00b", "%ff%fe", "%ed%a0%80", "%", "%22", "-", "*", "site:", "(%5B%5C", "a+" * 5000], ids=len
)
def test_no_query_or_filter_is_an_error(visitor, text):
    for path in ("/api/search", "/search", "/search/manual"):
        for query in (f"q={text}", f"q=tomatoes&site={text}", f"q=tomatoes&path={text}"):
            assert visitor.get(f"{path}?{query}").status_code == 200
    assert visitor.get(f"/api/search?name=x{text}").status_code == 404
    assert visitor.get(f"/search/x{text}").status_code == 404


@pytest.mark.parametrize("bad", ["limit=0", "limit=101", "limit=x", "offset=-1", "offset=10001", "type=doc"])
def test_a_bad_parameter_is_named(visitor, bad):
    response = visitor.get(f"/api/search?q=a&{bad}")
    assert response.status_code == 400
    assert response.json()["error"].startswith(f"Bad {bad.partition('=')[0]}: ")


def test_a_crawl_that_signed_in_is_found_only_by_name_and_with_the_key(visitor, operator, crawled):
    assert search(visitor, "salaries")["total"] == search(operator, "salaries")["total"] == 0
    assert search(visitor, "salariez")["did_you_mean"] is None
    assert "staff" not in visitor.get("/").text
    assert [each["title"] for each in search(operator, "salaries", name="staff")["results"]] == ["Payroll"]
    assert result_links(operator.get("/search/staff?q=salaries")) == [f"{crawled.staff}/"]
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


def test_hostile_names_pages_and_queries_stay_text_on_every_page(operator, crawled):
    typed, root = quote(MARKUP), f"/dashboard/{ODD}"
    urls = [item["url"] for item in operator.get(f"/api/crawls/{ODD}/pages").json()["items"]]
    assert len(urls) >= 4
    paths = [
        *("/", "/dashboard", root, f"{root}/urls", f"/search/{ODD}", f"/search/{ODD}?q=gremlin", "/search?q=onerror"),
        *(f"/search?q=gremlin+{typed}", f"/search?q={typed}&site={typed}&path={typed}", f"/search?name={typed}"),
        *(f"{root}/urls?{name}={typed}" for name in ("contains", "reason", "state", "status", "cursor")),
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


@pytest.mark.parametrize("path", ["/", "/healthz", "/search", "/search/manual"])
def test_a_monitor_may_ask_with_head(visitor, path):
    assert visitor.head(path).status_code == 200
