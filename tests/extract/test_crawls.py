"""Fields, `--keep` and new options over the life of a crawl."""

import csv
import io

import crawler
from tests.engine.freshness.recrawling import article, on_both, on_sqlite, tagged  # noqa: F401
from tests.support.site import Reply

PRICES = {"/item/0": "10 €", "/item/1": "11 €", "/item/2": "12 €", "/item/3": None}
FIELD = ["price=.price"]


def shop():
    items = {path: article(path, more=f"<p class=price>{price}</p>" if price else "") for path, price in PRICES.items()}
    pages = {"/": article("home", "/list"), "/list": article("list", *items, more="<p class=price>from 10 €"), **items}
    return {path: tagged(body) for path, body in pages.items()}


def prices(records):
    return {path: each["fields"]["price"] for path, each in records.items() if "price" in (each["fields"] or {})}


def rates(crawl):
    return crawler.status(data=crawl.data)["fill_rates"]


def test_new_options_fill_every_field_from_the_store_and_are_no_change(both):
    both.first(shop(), index=True)
    texts = {path: (each["text"], each["fingerprint"], each["links"]) for path, each in both.export.items()}
    assert both.again(field=FIELD, keep=["/item/"], extract=["markdown"]) == {}
    assert all("if-none-match" in hit.headers for hit in both.site.hits if hit.path in texts)
    assert prices(both.export) == PRICES and rates(both) == {"price": 0.75}
    assert {path for path, each in both.export.items() if each["markdown"]} == set(both.search()) == set(PRICES)
    assert {path: (each["text"], each["fingerprint"], each["links"]) for path, each in both.export.items()} == texts
    assert both.again() == {}
    assert prices(both.rebuilt()) == PRICES and rates(both) == {"price": 0.75}


def test_a_run_that_goes_on_with_new_options_reads_again_what_it_had_done(crawl):
    crawl.first(shop(), max_pages=4)
    crawl.again(field=FIELD, keep=["/item/"], max_pages=100)
    assert prices(crawl.export) == prices(crawl.rebuilt()) == PRICES and rates(crawl) == {"price": 0.75}


def test_pages_that_a_limited_run_does_not_reach_get_the_new_options_too(crawl):
    crawl.first(shop())
    crawl.again(field=FIELD, keep=["/item/"], max_pages=1)
    assert prices(crawl.export) == prices(crawl.rebuilt()) == PRICES


def test_a_page_that_is_down_keeps_its_text_and_gets_the_new_field(crawl):
    site = crawl.first(shop())
    site.routes["/item/1"] = lambda _: Reply(b"", 500)
    assert crawl.again(field=FIELD, keep=["/item/"]) == {}
    assert prices(crawl.export) == PRICES


def test_bodies_that_were_not_kept_are_fetched_again(crawl):
    crawl.first(shop(), keep_bodies=False)
    assert crawl.again(field=FIELD, keep=["/item/"]) == {}
    assert prices(crawl.export) == PRICES and rates(crawl) == {"price": 0.75}


def test_a_field_that_changes_is_a_change(crawl):
    site = crawl.first(shop(), field=["code=meta[name=sku]"])
    site.routes["/item/3"] = tagged(article("/item/3", more="<meta name=sku content=A7>"))
    assert crawl.again() == {"/item/3": "changed"}


def reparse_with_new_options(place, serve):
    site = serve(shop())
    place.crawl(site.origin, "--no-index")
    site.hits.clear()
    place.cli("reparse", "--field", *FIELD, "--field", "text=//title", "--keep", "/item/", "--extract", "tables")
    rows = {row["url"].removeprefix(site.origin): row for row in csv.DictReader(io.StringIO(export_csv(place)))}
    assert {path: rows[path]["price"] or None for path in PRICES} == PRICES
    assert (rows["/item/0"]["fields.text"], rows["/item/0"]["tables"], rows["/list"]["price"]) == ("/item/0", "[]", "")
    assert place.status()["fill_rates"] == {"price": 0.75, "text": 1}
    assert not site.hits
    return site


def export_csv(place):
    return place.cli("export", "--format", "csv").stdout


def test_reparse_takes_new_options_and_a_rebuilt_crawl_has_them(laptop, serve):
    site = reparse_with_new_options(laptop, serve)
    assert "price 75%" in laptop.cli("status").stdout
    crawler.rebuild(source=laptop.data, data=(data := laptop.folder / "other"))
    assert prices({each["url"].removeprefix(site.origin): each for each in crawler.pages(data=data)}) == PRICES
    crawler.reparse(keep=["/nothing/"], data=data)
    assert crawler.status(data=data)["fill_rates"] == {"price": 0, "text": 0}


def test_a_cluster_reparses(cluster, serve):
    cluster.wait_for(*(cluster.worker(queue, "-c", 1, wait=False) for queue in ("fetch", "parse")))
    reparse_with_new_options(cluster, serve)
