"""`--content` chooses what users get of a page, and nothing else about the crawl."""

import pytest

import crawler
from crawler.extract.html import read_html
from tests.engine.freshness.recrawling import on_both, on_sqlite, tagged  # noqa: F401
from tests.support.site import Reply, words

KETTLE = """
<title>Kettles</title><meta name=description content="All about them">
<nav><a href=/>Home</a></nav>
<section id=care><h2>Care</h2><div class=note>Descale <div class=note>often</div></div><p>Or not.</p></section>
<p><b>red</b>, or <b>blue</b></p>
<pre>keep\n  <code>this\n  shape</code></pre>
<table><tr><td>a<td>b<tr class=row><td>c<td>d</table>
"""


def read(content):
    return read_html(KETTLE.encode(), "utf-8", kinds=["markdown"], url="https://example.org/", content=content)


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize(
    ("selector", "lines"),
    [
        (".note", ["Descale", "often"]),
        ("b, nav", ["Home", "red", "blue"]),
        ("//p[b]", ["red, or blue"]),
        ("meta[name=description]", ["All about them"]),
        ("nav a::attr(href)", ["/"]),
        (".absent", []),
    ],
)
def test_a_selector_gives_its_matches_once_each_and_in_order(selector, lines):
    page = read(selector)
    assert lines_of(page.text) == lines
    assert page.page_text == read("auto").text


def test_a_match_keeps_what_its_ancestors_make_of_it():
    assert read("code").extracted["markdown"] == "```\nthis\n  shape\n```"
    assert read(".row").extracted["markdown"].startswith("| c | d |")
    assert [span.anchor for span in read("h2, .note").spans] == ["care"]


def test_the_whole_page_has_its_furniture():
    assert read("page").text == read("html").text == read("body").text != read("auto").text
    assert lines_of(read("page").text)[0] == "Home"


def post(name, *links, aside="", body=""):
    menu = "".join(f"<a href={link}>{link}</a> " for link in links)
    return f"<title>{name}</title><p>{words(name, 40)} {aside} {menu}</p>{body}"


def blog():
    return {
        "/": post("home", "/a", "/b", "/lost"),
        "/a": post("a", body="<div class=post>Walrus tusks</div>"),
        "/b": post("b", body="<div class=post>Walrus whiskers</div>"),
    }


def texts(crawl):
    return {path: record["text"] for path, record in crawl.export.items() if record["live"]}


def test_search_and_changes_see_only_the_chosen_content(both):
    site = both.first({path: tagged(body) for path, body in blog().items()}, index=True)
    assert both.again(content=".post") == {}
    assert texts(both) == {"/": "", "/a": "Walrus tusks", "/b": "Walrus whiskers"}
    assert crawler.status(data=both.data)["content_missed"] == 1
    assert both.search(words("a", 40).split()[-1]) == []

    site.routes["/a"] = post("a", aside="News", body="<div class=post>Walrus tusks</div>")
    site.routes["/b"] = post("b", body="<div class=post>Walrus flippers</div>")
    assert both.again() == {"/b": "changed"}


def test_a_selector_that_matches_nowhere_is_no_success(crawl):
    crawl.first(blog(), content=".psot")
    status = crawler.status(data=crawl.data)
    assert (status["state"], status["cause"]) == ("failed", "no_match") and "--content" in status["note"]


def test_pages_without_the_content_are_no_trap(crawl):
    lists = {f"/list/{n}": post(f"list {n}", f"/list/{n + 1}") for n in range(1, 8)}
    crawl.first({"/": post("home", "/list/1", body="<div class=post>Hello</div>"), **lists}, content=".post")
    assert [crawl.export[path]["live"] for path in lists] == [True] * 7
    assert {row.staleness for row in crawl.rows.values()} == {0}


@pytest.mark.parametrize("options", [{"content": ".post"}, {"content": "page"}, {"ignore_selector": ["b"]}])
def test_a_sites_page_for_any_path_is_still_known(crawl, options):
    fallback = Reply("<title>Blog</title><nav>Menu</nav><p>Try our <b>many</b> other pages.</p>")
    crawl.first(blog() | {"/robots.txt": fallback, "/lost": fallback}, **options)
    assert [path for path, record in crawl.export.items() if record["soft_404"]] == ["/lost"]


def test_a_wall_does_not_empty_the_chosen_content(crawl):
    pages = {f"/{n}": post(f"post {n}", body=f"<div class=post>Entry {n}</div>") for n in range(8)}
    site = crawl.first({"/": post("home", *pages), **pages}, content=".post")
    before = texts(crawl)
    site.routes.update(dict.fromkeys(pages, "<title>Queue</title><p>You are in the queue. Do not close this page."))
    assert crawl.again() == {}
    assert texts(crawl) == before


def test_a_scrape_gives_markdown_of_it_and_says_if_there_is_none(serve, tmp_path):
    site = serve(blog())
    assert crawler.scrape(site.origin + "/a", content=".post", data=tmp_path)["markdown"] == "Walrus tusks"
    assert "'.post' matches no text" in crawler.scrape(site.origin + "/", content=".post", data=tmp_path)["error"]
    with pytest.raises(crawler.UsageError, match="Bad --content: 'div >' is not a selector"):
        crawler.scrape(site.origin, content="div >", data=tmp_path)
