from itertools import product

import pytest

from crawler.rules.links import Linker, followed
from crawler.rules.normaliser import Normaliser
from crawler.rules.urls import MAX_URL, resolve

PAGE = "https://a.test/d/p"


def links(*hrefs, by_domain=False):
    return Linker(Normaliser(), by_domain).links(PAGE, PAGE, "utf-8", [(href, "", False) for href in hrefs])


@pytest.mark.parametrize(
    ("href", "kind"),
    [
        ("x", "internal"),
        ("//www.a.test/", "internal"),
        ("x.pdf#page=2", "internal_file"),
        ("//blog.a.test/", "external"),
        ("//a.test:8443/", "external"),
        ("//b.test/x.zip", "external_file"),
        (" MAILTO:me@a.test", "mailto"),
        ("tel:+1", "tel"),
        ("java\nscript:go()", "other"),
        ("ftp://a.test/", "other"),
    ],
)
def test_kinds(href, kind):
    assert [link.kind for link in links(href)] == [kind]


def test_subdomains_are_internal_when_the_scope_is_the_domain():
    assert links("//blog.a.test/", by_domain=True)[0].kind == "internal"


def test_only_distinct_web_urls_are_followed():
    resolved = links("b#one", "http://[", "mailto:x", "a", "b?utm_source=x#two")
    assert [link.fragment for link in resolved] == ["one", "", "", "two"]
    assert followed(resolved) == ["https://a.test/d/b", "https://a.test/d/a"]


def test_an_http_link_to_the_pages_own_host_leads_to_its_https_twin():
    resolved = links("http://a.test/x", "http://b.test/x", "http://a.test:81/x")
    assert [link.url for link in resolved if link.insecure] == ["http://a.test/x"]
    assert followed(resolved) == ["https://a.test/x", "http://b.test/x", "http://a.test:81/x"]


def test_a_huge_link_is_cut_but_stays_too_long_to_fetch():
    web, data = links("x" * 100_000, "data:," + "x" * 100_000)
    assert len(data.url) < MAX_URL < len(web.url) < 2 * MAX_URL


def test_the_cache_never_changes_a_result():
    starts = ["", " ", "\t", "/", "//", "\\", ".", "..", "x", "?", "#", "http:", "https:", "https://", "mailto:", "é"]
    hrefs = ["".join(parts) for parts in product(starts, ["", "x ", "?é", "#f", " #f", "/", "\n"])]
    pages = [PAGE, f"{PAGE}?q=/1", "https://a.test/d/q", "https://a.test/d/", "https://a.test/", "http://a.test/d/p"]
    bases = ["", "https://b.test/d/r?x#y/z", "//me@a.test/d/"]
    shared = Linker(Normaliser(), by_domain=False)
    for page, base, encoding in product(pages, bases, ["utf-8", "cp1252"]):
        context, anchors = (page, resolve(page, base), encoding), [(href, "", False) for href in hrefs]
        normalise = Normaliser()
        alone = [link for anchor in anchors for link in Linker(normalise, False).links(*context, [anchor])]
        assert shared.links(*context, anchors) == alone, context


def test_plain_paths_resolve_as_the_url_parser_has_them():
    steps = ["", "/", "//", "../", "./", "..", ".x", "x.", "a.pdf", "~a_-1/", "%2e/", ";sid=1/", "c:"]
    hrefs = sorted({"".join(parts) for parts in product(steps, repeat=3)})
    bases = [PAGE, "https://a.test/", "https://a.test/d/e/?x/y", "https://a.test//d/", "https://a.test/d;sid=1/e"]
    normalise = Normaliser()
    for base in [*bases, "https://a.test.b.test/d/", "https://me@a.test/d/"]:
        resolved = Linker(normalise, False).links(PAGE, base, "utf-8", [(href, href, False) for href in hrefs])
        expected = {href: normalise(url) for href in hrefs if (url := resolve(base, href)) and url.startswith("http")}
        assert {link.text: link.url for link in resolved if link.kind != "other"} == expected, base
