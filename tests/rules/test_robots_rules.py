import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.robots import MAX_BYTES, Robots
from crawler.rules.robots_directives import directives

SITE = "https://a.test"
ALL = b"User-agent: *\n"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbfUser-agent: *\r\nDisallow: /no",
        b"user-agent:*\rDISALLOW:/no\r",
        "User-agent: *\nDisallow: /no".encode("utf-16"),
        "User-agent:\xa0*\nDisallow:\xa0/no\xa0".encode(),
        b"  User agent : *  # all\n\n\tDissallow /no # why\n",
        b"User-agent crawler-cluster\nDisallow: /no\x0c",
        b"User-agent: Crawler-Cluster/2.0\nUser-agent: other\nSitemap: /s\nDisallow: /no",
        b"User-agent: crawler-cluster\nDisallow: /x\nUser-agent: *\nDisallow: /\n"
        b"User-agent: crawler-cluster\nDisallow: /no",
        b"User-agent: crawler\nUser-agent: crawler-cluster-pro\nDisallow: /\n" + ALL + b"Disallow: /no",
        b"Disallow: /yes\n<b>\xff\x00\n" + ALL + b"Disallow:\nDisallow: /no",
    ],
)
def test_files_as_people_write_them(body):
    robots = Robots(body)
    assert (robots.allows(f"{SITE}/yes"), robots.allows(f"{SITE}/no/1")) == (True, False)


@pytest.mark.parametrize(
    ("rules", "refused", "allowed"),
    [
        ("Disallow: /", "/?", "/robots.txt"),
        ("Disallow: /a", "/ab", "/A"),
        ("Allow: /a\nDisallow: /a/b", "/a/b", "/a/c"),
        ("Disallow: /a\nAllow: /a\nDisallow: /b", "/b", "/a"),
        ("Disallow: /*.php$", "/a.php.php", "/a.php?x"),
        ("Disallow: /*?", "/a?b", "/a"),
        ("Disallow: /é", "/%c3%a9", "/e"),
        ("Disallow: /%7Ea b", "/~a%20b", "/~a"),
        ("Disallow: /a%2fb", "/a%2Fb", "/a/b"),
        ("Disallow: /a%2A", "/a*", "/ab"),
    ],
)
def test_matching(rules, refused, allowed):
    robots = Robots(ALL + rules.encode())
    assert (robots.allows(SITE + refused), robots.allows(SITE + allowed)) == (False, True)


def test_our_own_group_replaces_the_general_one_even_if_empty():
    robots = Robots(ALL + b"Disallow: /\nCrawl-delay: 9\nUser-agent: crawler-cluster\n")
    assert (robots.allows(f"{SITE}/"), robots.delay) == (True, 0)


def test_the_deciding_line_is_named():
    rule = Robots(ALL + b"\r\nDisallow: /\r\nDisallow: /a # private").deciding_rule(f"{SITE}/a")
    assert (rule.line, rule.text) == (4, "Disallow: /a")


@pytest.mark.parametrize(("value", "delay"), [("2", 2), (".5", 0.5), ("1,5", 1.5), ("3s", 3), ("-1", 0), ("nan", 0)])
def test_crawl_delay(value, delay):
    assert Robots(ALL + f"Crawl-delay: {value}".encode()).delay == delay


def test_sitemaps_belong_to_no_group():
    body = "Sitemap: https://a.test/é.xml\nUser-agent: other\nSITE-MAP:/b.xml\nSitemap:".encode()
    assert Robots(body).sitemaps == [f"{SITE}/%C3%A9.xml", "/b.xml"]


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_a_huge_file_is_cut_between_lines(end):
    cut = b"\nDisallow: /"
    body = (ALL + b"Disallow: /no\n#").ljust(MAX_BYTES - len(cut), b"x") + cut + b"private\n"
    robots = Robots(body.replace(b"\n", end))
    assert (robots.allows(f"{SITE}/yes"), robots.allows(f"{SITE}/no")) == (True, False)


def test_nothing_backtracks():
    """Each of these would outlast the test's timeout if it did."""
    assert Robots(ALL + b"a" + b" " * 400_000 + b"b").allows(f"{SITE}/")
    assert Robots(ALL + b"Disallow: /" + b"*a" * 200 + b"b$").allows(f"{SITE}/{'a' * 7000}")
    assert "noindex" in directives(["a" * 1_000_000 + ",noindex"], [])


@seeded
@given(st.text("ab/*", max_size=6), st.booleans(), st.text("ab/", max_size=7))
def test_wildcards_agree_with_a_regular_expression(pattern, anchored, path):
    pattern += "$" * anchored
    robots = Robots(ALL + f"Disallow: /{pattern}".encode())
    assert robots.allows(f"{SITE}/{path}") == (not re.match(pattern.replace("*", ".*"), path))


@seeded
@given(
    st.lists(st.sampled_from([ALL, b"Disallow:", b"Sitemap:", b"Crawl-delay:", b"/", b"*$", b"\xff\xfe"]) | st.binary())
)
def test_any_bytes_can_be_read(parts):
    robots = Robots(b"".join(parts))
    assert robots.allows(f"{SITE}/robots.txt")
    assert 0 <= robots.delay < float("inf")
    assert all(url.isascii() and url.isprintable() for url in robots.sitemaps)


@pytest.mark.parametrize(
    ("meta", "headers", "expected"),
    [
        (["NOINDEX nofollow"], [], {"noindex", "nofollow"}),
        (["none"], [], {"noindex", "nofollow"}),
        (["index, max-image-preview: none"], [], set()),
        ([], ["otherbot: noindex, nofollow"], set()),
        ([], ["otherbot: noindex", "nofollow"], {"nofollow"}),
        ([], ["otherbot: nofollow, Crawler-Cluster: noindex"], {"noindex"}),
        ([], ["unavailable_after: 1 Jan 2031 10:00:00 GMT, max-snippet:0, noindex"], {"noindex"}),
    ],
)
def test_page_directives(meta, headers, expected):
    assert directives(meta, headers) & {"noindex", "nofollow"} == expected
