"""Endless URL spaces end by themselves, and big sites are not mistaken for them."""

import re
from contextlib import closing
from datetime import date, timedelta

import pytest

from tests.support.deployment import Deployment
from tests.support.site import page, plain, words
from tests.support.web import Web, hub, leaves


def calendar(hit):
    day = date.fromisoformat(hit.path.removeprefix("/day/"))
    near = [f"/day/{day + timedelta(days)}" for days in (-7, -1, 1, 7)]
    return page(*near, text=f"No events on {day:%A %d %B %Y}")


def facets(hit):
    chosen = re.findall(r"(\w+)=on", hit.path)
    more = [f"{hit.path}&{name}=on" for name in words("facets", 9).split() if name not in chosen]
    return page(*more, text=f"{len(hit.path) % 7} results for {' '.join(chosen)}")


def catch_all(hit):
    return page(*(f"/{word}" for word in words(hit.path, 3).split()), text="Welcome to our shop")


def empty_listing(hit):
    number = int(hit.path.partition("=")[2])
    return page(*(f"/list?page={number + step}" for step in range(1, 30)), text=f"No results on page {number}")


def archive(hit):
    number = int(hit.path.rpartition("/")[2])
    if hit.path.startswith("/post/"):
        return page(text=words(number))
    posts = [f"/post/{number * 2 + offset}" for offset in range(2)]
    return page(*posts, *(f"/list/{older}" for older in range(number + 1, min(number + 6, 350))), text="Older posts")


TRAPS = {
    "growing path": ("/", lambda _: page("more/", text="The same")),
    "calendar": ("/day/2020-01-01", calendar),
    "facets": ("/shop?all=1", facets),
    "empty listing": ("/list?page=1", empty_listing),
    "catch-all": ("/", catch_all),
}


@pytest.fixture(scope="module")
def crawled(module_web):
    web = module_web
    for name, (start, trap) in TRAPS.items():
        routes = {"/home": page(start, "/real", text="home"), "/sitemap.xml": None, "*": trap}
        web.add(name, routes | leaves("/real"), seed="/home")
    web.add("archive", {"/sitemap.xml": None, "*": archive}, seed="/list/0")
    missing = page(text="Sorry, we could not find that page.", head="<title>Page not found</title>")
    web.add("copies", hub({"/one": page(text="twice"), "/two": page(text="twice"), "/missing": missing}))
    return web.crawl("--max-pages", 15_000)


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_by_itself_and_is_named(crawled, name):
    records = crawled.records(name)

    assert crawled.status["state"] == "complete"
    assert {record["reason"] for record in records.values()} == {None, "trap"}
    assert records["/real"]["status"] == 200
    assert any(pattern.startswith(crawled[name].url) for pattern in crawled.status["traps"])


def test_an_archive_with_dull_listings_is_crawled_to_its_end(crawled):
    assert len(crawled["archive"].paths) == 350 * 3


def test_duplicates_and_soft_404s_are_marked(crawled):
    records = crawled.records("copies")
    one, two = records["/one"], records["/two"]

    assert (one["duplicate_of"], two["duplicate_of"]) in [(None, one["url"]), (two["url"], None)]
    assert [path for path, record in records.items() if record["soft_404"]] == ["/missing"]


def test_a_released_pattern_is_crawled_to_its_end(laptop, serve):
    paths = ["/" + "more/" * depth for depth in range(10)]
    site = serve(dict.fromkeys(paths[:-1], page("more/", text="The same")))
    (pattern,) = laptop.crawl(site.url)["traps"]
    assert len(site.paths) < len(paths)

    laptop.cli("release", pattern)

    assert site.paths == paths
    assert laptop.status()["traps"] == []


FILTERS = words("filters", 11).split()


def counted_facets(hit):
    """The address has the filters' numbers, and the page their names and counts of its own."""
    chosen = {int(value) for value in re.findall(r"\d+", hit.path)}
    boxes = "".join(
        f'<li><a href="/news?f={",".join(map(str, sorted(chosen ^ {number})))}">{name} ({len(hit.path) * number})</a>'
        for number, name in enumerate(FILTERS)
    )
    summary = ", ".join(FILTERS[number] for number in sorted(chosen))
    return f"<h1>{sum(value**3 for value in chosen)} results</h1><p>Filtered by {summary}<ul>{boxes}</ul>"


def month_grid(hit):
    kind, number = hit.path.split("/")[1:]
    footer = f"<p>Visitor {hit.port * 1000 + int(number) * 7 + hit.nth}, at {hit.at:.3f} s"
    if kind == "day":
        return page(f"/month/{int(number) // 30}", text="Nothing is planned") + footer
    days = [f"/day/{int(number) * 30 + day}" for day in range(30)]
    return page(*days, f"/month/{int(number) + 1}", text=f"January {2027 + int(number) // 12}") + footer


def catalogue(product, size=900):
    """A list with nothing of its own to say, which names only its next page."""

    def answer(hit):
        kind, number = hit.path.partition("?")[2].split("=")
        if kind == "item":
            return product(int(number))
        first = int(number) * 2
        onward = [f"/shop?list={int(number) + 1}"] * (first + 2 < size)
        return page(f"/shop?item={first}", f"/shop?item={first + 1}", *onward, text="Bolts")

    return answer


CATALOGUES = {
    "figures": lambda n: page(text=f"Bolt {n}<p>Price: {n * 37 % 1000}.{n % 89:02}"),
    "structured data": lambda n: f'<p>Bolt<script type="application/ld+json">{{"price": {n * 1.37:.2f}}}</script>',
    "pictures": lambda n: f'<p>Bolt<img src="/media/{words(n, 1)}.jpg">',
}


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("shops"))) as laptop, Web(laptop) as web:
        for name, product in CATALOGUES.items():
            web.add(name, {"/sitemap.xml": None, "*": catalogue(product)}, seed="/shop?list=0")
        home = page("/month/0", text="Welcome") + "<p>Visitor 7, at 0.1 s"
        web.add("months", {"/": home, "/sitemap.xml": None, "*": month_grid})

        named = [f"/day/{1990 + number}-01-01" for number in range(-400, 0)]
        listed = [f"/day/{2100 + number}-01-01" for number in range(400)]
        routes = {"/": page("/day/2020-01-01", "/list", text="home"), "/list": page(*listed, text="Days")}
        routes["/sitemap.xml"] = lambda _: plain("\n".join(web["lists"].origin + path for path in named))
        routes |= dict.fromkeys([*named, *listed], page(text="No events"))
        web.add("lists", routes | {"*": calendar})
        yield web.crawl("--max-pages", 20_000)


@pytest.mark.parametrize("name", CATALOGUES)
def test_a_catalogue_whose_products_differ_in_little_is_crawled_whole(shops, name):
    assert sum(record["live"] is True for path, record in shops.records(name).items() if "item=" in path) == 900


def test_a_calendar_with_figures_of_its_own_ends(shops):
    assert shops.status["state"] == "complete"
    assert len(shops["months"].paths) < 2500


def test_filters_with_counts_of_their_own_end(laptop, serve):
    """Alone, because a fetcher works through the queue while the parsers are busy with other sites."""
    site = serve({"/sitemap.xml": None, "*": counted_facets})
    assert laptop.crawl(f"{site.origin}/news", "--max-pages", 20_000)["state"] == "complete"
    assert len(site.paths) < 600


def test_what_a_finite_list_or_a_sitemap_names_is_fetched_though_its_pattern_is_parked(shops):
    records = shops.records("lists")
    assert "trap" in {record["reason"] for record in records.values()}
    assert [path for path in shops["lists"].routes if path.startswith("/day/") and not records[path]["live"]] == []
