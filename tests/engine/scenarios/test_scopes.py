"""Which URLs a crawl follows."""

import time

from tests.support.site import page, words


def linked(**links):
    return {"/" + name.removeprefix("home"): page(*hrefs.split(), text=words(name)) for name, hrefs in links.items()}


def test_prefix_stays_in_the_folder_until_the_scope_is_widened(laptop, serve):
    site = serve({"/docs/": page("a", "/docs-old/", "/blog"), "*": lambda hit: page(text=words(hit.path))})

    laptop.crawl(site.url + "docs/", "--scope", "prefix")
    assert sorted(site.paths) == ["/docs/", "/docs/a"]

    output = laptop.cli("crawl", site.url + "docs/", "--reset", "scope").stderr
    assert set(site.paths) == {"/docs/", "/docs/a", "/docs-old/", "/blog"}
    assert "add --scope prefix" in output


def test_any_follows_links_to_another_site(laptop, serve):
    other = serve(linked(home="/a", a=""))
    site = serve({"/": page(other.url)})

    laptop.crawl(site.url, "--scope", "any")

    assert other.paths == ["/", "/a"]


def test_domain_takes_in_subdomains_only(laptop, serve):
    hosts = ["shop.test", "blog.shop.test", "othershop.test"]
    proxy = serve({"*": lambda hit: page(*(f"http://{host}/" for host in hosts), text=words(hit.path))})

    laptop.crawl("http://www.shop.test/", "--scope", "domain", "--proxy", proxy.origin, "--no-sitemaps")

    assert {hit.headers["host"] for hit in proxy.hits} == {"www.shop.test", "shop.test", "blog.shop.test"}


def test_exclude_beats_include_and_the_seed_is_always_followed(laptop, serve):
    site = serve(linked(home="/post1 /post2 /note /about", post1="", post2="", note="", about=""))

    laptop.crawl(site.url, "--include", "post", "--include", "note", "--exclude", "post2$")

    assert sorted(site.paths) == ["/", "/note", "/post1"]
    skipped = {path for path, record in laptop.records(site).items() if record["state"] == "skipped"}
    assert skipped == {"/post2", "/about"}


def test_depth_is_the_shortest_path_even_when_that_answers_last(laptop, serve):
    routes = linked(home="/slow /a", slow="/target", a="/b", b="/target", target="/child", child="/deep", deep="")
    routes["/slow"] = lambda _, reply=routes["/slow"]: time.sleep(0.7) or reply
    site = serve(routes)

    status = laptop.crawl(site.url, "--max-depth", 3)

    records = laptop.records(site)
    assert sorted(site.paths) == ["/", "/a", "/b", "/child", "/slow", "/target"]
    assert (records["/target"]["depth"], records["/deep"]["reason"]) == (2, "depth")
    assert status["state"] == "complete"
